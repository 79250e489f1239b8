"""A result's parameters and equations in words."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.models.words import words_of
from manyarms.modeling.report.wording import capital, listed
from manyarms.modeling.tasks.registry import analysis_of, bare_model, built_in_analyses, task_of

VARIATION = {
    "tau": "SD between people",
    "tau_within": "SD within a person",
    "retest": "correlation across sessions",
}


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
        self.words: dict[str, Any] = summary.get("words", {})
        if not (self.words or summary.get("program")):
            analysis = analysis_of(task_in(summary))
            levels = (
                (1, 6) if analysis.level_column else ()
            )  # the words are patterns, for any levels
            self.words = words_of(analysis.family(bare_model(self.model), Arms(2), levels))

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

    def titles(self, names: Collection[str]) -> list[str]:
        """A name that has no words keeps its own letter case."""
        effects = {name: name.partition("~")[0].rpartition(":")[2] for name in names}
        return (
            [
                self.label(x) if self.label(effects[x]) == effects[x] else capital(self.label(x))
                for x in names
            ]
            if self.words
            else list(names)
        )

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


def equations(models: Iterable[Vocabulary]) -> list[str]:
    """A paragraph for each family or extension, with the models that share each sentence."""
    paragraphs: dict[str, dict[str, list[str]]] = {}
    for each in {each.model: each for each in models if each.words}.values():
        for family, sentences in each.words["equations"].items():
            for text in sentences:
                paragraphs.setdefault(family, {}).setdefault(text, []).append(each.model)
    return [
        " ".join(text.replace("{models}", listed(names, 99)) for text, names in sentences.items())
        for sentences in paragraphs.values()
    ]
