"""An order from the desk, as it lies in the shared folder: one signed file for each cubicle."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

from nacl.exceptions import BadSignatureError
from nacl.signing import VerifyKey
from pydantic import BaseModel, ConfigDict

from manyarms.disk import delete, replace_file
from manyarms.sessions.desk.keys import Desk, signing_key

ORDERS = "orders"
LAPSE_SECONDS = 15.0
MAX_BYTES = 4096
SENT, ARRIVED, DONE, LAPSED, REFUSED = "sent", "arrived", "done", "lapsed", "refused: "


class Action(StrEnum):
    START = "start"
    PAUSE = "pause"
    CONTINUE = "continue"
    PAYMENT = "payment"
    ANSWER = "answer"
    """Take down a call for help."""


class Order(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)

    id: str
    cubicle: str
    action: Action
    code: str
    """The session that it is meant for; empty for someone who has not yet consented."""
    ticket: str
    """From the cubicle's last status. It dates the order by the cubicle's own clock."""
    given: float
    """By the desk's clock, for the desk to read."""
    waited: float = 0
    """Seconds that had passed since then, on a slow share, before the ticket was read."""
    signature: str = ""

    @property
    def _message(self) -> bytes:
        return self.model_dump_json(exclude={"signature"}).encode()

    def signed(self) -> "Order":
        return self.model_copy(
            update={"signature": signing_key().sign(self._message).signature.hex()}
        )

    def is_from(self, desks: Iterable[Desk]) -> bool:
        for desk in desks:
            try:
                key = VerifyKey(bytes.fromhex(desk.public))
                key.verify(self._message, bytes.fromhex(self.signature))
            except (BadSignatureError, ValueError):
                continue
            return True
        return False


def _path(folder: Path, cubicle: str) -> Path:
    return folder / ORDERS / f"{cubicle}.json"


def write_order(folder: Path, order: Order) -> None:
    """It takes the place of the cubicle's last one, whether or not that was read."""
    (folder / ORDERS).mkdir(exist_ok=True)
    replace_file(_path(folder, order.cubicle), order.model_dump_json().encode(), durable=False)


def clear_order(folder: Path, cubicle: str) -> None:
    delete(_path(folder, cubicle))


def read_order(folder: Path, cubicle: str) -> Order | None:
    """Anyone may have written the file, so what is not an order counts as none."""
    try:
        with _path(folder, cubicle).open("rb") as file:
            return Order.model_validate_json(file.read(MAX_BYTES))
    except (OSError, ValueError):
        return None
