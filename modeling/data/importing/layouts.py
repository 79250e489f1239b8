"""Recognising a table by its header, and finding the column that has each role."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.importing import file_names, per_arm, software
from manyarms.modeling.data.importing.findings import READ, SET_ASIDE, Findings, some
from manyarms.modeling.data.importing.options import NONE, Options
from manyarms.modeling.data.importing.ordering import natural_order
from manyarms.modeling.data.importing.sheet import Layout, PerArm, Roles, Sheet, arm_label, having
from manyarms.modeling.data.importing.sources import read_tables, stacked
from manyarms.modeling.data.importing.usual_names import PERSON
from manyarms.modeling.tasks.registry import built_in_analyses
from manyarms.table_files import map_cells, name_key, read_table

_MATCH_ROLES = ("id_in_choices", "id_in_traits", "confirmed")
MATCHES = Layout(
    "ID matches",
    {name: (name,) for name in _MATCH_ROLES},
    required=_MATCH_ROLES,
    claims=having(2, *_MATCH_ROLES),
    holds_choices=False,
)
TRAITS = Layout("traits", {"participant": PERSON}, ("participant",), having(0), holds_choices=False)
RESTART = "restart"
"""As the column of games: there is none, and a game begins wherever the rounds start again."""
_COMMON_ROLES = (
    *("participant", "session", "condition", "block", "game"),
    *("reward", "rt", "phase", "timed_out"),
)
_TRAIT_NAMES = ("bomb_test", "crra", "SSR", "SSE", "maximiz")
_SAME_ROLES = (("round", "trial"), ("arm", "side"))
_ROWS_A_PERSON = 4
"""With more than this, a table is not one of traits."""


@cache
def _layouts() -> list[Layout]:
    """Every layout, in the order to try them."""
    tasks = [analysis.layouts for analysis in built_in_analyses().values()]
    tasks.sort(key=lambda layouts: any(layout.last_resort for layout in layouts))
    return [MATCHES, *(layout for layouts in tasks for layout in layouts)]


def mappable_roles() -> list[str]:
    """The roles that --column can name."""
    own = [role for layout in reversed(_layouts()) for role in layout.mappable]
    return [*dict.fromkeys([*_COMMON_ROLES, *per_arm.STEMS, *own])]


def _role(name: str) -> str | None:
    roles, general = mappable_roles(), [each.roles for each in _layouts() if each.last_resort]
    synonyms = {
        name_key(n): role for role in roles for usual in general for n in usual.get(role, ())
    }
    return (synonyms | {name_key(role): role for role in roles}).get(name_key(name))


def _mapped_roles(options: Options) -> Roles:
    mapped: Roles = {}
    for given, value in options.columns.items():
        if not (role := _role(given)):
            raise ManyarmsError(
                f"{unknown('column role', given, mappable_roles())} Write ROLE=YOUR_COLUMN."
            )
        names = [value] if isinstance(value, str) else value
        if role in per_arm.STEMS:
            names = [part.strip() for name in names for part in name.split(",")]
        for each in next((same for same in _SAME_ROLES if role in same), [role]):
            mapped[each] = (*mapped.get(each, ()), *names)
    return mapped


def _with_families(sheet: Sheet, mapped: Roles) -> Sheet:
    """Add the columns that have a value for each arm."""
    choices = sheet.cells(sheet.layout.choice).unique()[: per_arm.MAX_ARMS + 1]
    labels = natural_order(
        {*map(arm_label, choices)} - {"", *map(arm_label, sheet.options.missing)}
    )
    taken = {name_key(name) for names in mapped.values() for name in names}
    spare = {name_key(name): name for name in sheet.spare if name_key(name) not in taken}
    families = {}
    for role in per_arm.STEMS:
        if role not in mapped:
            family = per_arm.usual_family(spare, role, labels)
        else:
            names = tuple(filter(None, map(sheet.named, mapped[role])))
            family = PerArm(names) if len(names) == len(mapped[role]) > 1 else None
        if family:
            families[role] = family
    single = {role: name for role, name in sheet.columns.items() if role not in families}
    return replace(sheet, columns=single, per_arm=families)


def _as_layout(table: pd.DataFrame, layout: Layout, mapped: Roles, options: Options) -> Sheet:
    spelling = {name_key(name): name for name in reversed(table.columns)}
    taken = {name_key(name) for names in mapped.values() for name in names}
    refused = {role for role, names in mapped.items() if {NONE, RESTART} & set(names) - set(table)}
    refused |= {"block"} if "game" in refused else set()
    columns = {}
    for role, usual in layout.roles.items():
        names = [*mapped.get(role, ()), *(name for name in usual if name_key(name) not in taken)]
        found = [spelling[key] for key in map(name_key, names) if key in spelling]
        if found and role not in refused:
            columns[role] = found[0]
    sheet = Sheet(table, layout, columns, {}, frozenset({*mapped, *refused}), options)
    return software.with_builder_roles(sheet) if layout.choice else sheet


def _recognised(table: pd.DataFrame, mapped: Roles, options: Options, findings: Findings) -> Sheet:
    general = next(layout for layout in _layouts() if layout.last_resort)
    table = software.trials_only(_as_layout(table, general, mapped, options), findings)
    sheets = (_as_layout(table, layout, mapped, options) for layout in (*_layouts(), TRAITS))
    sheet = next(sheet for sheet in sheets if sheet.layout.claims(sheet))
    sheet = software.with_merged_cells_filled(sheet, findings) if sheet.layout.choice else sheet
    table = sheet.table
    for name in filter(None, map(sheet.columns.get, ("participant", "condition", "session"))):
        # Statistics packages write a column of whole numbers with a gap in it as 1.0, 2.0.
        if all(re.fullmatch(r"\d+[.,]0|", cell) for cell in table[name].unique()):
            sheet = sheet.with_cells(name, map_cells(table[name], lambda cell: cell[:-2]))
    return _with_families(sheet, mapped) if sheet.layout.choice else sheet


def missing_column(sheet: Sheet, role: str) -> ManyarmsError:
    usual = sheet.layout.roles.get(role, (role,))[:3]
    mapping = f", or name yours with --column {role}=NAME" if role in mappable_roles() else ""
    if role == "participant" and sheet.layout.holds_choices:
        mapping += ", or take it from the file's name with --names '{participant}'"
    return ManyarmsError(
        f"{sheet.source}: the header has no column {' or '.join(map(repr, usual))}. Add it"
        f"{mapping}. The columns found are: {', '.join(sheet.table.columns)[:300]}."
    )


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
        own = table[table["task"] == task]
        yield own.loc[:, (own != "").any() | own.columns.isin(list(analyses[task].columns))]


def _with_named_facts(sheets: list[Sheet], pattern: str | None, findings: Findings) -> list[Sheet]:
    """Give tables of choices the columns that their files' names hold."""
    playing = [sheet for sheet in sheets if sheet.layout.holds_choices]
    sources = [list(sheet.table.index.unique(0)) for sheet in playing]
    facts = {
        source: file_names.by_pattern(source, pattern) if pattern else file_names.by_bids(source)
        for own in sources
        for source in own
    }
    if pattern and (strays := [source for source, found in facts.items() if not found]):
        raise ManyarmsError(f"The name of {strays[0]} does not fit --names '{pattern}'.")
    nameless = [
        source
        for sheet, own in zip(playing, sources, strict=True)
        for source in own
        if "participant" not in {*sheet.columns, *facts[source]}
    ]
    if len(nameless) > 1:
        for source, code in zip(nameless, file_names.by_difference(nameless), strict=True):
            facts[source]["participant"] = code

    def completed(sheet: Sheet) -> Sheet:
        files = sheet.table.index.get_level_values(0)
        for role in file_names.ROLES if sheet.layout.holds_choices else ():
            labels = {source: facts[source].get(role, "") for source in files.unique()}
            # A run within which games are numbered is a block of them.
            role = "block" if role == "game" and role in sheet.columns else role
            if any(labels.values()) and (pattern or role not in {*sheet.columns, *sheet.stated}):
                name = f"{role} in the file’s name"
                sheet = sheet.with_cells(name, map_cells(files, labels.__getitem__))
                sheet = replace(sheet, columns=sheet.columns | {role: name})
                shown = some(dict.fromkeys(labels.values()))
                findings.add(READ, "file names", f"The files' names give the {role}: {shown}.")
        return sheet

    return _with_bids_codes(list(map(completed, sheets)))


