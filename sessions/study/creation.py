"""Making a study folder, and drawing its stimuli and roster from the seed."""

import secrets
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from manyarms.disk import filling, replace_file, replacing, visible
from manyarms.errors import ManyarmsError
from manyarms.sessions.study import stimuli
from manyarms.sessions.study.folder import PROTOCOL, ROSTER, Study
from manyarms.sessions.study.materials import SCREENS, TEMPLATES, file_of
from manyarms.sessions.study.payoff import Payment
from manyarms.sessions.study.presets import preset_text
from manyarms.sessions.study.protocol import FORMAT, Imported
from manyarms.sessions.study.roster import (
    MAX_PARTICIPANTS,
    assign,
    draw_codes,
    roster_table,
    with_staff_columns,
)
from manyarms.tasks.bandit.design import BanditStep
from manyarms.tasks.bandit.sets import likeness


def _begin(folder: Path, protocol: str) -> Study:
    (folder / "data").mkdir()
    replace_file(folder / PROTOCOL, protocol.encode())
    return Study.open(folder)


def _check_size(participants: int) -> None:
    if not 1 <= participants <= MAX_PARTICIPANTS:
        raise ManyarmsError(f"Give 1 to {MAX_PARTICIPANTS} participants, not {participants}.")


def new(
    folder: Path | str, preset: str = "bandit", *, participants: int = 60, seed: int | None = None
) -> Study:
    """Make a study folder that is ready to run. The same seed gives the same folder.

    >>> manyarms.new("my-study", "study1", participants=90, seed=1)
    """
    _check_size(participants)
    if seed is not None and not 0 <= seed < 2**63:
        raise ManyarmsError(f"The seed is {seed}. Give a whole number from 0 to 2^63 - 1.")
    text = preset_text(preset, secrets.randbelow(10**9) if seed is None else seed)
    with filling(Path(folder)) as draft:
        draw(_begin(draft, text), participants=participants)
    return Study.open(folder)


def draw(study: Study | Path | str, *, participants: int | None = None) -> Study:
    """Draw the stimuli and assignments again after editing the protocol, keeping the codes.

    Once the study holds data or has cubicles, this only adds codes, up to `participants`.

    >>> manyarms.draw("my-study", participants=120)
    """
    study = Study.open(study)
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
    elif len(codes) <= len(roster):
        raise ManyarmsError(
            f"{folder} holds data or has cubicles, so its stimuli must stay as they are. Add codes "
            "with --participants, or make a new study for a new design."
        )
    (folder / "stimuli").mkdir(exist_ok=True)
    with replacing(durable=False) as write:
        for path, content in stimuli.draw_schedules(folder, protocol, codes[len(roster) :]):
            write(path, content)
        table = roster_table(assign(protocol, codes) | roster)
        write(folder / ROSTER, with_staff_columns(table, folder / ROSTER))
        for name, content in stimuli.draw_stimuli(protocol).items() if afresh else ():
            write(folder / name, content)
    return Study(folder, protocol)


def _add_texts(study: Study) -> None:
    """Give each step that has no text the ready-made one of its name, if there is one."""
    for file in filter(None, (SCREENS, *map(file_of, study.protocol.steps))):
        if (TEMPLATES / file).exists() and not (study.folder / file).exists():
            (study.folder / file).parent.mkdir(exist_ok=True)
            replace_file(study.folder / file, (TEMPLATES / file).read_bytes(), durable=False)


def set_likeness(study: Study) -> pd.DataFrame:
    """What optimal play earns and does on each stimulus set."""
    lengths = [n for step in study.protocol.steps_of(BanditStep) for n in step.lengths]
    return likeness(study.protocol.bandit, study.stimuli, lengths)


def new_imported(
    folder: Path, *, payment: Payment, task: Imported, sets: Mapping[str, np.ndarray] | None = None
) -> Study:
    """Fill an empty folder for data that were collected elsewhere: nothing in it can be played."""
    settings = {
        "format": FORMAT,
        "payment": payment.model_dump(exclude_none=True),
        "imported": task.model_dump(),
    }
    study = _begin(folder, tomli_w.dumps(settings))
    if sets:
        (folder / "stimuli").mkdir()
        replace_file(folder / stimuli.SETS, stimuli.sets_file(sets))
    return study
