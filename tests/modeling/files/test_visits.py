"""A participant who comes twice: at the PC, between cubicles, and when they are paid."""

import json
import re
from collections import Counter
from decimal import Decimal
from xml.etree import ElementTree

import pytest

import manyarms
from manyarms import ManyarmsError
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.cubicles.monitor import overview
from manyarms.sessions.running.runner import Receipt, Resumption, WrapUp
from manyarms.sessions.study.fingerprint import assignment_digest
from manyarms.sessions.study.wording import untranslated
from manyarms.table_files import read_table
from manyarms.tasks.prompts import Pages, Response
from tests.sessions.helpers import (
    IBAN,
    OTHER_IBAN,
    at_round,
    bank_file,
    code_of,
    copy_now,
    edit,
    gives_account,
    is_bandit,
    record_of,
    saved_by_excel,
    sit,
    transfers,
)

SKIPS = "when.session2.skip = true\n"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: None)
    monkeypatch.setattr("sepaxml.validation.try_valid_xml", lambda xml, schema: None)


@pytest.fixture
def twice(fresh):
    def make(details=""):
        study = edit(fresh(), "practice_rounds = 10\nrounds = 100", "rounds = 8")
        study = edit(study, "[[steps]]", '[[steps]]\nkind = "consent"\n[[steps]]')
        bank = f'kind = "payment_details"\n{details}[[steps]]\nkind = "earnings"'
        study = edit(study, "[payment]", "sessions = 2\n[payment]")
        return manyarms.draw(edit(study, 'kind = "earnings"', bank))

    return make


def visit(study, code, iban=IBAN, script=lambda prompt: None):
    return sit(study, code, lambda p, _: script(p) or iban and gives_account(p, iban) or None)


def total(prompts):
    return Decimal(next(p for p in prompts if isinstance(p, Receipt)).total.removeprefix("EUR "))


def turns_back(prompt):
    return Response(False) if isinstance(prompt, Resumption) else None


def test_a_code_goes_to_its_next_session_and_never_by_accident(twice):
    study = twice()
    code = study.codes[0]
    assert not any(isinstance(prompt, Resumption) for prompt in visit(study, code))
    (asked,) = visit(study, code, script=turns_back)
    ended = record_of(study, code).tables["events"][-1]["time"][:16].replace("T", " ")
    assert "Session 2 of 2" in asked.text and f"{code} ended on {ended}" in asked.text
    assert not (study.data / f"{code}.2").exists()
    shown = visit(study, code, script=at_round(3))
    shown += (resumed := visit(study, code))
    assert "session 2 of 2" in resumed[0].text and "after 3 rounds" in resumed[0].text
    assert record_of(study, f"{code}.2").rounds == 8 and f"{code}.2" not in repr(shown)
    with pytest.raises(ManyarmsError, match=f"{code} has finished all 2 sessions"):
        visit(study, code)


def test_declining_a_later_session_keeps_the_first(twice):
    study = twice()
    code = study.codes[0]
    earned = total(visit(study, code))
    shown = visit(study, code, script=lambda p: Response(1) if isinstance(p, Pages) else None)
    assert "earlier answers and earnings are kept" in shown[-1].text
    assert [path.name for path in study.data.iterdir()] == [code]
    assert list(manyarms.pay(study)["due"]) == [earned]


@pytest.mark.parametrize("offline", [False, True])
def test_the_second_session_is_played_on_another_pc(twice, lab, command, offline):
    staff, first, second = lab(twice(SKIPS), offline=offline)
    code = code_of(first)

    def exchange():
        if offline:
            return manyarms.merge(staff, [first.folder, second.folder])
        return copy_now(first), copy_now(second)

    earned = [total(visit(first, code))]
    exchange()
    assert f"{code} session 2 is next, in c2" in command("move", staff.folder, code, "--to=c2")[1]
    exchange()
    earned.append(total(shown := visit(second, code)))
    assert "Session 2 of 2" in shown[0].text
    exchange()
    assert not conflicts(staff) and overview(staff).count("1 finished, 0 unfinished") == 2
    assert transfers(bank_file(staff)) == {f"{code}.{n}": (earned[n - 1], IBAN) for n in (1, 2)}
    with pytest.raises(ManyarmsError, match="nothing to move"):
        manyarms.move(staff, code, "c1")


