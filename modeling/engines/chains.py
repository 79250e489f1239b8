"""Run one nutpie chain on a native density, in the background.

nutpie calls the density as a C function, the way it calls a compiled PyMC model. Its Python
callback costs as much again as the whole gradient, and would make the chains share the GIL.
"""

from dataclasses import fields
from typing import Any

import numba
import numpy as np
import nutpie
from nutpie.compile_pymc import CompiledPyMCModel

from modeling.engines.driver import Density, Walker, as_struct, callbacks

class Chain:
    def __init__(
        self, density: Density, start: np.ndarray, warmup: int, draws: int, seed: int, **tuning: Any
    ) -> None:
        self.warmup = warmup
        positions = np.empty((warmup + draws, len(start)), np.float32)
        self._walker = Walker(density, start.copy(), start.copy(), positions, np.zeros(1, np.int64))
        log_density, keep = callbacks(numba.typeof(self._walker))
        settings: dict[str, Any] = {field.name: None for field in fields(CompiledPyMCModel)}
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
        self._sampler = nutpie.sample(
            CompiledPyMCModel(**settings),
            tune=warmup,
            draws=draws,
            chains=1,
            seed=seed,
            blocking=False,
            progress_bar=False,
            return_raw_trace=True,
            **tuning,
        )

    @property
    def iterations(self) -> int:
        return int(self._walker.filled[0])

    def positions(self, draws: int) -> np.ndarray:
        return self._walker.positions[self.warmup : self.warmup + draws]

    def stop(self) -> dict[str, np.ndarray]:
        """End the chain, and return its statistics for each draw after warm-up."""
        _, (table,) = self._sampler.abort().get_arrow_trace()
        names = ("diverging", "energy", "logp", "n_steps", "step_size", "depth")
        return {name: table.column(name).to_numpy() for name in names}
