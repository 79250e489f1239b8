"""Run and model explore-exploit experiments. See docs/python.md for a tour."""

import sys
from importlib import import_module
from typing import Any

from tasks.errors import ManyarmsError as ManyarmsError

# Names load on first use, so a lab session never imports the modelling libraries, nor the reverse.
_HOMES = {
    "new": "sessions.creation",
    "check": "sessions.preflight",
    "run": "sessions.launch",
    "monitor": "sessions.monitor",
    "Dataset": "modeling.dataset",
    "load": "modeling.loading",
    "import_files": "modeling.importing",
    "pay": "modeling.payments",
    "export": "modeling.exports",
    "describe": "modeling.diagnostics",
    "tables": "modeling.diagnostics",
    "figures": "modeling.report",
    "report": "modeling.report",
    "fit": "modeling.fitting.fit",
    "stan_program": "modeling.fitting.fit",
    "Fit": "modeling.fitting.result",
    "Results": "modeling.results",
    "compare": "modeling.comparison.compare",
    "contrast": "modeling.comparison.contrast",
    "profiles": "modeling.comparison.profiles",
    "simulate": "modeling.planning.simulate",
    "recover": "modeling.planning.recover",
    "power": "modeling.planning.power",
    "demo": "modeling.demo",
}
__all__ = ["ManyarmsError", "main", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'manyarms' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def main() -> None:
    """Run the `manyarms` command."""
    import typer

    from modeling.commands import describing, files, models, planning
    from sessions import commands

    app = typer.Typer(
        help="Run and model explore-exploit experiments.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in (commands, files, describing, models, planning):
        app.add_typer(module.app)
    try:
        app(prog_name="manyarms")
    except ManyarmsError as error:
        problem = str(error)
    except OSError as error:
        problem = f"{error}. Check the path, its permissions and the free disk space."
    print(f"Error: {problem}", file=sys.stderr)
    sys.exit(1)


if __name__ == "__main__":
    main()