def test_a_pc_that_missed_the_first_session_says_so_and_a_merge_tells_it(twice, lab):
    staff, first, second = lab(twice(), offline=True)
    code = code_of(first)
    manyarms.move(staff, code, "c2")
    manyarms.merge(staff, [second.folder])
    visit(second, code)
    (asked,) = visit(first, code, script=turns_back)
    assert "Session 1 of 2" in asked.text and "taken part before" in asked.text
    manyarms.merge(staff, [second.folder])
    manyarms.move(staff, code, "c1")  # it never heard that the code had left
    manyarms.merge(staff, [first.folder])
    assert "Session 2 of 2" in visit(first, code)[0].text


def test_a_first_session_played_twice_is_settled_and_lends_no_account(twice, lab, command, caplog):
    staff, first, second = lab(twice(SKIPS), offline=True)
    code = code_of(first)
    manyarms.move(staff, code, "c2")
    manyarms.merge(staff, [second.folder])
    earned = [total(visit(second, code)), total(visit(second, code))]
    visit(first, code, OTHER_IBAN)
    merged = manyarms.merge(staff, [second.folder, first.folder])
    assert list(merged["session"]) == [1, 2, 1] and set(merged["participant"]) == {code}
    with pytest.raises(ManyarmsError, match="No one is due"):
        bank_file(staff)
    assert f"another of their sessions is settled: {code} session 2" in caplog.text
    assert list(manyarms.copies(staff, code)["session"]) == [1, 1, 2]
    assert f"{code} session 1 is paid" in command("settle", staff.folder, code, "--use=c2")[1]
    assert transfers(bank_file(staff)) == {f"{code}.{n}": (earned[n - 1], IBAN) for n in (1, 2)}


def test_a_session_begun_after_a_rival_copy_is_a_rival_too(twice, lab):
    staff, first, second = lab(twice(), offline=True)
    code = code_of(first)
    manyarms.move(staff, code, "c2")
    manyarms.merge(staff, [second.folder])
    visit(second, code)
    visit(first, code, OTHER_IBAN)
    visit(first, code, script=at_round(3))
    manyarms.merge(staff, [second.folder, first.folder])
    with pytest.raises(ManyarmsError, match=f"Give {code}.1 or {code}.2"):
        manyarms.settle(staff, code, "c2")
    manyarms.settle(staff, f"{code}.1", "c2")
    manyarms.settle(staff, f"{code}.2", "none")
    manyarms.merge(staff, [second.folder])
    assert "Session 2 of 2" in visit(second, code)[0].text and not conflicts(staff)


def test_a_study_without_the_new_phrases_is_warned_only_if_it_needs_them(fresh):
    study = fresh()
    path = study.folder / "text/screens.toml"
    path.write_text(re.sub(r"(?s)\[visit\].*?(?=\[terms\])", "", path.read_text("utf-8")), "utf-8")
    assert not untranslated(study)
    study = manyarms.draw(edit(study, "[payment]", "sessions = 2\n[payment]"))
    assert untranslated(study) == ["[visit]"]
    visit(study, study.codes[0])
    assert "Session 2 of 2" in visit(study, study.codes[0], script=turns_back)[0].text


def test_a_moved_codes_first_session_is_restored_after_excel(twice, lab):
    staff, first, second = lab(twice())
    code = code_of(first)
    visit(first, code)
    copy_now(first)
    manyarms.move(staff, code, "c2")
    path = staff.data / code / f"{code}_bandit.csv"
    path.write_bytes(saved_by_excel(b"".join(path.read_bytes().splitlines(True)[:4])))
    copy_now(first)
    assert not conflicts(staff) and record_of(staff, code).rounds == 8


