"""Editing a study as a researcher would, and playing it with scripted answers."""

from contextlib import suppress
from random import Random

from sessions.recorder import open_recorder
from sessions.records import read_record
from sessions.runner import Closed, Session
from sessions.simulated import SimulatedPlayer
from sessions.study import Study
from tasks.bandit.rules import BanditTurn
from tasks.play import Entry, Response

IBAN = "NL91ABNA0417164300"  # a widely used specimen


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
        self.script, self.prompts = script or (lambda prompt: None), []

    def respond(self, prompt, seconds):
        self.prompts.append(prompt)
        return self.script(prompt) or super().respond(prompt, seconds)


def play(study, code, script=None, seed=1, **options):
    """Returns the prompts that were shown."""
    player = Scripted(study, code, script, seed)
    with open_recorder(study, code, durable=False, **options) as recorder, suppress(Closed):
        Session(study, recorder, player, Random(seed)).run()
    return player.prompts


def at_round(played, exception=Closed):
    def script(prompt):
        if isinstance(prompt, BanditTurn) and not prompt.practice and len(prompt.history) == played:
            raise exception

    return script


def gives_account(prompt):
    if isinstance(prompt, Entry) and prompt.item in ("name", "iban"):
        return Response({"name": "Test Holder", "iban": IBAN}[prompt.item])
    return None


def record_of(study, code):
    return read_record(study.data / code)


def answers_of(study, code):
    """Every row but the events, without the clock readings."""
    tables = record_of(study, code).tables
    clocks = {"time": None, "elapsed": None}
    return {
        name: [row | clocks for row in rows] for name, rows in tables.items() if name != "events"
    }


def files_holding(folder, text):
    return [p for p in folder.rglob("*") if p.is_file() and text.encode() in p.read_bytes()]
