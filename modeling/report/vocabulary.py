"""A model's parameters and equations in words, from the TOML file beside its family's class.

In that file, `labels` maps patterns of names to words. `untransformed` lists the effects that have
no natural parameter, and `headlines` those that are a finding in themselves. `points` gives the
model's points in one unit of an effect. Each of `equations`
applies unless the model `needs` or `lacks` something.
"""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from inspect import getfile
from pathlib import Path
from typing import Any

import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.family import Family
from manyarms.modeling.report.wording import capital, listed
from manyarms.modeling.tasks.registry import analysis_of, bare_model, built_in_analyses, task_of

VARIATION = {
    "tau": "SD between people",
    "tau_within": "SD within a person",
    "retest": "correlation across sessions",
}


@cache
def _words_of(family: type[Family]) -> dict[str, Any]:
    file = Path(getfile(family)).with_name(f"{family.program}.toml")
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


def trait_words(trait: str) -> str:
    """`age:condition=b` becomes `age × condition b`."""
    return trait.replace(":", " × ").replace("=", " ").replace("_", " ")


def task_in(summary: dict[str, Any]) -> str:
    """The task of a fit, or of any result that names a model."""
    if fits := summary.get("fits"):
        return fits[0]["recipe"]["task"]
    return summary.get("task") or task_of(summary["model"], list(built_in_analyses()))


class Vocabulary:
    """For the model of this summary. A researcher's own program keeps its own names."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self.model: str = summary["model"]
        self.family: Family | None = None
        self.words: dict[str, Any] = {}
        if not summary.get("program"):
            self.family = analysis_of(task_in(summary)).family(bare_model(self.model), Arms())
            self.words = _words_of(type(self.family))

    def label(self, name: str) -> str:
        effect, _, trait = name.partition("~")
        if trait:
            return f"{self.label(effect)}, by {trait_words(trait)}"
        kind, _, effect = name.partition(":")
        if kind in VARIATION:
            return f"{self.label(effect)}, {VARIATION[kind]}"
        for pattern, words in self.words.get("labels", {}).items():
            if found := re.fullmatch(pattern, name):
                return found.expand(words)
        return name

    def in_points(self, effect: str, unit: float) -> tuple[str, float]:
        """An effect's label, and what turns it into the study's points if it can be."""
        for pattern, points in self.words.get("points", {}).items():
            if re.fullmatch(pattern, effect):
                return self.label(effect).replace("sampled scale", "in points"), points * unit
        return self.label(effect), 1

    def titles(self, names: Iterable[str]) -> list[str]:
        return [capital(self.label(name)) if self.words else name for name in names]

    def worded(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with each `name` in words before it."""
        if not self.words:
            return table
        return table.assign(parameter=self.titles(table["name"]))[["parameter", *table.columns]]

    def readable(self, table: pd.DataFrame) -> pd.DataFrame:
        """The rows that say each thing once, on the scale that papers report."""
        plain = table["name"].str.fullmatch("|".join(self.words.get("untransformed", [])))
        return table[plain | table["kind"].isin(["natural", "transition"])]

    def headlines(self, name: str) -> Iterator[dict[str, Any]]:
        for pattern, headline in self.words.get("headlines", {}).items():
            if found := re.fullmatch(pattern, name):
                yield headline | {"text": found.expand(headline["text"])}

    def has(self, equation: dict[str, str]) -> bool:
        assert self.family
        parts = " ".join([self.model, *self.family.effects, *self.family.shared])
        needs, lacks = equation.get("needs", ""), equation.get("lacks")
        return bool(re.search(needs, parts)) and not (lacks and re.search(lacks, parts))


def equations(models: Iterable[Vocabulary]) -> list[str]:
    """A paragraph for each family, in which its variants share what they have in common."""
    families: dict[type, list[Vocabulary]] = {}
    for each in {each.model: each for each in models if each.words}.values():
        families.setdefault(type(each.family), []).append(each)
    paragraphs = []
    for variants in families.values():
        sentences: dict[str, list[str]] = {}
        for equation in variants[0].words["equations"]:
            for each in (each for each in variants if each.has(equation)):
                text = equation["text"].format(models="{}", family=each.family)
                sentences.setdefault(text, []).append(each.model)
        paragraphs.append(
            " ".join(text.format(listed(names, 99)) for text, names in sentences.items())
        )
    return paragraphs
