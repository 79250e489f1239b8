"""What every analysis command shares: its arguments, and how it prints a table."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    import pandas as pd

StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", help="The study folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]


def _cell(value: object) -> str:
    if isinstance(value, float):
        if value != value:
            return "–"
        return f"{value:,.1f}".removesuffix(".0") if abs(value) >= 1000 else f"{value:.4g}"
    return "–" if value is None else str(value)


def show(table: pd.DataFrame, title: str = "", *, as_json: bool = False) -> None:
    """Print the table's columns (not its index), for people or as a JSON list of rows."""
    if as_json:
        print(table.to_json(orient="records", double_precision=15, default_handler=str))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table

    printed = Table(title=title or None, box=box.SIMPLE_HEAD, title_justify="left")
    for name, column in table.items():
        numeric = column.dtype.kind in "iuf"
        printed.add_column(str(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.itertuples(index=False):
        printed.add_row(*map(_cell, row))
    # Without markup, names such as transition[explore,exploit] and users' text print as they are.
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    console.print(printed)
