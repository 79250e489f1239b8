"""Whatever stops a command, the earlier state stays whole and the command can be run again."""

import io
import shutil
from itertools import count
from pathlib import Path

import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.modeling.fitting import many, solving
from manyarms.modeling.fitting.saved import saved_fits
from manyarms.sessions.cubicles.copying import conflicts
from tests.mishaps import held_open, mishap, watching
from tests.sessions.helpers import (
    IBAN,
    PASSPHRASE,
    bank_file,
    contents,
    edit,
    play,
    record_of,
    transfers,
)

MISHAPS = pytest.mark.parametrize("kind", ["kill", "Ctrl-C", "full disk"])
QUICK = {"warmup": 20, "draws": 20}


@pytest.fixture
def played(fresh):
    study = manyarms.draw(edit(fresh(), "rounds = 100", "rounds = 8"))
    for code in study.codes[:2]:
        play(study, code)
        manyarms.set_account(study, code, "Test Holder", IBAN)
    return study


def at_every_moment(kind, tmp_path, action):
    """Yields after each interrupted attempt, every one from the same start."""
    start = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-start"))
    for moment in count():
        with mishap(kind, moment, tmp_path) as struck:
            action()
        if not struck:
            assert moment > 0
            return
        yield
        shutil.rmtree(tmp_path)
        shutil.copytree(start, tmp_path)


def without_times(folder):
    return {name: content for name, content in contents(folder).items() if "data/" not in name}


@MISHAPS
@pytest.mark.parametrize("name", ["import", "export", "new", "simulate", "cubicle"])
def test_a_new_folder_never_blocks_the_retry(played, tmp_path, kind, name, monkeypatch):
    rounds = manyarms.load(played).bandit
    manyarms.set_pin(played, "4711")
    manyarms.allot(played, ["c1"])
    monkeypatch.setattr("manyarms.tasks.bandit.sets.CANDIDATES_PER_SET", 1)
    make = {
        "import": lambda to: manyarms.import_files(rounds, to),
        "export": lambda to: manyarms.export(played.folder, "bids", to),
        "new": lambda to: manyarms.new(to, participants=2, seed=1),
        "simulate": lambda to: manyarms.simulate(played.folder, "random", to=to, participants=1),
        "cubicle": lambda to: manyarms.cubicle(played, "c1", to),
    }[name]
    make(tmp_path / "whole")
    target, whole = tmp_path / "made", without_times(tmp_path / "whole")
    for _ in at_every_moment(kind, tmp_path, lambda: make(target)):
        if without_times(target) != whole or not (target / "data").exists() and name != "export":
            make(target)
        assert without_times(target) == whole


@MISHAPS
def test_an_interrupted_bank_file_pays_everyone_once_when_run_again(played, tmp_path, kind):
    owed = {code: (record_of(played, code).owed, IBAN) for code in played.codes[:2]}
    for _ in at_every_moment(kind, tmp_path, lambda: bank_file(played)):
        bank_file(played)
        (path,) = tmp_path.rglob("*.xml")
        assert transfers(path) == owed and not any(manyarms.pay(played)["due"])
        assert len(pd.read_csv(played.folder / "paid.csv")) == 2


@MISHAPS
def test_an_interrupted_cancellation_can_be_repeated(played, tmp_path, kind):
    bank_file(played)
    for _ in at_every_moment(kind, tmp_path, lambda: manyarms.cancel_payment(played, "transfer-1")):
        manyarms.cancel_payment(played, "transfer-1")
        assert not list(tmp_path.rglob("*.xml")) and len(transfers(bank_file(played))) == 2


@pytest.mark.parametrize("kind", ["kill", "Ctrl-C"])
def test_an_interrupted_ruling_loses_neither_copy(played, tmp_path, kind):
    code, twin = played.codes[0], manyarms.new(tmp_path / "twin", participants=12, seed=7)
    twin = manyarms.draw(edit(twin, "rounds = 100", "rounds = 8"))
    play(twin, code, seed=2)
    manyarms.merge(played, [twin.folder])
    earnings, other = (
        manyarms.copies(played, code)["earnings"],
        manyarms.copies(played, code)["copy"][1],
    )
    for _ in at_every_moment(kind, tmp_path, lambda: manyarms.settle(played, code, other)):
        found = manyarms.copies(played, code)
        assert sorted(found["earnings"]) == sorted(earnings) and conflicts(played) == [code]
        assert list(manyarms.pay(played)["status"]) == ["finished", "conflict"]
        manyarms.settle(played, code, other if other in set(found["copy"]) else "data")
        assert contents(played.data / code) == contents(twin.data / code) and not conflicts(played)


