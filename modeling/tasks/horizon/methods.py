"""What the report's methods and data quality say of the Horizon task."""

from manyarms.modeling.report.content import Section, Table, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.design_words import course_of_a_round, named_forms
from manyarms.modeling.report.effect_blocks import effect_methods
from manyarms.modeling.report.wording import count, deadline, either
from manyarms.modeling.tasks.horizon.choices import EXCLUSION_P, better_source, unit_of
from manyarms.modeling.tasks.horizon.fits import BONUS_SD, NOISE_MEAN


def design(study: Described) -> list[str]:
    protocol = study.data.protocol
    if not protocol or protocol.imported:
        horizons = either(sorted(study.data.horizon["horizon"].unique()))
        return [f"Horizon games had {horizons} free choices."]
    sentences = []
    for step, whose in named_forms(protocol, "horizon"):
        sentences += [
            f"They played {step.games} games of the Horizon task (Wilson et al. 2014) in "
            f"{count(step.blocks, 'block')}{deadline(step.deadline_seconds)}{whose}. Four forced "
            f"plays preceded {either(step.horizons)} free choices. One option’s mean was "
            f"{either(step.anchors)} and the other’s differed by {either(step.differences)}; "
            f"rewards were Gaussian with SD {step.sd:g}.",
            *course_of_a_round(step, "points"),
        ]
    return sentences


def analysis(study: Described) -> list[str]:
    left_out = (~study.tables["horizon_exclusions"]["included"]).sum()
    arms, source = study.data.arms["horizon"], better_source(study.data.horizon)
    unit = unit_of(arms)
    return [
        f"A one-sided binomial test at p = {EXCLUSION_P} on each Horizon game’s last choice "
        f"excluded {count(left_out, 'participant')}; the better side was known from {source}."
        if study.exclusion and source
        else "No Horizon participant was excluded for performance.",
        "Free choices were fitted for each participant, horizon and information condition "
        "(Wilson et al. 2014) as logistic((ΔR + bonus·ΔI + bias)/(√2·noise)), by maximum a "
        f"posteriori with bonus ~ Normal(0, SD {unit * BONUS_SD:.3g}) and noise ~ Exponential(mean "
        f"{unit * NOISE_MEAN:.3g}), which are the paper’s priors for a reward SD of {arms.sd:.3g} "
        f"(from {arms.scale_source}).",
        *effect_methods(study, "horizon"),
    ]


def add_exclusions(study: Described, section: Section) -> None:
    tested = study.tables["horizon_exclusions"]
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
    elif reason := study.reason("accuracy"):
        section.blocks.append(Text(f"{reason}."))
    elif study.exclusion:
        section.blocks.append(Text("Every Horizon participant chose better than chance."))
    else:
        section.blocks.append(Text("The Horizon task’s exclusion test was turned off."))
