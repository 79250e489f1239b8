import io
import json
import shutil
from decimal import Decimal
from importlib.resources import files
from xml.etree import ElementTree

import pytest
import xmlschema

import manyarms
from manyarms import ManyarmsError, cancel_payment, mark_paid, purge
from manyarms.modeling.payments import sepa
from manyarms.sessions.running.simulated import mark_simulated
from tests.sessions import helpers
from tests.sessions.helpers import (
    IBAN,
    PASSPHRASE,
    PAYER,
    at_round,
    bank_file,
    edit,
    files_holding,
    play,
    record_of,
    saved_by_excel,
)


@pytest.fixture
def lab(fresh):
    """Its first code has finished, and the second stopped after five rounds."""
    study = fresh()
    for code, script in zip(study.codes, (None, at_round(5)), strict=False):
        play(study, code, script)
        manyarms.set_account(study, code, "=Zoë <O'Neil>", IBAN)
    return study


def transfers(path):
    return {code: amount for code, (amount, _) in helpers.transfers(path).items()}


def earned(study, *places):
    return {study.codes[n]: record_of(study, study.codes[n]).earnings.total for n in places}


def test_study_1_totals_500_02(study1, command):
    assert manyarms.pay(study1)["total"].sum() == Decimal("500.02")
    rows = json.loads(command("pay", study1, "--json")[1])
    assert (len(rows), rows[0]["participant"], rows[0]["total"]) == (89, "23NGLETTAV", 5.72)


def test_unfinished_sessions_are_listed_apart_at_the_terms_they_were_shown(lab, command):
    edit(lab, "1500", "3000")
    table = manyarms.pay(lab.folder)
    assert list(table["status"]) == ["finished", "unfinished"]
    for clicks, total in zip(table["bandit_points"], table["total"], strict=True):
        assert total * 100 == 100 + (clicks + 14) // 15
    finished, unfinished = command("pay", lab.folder)[1].split("Unfinished")
    assert lab.codes[0] in finished and lab.codes[1] in unfinished
    assert str(table["total"][1]) in (lab.results / "payments.csv").read_text(encoding="utf-8")


def test_an_empty_study_owes_nothing(fresh, command):
    assert json.loads(command("pay", fresh().folder, "--json")[1]) == []


@pytest.mark.parametrize("schema", sepa.SCHEMAS)
def test_the_bank_file_is_valid_and_private(lab, schema):
    path = bank_file(lab, schema=schema)
    xmlschema.validate(path, str(files("sepaxml") / "schemas" / f"{schema}.xsd"))
    assert transfers(path) == earned(lab, 0)
    assert ElementTree.parse(path).findtext(".//{*}DbtrAgt//{*}Id") == "NOTPROVIDED"
    assert "'=Zoë" in path.with_suffix(".csv").read_text(encoding="utf-8")
    manyarms.pay(lab.folder)
    assert not files_holding(lab.folder, IBAN) and not path.is_relative_to(lab.folder)
    purge(lab)
    assert not files_holding(lab.folder.parent, IBAN)
    assert manyarms.pay(lab.folder)["due"][0] == 0


