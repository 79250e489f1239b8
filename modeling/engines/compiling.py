"""Compile with numba, keeping the machine code in the user's cache folder.

numba's own `cache=True` writes beside the source, where pip never removes it, and its setting for
another folder would move the cache of the user's other code too.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import caching
from numba.core.ccallback import CFunc
from platformdirs import user_cache_path


@cache
def _folder() -> Path:
    """A folder for each version of the engine: numba sees changes only in a function's file."""
    digest = sha256(numba.__version__.encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    chosen = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    root = Path(chosen, "manyarms") if chosen else user_cache_path("manyarms") / "numba"
    return root / digest.hexdigest()[:16]


class _Locator:
    """Tells numba where the cache is. Not a subclass, as numba's own change names with versions."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._line, self._py_file = function.__code__.co_firstlineno, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_folder())

    def ensure_cache_path(self) -> None:
        _folder().mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return _folder().name

    def get_disambiguator(self) -> str:
        return str(self._line)


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]


class _Cache(caching.FunctionCache):
    """A cache that never raises: if it is damaged, full or unwritable, the code compiles again."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(signature, compiled)


# Without numba's reference counts, taking a view of an array costs nothing.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def compiled(function: Callable[..., Any]) -> Any:
    """Like `numba.njit(cache=True, nogil=True)`, for code that allocates nothing."""
    dispatcher: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def inner(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that only compiled code calls. A way in from Python is slow to compile."""
    options["no_cpython_wrapper"] = True
    return numba.njit(**_OPTIONS, **options)


def cfunc(function: Callable[..., Any], signature: Any) -> Any:
    """Like `numba.cfunc(cache=True)`."""
    callback: Any = CFunc(function, (signature.args, signature.return_type), {}, {})
    callback._cache = _Cache(function)
    callback.compile()
    return callback
