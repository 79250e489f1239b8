"""A participant's sessions: which one is next, and how people name one.

Records, accounts and payments are kept by `session_code`. Participants see only their own code.
Staff read "KDW472 session 2", and type KDW472.2 where the code alone would be in doubt.
"""

from collections.abc import Collection, Iterable

import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.sessions.running.records import UNFINISHED, read_status
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import session_code, split_code


def person_of(code: str) -> str:
    return split_code(code)[0]


def next_session(study: Study, person: str) -> str | None:
    """The first that has not ended, as far as this copy of the study knows."""
    codes = study.session_codes(person)
    return next((code for code in codes if read_status(study.data / code) == UNFINISHED), None)


def _numbered(study: Study, code: str) -> bool:
    """An imported code may hold a full stop. A protocol may have had more sessions than now."""
    return not study.protocol.imported and max(study.protocol.sessions, split_code(code)[1]) > 1


def in_words(study: Study, code: str) -> str:
    return "{} session {}".format(*split_code(code)) if _numbered(study, code) else code


def all_in_words(study: Study, codes: Iterable[str]) -> list[str]:
    return [in_words(study, code) for code in codes]


def as_typed(study: Study, code: str) -> str:
    return "{}.{}".format(*split_code(code)) if _numbered(study, code) else code


def meant_session(study: Study, typed: str, likely: Collection[str]) -> str:
    """The session that staff mean. A code alone means their only one among the `likely`."""
    if study.protocol.imported:
        return typed
    name, number = split_code(typed.strip())
    person = study.code(name)
    own = sorted((code for code in likely if person_of(code) == person), key=split_code)
    if name != typed.strip():
        if (code := session_code(person, number)) in (*study.session_codes(person), *own):
            return code
        raise ManyarmsError(
            f"The study has {study.protocol.sessions} session(s), so '{typed}' is none of them. "
            "Check the number."
        )
    if len(own) > 1:
        choices = " or ".join(as_typed(study, code) for code in own)
        raise ManyarmsError(f"{person} could mean {len(own)} sessions here. Give {choices}.")
    return own[0] if own else person


def with_sessions(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """A table by session, with the participant and the session in columns of their own."""
    if not any(_numbered(study, code) for code in ("", *table["participant"])):
        return table
    parts = [split_code(code) for code in table["participant"]]
    table = table.assign(participant=[person for person, _ in parts])
    table.insert(list(table).index("participant") + 1, "session", [number for _, number in parts])
    return table
