"""Write a model's trace as a Stan function that a person can read and edit."""

import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np

from manyarms.modeling.models.family import Family, flat
from manyarms.modeling.models.traces import Trace, read_by, trace
from manyarms.modeling.models.tracing import (
    COMPOSITES,
    TESTS,
    Term,
    same,
    term,
    unsafe_terms,
)

MISSING = -1e300
"""Stands for NaN in the data, which reach Stan as JSON."""
# Each operator's sign, and how tightly it binds.
_INFIX = {"or": ("||", 2), "and": ("&&", 3), "equal": ("==", 4), "not_equal": ("!=", 4)}
_INFIX |= {"greater": (">", 5), "greater_equal": (">=", 5), "add": ("+", 6), "subtract": ("-", 6)}
_INFIX |= {"multiply": ("*", 7), "divide": ("/", 7)}
_PREFIX, _TERNARY, _UNARY, _ATOM = {"negative": "-", "not": "!"}, 1, 8, 9
_CALLS = {"capped_exp": "exp", "reciprocal": "inv", "logistic": "inv_logit", "normal_cdf": "Phi"}
_CALLS |= {"maximum": "fmax", "minimum": "fmin", "power": "pow", "logaddexp": "log_sum_exp"}
_TAKEN = """
    for in while repeat until if then else true false target functions model data parameters
    quantities transformed generated profile return break continue print reject fatal_error var fvar
    int real complex vector row_vector matrix array tuple void ordered positive_ordered simplex
    unit_vector lower upper offset multiplier struct typedef export auto extern static jacobian
    exp expm1 log log1p sqrt floor abs tanh inv inv_logit Phi fmax fmin pow softmax log_sum_exp size
    sum t g n k each effect shared log_chance log_chances log_lik people cells repeated games rounds
    options traits person cell length fitted design prior_sd gamma tau cholesky xi epsilon
    lkj slopes taus""".split()  # noqa: SIM905
_HELPERS = ("tracing.py", "arithmetic.py", "traces.py", "own.py", "family.py", "mixins.py")


def identifier(name: str) -> str:
    spelled = re.sub(r"[^ -~]", lambda found: f"u{ord(found[0]):x}", name)
    plain = re.sub(r"[^A-Za-z0-9]+", "_", spelled).strip("_")
    return plain if plain[:1].isalpha() and plain not in _TAKEN else f"own_{plain}".rstrip("_")


def _trace_with_names(family: Family) -> tuple[Trace, dict[Term, str]]:
    """With the names that the model's own functions gave to what they worked out."""
    names: dict[Term, str] = {}

    def note(frame: FrameType, event: str, result: Any) -> None:
        function, file = frame.f_code.co_name, Path(frame.f_code.co_filename).name
        if event != "return" or function[0] == "<":
            return
        found = {} if file in _HELPERS else dict(frame.f_locals)
        if function in ("put", "utilities"):
            found |= (
                {"learned": frame.f_locals.get("new")} if function == "put" else {"utility": result}
            )
        for name, x in found.items():
            each = enumerate(x, 1) if isinstance(x, list) else [("", x)]
            for place, value in each:
                if isinstance(value, Term) and len(name) > 1:
                    names.setdefault(value, f"{name}{place}")

    earlier = sys.getprofile()
    sys.setprofile(note)
    try:
        return trace(family), names
    finally:
        sys.setprofile(earlier)


def _arguments(value: Term) -> Sequence[Any]:
    return value.operands[value.operation in COMPOSITES :] if value.operation != "row" else ()


def _reached(results: Sequence[Any], into_branches: bool) -> Counter[Term]:
    """How often each term is used, with each after its arguments."""
    uses: Counter[Term] = Counter()
    pending = [(result, False) for result in reversed(results)]
    while pending:
        value, ready = pending.pop()
        if isinstance(value, Term) and (ready or value in uses):
            uses[value] += 1
        elif isinstance(value, Term):
            whole = into_branches or value.operation != "where"
            arguments = _arguments(value) if whole else value.operands[:1]
            pending += [(value, True), *((x, False) for x in reversed(arguments))]
    return uses


