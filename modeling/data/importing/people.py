"""Whether one ID is one person, when it turns up in several conditions, sessions or files."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.file_names import own_name
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings
from manyarms.modeling.data.importing.identifiers import identifies, look_like_names
from manyarms.modeling.data.importing.options import IDS
from manyarms.modeling.data.importing.sheet import Sheet
from manyarms.table_files import MISSING, map_cells, name_key, parse_numbers

_LASTING = re.compile(
    r"(participant|subject)?(age(years)?|sex|gender|is(fe)?male|(fe)?male|iswom[ae]n|handedness"
    r"|birthyear|yearofbirth|alter|geschlecht|(full|first|last)?name|email|prolificp?id|workerid)"
)
_PLACES = ("condition", "session", "file")


def _places(sheet: Sheet, place: str, names: list[str]) -> np.ndarray:
    """`names` are what the tables of choices call the place, which a table of traits may share."""
    if place == "file" and sheet.layout.holds_choices:
        return map_cells(sheet.table.index.get_level_values(0), own_name)
    name = None if place == "file" else sheet.columns.get(place) or sheet.named(*names, place)
    return sheet.table[name].to_numpy() if name else np.full(len(sheet.table), "", object)


def _names(sheets: list[Sheet], place: str) -> list[str]:
    return [sheet.columns[place] for sheet in sheets if place in sheet.columns]


def _facts(sheet: Sheet, places: np.ndarray) -> Iterator[pd.DataFrame]:
    for name in sheet.spare:
        if _LASTING.fullmatch(name_key(name)):
            values = map_cells(sheet.table[name], str.lower)
            facts = sheet.origins().assign(place=places, fact=name, value=values)
            facts = facts.drop_duplicates(["participant", "place", "value"])
            yield facts[~facts["value"].isin(MISSING) & (facts["place"] != "")]


def _contradiction(sheets: list[Sheet], place: str) -> str:
    """A lasting fact, such as age, that many IDs have two of."""
    names = _names(sheets, place)
    tables = [facts for s in sheets for facts in _facts(s, _places(s, place, names))]
    for fact, facts in pd.concat(tables).groupby("fact") if tables else ():
        steady = facts[~facts.duplicated(["participant", "place"], keep=False)]
        ages = pd.Series(parse_numbers(steady["value"].tolist()), steady.index)
        people = steady.assign(age=ages.to_numpy()).groupby("participant")
        differing = people["value"].nunique() > 1
        if "age" in name_key(str(fact)) and place != "condition":  # a birthday may fall between
            differing &= people["age"].max() - people["age"].min() != 1
        if 4 * differing.sum() > (people.size() > 1).sum():
            return f"{differing.sum():,} IDs have another {fact} in each {place}"
    return ""


def _numbered_afresh(sheets: list[Sheet]) -> str:
    """Each condition counts its people from 1, and nothing shows one coming after another."""
    roles = ["session", "block", "game", "round"]
    firsts = pd.concat(
        pd.DataFrame(
            {
                role: sheet.cells(role).to_numpy() if role in sheet.columns else ""
                for role in ("participant", "condition", *roles)
            }
        )
        for sheet in sheets
    ).drop_duplicates(["participant", "condition"])
    if not firsts.duplicated(["participant", *roles]).any():
        return ""
    if any(name_key(sheet.columns.get("condition", "")) == "group" for sheet in sheets):
        return "people are usually in one group each"
    numbers = pd.Series(parse_numbers(firsts["participant"].tolist()))
    spans = numbers.groupby(firsts["condition"].to_numpy()).agg(["min", "max", "size"])
    counted = (spans["min"] <= 1) & (spans["max"] - spans["min"] + 1 == spans["size"])
    in_turn = (firsts["condition"] != firsts["condition"].shift()).sum() == len(spans)
    if counted.all() and spans["size"].min() > 1 and (in_turn or spans["size"].nunique() > 1):
        return "each condition counts its IDs from the start"
    return ""


def _ask(sheets: list[Sheet]) -> None:
    playing = [sheet for sheet in sheets if sheet.layout.holds_choices]
    for place in _PLACES:
        cause = _contradiction(sheets, place)
        if not cause and place == "condition" and _names(playing, place):
            cause = _numbered_afresh(playing)
        if cause:
            raise ManyarmsError(
                f"{playing[0].source}: the same IDs turn up in more than one {place}, and {cause}. "
                f"If they are different people, add --ids per-{place}. If each ID is one person, "
                "add --ids same."
            )


def told_apart(sheets: list[Sheet], findings: Findings) -> list[Sheet]:
    """With an ID of their own for each person."""
    option = sheets[0].options.ids
    people = [sheet for sheet in sheets if "participant" in sheet.columns]
    if not (foreign := [sheet for sheet in people if not sheet.ours]):
        return sheets
    if option is None:
        _ask(foreign)
    codes = [sheet.cells("participant").unique() for sheet in foreign]
    if any(identifies("", each) or look_like_names(each) for each in codes):
        message = (
            "The IDs look like names, email addresses or recruiting IDs, and would reach reports "
            "and exports. Replace them with codes before you share anything."
        )
        findings.add(CHECK, "identifying IDs", message)
    if not (place := IDS[option or "same"]):
        return sheets
    if place != "file" and not _names(people, place):
        raise ManyarmsError(f"--ids {option} needs a {place}. Add --column {place}=NAME.")
    findings.add(READ, "IDs", f"IDs restart in each {place}, so each has its {place} in front.")

    def prefixed(sheet: Sheet) -> Sheet:
        if "participant" not in sheet.columns:
            return sheet
        places, codes = _places(sheet, place, _names(people, place)), sheet.cells("participant")
        places = map_cells(places, lambda label: f"{label.lower()}-" if label else "")
        return sheet.with_cells(
            str(codes.name), np.where(codes == "", "", places + codes.to_numpy())
        )

    return list(map(prefixed, sheets))
