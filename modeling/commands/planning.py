"""The commands that simulate studies."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from manyarms.errors import ManyarmsError
from manyarms.modeling.commands.models import (
    Chains,
    Constants,
    Draws,
    Engine,
    Model,
    Scheduler,
    Seed,
    Warmup,
    listed,
    numbers_by_name,
    present,
)
from manyarms.modeling.commands.output import JsonOption, StudyArgument

app = typer.Typer()

Values = Annotated[
    str,
    Option(
        metavar="SOURCE",
        help="published, prior, a folder under results/fits, or a CSV of name and value.",
    ),
]
Participants = Annotated[int | None, Option(help="By default, the roster's size.")]


def _whole_numbers(text: str | None) -> list[int]:
    try:
        return [int(part) for part in listed(text) or []]
    except ValueError:
        raise ManyarmsError(f"'{text}' is not understood. Write numbers like 30,60,120.") from None


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("manyarms-demo"),
) -> None:
    """Simulate a study, then pay, describe, fit and report it."""
    from manyarms.modeling.demo import demo

    print(f"Open the report: {demo(folder).resolve()}")


@app.command()
def simulate(
    study: StudyArgument,
    model: Annotated[
        str | None,
        Option(metavar="NAME", help="A model, or random, optimal or win-stay-lose-shift."),
    ] = None,
    constants: Constants = None,
    to: Annotated[Path | None, Option(metavar="DIR", help="By default, STUDY-simulated.")] = None,
    values: Values = "published",
    participants: Participants = None,
    seed: Seed = 0,
    as_json: JsonOption = False,
) -> None:
    """Fill a copy of a study with simulated participants."""
    from manyarms.modeling.planning.simulate import simulate

    folder = simulate(
        study,
        model,
        to=to,
        values=values,
        participants=participants,
        seed=seed,
        constants=numbers_by_name(constants),
    )
    print(json.dumps({"folder": str(folder)}) if as_json else f"The simulated study is {folder}")


@app.command()
def recover(
    study: StudyArgument,
    model: Model = None,
    constants: Constants = None,
    values: Values = "prior",
    studies: Annotated[int, Option(help="How many to simulate and refit.")] = 40,
    participants: Participants = None,
    length: Annotated[
        int | None,
        Option("--rounds", "--games", help="A game's rounds, or games, as suits the task."),
    ] = None,
    confusion: Annotated[
        str | None, Option(metavar="A,B", help="Models to simulate and tell apart.")
    ] = None,
    scheduler: Scheduler = None,
    engine: Engine = "native",
    seed: Seed = 0,
    chains: Chains = None,
    warmup: Warmup = 1000,
    draws: Draws = None,
    as_json: JsonOption = False,
) -> None:
    """Simulate the design from known values and refit it, to see what can be recovered."""
    from manyarms.modeling.planning.recover import recover

    found = recover(
        study, model, values=values, studies=studies, participants=participants, length=length,
        confusion=listed(confusion) or (), scheduler=scheduler, engine=engine, seed=seed,
        chains=chains, warmup=warmup, draws=draws, constants=numbers_by_name(constants),
    )  # fmt: skip
    present(found, as_json, "individuals", "states", "confusion")


@app.command()
def power(
    study: StudyArgument,
    effect: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUE",
            help="Such as 'rho_logit~SSR=0.3'. By default, the largest published effect.",
        ),
    ] = None,
    model: Model = None,
    constants: Constants = None,
    participants: Annotated[
        str | None, Option(metavar="N,N", help="By default half, once and twice the roster.")
    ] = None,
    lengths: Annotated[
        str | None,
        Option(
            "--rounds",
            "--games",
            metavar="N,N",
            help="A game's rounds, or games, as suits the task.",
        ),
    ] = None,
    test: Annotated[
        str, Option(metavar="model-free|model", help="model fits each.")
    ] = "model-free",
    measure: Annotated[
        str | None, Option(help="Such as switch_rate; docs/planning.md lists them.")
    ] = None,
    alpha: Annotated[float, Option(help="The significance level.")] = 0.05,
    studies: Annotated[int | None, Option(help="Of each size: 400, or 40 if fitted.")] = None,
    values: Values = "published",
    scheduler: Scheduler = None,
    seed: Seed = 0,
    warmup: Warmup = 1000,
    draws: Draws = None,
    as_json: JsonOption = False,
) -> None:
    """Estimate the chance of detecting an effect, and the cost, for each size of study."""
    from manyarms.modeling.planning.power import power

    found = power(
        study, numbers_by_name(effect), model=model, participants=_whole_numbers(participants),
        lengths=_whole_numbers(lengths), test=test, measure=measure, alpha=alpha, studies=studies,
        values=values, scheduler=scheduler, seed=seed, warmup=warmup, draws=draws,
        constants=numbers_by_name(constants),
    )  # fmt: skip
    present(found, as_json)
