"""The `manyarms` command."""

import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

import manyarms
from manyarms.errors import ManyarmsError, explained
from manyarms.modeling.commands import describing, desk, files, models, money, planning
from manyarms.sessions import commands
from manyarms.sessions.desk import commands as room


def _show_version(asked: bool) -> None:
    if asked:
        print(f"manyarms {version('manyarms')}")
        raise typer.Exit


def _options(
    show_version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
    plugin: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="First run this file or module, with your own task."),
    ] = None,
) -> None:
    """Run and model explore-exploit experiments."""
    for source in plugin or ():
        manyarms.load_plugin(source)


def main() -> None:
    """Run the `manyarms` command with the arguments in `sys.argv`, and exit.

    >>> manyarms.main()
    """
    # A pipe on Windows would otherwise be cp1252, which lacks characters such as χ.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    panels = {
        desk: "At the desk",
        room: "At the desk",
        money: "Money",
        files: "Data",
        describing: "Data",
    }
    panels |= {models: "Models", planning: "Simulation"}
    for module, panel in panels.items():
        for command in module.app.registered_commands:
            command.rich_help_panel = panel
    for module in (commands, *panels):
        app.add_typer(module.app)
    try:
        app(prog_name="manyarms")
    except (ManyarmsError, OSError) as error:
        print(f"Error: {explained(error)}", file=sys.stderr)
        sys.exit(1)
