"""The commands for files that come in or go out: import and export."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyarms.errors import ManyarmsError
from manyarms.modeling.commands.output import JsonOption, StudyArgument, show

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()
_FINDINGS_SHOWN = 12
"""Of each topic; the saved audit has them all."""


def _note(text: str) -> None:
    print(text, file=sys.stderr)


@app.command("import")
def import_(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Choices, and any traits, draws or confirmed ID matches: CSV, TSV or xlsx.",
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
    audit = import_files(files, to=to, columns=columns, arms=labels)
    shown = audit if as_json else audit.groupby(["level", "topic"]).head(_FINDINGS_SHOWN)
    if as_json:
        show(audit, as_json=True)
    else:
        _print_audit(shown)
    more = f", with {len(audit) - len(shown):,} more findings," * (len(shown) < len(audit))
    _note(f"Imported to {to}. The audit{more} is in {to / AUDIT_FILE}.")
    if (audit["topic"] == "no traits").any():
        _note(
            f"Some IDs have no traits. In {to / MATCH_FILE}, write yes beside the pairs that are "
            "one person, then repeat this command with that file added."
        )


def _print_audit(audit: pd.DataFrame) -> None:
    for level, findings in audit.groupby("level", sort=False):
        print(str(level).capitalize())
        for participant, source, message in findings[
            ["participant", "source", "message"]
        ].to_numpy():
            about = ", ".join(filter(None, (participant, source)))
            print(f"  {about}{': ' * bool(about)}{message}")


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
