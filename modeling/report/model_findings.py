"""What a fit or a contrast found, in sentences that name each parameter, its direction and size."""

from collections.abc import Callable, Sequence
from math import floor, log10

import numpy as np
import pandas as pd
from scipy.special import ndtr

from manyarms.modeling.data.dataset import GROUP, levels_in
from manyarms.modeling.diagnostics.statistics import SIGNIFICANCE, holm
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.traits import CONDITION, POSITION, SESSION, variables_of
from manyarms.modeling.report.model_figures import state_names
from manyarms.modeling.report.vocabulary import Vocabulary, trait_words
from manyarms.modeling.report.wording import capital, count, listed, number, share

ESTIMATE = ["mean", "low", "high"]
_MOST_NAMED, _MOST_TENTATIVE = 6, 3
_VAGUE_CORRELATION = 0.8
CORRECTION = (
    "An effect counted as a finding if its 95% interval excluded zero and it passed Holm’s "
    "correction at the 5% level, on a normal approximation to its posterior. The correction was "
    "over a model’s effects of conditions and sessions, over its effects of traits, or over a "
    "contrast’s differences."
)


def estimate(values: Sequence[float] | pd.Series | np.ndarray) -> str:
    """A mean and its interval, with enough decimals to show their size in any units."""
    mean, low, high = map(float, values)
    size = min(high - low, max(abs(low), abs(high)))
    decimals = max(2 if size < 100 else 0, 1 - floor(log10(size))) if size > 0 else 2
    if low * high > 0:  # an end that rounded to 0 would hide that the interval excludes it
        decimals = max(decimals, -floor(log10(min(abs(low), abs(high)))))
    mean_text, low_text, high_text = (number(x, min(decimals, 9)) for x in (mean, low, high))
    return f"{mean_text} [{low_text}, {high_text}]"


def _differed(label: str, values: pd.Series) -> str:
    return f"the {label} was {'higher' if values['mean'] > 0 else 'lower'} by {_size(values)}"


def _size(values: pd.Series) -> str:
    mean, low, high = values[ESTIMATE]
    return estimate([mean, low, high] if mean > 0 else [-mean, -high, -low])


def screened(rows: pd.DataFrame, noun: str, of: str, say: Callable[[pd.Series], str]) -> list[str]:
    """Name the effects that outlast a correction for their number, and say how many there were."""
    if rows.empty:
        return []
    rows = rows.assign(z=(rows["mean"] / rows["sd"]).abs().fillna(0))
    rows = rows.sort_values("z", ascending=False, kind="stable")
    clear = (rows["low"] > 0) | (rows["high"] < 0)
    holds = clear & (holm(pd.Series(2 * ndtr(-rows["z"]), rows.index)) < SIGNIFICANCE)
    firm, tentative = rows[holds], rows[clear & ~holds]
    examined = f"{count(len(rows), noun)} {of}"
    sentences = [f"{capital(say(row))}." for _, row in firm.head(_MOST_NAMED).iterrows()]
    if not clear.any():
        return [f"We examined {examined}, and detected none: every 95% interval includes zero."]
    held = {0: "None holds", 1: "The one above holds"}.get(len(firm), f"The {len(firm)} above hold")
    if len(firm) > _MOST_NAMED:
        held = f"The {_MOST_NAMED} above and {len(firm) - _MOST_NAMED} more hold"
    sentences.append(f"We examined {examined}. {held} after Holm’s correction for their number.")
    if len(tentative):
        named = "; ".join(say(row) for _, row in tentative.head(_MOST_TENTATIVE).iterrows())
        rest = len(tentative) - _MOST_TENTATIVE
        sentences.append(
            f"Tentative only, since chance alone puts about {number(SIGNIFICANCE * len(rows), 1)} "
            f"of {len(rows)} intervals clear of zero: {named}"
            f"{f'; and {rest} weaker, in the table' if rest > 0 else ''}."
        )
    return sentences


