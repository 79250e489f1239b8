"""The report on saved fits. Nothing here samples."""

from dataclasses import asdict, replace

import pandas as pd

from manyarms.modeling.data.dataset import EVERYONE, Dataset
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.fitting.saved import ASIDE, DATA, MODEL
from manyarms.modeling.models.priors import Priors
from manyarms.modeling.report import model_figures as draw
from manyarms.modeling.report.content import Block, Plot, Section, Table, Text
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.fit_plots import NOT_CONVERGED, drawings, mark
from manyarms.modeling.report.game_figures import examples
from manyarms.modeling.report.model_findings import ESTIMATE, estimate, fit_findings
from manyarms.modeling.report.model_methods import fit_methods
from manyarms.modeling.report.vocabulary import VARIATION, Vocabulary, trait_words
from manyarms.modeling.report.wording import count, interval, listed
from manyarms.modeling.tasks.registry import analysis_of, bare_model, usual_models

OUT_OF_DATE = "OUT OF DATE"
CHANGED = {DATA: "The data have changed", MODEL: "The model has changed"}

_GLOSSARY = {
    "transition[": "In each round a person follows a hidden strategy: exploring, exploiting or, if "
    "the model has inertia, repeating the last choice.",
    "disappointment[": "A reward is disappointing when it is no higher than expected, and shifts "
    "the odds of the next strategy.",
    "lambda_exploit": "Sensitivity (λ) is how strongly choices follow the arms’ attractions. "
    "Retention is the share of an arm’s experience (ρ) or attraction (φ) that outlasts a play.",
}
"""Explanations of parameters. A fit shows one if a parameter's name contains its key."""


def status(fit: Fit) -> str:
    if not fit.summary["current"]:
        return OUT_OF_DATE
    return "converged" if fit.converged else NOT_CONVERGED


def unsound(block: Block, reason: str = NOT_CONVERGED) -> Block:
    """Put the warning in the figure or table itself, so that its own files carry it too."""
    if isinstance(block, Plot):
        mark(block.figure, reason)
    if isinstance(block, Table):
        block = replace(block, frame=block.frame.assign(status=reason))
    if isinstance(block, Plot | Table):
        return replace(block, caption=f"{reason}. {block.caption}")
    return block


def _settings(fit: Fit) -> str:
    """What tells one fit of a model from another."""
    summary = fit.summary
    traits = listed(map(trait_words, summary["traits"]))
    parts = [f"predictors {traits}" if traits else "no predictors", f"seed {summary['seed']}"]
    if summary["priors"] and "code" in summary and summary["priors"] != asdict(Priors()):
        parts.append("own priors")
    return "; ".join(parts)


def _overview(fits: dict[str, Fit]) -> Table:
    measures = ["participants", "draws", "divergences", "max_r_hat", "min_ess_bulk"]
    rows = [
        {"fit": name, "status": status(fit), "settings": _settings(fit)}
        | {key: fit.summary[key] for key in measures}
        for name, fit in fits.items()
    ]
    frame = pd.DataFrame(rows).astype(dict.fromkeys(measures, float)).round({"min_ess_bulk": 0})
    caption = "The fits in results/fits, and their convergence over population parameters."
    if any(ASIDE in name for name in fits):
        caption += f" A name with {ASIDE} is a fit with other settings, kept beside the main one."
    return Table("fits", caption, frame)


def _featured(data: Dataset, fits: dict[str, Fit]) -> set[str]:
    """Shown in full are a fit of each task's choices, if possible a converged one of its main
    model, one that explains their times too, and one of each model that is the researcher's own."""
    usual = usual_models(data)

    def kind(name: str) -> tuple[object, ...]:
        summary = fits[name].summary
        own = "words" in summary and summary["model"].partition("+")[0]
        return summary["task"], summary.get("explains_times", False), own

    def rank(name: str) -> tuple[bool, ...]:
        summary = fits[name].summary
        return (
            not summary["converged"],
            summary["group"] != EVERYONE,
            bare_model(summary["model"]) != bare_model(usual[summary["task"]][0]),
            ASIDE in name,
        )

    names = sorted((name for name, fit in fits.items() if fit.summary["current"]), key=rank)
    return {*{kind(name): name for name in reversed(names)}.values()}


