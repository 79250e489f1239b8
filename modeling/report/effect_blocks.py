"""Findings and tables on conditions, sessions and reliability, for any task."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from manyarms.modeling.diagnostics.effects import involving
from manyarms.modeling.diagnostics.reliability import KINDS
from manyarms.modeling.diagnostics.statistics import SIGNIFICANCE, UNEQUAL_SIZES
from manyarms.modeling.report.content import Block, Table, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.style import everyone
from manyarms.modeling.report.wording import (
    SHARE,
    Quantity,
    capital,
    count,
    listed,
    number,
    p_is,
    statistic,
)


def drawn_by(study: Described, task: str) -> tuple[pd.DataFrame, list[str]]:
    """The values that were tested, and the columns to draw them by, such as the session."""
    cells, tests = (study.tables[f"{task}_{name}"] for name in ("by_cell", "condition_tests"))
    of_conditions = involving(tests, ["assignment", *study.data.crossed])
    if not of_conditions.any():
        return cells, ["session"]
    levels = study.data.levels(cells).dropna()
    sessions = ["session"] * bool((of_conditions & involving(tests, ["session"])).any())
    named = levels.rename(columns=capital)  # so that none takes a measure's column
    return cells.join(named, how="inner"), [*named, *sessions]


def _largest(study: Described, task: str, test: pd.Series) -> pd.Series | None:
    """The clearest contrast within an effect, turned so that `second` is the higher level."""
    table = study.tables.get(f"{task}_condition_contrasts")
    if table is None:
        return None
    rows = table[(table["measure"] == test["measure"]) & (table["effect"] == test["effect"])]
    if rows.empty:
        return None
    row = rows.loc[rows["t"].abs().idxmax()].copy()
    if row["difference"] < 0:
        pairs = ["first", "second", "mean_first", "mean_second", "low", "high"]
        row[pairs] = [row[pairs[place ^ 1]] for place in range(len(pairs))]
        for name in ("difference", "low", "high", "t_without_order"):
            row[name] = -row[name]
    return row


def _evidence(test: pd.Series, contrast: pd.Series | None) -> str:
    evidence = f"{statistic(test)}, Holm’s {p_is(test['p_holm'])}"
    if test["covariate"] and contrast is not None:
        t, df = contrast[["t_without_order", "df_without_order"]]
        evidence = f"allowing for order, {evidence}; without it, t({df:.0f}) = {number(t)}"
    left_out = f"; {count(test['left_out'], 'participant')} lacked a cell"
    return evidence + left_out * bool(test["left_out"])


def _detected(test: pd.Series, contrast: pd.Series | None, quantity: Quantity) -> str:
    subject, evidence = capital(quantity.words), _evidence(test, contrast)
    caveat = " The order was the same for nearly everyone, so this includes any effect of practice."
    caveat *= bool(test["fixed_order"])
    if contrast is None:
        return f"{subject} showed an effect of {test['effect']} ({evidence}).{caveat}"
    factor, means = contrast["factor"], contrast[["mean_second", "mean_first"]]
    higher, lower = (f"{factor} {contrast[level]}" for level in ("second", "first"))
    size = quantity.change(*contrast[["difference", "low", "high"]])
    # Groups and orders weigh equally in the difference, but not in the plain means.
    plain = means.iloc[0] - means.iloc[1]
    adjusted = abs(plain - contrast["difference"]) > 0.02 * contrast["difference"]
    if contrast["across"]:
        scale, unit = (100, " percentage points") if quantity.unit == SHARE else (1, "")
        moves = [
            f"{'rose' if mean > 0 else 'fell'} by "
            f"{number(scale * abs(mean), 1) + unit if unit else quantity.level(abs(mean))}"
            for mean in means
        ]
        return (
            f"From {contrast['across']}, {quantity.words} {moves[0]} in {higher} and {moves[1]} in "
            f"{lower} ({'an adjusted' if adjusted else 'a'} difference of {size}; {evidence})."
            f"{caveat}"
        )
    levels = f": {quantity.level(means.iloc[0])} against {quantity.level(means.iloc[1])}"
    return (
        f"{subject} was higher in {higher} than in {lower}{levels * bool(plain > 0)} "
        f"({'an adjusted difference of' if adjusted else 'by'} {size}; {evidence}).{caveat}"
    )


def _undetected(test: pd.Series, contrast: pd.Series | None, quantity: Quantity) -> str:
    if contrast is None or contrast["across"]:
        return f"{quantity.words} ({statistic(test)})"
    size = quantity.change(*contrast[["difference", "low", "high"]])
    pair = f"{contrast['second']} − {contrast['first']}"
    pair = pair if pd.notna(test["estimate"]) else f"clearest difference, {pair}"
    return f"{quantity.words} ({pair}: {size}; {statistic(test)})"


def _verdicts(
    study: Described, task: str, quantities: Mapping[str, Quantity], *, detected: bool
) -> pd.DataFrame:
    """The tests that outlast the correction, or those that do not, each with its `words`."""
    tests = study.tables[f"{task}_condition_tests"].dropna(subset="p")
    # A task reports the effects of its own factors itself.
    designed = involving(tests, ["assignment", "session", *study.data.crossed])
    wanted = tests["measure"].isin(list(quantities)) & designed
    tests = tests[wanted & ((tests["p_holm"] < SIGNIFICANCE) == detected)]
    say = _detected if detected else _undetected
    words = [
        say(test, _largest(study, task, test), quantities[test["measure"]])
        for _, test in tests.iterrows()
    ]
    return tests.assign(words=words)


def effect_findings(study: Described, task: str, quantities: Mapping[str, Quantity]) -> list[str]:
    """A sentence for each effect that outlasts the correction, and one for all the rest."""
    found = _verdicts(study, task, quantities, detected=True)["words"].tolist()
    others = _verdicts(study, task, quantities, detected=False)
    # A measure that only some conditions have is not tested for every effect.
    tests = study.tables[f"{task}_condition_tests"].dropna(subset="p")
    tested, nulls = tests.groupby("measure")["effect"].agg(", ".join), []
    for _, rows in others.groupby(others["measure"].map(tested), sort=False):
        effects = listed(rows["effect"].unique(), last="or")
        measures = listed((quantities[name].words for name in rows["measure"].unique()), last="or")
        nulls.append(
            f"After correction for multiple tests, no {'other ' * bool(found)}effect of {effects} "
            f"was detected on {measures} (smallest Holm’s {p_is(rows['p_holm'].min())})."
        )
    return found + nulls


def in_words(table: Table, words: Mapping[str, str]) -> Table:
    named = table.frame["measure"].map(lambda name: capital(words[name].removeprefix("the ")))
    return replace(table, frame=table.frame.assign(measure=named))


def effect_blocks(study: Described, task: str, quantities: Mapping[str, Quantity]) -> list[Block]:
    words = {name: quantity.words for name, quantity in quantities.items()}
    tests = study.table(
        f"{task}_condition_tests",
        "ANOVAs with one value for each person and cell. Degrees of freedom are corrected for "
        "sphericity. Holm’s p allows for all the tests of conditions, or all those of sessions.",
    )
    sizes = ["statistic", "estimate", "low", "high", "rounds", "games", "design", "fixed_order"]
    frame = tests.frame.drop(columns=sizes, errors="ignore").rename(columns={"value": "F"})
    blocks: list[Block] = [in_words(replace(tests, frame=frame), words)]
    undetected = _verdicts(study, task, quantities, detected=False)
    for effect, rows in undetected.groupby("effect", sort=False):
        opening = f"These showed no effect of {effect} that outlasts the correction"
        blocks.append(Text(f"{opening}: {listed(rows['words'])}."))
    if frame["effect"].eq("session").any():
        blocks.append(Text("An effect of session includes all that differed, such as the rewards."))
    if left_out := study.tables[tests.name]["left_out"].max():
        note = (
            "Each test uses the people who have a value in all its cells, which leaves out up to "
            f"{count(left_out, 'participant')}. If those differ from the rest, so may the effect."
        )
        blocks.append(Text(note))
    if f"{task}_condition_contrasts" in study.tables:
        contrasts = study.table(
            f"{task}_condition_contrasts",
            "Differences, second less first. The 95% intervals hold for all pairs within one "
            "measure and effect at once, and are not corrected for the number of measures.",
            folded=True,
        )
        hidden = ["factor", "rounds", "games", "t", "df", "t_without_order", "df_without_order"]
        frame = contrasts.frame.drop(columns=hidden, errors="ignore")
        blocks.append(in_words(replace(contrasts, frame=frame), words))
    return blocks


def effect_methods(study: Described, task: str) -> list[str]:
    sentences = []
    if (tests := study.tables.get(f"{task}_condition_tests")) is not None:
        cut = [unit for unit in ("rounds", "games") if unit in tests]
        rounds = "".join(f", on the first {tests[unit].iloc[0]} {unit}" for unit in cut)
        ordered = "blocks" if study.data.protocol and study.data.protocol.blocks else "conditions"
        order = f", and the order of {ordered} as a covariate" * any(tests["covariate"])
        factors = tests.loc[~tests["effect"].str.contains("×"), "effect"].unique()
        sentences.append(
            f"Effects of {listed(factors)} were tested by type III ANOVAs{rounds}, with one value "
            f"for each person and cell{order}. People who lacked a cell were left out. Tests were "
            "corrected for sphericity (Greenhouse–Geisser) and for their number (Holm)."
        )
        if (tests["design"] != "within").any():
            sentences.append(
                f"Where one group was over {UNEQUAL_SIZES:g} times another, each had its own "
                "variance (Welch’s test; for several groups, Brown and Forsythe’s)."
            )
    how = {
        "retest": "Reliability was the ICC(3,1) of the first two sessions, with its F interval.",
        "split_half": "Reliability was the correlation of alternate games, stepped up by the "
        "Spearman–Brown formula, with Fisher’s interval.",
    }
    return sentences + [how[kind] for kind in _reliabilities(study, task)["kind"].unique()]


def _reliabilities(study: Described, task: str) -> pd.DataFrame:
    return everyone(study.tables[f"{task}_reliability"]).dropna(subset="reliability")


def reliability_findings(study: Described, task: str, words: Mapping[str, str]) -> list[str]:
    rows = _reliabilities(study, task)
    parts = [
        f"{number(row.reliability)} for {words[row.measure]} (95% CI {number(row.low)} to "
        f"{number(row.high)}; n = {row.n})"
        for row in rows[rows["measure"].isin(list(words))].itertuples()
    ]
    if not parts:
        return []
    kind, each = rows["kind"].iloc[0], study.data.rounds[task].groupby("participant")["condition"]
    caveat = " It is taken across conditions, so their effects count in it."
    return [f"{KINDS[kind]} was {listed(parts)}.{caveat * bool(each.nunique().max() > 1)}"]


def reliability_blocks(study: Described, task: str, words: Mapping[str, str]) -> list[Block]:
    blocks: list[Block] = []
    sessions = study.tables.get(f"{task}_by_session")
    if sessions is not None and sessions["session"].nunique() > 1:
        blocks.append(study.table(f"{task}_by_session", "Each session, with everyone who came."))
    if len(rows := _reliabilities(study, task)):
        caption = f"{KINDS[rows['kind'].iloc[0]]} of each measure."
        if study.data.groups:
            caption += " It is taken over all conditions, so their effects count in it."
        frame = rows.drop(columns=["group", "kind"])
        blocks.append(in_words(Table(f"{task}_reliability", caption, frame), words))
    return [Text("Reliability", "heading"), *blocks] if blocks else []
