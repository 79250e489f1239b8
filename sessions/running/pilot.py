"""Where a pilot begins, so that a designer can go straight to one part of a study."""

from manyarms.errors import ManyarmsError, unknown
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import session_code
from manyarms.tasks.game_step import GameStep


def _has_levels(label: str, condition: str) -> bool:
    return set(condition.split("/")) <= set(label.split("/"))


def _first_step(study: Study, code: str, condition: str | None) -> str | None:
    """Where this session comes to the condition, if it does."""
    assigned, steps = study.seat(code).condition, study.as_played(code).protocol.steps
    if condition is None or _has_levels(assigned, condition):
        return steps[0].name
    for step in steps:
        if isinstance(step, GameStep) and _has_levels(step.label(assigned), condition):
            return next(s for s in steps if s is step or s.block and s.block == step.block).name
    return None


def require_pilot(pilot: bool, *picked: object) -> None:
    if not pilot and any(picked):
        raise ManyarmsError("Only a pilot can pick its step, condition or session. Add --pilot.")


def pilot_start(
    study: Study, person: str | None, step: str | None, condition: str | None, session: int
) -> tuple[str, str]:
    """The session's code and its first step. By default, of the first participant who fits."""
    if not 1 <= session <= (most := study.protocol.sessions):
        raise ManyarmsError(f"The study has {most} session(s). Give --session 1 to {most}.")
    people = [person] if person else study.own_codes or study.codes
    names: dict[str, None] = {}
    for code in (session_code(each, session) for each in people):
        if first := _first_step(study, code, condition):
            names |= dict.fromkeys(s.name for s in study.as_played(code).protocol.steps)
            if (step or first) in names:
                return code, step or first
    if names:
        raise unknown("step", str(step), names)
    games = [each for each in study.protocol.every_step if isinstance(each, GameStep)]
    labels = [study.seat(each).condition for each in people] + [each.condition for each in games]
    raise unknown("condition", str(condition), list(filter(None, dict.fromkeys(labels))))
