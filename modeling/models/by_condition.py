"""A model whose constants differ between conditions or sessions.

With one set for all, a difference in the rewards would pass for an effect on people.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.arithmetic import Number, select
from manyarms.modeling.models.extensions import Wrapper
from manyarms.modeling.models.family import Beliefs, Family, Named, flat, shaped_like

Cell = tuple[str, int]
"""A condition's label, and a session."""


def condition_column(label: str) -> str:
    return f"condition_{label}"


class ByCondition(Wrapper):
    """Each round is worked out by the version of the model for its own cell."""

    def __init__(self, versions: Mapping[Cell, Family]) -> None:
        super().__init__(next(iter(versions.values())))
        self.versions = versions

    def _own(self, seen: Named, step: Callable[[Family], Beliefs]) -> Beliefs:
        labels, sessions = map(set, zip(*self.versions, strict=True))
        found = step(self.inner)
        for (label, session), version in self.versions.items():
            if version.constants != self.inner.constants:
                tests = [seen[condition_column(label)] == 1] if len(labels) > 1 else []
                tests += [seen["session"] == session] if len(sessions) > 1 else []
                here, pairs = (
                    reduce(np.logical_and, tests),
                    zip(flat(step(version)), flat(found), strict=True),
                )
                found = shaped_like(found, [select(here, *pair) for pair in pairs])
        return found

    def _held(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        """The first beliefs differ too, and only a round says which cell it is of."""
        first = self._own(seen, lambda version: version.start(p))
        pairs = zip(flat({name: beliefs[name] for name in first}), flat(first), strict=True)
        return shaped_like(first, [select(beliefs["_begun"], *pair) for pair in pairs])

    def _step(self, method: str, p: Named, beliefs: Named, seen: Named) -> Any:
        held = self._held(p, beliefs, seen)

        def step(version: Family) -> Beliefs:
            found = getattr(version, method)(p, held, seen)
            return found if isinstance(found, dict) else {"": found}

        found = self._own(seen, step)
        return found.get("", found)

    def require_sound(self) -> None:
        self.inner.require_sound()
        raw = dict.fromkeys(self.effects + self.shared, 0.5)
        if any(each.natural(raw) != self.natural(raw) for each in self.versions.values()):
            raise ManyarmsError(
                f"In the model {self.name}, natural uses a constant that differs between "
                "conditions. Use it in utilities or update instead, or --set one value for all."
            )

    def start(self, p: Named) -> Beliefs:
        return self.inner.start(p) | {"_begun": 0.0}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> Sequence[Number]:
        return self._step("utilities", p, beliefs, seen)

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        return self._step("probability", p, beliefs, seen)

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        learned = self._step("update", p, beliefs, seen)
        return self._held(p, beliefs, seen) | learned | {"_begun": 1.0}

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        return self._step("regressors", p, beliefs, seen)

    @property
    def words(self) -> dict[str, Any]:
        return self.inner.words
