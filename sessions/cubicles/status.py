"""What a PC tells the monitor about itself, every few seconds."""

from pydantic import BaseModel, ConfigDict

from manyarms.sessions.running.runner import Session
from manyarms.sessions.study.roster import split_code

STATUS = "status"
INTERVAL_SECONDS = 2.0
ONE_PC = "this-pc"


class Status(BaseModel):
    model_config = ConfigDict(defer_build=True)

    cubicle: str
    state: str
    """"start screen", "playing", "paused", "finished", "cut short" or "closed"."""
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
    sent: int = 0
    """By the PC's own clock, so it shows only that one status is not another."""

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
