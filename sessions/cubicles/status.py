"""What a PC tells the monitor about itself, every few seconds."""

from pydantic import BaseModel, ConfigDict

from manyarms.sessions.running.records import CUT_SHORT, FINISHED
from manyarms.sessions.running.runner import Session
from manyarms.sessions.study.roster import session_code, split_code

STATUS = "status"
INTERVAL_SECONDS = 2.0
ONE_PC = "this-pc"


class Status(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    cubicle: str
    state: str
    """"opening", "start screen", "playing", "paused", "finished", "cut short" or "closed"."""
    fingerprint: str = ""
    participant: str = ""
    session: int | None = None
    step: str = ""
    progress: str = ""
    elapsed: float = 0
    earnings: str = ""
    silence: float = 0
    focus_losses: int = 0
    markers_failing: bool = False
    problem: str = ""
    calling: bool = False
    held: bool = False
    """Paused by the desk."""
    declined: bool = False
    """The last person here did not consent."""
    unread: bool = False
    """They have finished, and their debriefing is still to come."""
    accepts: list[str] = []
    """The desk's orders that it could carry out now."""
    desks: list[str] = []
    """The IDs of the desks that it obeys."""
    ticket: str = ""
    receipts: dict[str, str] = {}
    """What became of its last few orders."""
    sent: int = 0
    """By the PC's own clock, so it shows only that one status is not another."""

    @property
    def code(self) -> str:
        return self.participant and session_code(self.participant, self.session or 1)

    @property
    def has_ended(self) -> bool:
        return self.state in (FINISHED, CUT_SHORT)

    @property
    def news(self) -> dict[str, object]:
        """Without what changes merely because time passes."""
        return self.model_dump(exclude={"elapsed", "silence", "ticket", "sent"})

    def of(self, session: Session) -> "Status":
        """With the session's details, once the participant has consented."""
        if not session.recorder.begun or session.study.is_erased(session.code):
            return self
        done, total = session.progress
        steps = session.study.protocol.steps
        person, number = split_code(session.code)
        details = {
            "participant": person,
            "session": number,
            "step": f"{session.step.name} ({steps.index(session.step) + 1}/{len(steps)})",
            "progress": f"{done}/{total}" if total else "",
            "elapsed": session.elapsed,
            "earnings": session.wording.money(session.saved.earnings.total),
            "silence": session.elapsed - session.last_response,
            "markers_failing": session.onsets.failing,
            "focus_losses": session.saved.count("focus_lost"),
        }
        return self.model_copy(update=details)
