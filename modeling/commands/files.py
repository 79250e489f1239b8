"""The commands for files that come in or go out: import and export."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.errors import ManyarmsError
from manyarms.modeling.commands.output import JsonOption, StudyArgument, show

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()


def _note(text: str) -> None:
    print(text, file=sys.stderr)


@app.command("import")
def import_(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Choices, and any traits, draws or confirmed ID matches: CSV, TSV, xlsx or MATLAB "
            "files, or folders of them.",
        ),
    ],
    to: Annotated[Path, typer.Option(metavar="STUDY", help="The study folder to make.")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=NAME", help="Your name for a column, such as arm=pick. Repeat it."
        ),
    ] = None,
    arms: Annotated[
        str | None,
        typer.Option(help="The number of arms, or their labels from best to worst: 3, or B,A,C."),
    ] = None,
    missing: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="A code for no response, such as -99. Repeat it."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Import a column of rounds, or one that could identify people."
        ),
    ] = None,
    ids: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE",
            help="Where IDs restart: per-condition, per-session or per-file. Else: same.",
        ),
    ] = None,
    names: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERN", help="What the files' names hold: '{participant}_day{session}'."
        ),
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help="The files' decimal mark: point or comma.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a study folder from data that were collected elsewhere."""
    from manyarms.modeling.data.importing import AUDIT_FILE, MATCH_FILE, import_files

    columns: dict[str, list[str]] = {}
    for mapping in column or ():
        role, _, name = mapping.partition("=")
        if not name:
            raise ManyarmsError(
                f"--column {mapping} names no column. Write ROLE=NAME, such as arm=pick."
            )
        columns.setdefault(role, []).append(name)
    labels = None if arms is None else int(arms) if arms.isdecimal() else arms.split(",")
    audit = import_files(
        files,
        to=to,
        columns=columns,
        arms=labels,
        missing=missing,
        keep=keep,
        ids=ids,
        names=names,
        decimal=decimal,
    )
    if as_json:
        show(audit, as_json=True)
    else:
        _print_audit(audit)
    _note(f"Imported to {to}. The audit is in {to / AUDIT_FILE}.")
    if (audit["topic"] == "no traits").any():
        _note(
            f"Some IDs have no traits. In {to / MATCH_FILE}, write yes beside the pairs that are "
            "one person, then repeat this command with that file added."
        )


def _print_audit(audit: pd.DataFrame) -> None:
    headings = audit["level"].mask(audit["topic"] == "summary", "summary")
    width = min(shutil.get_terminal_size().columns, 120) if sys.stdout.isatty() else sys.maxsize
    for heading, findings in audit.groupby(headings, sort=False):
        print(str(heading).capitalize())
        for codes, source, message in findings[["participant", "source", "message"]].to_numpy():
            # A finding about several people names them itself.
            about = ", ".join(filter(None, (codes * (", " not in codes), source)))
            line = f"{about}{': ' * bool(about)}{message}"
            print(
                fill(
                    line,
                    width,
                    initial_indent="  ",
                    subsequent_indent="    ",
                    break_on_hyphens=False,
                )
            )


@app.command()
def export(
    study: StudyArgument,
    to: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[
        str, typer.Option(metavar="NAME", help="csv, bids, psych-ds or hbayesdm.")
    ] = "csv",
) -> None:
    """Write the data for sharing, or for other software."""
    from manyarms.modeling.data import exports

    print(f"Exported to {exports.export(study, format, to)}.")