@MISHAPS
def test_an_interrupted_refit_leaves_a_whole_fit(played, tmp_path, kind, monkeypatch):
    new = manyarms.fit(manyarms.load(played).bandit, "delta", seed=1, **QUICK)
    old = manyarms.fit(played.folder, "delta", **QUICK)
    monkeypatch.setattr(solving, "solve", lambda problem, quiet: new)

    def refit():
        return manyarms.fit(played.folder, "delta", seed=1, **QUICK)

    for _ in at_every_moment(kind, tmp_path, refit):
        saved = {fit.summary["seed"]: fit for fit in saved_fits(manyarms.load(played)).values()}
        assert saved[0].posterior.equals(old.posterior)
        assert saved.get(1, new).posterior.equals(new.posterior)
        refit()
        assert manyarms.Fit.open(played.results / "fits/delta").summary["seed"] == 1


def test_a_table_open_in_excel_costs_neither_the_old_fit_nor_the_new(played, monkeypatch):
    folder, solve, held = played.results / "fits/delta", solving.solve, []
    manyarms.fit(played.folder, "delta", **QUICK)
    before, excel = contents(folder), held_open(folder / "parameters.csv")

    def refit():
        return manyarms.fit(played.folder, "delta", seed=1, **QUICK)

    def opened_meanwhile(problem, quiet):
        held.append(excel.__enter__())
        return solve(problem, quiet)

    monkeypatch.setattr(solving, "solve", opened_meanwhile)
    with held_open(folder / "parameters.csv"), pytest.raises(ManyarmsError, match="Close it"):
        refit()
    assert not held
    with pytest.raises(ManyarmsError, match="parameters.csv is open"):
        refit()
    excel.__exit__(None, None, None)
    assert contents(folder) == before
    refit()
    assert len(held) == 1 and manyarms.Fit.open(folder).summary["seed"] == 1


@pytest.mark.parametrize("name", ["fit", "compare", "recover"])
def test_a_read_only_study_is_refused_before_sampling(played, monkeypatch, command, name):
    def read_only(event, paths):
        if paths[0].is_relative_to(played.folder):
            raise PermissionError(13, "Permission denied", str(paths[0]))

    for module in (solving, many):
        monkeypatch.setattr(module, "solve", None)
    with watching(read_only):
        failed, _, error = command(name, played.folder)
    assert failed and error.startswith(f"Error: {played.results} cannot be written to")


@pytest.mark.parametrize(
    ("file", "arguments"),
    [
        ("results/payments.csv", ["pay", "--sepa", "--payer-name", "Lab", "--payer-iban", IBAN]),
        ("paid.csv", ["pay", "--sepa", "--payer-name", "Lab", "--payer-iban", IBAN]),
        ("paid.csv", ["pay", "--cancel", "by-hand-1"]),
        ("results/bandit_by_participant.csv", ["describe", "--discount", "0.9"]),
        ("results/report.html", ["report", "--discount", "0.9"]),
        ("roster.csv", ["draw", "--participants", "14"]),
    ],
)
def test_an_open_file_is_named_and_nothing_changes(
    played, tmp_path, command, monkeypatch, file, arguments
):
    manyarms.mark_paid(played, played.codes[0])
    name, *options = arguments
    if file.startswith("results"):
        command(name, played.folder)
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSPHRASE}\n" * 2))
    before = contents(tmp_path)
    with held_open(played.folder / file):
        failed, _, error = command(name, played.folder, *options)
    assert failed and f"{Path(file).name} is open" in error and contents(tmp_path) == before
    assert command(name, played.folder, *options)[0] == 0 and contents(tmp_path) != before
