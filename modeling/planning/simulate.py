"""The `simulate` call."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from manyarms.disk import filling
from manyarms.errors import ManyarmsError
from manyarms.modeling.fitting.result import Fit
from manyarms.modeling.models.catalogue import COMPARED, family_of
from manyarms.modeling.planning import players
from manyarms.modeling.planning.design import Design
from manyarms.modeling.planning.truth import PUBLISHED, Truth, Values
from manyarms.progress import progress
from manyarms.sessions.running.simulated import mark_simulated, play_simulated
from manyarms.sessions.study.fingerprint import file_digests
from manyarms.sessions.study.folder import ROSTER, Study
from manyarms.sessions.study.stimuli import schedule_path
from manyarms.tables import table_bytes


def simulate(
    study: Path | str,
    model: str | None = None,
    *,
    to: Path | str | None = None,
    values: Values = PUBLISHED,
    participants: int | None = None,
    seed: int = 0,
) -> Path:
    """Fill a copy of a study with simulated participants, and return its folder.

    `model` is any model's name, or "random", "optimal" or "win-stay-lose-shift". `values` is
    "published", "prior", a fit or its folder, or names and values in a mapping or a CSV file.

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
    model = model or (values.model if isinstance(values, Fit) else design.main_model)
    rng = np.random.default_rng(seed)

    choices: dict[tuple[str, str], list[np.ndarray]] = {}
    truths: dict[str, float] = {}
    if model not in players.RULES:
        task = family_of(model).task
        design.require(task)
        others = {COMPARED[other][0]: PUBLISHED for other in design.tasks if other != task}
        for name, source in {model: values, **others}.items():
            blank = design.seated(name, dict(zip(codes, codes, strict=True)), seed)
            population = Truth(blank.family, source).population(blank.games.traits, rng)
            games = blank.played_by(population, rng)[0]
            for who, length, row in zip(
                games.person, games.lengths, games.seen["choice"], strict=True
            ):
                choices.setdefault((blank.family.task, games.people[who]), []).append(
                    row[:length].astype(int)
                )
            truths |= {
                k: float(x) for k, x in population.by_name(blank.family, games.traits).items()
            }

    folder, protocol = Path(to or f"{original.folder.resolve()}-simulated"), original.protocol
    with filling(folder) as draft, progress("Simulating", len(codes), "participants") as bar:
        copy = _empty_copy(original, draft)
        if truths:
            table = pd.DataFrame(truths.items(), columns=["name", "value"])
            (draft / "truth.csv").write_bytes(table_bytes(table))
        for code in codes:
            arms = choices.get(("bandit", code)) or [
                players.bandit_arms(model, game.rewards, protocol, rng)
                for game in copy.bandit_games(code)
            ]
            sides = None
            if protocol.horizon:
                rule = choices.get(("horizon", code), [model])[0]
                rule = rule if isinstance(rule, str) else rule.tolist()
                sides = players.horizon_sides(
                    rule, copy.horizon_schedule(code), protocol.horizon.sd, rng
                )
            play_simulated(
                copy, code, seed=seed, bandit_arms=[a.tolist() for a in arms], horizon_sides=sides
            )
            bar.update()
    return folder


def _empty_copy(study: Study, folder: Path) -> Study:
    """The design alone: no data, results, bank details or cubicle settings."""
    files = [study.folder / name for name in (*file_digests(study), ROSTER)]
    files += [schedule_path(study.folder, code) for code in study.codes]
    for path in filter(Path.exists, files):
        target = folder / path.relative_to(study.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    (folder / "data").mkdir()
    return mark_simulated(folder)
