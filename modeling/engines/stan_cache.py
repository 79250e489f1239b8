"""Delete the runs in PyStan's cache, which hold each participant's estimates."""

import sys
from pathlib import Path

from platformdirs import user_cache_path

from manyarms.errors import ManyarmsError


def forget_runs() -> None:
    """Delete this user's cached runs, and keep the compiled programs.

    Fits now keep their runs in memory, but manyarms 0.1 left them here. A run's file does not say
    whose it is, so all go.
    """
    # On a Mac, PyStan ignores XDG_CACHE_HOME and platformdirs may not.
    root = Path.home() / "Library" / "Caches" if sys.platform == "darwin" else user_cache_path()
    for run in root.glob("httpstan/*/models/*/fits/*"):
        try:
            run.unlink(missing_ok=True)
        except OSError as error:
            raise ManyarmsError(
                f"Stan's cached run {run} could not be deleted ({error.strerror}). "
                "Delete it yourself, or get permission to, and run the command again."
            ) from None
