"""A sitting's signature sheet, receipts and code cards, each a page that needs no other file."""

from datetime import date
from pathlib import Path

from manyarms.disk import replace_file
from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.desk.dues import dues
from manyarms.modeling.desk.rendering import render
from manyarms.modeling.payments.balances import Money, as_money
from manyarms.sessions.desk.attendance import meant_sitting
from manyarms.sessions.desk.sittings import attendance
from manyarms.sessions.study.folder import Study, StudyFolder, staff_study

KINDS = {"signatures": "Signature sheet", "receipts": "Receipts", "cards": "Code cards"}


def printable(study: Study, kind: str, sitting: str | None, round_up: Money) -> str:
    if kind not in KINDS:
        raise unknown("printout", kind, KINDS)
    sitting = meant_sitting(study, sitting)
    return render(
        f"print/{kind}.html",
        heading=KINDS[kind],
        protocol=study.protocol,
        sitting=sitting,
        today=date.today(),
        dues=dues(study, sitting, as_money(study, round_up, "a coin")),
        seated=attendance(study, sitting).query("participant != ''").to_dict("records"),
    )


def printout(
    study: StudyFolder,
    kind: str,
    to: Path | str,
    *,
    sitting: str | None = None,
    round_up: Money = 0,
) -> Path:
    """Write a page to print from a browser, and return its path.

    Args:
        study: The staff's study.
        kind: "signatures", "receipts" or "cards".
        to: A new HTML file.
        sitting: Its name; by default the current one.
        round_up: The smallest coin, such as "0.50". What is still due is rounded up to it.

    >>> manyarms.printout("my-study", "signatures", "monday.html", round_up="0.50")
    """
    if (path := Path(to)).exists():
        raise ManyarmsError(f"{path} exists already. Give a new file.")
    replace_file(path, printable(staff_study(study), kind, sitting, round_up).encode())
    return path
