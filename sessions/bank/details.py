"""Bank details: which accounts can be paid, and asking a participant for theirs."""

from collections.abc import Callable
from dataclasses import dataclass

from manyarms.tasks.prompts import Entry, Question, StepContext, ask_until_valid

MAX_NAME = 70  # SEPA's limit
OUTSIDE_EEA = ("AD", "AL", "CH", "GB", "GI", "MC", "MD", "ME", "MK", "RS", "SM", "VA")
"""SEPA's other countries. A transfer to or from one needs the payer's address."""


@dataclass(frozen=True)
class BankDetails:
    name: str
    iban: str


def valid_iban(typed: str) -> str | None:
    """The IBAN without spaces, if it is a possible account in the SEPA area."""
    from schwifty import IBAN
    from schwifty.exceptions import SchwiftyException

    try:
        iban = IBAN(typed)
    except SchwiftyException:
        return None
    in_sepa = iban.in_sepa_zone or iban.country_code in OUTSIDE_EEA  # schwifty lacks the newest
    return iban.compact if typed.isascii() and in_sepa else None


def valid_name(typed: str) -> bool:
    return len(typed) <= MAX_NAME and any(map(str.isalpha, typed))


def ask_details(context: StepContext) -> BankDetails | None:
    """None if the participant has confirmed that they would rather be paid by the staff."""
    title = context.say("bank.title")

    def name_problem(typed: str) -> str:
        return "" if not typed or valid_name(typed) else context.say("bank.name_problem")

    def iban_problem(typed: str) -> str:
        return "" if not typed or valid_iban(typed) else context.say("bank.iban_problem")

    def ask(item: str, problem_of: Callable[[str], str]) -> str:
        entry = Entry(title, context.say(f"bank.{item}"), item)
        return ask_until_valid(context.ask, entry, problem_of).value

    while True:
        if not (name := ask("name", name_problem)):
            options = (context.say("no_account.back"), context.say("no_account.skip"))
            if context.ask(Question(title, context.say("no_account.check"), options, "skip")).value:
                return None
            continue
        if iban := valid_iban(ask("iban", iban_problem)):
            spaced = " ".join(iban[start : start + 4] for start in range(0, len(iban), 4))
            summary = context.say("bank.check", name=name, iban=spaced)
            options = (context.say("bank.right"), context.say("bank.again"))
            if context.ask(Question(title, summary, options, "bank_check")).value == 0:
                return BankDetails(name, iban)
