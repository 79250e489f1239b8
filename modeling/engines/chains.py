"""Run one nutpie chain on a native density, in the background.

nutpie calls the density as a C function, the way it calls a compiled PyMC model. Its Python
callback costs as much again as the whole gradient, and would make the chains share the GIL.
"""

import warnings
from dataclasses import fields
from typing import Any

import numba
import numpy as np

from modeling.engines.driver import Density, Walker, as_struct, callbacks
from tasks.errors import ManyarmsError

with warnings.catch_warnings(action="ignore", category=FutureWarning):  # ArviZ announces 1.0
    import nutpie
    from nutpie.compile_pymc import CompiledPyMCModel

_STATISTICS = ("diverging", "energy", "n_steps", "step_size")


class Chain:
    def __init__(
        self,
        density: Density,
        start: np.ndarray,
        warmup: int,
        draws: int,
        seed: int,
        thin: int = 1,
        **tuning: Any,
    ) -> None:
        self.warmup, self.thin = warmup, thin
        self._trace: Any = None
        positions = np.empty((draws, len(start)), np.float32)
        self._walker = Walker(
            density, start.copy(), start.copy(), positions, np.zeros(1, np.int64), warmup, thin
        )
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
            draws=draws * thin,
            chains=1,
            seed=seed,
            blocking=False,
            progress_bar=False,
            return_raw_trace=True,
            **tuning,
        )

    @property
    def iterations(self) -> int:
        """Warm-up iterations, and then kept draws."""
        done = int(self._walker.iterations[0])
        return min(done, self.warmup) + max(done - self.warmup, 0) // self.thin

    def positions(self, draws: int) -> np.ndarray:
        return self._walker.positions[:draws]

    def wait_for(self, iterations: int, seconds: float) -> bool:
        """Whether the chain has come this far, after waiting a little for it."""
        if self.iterations < iterations and not self._trace:
            try:
                self._trace = self._sampler.wait(timeout=seconds)
            except TimeoutError:
                pass
            except RuntimeError as error:
                raise ManyarmsError(
                    f"The sampler stopped: {error}. Look for extreme traits or rewards."
                ) from None
        return self.iterations >= iterations

    def stop(self) -> None:
        self._trace = self._trace or self._sampler.abort()

    def statistics(self, draws: int) -> dict[str, np.ndarray]:
        """Of each draw after warm-up. Ask once, when the chain has been stopped."""
        _, (table,) = self._trace.get_arrow_trace()
        kept = table.slice(self.warmup, draws * self.thin)
        return {
            name: kept.column(name).to_numpy()[self.thin - 1 :: self.thin] for name in _STATISTICS
        }
