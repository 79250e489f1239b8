"""The report on any task of free choices."""

from manyarms.modeling.report import play_blocks as play
from manyarms.modeling.report.content import Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.design_words import course_of_a_round, named_forms
from manyarms.modeling.report.effect_blocks import effect_methods
from manyarms.modeling.report.wording import listed
from manyarms.modeling.tasks.analysis import Analysis
from manyarms.modeling.tasks.description import scored
from manyarms.tasks.registry import running_own_code

_TOLD_IN_WORDS = {
    *("kind", "name", "condition", "when", "skip", "block", "endowment", "rating", "phrases"),
    *("interval_seconds", "fixation_seconds", "delay_seconds", "feedback_seconds"),
}


def section_of_any(analysis: Analysis, study: Described) -> Section:
    task, value = analysis.task, study.overall
    rounds = scored(study.data, task)
    clauses = play.findings(study, task, rounds, "points")
    section = Section(analysis.title.capitalize(), methods=effect_methods(study, task))
    section.findings += [f"In {analysis.title}, participants {clause}" for clause in clauses]
    play.add_learning(section, study, task, rounds, "points")
    with running_own_code(task):
        section.blocks += analysis.blocks(rounds.copy())
    if type(analysis) is Analysis:
        note = (
            "These are the measures that any task gets. If the study’s plugin has its own, they "
            "appear when the report is made with “manyarms --plugin FILE report”."
        )
        section.blocks.append(Text(note))
    if reason := study.reason(f"{task}_optimal_total"):
        section.blocks.append(Text(f"{reason}."))
    names = value.index[value.index.get_loc(f"{task}_games") :]
    last = names[: names.str.match(f"{task}_(retest|split_half)_").argmax()][-1]
    section.blocks += [
        study.measures(f"{task}_measures", f"Measures of {analysis.title}.", names[0], last),
        study.table(f"{task}_by_round", f"Play of {analysis.title} by round.", folded=True),
    ]
    play.add_effects(section, study, task, play.quantities("points"))
    play.add_reliability(section, study, task)
    return section


def design_of_any(analysis: Analysis, study: Described) -> list[str]:
    task, protocol = analysis.task, study.data.protocol
    assert protocol is not None
    sentences = [
        f"They played {analysis.title}, a task of the study’s own with "
        f"{study.data.arms[task].count} arms, defined in {listed(protocol.plugins)}."
    ]
    for step, whose in named_forms(protocol, task):
        own = step.model_dump(exclude_unset=True, exclude=_TOLD_IN_WORDS)
        settings = listed((f"{key} = {value}" for key, value in own.items()), 99)
        if settings or whose:
            sentences.append(f"Its settings were {settings or 'the task’s defaults'}{whose}.")
        sentences += course_of_a_round(step, "points")
    return sentences
