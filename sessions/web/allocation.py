"""Giving out places so that conditions are balanced among those who finish.

Someone who leaves keeps their code, data and earnings. Their place, which is their condition, sets
and order, goes to a later arrival under a new code.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping

from manyarms.disk import replacing, visible
from manyarms.sessions.desk.attendance import read_attendance
from manyarms.sessions.running.records import UNFINISHED, read_status
from manyarms.sessions.study.folder import ROSTER, Study
from manyarms.sessions.study.roster import (
    MAX_PARTICIPANTS,
    draw_codes,
    read_roster,
    roster_table,
    with_staff_columns,
)
from manyarms.sessions.study.stimuli import draw_own_files
from manyarms.sessions.visits import person_of
from manyarms.sessions.web.door import Guest, Refused, code_of
from manyarms.sessions.web.places import Place, editing, read_places
from manyarms.sessions.web.settings import Online


class Allocation:
    def __init__(self, study: Study, settings: Online, present: Callable[[], set[str]]) -> None:
        """`present` gives the codes of those who are here now."""
        self.study, self.settings, self.present = study, settings, present
        self._opened, self._turn = time.time(), threading.Lock()
        self._finished: set[str] = set()
        self._roster_time = 0

    def unused(self) -> list[str]:
        """The codes that neither the lab nor anyone online has."""
        study = self.study
        if (changed := (study.folder / ROSTER).stat().st_mtime_ns) != self._roster_time:
            study.roster.update(read_roster(study.folder / ROSTER))  # codes may have been added
            self._roster_time = changed
        seated = {person_of(person.code) for person in read_attendance(study)}
        begun = {folder.name for folder in study.data.glob("*")}
        taken = {*study.allotment, *study.erased, *seated, *begun, *self.present()}
        return [code for code in study.codes if code not in taken]

    def _has_left(self, code: str) -> bool:
        folder = self.study.data / code
        if code in self._finished:
            return False
        if read_status(folder) != UNFINISHED:
            self._finished.add(code)
            return False
        # Nobody is away while the server is.
        seen = max([self._opened, *(file.stat().st_mtime for file in visible(folder))])
        return time.time() - seen > 60 * self.settings.away_minutes

    def _best(self, places: Mapping[str, Place]) -> tuple[str, bool]:
        """The code whose place is needed most, and whether someone has left it."""
        unused, here, erased = dict.fromkeys(self.unused()), self.present(), self.study.erased
        replaced, roster = {place.replaces for place in places.values()}, self.study.roster
        given = [c for c in places if c in roster and c not in unused and c not in replaced]
        left = [c for c in given if c in erased or (c not in here and self._has_left(c))]
        held = [roster[code] for code in set(given) - set(left)]
        free = [*unused, *(left if len(roster) < MAX_PARTICIPANTS else ())]
        if not free or len(held) >= (self.settings.places or MAX_PARTICIPANTS):
            raise Refused("full")
        conditions = Counter(seat.condition for seat in held)
        orders = Counter((seat.condition, seat.blocks) for seat in held)
        sets = Counter((seat.condition, seat.sets) for seat in held)

        def surfeit(code: str) -> tuple[int, ...]:
            # An unused code goes first, so that whoever left can come back for longer.
            seat = roster[code]
            balance = conditions[seat.condition], orders[seat.condition, seat.blocks]
            return *balance, code not in unused, sets[seat.condition, seat.sets]

        return (best := min(free, key=surfeit)), best not in unused

    def likely(self) -> str:
        """The place that a newcomer would get now. Nothing is set aside for them."""
        with self._turn:
            return self._best(read_places(self.study))[0]

    def give(self, guest: Guest, seat: Callable[[str], None]) -> None:
        """Call `seat` with their code, before anyone else can be given it."""
        with self._turn, editing(self.study) as places:
            if not (code := code_of(guest, places)):
                code, left = self._best(places)
                replaces = code if left else places[code].replaces if code in places else ""
                code = self._twin(code) if left else code
                studies = {code: guest.study_id} if guest.study_id else {}
                places[code] = Place(
                    guest.service, guest.recruiting_id, guest.browser, replaces, studies
                )
            seat(code)

    def _twin(self, code: str) -> str:
        """Add a code to the roster, with this one's condition, sets and order."""
        study, path = self.study, self.study.folder / ROSTER
        known = set(map(str.upper, study.codes))
        new = next(c for c in draw_codes(len(known) + 1, study.protocol.seed) if c not in known)
        seat = study.roster[code]._replace(code=new)
        with replacing() as write:
            for file, content in draw_own_files(study, [seat]):
                write(file, content)
            write(path, with_staff_columns(roster_table(study.roster | {new: seat}), path))
        study.roster[new] = seat
        return new
