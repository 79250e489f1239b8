"""Tables with a row a person: traits, demographics and the researcher's own columns."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import bomb_scores
from manyarms.modeling.data.dataset import OFFSET_COLUMN, SCALE_COLUMNS
from manyarms.modeling.data.importing.choices import one_spelling
from manyarms.modeling.data.importing.findings import CHECK, SET_ASIDE, Findings
from manyarms.modeling.data.importing.identifiers import holds_bank_details, identifies
from manyarms.modeling.data.importing.layouts import has_a_row_a_person
from manyarms.modeling.data.importing.missing import MissingCodes
from manyarms.modeling.data.importing.options import quoted
from manyarms.modeling.data.importing.sheet import NO_LABEL, Sheet, arm_label
from manyarms.modeling.data.importing.software import BOOKKEEPING
from manyarms.modeling.tasks.registry import built_in_analyses
from manyarms.table_files import is_missing, map_cells, name_key, to_numbers

PUBLISHED_TRAITS = ("log_crra", "SSR", "SSE", "maximiz")
BOXES = 100
_SPELLINGS = {
    name_key(name): name
    for name in (*PUBLISHED_TRAITS, "bomb_test", "crra", "rewardRA", "gameReward", "condition")
}
_ABOUT_A_TRIAL = {"task", "button", "arms", "total", "time", "step", "device", "timed_out"}
_ABOUT_A_TRIAL |= {"dropped_frames", "elapsed", "forced", "block", *SCALE_COLUMNS, OFFSET_COLUMN}


def typed(cells: pd.Series, findings: Findings, source: str = "") -> pd.Series:
    """Text indexed by participant, as numbers if most cells are numbers."""
    absent, numbers = is_missing(cells), to_numbers(cells)
    if (
        2 * numbers.notna().sum() <= (~absent).sum()
        and not absent.all()
        and cells.name not in (*PUBLISHED_TRAITS, "crra", "bomb_test")
    ):
        return cells.where(~cells.isin(NO_LABEL))
    for code, cell in cells[numbers.isna() & ~absent].items():
        shown = re.sub("[()]", "", cell[:60])
        message = f"A value of {cells.name} that is no number counts as missing ({shown})."
        findings.add(SET_ASIDE, "trait value", message, code, source)
    return numbers


def _shareable(sheet: Sheet, names: Iterable[str], findings: Findings) -> list[str]:
    kept, private = [], []
    for name in names:
        cells = sheet.table[name].unique()
        if holds_bank_details(name, cells):
            message = f"The column {name} holds bank details, which are never copied into the data."
            findings.add(SET_ASIDE, "bank details", message, source=sheet.source)
        elif name_key(name) in map(name_key, sheet.options.keep) or not identifies(name, cells):
            kept.append(name)
        else:
            private.append(name)
    if private:
        message = (
            f"Not imported, as they could identify people: {', '.join(private)}. To import one "
            f"all the same, add --keep {quoted(private[0])}."
        )
        findings.add(SET_ASIDE, "identifiers", message, source=sheet.source)
    return kept


def _by_person(sheet: Sheet, names: Iterable[str], findings: Findings) -> pd.DataFrame:
    people, columns = pd.Index(sheet.cells("participant"), dtype=str, name="participant"), {}
    codes = MissingCodes(sheet.options.missing, findings)
    for name in _shareable(sheet, names, findings):
        cells = codes.blanked(sheet, name, name, numbers=True).table[name]
        to_numbers(cells)  # refuses an ambiguous number while its line is still known
        cells = cells.set_axis(people).rename(_SPELLINGS.get(name_key(name), name))
        values = cells if cells.name == "condition" else typed(cells, findings, sheet.source)
        if values.dtype.kind == "f":
            values[:] = codes.without(values.to_numpy(), name, trait=True)
            if not sheet.ours and cells.name not in ("crra", "bomb_test"):  # 99 is a score of both
                found = {name: values.to_numpy()}
                codes.ask_about_numbers(pd.DataFrame(found | dict(sheet.origins().items())), [name])
        else:
            given = values.notna()
            values[given] = one_spelling(values[given].to_numpy(), name, sheet.source, findings)
        columns[cells.name] = values.array
    return pd.DataFrame(columns, people)


def merged(tables: list[pd.DataFrame], findings: Findings) -> pd.DataFrame:
    """One row for each ID. Where two rows give different values, neither is believed."""
    people = pd.concat(tables).groupby(level="participant")
    clashes = people.nunique() > 1
    for code, row in clashes[clashes.any(axis=1)].iterrows():
        message = f"Rows disagree about {', '.join(row.index[row])}, which counts as missing."
        findings.add(SET_ASIDE, "trait value", message, code)
    return people.first().mask(clashes)


def read_traits(sheets: list[Sheet], findings: Findings) -> pd.DataFrame:
    tables = []
    for sheet in sheets:
        nobody = (sheet.cells("participant") == "").to_numpy()
        findings.add_rows(
            SET_ASIDE, "empty rows", sheet.rows(nobody).origins(), "Traits with no ID were left out"
        )
        sheet = sheet.rows(~nobody)
        if not has_a_row_a_person(sheet):
            raise not_choices(sheet)
        tables.append(
            _by_person(sheet, sheet.table.columns.drop(sheet.columns["participant"]), findings)
        )
    return merged(tables, findings)


def not_choices(sheet: Sheet) -> ManyarmsError:
    return ManyarmsError(
        f"{sheet.source}: no columns of choices and rewards were recognised. Give the file of "
        "choices, or name its columns: --column arm=NAME --column reward=NAME --column round=NAME. "
        f"The columns found are: {', '.join(sheet.table.columns)[:300]}."
    )


def constant_columns(sheet: Sheet, findings: Findings, *, visits: bool) -> pd.DataFrame:
    """A table of choices may repeat facts about the person, such as age, on each of their rows.

    In a study without repeat `visits`, a column of sessions is one: the lab's sitting.
    """
    person = pd.factorize(sheet.cells("participant"))[0]
    taken = _ABOUT_A_TRIAL.union(*(task.columns for task in built_in_analyses().values()))
    spare = [
        name
        for name in sheet.spare
        if name.lower() not in taken
        and name not in sheet.carried
        and not re.fullmatch(sheet.layout.trial_columns, name_key(name))
        and not BOOKKEEPING.fullmatch(name)
    ]
    if not (visits or sheet.ours) and sheet.cells("session").nunique() > 1:
        spare.append(sheet.columns["session"])
    facts = {name: _one_each(sheet.table[name].to_numpy(), person) for name in spare}
    constant = {name: cells for name, cells in facts.items() if cells is not None}
    sheet = sheet.rows(~pd.Series(person).duplicated().to_numpy())
    for name, cells in constant.items():
        sheet = sheet.with_cells(name, cells)
    return _by_person(sheet, constant, findings)


def _one_each(cells: np.ndarray, person: np.ndarray) -> np.ndarray | None:
    """Each person's one value, however it is spelt. It may be typed on their first row alone."""
    codes, distinct = pd.factorize(cells)
    if len(distinct) > 2 * person.max(initial=0) + 10:
        return None
    filled = ~is_missing(pd.Series(distinct, dtype=object))[codes]
    rows = pd.DataFrame({"person": person, "code": codes})[filled].drop_duplicates()
    values = rows.assign(code=map_cells(distinct[rows["code"]], arm_label)).drop_duplicates()
    if rows.empty or values["person"].duplicated().any():
        return None
    # An event on a few rows, such as a warning, is no fact about the person.
    first = np.unique(person, return_index=True)[1]
    sparse = np.bincount(person, filled) < np.bincount(person) / 2
    if (sparse & ~filled[first])[values["person"]].any():
        return None
    facts = cells[first]
    facts[values["person"]] = cells[values.index]
    return facts


