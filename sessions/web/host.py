"""The study while it is served: everyone who is here, each playing on a thread of their own."""

import secrets
import threading
from base64 import b64encode
from dataclasses import replace

from manyarms.errors import ManyarmsError
from manyarms.sessions.running.admission import require_playable
from manyarms.sessions.running.screens import typeface_of
from manyarms.sessions.study.folder import PROTOCOL, Study
from manyarms.sessions.study.protocol import BankStep
from manyarms.sessions.study.wording import wording_of
from manyarms.sessions.web.allocation import Allocation
from manyarms.sessions.web.browser import Browser
from manyarms.sessions.web.door import Guest, Refused, identify
from manyarms.sessions.web.line import Line
from manyarms.sessions.web.messages import Message
from manyarms.sessions.web.places import study_key
from manyarms.sessions.web.settings import PILOT, Online
from manyarms.sessions.web.visit import Visit
from manyarms.tasks.python_step import PythonStep

MAX_VISITS = 500


def require_servable(study: Study, settings: Online, pilot: bool) -> None:
    if own := [step.name for step in study.protocol.every_step if isinstance(step, PythonStep)]:
        raise ManyarmsError(
            f"The step '{own[0]}' draws in PsychoPy's window, so it cannot run online. Remove it "
            f"from {study.folder / PROTOCOL}, or use `manyarms run`."
        )
    if not pilot and (settings.places or 0) > len(study.codes):
        raise ManyarmsError(
            f"online.toml asks for {settings.places} places, but the study has {len(study.codes)} "
            f"codes. Add more with `manyarms draw --participants {settings.places}`."
        )
    require_playable(study, pilot=pilot, accounts=settings.asks_for_accounts)


def without_accounts(study: Study) -> Study:
    """For those whom Prolific pays."""
    steps = tuple(step for step in study.protocol.steps if not isinstance(step, BankStep))
    return Study(study.folder, study.protocol.model_copy(update={"steps": steps}))


class Host:
    def __init__(self, study: Study, settings: Online, pilot: tuple[str, str] | None) -> None:
        """`pilot` is the code and the first step that every visitor of a pilot gets."""
        self.study, self.settings, self.pilot = study, settings, pilot
        self.without_accounts = without_accounts(study)
        vars(self.without_accounts)["roster"] = study.roster  # one roster, which may grow
        _ = self.without_accounts.every_text  # read now, while it is what the fingerprint says
        self.key = secrets.token_hex(32) if pilot else study_key(study)
        self.typeface, self.wording = typeface_of(study), wording_of(study.versions[0])
        self.fonts = [b64encode(file.read_bytes()).decode() for file in self.typeface.files[:-1]]
        self.allocation = Allocation(study, settings, self.present)
        self.visits: list[Visit] = []
        self.seen_out: set[str] = set()
        """The sessions whose closing screens have been read."""
        self._turn = threading.Lock()

    def present(self) -> set[str]:
        return {visit.guest.code for visit in list(self.visits)}

    def admit(self, line: Line, hello: Message) -> Browser:
        """Hand the line to its owner's visit, which begins now unless it is under way."""
        if self.pilot:
            guest = Guest(PILOT, browser=hello.tab)
        else:
            guest = identify(self.study, self.settings, self.key, hello.query, hello.secret)
        if self.fonts:
            line.send("fonts", fonts=self.fonts)
        with self._turn:
            visit = next((each for each in self.visits if _same(each.guest, guest)), None)
            if not visit:
                self._make_room()
                self.visits.append(visit := Visit(self, guest))
                threading.Thread(target=self._attend, args=[visit], daemon=True).start()
            visit.browser.inbox.put((line, hello))
        return visit.browser

    def _make_room(self) -> None:
        """Those who have not consented cannot keep others out: the earliest of them gives way."""
        if len(self.visits) >= MAX_VISITS:
            if not (onlooker := next((v for v in self.visits if not v.guest.code), None)):
                raise Refused("full")
            self.visits.remove(onlooker)
            onlooker.browser.inbox.put(None)

    def _attend(self, visit: Visit) -> None:
        ending = {"text": self.wording.say("online.failed")}
        try:
            ending = visit.run()
        finally:
            with self._turn:
                self.visits = [each for each in self.visits if each is not visit]
            browser = visit.browser
            if browser.line:
                browser.line.end(**ending)
            while not browser.inbox.empty():  # a page that came just too late calls again
                if news := browser.inbox.get():
                    news[0].hang_up()


def _same(one: Guest, other: Guest) -> bool:
    if one.code and other.code:
        return one.code == other.code
    return replace(one, code="") == replace(other, code="")
