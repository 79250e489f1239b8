"""What must hold before a study, or one of its codes, may be played on this PC."""

from manyarms.errors import ManyarmsError
from manyarms.sessions.bank.sealing import require_bank_key
from manyarms.sessions.markers.sender import require_codes
from manyarms.sessions.study.fingerprint import require_unchanged
from manyarms.sessions.study.folder import Study, to_play
from manyarms.sessions.study.materials import require_published_scoring
from manyarms.sessions.study.protocol import BankStep
from manyarms.sessions.study.stimuli import require_stimuli
from manyarms.sessions.study.wording import require_sound_texts
from manyarms.sessions.visits import person_of


def require_playable(study: Study, *, pilot: bool = False, accounts: bool = True) -> None:
    """`accounts` is False if nobody will be asked for their bank details."""
    if study.protocol.imported or study.simulated:
        kind = "simulated" if study.simulated else "imported"
        raise ManyarmsError(f"{study.folder} holds {kind} data. For people, use `manyarms new`.")
    require_sound_texts(to_play(study))
    require_stimuli(study)
    require_codes(study)
    if not pilot:
        require_unchanged(study)
        require_published_scoring(study.folder, study.scales)
        if accounts and study.protocol.steps_of(BankStep):
            require_bank_key(study)


def refusal(study: Study, code: str) -> str:
    """Why this PC may not play the code, if it may not."""
    if (code := person_of(code)) in study.erased:
        return f"{code} withdrew and was erased. Use a new code."
    allotment = study.allotment
    if (allotment or study.cubicle) and allotment.get(code) != study.cubicle_name:
        seat = allotment.get(code, "no cubicle")
        return f"{code} is allotted to {seat}. Seat them there, or use `manyarms move`."
    return ""
