"""What every analysis command shares: its arguments, and how it prints a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from manyarms import terminal
from manyarms.terminal import StudyArgument as StudyArgument

if TYPE_CHECKING:
    import pandas as pd

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def show(table: pd.DataFrame, title: str = "", *, as_json: bool = False) -> None:
    """Print the table's columns (not its index), for people or as a JSON list of rows."""
    if as_json:
        print(table.to_json(orient="records", double_precision=15, default_handler=str))
    else:
        terminal.console().print(terminal.layout(table, title=title))
