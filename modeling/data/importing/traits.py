"""Tables with a row a person: traits, demographics and the researcher's own columns."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.instruments.bomb import bomb_scores
from manyarms.modeling.data.importing.findings import CHECK, SET_ASIDE, Findings
from manyarms.modeling.data.importing.layouts import Sheet
from manyarms.modeling.tasks.registry import built_in_analyses
from manyarms.table_files import is_missing, name_key, to_numbers

PUBLISHED_TRAITS = ("log_crra", "SSR", "SSE", "maximiz")
BOXES = 100
_SPELLINGS = {
    name_key(name): name
    for name in (*PUBLISHED_TRAITS, "bomb_test", "crra", "rewardRA", "gameReward", "condition")
}
_IBAN = re.compile(r"\b[A-Z]{2}\d\d( ?[A-Z\d]{4}){2,7} ?[A-Z\d]{1,4}\b", re.IGNORECASE)
_BANK_COLUMN = re.compile(r"(?<![a-z])(iban|bic)(?![a-z])|account.?(holder|number)", re.IGNORECASE)
_ABOUT_A_TRIAL = {
    "task",
    "button",
    "arms",
    "total",
    "time",
    "step",
    "device",
}
_ABOUT_A_TRIAL |= {"timed_out", "dropped_frames", "elapsed", "forced", "block"}


def holds_iban(text: str) -> bool:
    if not (candidates := [found[0] for found in _IBAN.finditer(text)]):
        return False
    from manyarms.sessions.bank.details import valid_iban

    return any(map(valid_iban, candidates))


def typed(cells: pd.Series, findings: Findings, source: str = "") -> pd.Series:
    """Text indexed by participant, as numbers if most cells are numbers."""
    absent, numbers = is_missing(cells), to_numbers(cells)
    if (
        2 * numbers.notna().sum() <= (~absent).sum()
        and not absent.all()
        and cells.name not in (*PUBLISHED_TRAITS, "crra", "bomb_test")
    ):
        return cells.where(~cells.isin(["", "NA", "NaN", "#N/A"]))
    for code, cell in cells[numbers.isna() & ~absent].items():
        message = f"{cells.name} is '{cell[:60]}', not a finite number, so it counts as missing."
        findings.add(SET_ASIDE, "trait value", message, code, source)
    return numbers


def _by_person(sheet: Sheet, names: Iterable[str], findings: Findings) -> pd.DataFrame:
    codes, columns = pd.Index(sheet.cells("participant"), dtype=str, name="participant"), {}
    for name in names:
        if _BANK_COLUMN.search(name) or any(map(holds_iban, sheet.table[name].unique())):
            message = f"The column {name} holds bank details, which are never copied into the data."
            findings.add(SET_ASIDE, "bank details", message, source=sheet.source)
            continue
        to_numbers(sheet.table[name])  # refuses an ambiguous number while its line is still known
        cells = sheet.table[name].set_axis(codes).rename(_SPELLINGS.get(name_key(name), name))
        columns[cells.name] = (
            cells if cells.name == "condition" else typed(cells, findings, sheet.source)
        )
    return pd.DataFrame({name: cells.array for name, cells in columns.items()}, codes)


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
        if len(sheet.table) > 4 * sheet.cells("participant").nunique():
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


def constant_columns(sheet: Sheet, findings: Findings) -> pd.DataFrame:
    """A table of choices may repeat facts about the person, such as age, on each of their rows."""
    person = pd.factorize(sheet.cells("participant"))[0]
    first = np.unique(person, return_index=True)[1]
    taken = _ABOUT_A_TRIAL.union(*(task.columns for task in built_in_analyses().values()))
    spare = [
        name
        for name in sheet.table.columns.drop(list(sheet.columns.values()))
        if name.lower() not in taken
        and not re.fullmatch(sheet.layout.trial_columns, name_key(name))
    ]
    constant = [
        name
        for name in spare
        if np.array_equal(cells := sheet.table[name].to_numpy(), cells[first][person])
        and not is_missing(cells[first]).all()
    ]
    return _by_person(sheet.rows(np.isin(np.arange(len(person)), first)), constant, findings)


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
                    f"{boxes:g} boxes pay nothing for certain. CRRA is taken as {own['crra']:.3g}."
                )
                findings.add(CHECK, "bomb task", message, code)
            elif abs(crra - own["crra"]) > 0.01 * max(1, own["crra"]):
                message = (
                    f"crra is {crra:g}, but {boxes:g} boxes give {own['crra']:.3g}, which is used."
                )
                findings.add(CHECK, "bomb task", message, code)
        elif np.isnan(boxes) and crra > 0:
            scores[code] = {"crra": crra, "log_crra": np.log(crra)}
        elif not np.isnan([boxes, crra]).all():
            message = (
                f"bomb_test {boxes:g} with crra {crra:g} is impossible, so CRRA counts as missing."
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
