"""The report on data quality: who is in the analyses, what was set aside, and the scales."""

import pandas as pd

from manyarms.modeling.data.loading import audit
from manyarms.modeling.report.analysis import Analysis
from manyarms.modeling.report.content import Section, Table, Text
from manyarms.modeling.report.wording import count, listed

_UNFOLDED_ROWS = 20


def _headcount(study: Analysis) -> str:
    value, data = study.overall, study.data
    played = []
    if len(data.bandit):
        played.append(count(len(data.bandit), "bandit round"))
    if len(data.horizon):
        games = data.horizon.groupby(["participant", "condition", "game"]).ngroups
        played.append(count(games, "Horizon game"))
    conditions = f", in conditions {listed(data.groups)}" if len(data.groups) > 1 else ""
    who = "simulated participant" if data.simulated else "participant"
    return f"{count(value['participants'], who)} played {listed(played)}{conditions}."


def _bandit_gaps(study: Analysis) -> str:
    value, rounds = study.overall, study.data.bandit
    untimed = (rounds["arm"].notna() & rounds["rt"].isna()).sum()
    gaps = {
        "{} unfinished": (value["unfinished_games"], "game"),
        "{} without a choice": (value["missed_rounds"], "round"),
        "{} without a usable time": (untimed, "choice"),
    }
    found = [phrase.format(count(*amount)) for phrase, amount in gaps.items() if amount[0]]
    if not found:
        return "Every bandit round has a choice and a response time."
    sentence = f"The bandit data have {listed(found)}."
    if value["unfinished_games"] == value["games"]:
        return f"{sentence} No game is finished, so totals cover only the rounds played so far."
    if value["unfinished_games"]:
        return f"{sentence} Unfinished games count in rates, but not in totals or ANOVAs."
    return sentence


def data_quality(study: Analysis) -> Section:
    section = Section("Data quality", findings=[_headcount(study)])
    if len(study.data.bandit):
        section.blocks.append(Text(_bandit_gaps(study)))
    if len(notes := audit(study.data)):
        notes = notes.loc[:, (notes.fillna("") != "").any()].drop(columns="topic")
        caption = "What was read, what was set aside, and what to check."
        section.blocks.append(Table("audit", caption, notes, len(notes) > _UNFOLDED_ROWS))
        if flagged := (notes["level"] != "read").sum():
            section.findings[0] += f" The data audit has {count(flagged, 'note')} to look at."
    if (tested := study.tables.get("horizon_exclusions")) is not None:
        left_out = tested[~tested["included"]]
        sentence = (
            f"The Horizon analyses leave out {count(len(left_out), 'participant')} who did not "
            "choose better than chance."
        )
        if len(left_out):
            section.findings[0] += f" {sentence}"
            reasons = left_out[["participant", "reason"]]
            table = Table("horizon_excluded", "Who was excluded, and why.", reasons)
            section.blocks += [Text(sentence), table]
        elif study.exclusion:
            section.blocks.append(Text("Every Horizon participant chose better than chance."))
        else:
            section.blocks.append(Text("The Horizon task’s exclusion test was turned off."))
    if len(scales := study.tables.get("scales", pd.DataFrame())):
        section.blocks.append(study.table("scales", "Rating scales and their reliability."))
        if len(examples := scales.loc[scales["wording"] == "example", "score"]):
            warning = (
                f"Scores from example items, not from validated instruments: {listed(examples)}."
            )
            section.blocks.append(Text(warning, "caution"))
            section.findings.append(warning)
    return section
