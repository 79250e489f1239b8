"""The report on data quality: who is in the analyses, what was set aside, and the scales."""

import pandas as pd

from manyarms.modeling.data.loading import audit
from manyarms.modeling.report.content import Section, Table, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import count, listed
from manyarms.modeling.tasks.registry import analysis_of

_UNFOLDED_ROWS = 20


def _headcount(study: Described) -> str:
    value, data = study.overall, study.data
    played = [count(*analysis_of(task).amount_played(data.rounds[task])) for task in data.tasks]
    conditions = f", in conditions {listed(data.groups)}" if len(data.groups) > 1 else ""
    who = "simulated participant" if data.simulated else "participant"
    return f"{count(value['participants'], who)} played {listed(played)}{conditions}."


def data_quality(study: Described) -> Section:
    section = Section("Data quality", findings=[_headcount(study)])
    if len(notes := audit(study.data)):
        notes = notes.loc[:, (notes.fillna("") != "").any()].drop(columns="topic")
        caption = "What was read, what was set aside, and what to check."
        section.blocks.append(Table("audit", caption, notes, len(notes) > _UNFOLDED_ROWS))
        if flagged := (notes["level"] != "read").sum():
            section.findings[0] += f" The data audit has {count(flagged, 'note')} to look at."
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
