"""A protocol's design in words: its factors, order and sessions, and the forms of its steps."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from manyarms.modeling.report.wording import listed
from manyarms.sessions.study.protocol import Protocol
from manyarms.tasks.game_step import GameStep, RoundRating

_ALL = 999


def _whose(protocol: Protocol, cases: Sequence[tuple[str, int]]) -> str:
    """As in `in condition b in session 2`; empty if the cases are all there are."""
    conditions, sessions = (list(dict.fromkeys(each)) for each in zip(*cases, strict=True))
    if len(cases) < len(conditions) * len(sessions):
        return "in " + listed((f"session {n} of condition {label}" for label, n in cases), _ALL)
    some = [
        f"in {noun}{'s' * (len(own) > 1)} {listed(own, _ALL)}"
        for noun, own, every in (
            ("condition", conditions, len(protocol.conditions)),
            ("session", sessions, protocol.sessions),
        )
        if len(own) < every
    ]
    return " ".join(some)


def forms(protocol: Protocol) -> list[tuple[Any, str]]:
    """Each step in each form that anyone takes it, and who does unless it is everyone."""
    taken = {case: protocol.version(*case).steps for case in protocol.cases}
    return [
        (step, _whose(protocol, [case for case, steps in taken.items() if step in steps]))
        for step in protocol.every_step
    ]


def named_forms(protocol: Protocol, task: str) -> list[tuple[Any, str]]:
    """A task's steps, each with what tells it from the others, such as ` (step “b”, in …)`."""
    own = [(step, whose) for step, whose in forms(protocol) if step.kind == task]
    several = len({step.name for step, _ in own}) > 1
    found = []
    for step, whose in own:
        parts = [f"step “{step.name}”" * several, step.condition and f"for {step.condition}", whose]
        found.append((step, f" ({', '.join(filter(None, parts))})" if any(parts) else ""))
    return found


def _factors(factors: Mapping[str, Sequence[str]], how: str) -> str:
    named = listed(f"{name} ({listed(levels, _ALL, 'or')})" for name, levels in factors.items())
    return f"{named} {how} participants" if factors else ""


def layout(protocol: Protocol) -> Iterator[str]:
    """Sentences on factors, order and sessions, and on the steps besides games that differ."""
    if protocol.factors:
        groups = {"group": protocol.conditions} if protocol.conditions else {}
        between = protocol.between or groups
        parts = filter(None, (_factors(between, "between"), _factors(protocol.within, "within")))
        verb = "crossed" if len(protocol.factors) > 1 else "varied"
        yield f"The design {verb} {', and '.join(parts)}."
    if protocol.blocks:
        how = {
            "counterbalanced": "counterbalanced across participants by a balanced Latin square",
            "shuffled": "shuffled for each participant",
        }
        yield f"The order of the blocks {listed(protocol.blocks)} was {how[protocol.block_order]}."
    if protocol.sessions > 1:
        yield f"There were {protocol.sessions} sessions."
    others = [(step, whose) for step, whose in forms(protocol) if not isinstance(step, GameStep)]
    for name in dict.fromkeys(step.name for step, whose in others if whose):
        takers = [whose for step, whose in others if step.name == name]
        if len(takers) == 1:
            yield f"The step “{name}” came only {takers[0]}."
        else:
            yield f"The step “{name}” had {len(takers)} versions: {'; '.join(takers)}."


def _rating(rating: RoundRating) -> str:
    rounds = f"round{'s' * (len(rating.rounds) > 1)} {listed(rating.rounds, _ALL)}"
    if rating.every:
        rounds = "every round" if rating.every == 1 else f"every {rating.every} rounds"
    ends = (
        f"{value} (“{label}”)" if label else value
        for value, label in (
            (rating.lowest, rating.lowest_label),
            (rating.highest, rating.highest_label),
        )
    )
    return (
        f"{'Once' if rating.every and rating.every > 1 else 'In'} {rounds}, "
        f"{'after' if rating.after_feedback else 'before'} seeing the reward, they rated "
        f"“{rating.text}” from {' to '.join(map(str, ends))}."
    )


def course_of_a_round(step: GameStep, points: str) -> Iterator[str]:
    """Sentences on the timing, endowment, rating and wording that a step of any task may have."""
    shortest, longest = step.interval
    interval = " to ".join(f"{seconds:g}" for seconds in sorted({shortest, longest}))
    timing = {
        f"a blank interval of {interval} s{' (jittered)' * (shortest < longest)}": longest,
        f"a fixation cross for {step.fixation_seconds:g} s": step.fixation_seconds,
        f"a delay of {step.delay_seconds:g} s before the reward": step.delay_seconds,
        f"{step.feedback_seconds:g} s of feedback": step.feedback_seconds,
    }
    timed = listed(words for words, seconds in timing.items() if seconds)
    if timed:
        yield f"Each round had {timed}."
    if step.endowment:
        yield f"Each game began with an endowment of {step.endowment:,} {points}."
    if step.rating:
        yield _rating(step.rating)
    if step.phrases:
        yield "The step had its own wording on the screen."
