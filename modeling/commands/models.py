"""The commands that fit and compare models."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from manyarms.errors import ManyarmsError
from manyarms.modeling.commands.output import JsonOption, StudyArgument, show

if TYPE_CHECKING:
    from manyarms.modeling.results import Results

app = typer.Typer()

Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="Such as eei-ewa, hybrid or delta+ddm (docs/models.md), or your own model's .py file. "
        "By default, the one that suits the design.",
    ),
]
Constants = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="A constant of the model, in the study's units."),
]
Engine = Annotated[str, Option(metavar="native|stan", help="Both fit the same posterior.")]
Group = Annotated[str, Option(metavar="LABEL", help="Use only this condition.")]
Traits = Annotated[
    str | None,
    Option(
        metavar="A,B",
        help="Participant columns, interactions such as age*condition, or none. By default, "
        "scores, conditions and sessions.",
    ),
]
Exclusion = Annotated[bool, Option(help="Leave out those who fail a task's test against chance.")]
Seed = Annotated[int, Option(min=0, help="The same seed repeats the result.")]
Chains = Annotated[int | None, Option(help="By default, one for each core.")]
Warmup = Annotated[int, Option(help="Iterations a chain before the draws.")]
Draws = Annotated[
    int | None, Option(help="Exactly this many a chain; by default, until converged.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the fits on a Dask cluster.")]


def listed(text: str | None) -> list[str] | None:
    if text is None:
        return None
    return [] if text == "none" else [part.strip() for part in text.split(",") if part.strip()]


def assignments(texts: list[str] | None) -> dict[str, Any]:
    """Read NAME=1 and NAME=1,2. A name may itself hold = and commas."""
    found = {}
    for text in texts or []:
        name, _, values = text.rpartition("=")
        try:
            numbers = tuple(map(float, values.split(",")))
        except ValueError:
            name = ""
        if not name:
            raise ManyarmsError(f"'{text}' is not understood. Write NAME=NUMBER, with a point.")
        found[name.strip()] = numbers if len(numbers) > 1 else numbers[0]
    return found


def numbers_by_name(texts: list[str] | None) -> dict[str, float]:
    found = assignments(texts)
    for name, value in found.items():
        if isinstance(value, tuple):
            raise ManyarmsError(f"{name} has several values. Give one number, with a point.")
    return found


def present(found: Results, as_json: bool, *further: str) -> None:
    """Print the main table and any of the further ones, then the verdict."""
    show(found.table, as_json=as_json)
    for name in further:
        if name in found.tables and not as_json:
            show(found.tables[name], name.capitalize().replace("Loo", "PSIS-LOO"))
    print(found.summary["verdict"], file=sys.stderr if as_json else sys.stdout)


@app.command()
def fit(
    study: StudyArgument,
    model: Model = None,
    constants: Constants = None,
    engine: Engine = "native",
    group: Group = "all",
    traits: Traits = None,
    prior: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE", help="A setting (trait_sd=0.5) or a normal (rho_logit=1,0.3)."
        ),
    ] = None,
    priors_from: Annotated[
        Path | None, Option(metavar="FIT", help="Take priors from a folder under results/fits.")
    ] = None,
    stan: Annotated[Path | None, Option(metavar="FILE", help="Fit your own Stan program.")] = None,
    exclusion: Exclusion = True,
    seed: Seed = 0,
    chains: Chains = None,
    warmup: Warmup = 1000,
    draws: Draws = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a hierarchical model, and save it under results/fits."""
    from manyarms.modeling.fitting.fit import fit

    result = fit(
        study, model, engine=engine, group=group, traits=listed(traits), priors=assignments(prior),
        priors_from=priors_from, stan=stan, exclude=exclusion, seed=seed, chains=chains,
        warmup=warmup, draws=draws, constants=numbers_by_name(constants),
    )  # fmt: skip
    if as_json:
        print(json.dumps(result.as_json()))
        return
    summary = result.summary
    parameters = result.parameters
    per_sd = parameters.filter(regex="_per_sd$")
    title = result.model + ("" if result.converged else ": NOT CONVERGED")
    show(parameters.drop(columns=per_sd.columns), title)
    if len(per_sd.columns):
        show(parameters[["name"]].join(per_sd).dropna(), "Effects of one SD of each trait")
    print(*summary.get("notes", []), f"Saved in results/fits/{summary['saved_as']}.", sep="\n")
    waic = "" if summary["waic"] is None else f"WAIC {summary['waic']:,.1f}. "
    print(f"{waic}{summary['divergences']} of {summary['draws']:,} draws diverged.")
    print(summary["verdict"])
    if draws is None and not result.converged:
        raise typer.Exit(1)


