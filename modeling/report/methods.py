"""The methods section, built from the study's own protocol and the analysis's settings."""

import platform
from importlib.metadata import version

from manyarms.instruments.bomb import BombStep
from manyarms.instruments.scales import Scale
from manyarms.modeling.report.analysis import Analysis
from manyarms.modeling.report.content import Section, Text
from manyarms.modeling.report.wording import count, listed
from manyarms.modeling.tasks.horizon.choices import EXCLUSION_P
from manyarms.modeling.tasks.horizon.fits import BONUS_SD, NOISE_MEAN
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.protocol import Protocol
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.horizon.design import HorizonStep

REFERENCES = {
    "Camerer and Ho 1999": "Camerer, C., and Ho, T.-H. (1999). Experience-weighted attraction "
    "learning in normal form games. Econometrica, 67(4), 827–874.",
    "Crosetto and Filippin 2013": "Crosetto, P., and Filippin, A. (2013). The “bomb” risk "
    "elicitation task. Journal of Risk and Uncertainty, 47(1), 31–65.",
    "Ferecatu and De Bruyn 2022": "Ferecatu, A., and De Bruyn, A. (2022). Understanding managers’ "
    "trade-offs between exploration and exploitation. Marketing Science, 41(1), 139–165. "
    "doi:10.1287/mksc.2021.1304",
    "Gittins and Jones 1979": "Gittins, J. C., and Jones, D. M. (1979). A dynamic allocation index "
    "for the discounted multiarmed bandit problem. Biometrika, 66(3), 561–565.",
    "Nenkov and colleagues (2008)": "Nenkov, G. Y., Morrin, M., Ward, A., Schwartz, B., and "
    "Hulland, J. (2008). A short form of the Maximization Scale: Factor structure, reliability "
    "and validity studies. Judgment and Decision Making, 3(5), 371–388.",
    "Novak and Hoffman (2009)": "Novak, T. P., and Hoffman, D. L. (2009). The fit of thinking "
    "style and situation: New measures of situation-specific experiential and rational "
    "cognition. Journal of Consumer Research, 36(1), 56–72.",
    "Wilson et al. 2014": "Wilson, R. C., Geana, A., White, J. M., Ludvig, E. A., and Cohen, J. D. "
    "(2014). Humans use directed and random exploration to solve the explore–exploit dilemma. "
    "Journal of Experimental Psychology: General. doi:10.1037/a0038199",
}
"""By the words that cite them; a report lists those that its methods use."""


def _either(values: list) -> str:
    return listed((f"{value:g}" for value in values), last="or")


def _deadline(step: BanditStep | HorizonStep) -> str:
    return f", with {step.deadline_seconds:g} s for each choice" if step.deadline_seconds else ""


def _bandit_design(protocol: Protocol) -> str:
    design, games = protocol.bandit, []
    for step in protocol.steps_of(BanditStep):
        practice = f" after {step.practice_rounds} for practice" if step.practice_rounds else ""
        games.append(f"a game of {_either(step.lengths)} rounds{practice}{_deadline(step)}")
    return (
        f"They played a {protocol.arms}-armed bandit (Ferecatu and De Bruyn 2022): "
        f"{', then '.join(games)}. Rewards were Gaussian, with means "
        f"{listed(f'{mean:g}' for mean in design.means)} and SD {design.sd:g}, rounded and kept "
        f"within {design.lowest} to {design.highest}, from {count(design.sets, 'pre-drawn set')}."
    )


def _horizon_design(step: HorizonStep) -> str:
    return (
        f"They played {step.games} games of the Horizon task (Wilson et al. 2014) in "
        f"{count(step.blocks, 'block')}{_deadline(step)}. Four forced plays preceded "
        f"{_either(list(step.horizons))} free choices. One option’s mean was "
        f"{_either(list(step.anchors))} and the other’s differed by "
        f"{_either(list(step.differences))}; rewards were Gaussian with SD {step.sd:g}."
    )


def _scale(scale: Scale) -> str:
    rated = f"{count(len(scale.items), 'item')}, rated {scale.lowest} to {scale.highest}"
    if scale.example:
        source = f" of {scale.citation}" if scale.citation else ""
        return (
            f"They answered an example scale for {listed(scale.scores)} ({rated}), which is not "
            f"the validated instrument{source}."
        )
    source = f", after {scale.citation}" if scale.citation else ""
    return f"They answered a scale for {listed(scale.scores)} ({rated}){source}."


