"""A researcher's own model, wrapped so that a slip in it is explained and cannot spread."""

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from os.path import dirname
from typing import Any

import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.models.arithmetic import Number
from manyarms.modeling.models.extensions import Wrapper
from manyarms.modeling.models.family import Beliefs, Family, Named, flat, shaped_like
from manyarms.modeling.models.traces import read_by, trace
from manyarms.modeling.models.tracing import Term, same, term, topological_order
from manyarms.tasks.registry import running_own_code

_NAME = re.compile(r"[^\W\d]\w*")


def _send_by_value(module: str) -> None:
    """Workers may lack the model's file, and the files beside it that it imports."""
    import cloudpickle

    def folder(module: object) -> str:
        return dirname(getattr(module, "__dict__", {}).get("__file__") or "")  # noqa: PTH120

    if (own := folder(sys.modules.get(module))) and not own.startswith(
        (sys.prefix, sys.base_prefix)
    ):
        for each in list(sys.modules.values()):
            if folder(each) == own and each.__name__ in sys.modules:
                cloudpickle.register_pickle_by_value(each)


class _Round(dict[str, Number]):
    """A round's columns, in the model's units. Each is fetched when it is first read."""

    def __init__(self, seen: Named, scaled: bool, fresh: Callable[[Number], Number]) -> None:
        self.seen, self.scaled, self.fresh = seen, scaled, fresh

    def __missing__(self, name: str) -> Number:
        if not self.scaled:
            name = re.sub(r"^reward$|^draw(?=\d+$)", "points", name)
            name = re.sub(r"^(reward\d|difference)$", r"\1_points", name)
        return self.fresh(self.seen[name])

    def __contains__(self, *_: object) -> Any:
        raise TypeError('a model cannot look for a column. Write seen["name"]')

    get = __iter__ = keys = items = __contains__  # type: ignore[assignment]