def _with_bids_codes(sheets: list[Sheet]) -> list[Sheet]:
    """participants.tsv has sub-07 where a file's name gives 07, and ours has the original too."""
    codes: dict[str, str] = {}
    for place, sheet in enumerate(sheets):
        if sheet.layout is TRAITS and "participant_id" in sheet.table:
            labels = sheet.table["participant_id"].str.removeprefix("sub-").to_numpy()
            own = sheet.columns["participant"]
            if own == "participant_id" and any("’s name" in n for s in sheets for n in s.table):
                sheets[place] = sheet.with_cells(own, labels)
            elif own != "participant_id":
                codes |= dict(zip(labels, sheet.table[own], strict=True))
                sheets[place] = replace(sheet, table=sheet.table.drop(columns="participant_id"))
    name = "participant in the file’s name"
    return [
        sheet.with_cells(name, map_cells(sheet.table[name], lambda label: codes.get(label, label)))
        if name in sheet.table
        else sheet
        for sheet in sheets
    ]


def has_a_row_a_person(sheet: Sheet) -> bool:
    codes = sheet.cells("participant")
    return (codes != "").sum() <= _ROWS_A_PERSON * codes[codes != ""].nunique()


def _usable(sheets: list[Sheet], findings: Findings) -> Iterator[Sheet]:
    """A folder or a workbook may hold other tables beside the data."""
    others_serve = any(sheet.layout.holds_choices for sheet in sheets)
    for sheet in sheets:
        absent = [role for role in sheet.layout.required if role not in sheet.columns]
        aborted = "psychopyVersion" in sheet.table or "trial_index" in sheet.table
        stray = sheet.layout is TRAITS and (absent or aborted or not has_a_row_a_person(sheet))
        if stray and others_serve and sheet.table.attrs.get("optional"):
            for source in sheet.table.index.unique(0):
                message = "Not used, as it has neither choices nor a row for each participant."
                findings.add(SET_ASIDE, "unused tables", message, source=source)
        elif absent:
            raise missing_column(sheet, absent[0])
        else:
            yield sheet


