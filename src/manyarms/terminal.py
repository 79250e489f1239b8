"""Arguments, questions and tables in a terminal. rich is imported late, to keep start-up quick."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.errors import ManyarmsError

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console
    from rich.table import Table

StudyArgument = Annotated[Path, typer.Argument(metavar="STUDY", help="The study folder.")]
Code = Annotated[str, typer.Argument(metavar="CODE", help="A participant's code.")]
ScreenOption = Annotated[int, typer.Option(help="Which monitor to use, from 0.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]


def console() -> Console:
    from rich.console import Console

    # Without markup, names such as transition[explore,exploit] and users' text print as they are.
    width = None if sys.stdout.isatty() else 200
    return Console(markup=False, highlight=False, emoji=False, width=width)


def ask_secret(question: str, twice: bool = False) -> str:
    """From a person, unseen; from a script, a line of standard input."""
    if sys.stdin.isatty():
        return typer.prompt(question, hide_input=True, confirmation_prompt=twice, err=True)
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise ManyarmsError(f"{question}: none was given. Run this in a terminal, or pipe it in.")
    return line


def _cell(value: object) -> str:
    if isinstance(value, float):
        if value != value:
            return "–"
        return f"{value:,.1f}".removesuffix(".0") if abs(value) >= 1000 else f"{value:.4g}"
    return "–" if value is None else str(value)


def layout(
    frame: pd.DataFrame, *, title: str = "", caption: str = "", alarms: Sequence[bool] = ()
) -> Table:
    """The frame's columns, without its index. Rows marked in `alarms` are red."""
    from rich import box
    from rich.table import Table

    table = Table(
        title=title or None,
        caption=caption or None,
        box=box.SIMPLE_HEAD,
        title_justify="left",
        caption_justify="left",
    )
    for name, column in frame.items():
        numeric = column.dtype.kind in "iuf"
        table.add_column(str(name), justify="right" if numeric else "left", overflow="fold")
    for row, alarm in zip_longest(frame.itertuples(index=False), alarms):
        table.add_row(*map(_cell, row), style="bold red" if alarm else None)
    return table


def worded(frame: pd.DataFrame, caption: str = "", alarms: Sequence[bool] = ()) -> Table:
    """For staff: with headings in words, not as code names."""
    spelt_out = frame.rename(columns=lambda name: name.replace("_", " "))
    return layout(spelt_out, caption=caption, alarms=alarms)


def print_table(frame: pd.DataFrame, alarms: Sequence[bool] = ()) -> None:
    console().print(worded(frame, alarms=alarms))
