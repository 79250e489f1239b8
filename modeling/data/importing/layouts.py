"""Recognising a table by its header, and reading its columns by what they mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.tasks.registry import built_in_analyses
from manyarms.progress import progress
from manyarms.table_files import cell_text, is_missing, map_cells, name_key, read_table, to_numbers

Columns = Mapping[str, str | Sequence[str]]
"""The user's own column names, by role."""
Roles = dict[str, tuple[str, ...]]
"""For each role, the headers that have it, likeliest first."""

_PERSON: tuple[str, ...] = (
    "participant",
    "usercode",
    "participant_id",
    "participant_code",
    "subjID",
    "subject",
)
_PERSON += ("subject_id", "subject_number", "subject_nr", "subj", "sub", "user_id", "pid", "id")
CHOICES: Roles = {
    "participant": _PERSON,
    "condition": ("condition", "Business_sim", "stimulation", "group", "cond", "expt_name"),
    "rt": ("rt", "time_spent", "response_time", "reaction_time", "rt_ms"),
    "reward": ("reward", "results", "outcome", "gain"),
    "phase": ("phase",),
    "simulated": ("simulated",),
}


@dataclass(frozen=True)
class Layout:
    title: str
    roles: Roles
    required: tuple[str, ...]
    telling: tuple[str, ...]
    """A table with any two of these roles is in this layout; an error names what it lacks."""
    mappable: tuple[str, ...] = ()
    """Its roles that --column can name, besides those of every task."""
    general: bool = False
    """It fits any long table of choices. --column accepts its usual headers as role names."""
    holds_choices: bool = True
    trial_columns: str = "(?!)"
    """A pattern for further columns that are about trials, not about the person."""


MATCHES = Layout(
    "ID matches",
    {name: (name,) for name in ("id_in_choices", "id_in_traits", "confirmed")},
    required=("id_in_choices", "id_in_traits", "confirmed"),
    telling=("id_in_choices", "id_in_traits", "confirmed"),
    holds_choices=False,
)
TRAITS = Layout("traits", {"participant": _PERSON}, ("participant",), (), holds_choices=False)
_COMMON_ROLES = ("participant", "condition", "game", "reward", "rt", "phase")
_TRAIT_NAMES = ("bomb_test", "crra", "SSR", "SSE", "maximiz")


@cache
def _layouts() -> list[Layout]:
    """Every layout, in the order to try them: general ones last, since they fit most tables."""
    tasks = [analysis.layouts for analysis in built_in_analyses().values()]
    tasks.sort(key=lambda layouts: any(layout.general for layout in layouts))
    return [MATCHES, *(layout for layouts in tasks for layout in layouts)]


def mappable_roles() -> list[str]:
    """The roles that --column can name."""
    own = [role for layout in reversed(_layouts()) for role in layout.mappable]
    return [*dict.fromkeys([*_COMMON_ROLES, *own])]


@dataclass(frozen=True)
class Sheet:
    """A table of text, with the column that plays each role."""

    table: pd.DataFrame
    layout: Layout
    columns: dict[str, str] = field(default_factory=dict)

    @property
    def source(self) -> str:
        return self.table.attrs["source"]

    def named(self, name: str) -> str | None:
        """This table's spelling of a column, if it has it."""
        return next((own for own in self.table if name_key(own) == name_key(name)), None)

    def cells(self, role: str) -> pd.Series:
        """A role's column, or else the column of that name; empty cells if there is neither."""
        if name := self.columns.get(role, None if role in self.layout.roles else role):
            return self.table[name]
        return pd.Series("", self.table.index, dtype=object, name=role)

    def labels(self, role: str) -> np.ndarray:
        # "none" is a likely label for a control condition.
        return map_cells(
            self.cells(role), lambda cell: "" if cell in ("NA", "NaN", "#N/A") else cell
        )

    def refuse(self, bad: np.ndarray | pd.Series, role: str, fix: str) -> None:
        if bad.any():
            cells, first = self.cells(role), int(np.argmax(bad))
            raise ManyarmsError(
                f"{self.source}, line {cells.index[first]}: {cells.name} is "
                f"'{cells.iloc[first][:60]}'. {fix}"
            )

    def numbers(self, role: str) -> np.ndarray:
        numbers = to_numbers(self.cells(role)).to_numpy()
        self.refuse(np.isnan(numbers) & ~is_missing(self.cells(role)), role, "Give a number.")
        return numbers

    def counts(self, role: str, most: int) -> np.ndarray:
        numbers = self.numbers(role)
        wrong = ~((numbers % 1 == 0) & (numbers >= 0) & (numbers <= most))
        self.refuse(wrong, role, f"Give a whole number up to {most:,}.")
        return numbers.astype(np.int64)

    def rows(self, kept: np.ndarray) -> "Sheet":
        return self if kept.all() else replace(self, table=self.table[kept])

    def origins(self) -> pd.DataFrame:
        """Whose each row is and where it came from, which findings and errors quote."""
        codes = self.cells("participant").to_numpy()
        return pd.DataFrame({"participant": codes, "source": self.source, "line": self.table.index})


