"""The SEPA credit transfer file (pain.001) that a bank's website takes."""

import re
from datetime import date
from typing import Any

import pandas as pd

from sessions.bank import MAX_NAME, valid_iban
from tasks.errors import ManyarmsError, unknown

SCHEMAS = ("pain.001.001.09", "pain.001.001.03")
_MAX_REFERENCE = 140
# How SEPA marks an absent BIC. sepaxml leaves the element empty, which banks may refuse.
_NO_BIC = b"<FinInstnId><Othr><Id>NOTPROVIDED</Id></Othr></FinInstnId>"


def _bank_text(text: str, length: int) -> str:
    """Banks must accept only these characters."""
    from text_unidecode import unidecode

    plain = re.sub(r"[^A-Za-z0-9/?:().,'+-]+", " ", unidecode(text).replace("&", "+"))
    return plain.strip(" +-/")[:length]


def payer_account(name: str, iban: str, bic: str = "") -> dict[str, Any]:
    from schwifty import BIC
    from schwifty.exceptions import SchwiftyException

    if not (name := _bank_text(name, MAX_NAME)) or not iban:
        raise ManyarmsError(
            "A bank file needs the lab's own account. Give --payer-name and --payer-iban."
        )
    if not (checked := valid_iban(iban)):
        raise ManyarmsError(
            "--payer-iban is not a valid IBAN in the SEPA area. Check it for a slip."
        )
    try:
        return {"name": name, "IBAN": checked} | ({"BIC": BIC(bic).compact} if bic else {})
    except SchwiftyException:
        raise ManyarmsError(
            f"--payer-bic '{bic}' is not a BIC. Correct it, or leave it out."
        ) from None


def transfer_xml(
    payments: pd.DataFrame, payer: dict[str, Any], *, batch: str, title: str, on: date, schema: str
) -> bytes:
    """Checked against the official schema before it is returned."""
    from sepaxml import SepaTransfer
    from sepaxml.validation import ValidationError, try_valid_xml

    if schema not in SCHEMAS:
        raise unknown("schema", schema, SCHEMAS)
    if on < date.today():
        raise ManyarmsError(f"The date {on} has passed. Give today or a later day.")
    transfer = SepaTransfer(payer | {"batch": True, "currency": "EUR"}, schema)
    for code, name, iban, amount in payments[["participant", "name", "iban", "amount"]].to_numpy():
        if amount * 100 % 1:
            raise ManyarmsError(f"{code} is due {amount}, which is not whole cents. Pay by hand.")
        transfer.add_payment(
            {
                "name": _bank_text(name, MAX_NAME) or code,
                "IBAN": iban,
                "amount": int(amount * 100),
                "execution_date": on,
                "description": _bank_text(f"{code} {title}", _MAX_REFERENCE),
                "endtoend_id": _bank_text(f"{batch}-{code}", 35),
            }
        )
    xml = transfer.export(validate=False).replace(b"<FinInstnId />", _NO_BIC)
    try:
        try_valid_xml(xml, schema)
    except ValidationError:
        raise ManyarmsError(
            f"The file would not be valid {schema}, so nothing was paid. Check the payer's details."
        ) from None
    return xml
