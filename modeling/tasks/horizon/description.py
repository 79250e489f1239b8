"""All that `describe` says about the Horizon task."""

from dataclasses import asdict
from math import nan

import pandas as pd

from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.diagnostics.description import Description, Measure, by_group
from manyarms.modeling.diagnostics.statistics import condition_anova
from manyarms.modeling.tasks.horizon import measures as analyses
from manyarms.modeling.tasks.horizon.choices import exclusion_test, free_choices
from manyarms.modeling.tasks.horizon.measures import EQUAL, LATER, UNEQUAL, side_by_side
from manyarms.tasks.horizon.design import HorizonStep
from manyarms.tasks.horizon.optimal import REWARD_SD, optimal_bonus

STANDARD_HORIZONS = (1, 6)  # always listed, so that scripts find their keys


def _cells(fitted: pd.DataFrame, information: str) -> pd.DataFrame:
    return fitted[fitted["information"] == information]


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


def _describe_group(choices: pd.DataFrame, kept: list[str], sd: float) -> Description:
    cells = analyses.in_cells(choices)
    fitted = analyses.fits(cells, kept)
    free = analyses.model_free(choices[choices["choice"] == 1])
    tests = analyses.tests(choices, free, fitted)
    horizons = sorted({*STANDARD_HORIZONS, *choices["horizon"].unique().tolist()})

    measures = [Measure("included", len(kept), "Participants in the Horizon analyses")]
    columns: dict[str, pd.Series] = {}
    for name, table, column, meaning in [
        ("p_high_info", free, "p_high_info", "Less known option chosen in [1 3]"),
        ("p_low_mean", free, "p_low_mean", "Lower mean chosen in [2 2]"),
        ("bonus", _cells(fitted, UNEQUAL), "bonus", "Information bonus (points)"),
        ("noise_13", _cells(fitted, UNEQUAL), "noise", "Noise in [1 3] (points)"),
        ("noise_22", _cells(fitted, EQUAL), "noise", "Noise in [2 2] (points)"),
    ]:
        wide = side_by_side(table, column, "horizon")
        measures += _by_horizon(name, meaning, wide, horizons)
        columns |= {f"{name}_h{each}": wide[each] for each in wide}
    for label in list(LATER.values())[1:]:
        noise = _cells(fitted, label)["noise"].mean()
        measures.append(Measure(f"noise_{label[1] * 2}", noise, f"Noise in {label} (points)"))
    measures += [
        Measure(f"optimal_bonus_h{h}", optimal_bonus(h, sd), f"Optimal bonus (points), horizon {h}")
        for h in horizons
    ]
    measures += _test_measures(tests)
    status = fitted["status"]
    measures += [
        Measure("separated_cells", (status == "separated").sum(), "Fits with separated choices"),
        Measure("unfitted_cells", fitted["noise"].isna().sum(), "Cells without an estimate"),
    ]
    people = pd.DataFrame(columns).reindex(kept).rename_axis("participant").reset_index()
    tables = {
        "horizon_by_participant": people,
        "horizon_learning": analyses.learning(choices),
        "horizon_choice_curves": analyses.choice_curves(cells, fitted),
        "horizon_fits": fitted,
        "horizon_tests": tests,
    }
    return Description(measures, tables)


def _condition_tests(people: pd.DataFrame) -> pd.DataFrame:
    """Does the condition change each measure's rise with horizon?"""
    people = people[people["group"] != EVERYONE].rename(columns={"group": "condition"})
    rows = []
    for name in ("p_high_info", "p_low_mean", "bonus", "noise_13", "noise_22"):
        wide = people.filter(regex=rf"^{name}_h\d+$")
        if wide.shape[1] > 1:
            rise = people.assign(rise=wide.iloc[:, 1] - wide.iloc[:, 0])
            measure = f"{wide.columns[1]} − {wide.columns[0]}"
            rows.append({"measure": measure, **asdict(condition_anova(rise, "rise"))})
    return pd.DataFrame(rows)


def describe_horizon(data: Dataset, *, exclusion: bool) -> Description:
    tested = exclusion_test(data)
    if not exclusion:
        tested = tested.assign(included=True, reason="")
    kept = tested.loc[tested["included"], "participant"]
    choices = free_choices(data.only(kept))
    spreads = {step.sd for step in data.protocol.steps_of(HorizonStep)} if data.protocol else set()
    sd = nan if len(spreads) > 1 else next(iter(spreads), REWARD_SD)  # no one bonus suits several

    def describe_group(trials: pd.DataFrame, choices: pd.DataFrame) -> Description:
        return _describe_group(
            choices, kept[kept.isin(trials["participant"].unique())].tolist(), sd
        )

    described = by_group(data.groups, describe_group, data.horizon, choices)
    described.tables["horizon_exclusions"] = tested
    if data.horizon["condition"].nunique() > 1:
        people = described.tables["horizon_by_participant"]
        described.tables["horizon_condition_tests"] = _condition_tests(people)
    return described
