"""Making a study folder, and drawing its stimuli and roster from the seed."""

import secrets
from pathlib import Path

import tomli_w

from manyarms.disk import filling, replace_file, replacing, visible
from manyarms.errors import ManyarmsError
from manyarms.sessions.study import stimuli
from manyarms.sessions.study.folder import ROSTER, Study, to_play
from manyarms.sessions.study.materials import SCREENS, TEMPLATES, file_of
from manyarms.sessions.study.payoff import Payment
from manyarms.sessions.study.presets import preset_files
from manyarms.sessions.study.protocol import FORMAT, Imported, Protocol
from manyarms.sessions.study.roster import (
    MAX_PARTICIPANTS,
    assign,
    draw_codes,
    roster_table,
    with_staff_columns,
)
from manyarms.sessions.study.wording import screens_file
from manyarms.tasks.task import Seat


def _check_size(participants: int) -> None:
    if not 1 <= participants <= MAX_PARTICIPANTS:
        raise ManyarmsError(f"Give 1 to {MAX_PARTICIPANTS} participants, not {participants}.")


def new(
    folder: Path | str,
    preset: str | None = None,
    *,
    participants: int = 60,
    seed: int | None = None,
) -> Study:
    """Make a study folder that is ready to run.

    Args:
        folder: Where to make it. It must be new or empty.
        preset: The ready-made protocol to start from, such as "study1".
        participants: How many codes to put on the roster.
        seed: The same seed gives the same folder. By default it is random.

    >>> manyarms.new("my-study", "study1", participants=90, seed=1)
    """
    _check_size(participants)
    if seed is not None and not 0 <= seed < 2**63:
        raise ManyarmsError(f"The seed is {seed}. Give a whole number from 0 to 2^63 - 1.")
    files = preset_files(preset, secrets.randbelow(10**9) if seed is None else seed)
    with filling(Path(folder)) as draft:
        (draft / "data").mkdir()
        for name, content in files.items():
            replace_file(draft / name, content)
        draw(draft, participants=participants)
    return Study.open(folder)


def draw(study: Study | Path | str, *, participants: int | None = None) -> Study:
    """Draw the stimuli and assignments again after editing the protocol, keeping the codes.

    Once the study holds data or has cubicles, this only adds codes, and stimuli for added sessions.

    Args:
        study: The staff's study.
        participants: How many codes the roster should have. By default, as many as now.

    >>> manyarms.draw("my-study", participants=120)
    """
    study = to_play(study)
    folder, protocol = study.folder, study.protocol
    roster = study.roster if (folder / ROSTER).exists() else {}
    codes = list(roster)
    if participants is not None:
        _check_size(participants)
        codes = list(dict.fromkeys(codes + draw_codes(participants, protocol.seed)))[:participants]
    if protocol.imported or study.cubicle or not codes:
        raise ManyarmsError(
            f"{folder} has no roster of its own to draw for. Give the staff's study."
        )
    if afresh := not (visible(study.data) or study.allotment):
        roster = {}
        _add_texts(study)
    elif len(codes) < len(roster) + (protocol.sessions == 1):
        raise ManyarmsError(
            f"{folder} holds data or has cubicles, so its stimuli must stay as they are. Add codes "
            "with --participants, or make a new study for a new design."
        )
    (folder / stimuli.STIMULI).mkdir(exist_ok=True)
    seats = assign(protocol, codes)
    seats |= {code: _with_later_sets(seat, seats[code], protocol) for code, seat in roster.items()}
    # Sessions may have been added, for which those on the roster lack stimuli.
    lacking = list(seats.values())[len(roster) if protocol.sessions == 1 else 0 :]
    with replacing(durable=False) as write:
        for path, content in stimuli.draw_own_files(study, lacking):
            path.parent.mkdir(exist_ok=True)
            if afresh or not path.exists():
                write(path, content)
        write(folder / ROSTER, with_staff_columns(roster_table(seats), folder / ROSTER))
        for name, content in stimuli.draw_shared_files(study).items() if afresh else ():
            write(folder / name, content)
    return Study(folder, protocol)


def _with_later_sets(seat: Seat, drawn: Seat, protocol: Protocol) -> Seat:
    """With a set that they have not had for each game that has been added."""
    every = (f"set{number + 1}" for number in range(protocol.reward_sets[0]))
    sets = tuple(dict.fromkeys([*seat.sets, *drawn.sets, *every]))
    return (
        seat if len(seat.sets) >= len(drawn.sets) else seat._replace(sets=sets[: len(drawn.sets)])
    )


def _add_texts(study: Study) -> None:
    """Give each step that has no text the ready-made one of its name, if there is one."""
    texts = {path: text.encode() for task in study.tasks for path, text in task.texts.items()}
    texts[SCREENS] = screens_file(study)
    for file in filter(None, (SCREENS, *map(file_of, study.protocol.every_step))):
        if (file in texts or (TEMPLATES / file).exists()) and not (study.folder / file).exists():
            (study.folder / file).parent.mkdir(exist_ok=True)
            content = texts.get(file) or (TEMPLATES / file).read_bytes()
            replace_file(study.folder / file, content, durable=False)


def imported_protocol(payment: Payment, facts: Imported, *, simulated: bool) -> bytes:
    """For data that were collected elsewhere: nothing in it can be played."""
    settings = {"format": FORMAT, **({"simulated": True} if simulated else {})}
    tables = {"payment": payment.model_dump(), "imported": facts.model_dump(exclude_unset=True)}
    return tomli_w.dumps(settings | tables).encode()
