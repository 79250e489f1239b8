"""All that `describe` says about the Horizon task."""

from math import nan

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.diagnostics.description import Description, Measure, by_group
from manyarms.modeling.diagnostics.effects import CELL, effect_tables, has_effects
from manyarms.modeling.diagnostics.reliability import reliability
from manyarms.modeling.tasks.horizon import measures as analyses
from manyarms.modeling.tasks.horizon.choices import (
    better_source,
    exclusion_test,
    free_choices,
    unit_of,
)
from manyarms.modeling.tasks.horizon.measures import LATER, WORDS, side_by_side
from manyarms.tasks.horizon.design import HorizonStep
from manyarms.tasks.horizon.optimal import optimal_bonus

STANDARD_HORIZONS = (1, 6)  # always listed, so that scripts find their keys
NO_BETTER_SIDE = "No accuracy and no exclusions: the data have neither means nor draws"


def _by_horizon(name: str, meaning: str, wide: pd.DataFrame, horizons: list[int]) -> list[Measure]:
    means = wide.mean()
    measures = [
        Measure(f"{name}_h{each}", means.get(each, nan), f"{meaning}, horizon {each}")
        for each in horizons
    ]
    rises = (wide.iloc[:, 1] > wide.iloc[:, 0]).sum() if wide.shape[1] > 1 else nan
    return [*measures, Measure(f"{name}_rises", rises, "… people in whom it rises with horizon")]


def _test_measures(tests: pd.DataFrame) -> list[Measure]:
    wanted = [
        ("p_high_info_t", "p_high_info", "horizon", "Paired t of horizon on that less known share"),
        ("p_low_mean_t", "p_low_mean", "horizon", "Paired t of horizon on that lower-mean share"),
        ("bonus_t", "bonus", "horizon", "Paired t of horizon on the bonus"),
        ("noise_horizon_f", "noise", "horizon", "F of horizon on noise"),
        ("noise_information_f", "noise", "information", "F of information on noise"),
        ("noise_interaction_f", "noise", "horizon ×", "F of their interaction"),
        ("later_noise_f", "later_noise", "information", "F of [2 2], [3 3], [4 4] on noise"),
        ("confound_f", "observed_difference", "information", "F of information on observed means"),
    ]
    measures = []
    for name, measure, effect, meaning in wanted:
        rows = tests[(tests["measure"] == measure) & tests["effect"].str.startswith(effect)]
        measures.append(Measure(name, next(iter(rows["value"]), nan), meaning))
    return measures


def reliability_names(horizons: list[int]) -> dict[str, str]:
    """Each measure at each horizon, and its change from the shortest to the next, in words."""
    names = {f"{name}_h{h}": f"{WORDS[name]} at horizon {h}" for name in WORDS for h in horizons}
    changes = {f"{name}_change": f"the change with horizon in {WORDS[name]}" for name in WORDS}
    return names | (changes if len(horizons) > 1 else {})


def _reliability(first: pd.DataFrame, unit: float) -> Description:
    horizons = sorted(first["horizon"].unique().tolist())

    def scores(rows: pd.DataFrame) -> pd.DataFrame:
        wide = analyses.by_person(analyses.first_choice_measures(rows, unit))
        for name in WORDS if len(horizons) > 1 else ():
            pair = wide.reindex(columns=[f"{name}_h{h}" for h in horizons[:2]])
            wide[f"{name}_change"] = pair.iloc[:, 1] - pair.iloc[:, 0]
        return wide

    balanced = first.assign(unequal=first["delta_info"] != 0)
    names = reliability_names(horizons)
    return reliability("horizon", balanced, scores, names, alike=["horizon", "unequal"])


def _by_session(first: pd.DataFrame, unit: float) -> pd.DataFrame:
    cells = analyses.first_choice_measures(first, unit, ("session",)).groupby(
        ["session", "horizon"]
    )
    return cells[list(WORDS)].mean().assign(participants=cells.size()).reset_index()


