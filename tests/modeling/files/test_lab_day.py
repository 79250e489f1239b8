"""Random lab days: each person is paid what their screen showed, once, to their own account."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from random import Random

import pytest
from schwifty import IBAN

import manyarms
from manyarms import ManyarmsError
from manyarms.sessions.cubicles import sync
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.running.admission import refusal
from manyarms.sessions.running.runner import Closed, Receipt, Resumption, WrapUp
from manyarms.sessions.running.station import Station
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import split_code
from manyarms.sessions.visits import as_typed, next_session
from manyarms.tasks.prompts import Response
from tests.sessions.helpers import bank_file, edit, gives_account, saved_by_excel, sit, transfers

STRANGER = IBAN.generate("DE", "37040044", "999").compact


class Day:
    """The lab, the people in it, and a bank that pays each file that it is sent."""

    def __init__(self, seed, staff, pcs, monkeypatch):
        self.chance, self.staff = Random(seed), staff
        self.pcs = {pc.cubicle_name: pc for pc in pcs}
        self.codes = staff.codes[:4]
        self.sessions = [each for code in self.codes for each in staff.session_codes(code)]
        self.ibans = {
            c: IBAN.generate("DE", "37040044", str(n + 1)).compact for n, c in enumerate(self.codes)
        }
        self.shown, self.ended_in, self.received = {}, {}, defaultdict(Decimal)
        self.unsent, self.cut_off, self.in_excel, self.left = [], set(), [], defaultdict(set)
        reach = sync.shared_study

        def shared_study(pc):
            if pc.cubicle_name in self.cut_off:
                raise ManyarmsError("The shared folder cannot be reached.")
            return reach(pc)

        monkeypatch.setattr(sync, "shared_study", shared_study)

    def _sit(self, name, session, iban, risk):
        """Staff let nobody into another session than the one that they came for."""
        (code, number), receipts = split_code(session), []

        def script(prompt, station):
            luck = self.chance.random()
            named = isinstance(prompt, Resumption) and re.search(r"ession (\d) of", prompt.text)
            if named and int(named[1]) != number:
                return Response(False)
            if isinstance(prompt, Receipt):
                receipts.append(Decimal(prompt.total.removeprefix("EUR ")))
            elif luck < risk:
                raise Closed  # a kill: what is on disk is all there is
            elif luck < risk * 1.1:
                raise WrapUp
            elif luck > 0.9:
                station.link.exchange()
            return gives_account(prompt, iban)

        sit(Study.open(self.pcs[name].folder), code, script, self.chance.randrange(10**6))
        return receipts

    def play(self, code=None, risk=0.08):
        code = code or self.chance.choice(self.codes)
        name = self.staff.allotment[code]
        if (due := self._due(code)) and (receipts := self._sit(name, due, self.ibans[code], risk)):
            self.shown[due], self.ended_in[due] = receipts[0], name

    def _due(self, code):
        return next((c for c in self.staff.session_codes(code) if c not in self.shown), None)

    def someone_else_plays_on_the_old_pc(self):
        code = self.chance.choice(self.codes)
        for name in sorted(self.left[code] & self.cut_off):
            if not refusal(self.pcs[name], code) and (due := next_session(self.pcs[name], code)):
                self._sit(name, due, STRANGER, 0.02)

    def move(self):
        code = self.chance.choice(self.codes)
        old = self.staff.allotment[code]
        others = sorted(self.pcs.keys() - self.left[code] - {old})
        if self._due(code) and others:
            manyarms.move(self.staff, code, self.chance.choice(others))
            self.left[code].add(old)
            self.cut_off.add(old)

    def lose_or_regain_the_share(self):
        self.cut_off ^= {self.chance.choice(sorted(self.pcs))}

    def copy(self):
        for pc in self.chance.sample(list(self.pcs.values()), 3):
            Station(pc, pilot=False).link.exchange()

    def open_in_excel(self):
        if files := sorted(self.staff.data.glob("*/*.csv")):
            path = self.chance.choice(files)
            self.in_excel.append((path, path.read_bytes()))

    def save_from_excel(self):
        """The rows as they were when the file was opened, perhaps long ago."""
        for path, content in self.in_excel:
            if path.exists():
                path.write_bytes(saved_by_excel(content, self.chance.choice(",;")))
        self.in_excel = []

    def settle(self):
        """Staff know where each person sat last. They may first pick wrongly, then correct it."""
        for code in conflicts(self.staff):
            if self._real_copy(code):
                typed = as_typed(self.staff, code)
                names = list(manyarms.copies(self.staff, typed)["copy"])
                manyarms.settle(self.staff, typed, self.chance.choice(names))
                manyarms.settle(self.staff, typed, self._real_copy(code))

    def _real_copy(self, code):
        """None while the copy that they finished has not arrived."""
        found = manyarms.copies(self.staff, as_typed(self.staff, code))
        found = found.sort_values("rounds", ascending=False)
        ended, last = found["status"] != "unfinished", found["played_in"].str.split(", ").str[-1]
        if code in self.shown:
            return next(iter(found["copy"][ended & (last == self.ended_in[code])]), None)
        return next(iter(found["copy"][~ended & (found["account"] == "no")]), "none")

    def pay(self):
        self.unsent.append(bank_file(self.staff))

    def send(self):
        while self.unsent:
            path = self.unsent.pop()
            for code, (amount, iban) in transfers(path).items():
                if self.chance.random() < 0.15:  # it comes back
                    manyarms.cancel_payment(self.staff, path.stem, [code])
                else:
                    self.received[iban] += amount

    def cancel(self):
        if self.unsent:
            manyarms.cancel_payment(self.staff, self.unsent.pop(0).stem)

    def erase(self):
        manyarms.erase(self.staff, self.chance.choice(self.codes))

    def purge(self):
        self.send()
        manyarms.purge(self.staff)

    def run(self):
        events = [self.play] * 5 + [self.copy, self.move, self.pay] * 2
        events += [self.someone_else_plays_on_the_old_pc, self.lose_or_regain_the_share] * 2
        events += [self.open_in_excel, self.save_from_excel, self.settle, self.send]
        events += [self.cancel, self.erase, self.purge]
        for event in self.chance.choices(events, k=60 * self.staff.protocol.sessions):
            with suppress(ManyarmsError):  # a refusal is no loss
                event()
        self.cut_off.clear()
        for _ in range(12):
            table = manyarms.pay(self.staff)
            arrived = table["status"].isin(["finished", "cut short"]).sum() == len(self.sessions)
            if arrived and len(self.shown) == len(self.sessions) and not any(table["due"]):
                break
            for event in (
                self.copy,
                self.settle,
                *(lambda c=c: self.play(c, 0) for c in self.codes),
            ):
                with suppress(ManyarmsError):
                    event()
            with suppress(ManyarmsError):
                self.pay()
            self.purge()
        self.copy()
        self.settle()
        self.purge()


@pytest.mark.parametrize("seed", range(int(os.environ.get("MANYARMS_LAB_DAYS", 10))))
@pytest.mark.parametrize("sessions", [1, 2])
def test_everyone_is_paid_what_their_screen_showed(fresh, lab, monkeypatch, sessions, seed):
    monkeypatch.setattr("os.fsync", lambda file: None)
    monkeypatch.setattr("sepaxml.validation.try_valid_xml", lambda xml, schema: None)  # it is slow
    study = edit(fresh(), "practice_rounds = 10\nrounds = 100", "practice_rounds = 0\nrounds = 12")
    asking = 'kind = "payment_details"\n'
    asking += "when.session2.skip = true\n" * (sessions > 1 and seed % 2)
    study = edit(study, "[payment]", f"sessions = {sessions}\n[payment]")
    study = edit(study, 'kind = "earnings"', asking + '[[steps]]\nkind = "earnings"')
    study = manyarms.draw(study) if sessions > 1 else study
    staff, *pcs = lab(study, count=3)
    day = Day(seed, staff, pcs, monkeypatch)
    day.run()
    assert sorted(day.shown) == sorted(day.sessions)
    assert day.received == {
        day.ibans[code]: sum(map(day.shown.get, staff.session_codes(code))) for code in day.codes
    }
    assert not any(manyarms.pay(staff)["due"]) and not list(staff.folder.rglob("*.sealed"))
