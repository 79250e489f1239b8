"""Columns that say who a participant is. They stay out of a study unless the user asks for them."""

import re
from collections.abc import Collection

from manyarms.table_files import name_key

_IBAN = re.compile(r"\b[A-Z]{2}\d\d( ?[A-Z\d]{4}){2,7} ?[A-Z\d]{1,4}\b", re.IGNORECASE)
_BANK_COLUMN = re.compile(r"(?<![a-z])(iban|bic)(?![a-z])|account.?(holder|number)", re.IGNORECASE)
_WHOSE = "(participants?|subject|subj|user|student|recipient|respondent|your|contact|home|consent)?"
_COLUMN = re.compile(
    rf"{_WHOSE}((full|first|last|middle|sur|given|family|real|nick|vor|nach|voor|achter)?"
    r"(name|naam)|initials|nombre|pr[eé]nom|nom|mail|ip|ipaddr|remoteaddr|street|city|tel|mobile"
    r"|zip|plz|dob|birthday|ssn|signature|(lat|lon|long))"
    r"|.*(email|e?mailaddress|addres|adres|phone(?!s)|telefon|post(al)?code|zipcode|birthdate"
    r"|dateofbirth|geburtsdatum|latitude|longitude|prolific|mturk|workerid|assignmentid|hitid|paypal"
    r"|useragent|matri[ck]|student(id|number|no|nr)|externalreference).*"
    r"|sona(id|code|number)?|(study|session|submission|panel|recruit\w*)id|surveycode"
    r"|netid|userlogin|login|.*(external|public)(session)?id"
)
_VALUE = re.compile(
    r"[\w.+-]+@[\w-]+\.[\w.-]+"  # an email address
    r"|^(\d{1,3}\.){3}\d{1,3}$|^([0-9a-f]{0,4}:){5,7}[0-9a-f]{0,4}$"  # an IP address
    r"|^[0-9a-f]{24}$|^A(?=.*\d)[0-9A-Z]{12,13}$"  # Prolific's and MTurk's IDs
    r"|^\+\d[\d ()-]{8,}$"  # a telephone number
    r"|^https?://\S+[?&]\w+="  # a link, which may carry a recruiting ID
    r"|(?i:[/\\](users|home)[/\\][^/\\]+[/\\])"  # a path through someone's home folder
)


_FULL_NAME = re.compile(r"[^\d\s]+( [^\d\s]{2,}){1,3}")


def look_like_names(codes: Collection[str]) -> bool:
    return 2 * sum(bool(_FULL_NAME.fullmatch(code[:80])) for code in codes) > len(codes)


def holds_iban(text: str) -> bool:
    if not (candidates := [found[0] for found in _IBAN.finditer(text)]):
        return False
    from manyarms.sessions.bank.details import valid_iban

    return any(map(valid_iban, candidates))


def gives_away(answer: str) -> bool:
    """Whether a free answer quotes an account number or a Prolific ID."""
    return holds_iban(answer) or bool(re.search(r"(?i)\b[0-9a-f]{24}\b", answer))


def holds_bank_details(name: str, cells: Collection[str]) -> bool:
    return bool(_BANK_COLUMN.search(name)) or any(map(holds_iban, cells))


def identifies(name: str, cells: Collection[str]) -> bool:
    return bool(_COLUMN.fullmatch(name_key(name))) or any(_VALUE.search(c[:500]) for c in cells)
