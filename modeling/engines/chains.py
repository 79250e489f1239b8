"""Run one nutpie chain on a native density, in the background.

nutpie calls the density as a C function, the way it calls a compiled PyMC model. Its Python
callback costs as much again as the whole gradient, and would make the chains share the GIL.

nutpie 0.16 holds every iteration's position and gradient whatever its settings say. So a long chain
runs in segments, to bound its memory. Each starts where the last ended, and warms up again.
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
from manyarms.modeling.engines.callbacks import ChainState, as_struct, compile_callbacks
from manyarms.modeling.engines.driver import Density, require_size
from manyarms.modeling.engines.thinning import Thinning

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ announces 1.0
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

_STATISTICS = ("diverging", "energy", "n_steps", "step_size")
_SEGMENT_VALUES = 7_000_000
"""Iterations × parameters in a segment, at 16 bytes each."""
_SHORTEST_SEGMENT = 4000


class Chain:
    """Starts at once, and runs `length` iterations after warm-up unless it is stopped sooner."""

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
        require_size(density, len(start))
        self._warmup, self._thinning, self._tuning = warmup, thinning, tuning
        self._segment_length = max(_SHORTEST_SEGMENT, _SEGMENT_VALUES // len(start))
        # nutpie records an iteration's statistics after our callback has counted it. Waiting for
        # one more iteration than was asked for ensures that the last draw has them.
        self._rows = thinning.storage_rows(length + 1)
        segments = np.split(
            self._rows, range(self._segment_length, length + 1, self._segment_length)
        )
        self._state = ChainState(
            density,
            position=start.copy(),
            gradient=start.copy(),
            draws=np.empty((self._rows[-1] + 1, len(start)), np.float32),
            # A segment's warm-up goes to the row of its first draw, which then overwrites it.
            rows=np.concatenate([np.pad(rows, (warmup, 0), "edge") for rows in segments]),
            iterations=np.zeros(1, np.int64),
        )
        self._start, self._stopping = start.copy(), Event()
        self._statistics: list[dict[str, np.ndarray]] = []
        self._running = ThreadPoolExecutor(1).submit(self._run, self._model(), segments, seed)

    def _model(self) -> CompiledPyMCModel:
        log_density, store_draw = compile_callbacks(numba.typeof(self._state))
        settings: dict[str, Any] = {field.name: None for field in fields(CompiledPyMCModel)}
        start = self._start
        settings |= {
            "compiled_logp_func": log_density,
            "compiled_expand_func": store_draw,
            "initial_point_func": lambda _: start,
            "user_data": as_struct(self._state),
            "shared_data": {"state": self._state},  # alive for as long as the sampler is
            "n_expanded": 1,
            "shape_info": (["unused"], None, [()]),
            "_n_dim": len(start),
            "_coords": {},
        }
        return CompiledPyMCModel(**settings)

    def _run(self, model: CompiledPyMCModel, segments: list[np.ndarray], seed: int) -> None:
        for index, rows in enumerate(segments):
            self._statistics.append(self._run_segment(model, len(rows), seed + index))
            if self._stopping.is_set():
                return
            self._start[:] = self._state.draws[rows[-1]]

    def _run_segment(
        self, model: CompiledPyMCModel, length: int, seed: int
    ) -> dict[str, np.ndarray]:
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
        """How many are done, counting the warm-up of the first segment only."""
        done = int(self._state.iterations[0])
        segments, rest = divmod(done, self._warmup + self._segment_length)
        after_warmup = segments * self._segment_length + max(rest - self._warmup, 0)
        return min(done, self._warmup) + after_warmup

    def wait_for(self, length: int, seconds: float) -> bool:
        """Wait at most `seconds`, and say whether `length` iterations after warm-up are done."""
        if self.iterations <= self._warmup + length:
            try:
                self._running.result(seconds)
            except TimeoutError:
                pass
            except RuntimeError as error:
                cause = str(error).partition("\n")[0]  # the rest is a backtrace
                raise ManyarmsError(
                    f"The sampler stopped: {cause}. Look for extreme traits or rewards."
                ) from None
        return self.iterations > self._warmup + length

    def stop(self) -> None:
        self._stopping.set()
        self._running.exception()  # waits for the thread, without raising its error

    def positions(self, length: int, columns: int | None = None) -> np.ndarray:
        """The draws kept from the first `length` iterations after warm-up."""
        return self._state.draws[self._rows[self._thinning.kept(length)], :columns]

    def statistics(self, length: int) -> dict[str, np.ndarray]:
        """The sampler's statistics for the draws in `positions`. Stop the chain first."""
        kept = self._thinning.kept(length)
        return {
            name: np.concatenate([segment[name] for segment in self._statistics])[kept]
            for name in _STATISTICS
        }