def _role(name: str) -> str | None:
    roles, general = mappable_roles(), [layout.roles for layout in _layouts() if layout.general]
    synonyms = {
        name_key(n): role for role in roles for usual in general for n in usual.get(role, ())
    }
    return (synonyms | {name_key(role): role for role in roles}).get(name_key(name))


def _mapped_roles(columns: Columns) -> Roles:
    mapped: Roles = {}
    for given, names in columns.items():
        if not (role := _role(given)):
            raise ManyarmsError(
                f"{unknown('column role', given, mappable_roles())} Write ROLE=YOUR_COLUMN."
            )
        mapped[role] = (*mapped.get(role, ()), *([names] if isinstance(names, str) else names))
    return mapped


def _as_layout(table: pd.DataFrame, layout: Layout, mapped: Roles) -> Sheet:
    spelling = {name_key(name): name for name in reversed(table.columns)}
    if layout.general:
        mapped = {"round": mapped.get("trial", ()), **mapped}
    taken = {name_key(name) for names in mapped.values() for name in names}
    columns = {}
    for role, usual in layout.roles.items():
        names = [*mapped.get(role, ()), *(name for name in usual if name_key(name) not in taken)]
        if found := [spelling[key] for key in map(name_key, names) if key in spelling]:
            columns[role] = found[0]
    return Sheet(table, layout, columns)


def _recognised(table: pd.DataFrame, mapped: Roles) -> Sheet:
    sheets = (_as_layout(table, layout, mapped) for layout in _layouts())
    marked = (s for s in sheets if sum(role in s.columns for role in s.layout.telling) > 1)
    sheet = next(marked, _as_layout(table, TRAITS, mapped))
    if absent := [role for role in sheet.layout.required if role not in sheet.columns]:
        raise missing_column(sheet, absent[0])
    for name in filter(None, map(sheet.columns.get, ("participant", "condition"))):
        # Statistics packages write a column of whole numbers with a gap in it as 1.0, 2.0.
        if all(re.fullmatch(r"\d+[.,]0|", cell) for cell in table[name].unique()):
            table[name] = pd.Series(map_cells(table[name], lambda s: s[:-2]), table.index, object)
    return sheet


def missing_column(sheet: Sheet, role: str) -> ManyarmsError:
    usual = sheet.layout.roles.get(role, (role,))[:3]
    mapping = f", or name yours with --column {role}=NAME" if role in mappable_roles() else ""
    return ManyarmsError(
        f"{sheet.source}: the header has no column {' or '.join(map(repr, usual))}. Add it"
        f"{mapping}. The columns found are: {', '.join(sheet.table.columns)[:300]}."
    )


def _as_text(frame: pd.DataFrame) -> pd.DataFrame:
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    cells = {str(name): map_cells(column, cell_text) for name, column in frame.items()}
    table = pd.DataFrame(cells, pd.RangeIndex(1, len(frame) + 1), dtype=object)
    table.attrs = {"source": "DataFrame"}
    return table


def _by_task(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Our tidy export holds every task in one table."""
    tasks, analyses = set(table["task"]) if "task" in table else set(), built_in_analyses()
    ours = {"simulated", "participant"} <= set(table) and all(map(str.isidentifier, tasks))
    if ours and (strays := sorted(tasks - analyses.keys())):
        raise ManyarmsError(
            f"{table.attrs['source']} holds rows of '{strays[0]}', a study's own task, which "
            "import cannot read. Analyse that study's folder, or remove those rows."
        )
    if len(tasks) < 2 or tasks - analyses.keys():
        yield table
        return
    for task in sorted(tasks):
        others = {name for other in tasks for name in analyses[other].columns}
        unused = list(others - analyses[task].columns.keys())
        yield table[table["task"] == task].drop(columns=unused, errors="ignore")


def read_sheets(sources: Sequence[Path | pd.DataFrame], columns: Columns) -> list[Sheet]:
    mapped = _mapped_roles(columns)
    wanted = [name for names in mapped.values() for name in names]
    usual = [name for layout in _layouts() for names in layout.roles.values() for name in names]
    tables = []
    with progress("Reading", len(sources), "files", quiet=len(sources) < 20) as bar:
        for source in sources:
            if isinstance(source, pd.DataFrame):
                tables.append(_as_text(source))
            else:
                tables.append(read_table(source, known=[*usual, *_TRAIT_NAMES, *wanted]))
            bar.update()
    present = {name_key(name): name for table in tables for name in table}
    if absent := [name for name in wanted if name_key(name) not in present]:
        raise unknown("column", absent[0], present.values())
    return [_recognised(part, mapped) for table in tables for part in _by_task(table)]


def read_traits_sheet(path: Path) -> Sheet:
    """For a file that is known to have a row a person, whatever its other columns are called."""
    sheet = _as_layout(read_table(path, known=_PERSON), TRAITS, {})
    if not sheet.columns:
        raise ManyarmsError(f"{path}: the header has no column 'participant'. Add it.")
    return sheet
