"""The commands that decide who is paid what, and to which account."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyarms.errors import ManyarmsError
from manyarms.modeling.commands.output import JsonOption, StudyArgument, show
from manyarms.sessions.desk.commands import IdOption, NumberOption, who
from manyarms.terminal import Code, Yes, ask_secret, print_table

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()


def _note(text: str) -> None:
    print(text, file=sys.stderr)


@app.command()
def bank_key(
    study: StudyArgument,
    recover: Annotated[
        bool, typer.Option("--recover", help="Set a new passphrase, given the recovery code.")
    ] = False,
    new: Annotated[
        bool, typer.Option("--new", help="Replace a key that is lost, with all it has sealed.")
    ] = False,
) -> None:
    """Make the payer's key, to which bank details are sealed."""
    from manyarms.modeling.payments.keys import set_bank_key
    from manyarms.sessions.bank.sealing import BANK_KEY, MIN_PASSPHRASE
    from manyarms.sessions.study.folder import staff_study

    opened = staff_study(study)
    if recover and new:
        raise ManyarmsError("--recover keeps the key, and --new replaces it. Give one of them.")
    if new:
        typer.confirm("Every account so far must then be entered again. Go on?", abort=True)
    code = ask_secret("Recovery code") if recover else ""
    if (opened.folder / BANK_KEY).exists() and not (recover or new):
        passphrase = ask_secret("This study has a key. For its recovery code, type the passphrase")
    else:
        passphrase = ask_secret(f"New passphrase ({MIN_PASSPHRASE} or more characters)", twice=True)
    code = set_bank_key(opened, passphrase, recovery_code=code, new=new)
    print(f"Bank details are sealed to this key. Its recovery code is:\n\n    {code}\n")
    print("Write it down, away from the study: it opens the accounts if the passphrase is lost.")


@app.command()
def account(
    study: StudyArgument,
    code: Code,
    name: Annotated[str, typer.Option(help="The holder; asked for unless given.")] = "",
    iban: Annotated[str, typer.Option(help="Asked for unless given.")] = "",
    delete: Annotated[bool, typer.Option("--delete", help="Delete their account.")] = False,
    yes: Yes = False,
) -> None:
    """Add, correct or delete a participant's bank account."""
    from manyarms.modeling.payments.keys import delete_account, set_account
    from manyarms.sessions.bank.sealing import require_bank_key
    from manyarms.sessions.study.folder import staff_study

    opened = staff_study(study)
    code = opened.code(code)
    if delete:
        if not yes:
            typer.confirm(f"Delete {code}'s account, even if they are due money?", abort=True)
        delete_account(opened, code)
        print(f"{code}'s account is deleted.")
        return
    require_bank_key(opened)
    set_account(opened, code, name or typer.prompt("Account holder"), iban or typer.prompt("IBAN"))
    print(f"Sealed. Any bank file made from now on pays {code} to this account.")


def _bank_option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Bank transfer", **settings)


