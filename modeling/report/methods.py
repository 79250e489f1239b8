"""The methods section, built from the study's own protocol and the analysis's settings."""

import platform
from importlib.metadata import version

from manyarms.instruments.bomb import BombStep
from manyarms.instruments.scales import Scale
from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.report.content import Section, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.design_words import forms, layout
from manyarms.modeling.report.wording import count, listed
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.protocol import Protocol
from manyarms.tasks.python_step import PythonStep

REFERENCES = {
    "Camerer and Ho 1999": "Camerer, C., and Ho, T.-H. (1999). Experience-weighted attraction "
    "learning in normal form games. Econometrica, 67(4), 827–874.",
    "Crosetto and Filippin 2013": "Crosetto, P., and Filippin, A. (2013). The “bomb” risk "
    "elicitation task. Journal of Risk and Uncertainty, 47(1), 31–65.",
    "Daw et al. (2006)": "Daw, N. D., O’Doherty, J. P., Dayan, P., Seymour, B., and Dolan, R. J. "
    "(2006). Cortical substrates for exploratory decisions in humans. Nature, 441, 876–879.",
    "Gershman (2018)": "Gershman, S. J. (2018). Deconstructing the human algorithms for "
    "exploration. Cognition, 173, 34–42.",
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
    "Vehtari, Gelman and Gabry 2017": "Vehtari, A., Gelman, A., and Gabry, J. (2017). Practical "
    "Bayesian model evaluation using leave-one-out cross-validation and WAIC. Statistics and "
    "Computing, 27(5). doi:10.1007/s11222-016-9696-4",
}
"""Each reference, by its citation in the text. A report lists only those that it cites."""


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


def _pay(protocol: Protocol, data: Dataset) -> str:
    rule = protocol.payment
    rates = {analysis_of(task).points_in(data): rate for task, rate in rule.rates.items()}
    parts = [f"a show-up fee of {rule.currency} {rule.show_up_fee:.{rule.decimals}f}"]
    parts += [f"{rule.currency} 1 for every {rate:,f} {of}" for of, rate in rates.items() if rate]
    if protocol.steps_of(BombStep):
        parts.append(f"{rule.currency} {rule.box_value:f} for each box kept")
    return f"Pay{' for each session' * (protocol.sessions > 1)} was {listed(parts)}."


def _procedure(study: Described) -> list[str]:
    data, protocol = study.data, study.data.protocol
    people = count(study.overall["participants"], "participant")
    sentences = [f"The data are from {people}{', all simulated' if data.simulated else ''}."]
    if data.groups and not data.factors:
        sentences.append(f"The conditions were {listed(data.groups)}.")
    if not protocol or protocol.imported:
        sentences.append("They were imported, so the procedure is not on record here.")
    else:
        sentences += layout(protocol)
    for task in data.tasks:
        sentences += analysis_of(task).design_sentences(study)
    if not protocol or protocol.imported:
        return sentences
    for step, whose in forms(protocol):
        only = f", {whose}" * bool(whose)
        if isinstance(step, PythonStep):
            sentences.append(f"They did the lab’s own task “{step.name}” ({step.function}){only}.")
        elif isinstance(step, BombStep):
            sentences.append(
                f"Risk attitude was measured with the {step.mode} bomb task (Crosetto and Filippin "
                f"2013), with {step.boxes} boxes{only}."
            )
    if data.folder:
        sentences += map(_scale, Study.open(data.folder).scales.values())
    seed = f"Stimuli and assignments were drawn from seed {protocol.seed}."
    return [*sentences, _pay(protocol, data), seed]


def methods(study: Described, models: list[str]) -> Section:
    libraries = ("manyarms", "NumPy", "SciPy", "pandas", "Matplotlib")
    software = listed(f"{name} {version(name)}" for name in libraries)
    made = f"This report was made with {software}, on Python {platform.python_version()}."
    analyses = [analysis_of(task) for task in study.data.tasks]
    analysed = [sentence for each in analyses for sentence in each.analysis_sentences(study)]
    parts = (_procedure(study), analysed, *([paragraph] for paragraph in models), [made])
    known = REFERENCES | {
        words: entry for each in analyses for words, entry in each.references.items()
    }
    paragraphs = [" ".join(sentences) for sentences in parts if sentences]
    cited = [entry for words, entry in sorted(known.items()) if any(words in p for p in paragraphs)]
    references = [Text(entry, "reference") for entry in cited]
    heading = [Text("References", "heading")] * bool(references)
    return Section("Methods", [*map(Text, paragraphs), *heading, *references])
