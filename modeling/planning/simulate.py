"""The `simulate` call."""

import shutil
from collections.abc import Mapping
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.disk import filling
from manyarms.errors import ManyarmsError
from manyarms.modeling.fitting.constants import Constants
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.registry import RULES, Model, model_name
from manyarms.modeling.planning.design import Design, steps_played
from manyarms.modeling.planning.recording import Script, record_all
from manyarms.modeling.planning.truth import PUBLISHED, Truth, Values
from manyarms.modeling.tasks.registry import analysis_of, bare_model, task_of
from manyarms.sessions.running.simulated import mark_simulated
from manyarms.sessions.study.fingerprint import file_digests
from manyarms.sessions.study.folder import ROSTER, Study
from manyarms.sessions.study.stimuli import DRAWN_WITH, own_files, require_stimuli
from manyarms.sessions.study.wording import require_sound_texts
from manyarms.table_files import table_bytes

Place = tuple[str, str, int]
"""A task, a participant, and one of their games of it, from 1."""


def simulate(
    study: Path | str,
    model: Model | None = None,
    *,
    constants: Constants | None = None,
    to: Path | str | None = None,
    values: Values = PUBLISHED,
    participants: int | None = None,
    seed: int = 0,
) -> Path:
    """Fill a copy of a study with simulated participants, and return its folder.

    Args:
        study: The study's folder, which is left as it is.
        model: A model, as for `fit`, or "random", "optimal" or "win-stay-lose-shift". The
            study's other tasks are played by the same rule, or by their own main models.
        constants: The model's fixed numbers by name, as docs/models.md lists them. By default they
            come from the protocol, or else from the data.
        to: The copy's folder. By default, STUDY-simulated.
        values: The model's true values: "published", "prior", a fit or its folder, or names and
            values in a mapping or a CSV file.
        participants: How many play. By default, the whole roster.
        seed: The same seed repeats the result.

    >>> copy = manyarms.simulate("my-study", "delta", values={"rate_logit": -1}, to="trial-run")
    """
    original = Study.open(study)
    if original.protocol.imported:
        raise ManyarmsError(
            f"{study} holds imported data, and has no steps to play. Make a study with "
            "`manyarms new`, and simulate it with --values set to a fit of these data."
        )
    if participants is not None and not 1 <= participants <= len(original.codes):
        raise ManyarmsError(f"Give 1 to {len(original.codes)} participants, the roster's size.")
    design, codes = Design.of_study(original), original.codes[:participants]
    model = model_name(model or (values.model if isinstance(values, Fit) else design.main_model))
    design = design.with_constants(constants, [] if model in RULES else [model])
    rng = np.random.default_rng(seed)

    require_sound_texts(original)
    require_stimuli(original)
    # What the models chose, and how quickly. A rule chooses later, game by game.
    chosen: dict[Place, list[int]] = {}
    seconds: dict[Place, list[float]] = {}
    truths: dict[str, float] = {}
    if model not in RULES:
        usual, own = design.usual_models, task_of(model, design.tasks)
        others = {models[0]: PUBLISHED for task, models in usual.items() if task != own}
        for name, source in {model: values, **others}.items():
            plan = design.seated(name, dict(zip(codes, codes, strict=True)), seed)
            population = Truth(plan.family, source).population(plan.games, rng)
            games = plan.played_by(population, rng)[0].games
            for row, person in enumerate(games.person):
                by_game = partial(analysis_of(plan.task).by_game, games, row)
                for number, arms in by_game("choice").items():
                    chosen[plan.task, games.people[person], number] = list(map(int, arms))
                for number, times in by_game("taken").items() if plan.family.timed else ():
                    seconds[plan.task, games.people[person], number] = times
            true = population.reported(plan.family, games)
            prefix = name.removesuffix(bare_model(name))  # TASK:, if the name has it
            truths |= {f"{prefix}{key}": float(value) for key, value in true.items()}

    folder = Path(to or f"{original.folder.resolve()}-simulated")
    with filling(folder) as draft:
        copy = _empty_copy(original, draft)
        if truths:
            table = pd.DataFrame(truths.items(), columns=["name", "value"])
            (draft / "truth.csv").write_bytes(table_bytes(table))
        scripts = partial(_scripts, copy, design.tasks, model, chosen, seconds, rng)
        record_all(copy, codes, scripts, seed)
    return folder


def _scripts(
    study: Study,
    tasks: list[str],
    rule: str,
    chosen: Mapping[Place, list[int]],
    seconds: Mapping[Place, list[float]],
    rng: np.random.Generator,
    code: str,
) -> list[Script]:
    """What one participant will do in each of their sessions."""
    scripts = {each: Script(each, {}, {}) for each in study.session_codes(code)}
    for name in tasks:
        analysis, numbers = analysis_of(name), count(1)
        for seat, task, step in steps_played(study, code, name):
            script = scripts[seat.code]
            for place, game in enumerate(task.schedule(step, seat), 1):
                key = name, code, next(numbers)
                arms = analysis.play(game, chosen.get(key, rule), task, step, rng)
                script.buttons[step.name, place] = game.buttons_of(arms)
                free = (t for t in range(game.rounds) if game.forced_arm(t) is None)
                for taken, t in zip(seconds.get(key, ()), free, strict=False):
                    script.seconds[step.name, place, t] = taken
    return list(scripts.values())


def _empty_copy(study: Study, folder: Path) -> Study:
    """The design alone: no data, results, bank details or cubicle settings."""
    names: tuple[str | Path, ...] = (
        *file_digests(study),
        ROSTER,
        DRAWN_WITH,
        *own_files(study.folder),
        # A single font may lie outside the study.
        *(x for x in map(Path, study.protocol.fonts) if not x.anchor and ".." not in x.parts),
    )
    files = [study.folder / name for name in names]
    for path in filter(Path.exists, files):
        target = folder / path.relative_to(study.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    (folder / "data").mkdir()
    return mark_simulated(folder)
