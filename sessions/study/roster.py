"""`roster.csv`: each participant's code, condition, stimulus sets and order of blocks."""

import re
from pathlib import Path
from random import Random

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.sessions.study.protocol import Protocol
from manyarms.sessions.study.variation import block_orders
from manyarms.table_files import name_key, read_table, table_bytes
from manyarms.tasks.task import Seat

MAX_PARTICIPANTS = 5000
CODE = re.compile(r"[A-Z][A-Z0-9_-]{0,39}", re.IGNORECASE | re.ASCII)
COLUMNS = ("order", "participant", "condition", "set")
_DEVICE = re.compile(r"CON|PRN|AUX|NUL|COM\d|LPT\d", re.IGNORECASE)
# No vowels, so no words or month names; and nothing that is easily misread.
_LETTERS, _DIGITS = "BCDFGHJKMNPRSTVWXZ", "23456789"


def session_code(code: str, session: int) -> str:
    """What a session's files are named after. No participant's code holds a full stop."""
    return code if session == 1 else f"{code}.{session}"


def split_code(code: str) -> tuple[str, int]:
    """The participant, and the number of the session."""
    person, _, session = code.partition(".")
    return (person, int(session)) if session.isdecimal() else (code, 1)


def draw_codes(count: int, seed: int) -> list[str]:
    """Codes are sparse, so a typing slip is very unlikely to be someone else's code."""
    chance, codes = Random(f"{seed}/codes"), dict[str, None]()
    while len(codes) < count:
        codes["".join(chance.choices(_LETTERS, k=3) + chance.choices(_DIGITS, k=3))] = None
    return list(codes)


def assign(protocol: Protocol, codes: list[str]) -> dict[str, Seat]:
    """Balance conditions, sets and orders in shuffled blocks, so that a study may stop early."""
    chance = Random(f"{protocol.seed}/roster")
    conditions, (sets, games) = protocol.conditions or ("",), protocol.reward_sets
    games *= protocol.sessions
    orders = {
        condition: block_orders(
            protocol.blocks, protocol.block_order, Random(f"{protocol.seed}/blocks/{condition}")
        )
        for condition in conditions
    }
    assignments: list[tuple[str, tuple[str, ...], tuple[str, ...]]] = []
    while len(assignments) < len(codes):
        order = chance.sample(range(1, sets + 1), sets)
        for turn in range(sets):
            for start in chance.sample(range(len(conditions)), len(conditions)):
                names = (f"set{order[(turn + start + game) % sets]}" for game in range(games))
                assignments.append(
                    (conditions[start], tuple(names), next(orders[conditions[start]]))
                )
    return {code: Seat(code, *given) for code, given in zip(codes, assignments, strict=False)}


def roster_table(roster: dict[str, Seat]) -> pd.DataFrame:
    rows = [
        (order, code, seat.condition, " ".join(seat.sets))
        for order, (code, seat) in enumerate(roster.items(), 1)
    ]
    table, blocks = pd.DataFrame(rows, columns=list(COLUMNS)), [s.blocks for s in roster.values()]
    return table.assign(blocks=list(map(" ".join, blocks))) if any(blocks) else table


def with_staff_columns(table: pd.DataFrame, path: Path) -> bytes:
    """A table by participant, to replace the one at `path`, keeping what staff added to that."""
    if path.exists():
        old = read_table(path, required=table.columns.drop(["order", "blocks"], errors="ignore"))
        added = old[[name for name in old if name_key(name) not in table]]
        added = added.set_axis(old["participant"].str.upper())
        by_code = added[~added.index.duplicated()].reindex(table["participant"].str.upper())
        table = table.join(by_code.set_axis(table.index))
    return table_bytes(table)


def require_file_name(name: str, place: str) -> None:
    if _DEVICE.fullmatch(name):
        raise ManyarmsError(f"{place}: Windows keeps the name '{name}' for a device. Change it.")


def read_roster(path: Path) -> dict[str, Seat]:
    table = read_table(path, required=("participant", "condition", "set"))
    orders = table.rename(columns=name_key).get("blocks", pd.Series("", table.index))
    roster, seen = {}, set()
    for line, code, condition, sets in table[["participant", "condition", "set"]].itertuples():
        if not CODE.fullmatch(code):
            raise ManyarmsError(
                f"{path}, line {line}: '{code}' cannot be a code. Start with a letter, then use "
                "letters, digits, - and _."
            )
        if code.upper() in seen:
            raise ManyarmsError(f"{path}, line {line}: {code} is listed twice. Remove one row.")
        seen.add(code.upper())
        roster[code] = Seat(code, condition, tuple(sets.split()), tuple(orders[line].split()))
    if not 1 <= len(roster) <= MAX_PARTICIPANTS:
        raise ManyarmsError(f"{path} has {len(roster)} codes. List 1 to {MAX_PARTICIPANTS}.")
    return roster