def _transitions(name: str, fit: Fit) -> list[Block]:
    group = fit.summary["group"]
    places = {
        "transitions": "" if group == EVERYONE else f" in condition {group}",
        "transitions_by_condition": " in each condition",
    }
    blocks: list[Block] = []
    for table, place in places.items():
        if (moves := fit.tables.get(table)) is not None:
            rows = [column for column in ("condition", "after", "from") if column in moves]
            moves = moves.assign(chance=moves.apply(interval, axis=1), to="to " + moves["to"])
            matrix = moves.pivot_table("chance", rows, "to", aggfunc="first", sort=False)
            caption = (
                f"The typical participant’s chance of moving between strategies{place}, after a "
                f"good or a disappointing reward ({fit.model}): means and 95% intervals."
            )
            blocks.append(Table(f"{name}_{table}", caption, matrix.reset_index()))
    return blocks


def _example_games(study: Described, name: str, fit: Fit) -> list[Block]:
    task, states = fit.summary["task"], fit.tables["states"]
    fitted = states[["participant", "game"]].drop_duplicates()
    if not len(games := examples(study.tables[f"{task}_by_participant"].merge(fitted))):
        return []
    caption = "Choices and smoothed strategy probabilities in example games."
    figure = draw.individual_strategies(states, games, study.data.arms[task].count)
    return [Plot(f"{name}_individual_strategies", caption, figure)]


def _variation(name: str, parameters: pd.DataFrame, words: Vocabulary) -> Table:
    rows = parameters[parameters["kind"].isin(list(VARIATION))]
    wide = rows.assign(
        parameter=words.titles(rows["name"].str.partition(":")[2]),
        kind=rows["kind"].map(VARIATION),
        value=rows[ESTIMATE].apply(estimate, axis=1),
    ).pivot_table("value", "parameter", "kind", aggfunc="first", sort=False)
    caption = "How much each effect varies, beyond what its predictors explain, with 95% intervals."
    if "retest" in set(rows["kind"]):
        caption += " The correlation is that of people’s true values, free of measurement noise."
    return Table(f"{name}_variation", caption, wide.reset_index())


def _exhibits(study: Described, name: str, fit: Fit, *, in_full: bool) -> list[Block]:
    words, parameters = Vocabulary(fit.summary), fit.parameters.round({"ess_bulk": 0})
    per_unit = parameters.loc[:, ~parameters.columns.str.endswith("_per_sd")]
    caption = f"Population parameters of {name}, with 95% highest-density intervals."
    whole = Table(f"{name}_parameters", caption, words.worded(per_unit), folded=True)
    if not in_full:
        of_conditions = fit.summary["group"] != EVERYONE or "transitions_by_condition" in fit.tables
        moves = _transitions(name, fit) if of_conditions and ASIDE not in name else []
        folded = fit.summary["group"] == EVERYONE
        return [whole, *(replace(x, folded=folded) for x in moves if isinstance(x, Table))]
    typical = per_unit[~per_unit["kind"].isin(["trait", *VARIATION])]
    caption = (
        "The typical participant, with 95% highest-density intervals. Natural parameters are in "
        "the study’s own units; the others are on the sampled scale, such as logits."
    )
    blocks: list[Block] = [Table(f"{name}_typical", caption, words.worded(typical))]
    names = " ".join(typical["name"])
    glossary = {**_GLOSSARY, **analysis_of(fit.summary["task"]).glossary}
    if meanings := [meaning for key, meaning in glossary.items() if key in names]:
        blocks.insert(0, Text(" ".join(meanings)))
    if words.words:
        blocks.append(_variation(name, parameters, words))
    if len(slopes := parameters[parameters["kind"] == "trait"]):
        effects = {"parameter": words.titles(slopes["name"])}
        for heading, suffix in (("for one unit", ""), ("for one SD", "_per_sd")):
            if f"mean{suffix}" in slopes:
                values = slopes[[column + suffix for column in ESTIMATE]].to_numpy(float)
                effects[heading] = [estimate(x) if pd.notna(x[0]) else "–" for x in values]
        caption = "Effects of traits and conditions on the sampled scale, with 95% intervals."
        blocks.append(Table(f"{name}_trait_effects", caption, pd.DataFrame(effects), folded=True))
    blocks += [whole, *_transitions(name, fit)]
    for kind, (caption, drawn) in drawings(fit, study.data.arms[fit.summary["task"]]).items():
        blocks.append(Plot(f"{name}_{kind}", caption, drawn()))
    if "states" in fit.tables:
        blocks += _example_games(study, name, fit)
    if (generated := fit.tables.get("generated")) is not None:
        caption = "Transformed parameters and generated quantities, with 95% intervals."
        blocks.append(Table(f"{name}_generated", caption, generated, folded=True))
    if (times := fit.tables.get("response_times")) is not None:
        caption = "Response times in seconds, observed and as the model plays, with 95% intervals."
        blocks.append(Table(f"{name}_response_times", caption, times, folded=True))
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