class _Writer:
    def __init__(self, family: Family) -> None:
        self.family = family
        self.trace, self.suggested = _trace_with_names(family)
        self.taken = set(map(identifier, family.columns))
        self.names: dict[Term, str] = {}
        self.arrays: dict[tuple[int, ...], str] = {}
        """The beliefs that are lists, by the identities of their entries."""
        self.from_one = {term("row", "seen", name) for name in ("choice", family.level_column)}

    def fresh(self, wanted: str) -> str:
        stem = identifier(wanted)
        options = (f"{stem}_{n}" if n > 1 else stem for n in range(1, len(self.taken) + 2))
        self.taken.add(name := next(name for name in options if name not in self.taken))
        return name

    def text(self, value: Any, binding: int = 0) -> str:
        """In brackets, unless it binds at least this tightly."""
        text, own = self._text(value)
        return text if own >= binding else f"({text})"

    def _listed(self, values: Sequence[Any]) -> str:
        return ", ".join(map(self.text, values))

    def _array(self, values: Sequence[Any]) -> str:
        return self.arrays.get(tuple(map(id, values))) or f"{{{self._listed(values)}}}"

    def _counted(self, value: Any) -> str | None:
        """A column that counts from 1 in Stan, as an int."""
        is_int = isinstance(value, Term) and value in self.from_one
        return f"{identifier(value.operands[1])}[t]" if is_int else None

    def _text(self, value: Any) -> tuple[str, int]:
        if not isinstance(value, Term):
            special = {"nan": "not_a_number()", "inf": "positive_infinity()"}
            size = repr(float(f"{abs(value):.14g}"))
            return "-" * bool(value < 0) + special.get(size, size), _UNARY if value < 0 else _ATOM
        if value in self.names:
            return self.names[value], _ATOM
        operation, arguments = value.operation, _arguments(value)
        if operation == "row":
            counted = self._counted(value)
            return (
                (f"{counted} - 1.0", 6) if counted else (f"{identifier(value.operands[1])}[t]", 9)
            )
        if operation in _INFIX:
            (sign, binding), (a, b) = _INFIX[operation], arguments
            if operation in TESTS and (counted := self._counted(a)) and not isinstance(b, Term):
                return f"{counted} {sign} {b + 1:.14g}", binding
            return f"{self.text(a, binding)} {sign} {self.text(b, binding + 1)}", binding
        if operation in _PREFIX:
            return _PREFIX[operation] + self.text(arguments[0], _ATOM), _UNARY
        if operation in ("where", "select"):
            test, yes, no = (self.text(x, _TERNARY + 1) for x in arguments)
            return f"{test} ? {yes} : {no}", _TERNARY
        if operation in ("pick", "softmax"):
            if not (index := self._counted(arguments[0])):
                return self._text(value.operands[0])
            if operation == "pick":
                return f"{self._array(arguments[1:])}[{index}]", _ATOM
            factor = "" if same(arguments[1], 1) else f"{self.text(arguments[1], 7)} * "
            return f"softmax({factor}to_vector({self._array(arguments[2:])}))[{index}]", _ATOM
        return f"{_CALLS.get(operation, operation)}({self._listed(arguments)})", _ATOM

    def steps(self, results: Sequence[Any]) -> Iterator[str]:
        """Declare what the model named, or uses twice.

        What may be NaN on the side of a `where` that is not taken stays there, unevaluated.
        """
        uses, always = _reached(results, True), _reached(results, False)
        unsafe = unsafe_terms(results)
        for value in uses:
            if value in self.names or value.operation == "row":
                continue
            text, name = self.text(value), self.suggested.get(value, "")
            wanted = name or uses[value] > 1 and len(text) > 24 or len(text) > 70
            if wanted and (value in always or value not in unsafe):
                self.names[value] = self.fresh(name or "part")
                kind = "int" if value.operation in TESTS else "real"
                yield f"{kind} {self.names[value]} = {text};"

    def _declared(self, name: str, value: Any) -> str:
        if isinstance(value, list):
            return f"array[{len(value)}] real {name} = {{{self._listed(value)}}};"
        return f"real {name} = {self.text(value)};"

    def before_rounds(self) -> Iterator[str]:
        traced, family = self.trace, self.family
        for block, names in (("effect", family.effects), ("shared", family.shared)):
            for place, name in enumerate(names, 1):
                self.names[term("row", "raw", name)] = own = self.fresh(name)
                yield f"real {own} = {block}[{place}];"
        used = read_by([*traced.round, *flat(traced.start)], "p")
        for name, value in traced.parameters.items():
            if name in used and isinstance(value, Term):
                if value not in self.names:
                    self.suggested[value] = name
                    yield from self.steps([value])
                self.names[term("row", "p", name)] = self.names[value]
        self.beliefs = {name: self.fresh(name) for name in traced.beliefs}
        for name, rows in traced.beliefs.items():
            yield self._declared(own := self.beliefs[name], traced.start[name])
            if isinstance(rows, list):
                self.arrays[tuple(map(id, rows))] = own
                self.names |= {row: f"{own}[{place}]" for place, row in enumerate(rows, 1)}
            else:
                self.names[rows] = own

    def each_round(self) -> Iterator[str]:
        traced = self.trace
        for column in traced.tested_for_gaps:
            if (row := term("row", "seen", column)) not in self.from_one:
                cell, self.names[row] = self.text(row), self.fresh(f"{column}_or_nan")
                known = f"{cell} > {MISSING / 10:g}"
                yield f"real {self.names[row]} = {known} ? {cell} : not_a_number();"
        yield from self.steps(traced.round)
        yield f"log_chance[t] = log({self.text(traced.likelihood)});"
        # Each new belief comes from the old ones, so only the last can be assigned at once.
        names = list(self.beliefs)
        upcoming = {name: self.fresh(f"next_{self.beliefs[name]}") for name in names[:-1]}
        yield from (self._declared(own, traced.updated[name]) for name, own in upcoming.items())
        for name in names[-1:]:
            new = traced.updated[name]
            text = self._array(new) if isinstance(new, list) else self.text(new)
            yield f"{self.beliefs[name]} = {text};"
        yield from (f"{self.beliefs[name]} = {own};" for name, own in upcoming.items())


