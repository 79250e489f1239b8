"""Run and model explore-exploit experiments. See docs/python.md for a tour."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from manyarms.errors import ManyarmsError as ManyarmsError

if TYPE_CHECKING:  # for editors and type checkers
    from manyarms.cli import main as main
    from manyarms.modeling.comparison.compare import compare as compare
    from manyarms.modeling.comparison.contrast import contrast as contrast
    from manyarms.modeling.comparison.profiles import profiles as profiles
    from manyarms.modeling.data.dataset import Dataset as Dataset
    from manyarms.modeling.data.exports import export as export
    from manyarms.modeling.data.importing import import_files as import_files
    from manyarms.modeling.data.loading import audit as audit
    from manyarms.modeling.data.loading import load as load
    from manyarms.modeling.demo import demo as demo
    from manyarms.modeling.desk.printouts import printout as printout
    from manyarms.modeling.desk.server import desk as desk
    from manyarms.modeling.diagnostics.describe import describe as describe
    from manyarms.modeling.diagnostics.describe import tables as tables
    from manyarms.modeling.diagnostics.description import Measure as Measure
    from manyarms.modeling.fitting.fit import fit as fit
    from manyarms.modeling.fitting.result import Fit as Fit
    from manyarms.modeling.models.arithmetic import largest as largest
    from manyarms.modeling.models.arithmetic import logistic as logistic
    from manyarms.modeling.models.arithmetic import normal_cdf as normal_cdf
    from manyarms.modeling.models.arithmetic import pick as pick
    from manyarms.modeling.models.arithmetic import put as put
    from manyarms.modeling.models.arithmetic import softmax as softmax
    from manyarms.modeling.models.family import Family as Family
    from manyarms.modeling.models.registry import register_model as register_model
    from manyarms.modeling.payments.balances import mark_paid as mark_paid
    from manyarms.modeling.payments.balances import pay as pay
    from manyarms.modeling.payments.bonuses import bonus_list as bonus_list
    from manyarms.modeling.payments.closing import erase as erase
    from manyarms.modeling.payments.closing import purge as purge
    from manyarms.modeling.payments.extras import send_home as send_home
    from manyarms.modeling.payments.extras import top_up as top_up
    from manyarms.modeling.payments.keys import delete_account as delete_account
    from manyarms.modeling.payments.keys import set_account as set_account
    from manyarms.modeling.payments.keys import set_bank_key as set_bank_key
    from manyarms.modeling.payments.transfers import bank_file as bank_file
    from manyarms.modeling.payments.transfers import cancel_payment as cancel_payment
    from manyarms.modeling.planning.power import power as power
    from manyarms.modeling.planning.recover import recover as recover
    from manyarms.modeling.planning.simulate import simulate as simulate
    from manyarms.modeling.planning.stan_program import stan_program as stan_program
    from manyarms.modeling.report.content import Plot as Plot
    from manyarms.modeling.report.content import Table as Table
    from manyarms.modeling.report.content import Text as Text
    from manyarms.modeling.report.report import figures as figures
    from manyarms.modeling.report.report import report as report
    from manyarms.modeling.results import Results as Results
    from manyarms.modeling.tasks.analysis import Analysis as Analysis
    from manyarms.modeling.tasks.registry import register_analysis as register_analysis
    from manyarms.sessions.cubicles.monitor import counts as counts
    from manyarms.sessions.cubicles.monitor import monitor as monitor
    from manyarms.sessions.cubicles.seating import allot as allot
    from manyarms.sessions.cubicles.seating import cubicle as cubicle
    from manyarms.sessions.cubicles.seating import merge as merge
    from manyarms.sessions.cubicles.seating import move as move
    from manyarms.sessions.cubicles.seating import set_pin as set_pin
    from manyarms.sessions.cubicles.settling import copies as copies
    from manyarms.sessions.cubicles.settling import settle as settle
    from manyarms.sessions.desk.room import order as order
    from manyarms.sessions.desk.shortcuts import shortcuts as shortcuts
    from manyarms.sessions.desk.sittings import attendance as attendance
    from manyarms.sessions.desk.sittings import forget_id as forget_id
    from manyarms.sessions.desk.sittings import mark_attendance as mark_attendance
    from manyarms.sessions.desk.sittings import open_sitting as open_sitting
    from manyarms.sessions.desk.sittings import seat as seat
    from manyarms.sessions.running.launch import run as run
    from manyarms.sessions.running.preflight import check as check
    from manyarms.sessions.study.creation import draw as draw
    from manyarms.sessions.study.creation import new as new
    from manyarms.sessions.study.fingerprint import amend as amend
    from manyarms.sessions.web.server import serve as serve
    from manyarms.tasks.display.screen import ScreenContext as ScreenContext
    from manyarms.tasks.display.screen import TurnScreen as TurnScreen
    from manyarms.tasks.display.shapes import Bitmap as Bitmap
    from manyarms.tasks.display.shapes import Box as Box
    from manyarms.tasks.display.shapes import Label as Label
    from manyarms.tasks.game import Turn as Turn
    from manyarms.tasks.game_step import GameStep as GameStep
    from manyarms.tasks.python_step import StepRecorder as StepRecorder
    from manyarms.tasks.registry import load_plugin as load_plugin
    from manyarms.tasks.registry import register_task as register_task
    from manyarms.tasks.schedule import Game as Game
    from manyarms.tasks.task import Task as Task

# Names load on first use, so a lab session never imports the modelling libraries, nor the reverse.
_NAMES = {
    "manyarms.cli": "main",
    "manyarms.sessions.study.creation": "new draw",
    "manyarms.sessions.running.preflight": "check",
    "manyarms.sessions.running.launch": "run",
    "manyarms.sessions.web.server": "serve",
    "manyarms.modeling.payments.bonuses": "bonus_list",
    "manyarms.sessions.cubicles.monitor": "counts monitor",
    "manyarms.modeling.desk.server": "desk",
    "manyarms.modeling.desk.printouts": "printout",
    "manyarms.modeling.payments.extras": "send_home top_up",
    "manyarms.sessions.desk.sittings": "attendance forget_id mark_attendance open_sitting seat",
    "manyarms.sessions.desk.room": "order",
    "manyarms.sessions.desk.shortcuts": "shortcuts",
    "manyarms.sessions.study.fingerprint": "amend",
    "manyarms.sessions.cubicles.seating": "allot cubicle merge move set_pin",
    "manyarms.sessions.cubicles.settling": "copies settle",
    "manyarms.modeling.data.dataset": "Dataset",
    "manyarms.modeling.data.loading": "audit load",
    "manyarms.modeling.data.importing": "import_files",
    "manyarms.modeling.payments.balances": "mark_paid pay",
    "manyarms.modeling.payments.closing": "erase purge",
    "manyarms.modeling.payments.keys": "delete_account set_account set_bank_key",
    "manyarms.modeling.payments.transfers": "bank_file cancel_payment",
    "manyarms.modeling.data.exports": "export",
    "manyarms.modeling.diagnostics.describe": "describe tables",
    "manyarms.modeling.report.report": "figures report",
    "manyarms.modeling.results": "Results",
    "manyarms.modeling.fitting.result": "Fit",
    "manyarms.modeling.fitting.fit": "fit",
    "manyarms.modeling.models.family": "Family",
    "manyarms.modeling.models.registry": "register_model",
    "manyarms.modeling.models.arithmetic": "largest logistic normal_cdf pick put softmax",
    "manyarms.modeling.planning.stan_program": "stan_program",
    "manyarms.modeling.comparison.compare": "compare",
    "manyarms.modeling.comparison.contrast": "contrast",
    "manyarms.modeling.comparison.profiles": "profiles",
    "manyarms.modeling.planning.simulate": "simulate",
    "manyarms.modeling.planning.recover": "recover",
    "manyarms.modeling.planning.power": "power",
    "manyarms.modeling.demo": "demo",
    "manyarms.tasks.game_step": "GameStep",
    "manyarms.tasks.task": "Task",
    "manyarms.tasks.schedule": "Game",
    "manyarms.tasks.game": "Turn",
    "manyarms.tasks.registry": "load_plugin register_task",
    "manyarms.tasks.python_step": "StepRecorder",
    "manyarms.tasks.display.screen": "ScreenContext TurnScreen",
    "manyarms.tasks.display.shapes": "Bitmap Box Label",
    "manyarms.modeling.tasks.analysis": "Analysis",
    "manyarms.modeling.tasks.registry": "register_analysis",
    "manyarms.modeling.diagnostics.description": "Measure",
    "manyarms.modeling.report.content": "Plot Table Text",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = ["ManyarmsError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'manyarms' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