def _caveats(fit: Fit) -> list[str]:
    left_out = pd.Series(fit.summary["left_out"], dtype=object)
    return [
        f"The fit leaves out {count(len(codes), 'participant')} ({reason}), with the "
        f"code{'s' * (len(codes) > 1)} {listed(codes.index, most=40)}."
        for reason, codes in left_out.groupby(left_out)
    ] + fit.summary.get("notes", [])


def _warnings(fits: dict[str, Fit]) -> list[str]:
    """A fit that has been set aside is no longer the study's result, and needs none."""
    named: dict[str, list[str]] = {}
    for name, fit in fits.items():
        if changed := fit.summary["changed"]:
            advice = f"{CHANGED[changed]} since these were fitted, so they are not shown"
        else:
            advice = "" if fit.converged else "Not converged, so not to be relied on"
        if advice and ASIDE not in name:
            named.setdefault(advice, []).append(name)
    return [f"{x}: {listed(names)}. Run “manyarms fit” again." for x, names in named.items()]


def models(study: Described, fits: dict[str, Fit]) -> Section:
    if not fits:
        absent = Text("No model has been fitted yet. “manyarms fit” adds one here.")
        return Section("Models", [absent])
    featured, warnings = _featured(study.data, fits), _warnings(fits)
    shown = {
        name: fit
        for name, fit in sorted(fits.items(), key=lambda item: item[0] not in featured)
        if name in featured or fit.summary["current"] and (fit.converged or ASIDE not in name)
    }
    blocks: list[Block] = [*(Text(text, "caution") for text in warnings), _overview(fits)]
    findings = []
    for name, fit in shown.items():
        if name in featured:
            which = (
                f"These results are from the fit in results/fits/{name} "
                f"({count(fit.summary['participants'], 'participant')}; {_settings(fit)})."
            )
            if fit.converged:
                findings += fit_findings(fit, study.data.groups, study.data.factors)
                findings.append(" ".join([which, *_caveats(fit)]))
            verdict = Text(fit.summary["verdict"], "paragraph" if fit.converged else "caution")
            blocks += [Text(name, "heading"), Text(" ".join([which, *_caveats(fit)])), verdict]
        elif Text("Other fits", "heading") not in blocks:
            blocks.append(Text("Other fits", "heading"))
        exhibits = _exhibits(study, name, fit, in_full=name in featured)
        blocks += exhibits if fit.converged else map(unsound, exhibits)
    return Section("Models", blocks, findings + warnings, fit_methods(shown))