def _trait_effect(row: pd.Series, fit: Fit, words: Vocabulary, levels: pd.DataFrame) -> str:
    effect, _, trait = row["name"].partition("~")
    unit = (fit.summary.get("reward_scale") or {}).get("unit", 1)
    (label, factor), cause = words.in_points(effect, unit), trait_words(trait)
    values = row[ESTIMATE] * factor
    sd = fit.summary.get("trait_sds", {}).get(trait)
    if ":" in trait:
        first, *rest = sorted(trait.split(":"), key=lambda part: part.startswith("condition="))
        where = " and ".join(
            f"in {trait_words(part)}"
            if "=" in part
            else f"with each SD more of {trait_words(part)}"
            for part in rest
        )
        cause = trait_words(first) if "=" in first else f"one SD more of {trait_words(first)}"
        sign = "positive" if row["mean"] > 0 else "negative"
        return (
            f"the effect of {cause} on the {label} was more {sign} {where}, by "
            f"{_size(values * (sd or 1))} (an interaction)"
        )
    if sd:
        cause += " (example items)" * (trait in fit.summary["example_traits"])
        per_unit = f"{_size(values)} for each unit"
        return f"{_differed(label, values * sd)} for each SD more of {cause}, or {per_unit}"
    variable = trait.partition("=")[0]
    others = [x for x in levels.get(variable, ()) if f"{variable}={x}" not in fit.summary["traits"]]
    first = f"{trait_words(variable)} {others[0]}" if others else f"the first {variable}"
    return f"{_differed(label, values)} in {cause} than in {first}"


def _typical(fit: Fit, words: Vocabulary) -> list[str]:
    unit, headlines = (fit.summary.get("reward_scale") or {}).get("unit", 1), []
    for _, row in fit.parameters.iterrows():
        for headline in words.headlines(row["name"]):
            values = row[ESTIMATE].to_numpy(float)
            values = np.exp(values) if "ratio" in headline else values * headline["points"] * unit
            headlines.append(headline["text"].format(estimate(values)))
    typical = [
        f"{words.label(row['name'])} = {estimate(row[ESTIMATE])}"
        for _, row in words.readable(fit.parameters).iterrows()
    ]
    if headlines or typical:
        found = listed(headlines) or f"the typical participant had {listed(typical)}"
        return [f"In the {fit.model} model, {found}. Brackets hold 95% intervals."]
    return []


def fit_findings(fit: Fit, groups: Sequence[str], factors: Sequence[str] = ()) -> list[str]:
    words, parameters = Vocabulary(fit.summary), fit.parameters
    findings = _typical(fit, words)
    if (states := fit.tables.get("states")) is not None:
        shares = [f"{x} {share(states[f'smoothed_{x}'].mean())}" for x in state_names(states)]
        findings.append(
            f"The {fit.model} model divides the rounds into {listed(shares)}. It would divide any "
            "play so: only a comparison of models can show that people have such states."
        )
    slopes = parameters[parameters["kind"] == "trait"]
    of_design = {CONDITION, SESSION, POSITION, GROUP, *factors}
    causes = [set(variables_of(name.partition("~")[2])) for name in slopes["name"]]
    designed = np.array([cause <= of_design for cause in causes], bool)
    conditions = pd.Series(groups, dtype=str)
    levels = levels_in(conditions, factors).assign(condition=conditions)
    for rows, of in ((slopes[designed], "conditions or sessions"), (slopes[~designed], "traits")):
        findings += screened(
            rows, "effect", f"of {of}", lambda row: _trait_effect(row, fit, words, levels)
        )
    retest = parameters[parameters["kind"] == "retest"]
    vague = retest["high"] - retest["low"] > _VAGUE_CORRELATION
    labels = retest["name"].map(lambda name: f"the {words.label(name.partition(':')[2])}")
    if told := [
        f"{estimate(retest.loc[n, ESTIMATE])} for {labels[n]}" for n in retest.index[~vague]
    ]:
        findings.append(f"People’s values correlated across sessions at {listed(told)}.")
    if vague.any():
        findings.append(
            "The data say little of how people correlated across sessions in "
            f"{listed(labels[vague])}."
        )
    return findings or [f"The fit of {fit.model} converged."]


def contrast_findings(table: pd.DataFrame, words: Vocabulary, groups: Sequence[str]) -> list[str]:
    # A label may itself hold " - ".
    pairs = {f"{b} - {a}": (b, a) for a in groups for b in groups}

    def say(row: pd.Series) -> str:
        later, earlier = pairs[row["contrast"]]
        difference = _differed(words.label(row["name"]), row)
        return f"{difference} in condition {later} than in condition {earlier}"

    of = f"between conditions in the {words.model} model"
    return screened(words.readable(table), "difference", of, say)