def read_sheets(
    sources: Sequence[Path | pd.DataFrame], options: Options, findings: Findings
) -> list[Sheet]:
    mapped = _mapped_roles(options)
    wanted = [name for names in mapped.values() for name in names if name not in (NONE, RESTART)]
    usual = [name for layout in _layouts() for names in layout.roles.values() for name in names]
    tables = read_tables(sources, [*usual, *_TRAIT_NAMES, *wanted], options, findings)
    present = {name_key(name): name for table in tables for name in table}
    if absent := [name for name in (*wanted, *options.keep) if name_key(name) not in present]:
        raise unknown("column", absent[0], present.values())
    sheets = [
        _recognised(part, mapped, options, findings)
        for t in stacked(tables)
        for part in _by_task(t)
    ]
    if RESTART in mapped.get("game", ()):
        sheets = [_with_games_at_restarts(s) if s.layout.choice else s for s in sheets]
    return list(_usable(_with_named_facts(sheets, options.names, findings), findings))


def _with_games_at_restarts(sheet: Sheet) -> Sheet:
    counts = pd.to_numeric(sheet.cells(sheet.layout.place), errors="coerce").ffill().to_numpy()
    begins = pd.Series(np.diff(counts, prepend=np.inf) < 0)
    games = begins.groupby(sheet.cells("participant").to_numpy()).cumsum().astype(str)
    name = "where the rounds restart"
    return replace(sheet.with_cells(name, games.to_numpy()), columns=sheet.columns | {"game": name})


def read_traits_sheet(path: Path) -> Sheet:
    """For a study's own file with a row a person, whatever its columns are called or hold."""
    (table,) = stacked([read_table(path, known=PERSON)])
    sheet = _as_layout(table, TRAITS, {}, Options(missing=(NONE,), keep=tuple(table.columns)))
    if not sheet.columns:
        raise ManyarmsError(f"{path}: the header has no column 'participant'. Add it.")
    return sheet
