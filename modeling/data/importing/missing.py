"""Codes that stand for no response. One that the user has not named is a question, never data."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import READ, Findings
from manyarms.modeling.data.importing.options import NONE, quoted
from manyarms.modeling.data.importing.sheet import Sheet, arm_label
from manyarms.table_files import map_cells, parse_numbers

_USUAL = (-9, -77, -88, -99, -888, -999, -9999, -99999, 99, 999, 9999, 99999)


def _beyond(values: np.ndarray, others: np.ndarray, spans: float) -> np.ndarray:
    margin = spans * (np.ptp(others) or abs(others[0]))
    return (values < others.min() - margin) | (values > others.max() + margin)


def _core(values: np.ndarray) -> np.ndarray:
    """Without the highest and the lowest half per cent."""
    trimmed = (len(values) + 180) // 200
    return np.sort(values)[trimmed : len(values) - trimmed]


def _suspects(values: np.ndarray, *, slips: bool) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    usual, others = np.isin(distinct, _USUAL), values[~np.isin(values, _USUAL)]
    if len(others) < 4:
        return distinct[:0]
    # Among few values, a 99 may well be the highest.
    far = _beyond(distinct, others, 0.5 if len(others) >= 20 else 2)
    # Response times have a long tail, in which a code shows by being repeated.
    tail = _beyond(distinct, _core(others), 0.5)
    suspect = usual & (far | tail & (counts >= 5 * counts[tail & ~usual].max(initial=1)))
    if slips and not suspect.any() and len(np.unique(_core(values))) > 1:
        suspect = _beyond(distinct, _core(values), 3)
    return distinct[suspect]


@dataclass
class MissingCodes:
    given: tuple[str, ...]
    """Each is CODE, or COLUMN=CODE for one column, or "none" if no other value is a code."""
    findings: Findings
    met: set[str] = field(default_factory=set)

    @property
    def settled(self) -> bool:
        return NONE in map(str.lower, self.given)

    def _codes(self, *names: str) -> list[str]:
        parts = [code.lower().rpartition("=") for code in self.given if code.lower() != NONE]
        return [arm_label(code) for name, _, code in parts if name in map(str.lower, names)]

    def blanked(self, sheet: Sheet, name: str, role: str, *, numbers: bool) -> Sheet:
        """Blank the codes in a column of text. A column of `numbers` keeps those that are numbers
        until all its values are known."""
        codes = [c for c in self._codes("", role, name) if c and not (numbers and _is_number(c))]
        if not codes:
            return sheet
        cells = sheet.table[name].to_numpy()
        coded = map_cells(cells, lambda cell: arm_label(cell) in codes).astype(bool)
        for code in pd.unique(cells[coded]):
            self.met.add(arm_label(code))
            self.findings.add(READ, "no response", f"In {role}, '{code}' was read as missing.")
        return sheet.with_cells(name, np.where(coded, "", cells))

    def without(self, values: np.ndarray, name: str, *, trait: bool = False) -> np.ndarray:
        """0 may be the code for no choice, and a reward too. So a code that has served elsewhere
        is blanked only where it lies outside the other values."""
        labels = [code for code in self._codes("", name) if _is_number(code)]
        others = values[~np.isnan(values) & ~np.isin(values, parse_numbers(labels))]
        for label, code in zip(labels, parse_numbers(labels), strict=True):
            if not (count := (values == code).sum()):
                continue
            outside = not len(others) or _beyond(code, _core(others), 0 if code in _USUAL else 3)
            if outside or label in self._codes(name) or not (trait or label in self.met):
                self.met.add(label)
                values = np.where(values == code, np.nan, values)
                message = f"In {name}, {label} was read as missing, in {count:,} row(s)."
            else:
                message = (
                    f"In {name}, {label} lies among the other values, and was kept. To blank it "
                    f"there too, add --missing {name}={label}."
                )
            self.findings.add(READ, "no response", message)
        return values

    def ask_about_numbers(self, rows: pd.DataFrame, names: list[str]) -> None:
        doubts, codes = [], []
        for name in () if self.settled else names:
            values = rows[name].to_numpy(float)
            known = values[values > 0 if name == "rt" else ~np.isnan(values)]  # others are blanked
            if len(suspects := _suspects(known, slips=name == "reward")):
                others, coded = known[~np.isin(known, suspects)], rows[values == suspects[0]]
                doubts.append(
                    f"{_place(coded)}: {name} is {suspects[0]:g}, far outside its other values "
                    f"({others.min():g} to {others.max():g}), in {len(coded):,} row(s)."
                )
                codes += [f"--missing {code:.12g}" for code in suspects[:5]]
        if doubts:
            raise ManyarmsError(
                f"{' '.join(doubts)} If that is a code for no value, or a slip, add "
                f"{' '.join(dict.fromkeys(codes))}. If it is real, add --missing none."
            )

    def ask_about_choices(self, rows: pd.DataFrame, choice: str) -> None:
        """An arm that never pays, beside two or more that do, may be a code for no choice."""
        made = rows[rows[choice] != ""]
        rewards = made["reward"].fillna(0)
        labels = rewards.groupby(made[choice]).agg(["size", "min", "max"])
        flat = (labels["min"] == labels["max"]) & labels["min"].isin([0, -1, *_USUAL])
        if self.settled or (~flat).sum() < 2:
            return
        for label, (count, paid, _) in labels[flat].iterrows():
            by_chance = (rewards[made[choice] != label] == paid).mean() ** count
            unpaid = made["reward"][made[choice] == label].isna().all()
            code_like = label == "0" or not str(label).isdecimal()
            if unpaid or code_like or count >= 5 and by_chance < 0.01:
                raise ManyarmsError(
                    f"{_place(made[made[choice] == label])}: the choice '{label}' never pays "
                    f"anything, in {count:,.0f} row(s). If it means no response, add --missing "
                    f"{quoted(label)}. If it is an arm, add --missing none."
                )


def _is_number(code: str) -> bool:
    return not np.isnan(parse_numbers([code])[0])


def _place(rows: pd.DataFrame) -> str:
    return f"{rows['source'].iloc[0]}, line {rows['line'].iloc[0]}"
