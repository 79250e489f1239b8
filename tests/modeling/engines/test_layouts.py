import numpy as np
import pytest

from manyarms.modeling.models.catalogue import family_of
from manyarms.modeling.models.hierarchy import Hierarchy
from manyarms.modeling.models.layouts import PersonData, PopulationParameters

HIERARCHY = Hierarchy(family_of("delta"), n_between=2, n_within=0)


def test_parts_follow_one_another_in_the_order_declared():
    person = PersonData.unpack(range(8), HIERARCHY)
    assert person == PersonData(0, [1, 2], [3, 4], [[5], [6, 7]])
    assert person.pack() == list(range(8))
    packed = PersonData.pack_arrays(
        (), curvature=np.arange(5, 8), gradient_at_zero=[3, 4], traits=[1, 2], present=0
    )
    assert packed.tolist() == person.pack()


@pytest.mark.parametrize("length", [6, 8])
def test_a_list_of_the_wrong_length_is_refused(length):
    with pytest.raises(ValueError, match=f"has 7 numbers, not {length}"):
        PopulationParameters.unpack(range(length), HIERARCHY)
