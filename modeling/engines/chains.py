"""Run one nutpie chain on a native density, in the background.

nutpie calls the density as a C function, the way it calls a compiled PyMC model. Its Python
callback costs as much again as the whole gradient, and would make the chains share the GIL.

nutpie 0.16 holds every iteration's position and gradient whatever its settings say. So a long chain
runs in legs, each of which warms up afresh where the one before ended.
"""

import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from threading import Event
from typing import Any

import numba
import numpy as np

from manyarms.errors import ManyarmsError
from manyarms.modeling.engines.driver import Density, Walker, as_struct, callbacks
from manyarms.modeling.engines.thinning import Thinning

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ announces 1.0
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

_STATISTICS = ("diverging", "energy", "n_steps", "step_size")
_LEG_VALUES = 7_000_000
"""Iterations × parameters in a leg, at 16 bytes each."""
_SHORTEST_LEG = 4000


class Chain:
    def __init__(
        self,
        density: Density,
        start: np.ndarray,
        warmup: int,
        length: int,
        thinning: Thinning,
        seed: int,
        **tuning: Any,
    ) -> None:
        self._warmup, self._thinning, self._tuning = warmup, thinning, tuning
        self._leg = max(_SHORTEST_LEG, _LEG_VALUES // len(start))
        # One more than asked for, so that the last draw's statistics are stored too.
        self._rows = thinning.rows(length + 1)
        legs = np.split(self._rows, range(self._leg, length + 1, self._leg))
        self._walker = Walker(
            density,
            start.copy(),
            start.copy(),
            np.empty((self._rows[-1] + 1, len(start)), np.float32),
            np.concatenate([np.pad(rows, (warmup, 0), "edge") for rows in legs]),
            np.zeros(1, np.int64),
        )
        self._start, self._stopping = start.copy(), Event()
        self._statistics: list[dict[str, np.ndarray]] = []
        self._running = ThreadPoolExecutor(1).submit(self._run, self._model(), legs, seed)

    def _model(self) -> CompiledPyMCModel:
        log_density, keep = callbacks(numba.typeof(self._walker))
        settings: dict[str, Any] = {field.name: None for field in fields(CompiledPyMCModel)}
        start = self._start
        settings |= {
            "compiled_logp_func": log_density,
            "compiled_expand_func": keep,
            "initial_point_func": lambda _: start,
            "user_data": as_struct(self._walker),
            "shared_data": {"state": self._walker},  # alive for as long as the sampler is
            "n_expanded": 1,
            "shape_info": (["unused"], None, [()]),
            "_n_dim": len(start),
            "_coords": {},
        }
        return CompiledPyMCModel(**settings)

    def _run(self, model: CompiledPyMCModel, legs: list[np.ndarray], seed: int) -> None:
        for nth, rows in enumerate(legs):
            self._statistics.append(self._run_leg(model, len(rows), seed + nth))
            if self._stopping.is_set():
                return
            self._start[:] = self._walker.positions[rows[-1]]

    def _run_leg(self, model: CompiledPyMCModel, length: int, seed: int) -> dict[str, np.ndarray]:
        sampler = nutpie.sample(
            model,
            tune=self._warmup,
            draws=length,
            chains=1,
            seed=seed,
            blocking=False,
            progress_bar=False,
            return_raw_trace=True,
            **self._tuning,
        )
        trace: Any = None
        while trace is None:
            with suppress(TimeoutError):
                trace = sampler.abort() if self._stopping.is_set() else sampler.wait(timeout=0.05)
        _, (table,) = trace.get_arrow_trace()
        return {name: table.column(name).to_numpy()[self._warmup :].copy() for name in _STATISTICS}

    @property
    def iterations(self) -> int:
        """So far, counting the first warm-up but not the later ones."""
        done = int(self._walker.iterations[0])
        legs, rest = divmod(done, self._warmup + self._leg)
        return min(done, self._warmup) + legs * self._leg + max(rest - self._warmup, 0)

    def wait_for(self, length: int, seconds: float) -> bool:
        """Whether the chain has come this far past warm-up, after waiting a little for it."""
        if self.iterations <= self._warmup + length:
            try:
                self._running.result(seconds)
            except TimeoutError:
                pass
            except RuntimeError as error:
                raise ManyarmsError(
                    f"The sampler stopped: {error}. Look for extreme traits or rewards."
                ) from None
        return self.iterations > self._warmup + length

    def stop(self) -> None:
        self._stopping.set()
        self._running.exception()

    def positions(self, length: int, columns: int | None = None) -> np.ndarray:
        """The draws kept from the first `length` iterations after warm-up."""
        return self._walker.positions[self._rows[self._thinning.kept(length)], :columns]

    def statistics(self, length: int) -> dict[str, np.ndarray]:
        """Of the same draws as `positions`, once the chain has been stopped."""
        kept = self._thinning.kept(length)
        return {
            name: np.concatenate([leg[name] for leg in self._statistics])[kept]
            for name in _STATISTICS
        }