@app.command()
def pay(
    study: StudyArgument,
    as_json: JsonOption = False,
    paid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE", help="Record that CODE, or CODE.SESSION, was paid by hand. Repeat it."
        ),
    ] = None,
    round_up: Annotated[
        str, typer.Option(metavar="COIN", help="With --paid: round up to this, such as 0.50.")
    ] = "",
    cancel: Annotated[
        str | None, typer.Option(metavar="BATCH", help="Make a batch that never arrived due again.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CODE", help="With --cancel: only this person's payment, or CODE.SESSION's."
        ),
    ] = None,
    yes: Yes = False,
    prolific: Annotated[
        bool, typer.Option("--prolific", help="Write the list of bonuses to paste into Prolific.")
    ] = False,
    unfinished: Annotated[
        bool, typer.Option("--unfinished", help="With --sepa or --prolific: pay these too.")
    ] = False,
    sepa: Annotated[bool, _bank_option("Write a bank file for all who are due.", "--sepa")] = False,
    payer_name: Annotated[str, _bank_option("The holder of the lab's account.")] = "",
    payer_iban: Annotated[str, _bank_option("The lab's account.")] = "",
    payer_bic: Annotated[str, _bank_option("The lab's BIC, if the bank asks for it.")] = "",
    payer_street: Annotated[str, _bank_option("With its number; to pay outside the EEA.")] = "",
    payer_postcode: Annotated[str, _bank_option("To pay outside the EEA.")] = "",
    payer_town: Annotated[str, _bank_option("To pay outside the EEA.")] = "",
    payer_country: Annotated[str, _bank_option("Such as NL, if it is not the IBAN's.")] = "",
    date: Annotated[
        datetime | None, _bank_option("The day to pay; today unless given.", formats=["%Y-%m-%d"])
    ] = None,
    schema: Annotated[
        str, _bank_option("Or pain.001.001.03, for older systems.")
    ] = "pain.001.001.09",
    to: Annotated[
        Path | None, _bank_option("A folder outside the study, for the file.", metavar="DIR")
    ] = None,
) -> None:
    """Show what each participant is owed, and write the spreadsheet or a bank file."""
    from manyarms.disk import require_closed, require_writable
    from manyarms.modeling.payments import balances, bonuses, transfers
    from manyarms.sessions.study.folder import Study
    from manyarms.sessions.web.places import prolific_ids

    address = {"street": payer_street, "postcode": payer_postcode, "town": payer_town}
    address = {part: text for part, text in (address | {"country": payer_country}).items() if text}
    for_bank = payer_name or payer_iban or address or date or (unfinished and not prolific) or to
    if only and not cancel or round_up and not paid or for_bank and not sepa:
        raise ManyarmsError(
            "--only needs --cancel, --round-up needs --paid, and the bank transfer's options need "
            "--sepa. Add it."
        )
    opened, passphrase = Study.open(study), ""
    spreadsheet = opened.results / balances.SPREADSHEET
    require_writable(opened.results)
    require_closed(spreadsheet)
    if sepa:
        transfers.require_payable(opened)
        passphrase = ask_secret("Passphrase of the bank key")
    if cancel:
        if not (only or yes) and transfers.was_purged(opened, cancel):
            typer.confirm(
                f"{cancel} was purged, so it should have been paid. Make everyone in it due again?",
                abort=True,
            )
        undone = transfers.cancel_payment(opened, cancel, only or ())
        rest = "The rest still count as paid." if only else "Do not send its file."
        if any(undone["amount"]):
            _note(f"{len(undone)} payment(s) of {cancel} are due again. {rest}")
        else:
            _note(f"{len(undone)} extra(s) of {cancel} are taken back.")
    if paid:
        cash = balances.mark_paid(opened, paid, round_up=round_up or 0)
        _note(f"Recorded {len(cash)} payment(s) made by hand.")
    if prolific:
        path = bonuses.bonus_list(opened, unfinished=unfinished)
        _note(f"Paste {path} into Prolific's bulk bonuses, once. Its people now count as paid.")
    if sepa:
        path = transfers.bank_file(
            opened,
            payer_name=payer_name,
            payer_iban=payer_iban,
            passphrase=passphrase,
            payer_bic=payer_bic,
            payer_address=address,
            on=date and date.date(),
            unfinished=unfinished,
            schema=schema,
            to=to,
        )
        _note(f"Send {path} to the bank, once. Its people now count as paid.")
    table = balances.pay(opened)
    if as_json:
        exact = [
            name
            for name in table
            if name not in ("participant", "session", "status", "currency", "boxes")
        ]
        show(table.astype(dict.fromkeys(exact, float)), as_json=True)
    else:
        _print_payments(table)
    if not prolific and table["participant"][table["due"] > 0].isin(prolific_ids(opened)).any():
        _note("Some from Prolific are due a bonus. Add --prolific to write the list.")
    _note(f"The spreadsheet is {spreadsheet}.")


def _print_payments(table: pd.DataFrame) -> None:
    titles = {
        "finished": "Finished",
        "cut short": "Cut short by the time limit or the staff: owed what they earned",
        "unfinished": "Unfinished: owed so far",
        "sent home": "Reserves who were sent home",
        "conflict": "Played in two places: settle before paying",
        "erased": "Erased, and their payment was then cancelled",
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
            f"Total: {currency} {sum(rows['total'])} for {rows['participant'].nunique()} "
            f"participants, of which {sum(max(due, due - due) for due in rows['due'])} is due."
        )
    for row in table[table["due"] < 0].itertuples():
        session = f" for session {row.session}" if "session" in table else ""
        _note(f"{row.participant} was paid {row.currency} {-row.due} more than is owed{session}.")
    if table.empty:
        print("No one has played yet.")
    elif not any(table["total"]):
        _note("Nothing is owed under these terms. Set them under [payment] in protocol.toml.")


