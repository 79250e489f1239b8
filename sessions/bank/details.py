"""Bank details: which accounts can be paid, and asking a participant for theirs."""

from dataclasses import dataclass

from manyarms.tasks.prompts import Entry, Question, Stage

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


def ask_details(stage: Stage) -> BankDetails | None:
    """None if the participant has confirmed that they would rather be paid by the staff."""
    title = stage.say("bank.title")

    def name_problem(typed: str) -> str:
        return "" if not typed or valid_name(typed) else stage.say("bank.name_problem")

    def iban_problem(typed: str) -> str:
        return "" if not typed or valid_iban(typed) else stage.say("bank.iban_problem")

    while True:
        if not (
            name := stage.ask(Entry(title, stage.say("bank.name"), "name", name_problem)).value
        ):
            options = (stage.say("no_account.back"), stage.say("no_account.skip"))
            if stage.ask(Question(title, stage.say("no_account.check"), options, "skip")).value:
                return None
            continue
        typed = stage.ask(Entry(title, stage.say("bank.iban"), "iban", iban_problem)).value
        if iban := valid_iban(typed):
            spaced = " ".join(iban[start : start + 4] for start in range(0, len(iban), 4))
            summary = stage.say("bank.check", name=name, iban=spaced)
            options = (stage.say("bank.right"), stage.say("bank.again"))
            if stage.ask(Question(title, summary, options, "bank_check")).value == 0:
                return BankDetails(name, iban)
