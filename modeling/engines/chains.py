"""Run chains side by side, each in a thread that holds no Python lock.

An iteration is one Hamiltonian transition of every parameter, then each person's own jumps.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numba
import numpy as np

from manyarms.modeling.engines.compiling import compiled
from manyarms.modeling.engines.driver import Density, require_size
from manyarms.modeling.engines.hamiltonian import Point, Transition, transition
from manyarms.modeling.engines.jumps import Room, jump
from manyarms.modeling.engines.tuning import TARGET_ACCEPT, Tuning

_STATISTICS = np.dtype(list(Transition.__annotations__.items()), align=True)


class Chain(NamedTuple):
    density: Density
    points: tuple[Point, Point, Point]
    """The first is where the chain is."""
    room: Room
    step_size: np.ndarray
    """In an array of one, like the next two, so that compiled code can share it."""
    iterations: np.ndarray
    stopped: np.ndarray
    rows: np.ndarray
    """The row of `draws` and `statistics` that each iteration goes to."""
    draws: np.ndarray
    statistics: np.ndarray

    @classmethod
    def of(cls, density: Density, start: np.ndarray, step_size: float, rows: np.ndarray) -> "Chain":
        require_size(density, len(start))
        return cls(
            density,
            (Point.at(start), Point.at(start), Point.at(start)),
            Room.of(len(start)),
            np.full(1, step_size),
            np.zeros(1, np.int64),
            np.zeros(1, bool),
            rows,
            np.empty((rows[-1] + 1, len(start)), np.float32),
            np.empty(rows[-1] + 1, _STATISTICS),
        )


@compiled
def _advance(chain: Chain, tuning: Tuning, length: int, adapting: bool, seed: int) -> None:
    np.random.seed(seed)  # numba's generator, of which each thread has its own
    position = chain.points[0].position
    while chain.iterations[0] < length and not chain.stopped[0]:
        iteration = chain.iterations[0]
        # Trajectories of one length could return to their start every time.
        typical = min(tuning.duration / chain.step_size[0], tuning.most_steps)
        count = math.ceil(typical * np.random.uniform(0.5, 1.5))
        step = chain.step_size[0] * np.random.uniform(0.75, 1.25)
        moved = transition(
            chain.density, tuning.metric, chain.points, step, count, tuning.first_cell
        )
        if tuning.jumps:
            tries = math.ceil(count * tuning.jumps)
            jump(chain.density, tuning.mixtures, tuning.pinned, position, chain.room, tries)
        if adapting:
            chain.step_size[0] *= math.exp((moved.acceptance - TARGET_ACCEPT) * 6 / (iteration + 6))
        row = chain.rows[iteration]
        for k in range(len(position)):
            chain.draws[row, k] = position[k]
        kept = chain.statistics[row]
        kept.acceptance, kept.diverging, kept.energy = moved[:3]
        kept.n_steps, kept.step_size, kept.culprit = moved[3:]
        chain.iterations[0] += 1


def advance(
    chains: Sequence[Chain],
    tuning: Tuning,
    length: int,
    adapting: bool,
    rng: np.random.Generator,
    report: Callable[[int], object],
    before: int = 0,
) -> None:
    """Run each chain up to this many iterations. Report the slowest's, plus those `before`."""
    jobs = [(chain, tuning, length, adapting, int(rng.integers(2**32))) for chain in chains]
    # Compiled here, where Ctrl+C can reach it.
    run = _advance.compile(tuple(map(numba.typeof, jobs[0])))
    with ThreadPoolExecutor(len(chains)) as threads:
        try:
            running = [threads.submit(run, *job) for job in jobs]
            while wait(running, 0.1).not_done:
                report(before + min(int(chain.iterations[0]) for chain in chains))
        except BaseException:
            for chain in chains:
                chain.stopped[0] = True
            raise
    for each in running:
        each.result()
    report(before + length)
