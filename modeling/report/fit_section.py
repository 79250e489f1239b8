"""The report on saved fits. Nothing here samples."""

from dataclasses import replace

import pandas as pd

from manyarms.modeling.data.dataset import EVERYONE
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.report import model_figures as draw
from manyarms.modeling.report.content import Block, Plot, Section, Table, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.game_figures import examples
from manyarms.modeling.report.style import colour
from manyarms.modeling.report.wording import count, interval, listed, share
from manyarms.modeling.tasks.registry import analysis_of, bare_model

NOT_CONVERGED, OUT_OF_DATE = "NOT CONVERGED", "OUT OF DATE"

_GLOSSARY = {
    "transition[": "In each round a person follows a hidden strategy: exploring, exploiting or, if "
    "the model has inertia, repeating the last choice.",
    "disappointment[": "A reward is disappointing when it is no higher than expected, and shifts "
    "the odds of the next strategy.",
    "lambda_exploit": "Lambda is how strongly choices follow the arms’ attractions; rho and phi "
    "are the shares of an arm’s experience and attraction that outlast each play of it.",
}
"""Explanations of parameters. A fit shows one if a parameter's name contains its key."""


def status(fit: Fit) -> str:
    if not fit.summary["current"]:
        return OUT_OF_DATE
    return "converged" if fit.converged else NOT_CONVERGED


def unsound(block: Block, reason: str = NOT_CONVERGED) -> Block:
    """Put the warning in the figure or table itself, so that its own files carry it too."""
    if isinstance(block, Plot):
        block.figure.suptitle(f"{reason}: do not rely on this", color=colour(1), weight="bold")
    if isinstance(block, Table):
        block = replace(block, frame=block.frame.assign(status=reason))
    if isinstance(block, Plot | Table):
        return replace(block, caption=f"{reason}. {block.caption}")
    return block


def _overview(fits: dict[str, Fit]) -> Table:
    measures = ["participants", "draws", "divergences", "max_r_hat", "min_ess_bulk"]
    rows = [
        {"fit": name, "status": status(fit), **{key: fit.summary[key] for key in measures}}
        for name, fit in fits.items()
    ]
    frame = pd.DataFrame(rows).astype(dict.fromkeys(measures, float)).round({"min_ess_bulk": 0})
    return Table("fits", "Saved fits, and their convergence over population parameters.", frame)


def _featured(fits: dict[str, Fit]) -> set[str]:
    """One fit for each task is shown in full: if possible a converged one of its main model."""

    def rank(name: str) -> tuple[bool, ...]:
        summary = fits[name].summary
        main = analysis_of(summary["task"]).models[0]
        return (
            not summary["converged"],
            summary["group"] != EVERYONE,
            bare_model(summary["model"]) != main,
        )

    names = sorted((name for name, fit in fits.items() if fit.summary["current"]), key=rank)
    return {*{fits[name].summary["task"]: name for name in reversed(names)}.values()}


def _state_blocks(study: Described, name: str, fit: Fit) -> list[Block]:
    moves, states = fit.tables["transitions"], fit.tables["states"]
    matrix = moves.assign(chance=moves.apply(interval, axis=1), to="to " + moves["to"])
    matrix = matrix.pivot_table("chance", ["after", "from"], "to", aggfunc="first", sort=False)
    fitted = states[["participant", "game"]].drop_duplicates()
    task = fit.summary["task"]
    games, arms = (
        examples(study.tables[f"{task}_by_participant"].merge(fitted)),
        study.data.arms[task],
    )
    blocks: list[Block] = [
        Table(
            f"{name}_transitions",
            "The typical participant’s chance of moving between strategies after a good or a "
            "disappointing reward: means and 95% intervals over draws.",
            matrix.reset_index(),
        ),
        Plot(
            f"{name}_strategies",
            "The probability of each strategy, given all of a participant’s choices (smoothed), "
            "averaged over participants.",
            draw.strategies(states),
        ),
        Plot(
            f"{name}_choices_by_state",
            "How the probability of choosing each arm is distributed under each strategy, over "
            "all participants and rounds.",
            draw.choices_by_state(fit.tables["choice_by_state"], arms),
        ),
    ]
    if len(games):
        caption = "Choices and smoothed strategy probabilities in example games."
        figure = draw.individual_strategies(states, games, arms.count)
        blocks.append(Plot(f"{name}_individual_strategies", caption, figure))
    return blocks


def _exhibits(study: Described, name: str, fit: Fit, *, in_full: bool) -> list[Block]:
    parameters = fit.parameters.round({"ess_bulk": 0})
    caption = f"Population parameters of {name}, with 95% highest-density intervals."
    whole = Table(f"{name}_parameters", caption, parameters, folded=True)
    if not in_full:
        return [whole]
    typical = parameters[~parameters["kind"].isin(["trait", "tau"])]
    caption = (
        "The typical participant, with 95% highest-density intervals. Natural parameters are "
        "intercepts transformed draw by draw; the others are on the sampled scale, such as logits."
    )
    blocks: list[Block] = [Table(f"{name}_typical", caption, typical), whole]
    names = " ".join(typical["name"])
    glossary = {**_GLOSSARY, **analysis_of(fit.summary["task"]).glossary}
    if meanings := [meaning for key, meaning in glossary.items() if key in names]:
        blocks.insert(0, Text(" ".join(meanings)))
    if "states" in fit.tables:
        blocks += _state_blocks(study, name, fit)
    if len(slopes := parameters[parameters["kind"] == "trait"]):
        caption = (
            "Effects of traits and conditions: means and 95% highest-density intervals, dark "
            "where they exclude zero. Traits are centred and keep their own units."
        )
        blocks.append(Plot(f"{name}_trait_effects", caption, draw.trait_effects(slopes)))
    if len(deciles := fit.tables.get("switching", pd.DataFrame())):
        caption = "Posterior predictive check: switching in games that the model plays afresh."
        blocks.append(Plot(f"{name}_switching", caption, draw.switching({name: deciles})))
    if (people := fit.tables.get("individuals")) is not None:
        natural = people[people["kind"] == "natural"]
        means = (natural if len(natural) else people).pivot_table(
            "mean", "participant", "name", sort=False
        )
        caption = "Each participant’s posterior means."
        blocks.append(
            Table(f"{name}_individuals", caption, means.reset_index(), folded=True, crossed=True)
        )
    return blocks


