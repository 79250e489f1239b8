"""Folders that release f06a17d stored open whole, with the values that it gave."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.modeling.fitting.saved import saved_fits
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.study.folder import Study
from tests.sessions.helpers import (
    IBAN,
    OTHER_IBAN,
    PASSPHRASE,
    bank_file,
    contents,
    copy_now,
    files_holding,
    iban_of,
    play,
    transfers,
)

RELEASED = Path(__file__).parents[2] / "released"
VALUES = json.loads((RELEASED / "values.json").read_text(encoding="utf-8"))


@pytest.fixture
def released(tmp_path):
    return lambda name: Study.open(shutil.copytree(RELEASED / name, tmp_path / name))


def assert_has(table, rows):
    expected = pd.DataFrame(rows)
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False, rtol=1e-9)


@pytest.mark.parametrize("name", ["lab-bandit", "lab-horizon"])
def test_the_same_seed_draws_the_same_stimuli_and_roster(released, name):
    study = released(name)
    before = contents(study.folder / "stimuli"), study.roster
    for part in ("data", "stimuli"):
        shutil.rmtree(study.folder / part)
    again = manyarms.draw(study.folder)
    assert (contents(study.folder / "stimuli"), again.roster) == before


@pytest.mark.parametrize("name", VALUES)
def test_a_folder_pays_and_describes_as_it_did(released, name, caplog):
    study = released(name)
    assert_has(manyarms.pay(study).astype(str), VALUES[name]["pay"])
    expected = pd.DataFrame(VALUES[name]["describe"]).set_index(["group", "measure"])["value"]
    if name == "imported-bandit":  # nothing said which arm was best, and the release guessed
        expected[expected.index.get_level_values("measure").str.startswith("hit_rate")] = None
    found = manyarms.describe(study.folder).set_index(["group", "measure"])["value"]
    pd.testing.assert_series_equal(found[expected.index], expected.astype(float), rtol=1e-9)
    assert "changed" not in caplog.text


@pytest.mark.parametrize(("task", "model"), [("bandit", "delta"), ("horizon", "horizon-logistic")])
def test_a_fit_opens_and_is_reported_as_current(released, task, model):
    study = released(f"simulated-{task}")
    fit = manyarms.Fit.open(study.results / "fits" / model)
    assert_has(fit.parameters, VALUES[f"simulated-{task}"][model])
    assert fit.population().tau.shape[0] == 60
    assert saved_fits(manyarms.load(study))[model].summary["current"]
    assert model in manyarms.report(study.folder).read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["lab-bandit", "lab-horizon"])
def test_a_half_played_session_resumes_to_the_same_total(released, name):
    study = released(name)
    before = contents(study.data / study.codes[2])
    manyarms.set_bank_key(study, PASSPHRASE)
    require_playable(study)
    play(study, study.codes[2])
    assert_has(manyarms.pay(study).astype(str), VALUES[name]["resumed"])
    after = contents(study.data / study.codes[2])
    assert all(after[file].startswith(content) for file, content in before.items())


def test_readable_accounts_and_bank_files_are_taken_over_without_loss(released, tmp_path):
    study = released("lab-bandit")
    paid, due = study.codes[:2]
    unsent = (study.folder / "private/transfers/transfer-1.xml").read_bytes()
    for needs_key in (bank_file, manyarms.purge):
        with pytest.raises(ManyarmsError, match="manyarms bank-key"):
            needs_key(study)
    manyarms.set_bank_key(study, PASSPHRASE)
    assert (
        not files_holding(study.folder, "Test Holder") and not (study.folder / "private").exists()
    )
    (moved,) = (tmp_path / "home").rglob("*.xml")
    assert moved.read_bytes() == unsent and iban_of(study, paid) == IBAN
    assert {code: iban for code, (_, iban) in transfers(bank_file(study)).items()} == {
        due: OTHER_IBAN
    }
    manyarms.purge(study)
    assert not files_holding(tmp_path, "Test Holder")


def test_accounts_in_the_bank_folder_or_stranded_on_a_cubicle_are_taken_over(released, tmp_path):
    staff, bank = released("lab-bandit"), tmp_path / "bank"
    handed_in, stranded = staff.codes[:2]
    pc = shutil.copytree(staff.folder, tmp_path / "c1", ignore=shutil.ignore_patterns("transfers"))
    (pc / "cubicle.toml").write_text(f"name = 'c1'\nfingerprint = ''\nshared = '{staff.folder}'")
    (pc / f"private/details/{handed_in}.json").unlink()
    (staff.folder / f"private/details/{stranded}.json").unlink()
    (staff.folder / "lab.toml").write_text(f"bank_folder = '{bank}'")
    with pytest.raises(ManyarmsError, match="cannot be reached"):
        manyarms.set_bank_key(staff, PASSPHRASE)
    (staff.folder / "private/details").rename(bank)
    manyarms.set_bank_key(staff, PASSPHRASE)
    copy_now(Study.open(pc))
    assert [iban_of(staff, code) for code in (handed_in, stranded)] == [IBAN, OTHER_IBAN]
    assert not list(bank.iterdir()) and not files_holding(pc, "Test Holder")