def test_no_one_is_paid_twice(lab, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{PASSPHRASE}\n" * 2))
    options = ["--sepa", "--payer-name", "Lab", "--payer-iban", PAYER["payer_iban"]]
    assert command("pay", lab.folder, *options)[0] == 0
    shutil.rmtree(lab.results)
    code, _, error = command("pay", lab.folder, *options)
    assert code == 1 and "No one is due" in error
    so_far = transfers(bank_file(lab, unfinished=True))
    assert so_far == earned(lab, 1)
    late = lab.codes[1]
    play(lab, late)
    assert transfers(bank_file(lab)) == {late: earned(lab, 1)[late] - so_far[late]}
    (lab.folder / "paid.csv").unlink()
    with pytest.raises(ManyarmsError, match="could be paid twice"):
        bank_file(lab)


def test_cash_stays_out_of_the_bank_file_and_a_batch_can_be_cancelled(lab):
    mark_paid(lab, lab.codes[0].lower())
    with pytest.raises(ManyarmsError, match="paid already"):
        mark_paid(lab, lab.codes[0])
    path = bank_file(lab, payer_bic="COBADEFFXXX", unfinished=True)
    assert transfers(path) == earned(lab, 1)
    cancel_payment(lab, "transfer-1")
    assert not path.exists()
    with pytest.raises(ManyarmsError, match="no payment left"):
        cancel_payment(lab, "transfer-1")
    assert transfers(bank_file(lab, unfinished=True)) == earned(lab, 1)


def test_a_code_in_conflict_is_held_back(lab, fresh):
    twin = fresh(name="twin")
    play(twin, lab.codes[0], seed=2)
    manyarms.merge(lab, [twin.folder])
    with pytest.raises(ManyarmsError, match="settle"):
        mark_paid(lab, lab.codes[0])
    assert transfers(bank_file(lab, unfinished=True)) == earned(lab, 1)


def test_refusals_pay_no_one(lab, fresh):
    with pytest.raises(ManyarmsError, match="not a valid IBAN"):
        bank_file(lab, payer_iban="DE88370400440532013000")
    with pytest.raises(ManyarmsError, match="not the passphrase"):
        bank_file(lab, passphrase="some other words")
    with pytest.raises(ManyarmsError, match="inside a study"):
        bank_file(lab, to=lab.results)
    assert not (lab.folder / "paid.csv").exists()
    with pytest.raises(ManyarmsError, match="simulated data never"):
        bank_file(mark_simulated(fresh(name="simulated")))


def test_a_payment_that_came_back_leaves_the_others_their_file(lab):
    path = bank_file(lab, unfinished=True)
    cancel_payment(lab, "transfer-1", [lab.codes[1].lower()])
    assert transfers(path) == earned(lab, 0, 1)
    assert transfers(bank_file(lab, unfinished=True)) == earned(lab, 1)


def test_changing_the_decimals_rewrites_no_payment(study1, tmp_path):
    study = manyarms.load(shutil.copytree(study1, tmp_path / "copy"))
    mark_paid(study.folder, "23NGLETTAV")
    history = (study.folder / "paid.csv").read_bytes()
    edit(study, "decimals = 2", "decimals = 0")
    mark_paid(study.folder, study.participants.index[1])
    assert (study.folder / "paid.csv").read_bytes().startswith(history) and b",5.72," in history
    assert str(manyarms.pay(study.folder)["paid"][0]) == "5.72"


def test_a_ledger_saved_by_a_spreadsheet_still_stops_a_second_payment(lab):
    bank_file(lab)
    path, code = lab.folder / "paid.csv", lab.codes[0]
    path.write_bytes(
        saved_by_excel(path.read_bytes().replace(code.encode(), code.lower().encode()))
    )
    assert transfers(bank_file(lab, unfinished=True)) == earned(lab, 1)
    assert list(manyarms.pay(lab)["due"]) == [0, 0]


def test_the_total_on_screen_is_paid_even_if_rows_are_lost_afterwards(lab, caplog):
    code, shown = lab.codes[0], earned(lab, 0)
    path = lab.data / code / f"{code}_bandit.csv"
    path.write_bytes(saved_by_excel(b"".join(path.read_bytes().splitlines(keepends=True)[:21])))
    assert earned(lab, 0) != shown == transfers(bank_file(lab))
    manyarms.load(lab)
    assert "Rows were lost or edited" in caplog.text


ABROAD = ["AL47212110090000000235698741", "MD24AG000225100013104168", "ME25505000012345678951"]
ABROAD += ["MK07250120000058984", "RS35260005601001611379", "CH9300762011623852957"]
ABROAD += ["GB29NWBK60161331926819"]  # all are the IBAN registry's specimens


@pytest.mark.parametrize("schema", sepa.SCHEMAS)
def test_every_sepa_country_is_paid_and_those_outside_the_eea_get_the_address(
    fresh, schema, caplog
):
    study = fresh()
    for code, iban in zip(study.codes, [IBAN, *ABROAD], strict=False):
        play(study, code, at_round(1))
        manyarms.set_account(study, code, "Test Holder", iban)
    options = {"unfinished": True, "schema": schema}
    assert list(transfers(bank_file(study, **options))) == study.codes[:1]
    assert "--payer-street" in caplog.text
    with pytest.raises(ManyarmsError, match="--payer-postcode"):
        bank_file(study, payer_address={"street": "Straße 1", "town": "Köln"}, **options)
    address = {"street": "Straße 1", "postcode": "50667", "town": "Köln"}
    path = bank_file(study, payer_address=address, **options)
    assert {iban for _, iban in helpers.transfers(path).values()} == set(ABROAD)
    written = ElementTree.parse(path).find(".//{*}Dbtr/{*}PstlAdr")
    assert [part.text for part in written] == ["Strasse 1", "50667", "Koln", "DE"]


def test_end_to_end_ids_differ_between_long_codes_and_between_studies(fresh):
    references = []
    for name in ("one", "two"):
        study = fresh(name=name)
        for n, code in enumerate(study.codes[:2]):
            study = edit(study, code, f"{'A' * 38}_{n}", "roster.csv")
            play(study, study.codes[n], at_round(1))
            manyarms.set_account(study, study.codes[n], "Test Holder", IBAN)
        found = ElementTree.parse(bank_file(study, unfinished=True)).findall(".//{*}EndToEndId")
        references += [reference.text for reference in found]
    assert len(set(references)) == 4
