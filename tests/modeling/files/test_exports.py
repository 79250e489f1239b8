import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from shutil import which

import pandas as pd
import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.modeling.data.exports import FORMATS
from manyarms.sessions.study.creation import draw
from tests.sessions.helpers import IBAN, edit, files_holding, play


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """Two people who played both tasks, one of whom typed an account number into an answer."""
    study = manyarms.new(tmp_path_factory.mktemp("both") / "s", "study1", participants=2, seed=1)
    bomb = 'kind = "bomb"'
    study = draw(edit(study, bomb, f'kind = "horizon"\ngames = 80\n\n[[steps]]\n{bomb}'))
    manyarms.set_bank_key(study, "four plain words here")
    for code in study.codes:
        play(study, code)
        manyarms.set_account(study, code, "Test Holder", IBAN)
    data = manyarms.load(study.folder)
    return replace(data, participants=data.participants.assign(remark=["=1+1\tok", f"pay {IBAN}"]))


@pytest.mark.parametrize("format", FORMATS)
def test_no_export_holds_bank_details_or_overwrites(both, tmp_path, format):
    manyarms.export(both, format, to=tmp_path)
    assert not files_holding(tmp_path, IBAN) + files_holding(tmp_path, "Test Holder")
    with pytest.raises(ManyarmsError, match="already in use"):
        manyarms.export(both, format, to=tmp_path)


def test_the_tidy_table_has_a_codebook_and_can_be_read_again(both, tmp_path):
    manyarms.export(both, "csv", to=tmp_path)
    table, codebook = (
        pd.read_csv(tmp_path / n, low_memory=False) for n in ("trials.csv", "codebook.csv")
    )
    assert list(codebook["column"]) == list(table)
    assert "not the validated" in codebook.set_index("column").at["SSR", "description"]
    assert set(table["remark"].dropna()) == {"'=1+1\tok"}
    again = manyarms.load(tmp_path / "trials.csv")
    pd.testing.assert_frame_equal(again.horizon, both.horizon)
    pd.testing.assert_frame_equal(again.bandit[list(both.bandit)], both.bandit)
    assert again.arms["bandit"].means_in(again.bandit)[0].tolist() == [65, 50, 35]
    traits = list(both.traits)
    pd.testing.assert_frame_equal(again.participants[traits], both.participants[traits])


def test_bids_passes_the_official_validator(both, tmp_path):
    manyarms.export(both, "bids", to=tmp_path)
    validator = which("bids-validator-deno", path=Path(sys.executable).parent)
    result = subprocess.run([validator, tmp_path, "--json"], capture_output=True, text=True)
    issues = json.loads(result.stdout)["issues"]["issues"]
    # Authors, a licence and the institution are for the researcher to add.
    left_to_add = {
        "NO_AUTHORS",
        "TOO_FEW_AUTHORS",
        "JSON_KEY_RECOMMENDED",
        "SIDECAR_KEY_RECOMMENDED",
    }
    assert [issue for issue in issues if issue["code"] not in left_to_add] == []
    assert result.returncode == 0
    assert len(list(tmp_path.glob("sub-*/beh/*.tsv"))) == 8


def test_bids_labels_never_merge_two_people(tmp_path):
    frame = pd.DataFrame({"participant": ["a-1", "A1"], "arm": [1, 2], "reward": [60, 40]})
    manyarms.export(frame, "bids", to=tmp_path)
    people = pd.read_csv(tmp_path / "participants.tsv", sep="\t")
    assert people.iloc[:, :2].to_numpy().tolist() == [["sub-1", "A1"], ["sub-2", "a-1"]]


def test_psych_ds_describes_every_column(both, tmp_path):
    manyarms.export(both, "Psych-DS", to=tmp_path)
    about = json.loads((tmp_path / "dataset_description.json").read_bytes())
    tables = [pd.read_csv(path) for path in tmp_path.glob("data/*-*_data.csv")]
    assert (about["@type"], len(tables)) == ("Dataset", 3)
    assert {v["name"] for v in about["variableMeasured"]} == {n for table in tables for n in table}


def test_hbayesdm_tables_hold_the_choices(both, tmp_path, command):
    assert command("export", both.folder, "--format", "hbayesdm", "--to", tmp_path)[0] == 0
    bandit, horizon = (pd.read_csv(tmp_path / n, sep="\t") for n in ("bandit.txt", "horizon.txt"))
    assert list(bandit) == list(horizon)[:5] == ["subjID", "choice", "gain", "loss", "outcome"]
    assert list(horizon["choice"]) == list(both.horizon["side"] + 1)
    kept = ["participant", "round", "arm", "reward"]
    pd.testing.assert_frame_equal(
        manyarms.load(tmp_path / "bandit.txt").bandit[kept], both.bandit[kept]
    )
