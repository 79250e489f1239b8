"""A model's whole arithmetic as a graph, which says what it reads and when it has changed."""

from hashlib import sha256
from typing import Any, NamedTuple

from manyarms.modeling.models.family import Beliefs, Family, flat, shaped_like
from manyarms.modeling.models.tracing import Term, Value, number, same, term, topological_order


class AnyColumn(dict[str, Any]):
    """A round that has whatever column is asked for."""

    def __missing__(self, name: str) -> Term:
        return term("row", "seen", name)


def read_by(results: list[Any], array: str = "seen") -> list[str]:
    """The names of the inputs that these results are computed from."""
    rows = (x.operands for x in topological_order(results) if x.operation == "row")
    return [name for own, name in rows if own == array]


class Trace(NamedTuple):
    """Its inputs are rows, by name, of `raw`, `p`, `beliefs` and `seen`."""

    natural: dict[str, Value]
    parameters: dict[str, Value]
    start: Beliefs
    beliefs: Beliefs
    probability: Value
    likelihood: Value
    updated: Beliefs
    regressors: Beliefs

    @property
    def round(self) -> list[Value]:
        return [self.likelihood, *flat(self.updated)]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(["choice", *read_by(self.round)]))

    @property
    def tested_for_gaps(self) -> list[str]:
        """The columns on which the model calls np.isnan."""
        tests = (x for x in topological_order(self.round) if x.operation == "not_equal")
        return read_by([x for x in tests if same(*x.operands)])

    @property
    def may_overflow(self) -> bool:
        """Whether a round takes an exponential without a cap, as a softmax written by hand does."""
        return any(x.operation in ("exp", "expm1") for x in topological_order(self.round))

    @property
    def digest(self) -> str:
        named = (self.natural, self.parameters, self.start, self.regressors)
        results = [*self.round, *(x for each in named for x in flat(each))]
        places = {value: place for place, value in enumerate(topological_order(results))}

        def spelled(x: Any) -> object:
            # The last digits of a constant may differ between processors.
            return places[x] if isinstance(x, Term) else f"{x:.12g}" if isinstance(x, float) else x

        steps = [(value.operation, *map(spelled, value.operands)) for value in places]
        names = [list(each) for each in named]
        return sha256(repr((steps, names, [*map(spelled, results)])).encode()).hexdigest()


def _numbers(named: Beliefs) -> Beliefs:
    return shaped_like(named, [number(x) for x in flat(named)])


def trace(family: Family) -> Trace:
    raw = {name: term("row", "raw", name) for name in family.effects + family.shared}
    parameters = _numbers(family.parameters(raw))
    p = {n: term("row", "p", n) if isinstance(x, Term) else x for n, x in parameters.items()}
    start = _numbers(family.start(p))
    beliefs = {
        name: [term("row", "beliefs", f"{name}[{k + 1}]") for k in range(len(each))]
        if isinstance(each, list)
        else term("row", "beliefs", name)
        for name, each in start.items()
    }
    step = p, beliefs, AnyColumn()
    return Trace(
        _numbers(family.natural(raw)),
        parameters,
        start,
        beliefs,
        number(family.probability(*step)),
        number(family.likelihood(*step)),
        _numbers(beliefs | family.update(*step)),
        _numbers(family.regressors(*step)),
    )
