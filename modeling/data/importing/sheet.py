"""A table of text, and what its columns mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.options import Options, quoted
from manyarms.table_files import (
    MISSING,
    cell_text,
    is_missing,
    map_cells,
    name_key,
    parse_numbers,
    place_of,
    to_numbers,
)

Roles = dict[str, tuple[str, ...]]
"""For each role, the headers that have it, likeliest first."""
KEPT = "kept_"
"""Begins the name of a column of rounds that the user asked to keep."""
CARRIED = rf"sd\d+|rating|rating_rt|{KEPT}\w+"
NO_LABEL = ("", "NA", "NaN", "#N/A", "n/a", "null")
_FLAGS = dict.fromkeys(("1", "TRUE", "T", "YES", "Y", "WAHR", "CORRECT"), 1.0)
_FLAGS |= dict.fromkeys(("0", "FALSE", "F", "NO", "N", "FALSCH", "INCORRECT", "WRONG"), 0.0)
_FLAGS |= dict.fromkeys(("WIN", "WON", "REWARD"), 1.0)
_FLAGS |= dict.fromkeys(("LOSS", "LOSE", "LOST", "NO WIN", "NO REWARD"), 0.0)


@dataclass(frozen=True)
class Layout:
    title: str
    roles: Roles
    required: tuple[str, ...]
    claims: Callable[[Sheet], bool]
    """Whether a table is in this layout. An error then names what it lacks."""
    mappable: tuple[str, ...] = ()
    """Its roles that --column can name, besides those of every task."""
    choice: str = ""
    """In a table with a row a round: the role of the choice."""
    place: str = ""
    """And of the round's number."""
    holds_choices: bool = True
    trial_columns: str = "(?!)"
    """A pattern for further columns that it reads."""
    last_resort: bool = False
    """It fits most tables of choices, so the others are tried first."""


def having(count: int, *roles: str) -> Callable[[Sheet], bool]:
    return lambda sheet: sum(role in sheet.columns for role in roles) >= count


class PerArm(NamedTuple):
    """Columns with a value for each arm, in the order of the arms' labels."""

    names: tuple[str, ...]
    labelled: bool = False
    """Their names hold the arms' labels, so the order is certain."""


def arm_label(cell: str) -> str:
    """Normalise a label: 2, 2.0 and 2,0 all become "2", and a becomes "A"."""
    number = float(parse_numbers([cell])[0])
    return (
        "" if cell.lower() in MISSING else cell.upper() if np.isnan(number) else cell_text(number)
    )


def _as_amount(cell: str) -> str:
    """Without its currency sign, and with an accountant's (4) as -4."""
    return re.sub(r"^\((.*)\)$", r"-\1", re.sub(r"\s*[€$£¥]\s*", "", cell))


@dataclass(frozen=True)
class Sheet:
    """Its table is indexed by source and line, since files with one header are read as one."""

    table: pd.DataFrame
    layout: Layout
    columns: dict[str, str] = field(default_factory=dict)
    per_arm: dict[str, PerArm] = field(default_factory=dict)
    stated: frozenset[str] = frozenset()
    """The roles that the user has named, or has said that no column has."""
    options: Options = field(default_factory=Options)

    @property
    def source(self) -> str:
        return self.table.attrs["source"]

    @property
    def ours(self) -> bool:
        """Whether manyarms wrote it, so that nothing in it is in doubt."""
        names = set(self.table.columns)
        marked = "simulated" in names and bool({"task", "phase", "draw_left"} & names)
        return marked or "labelled_set" in names

    @property
    def carried(self) -> list[str]:
        """The columns of our own exports that are read back as they stand."""
        return [name for name in self.table if self.ours and re.fullmatch(CARRIED, name)]

    def named(self, *names: str) -> str | None:
        """This table's spelling of the first of these columns that it has."""
        spelling = {name_key(own): own for own in reversed(self.table.columns)}
        return next(filter(None, (spelling.get(name_key(name)) for name in names)), None)

    @property
    def spare(self) -> list[str]:
        """The columns that have no role."""
        families = [name for family in self.per_arm.values() for name in family.names]
        return list(self.table.columns.drop([*self.columns.values(), *families]))

    def cells(self, role: str) -> pd.Series:
        """A role's column, or else the column of that name; empty cells if there is neither."""
        if name := self.columns.get(role, None if role in self.layout.roles else role):
            return self.table[name]
        return pd.Series("", self.table.index, dtype=object, name=role)

    def labels(self, role: str) -> np.ndarray:
        # "none" is a likely label for a control condition.
        return map_cells(self.cells(role), lambda cell: "" if cell in NO_LABEL else cell)

    def flags(self, role: str) -> np.ndarray:
        """1 for yes and 0 for no, however they are written; NaN for any other cell."""
        return map_cells(self.cells(role), lambda cell: _FLAGS.get(arm_label(cell), np.nan)).astype(
            float
        )

    def choices(self, role: str) -> np.ndarray:
        return map_cells(self.cells(role), arm_label)

    def refuse(self, bad: np.ndarray | pd.Series, role: str, fix: str) -> None:
        if bad.any():
            cells, first = self.cells(role), int(np.argmax(bad))
            raise ManyarmsError(
                f"{place_of(cells, first)}: {cells.name} is '{cells.iloc[first][:60]}'. {fix}"
            )

    def numbers(self, role: str) -> np.ndarray:
        numbers = to_numbers(cells := self.cells(role)).to_numpy()
        if (np.isnan(numbers) & ~is_missing(cells)).any():
            cells = cells.copy()
            cells[:] = map_cells(cells, _as_amount)
            numbers = to_numbers(cells).to_numpy()
        if (wrong := np.isnan(numbers) & ~is_missing(cells)).any():
            code = f"--missing {quoted(cells[wrong].iloc[0][:60])}"
            fix = f"Give a number or, if it means that there is none, {code}."
            self.refuse(wrong, role, fix if wrong.mean() < 0.5 else "This column needs numbers.")
        return numbers

    def matrix(self, names: Iterable[str]) -> np.ndarray:
        """Row × column. The names are the table's own, even one that is also a role's."""
        bare = replace(self, columns={name: name for name in self.table})
        return np.column_stack([bare.numbers(name) for name in names])

    def counts(self, role: str, most: int) -> np.ndarray:
        numbers = to_numbers(self.cells(role)).to_numpy()
        wrong = ~((numbers % 1 == 0) & (numbers >= 0) & (numbers <= most))
        self.refuse(wrong, role, f"Give a whole number up to {most:,}.")
        return numbers.astype(np.int64)

    def rows(self, kept: np.ndarray) -> Sheet:
        return self if kept.all() else replace(self, table=self.table[kept])

    def with_cells(self, name: str, cells: np.ndarray) -> Sheet:
        table = self.table.copy(deep=False)
        table[name] = pd.Series(cells, table.index, object)
        return replace(self, table=table)

    def origins(self) -> pd.DataFrame:
        """Whose each row is and where it came from, which findings and errors quote."""
        source, line = map(self.table.index.get_level_values, (0, 1))
        codes = self.cells("participant").to_numpy()
        return pd.DataFrame({"participant": codes, "source": source, "line": line})