class Own(Wrapper):
    def __init__(self, inner: Family) -> None:
        super().__init__(inner)
        self.own = True
        _send_by_value(type(inner).__module__)

    def _wrong(self, cause: str) -> ManyarmsError:
        return ManyarmsError(f"In the model {self.name}, {cause}.")

    def _call(self, method: str, *named: Named, seen: Named | None = None) -> Any:
        """Each argument is a copy of one shape, so that += changes nothing else."""
        inputs = [x for each in named for x in flat(each)] + (
            [] if seen is None else [seen["choice"]]
        )
        traced = any(isinstance(x, Term) for x in inputs)
        shape = () if traced else np.broadcast_shapes(*map(np.shape, inputs))

        def fresh(x: Number) -> Number:
            return x if traced else np.array(np.broadcast_to(x, shape), float)

        arguments: list[Any] = [shaped_like(each, [*map(fresh, flat(each))]) for each in named]
        arguments += [] if seen is None else [_Round(seen, self.scaled, fresh)]
        with running_own_code(f"The model {self.name}, in {method}"), np.errstate(all="ignore"):
            found = getattr(self.inner, method)(*arguments)
        results = (
            flat(found)
            if isinstance(found, dict)
            else found
            if isinstance(found, list)
            else [found]
        )
        if traced and any(isinstance(x, np.ndarray) and x.ndim for x in results):
            raise self._wrong(
                f"{method} gives a NumPy array. Use a list, as in [0.0] * self.options"
            )
        return found

    def _number(self, x: Any, method: str) -> Number:
        if not isinstance(x, Term | np.ndarray | np.generic | int | float):
            raise self._wrong(f"{method} gave a {type(x).__name__} where a number is needed")
        return np.multiply(x, 1.0)  # type: ignore[arg-type]

    def _by_name(self, method: str, *named: Named, seen: Named | None = None) -> Beliefs:
        found = self._call(method, *named, seen=seen)
        if not isinstance(found, dict) or not all(isinstance(name, str) for name in found):
            raise self._wrong(f"{method} must return a dict with names as its keys")
        found = {name: list(x) if isinstance(x, tuple) else x for name, x in found.items()}
        return shaped_like(found, [self._number(x, method) for x in flat(found)])

    def _transformed(self, raw: Named) -> dict[str, Number]:
        found = self._by_name("natural", {name: raw[name] for name in self.effects + self.shared})
        if listed := [name for name, x in found.items() if isinstance(x, list)]:
            raise self._wrong(f"natural gives a list as {listed[0]}. Give each number its own name")
        return found

    def natural(self, raw: Named) -> dict[str, Number]:
        return {name: x for name, x in self._transformed(raw).items() if name not in raw}

    def parameters(self, raw: Named) -> dict[str, Number]:
        return {**raw, **self.natural(raw)}

    def start(self, p: Named) -> Beliefs:
        return self._by_name("start", p)

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> Sequence[Number]:
        found = self._call("utilities", p, beliefs, seen=seen)
        if not isinstance(found, list | tuple) or len(found) != self.options:
            raise self._wrong(f"utilities must return a list for the study's {self.options} arms")
        return [self._number(x, "utilities") for x in found]

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        if type(self.inner).probability is Family.probability:
            with running_own_code(f"The model {self.name}, in choose"):
                return super().probability(p, beliefs, seen)
        return self._number(self._call("probability", p, beliefs, seen=seen), "probability")

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        found = self._by_name("update", p, beliefs, seen=seen)
        for name, new in found.items():
            if name not in beliefs:
                raise self._wrong(f"update returns {name}, which start does not. Add it there")
            sizes = [f"a list of {len(x)}" if isinstance(x, list) else "one number"
                     for x in (beliefs[name], new)]  # fmt: skip
            if sizes[0] != sizes[1]:
                raise self._wrong(f"{name} is {sizes[0]} in start, but {sizes[1]} in update")
        return found

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        """All its beliefs, and whatever it adds."""
        held = {name: x for name, x in beliefs.items() if not name.startswith("_")}
        return held | self._by_name("regressors", p, beliefs, seen=seen)

    @property
    def words(self) -> dict[str, Any]:
        about = " ".join(inspect.cleandoc(vars(type(self.inner)).get("__doc__") or "").split())
        stem = type(self.inner).name
        natural = self.natural(dict.fromkeys(self.effects + self.shared, 0.0))
        sources = {name: read_by([x], "raw") for name, x in trace(self).natural.items()}
        transformed = [name for names in sources.values() for name in names]
        labels = {name: name for name in (*self.effects, *self.shared, *natural)}
        for name, label in self.inner.labels.items():
            if len(own := sources.get(name, [])) == 1:
                labels[own[0]] = f"{label} (sampled scale)"
        labels |= self.inner.labels
        return {
            "labels": {re.escape(n): text.replace("\\", "\\\\") for n, text in labels.items()},
            "untransformed": [
                re.escape(x) for x in self.effects + self.shared if x not in transformed
            ],
            "equations": {stem: [f"The model {stem} was our own. {about}".strip()]},
        }

    def _miscounts_arms(self, step: Term) -> bool:
        choice = term("row", "seen", "choice")
        if step.operation == "pick":
            shifted = (choice - 1, choice + 1)
            return any(same(step.operands[1], x) for x in shifted)
        return step is term("equal", choice, float(self.options))

    def require_sound(self) -> None:
        """Refuse what the model's arithmetic alone shows to be wrong."""
        traced, raw = trace(self), self.effects + self.shared
        if trace(self).digest != traced.digest:
            raise self._wrong(
                "two runs differ. Return chances rather than random draws, and keep what changes "
                "in the beliefs"
            )
        terms = {name: traced.parameters[name] for name in raw}
        for name, value in self._transformed(terms).items():
            if not _NAME.fullmatch(name):
                raise self._wrong(f"'{name}' is no name. Use letters, digits and _")
            if name in raw and not same(value, terms[name]):
                raise self._wrong(
                    f"{name} is both an unbounded parameter and a natural one. Rename the first, "
                    f"as in {name}_logit or log_{name}"
                )
            if not isinstance(value, Term):
                raise self._wrong(f"{name} depends on no parameter. Move it to constants")
        if unknown := [
            x for x in (*self.dimensions, *self.inner.labels) if x not in traced.parameters
        ]:
            raise self._wrong(f"labels or dimensions name {unknown[0]}, which is not a parameter")
        if self.dimensions and not self.scaled:
            raise self._wrong("dimensions needs scaled = True. Without it, leave them out")
        if any(map(self._miscounts_arms, topological_order(traced.round))):
            raise self._wrong(
                f'seen["choice"] is taken to count from 1, but runs from 0 to {self.options - 1}'
            )
        if any(re.fullmatch(r"reward|(points|draw)\d*", x) for x in read_by([traced.probability])):
            raise self._wrong(
                "the choice depends on the round's own reward, which is not known until "
                "afterwards. Keep the last reward as a belief, in update"
            )
        used = read_by([*traced.round, *flat(traced.start)], "p")
        if idle := [
            x for x in raw if x not in read_by([traced.parameters[n] for n in used], "raw")
        ]:
            raise self._wrong(f"{idle[0]} changes nothing. Use it, or remove it")
