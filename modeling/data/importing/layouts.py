"""Recognising a table by its header, and reading its columns by what they mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.progress import progress
from manyarms.tables import cell_text, is_missing, map_cells, name_key, read_table, to_numbers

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
_CHOICES: Roles = {
    "participant": _PERSON,
    "condition": ("condition", "Business_sim", "stimulation", "group", "cond", "expt_name"),
    "rt": ("rt", "time_spent", "response_time", "reaction_time", "rt_ms"),
    "reward": ("reward", "results", "outcome", "gain"),
    "phase": ("phase",),
    "simulated": ("simulated",),
}
_HORIZON = _CHOICES | {
    "condition": (*_CHOICES["condition"], "stim", "tms"),
    "trial": ("trial",),
    "horizon": ("horizon",),
    "session": ("session_number", "session"),
}


@dataclass(frozen=True)
class Layout:
    title: str
    roles: Roles
    required: tuple[str, ...]
    telling: tuple[str, ...]
    """Any two of these roles mark the layout, so that a third that is absent can be named."""


def _horizon_long(title: str, game: str, side: str, left: str, right: str, **marks: str) -> Layout:
    own = {"game": game, "side": side, "mean_left": left, "mean_right": right, **marks}
    required = (
        "participant",
        "game",
        "trial",
        "horizon",
        "side",
        "reward",
        "mean_left",
        "mean_right",
    )
    roles = _HORIZON | {role: (name,) for role, name in own.items()}
    return Layout(title, roles, required, ("mean_left", "mean_right", *(marks or ["horizon"])))


WIDE = Layout(
    "Horizon games (wide)",
    _HORIZON
    | {"horizon": ("gameLength",), "mean_left": ("m1",), "mean_right": ("m2",), "uc": ("uc",)}
    | {"game": ("game", "game_number"), "block": ("block",)},
    required=("participant", "horizon", "mean_left", "mean_right"),
    telling=("horizon", "uc"),
)
LONG = _horizon_long(
    "Horizon trials (long)",
    "task",
    "choice",
    "expected_reward0",
    "expected_reward1",
    forced="forced_choice",
)
ONLINE = _horizon_long(
    "Horizon trials (online study)", "Block", "Choice", "mu_L", "mu_R", info="Info"
)
TIDY_HORIZON = _horizon_long("Horizon trials", "game", "side", "mean_left", "mean_right")
BANDIT = Layout(
    "bandit rounds",
    _CHOICES
    | {"round": ("round", "rounds", "trial"), "arm": ("arm", "picks", "choice"), "loss": ("loss",)}
    | {"game": ("game",), "set": ("labelled_set", "set"), "timed_out": ("timed_out",)},
    required=("participant", "arm", "reward"),
    telling=("round", "arm", "reward"),
)
DRAWS = Layout(
    "stimulus sets",
    {
        "round": ("round", "rounds"),
        "set": ("set",),
        "first": ("A", "arm1"),
        "second": ("B", "arm2"),
    },
    required=("round", "first", "second"),
    telling=("first", "second"),
)
MATCHES = Layout(
    "ID matches",
    {name: (name,) for name in ("id_in_choices", "id_in_traits", "confirmed")},
    required=("id_in_choices", "id_in_traits", "confirmed"),
    telling=("id_in_choices", "id_in_traits", "confirmed"),
)
TRAITS = Layout("traits", {"participant": _PERSON}, ("participant",), ())
HORIZON_LAYOUTS = (WIDE, LONG, ONLINE, TIDY_HORIZON)
_LAYOUTS = (MATCHES, *HORIZON_LAYOUTS, BANDIT, DRAWS)
_KNOWN = {name for layout in _LAYOUTS for names in layout.roles.values() for name in names}
_KNOWN |= {"bomb_test", "crra", "SSR", "SSE", "maximiz"}
ROLES: tuple[str, ...] = (
    "participant",
    "condition",
    "game",
    "round",
    "arm",
    "reward",
    "loss",
    "rt",
    "set",
    "phase",
)
ROLES += ("trial", "horizon", "side", "mean_left", "mean_right")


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
    synonyms = {name_key(alias): role for role in ROLES for alias in BANDIT.roles.get(role, ())}
    return ({**synonyms, **{name_key(role): role for role in ROLES}}).get(name_key(name))


def _mapped_roles(columns: Columns) -> Roles:
    mapped: Roles = {}
    for given, names in columns.items():
        if not (role := _role(given)):
            raise ManyarmsError(f"{unknown('column role', given, ROLES)} Write ROLE=YOUR_COLUMN.")
        mapped[role] = (*mapped.get(role, ()), *([names] if isinstance(names, str) else names))
    return mapped


def _as_layout(table: pd.DataFrame, layout: Layout, mapped: Roles) -> Sheet:
    spelling = {name_key(name): name for name in reversed(table.columns)}
    if layout is BANDIT:
        mapped = {"round": mapped.get("trial", ()), **mapped}
    taken = {name_key(name) for names in mapped.values() for name in names}
    columns = {}
    for role, usual in layout.roles.items():
        names = [*mapped.get(role, ()), *(name for name in usual if name_key(name) not in taken)]
        if found := [spelling[key] for key in map(name_key, names) if key in spelling]:
            columns[role] = found[0]
    return Sheet(table, layout, columns)


def _recognised(table: pd.DataFrame, mapped: Roles) -> Sheet:
    sheets = (_as_layout(table, layout, mapped) for layout in _LAYOUTS)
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
    mapping = f", or name yours with --column {role}=NAME" if role in ROLES else ""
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
    """The tidy export holds both tasks in one table."""
    tasks = set(table["task"]) if "task" in table else set()
    if tasks != {"bandit", "horizon"}:
        yield table
        return
    own = {
        "bandit": ["trial", "horizon", "side", "mean_left", "mean_right"],
        "horizon": ["round", "arm"],
    }
    for task, others in own.items():
        yield table[table["task"] == task].drop(columns=others, errors="ignore")


def read_sheets(sources: Sequence[Path | pd.DataFrame], columns: Columns) -> list[Sheet]:
    mapped = _mapped_roles(columns)
    wanted = [name for names in mapped.values() for name in names]
    tables = []
    with progress("Reading", len(sources), "files", quiet=len(sources) < 20) as bar:
        for source in sources:
            if isinstance(source, pd.DataFrame):
                tables.append(_as_text(source))
            else:
                tables.append(read_table(source, known=[*_KNOWN, *wanted]))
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
