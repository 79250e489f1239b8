"""Run and model explore-exploit experiments. See docs/python.md for a tour."""

import sys
from importlib import import_module
from io import TextIOWrapper
from typing import TYPE_CHECKING, Any

from tasks.errors import ManyarmsError as ManyarmsError

if TYPE_CHECKING:  # for editors and type checkers
    from modeling.comparison.compare import compare as compare
    from modeling.comparison.contrast import contrast as contrast
    from modeling.comparison.profiles import profiles as profiles
    from modeling.dataset import Dataset as Dataset
    from modeling.demo import demo as demo
    from modeling.diagnostics import describe as describe
    from modeling.diagnostics import tables as tables
    from modeling.exports import export as export
    from modeling.fitting.fit import fit as fit
    from modeling.fitting.fit import stan_program as stan_program
    from modeling.fitting.result import Fit as Fit
    from modeling.importing import import_files as import_files
    from modeling.loading import audit as audit
    from modeling.loading import load as load
    from modeling.payments.balances import mark_paid as mark_paid
    from modeling.payments.balances import pay as pay
    from modeling.payments.closing import erase as erase
    from modeling.payments.closing import purge as purge
    from modeling.payments.keys import delete_account as delete_account
    from modeling.payments.keys import set_account as set_account
    from modeling.payments.keys import set_bank_key as set_bank_key
    from modeling.payments.transfers import bank_file as bank_file
    from modeling.payments.transfers import cancel_payment as cancel_payment
    from modeling.planning.power import power as power
    from modeling.planning.recover import recover as recover
    from modeling.planning.simulate import simulate as simulate
    from modeling.report import figures as figures
    from modeling.report import report as report
    from modeling.results import Results as Results
    from sessions.creation import draw as draw
    from sessions.creation import new as new
    from sessions.cubicles import allot as allot
    from sessions.cubicles import cubicle as cubicle
    from sessions.cubicles import merge as merge
    from sessions.cubicles import move as move
    from sessions.cubicles import set_pin as set_pin
    from sessions.fingerprint import amend as amend
    from sessions.launch import run as run
    from sessions.monitor import monitor as monitor
    from sessions.preflight import check as check
    from sessions.settling import copies as copies
    from sessions.settling import settle as settle

# Names load on first use, so a lab session never imports the modelling libraries, nor the reverse.
_NAMES = {
    "sessions.creation": "new draw",
    "sessions.preflight": "check",
    "sessions.launch": "run",
    "sessions.monitor": "monitor",
    "sessions.fingerprint": "amend",
    "sessions.cubicles": "allot cubicle merge move set_pin",
    "sessions.settling": "copies settle",
    "modeling.dataset": "Dataset",
    "modeling.loading": "audit load",
    "modeling.importing": "import_files",
    "modeling.payments.balances": "mark_paid pay",
    "modeling.payments.closing": "erase purge",
    "modeling.payments.keys": "delete_account set_account set_bank_key",
    "modeling.payments.transfers": "bank_file cancel_payment",
    "modeling.exports": "export",
    "modeling.diagnostics": "describe tables",
    "modeling.report": "figures report",
    "modeling.results": "Results",
    "modeling.fitting.result": "Fit",
    "modeling.fitting.fit": "fit stan_program",
    "modeling.comparison.compare": "compare",
    "modeling.comparison.contrast": "contrast",
    "modeling.comparison.profiles": "profiles",
    "modeling.planning.simulate": "simulate",
    "modeling.planning.recover": "recover",
    "modeling.planning.power": "power",
    "modeling.demo": "demo",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = ["ManyarmsError", "main", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'manyarms' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


def main() -> None:
    """Run the `manyarms` command."""
    import typer

    from modeling.commands import describing, files, models, money, planning
    from sessions import commands
    from tasks.errors import explained

    # A pipe on Windows would otherwise be cp1252, which lacks characters such as χ.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app = typer.Typer(
        help="Run and model explore-exploit experiments.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )

    def show_version(asked: bool) -> None:
        if asked:
            from importlib.metadata import version

            print(f"manyarms {version('manyarms')}")
            raise typer.Exit

    asks = typer.Option(False, "--version", help="Show the version.", callback=show_version)

    @app.callback()
    def options(version: bool = asks) -> None: ...

    panels = {
        money: "Money",
        files: "Data",
        describing: "Data",
        models: "Models",
        planning: "Simulation",
    }
    for module, panel in panels.items():
        for command in module.app.registered_commands:
            command.rich_help_panel = panel
    for module in (commands, *panels):
        app.add_typer(module.app)
    try:
        app(prog_name="manyarms")
    except (ManyarmsError, OSError) as error:
        print(f"Error: {explained(error)}", file=sys.stderr)
        sys.exit(1)


if __name__ == "__main__":
    main()