def _describe_group(
    choices: pd.DataFrame, kept: list[str], shared: list[Measure], unit: float, sd: float
) -> Description:
    cells, first = analyses.in_cells(choices), choices[choices["choice"] == 1]
    fitted = analyses.fits(cells, kept, unit)
    measured = analyses.with_fits(analyses.model_free(first), fitted)
    tests = analyses.tests(choices, measured, fitted)
    horizons = sorted({*STANDARD_HORIZONS, *choices["horizon"].unique().tolist()})

    measures = [
        Measure("included", len(kept), "Participants in the Horizon analyses"),
        *shared,
    ]
    for name, meaning in {
        "p_high_info": "Less known option chosen in [1 3]",
        "p_low_mean": "Lower mean chosen in [2 2]",
        "bonus": "Information bonus (points)",
        "noise_13": "Noise in [1 3] (points)",
        "noise_22": "Noise in [2 2] (points)",
    }.items():
        measures += _by_horizon(name, meaning, side_by_side(measured, name, "horizon"), horizons)
    for label in list(LATER.values())[1:]:
        noise = fitted.loc[fitted["information"] == label, "noise"].mean()
        measures.append(Measure(f"noise_{label[1] * 2}", noise, f"Noise in {label} (points)"))
    measures += [
        Measure(
            f"optimal_bonus_h{h}",
            optimal_bonus(h, sd),
            f"Optimal bonus (points), horizon {h}",
            reason="No one optimal bonus: the steps’ rewards have different SDs",
        )
        for h in horizons
    ]
    measures += _test_measures(tests)
    status = fitted["status"]
    measures += [
        Measure("separated_cells", (status == "separated").sum(), "Fits with separated choices"),
        Measure("unfitted_cells", fitted["noise"].isna().sum(), "Cells without an estimate"),
    ]
    people = analyses.by_person(measured).reindex(kept).rename_axis("participant").reset_index()
    tables = {
        "horizon_by_participant": people,
        "horizon_learning": analyses.learning(choices, unit),
        "horizon_choice_curves": analyses.choice_curves(cells, fitted, unit),
        "horizon_fits": fitted,
        "horizon_tests": tests,
    }
    return Description(measures, tables) | _reliability(first, unit)


def _common_games(first: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, int]]:
    """The opening games that every condition and session has, and their number if that cuts any.

    Fits to fewer games find less noise, so whole cells would differ even if people did not.
    """
    usual = first.groupby(CELL).size().groupby(["condition", "session"]).median()
    if usual.max() <= 1.1 * usual.min():
        return first, {}
    games = round(usual.min())
    return first[first.groupby(CELL)["game"].rank() <= games], {"games": games}


def describe_horizon(data: Dataset, *, exclusion: bool) -> Description:
    tested = exclusion_test(data)
    if not exclusion:
        tested = tested.assign(included=True, reason="")
    kept = tested.loc[tested["included"], "participant"]
    choices = free_choices(data.only(kept))
    steps = data.protocol.every_step if data.protocol else ()
    spreads = {step.sd for step in steps if isinstance(step, HorizonStep)}
    arms = data.arms["horizon"]
    unit, sd = unit_of(arms), nan if len(spreads) > 1 else arms.sd
    scale = Measure(
        "reward_sd", arms.sd, f"Reward SD that scales the fits, going by {arms.scale_source}"
    )

    def describe_group(trials: pd.DataFrame, choices: pd.DataFrame) -> Description:
        own = kept[kept.isin(trials["participant"].unique())].tolist()
        correct = choices["correct"].groupby(choices["participant"]).mean().mean()
        source = better_source(trials)
        meaning = "Free choices of the better side" + f", going by {source}" * bool(source)
        accuracy = Measure("accuracy", correct, meaning, reason="" if source else NO_BETTER_SIDE)
        shared = [accuracy, scale]
        if "rating" in trials:
            rated = trials.loc[trials["participant"].isin(own), "rating"].mean()
            shared.append(Measure("horizon_mean_rating", rated, "Mean rating"))
        return _describe_group(choices, own, shared, unit, sd)

    described = by_group(data.groups, describe_group, data.horizon, choices)
    described.tables["horizon_exclusions"] = tested
    first = choices[choices["choice"] == 1]
    if first["session"].nunique() > 1:
        described.tables["horizon_by_session"] = _by_session(first, unit)
    if has_effects(first):
        common, cut = _common_games(first)
        cells = analyses.first_choice_measures(common, unit, ("condition", "session"))
        found = effect_tables(
            "horizon", cells, list(WORDS), data.order, ["horizon"], levels=data.levels
        )
        for name, table in (found | {"horizon_by_cell": cells}).items():
            described.tables[name] = table.assign(**cut)
    return described