@app.command()
def top_up(
    study: StudyArgument,
    codes: Annotated[list[str], typer.Argument(metavar="CODE...", help="Or CODE.SESSION.")],
    reason: Annotated[str, typer.Option(help="Kept in the ledger, so name nobody.")],
    by: Annotated[str | None, typer.Option(metavar="AMOUNT", help="Add this much.")] = None,
    minimum: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="Raise the total to this.")
    ] = None,
) -> None:
    """Grant more than a session earned: a top-up, or a minimum payment."""
    from manyarms.modeling.payments import extras

    print_table(extras.top_up(study, codes, reason=reason, by=by, minimum=minimum))
    print("That is now due. Pay it with the rest.")


@app.command()
def send_home(
    study: StudyArgument,
    recruiting_id: IdOption = "",
    number: NumberOption = None,
    fee: Annotated[
        str | None, typer.Option(metavar="AMOUNT", help="By default, the show-up fee.")
    ] = None,
    undo: Annotated[
        bool, typer.Option("--undo", help="Call them back, and cancel their unpaid fee.")
    ] = False,
) -> None:
    """Grant a show-up fee to a reserve who does not play."""
    from manyarms.modeling.payments import extras

    payee = extras.send_home(study, who(recruiting_id, number), fee=fee, undo=undo)
    if undo:
        print("They can be seated now.")
    else:
        print(f'Once they have their fee: manyarms pay "{study}" --paid {payee}')


@app.command()
def settle(
    study: StudyArgument,
    code: Code,
    use: Annotated[
        str | None, typer.Option(metavar="COPY", help="The copy to pay and analyse, or none.")
    ] = None,
) -> None:
    """Show a code's different copies, and choose one. All are kept, so you can choose again."""
    from manyarms.modeling.payments.ledger import paid_so_far, read_ledger
    from manyarms.sessions.cubicles import settling
    from manyarms.sessions.study.folder import staff_study
    from manyarms.sessions.visits import as_typed, in_words

    opened = staff_study(study)
    session = settling.session_to_settle(opened, code)
    code, name = as_typed(opened, session), in_words(opened, session)
    found = settling.copies(opened, code)
    if use is None:
        if "no" not in list(found.get("in_use", ())):
            print(f"{name} has no second copy, so there is nothing to settle.")
            return
        print_table(found)
        names = [*found["copy"], settling.NONE]
        if not sys.stdin.isatty():
            raise ManyarmsError(f"Choose one with --use {' or --use '.join(names)}.")
        use = typer.prompt(f"Which copy is {name}'s real session ({', '.join(names)})?")
    settling.settle(opened, code, use)
    print_table(settling.copies(opened, code))
    outcome = "is paid and analysed from the copy in use"
    outcome = "can start afresh" if use.casefold() == settling.NONE else outcome
    print(f"{name} {outcome}. To change that, settle again.")
    if paid := paid_so_far(read_ledger(opened)).get(session):
        print(
            f"{name} has been paid {paid} already. If another copy's player got that, run "
            f"`manyarms pay --cancel BATCH --only {code}`."
        )


@app.command()
def erase(
    study: StudyArgument,
    code: Code,
    copies: Annotated[list[Path] | None, typer.Argument(help="Other copies to erase from.")] = None,
    forfeit: Annotated[
        bool, typer.Option("--forfeit", help="Erase them although money may be due.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Erase a participant who withdraws, from every copy."""
    from manyarms.modeling.payments import closing

    if not yes:
        typer.confirm(f"Erase {code}'s data and bank details, and empty results/?", abort=True)
    closing.erase(study, code, copies or (), forfeit=forfeit)
    print(
        f"{code} is erased. Connected cubicles follow when they next run; offline ones when they "
        "are merged. Delete any exports or backups yourself."
    )


@app.command()
def purge(
    study: StudyArgument,
    final: Annotated[
        bool, typer.Option("--final", help="Keep no account for a session that is still to come.")
    ] = False,
    yes: Yes = False,
) -> None:
    """Once they are paid, delete the bank files, the bonus lists and people's accounts."""
    from manyarms.modeling.payments import bank_files, closing
    from manyarms.sessions.study.folder import staff_study

    opened = staff_study(study)
    if not yes:
        batches = ", ".join(file.batch for file in bank_files.bank_files(opened))
        question = f"Has everyone in {batches} had their money? " if batches else ""
        question += "Is every cubicle merged, and will nobody return? " * final
        typer.confirm(f"{question}Delete the accounts of all who count as paid?", abort=True)
    deleted = closing.purge(opened, final=final)
    print(f"Deleted {deleted} account(s), and the bank files and bonus lists that are paid.")
