"""The report on any task of free choices."""

from math import isfinite

from manyarms.modeling.report import game_figures as draw
from manyarms.modeling.report.content import Plot, Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import condition_findings, listed, number, share
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.modeling.tasks.description import scored
from manyarms.tasks.registry import running_own_code

_TESTED = {"switch_rate": "switching", "hit_rate": "choices of a best arm", "regret": "regret"}


def section_of_any(analysis: Analysis, study: Described) -> Section:
    task, data, value = analysis.task, study.data, study.overall
    section = Section(analysis.title.capitalize())
    if isfinite(hits := value[f"{task}_hit_rate"]):
        section.findings.append(
            f"In {analysis.title}, participants chose a best arm in {share(hits)} of their free "
            f"choices, and fell {number(value[f'{task}_regret'])} points a round short of its mean."
        )
    section.blocks += [
        Text(
            "A switch is a free choice of another arm than the last one played. A hit is a free "
            "choice of an arm with that round’s highest mean; rounds in which all arms tie are "
            "left out. Regret is that highest mean less the chosen arm’s."
        ),
        Plot(
            f"{task}_learning",
            "Switching and choices of the best arm, over the rounds of a game.",
            draw.learning(study.tables[f"{task}_by_round"], data.arms[task], data.rounds[task]),
        ),
    ]
    with running_own_code(task):
        section.blocks += analysis.blocks(scored(data, task))
    if type(analysis) is Analysis:
        note = (
            "These are the measures that any task gets. If the study’s plugin has its own, they "
            "appear when the report is made with “manyarms --plugin FILE report”."
        )
        section.blocks.append(Text(note))
    if not isfinite(value[f"{task}_optimal_total"]):
        meanings = study.tables["describe"].set_index("measure")["meaning"]
        section.blocks.append(Text(f"{meanings[[f'{task}_optimal_total']].iloc[0]}."))
    names = list(value.index[value.index.get_loc(f"{task}_games") :])
    last = [name for name in names if name.startswith(f"{task}_")][-1]
    section.blocks += [
        study.measures(f"{task}_measures", f"Measures of {analysis.title}.", names[0], last),
        study.table(f"{task}_by_round", f"Play of {analysis.title} by round.", folded=True),
    ]
    if (tests := study.tables.get(f"{task}_condition_tests")) is not None:
        section.findings += condition_findings(tests, _TESTED)
        caption = "ANOVAs of condition. The p-values are not corrected for multiple tests."
        section.blocks.append(study.table(f"{task}_condition_tests", caption))
    return section


def design_of_any(analysis: Analysis, study: Described) -> list[str]:
    task, protocol = analysis.task, study.data.protocol
    assert protocol is not None
    steps = [step for step in protocol.steps if step.kind == task]
    given = [step.model_dump(exclude_unset=True, exclude={"kind", "name"}) for step in steps]
    settings = [listed((f"{key} = {value}" for key, value in each.items()), 99) for each in given]
    stated = f" Its settings were {'; then '.join(filter(None, settings))}." * any(settings)
    return [
        f"They played {analysis.title}, a task of the study’s own with "
        f"{study.data.arms[task].count} "
        f"arms, defined in {listed(protocol.plugins)}.{stated}"
    ]