@app.command()
def compare(
    study: StudyArgument,
    models: Annotated[
        str | None,
        Option(metavar="A,B", help="Names or .py files. By default, those that suit the design."),
    ] = None,
    constants: Constants = None,
    validate: Annotated[
        str | None,
        Option(
            metavar="temporal,participants",
            help="Rank on held-out choices, or none. By default, temporal if PSIS-LOO fails.",
        ),
    ] = None,
    group: Group = "all",
    traits: Traits = None,
    exclusion: Exclusion = True,
    scheduler: Scheduler = None,
    engine: Engine = "native",
    seed: Seed = 0,
    chains: Chains = None,
    warmup: Warmup = 1000,
    draws: Draws = None,
    as_json: JsonOption = False,
) -> None:
    """Fit several models and set them side by side. An interrupted run resumes."""
    from manyarms.modeling.comparison.compare import compare

    found = compare(
        study, listed(models), validate=listed(validate), group=group, traits=listed(traits),
        exclude=exclusion, scheduler=scheduler, engine=engine, seed=seed, chains=chains,
        warmup=warmup, draws=draws, constants=numbers_by_name(constants),
    )  # fmt: skip
    present(found, as_json, "validation" if "validation" in found.tables else "loo")


@app.command()
def contrast(
    study: StudyArgument,
    model: Model = None,
    constants: Constants = None,
    carry_over: Annotated[
        bool, Option("--carry-over", help="A later game takes its priors from the one before.")
    ] = False,
    traits: Traits = None,
    exclusion: Exclusion = True,
    scheduler: Scheduler = None,
    engine: Engine = "native",
    seed: Seed = 0,
    chains: Chains = None,
    warmup: Warmup = 1000,
    draws: Draws = None,
    as_json: JsonOption = False,
) -> None:
    """Give the posterior differences between conditions, paired if people played several."""
    from manyarms.modeling.comparison.contrast import contrast

    found = contrast(
        study, model, carry_over=carry_over, traits=listed(traits), exclude=exclusion,
        scheduler=scheduler, engine=engine, seed=seed, chains=chains, warmup=warmup, draws=draws,
        constants=numbers_by_name(constants),
    )  # fmt: skip
    present(found, as_json)


@app.command()
def profiles(
    study: StudyArgument,
    profile: Annotated[
        list[str] | None,
        Option(metavar="'A=1;B=2'", help="Trait values. By default, each one SD below and above."),
    ] = None,
    fit: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="A saved fit; by default, the main model is fitted."),
    ] = None,
    seed: Seed = 0,
    as_json: JsonOption = False,
) -> None:
    """Simulate the earnings and strategies of people with chosen traits."""
    from manyarms.modeling.comparison.profiles import profiles
    from manyarms.modeling.fitting.result import Fit

    chosen = [numbers_by_name(text.split(";")) for text in profile or []]
    present(profiles(study, chosen, fit=Fit.open(fit) if fit else None, seed=seed), as_json)


@app.command()
def stan(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new .stan file.")],
    model: Model = None,
    constants: Constants = None,
    study: Annotated[
        Path | None, Option(metavar="DIR", help="Write it for this study's arms and constants.")
    ] = None,
    horizons: Annotated[
        int, Option(min=1, max=11, help="How many, for a model that has them.")
    ] = 2,
) -> None:
    """Write a model out as a Stan program, to edit and pass to fit --stan."""
    from manyarms.disk import replace_file
    from manyarms.modeling.planning.stan_program import stan_program

    if file.exists():
        raise ManyarmsError(f"{file} already exists. Give a new name.")
    text = stan_program(
        model, range(1, 5 * horizons, 5), study=study, constants=numbers_by_name(constants)
    )
    replace_file(file, text.encode())
    print(f"Wrote {file}. Fit it with: manyarms fit STUDY --stan {file}")
