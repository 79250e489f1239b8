"""Editing a study as a researcher would, and playing it with scripted answers."""

import csv
import io
from contextlib import ExitStack, suppress
from decimal import Decimal
from random import Random
from xml.etree import ElementTree

import manyarms
from manyarms.sessions.bank.accounts import account_file, open_account
from manyarms.sessions.bank.sealing import unlock
from manyarms.sessions.running.recorder import open_recorder
from manyarms.sessions.running.records import read_record
from manyarms.sessions.running.runner import Closed, Dismissed, Session
from manyarms.sessions.running.simulated import SimulatedPlayer
from manyarms.sessions.running.station import Station
from manyarms.sessions.study.folder import Study
from manyarms.tasks.game import Turn
from manyarms.tasks.prompts import Entry, Response

IBAN = "NL91ABNA0417164300"  # a widely used specimen
OTHER_IBAN = "DE89370400440532013000"  # and another
PASSPHRASE = "four plain words here"
PAYER = {"payer_name": "Lab & Co", "payer_iban": "DE89 3704 0044 0532 0130 00"}


def edit(study, old, new, file="protocol.toml"):
    path = study.folder / file
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
    return Study.open(study.folder)


class Scripted(SimulatedPlayer):
    """`script(prompt)` may give a Response, raise, or give None to leave it to the simulation."""

    def __init__(self, study, code, script=None, seed=1):
        super().__init__(study, code, seed)
        self.paused_at = None
        self.script, self.prompts = script or (lambda prompt: None), []

    def respond(self, prompt, seconds):
        self.prompts.append(prompt)
        self.flipped(self.time)
        return self.script(prompt) or super().respond(prompt, seconds)


def play(study, code, script=None, seed=1, sender=None, **options):
    """Returns the prompts that were shown."""
    player = Scripted(study, code, script, seed)
    with open_recorder(study, code, durable=False, **options) as recorder, suppress(Closed):
        Session(study, recorder, player, Random(seed), sender).run()
    return player.prompts


def is_bandit(prompt):
    return isinstance(prompt, Turn) and prompt.task == "bandit"


def at_round(played, exception=Closed):
    def script(prompt):
        if is_bandit(prompt) and not prompt.practice and len(prompt.history) == played:
            raise exception

    return script


def gives_account(prompt, iban=IBAN):
    if isinstance(prompt, Entry) and prompt.item in ("name", "iban"):
        return Response({"name": "Test Holder", "iban": iban}[prompt.item])
    return None


def bandit_games(study, code):
    """The paid game of each bandit step."""
    bandit = study.task("bandit")
    return [game for step in bandit.setup.steps for game in bandit.schedule(step, study.seat(code))]


def horizon_trials(study, code, step="horizon"):
    horizon = study.task("horizon")
    return horizon.trials(horizon.step(step), study.seat(code))


def record_of(study, code):
    return read_record(study.data / code)


def answers_of(study, code):
    """Every row but the events and onsets, without the clock readings."""
    tables = record_of(study, code).tables
    clocks = {"time": None, "elapsed": None}
    return {
        name: [row | clocks for row in rows]
        for name, rows in tables.items()
        if name not in ("events", "onsets")
    }


def files_holding(folder, text):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]


def code_of(cubicle):
    return cubicle.own_codes[0]


def sit(cubicle, code, script=None, seed=1):
    """Play as `run` does, without copying meanwhile. `script` also gets the station."""
    station = Station(cubicle, pilot=False)
    with ExitStack() as sitting, suppress(Closed, Dismissed):
        recorder = station.admit(code, sitting)
        recorder.durable, code = False, recorder.record.code
        player = Scripted(cubicle, code, lambda prompt: script and script(prompt, station), seed)
        if not station.may_begin(recorder, player):
            return player.prompts
        session = Session(cubicle, recorder, player, Random(seed))
        station.sitting, station.state = (session, player), "playing"
        session.run()
    return player.prompts


def copy_now(cubicle):
    link = Station(cubicle, pilot=False).link
    link.exchange()
    assert not link.problem


def contents(folder):
    files = [p for p in folder.rglob("*") if p.is_file()]
    names = {p: p.relative_to(folder).as_posix() for p in files}
    return {name: p.read_bytes() for p, name in names.items() if "/." not in f"/{name}"}


def saved_by_excel(content, separator=";"):
    """With that separator and its decimal mark, no trailing noughts, and Windows line ends."""

    def cell(text):
        number = text.replace(".", "", 1).isdecimal()
        return (
            f"{float(text):.15g}".replace(".", "," if separator == ";" else ".") if number else text
        )

    text, saved = content.decode("utf-8-sig"), io.StringIO()
    rows = csv.reader(text.splitlines(), delimiter=";" if text.startswith("time;") else ",")
    csv.writer(saved, delimiter=separator).writerows([map(cell, row) for row in rows])
    return saved.getvalue().encode("utf-8-sig")


def iban_of(study, code):
    path = account_file(study, code)
    return path and open_account(path, code, unlock(study, PASSPHRASE)).iban


def bank_file(study, **options):
    return manyarms.bank_file(study, **PAYER | {"passphrase": PASSPHRASE} | options)


def transfers(path):
    """Each code's amount and account, as the bank would read them; with sessions, as KDW472.1."""
    return {
        p.findtext(".//{*}Ustrd").replace(" session ", ".").split()[0]: (
            Decimal(p.findtext(".//{*}InstdAmt")),
            p.findtext(".//{*}IBAN"),
        )
        for p in ElementTree.parse(path).findall(".//{*}CdtTrfTxInf")
    }
