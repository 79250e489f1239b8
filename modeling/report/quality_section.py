"""The report on data quality: who is in the analyses, what was set aside, and the scales."""

import pandas as pd

from manyarms.modeling.data.importing.findings import READ, parts_of
from manyarms.modeling.data.loading import audit
from manyarms.modeling.report.content import Section, Table, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import count, listed
from manyarms.modeling.tasks.registry import analysis_of

_UNFOLDED_ROWS = 20
_NAMED = 3
_WEIGHTY = (
    *("best arm", "design changed", "conflict", "altered", "identifying IDs", "similar IDs"),
    *("no choices", "no traits", "unused tables", "unread sheets", "set label", "draws"),
)


def _headcount(study: Described) -> str:
    value, data = study.overall, study.data
    played = [count(*analysis_of(task).amount_played(data.rounds[task])) for task in data.tasks]
    conditions = f", in conditions {listed(data.groups)}" if len(data.groups) > 1 else ""
    who = "simulated participant" if data.simulated else "participant"
    return f"{count(value['participants'], who)} played {listed(played)}{conditions}."


def _weightiest(notes: pd.DataFrame) -> list[str]:
    """Those that bear on the results come first, and then those that concern the most people."""
    flagged = notes[notes["level"] != READ]
    people = flagged["participant"].str.count(", ") + (flagged["participant"] != "")
    weights = people + flagged["topic"].isin(_WEIGHTY) * (people.sum() + 1)
    sentences = []
    for place in weights.sort_values(ascending=False, kind="stable").index[:_NAMED]:
        message, affected = flagged.at[place, "message"], people[place]
        summed_up = f"{parts_of(message)[0]} ({count(affected, 'participant')})."
        sentences.append(f"From the audit: {summed_up if affected else message}")
    if len(flagged) > _NAMED:
        sentences[-1] += f" Its table has {count(len(flagged) - _NAMED, 'lesser finding')}."
    return sentences


def data_quality(study: Described) -> Section:
    section = Section("Data quality", findings=[_headcount(study)])
    if len(notes := audit(study.data)):
        section.findings += _weightiest(notes)
        # The message of a finding about several people names them.
        notes["participant"] = notes["participant"].mask(
            notes["participant"].str.contains(", "), ""
        )
        notes = notes.loc[:, (notes.fillna("") != "").any()].drop(columns="topic")
        caption = "What was read, what was set aside, and what to check."
        section.blocks.append(Table("audit", caption, notes, len(notes) > _UNFOLDED_ROWS))
    for task in study.data.tasks:
        analysis_of(task).add_data_quality(study, section)
    if len(scales := study.tables.get("scales", pd.DataFrame())):
        section.blocks.append(study.table("scales", "Rating scales and their reliability."))
        if len(examples := scales.loc[scales["wording"] == "example", "score"]):
            warning = (
                f"Scores from example items, not from validated instruments: {listed(examples)}."
            )
            section.blocks.append(Text(warning, "caution"))
            section.findings.append(warning)
    return section
