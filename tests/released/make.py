"""Makes the folders beside this file. It runs only on release f06a17d, whose modules it imports.

Usage: python make.py FOLDER
"""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from random import Random

from sessions.recorder import open_recorder
from sessions.runner import Closed, Session
from sessions.simulated import SimulatedPlayer
from tasks.play import Entry, Response

import manyarms
from sessions.study import Study

SHORT = {
    "study1": {"rounds = 100": "rounds = 20"},
    "horizon-short": {"games = 80": "games = 32", "[4, 8, 12, 20, 30]": "[8, 20]"},
}
IBANS = ["NL91ABNA0417164300", "DE89370400440532013000"]  # widely used specimens


def design(name, preset, participants):
    folder = manyarms.new(name, preset, participants=participants, seed=5).folder
    text = (folder / "protocol.toml").read_text()
    for old, new in SHORT[preset].items():
        text = text.replace(old, new)
    (folder / "protocol.toml").write_text(text)
    return manyarms.draw(folder)


def play(study, code, iban="", stop_after=None):
    class Player(SimulatedPlayer):
        def respond(self, prompt, seconds):
            if sum(len(recorder.record.paid(task)) for task in ("bandit", "horizon")) == stop_after:
                raise Closed
            if iban and isinstance(prompt, Entry) and prompt.item in ("name", "iban"):
                return Response(iban if prompt.item == "iban" else "Test Holder")
            return super().respond(prompt, seconds)

    with open_recorder(study, code) as recorder, suppress(Closed):
        Session(study, recorder, Player(study, code, 1), Random(1)).run()


def rows(table):
    return json.loads(table.to_json(orient="records", double_precision=12, default_handler=str))


def values(name):
    copy = shutil.copytree(name, "scratch")
    found = {"pay": rows(manyarms.pay(copy).astype(str)), "describe": rows(manyarms.describe(copy))}
    for fit in sorted(Path(name).glob("results/fits/*")):
        found[fit.name] = rows(manyarms.Fit.open(fit).parameters)
    if name.startswith("lab"):
        study = Study.open(copy)
        play(study, study.codes[2])
        found["resumed"] = rows(manyarms.pay(copy).astype(str))
    shutil.rmtree(copy)
    return found


os.chdir(sys.argv[1])
for task, preset, model in (
    ("bandit", "study1", "delta"),
    ("horizon", "horizon-short", "horizon-logistic"),
):
    simulated = manyarms.simulate(design("design", preset, 4).folder, to=f"simulated-{task}")
    manyarms.fit(simulated, model, traits=[], exclude=False, warmup=100, draws=30)
    shutil.rmtree("design")
    lab = design(f"lab-{task}", preset, 4)
    play(lab, lab.codes[0], IBANS[0])
    manyarms.bank_file(lab, payer_name="Our Lab", payer_iban=IBANS[1])
    play(lab, lab.codes[1], IBANS[1])
    play(lab, lab.codes[2], stop_after=12)
    table = manyarms.load(simulated)
    manyarms.import_files(getattr(table, task), to=f"imported-{task}")
for lock in [*Path().glob("*/.locks"), *Path().glob("*/.paying.lock")]:
    shutil.rmtree(lock) if lock.is_dir() else lock.unlink()
names = sorted(path.name for path in Path().iterdir() if path.is_dir())
Path("values.json").write_text(json.dumps({name: values(name) for name in names}))
