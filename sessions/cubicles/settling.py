"""Ruling on a code that was played in two places."""

import secrets

import pandas as pd

from manyarms.disk import delete, require_closed, visible
from manyarms.errors import ManyarmsError, unknown
from manyarms.sessions.bank.accounts import ACCOUNT, STAFF_ACCOUNT, staff_account
from manyarms.sessions.cubicles.copying import SETTLED, Copy, in_use, set_aside
from manyarms.sessions.running.recorder import holding
from manyarms.sessions.running.records import read_record
from manyarms.sessions.study.folder import CONFLICTS, Study, StudyFolder, staff_study
from manyarms.sessions.study.roster import split_code
from manyarms.sessions.visits import as_typed, in_words, meant_session

IN_USE, NONE = "data", "none"


def _last_cubicle(copy: Copy) -> str:
    try:
        return copy.last_cubicle
    except ManyarmsError:  # it is listed as damaged
        return ""


def _versions(study: Study, code: str) -> dict[str, Copy]:
    """Each goes by the cubicle that it was last played in, if that tells it from the others."""
    used = in_use(study, code)
    found = {IN_USE: used} if used.files else {}
    for copy in set_aside(study, code):
        ruled_on = (copy.folder / SETTLED).exists()
        if not used.covers(copy) or ruled_on and not copy.covers(used):
            found[copy.folder.name] = copy
    places = [_last_cubicle(copy) for copy in found.values()]
    return {
        place if place and [*places, IN_USE, NONE].count(place) == 1 else name: copy
        for place, (name, copy) in zip(places, found.items(), strict=True)
    }


def _summary(copy: Copy) -> dict[str, object]:
    try:
        record = read_record(copy.folder, copy.code)
    except ManyarmsError as error:
        return {"status": f"damaged: {error}"}
    played = [row for table in record.tables.values() for row in table]
    last = max(played, key=lambda row: float(row["elapsed"]), default={"time": ""})
    return {
        "played_in": ", ".join(dict.fromkeys(row["cubicle"] for row in record.tables["events"])),
        "status": record.status,
        "rounds": record.rounds,
        "earnings": f"{record.earnings.currency} {record.owed}",
        "account": "yes" if copy.files.get(ACCOUNT) else "no",
        "last_answer": last["time"][:19].replace("T", " "),
    }


def session_to_settle(study: Study, typed: str) -> str:
    """Settled ones count too, so that repeating a command never rules on another session."""
    return meant_session(study, typed, [f.name for f in visible(study.folder / CONFLICTS)])


def copies(study: StudyFolder, code: str) -> pd.DataFrame:
    """Set a code's different copies side by side: where each was played, and what it earned.

    Args:
        study: The staff's study.
        code: The participant's code, for all their sessions; or one session, as in "KDW472.2".

    >>> manyarms.copies("my-study", "KDW472")
    """
    study = staff_study(study)
    meant = meant_session(study, code, ())
    return pd.DataFrame(
        ({"session": split_code(each)[1]} if study.protocol.sessions > 1 else {})
        | {"copy": name, "in_use": "yes" if copy.folder == study.data / each else "no"}
        | _summary(copy)
        for each in ([meant] if "." in code else study.session_codes(meant))
        for name, copy in _versions(study, each).items()
    )


def settle(study: StudyFolder, code: str, use: str | None = None) -> None:
    """Choose which copy of a session is paid and analysed. The others are kept, so a ruling can
    be changed.

    Args:
        study: The staff's study.
        code: The participant's code. If several of their sessions have copies, add the number,
            as in "KDW472.2".
        use: A name that `copies` lists, or a folder under conflicts/CODE, or "data" for the copy
            in use, or "none" to let the code start afresh. Without it, the error lists the copies.

    >>> manyarms.settle("my-study", "KDW472", use="c2")
    """
    study = staff_study(study)
    code = session_to_settle(study, code)
    aside, name = study.folder / CONFLICTS / code, in_words(study, code)
    with holding(study, code):
        versions, current = _versions(study, code), in_use(study, code)
        named = {IN_USE: current} | {c.folder.name: c for c in versions.values()} | versions
        if use is None:
            if len(versions) <= bool(current.files):
                raise ManyarmsError(f"{name} has no second copy, so there is nothing to settle.")
            listed = copies(study, as_typed(study, code)).to_string(index=False)
            raise ManyarmsError(f"{name} has different copies. Choose one with --use.\n{listed}")
        chosen = {key.casefold(): copy for key, copy in named.items() if copy.files}.get(
            use.casefold()
        )
        if not chosen and (use.casefold() != NONE or not aside.is_dir()):
            raise unknown("copy", use, [*versions, NONE])
        if not chosen or chosen.folder != current.folder:
            require_closed(current.folder, aside)
            # Until the end the code counts as disputed, so an interruption pays nobody.
            delete(*(copy.folder / SETTLED for copy in set_aside(study, code)))
            entered = staff_account(study, code)  # it belongs to the copy it was entered for
            if current.folder.exists():
                if entered.exists():
                    entered.replace(current.folder / STAFF_ACCOUNT)
                current.folder.rename(aside / f"copy-{secrets.token_hex(4)}")
            if chosen:
                chosen.folder.rename(current.folder)
                if (current.folder / STAFF_ACCOUNT).exists():
                    (current.folder / STAFF_ACCOUNT).replace(entered)
        for copy in set_aside(study, code):
            (copy.folder / SETTLED).touch()
