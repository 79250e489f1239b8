"""Extensions that wrap any model: +perseveration and +lapse."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.arithmetic import Number, logistic, select
from manyarms.modeling.models.family import NO_CHOICE, Beliefs, Family, Named
from manyarms.modeling.models.words import merged, words_beside

_KEPT = (
    *("name", "constants", "stated", "task", "scaled", "dimensions", "options", "scale"),
    *("levels", "level_column", "design_effects", "plausible", "own"),
)


class Wrapper(Family):
    """Behaves as the model inside it, except where a subclass says otherwise."""

    added: Sequence[str] = ()
    """Its own effects."""

    def __init__(self, inner: Family) -> None:
        super().__init__(**{name: getattr(inner, name) for name in _KEPT})
        self.inner = inner
        self.effects, self.shared = [*inner.effects, *self.added], list(inner.shared)

    def natural(self, raw: Named) -> dict[str, Number]:
        return self.inner.natural(raw)

    def parameters(self, raw: Named) -> dict[str, Number]:
        return self.inner.parameters(raw) | self.natural(raw)

    def start(self, p: Named) -> Beliefs:
        return self.inner.start(p)

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> Sequence[Number]:
        return self.inner.utilities(p, beliefs, seen)

    def choose(self, utilities: Sequence[Number], choice: Number) -> Number:
        return self.inner.choose(utilities, choice)

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        return self.inner.update(p, beliefs, seen)

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        return self.inner.regressors(p, beliefs, seen)

    def require_sound(self) -> None:
        self.inner.require_sound()

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        return self.inner.published()[0], None


class Extension(Wrapper):
    natural_names: Sequence[str] = ()

    def __init__(self, inner: Family) -> None:
        raw = dict.fromkeys(inner.effects + inner.shared, np.float64(0))
        if taken := sorted({*self.added, *self.natural_names} & {*inner.parameters(raw)}):
            raise ManyarmsError(
                f"The model {inner.name} has a parameter {taken[0]} already. Rename it, or leave "
                "out the extension."
            )
        super().__init__(inner)

    @property
    def words(self) -> dict[str, Any]:
        return merged(self.inner.words, words_beside(self))


class Perseveration(Extension):
    """The last choice gains, or loses, some utility."""

    added = ("perseveration",)

    def start(self, p: Named) -> Beliefs:
        return self.inner.start(p) | {"_previous": NO_CHOICE}

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        return [
            utility + select(beliefs["_previous"] == arm, p["perseveration"], 0.0)
            for arm, utility in enumerate(self.inner.utilities(p, beliefs, seen))
        ]

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        return self.inner.update(p, beliefs, seen) | {"_previous": seen["choice"]}


class Lapse(Extension):
    """Some choices are made at random."""

    added, natural_names = ("lapse_logit",), ("lapse",)

    def natural(self, raw: Named) -> dict[str, Number]:
        # The offset centres a Normal(0, 1) prior on 5%.
        return self.inner.natural(raw) | {"lapse": logistic(raw["lapse_logit"] - 3)}

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        attentive = self.inner.probability(p, beliefs, seen)
        return (1 - p["lapse"]) * attentive + p["lapse"] * (1 / self.options)
