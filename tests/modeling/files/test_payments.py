import json
import shutil
from decimal import Decimal
from importlib.resources import files
from xml.etree import ElementTree

import pytest
import xmlschema

import manyarms
from manyarms import ManyarmsError
from modeling.payments import bank_file, cancel_payment, mark_paid, sepa
from sessions.bank import BankDetails, purge, store_details
from sessions.simulated import mark_simulated
from tests.sessions.helpers import IBAN, at_round, edit, files_holding, play, record_of

PAYER = {"payer_name": "Lab & Co", "payer_iban": "DE89 3704 0044 0532 0130 00"}


@pytest.fixture
def lab(fresh):
    """Its first code has finished, and the second stopped after five rounds."""
    study = fresh()
    for code, script in zip(study.codes, (None, at_round(5)), strict=False):
        play(study, code, script)
        store_details(study, code, BankDetails("=Zoë <O'Neil>", IBAN))
    return study


def transfers(path):
    payments = ElementTree.parse(path).findall(".//{*}CdtTrfTxInf")
    return {
        p.findtext(".//{*}Ustrd").split()[0]: Decimal(p.findtext(".//{*}InstdAmt"))
        for p in payments
    }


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
    path = bank_file(lab, **PAYER, schema=schema)
    xmlschema.validate(path, str(files("sepaxml") / "schemas" / f"{schema}.xsd"))
    assert transfers(path) == earned(lab, 0)
    assert ElementTree.parse(path).findtext(".//{*}DbtrAgt//{*}Id") == "NOTPROVIDED"
    assert "'=Zoë" in path.with_suffix(".csv").read_text(encoding="utf-8")
    manyarms.pay(lab.folder)
    assert all(lab.private in file.parents for file in files_holding(lab.folder, IBAN))
    purge(lab)
    assert not files_holding(lab.folder, IBAN)
    assert manyarms.pay(lab.folder)["due"][0] == 0


def test_no_one_is_paid_twice(lab, command):
    options = ["--sepa", "--payer-name", "Lab", "--payer-iban", PAYER["payer_iban"]]
    assert command("pay", lab.folder, *options)[0] == 0
    shutil.rmtree(lab.results)
    code, _, error = command("pay", lab.folder, *options)
    assert code == 1 and "No one is due" in error
    so_far = transfers(bank_file(lab, **PAYER, unfinished=True))
    assert so_far == earned(lab, 1)
    late = lab.codes[1]
    play(lab, late)
    assert transfers(bank_file(lab, **PAYER)) == {late: earned(lab, 1)[late] - so_far[late]}
    (lab.folder / "paid.csv").unlink()
    with pytest.raises(ManyarmsError, match="could be paid twice"):
        bank_file(lab, **PAYER)


def test_cash_stays_out_of_the_bank_file_and_a_batch_can_be_cancelled(lab):
    mark_paid(lab, lab.codes[0].lower())
    with pytest.raises(ManyarmsError, match="paid already"):
        mark_paid(lab, lab.codes[0])
    path = bank_file(lab, **PAYER, payer_bic="COBADEFFXXX", unfinished=True)
    assert transfers(path) == earned(lab, 1)
    cancel_payment(lab, "transfer-1")
    assert not path.exists()
    with pytest.raises(ManyarmsError, match="no payment left"):
        cancel_payment(lab, "transfer-1")
    assert transfers(bank_file(lab, **PAYER, unfinished=True)) == earned(lab, 1)


def test_a_code_in_conflict_is_held_back(lab):
    (lab.folder / "conflicts" / lab.codes[0] / "copy-1").mkdir(parents=True)
    assert transfers(bank_file(lab, **PAYER, unfinished=True)) == earned(lab, 1)


def test_refusals_pay_no_one(lab, fresh):
    with pytest.raises(ManyarmsError, match="not a valid IBAN"):
        bank_file(lab, payer_name="Lab", payer_iban="DE88370400440532013000")
    assert not (lab.folder / "paid.csv").exists()
    with pytest.raises(ManyarmsError, match="simulated data never"):
        bank_file(mark_simulated(fresh(name="simulated")), **PAYER)