def _findings(name: str, fit: Fit) -> list[str]:
    findings, parameters = [], fit.parameters.set_index("name")
    if (states := fit.tables.get("states")) is not None:
        shares = [
            f"{state} {share(states[f'smoothed_{state}'].mean())}"
            for state in draw.state_names(states)
        ]
        findings.append(f"The {name} model divides the rounds into {listed(shares)}.")
    findings += analysis_of(fit.summary["task"]).fit_findings(name, parameters)
    if len(slopes := parameters[parameters["kind"] == "trait"]):
        clear = slopes.index[(slopes["low"] > 0) | (slopes["high"] < 0)]
        traits = dict.fromkeys(effect.partition("~")[2] for effect in clear)
        findings.append(
            f"Of its {count(len(slopes), 'effect')} of traits and conditions, {len(clear)} had a "
            f"95% interval that excludes zero{f', involving {listed(traits)}' if traits else ''} "
            "(not corrected for their number)."
        )
    return findings or [f"The fit of {name} converged."]


def _left_out(fit: Fit) -> list[Block]:
    left_out = pd.Series(fit.summary["left_out"], dtype=object)
    return [
        Text(f"Left out ({reason}): {listed(codes.index, most=40)}.")
        for reason, codes in left_out.groupby(left_out)
    ]


def models(study: Described, fits: dict[str, Fit]) -> Section:
    section = Section("Models", methods=_methods(fits))
    if not fits:
        section.blocks.append(Text("No model has been fitted yet. “manyarms fit” adds one here."))
        return section
    section.blocks.append(_overview(fits))
    featured = _featured(fits)
    for name in sorted(fits, key=lambda name: name not in featured):
        fit = fits[name]
        if not fit.summary["current"]:
            continue
        exhibits = _exhibits(study, name, fit, in_full=name in featured)
        if name in featured:
            section.findings += _findings(name, fit) if fit.converged else []
            verdict = Text(fit.summary["verdict"], "paragraph" if fit.converged else "caution")
            section.blocks += [Text(name, "heading"), verdict, *_left_out(fit)]
        elif section.blocks.count(Text("Other fits", "heading")) == 0:
            section.blocks.append(Text("Other fits", "heading"))
        section.blocks += exhibits if fit.converged else map(unsound, exhibits)
    for problem, advice in (
        (NOT_CONVERGED, "Not converged, so not to be relied on: {}."),
        (OUT_OF_DATE, "The data have changed since these were fitted, so they are not shown: {}."),
    ):
        if names := [name for name, fit in fits.items() if status(fit) == problem]:
            warning = advice.format(listed(names)) + " Run “manyarms fit” again."
            section.blocks.insert(0, Text(warning, "caution"))
            section.findings.append(warning)
    return section


def _priors(priors: dict | None) -> str:
    if priors is None:
        return "the priors of its own program"
    text = (
        "normal priors with mean 0 and SD {shared_sd:g} on shared parameters, {intercept_sd:g} on "
        "intercepts and {trait_sd:g} on trait effects, Exponential({tau_rate:g}) on individual SDs "
        "and LKJ({lkj:g}) on their correlations"
    ).format(**priors)
    own = count(len(priors["normal"]), "parameter")
    return f"{text}, except for {own} with their own normal priors" if priors["normal"] else text


def _methods(fits: dict[str, Fit]) -> list[str]:
    """Fits that share their settings share a sentence."""
    current = {name: fit.summary for name, fit in fits.items() if fit.summary["current"]}
    alike: dict[str, list[str]] = {}
    for name, summary in current.items():
        software = listed(f"{package} {number}" for package, number in summary["versions"].items())
        settings = (
            f"by Hamiltonian Monte Carlo ({count(summary['chains'], 'chain')}, "
            f"{summary['warmup']:,} warm-up steps each, seed {summary['seed']}; {software}), with "
            f"{_priors(summary['priors'])}"
        )
        traits = f"predictors {listed(summary['traits'])}" if summary["traits"] else "no predictors"
        flag = "" if summary["converged"] else "; not converged"
        alike.setdefault(settings, []).append(
            f"{name} ({summary['draws']:,} draws; {traits}{flag})"
        )
    sentences = [f"We fitted {listed(names, 99)} {settings}." for settings, names in alike.items()]
    if any("ewa" in summary["model"] for summary in current.values()):
        sentences.append(
            "The EEI/EWA models (Ferecatu and De Bruyn 2022) are hierarchical, and learn by "
            "experience-weighted attraction (Camerer and Ho 1999)."
        )
    return sentences