def _pay(protocol: Protocol) -> str:
    rule = protocol.payment
    rates = {"clicks": rule.bandit_points_per_unit, "Horizon points": rule.horizon_points_per_unit}
    parts = [f"a show-up fee of {rule.currency} {rule.show_up_fee:.{rule.decimals}f}"]
    parts += [f"{rule.currency} 1 for every {rate:,f} {of}" for of, rate in rates.items() if rate]
    if protocol.steps_of(BombStep):
        parts.append(f"{rule.currency} {rule.box_value:f} for each box kept")
    return f"Pay was {listed(parts)}."


def _procedure(study: Analysis) -> list[str]:
    data, protocol = study.data, study.data.protocol
    people = count(study.overall["participants"], "participant")
    sentences = [f"The data are from {people}{', all simulated' if data.simulated else ''}."]
    if data.groups:
        sentences.append(f"The conditions were {listed(data.groups)}.")
    if not protocol or protocol.imported:
        sentences.append("They were imported, so the procedure is not on record here.")
        if len(data.bandit):
            lengths = study.tables["bandit_by_participant"]["rounds"]
            span = " to ".join(map(str, sorted({lengths.min(), lengths.max()})))
            sentences.append(f"Bandit games had {data.arms} arms and {span} rounds.")
        if len(data.horizon):
            horizons = _either(sorted(data.horizon["horizon"].unique()))
            sentences.append(f"Horizon games had {horizons} free choices.")
        return sentences
    if protocol.steps_of(BanditStep):
        sentences.append(_bandit_design(protocol))
    if protocol.horizon:
        sentences.append(_horizon_design(protocol.horizon))
    sentences += [
        f"Risk attitude was measured with the {step.mode} bomb task (Crosetto and Filippin 2013), "
        f"with {step.boxes} boxes."
        for step in protocol.steps_of(BombStep)
    ]
    if data.folder:
        sentences += map(_scale, Study.open(data.folder).scales.values())
    seed = f"Stimuli and assignments were drawn from seed {protocol.seed}."
    return [*sentences, _pay(protocol), seed]


def _analysis(study: Analysis) -> list[str]:
    data, sentences = study.data, []
    if len(data.bandit):
        sentences.append(
            "Bandit play was described by switches and hits (Ferecatu and De Bruyn 2022)."
        )
    if len(study.tables.get("bandit_benchmarks", ())):
        sentences.append(
            "Optimal play took the arm with the highest Gittins index (Gittins and Jones 1979), "
            f"computed by backward induction at a discount of {study.discount:g}, with a prior "
            f"mean of {data.prior_mean:g} worth one observation and a known SD of "
            f"{data.reward_sd:g}, and averaged over orders of breaking ties."
        )
    if len(data.horizon):
        left_out = (~study.tables["horizon_exclusions"]["included"]).sum()
        sentences += [
            f"A one-sided binomial test at p = {EXCLUSION_P} on each Horizon game’s last choice "
            f"excluded {count(left_out, 'participant')}."
            if study.exclusion
            else "No Horizon participant was excluded for performance.",
            "Free choices were fitted for each participant, horizon and information condition "
            "(Wilson et al. 2014) as logistic((ΔR + bonus·ΔI + bias)/(√2·noise)), by maximum a "
            f"posteriori with bonus ~ Normal(0, SD {BONUS_SD:g}) and noise ~ Exponential(mean "
            f"{NOISE_MEAN:g}).",
        ]
    return sentences


def methods(study: Analysis, models: list[str]) -> Section:
    libraries = ("manyarms", "NumPy", "SciPy", "pandas", "Matplotlib")
    software = listed(f"{name} {version(name)}" for name in libraries)
    made = f"This report was made with {software}, on Python {platform.python_version()}."
    parts = (_procedure(study), _analysis(study), models, [made])
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    cited = [entry for words, entry in REFERENCES.items() if any(words in p for p in paragraphs)]
    references = [Text(entry, "reference") for entry in cited]
    return Section("Methods", [*map(Text, paragraphs), Text("References", "heading"), *references])
