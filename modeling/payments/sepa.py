"""The SEPA credit transfer file (pain.001) that a bank's website takes."""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.sessions.bank.details import MAX_NAME, OUTSIDE_EEA, valid_iban

SCHEMAS = ("pain.001.001.09", "pain.001.001.03")
_MAX_REFERENCE = 140
_ADDRESS = {
    "street": ("street_name", 70),
    "postcode": ("postcode", 16),
    "town": ("town", 35),
    "country": ("country", 2),
}
# How SEPA marks an absent BIC. sepaxml leaves the element empty, which banks may refuse.
_NO_BIC = b"<FinInstnId><Othr><Id>NOTPROVIDED</Id></Othr></FinInstnId>"


def _bank_text(text: str, length: int) -> str:
    """Banks must accept only these characters."""
    from text_unidecode import unidecode

    plain = re.sub(r"[^A-Za-z0-9/?:().,'+-]+", " ", unidecode(text).replace("&", "+"))
    return plain.strip(" +-/")[:length]


@dataclass(frozen=True)
class Payer:
    name: str
    iban: str
    bic: str
    address: dict[str, str]
    """In sepaxml's words."""

    @classmethod
    def of(cls, name: str, iban: str, bic: str, address: Mapping[str, str]) -> "Payer":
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
            bic = bic and BIC(bic).compact
        except SchwiftyException:
            raise ManyarmsError(
                f"--payer-bic '{bic}' is not a BIC. Correct it, or leave it out."
            ) from None
        return cls(name, checked, bic, _address({"country": checked[:2], **address}, bool(address)))

    def lacks_address_for(self, iban: str) -> bool:
        return not self.address and bool({self.iban[:2], iban[:2]} & set(OUTSIDE_EEA))


def _address(given: Mapping[str, str], wanted: bool) -> dict[str, str]:
    if strays := given.keys() - _ADDRESS.keys():
        raise unknown("part of the payer's address", min(strays), _ADDRESS)
    address = {}
    for part, (name, length) in _ADDRESS.items() if wanted else ():
        address[name] = _bank_text(given.get(part, ""), 200)
        if not 0 < len(address[name]) <= length:
            raise ManyarmsError(
                f"The payer's address needs a {part} of up to {length} characters. Give "
                f"--payer-{part}."
            )
    return address and address | {"country": address["country"].upper()}


def with_references(payments: pd.DataFrame, batch: str) -> pd.DataFrame:
    """End-to-end IDs, which a bank wants never to see twice, even from another study."""
    token = secrets.token_hex(6)
    return payments.assign(reference=[f"{batch}-{token}-{n + 1}" for n in range(len(payments))])


def transfer_xml(
    payments: pd.DataFrame, payer: Payer, *, title: str, on: date, schema: str
) -> bytes:
    """Checked against the official schema before it is returned. `purpose` names the session."""
    from sepaxml import SepaTransfer
    from sepaxml.validation import ValidationError, try_valid_xml

    if schema not in SCHEMAS:
        raise unknown("schema", schema, SCHEMAS)
    if on < date.today():
        raise ManyarmsError(f"The date {on} has passed. Give today or a later day.")
    debtor = {"name": payer.name, "IBAN": payer.iban, "BIC": payer.bic, "address": payer.address}
    given = {key: value for key, value in debtor.items() if value}
    transfer = SepaTransfer(given | {"batch": True, "currency": "EUR"}, schema)
    columns = ["purpose", "name", "iban", "amount", "reference"]
    for code, name, iban, amount, reference in payments[columns].to_numpy():
        if amount * 100 % 1:
            raise ManyarmsError(f"{code} is due {amount}, which is not whole cents. Pay by hand.")
        transfer.add_payment(
            {
                "name": _bank_text(name, MAX_NAME) or code,
                "IBAN": iban,
                "amount": int(amount * 100),
                "execution_date": on,
                "description": _bank_text(f"{code} {title}", _MAX_REFERENCE),
                "endtoend_id": reference,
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
