"""The desk in the browser, and its printouts."""

from pathlib import Path
from typing import Annotated

import typer

from manyarms.terminal import StudyArgument

app = typer.Typer()


@app.command()
def desk(
    study: StudyArgument,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page, or only print its address.")] = True,
) -> None:
    """Run a lab day from a page in this PC's browser, until Ctrl+C."""
    from manyarms.modeling.desk import server

    server.desk(study, port=port, browser=browser)


@app.command()
def printout(
    study: StudyArgument,
    kind: Annotated[str, typer.Argument(help="signatures, receipts or cards.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="A new HTML file.")],
    sitting: Annotated[str | None, typer.Option(help="By default, the current one.")] = None,
    round_up: Annotated[
        str, typer.Option(metavar="COIN", help="Round what is due up to this, such as 0.50.")
    ] = "0",
) -> None:
    """Write a sitting's signature sheet, receipts or code cards, to print from a browser."""
    from manyarms.modeling.desk import printouts

    print(
        f"Open and print {printouts.printout(study, kind, to, sitting=sitting, round_up=round_up)}"
    )
