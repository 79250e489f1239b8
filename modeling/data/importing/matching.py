"""Joining traits to choices by ID. IDs that differ are joined only once a person confirms it."""

import re
from collections.abc import Collection
from difflib import get_close_matches

import pandas as pd

from manyarms.modeling.data.importing.findings import CHECK, READ, SET_ASIDE, Findings
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.table_files import cell_text, name_key, parse_numbers

MATCH_FILE = "id-matches.csv"
_YES, _NO = ("yes", "y", "x", "1", "true"), ("", "no", "n", "0", "false")
_MOST_COMPARISONS = 100_000


def _core(code: str) -> str:
    """What is left of an ID after R has prefixed it, or Excel has read it as a number."""
    bare = re.sub(r"^[Xx](?=[\d._])", "", code)
    number = float(parse_numbers([bare])[0])
    return cell_text(number) if number == number else name_key(bare)


def _likely_partners(players: list[str], spare: list[str]) -> dict[str, tuple[str, str]]:
    """For each player, the likeliest spare ID and why."""
    cores = {_core(code): code for code in spare}
    partners = {
        code: (
            cores[_core(code)],
            "same but for an X in front, letter case, punctuation or number format",
        )
        for code in players
        if _core(code) in cores
    }
    taken = {partner for partner, _ in partners.values()}
    rest = {code.upper(): code for code in spare if code not in taken}
    unmatched = [code for code in players if code not in partners]
    for code in unmatched if len(unmatched) * len(rest) <= _MOST_COMPARISONS else ():
        if similar := get_close_matches(code.upper(), rest, n=1, cutoff=0.75):
            partners[code] = rest[similar[0]], "similar spelling"
    return partners


def _confirmed(
    sheets: list[Sheet], players: Collection[str], spare: Collection[str]
) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for whole in sheets:
        answers = whole.cells("confirmed").str.lower()
        whole.refuse(~answers.isin(_YES + _NO), "confirmed", "Write yes or no.")
        sheet = whole.rows(answers.isin(_YES).to_numpy())
        for role, waiting, used in (
            ("id_in_choices", players, pairs),
            ("id_in_traits", spare, pairs.values()),
        ):
            codes = sheet.cells(role)
            fix = "No unmatched ID is spelled so (Excel turns 007 into 7). Correct it."
            sheet.refuse(~codes.isin(waiting), role, fix)
            sheet.refuse(
                codes.duplicated() | codes.isin(list(used)),
                role,
                "It is confirmed twice. Keep one.",
            )
        pairs.update(zip(sheet.cells("id_in_choices"), sheet.cells("id_in_traits"), strict=True))
    return pairs


def matched_traits(
    codes: pd.Index, traits: pd.DataFrame, match_sheets: list[Sheet], findings: Findings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The traits of these participants, and the table of IDs that differ, for confirming."""
    players, spare = list(codes.difference(traits.index)), list(traits.index.difference(codes))
    confirmed = _confirmed(match_sheets, players, spare)
    rows = [(code, partner, "yes", "confirmed") for code, partner in confirmed.items()]
    for code, partner in confirmed.items():
        findings.add(
            READ, "ID match", f"Has the traits of another ID, as confirmed ({partner}).", code
        )
    players = [code for code in players if code not in confirmed]
    spare = sorted(set(spare) - set(confirmed.values()))
    partners = _likely_partners(players, spare)
    for code in players:
        partner, reason = partners.get(code, ("", "no likely partner"))
        rows.append((code, partner, "", reason))
        hint = f" ({partner} may be the same person)" if partner else ""
        findings.add(
            CHECK, "no traits", f"Has choices but no row of traits; see {MATCH_FILE}{hint}.", code
        )
    suggested = {partner for partner, _ in partners.values()}
    rows += [("", code, "", "no likely partner") for code in spare if code not in suggested]
    for code in spare:
        findings.add(SET_ASIDE, "traits only", "Has a row of traits but no choices.", code)
    renamed = traits.rename(index={partner: code for code, partner in confirmed.items()})
    columns = ["id_in_choices", "id_in_traits", "confirmed", "reason"]
    return renamed.reindex(codes), pd.DataFrame(rows, columns=columns)
