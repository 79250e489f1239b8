"""The commands for files that come in or go out: import, pay and export."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modeling.commands.output import JsonOption, StudyArgument, show
from tasks.errors import ManyarmsError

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
    from modeling.importing import AUDIT_FILE, MATCH_FILE, import_files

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


def _bank_option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Bank transfer", **settings)


@app.command()
def pay(
    study: StudyArgument,
    as_json: JsonOption = False,
    paid: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Record that CODE was paid by hand. Repeat it."),
    ] = None,
    cancel: Annotated[
        str | None, typer.Option(metavar="BATCH", help="Make a batch that never arrived due again.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="With --cancel: only this person's payment."),
    ] = None,
    sepa: Annotated[bool, _bank_option("Write a bank file for all who are due.", "--sepa")] = False,
    payer_name: Annotated[str, _bank_option("The holder of the lab's account.")] = "",
    payer_iban: Annotated[str, _bank_option("The lab's account.")] = "",
    payer_bic: Annotated[str, _bank_option("The lab's BIC, if the bank asks for it.")] = "",
    date: Annotated[
        datetime | None, _bank_option("The day to pay; today unless given.", formats=["%Y-%m-%d"])
    ] = None,
    unfinished: Annotated[
        bool, _bank_option("Pay unfinished sessions too.", "--unfinished")
    ] = False,
    schema: Annotated[
        str, _bank_option("Or pain.001.001.03, for older systems.")
    ] = "pain.001.001.09",
) -> None:
    """Show what each participant is owed, and write the spreadsheet or a bank file."""
    from modeling import payments

    if only and not cancel or not sepa and (payer_name or payer_iban or date or unfinished):
        raise ManyarmsError(
            "--only needs --cancel, and the bank transfer's options need --sepa. Add it."
        )
    if cancel:
        undone = payments.cancel_payment(study, cancel, only or ())
        _note(f"{len(undone)} payment(s) of {cancel} are due again. Do not send its file.")
    if paid:
        _note(f"Recorded {len(payments.mark_paid(study, paid))} payment(s) made by hand.")
    if sepa:
        path = payments.bank_file(
            study,
            payer_name=payer_name,
            payer_iban=payer_iban,
            payer_bic=payer_bic,
            on=date and date.date(),
            unfinished=unfinished,
            schema=schema,
        )
        _note(f"Send {path} to the bank, once. Its people now count as paid.")
    table = payments.pay(study)
    if as_json:
        exact = [
            name for name in table if name not in ("participant", "status", "currency", "boxes")
        ]
        show(table.astype(dict.fromkeys(exact, float)), as_json=True)
    else:
        _print_payments(table)
    _note(f"The spreadsheet is {study / 'results' / payments.SPREADSHEET}.")


def _print_payments(table: pd.DataFrame) -> None:
    titles = {
        "finished": "Finished",
        "unfinished": "Unfinished: owed so far",
        "conflict": "Played in two places: settle before paying",
    }
    unused = [
        name
        for name in table
        if name not in ("total", "due") and not table[name].astype(bool).any()
    ]
    for (status, currency), rows in table.groupby(["status", "currency"], sort=False):
        show(rows.drop(columns=["status", "currency", *unused]), f"{titles[status]} ({currency})")
    for currency, rows in table.groupby("currency"):
        print(
            f"Total: {currency} {sum(rows['total'])} for {len(rows)} participants, of which "
            f"{sum(rows['due'])} is due."
        )
    if table.empty:
        print("No one has played yet.")
    elif not any(table["total"]):
        _note("Nothing is owed under these terms. Set them under [payment] in protocol.toml.")


@app.command()
def export(
    study: StudyArgument,
    to: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    format: Annotated[
        str, typer.Option(metavar="NAME", help="csv, bids, psych-ds or hbayesdm.")
    ] = "csv",
) -> None:
    """Write the data for sharing, or for other software."""
    from modeling import exports

    print(f"Exported to {exports.export(study, format, to)}.")