def with_risk_scores(people: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Score the published `bomb_test` as a lab's own bomb task is scored, or else use `crra`."""
    if "log_crra" in people or not {"bomb_test", "crra"} & set(people):
        return people
    given = people.reindex(columns=["bomb_test", "crra"]).astype(float)
    scores = {}
    for code, boxes, crra in given.itertuples():
        if boxes in range(BOXES + 1):
            scores[code] = own = bomb_scores(int(boxes), BOXES)
            if own["bomb_dominated"]:
                message = (
                    "The boxes collected pay nothing for certain, so CRRA is that of the nearest "
                    f"count that could pay ({boxes:g} boxes, CRRA {own['crra']:.3g})."
                )
                findings.add(CHECK, "bomb task", message, code)
            elif abs(crra - own["crra"]) > 0.01 * max(1, own["crra"]):
                message = (
                    "crra disagrees with the boxes collected, which are used "
                    f"({crra:g}, where {boxes:g} boxes give {own['crra']:.3g})."
                )
                findings.add(CHECK, "bomb task", message, code)
        elif np.isnan(boxes) and crra > 0:
            scores[code] = {"crra": crra, "log_crra": np.log(crra)}
        elif not np.isnan([boxes, crra]).all():
            message = (
                "bomb_test and crra are impossible, so CRRA counts as missing "
                f"({boxes:g} and {crra:g})."
            )
            findings.add(SET_ASIDE, "bomb task", message, code)
    names = list(bomb_scores(1)) if "bomb_test" in people else ["crra", "log_crra"]
    scored = pd.DataFrame(list(scores.values()), list(scores), names, dtype=float)
    return people.assign(**dict(scored.reindex(people.index).items()))


def report_missing(people: pd.DataFrame, traits: Iterable[str], findings: Findings) -> None:
    absent = people[list(traits)].isna()
    for code, row in absent[absent.any(axis=1)].iterrows():
        message = f"Has no {', '.join(row.index[row])}. Models that need it leave this person out."
        findings.add(CHECK, "missing trait", message, code)
