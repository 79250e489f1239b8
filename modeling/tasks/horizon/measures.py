"""The analyses of Wilson et al. (2014), each from a table of free choices."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd

from manyarms.modeling.diagnostics.statistics import Result, anova, paired_t
from manyarms.modeling.tasks.horizon.choices import chose
from manyarms.modeling.tasks.horizon.fits import choice_probability, fit_cells

UNEQUAL, EQUAL = "[1 3]", "[2 2]"
LATER = {1: EQUAL, 3: "[3 3]", 5: "[4 4]"}
"""The free choices before which both options can have been played equally often."""
CELL = ["horizon", "information"]
WORDS = {
    "p_high_info": "the share of choices of the less known option in [1 3]",
    "p_low_mean": "the share of choices of the lower mean in [2 2]",
    "bonus": "the information bonus",
    "noise_13": "decision noise in [1 3]",
    "noise_22": "decision noise in [2 2]",
}
"""The measures that each person has at each horizon."""


def model_free(first: pd.DataFrame, by: tuple[str, ...] = ()) -> pd.DataFrame:
    """A row a participant and horizon (and `by` column), from first free choices.

    `p_high_info`: the less known option was chosen in [1 3], which measures directed exploration.
    `p_low_mean`: the lower observed mean was chosen in [2 2], which measures random exploration.
    """
    scored = first.assign(
        p_high_info=chose(first["side"], first["delta_info"]),
        p_low_mean=chose(first["side"], -first["delta_reward"]).where(first["delta_info"] == 0),
    )
    grouped = scored.groupby(["participant", *by, "horizon"], as_index=False)
    return grouped[["p_high_info", "p_low_mean"]].mean()


def with_fits(free: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """`model_free`'s rows with the estimates of the same cells, so that it has all of `WORDS`."""
    keys = [name for name in free if name not in WORDS]
    for information, names in (
        (UNEQUAL, {"bonus": "bonus", "noise": "noise_13"}),
        (EQUAL, {"noise": "noise_22"}),
    ):
        cells = fitted.loc[fitted["information"] == information, [*keys, *names]]
        free = free.merge(cells.rename(columns=names), how="left", on=keys)
    return free


def first_choice_measures(
    first: pd.DataFrame, unit: float, by: tuple[str, ...] = ()
) -> pd.DataFrame:
    """All of `WORDS`, a row a participant and horizon (and `by` column)."""
    fitted = fit_cells(in_cells(first), ["participant", *by, *CELL], unit)
    return with_fits(model_free(first, by), fitted)


def by_person(measured: pd.DataFrame) -> pd.DataFrame:
    """A row a participant, and a column such as `bonus_h6` for each measure and horizon."""
    wide = {name: side_by_side(measured, name, "horizon") for name in WORDS}
    return pd.DataFrame({f"{name}_h{h}": each[h] for name, each in wide.items() for h in each})


def side_by_side(table: pd.DataFrame, measure: str, across: str) -> pd.DataFrame:
    """A row a participant, and a column for each level of `across`."""
    return table.pivot(index="participant", columns=across, values=measure)


def horizon_effects(table: pd.DataFrame, measure: str) -> list[Result]:
    """Paired t-tests of each longer horizon against the shortest."""
    wide = side_by_side(table, measure, "horizon")
    return [
        paired_t(wide.iloc[:, 0], wide[longer], f"horizon {longer} − {wide.columns[0]}")
        for longer in wide.columns[1:]
    ]


def later_horizon(horizons: pd.Series) -> int | None:
    """The shortest horizon that reaches [4 4]: 6, in the paper's design."""
    return min((int(each) for each in horizons.unique() if each >= max(LATER)), default=None)


def in_cells(choices: pd.DataFrame) -> pd.DataFrame:
    """The choices that the paper fits, labelled by `information`."""
    first = choices["choice"] == 1
    later = choices["horizon"] == later_horizon(choices["horizon"])
    equal = choices["choice"].map(LATER).where(first | later)
    unequal = pd.Series(UNEQUAL, choices.index).where(first)
    information = equal.astype(object).where(choices["delta_plays"] == 0, unequal)
    return choices.assign(information=information).dropna(subset="information")


def fits(cells: pd.DataFrame, participants: list[str], unit: float) -> pd.DataFrame:
    """Bonus, bias and noise for each participant, horizon and information condition."""
    designs = cells[CELL].drop_duplicates().sort_values(CELL)
    expected = pd.DataFrame({"participant": participants}, dtype="str").merge(designs, how="cross")
    table = expected.merge(fit_cells(cells, ["participant", *CELL], unit), how="left")
    return table.fillna({"trials": 0, "status": "empty"}).astype({"trials": int})