def column_type(family: Family, column: str) -> str:
    return "int" if column in ("choice", family.level_column) else "real"


def _indented(lines: Sequence[str], depth: int) -> list[str]:
    """A long line breaks after a comma or before a sum's term."""
    wrapped = []
    for line in lines:
        first, *pieces = re.split(r"(?<=,) | (?=[-+?] )", line)
        wrapped.append(" " * depth + first)
        for piece in pieces:
            if len(wrapped[-1]) + len(piece) < 100:
                wrapped[-1] += f" {piece}"
            else:
                wrapped.append(" " * (depth + 4) + piece)
    return wrapped


def typical_parameters(family: Family) -> list[str]:
    """Declarations of a typical person's natural parameters, in the study's own units."""
    writer, raw = (
        _Writer(family),
        {x: term("row", "raw", x) for x in family.effects + family.shared},
    )
    places = [f"gamma[1, {k + 1}]" for k in range(len(family.effects))]
    places += [f"shared[{k + 1}]" for k in range(len(family.shared))]
    writer.names = dict(zip(raw.values(), places, strict=True))
    natural = family.reported(raw, family.scale.unit)
    return _indented(
        [f"real {identifier(f'typical_{x}')} = {writer.text(y)};" for x, y in natural.items()], 2
    )


def stan_function(family: Family, name: str = "log_chances") -> str:
    """It takes the effects, the shared parameters and each of `family.columns` for one game."""
    with np.errstate(all="ignore"):
        writer = _Writer(family)
    columns = (f"data array[] {column_type(family, x)} {identifier(x)}" for x in family.columns)
    opening = [*writer.before_rounds(), "vector[size(choice)] log_chance;"]
    lines = [
        *_indented([f"vector {name}(vector effect, vector shared, {', '.join(columns)}) {{"], 2),
        *_indented([*opening, "for (t in 1:size(choice)) {"], 4),
        *_indented(list(writer.each_round()), 6),
        *("    }", "    return log_chance;", "  }"),
    ]
    return "\n".join(lines)