def test_each_session_is_paid_once_and_cancelled_apart(twice, command, caplog):
    study = twice()
    code = study.codes[0]
    first = total(visit(study, code))
    assert transfers(one := bank_file(study)) == {f"{code}.1": (first, IBAN)}
    ids = [ElementTree.parse(one).findtext(".//{*}EndToEndId")]
    second = total(visit(study, code))
    rows = json.loads(command("pay", study.folder, "--json")[1])
    assert [(r["participant"], r["session"], r["due"]) for r in rows] == [
        (code, 1, 0),
        (code, 2, float(second)),
    ]
    assert "for 1 participants" in command("pay", study.folder)[1]
    manyarms.cancel_payment(study, one.stem, [code])
    with pytest.raises(ManyarmsError, match=f"Give {code}.1 or {code}.2"):
        manyarms.mark_paid(study, code)
    both = bank_file(study)
    listed = read_table(both.with_suffix(".csv"))
    assert listed[["participant", "session"]].to_numpy().tolist() == [[code, "1"], [code, "2"]]
    ids += [found.text for found in ElementTree.parse(both).findall(".//{*}EndToEndId")]
    assert len(set(ids)) == 3 and "same account" not in caplog.text
    for typed, problem in ((code, "could mean 2 sessions"), (f"{code}.3", "none of them")):
        assert problem in command("pay", study.folder, "--cancel", both.stem, "--only", typed)[2]
    manyarms.cancel_payment(study, both.stem, [f"{code.lower()}.2"])
    assert list(manyarms.pay(study)["due"]) == [0, second]
    assert list(manyarms.mark_paid(study, code)["session"]) == [2]
    with pytest.raises(ManyarmsError, match="No one is due"):
        bank_file(study)


def test_an_account_serves_the_other_session_and_staff_correct_both(twice):
    study = twice()
    early, late, each = study.codes[:3]
    for code, ibans in {early: (IBAN, ""), late: ("", IBAN), each: (IBAN, OTHER_IBAN)}.items():
        for iban in ibans:
            visit(study, code, iban)

    def accounts():
        paid = transfers(path := bank_file(study))
        manyarms.cancel_payment(study, path.stem)
        return [paid[f"{code}.{n}"][1] for code in (early, late, each) for n in (1, 2)]

    assert accounts() == [IBAN] * 5 + [OTHER_IBAN]
    manyarms.set_account(study, early, "A. Holder", OTHER_IBAN)
    manyarms.set_account(study, each, "A. Holder", IBAN)
    assert accounts() == [OTHER_IBAN] * 2 + [IBAN] * 4
    manyarms.delete_account(study, each)
    assert not list(study.folder.glob(f"data/{each}*/*.sealed"))


def test_purge_keeps_an_account_for_a_session_to_come(twice, caplog):
    study = twice(SKIPS)
    returns, stays_away = study.codes[:2]
    visit(study, returns)
    visit(study, stays_away, OTHER_IBAN)
    bank_file(study)
    assert manyarms.purge(study) == 0 and "have a session to come" in caplog.text
    earned = total(visit(study, returns))
    assert manyarms.purge(study, final=True) == 1
    assert transfers(bank_file(study)) == {f"{returns}.2": (earned, IBAN)}
    assert manyarms.purge(study) == 1 and not list(study.folder.rglob("*.sealed"))


def test_erasing_takes_every_session_and_leaves_a_bank_file_payable(twice, lab):
    staff, pc, _ = lab(twice(SKIPS))
    code = code_of(pc)
    visit(pc, code)
    copy_now(pc)
    manyarms.mark_paid(staff, code)
    with pytest.raises(ManyarmsError, match="session 2 has not begun here, but c1 may hold it"):
        manyarms.erase(staff, code)
    earned = total(visit(pc, code))
    with pytest.raises(ManyarmsError, match=f"session 2 is still due EUR {earned}"):
        manyarms.erase(staff, code, [pc.folder])
    refused = bank_file(staff)
    manyarms.erase(staff, code)
    copy_now(pc)
    assert not [*staff.data.iterdir(), *pc.data.iterdir()]
    manyarms.cancel_payment(staff, refused.stem)
    assert transfers(bank_file(staff)) == {f"{code}.2": (earned, IBAN)}
    assert manyarms.purge(staff) == 1 and not list(staff.folder.rglob("*.sealed"))


def test_someone_who_is_paid_can_withdraw_between_sessions(twice, lab):
    staff, pc, _ = lab(twice())
    code = code_of(pc)
    visit(pc, code)
    copy_now(pc)
    manyarms.mark_paid(staff, code)
    manyarms.erase(staff, code, [pc.folder])
    with pytest.raises(ManyarmsError, match="withdrew"):
        visit(pc, code)


