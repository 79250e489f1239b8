"""A cubicle's end of the line to the desk. The link's thread receives, and the window's obeys.

Each status carries a new ticket, and an order must quote a recent one. Tickets live in memory, so
no order outlives the program that it was meant for, and the PCs' clocks need not agree.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

from manyarms.sessions.desk.keys import Desk
from manyarms.sessions.desk.orders import (
    ARRIVED,
    DONE,
    LAPSE_SECONDS,
    LAPSED,
    REFUSED,
    Action,
    Order,
)

_RECEIPTS = 5


def same_run(ticket: str, other: str) -> bool:
    return ticket.partition("-")[0] == other.partition("-")[0]


class Intercom:
    def __init__(
        self,
        cubicle: str = "",
        desks: Callable[[], Mapping[str, Desk]] = dict,
        objection: Callable[[Action, str], str] = lambda action, code: "",
    ) -> None:
        """`objection` says why an action on a session cannot be taken now, if it cannot."""
        self.cubicle, self.desks, self.objection = cubicle, desks, objection
        self.calling = False
        """The participant has asked for help."""
        self.held = False
        """The desk has paused the session."""
        self.starting: Order | None = None
        """A start that has been taken, until its session opens or is refused."""
        self.receipts: dict[str, str] = {}
        self._run = secrets.token_hex(8)
        self._tickets: dict[str, tuple[float, float]] = {}
        self._received: set[str] = set()
        self._waiting: deque[Order] = deque()
        self._reporting = threading.Lock()

    def new_ticket(self) -> str:
        ticket = f"{self._run}-{secrets.token_hex(8)}"
        fresh = {old: issued for old, issued in self._tickets.items() if self._is_fresh(old)}
        self._tickets = fresh | {ticket: (time.monotonic(), time.time())}
        return ticket

    def _is_fresh(self, ticket: str, waited: float = 0) -> bool:
        if not (issued := self._tickets.get(ticket)):
            return False
        # The steady clock may stand still while the PC sleeps, and the other can be set back.
        age = max(time.monotonic() - issued[0], time.time() - issued[1])
        return age + waited <= LAPSE_SECONDS

    def receive(self, order: Order | None) -> None:
        if not order or order.id in self._received or not same_run(order.ticket, self._run):
            return
        if order.cubicle != self.cubicle or not order.is_from(self.desks().values()):
            self.report(order, REFUSED + "it is not from a desk that this PC obeys")
            return
        self._received.add(order.id)
        self.report(order, ARRIVED)
        self._waiting.append(order)

    def take(self, busy: str = "") -> Order | None:
        """The order to carry out now, if there is one. `busy` is a reason to refuse any."""
        if not self._waiting:
            return None
        order = self._waiting.popleft()
        if not self._is_fresh(order.ticket, order.waited):
            self.report(order, LAPSED)
        elif reason := busy or self.objection(order.action, order.code):
            self.report(order, REFUSED + reason)
        elif order.action == Action.START:
            self.starting = order
            return order
        else:
            self.report(order, DONE)
            return order
        return None

    def report(self, order: Order, outcome: str) -> None:
        with self._reporting:
            self.receipts = dict(list((self.receipts | {order.id: outcome}).items())[-_RECEIPTS:])