def mean_and_se(per_person: pd.Series, by: list[str]) -> pd.DataFrame:
    summary = per_person.groupby(level=by).agg(["mean", "sem", "count"])
    return summary.set_axis([per_person.name, f"{per_person.name}_se", "participants"], axis=1)


def learning(choices: pd.DataFrame, unit: float) -> pd.DataFrame:
    """By horizon and free choice: accuracy, and how far reward and information are confounded."""
    by = ["horizon", "choice"]
    reward, plays = choices["delta_reward"] / unit, choices["delta_plays"]
    moments = choices.assign(
        delta_reward=reward, cross=reward * plays, reward2=reward**2, plays2=plays**2
    )
    columns = ["correct", "delta_reward", "delta_plays", "cross", "reward2", "plays2"]
    mean = moments.groupby([*by, "participant"])[columns].mean()
    spread = (mean["reward2"] - mean["delta_reward"] ** 2) * (
        mean["plays2"] - mean["delta_plays"] ** 2
    )
    covariance = mean["cross"] - mean["delta_reward"] * mean["delta_plays"]
    correlation = covariance / np.sqrt(spread.where(spread > 1e-9))
    confound = mean_and_se(correlation.rename("correlation"), by).drop(columns="participants")
    return confound.join(mean_and_se(mean["correct"].rename("accuracy"), by)).reset_index()


def choice_curves(cells: pd.DataFrame, fitted: pd.DataFrame, unit: float) -> pd.DataFrame:
    """How often option A was chosen by its observed lead, with the mean of people's fitted curves.

    A is the less known option in [1 3], and the one on the right otherwise.
    """
    towards = cells["delta_info"].replace(0, 1)
    lead = (cells["delta_reward"] / unit).round(9) * towards
    width = 10 if lead.abs().mean() >= 10 else 5
    binned = cells.assign(
        lead=(lead / width).round().clip(-3, 3) * width + 0.0, chosen=chose(cells["side"], towards)
    )
    by = [*CELL, "lead"]
    observed = mean_and_se(binned.groupby([*by, "participant"])["chosen"].mean(), by)

    leads = pd.DataFrame({"lead": np.arange(-3.0 * width, 3 * width + 1)})
    people = fitted.dropna(subset="noise").merge(leads, how="cross")
    value = people["lead"] * unit + people["bonus"].fillna(0)
    # The less known option is on the left as often as on the right.
    mirrored = people["bias"].where(people["information"] != UNEQUAL, -people["bias"])
    sides = [
        choice_probability(value + bias, people["noise"]) for bias in (people["bias"], mirrored)
    ]
    curves = people.assign(fitted=sum(sides) / 2).groupby(by)["fitted"]
    table = observed.join(curves.agg(fitted="mean", fitted_se="sem"), how="outer").reset_index()
    return table.assign(lead=table["lead"] * unit)


def tests(choices: pd.DataFrame, measures: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """The paper's t-tests and ANOVAs, a row an effect. As there, none is corrected."""
    anova_within = partial(anova, sphericity=False)
    first = fitted[fitted["information"].isin([UNEQUAL, EQUAL])]
    unequal, equal = (first[first["information"] == label] for label in (UNEQUAL, EQUAL))
    later = fitted[fitted["horizon"] == later_horizon(fitted["horizon"])]
    later = later[later["information"] != UNEQUAL]
    noise = side_by_side(later, "noise", "information")
    confound = anova_within(choices[choices["choice"] == 1], "delta_reward", ["delta_info"])[0]
    results = {
        "p_high_info": horizon_effects(measures, "p_high_info"),
        "p_low_mean": horizon_effects(measures, "p_low_mean"),
        "bonus": horizon_effects(unequal, "bonus"),
        "noise": anova_within(first, "noise", CELL),
        "noise_13": horizon_effects(unequal, "noise"),
        "noise_22": horizon_effects(equal, "noise"),
        "later_noise": anova_within(later, "noise", ["information"])
        + [
            paired_t(noise[after], noise[before], f"{before} − {after}")
            for position, before in enumerate(noise.columns)
            for after in noise.columns[position + 1 :]
        ],
        "observed_difference": [replace(confound, effect="information")],
    }
    return pd.DataFrame(
        [{"measure": name, **asdict(result)} for name, each in results.items() for result in each]
    ).drop(columns="epsilon")