@pytest.mark.parametrize("ending", [None, WrapUp])
def test_the_screen_pay_the_monitor_and_copies_agree_on_an_endowment(fresh, lab, caplog, ending):
    study = edit(fresh("framing"), "endowment = 8000", "endowment = 8003\ndeadline_seconds = 50")
    staff, pc, _ = lab(manyarms.draw(edit(study, "= 2500", "= 10")))
    code = next(c for c in pc.own_codes if pc.seat(c).blocks[0] == "gain")

    def script(prompt, station):
        if is_bandit(prompt) and prompt.step == "losses" and not prompt.practice:
            if len(prompt.history) == 30 and ending:
                raise ending
            if len(prompt.history) in (3, 4):
                return Response(None)
        if isinstance(prompt, Receipt):
            station.link.exchange()
        return None

    shown = total(sit(pc, code, script))
    rows = [row for row in record_of(pc, code).paid("bandit") if row["reward"]]
    endowed = (3001 if ending else 8003) - 200  # only rounds with a choice earn their share
    assert shown == 3 + Decimal(sum(int(row["reward"]) for row in rows) + endowed) / 10
    assert manyarms.monitor(staff)["earnings"][0] == f"EUR {shown}"
    for path in (staff.data / code).glob("*.csv"):
        path.write_bytes(saved_by_excel(path.read_bytes()))
    copy_now(pc)
    assert list(manyarms.pay(staff)["total"]) == [shown] and "add up to" not in caplog.text
    assert list(manyarms.copies(staff, code)["earnings"]) == [f"EUR {shown}"]


def test_a_cubicle_gets_all_that_a_design_needs_and_keeps_it(fresh, lab):
    from PIL import Image

    study = edit(fresh("framing"), "[within]", 'sessions = 2\nconditions = ["a", "b"]\n[within]')
    study = edit(
        study, 'name = "gain_instructions"', 'name = "gain_instructions"\nwhen.b.text = "other"'
    )
    rewards = "means = [65, 50, 35]\nsd = 15\nlowest = 0\nhighest = 100"
    own = 'table = "stimuli/mine/table.csv"\nbest = "on average"\n'
    own += f"[steps.screen]\nimages = {['art/x.png'] * 3}"
    study = edit(study, rewards, own)
    study = edit(study, "endowment = 8000", "endowment = 8000\nwhen.session2.rounds = 20")
    for folder in ("art", "stimuli/mine"):
        (study.folder / folder).mkdir()
    Image.new("RGB", (8, 8)).save(study.folder / "art/x.png")
    (study.folder / "text/gain_instructions.txt").write_text("Words for a.")
    (study.folder / "text/other.txt").write_text("Words for b.")
    rows = "".join(f"{n},{n},5,7\n" for n in range(1, 81))
    (study.folder / "stimuli/mine/table.csv").write_text(f"round,arm1,arm2,arm3\n{rows}")
    staff, first, second = lab(manyarms.draw(study.folder))
    moved = next(code for code in first.own_codes if staff.seat(code).condition == "b")
    manyarms.move(staff, moved, "c2")
    for pc in (first, second):
        copy_now(pc)
        assert "FAILED" not in set(manyarms.check(pc.folder, display=False)["result"])
        held = {path.stem for path in pc.folder.glob("stimuli/bandit*/*.csv")}
        assert held == {each for code in pc.own_codes for each in staff.session_codes(code)}
        assert all(assignment_digest(pc, each) == assignment_digest(staff, each) for each in held)
    assert Pages("Words for b.") in visit(second, moved)
    assert record_of(second, moved).header.blocks == staff.seat(moved).blocks


@pytest.mark.parametrize(("people", "cubicles"), [(12, 2), (24, 2), (24, 5), (40, 3), (48, 4)])
def test_allotment_balances_conditions_their_levels_and_block_orders(fresh, people, cubicles):
    factors = '[between]\ncue = ["on", "off"]\nstake = ["low", "high"]\n[within]'
    study = manyarms.draw(edit(fresh("framing"), "[within]", factors), participants=people)
    names = [f"c{n}" for n in range(cubicles)]
    manyarms.allot(study, names)
    counts = Counter()
    for code, name in study.allotment.items():
        seat = study.seat(code)
        kinds = ("all", seat.condition, *seat.condition.split("/"), seat.blocks)
        counts.update((kind, name) for kind in (*kinds, (seat.condition, seat.blocks)))
    for kind in {kind for kind, _ in counts}:
        shares = [counts[kind, name] for name in names]
        assert max(shares) - min(shares) <= 1, kind
