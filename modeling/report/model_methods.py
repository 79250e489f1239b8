"""The methods of saved fits: their equations, reward scale, priors and sampling."""

from collections.abc import Mapping
from typing import Any

from manyarms.modeling.fitting.constants import in_words
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.family import PRIOR_MEAN
from manyarms.modeling.report.model_findings import CORRECTION
from manyarms.modeling.report.vocabulary import Vocabulary, equations, trait_words
from manyarms.modeling.report.wording import count, listed


def hierarchy(repeated: bool) -> str:
    text = (
        "A person’s effects are δ = Γᵀz + diag(τ)·L·ξ, where z holds 1 and the centred predictors, "
        "Γ their coefficients, τ the SDs between people, L the Cholesky factor of the effects’ "
        "correlations, and ξ is standard normal."
    )
    within = (
        " In each condition and session, every effect of a person also has an independent normal "
        "deviation, with an SD within people."
    )
    return text + within * repeated


def _scale(summary: dict[str, Any]) -> str:
    if not (scale := summary.get("reward_scale")):
        unscaled = f"The model {summary['model']} saw rewards in the study’s own units."
        return unscaled * ("words" in summary)
    text = (
        f"Rewards in the {summary['task']} task were taken to have a first expectation of "
        f"{scale['mean']:.4g} and an SD of {scale['sd']:.4g}, from {scale['source']}"
    )
    if (scale["mean"], scale["unit"]) == (PRIOR_MEAN, 1):
        return f"{text}, and entered the equations as they were."
    return (
        f"{text}. They entered the equations with a mean of {PRIOR_MEAN:g} and an SD of "
        f"{scale['sd'] / scale['unit']:.4g}; natural parameters are given in the study’s own units."
    )


def _priors(fit: Fit) -> str:
    if (priors := fit.summary["priors"]) is None:
        return "The priors were those of the program."
    kinds, numeric = set(fit.parameters["kind"]), fit.summary.get("trait_sds", {})
    parts = [f"Normal(0, {priors['intercept_sd']:g}) on intercepts"]
    if "shared" in kinds:
        parts.append(f"Normal(0, {priors['shared_sd']:g}) on shared parameters")
    if "trait" in kinds and priors["trait_sd"]:
        parts.append(f"Normal(0, {priors['trait_sd']:g}) on the effect of one unit of a predictor")
    elif "trait" in kinds:
        if numeric:
            parts.append(f"Normal(0, {priors['trait_sd_per_sd']:g}) on the effect of a trait’s SD")
        if set(fit.summary["traits"]) - set(numeric):
            parts.append("Normal(0, 1) on the effect of a category")
    sds = "SDs between and within people" if "tau_within" in kinds else "SDs between people"
    parts += [
        f"Exponential({priors['tau_rate']:g}) on {sds}",
        f"LKJ({priors['lkj']:g}) on the correlations",
    ]
    own = [f"Normal({m:.3g}, {sd:.3g}) on {name}" for name, (m, sd) in priors["normal"].items()]
    exceptions = f" In their place were {listed(own, 999)}." if own else ""
    return f"The priors, with normals given by their SD, were {listed(parts)}.{exceptions}"


def _sample(name: str, summary: dict[str, Any]) -> str:
    traits = listed(map(trait_words, summary["traits"]), 99)
    return (
        f"{name} ({count(summary['participants'], 'participant')}; "
        f"{f'predictors {traits}' if traits else 'no predictors'}; {summary['draws']:,} draws, "
        f"{summary['divergences']:,} divergent{'' if summary['converged'] else '; not converged'})"
    )


def fit_methods(fits: Mapping[str, Fit]) -> list[str]:
    """Paragraphs. Fits that share their settings share one."""
    built_in = [fit for fit in fits.values() if not fit.summary["program"]]
    paragraphs = equations(Vocabulary(fit.summary) for fit in built_in)
    if built_in:
        repeated = any("tau_within" in set(fit.parameters["kind"]) for fit in built_in)
        scales = dict.fromkeys(_scale(fit.summary) for fit in built_in)
        constants = dict.fromkeys(
            in_words(stated, fit.model)
            for fit in built_in
            if (stated := fit.summary.get("constants"))
        )
        paragraphs.append(" ".join(filter(None, [hierarchy(repeated), *scales, *constants])))
    alike: dict[str, list[str]] = {}
    for name, fit in fits.items():
        summary = fit.summary
        software = listed(f"{package} {number}" for package, number in summary["versions"].items())
        settings = (
            f"by Hamiltonian Monte Carlo ({count(summary['chains'], 'chain')}, "
            f"{summary['warmup']:,} warm-up steps each, seed {summary['seed']}; {software}). "
            f"{_priors(fit)}"
        )
        alike.setdefault(settings, []).append(_sample(name, summary))
    paragraphs += [f"We fitted {listed(names, 99)} {settings}" for settings, names in alike.items()]
    if fits:
        standard = (
            "A fit counted as converged if every population parameter had R-hat ≤ 1.01 and a bulk "
            "effective sample size ≥ 400, and at most 1% of draws diverged. Estimates are "
            "posterior means with 95% highest-density intervals."
        )
        tested = any(fit.summary["traits"] or fit.summary["group"] != "all" for fit in built_in)
        paragraphs.append(f"{standard} {CORRECTION}" if tested else standard)
    return paragraphs
