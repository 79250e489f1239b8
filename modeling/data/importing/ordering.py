"""The order that labels state."""

import re
from collections.abc import Collection, Iterable

from manyarms.table_files import name_key

_SEQUENCES = (
    ("baseline", "pre", "pretest", "before", "mid", "post", "posttest", "after", "followup"),
    ("first", "second", "third", "fourth", "fifth", "last"),
    ("test", "retest"),
)


def natural_order(labels: Iterable[str]) -> list[str]:
    """Sorted so that game2 comes before game10."""
    return sorted(
        set(labels), key=lambda s: (re.sub(r"\d+", lambda n: n[0].zfill(20), s.lower()), s)
    )


def worded_order(labels: Collection[str]) -> list[str] | None:
    """Words such as pre and post in their order; None for any others."""
    for words in _SEQUENCES:
        if all(name_key(label) in words for label in labels):
            return sorted(labels, key=lambda label: words.index(name_key(label)))
    return None


def counted_order(labels: Collection[str]) -> list[str] | None:
    """Numbers, labels such as day2, or dates that start with the year; None for any others."""
    shapes = {re.sub(r"\d{4}-\d\d-\d\d.*|\d+", "#", label.lower(), count=1) for label in labels}
    return natural_order(labels) if len(shapes) == 1 and "#" in shapes.pop() else None
