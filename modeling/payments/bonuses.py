"""Paying Prolific's participants what they earned beyond the base reward."""

from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from manyarms.disk import replace_file, require_closed, sync_folder
from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.payments import ledger
from manyarms.modeling.payments.balances import balances, without
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study, StudyFolder
from manyarms.sessions.visits import person_of
from manyarms.sessions.web.places import RECRUITING, prolific_ids
from manyarms.sessions.web.settings import PROLIFIC


def list_of(study: Study, batch: str) -> Path:
    return study.folder / RECRUITING / f"{batch}.txt"


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def _publish(path: Path) -> Path:
    _draft(path).replace(path)
    sync_folder(path.parent)
    return path


def _finish_interrupted(study: Study) -> Path | None:
    """A list appears only once the ledger has it. One that was stopped in between appears now."""
    ledger.finish_interrupted(study)
    batches = ledger.standing(ledger.read_ledger(study))["batch"].unique()
    lists = (list_of(study, batch) for batch in batches if batch.startswith(PROLIFIC))
    return next((_publish(path) for path in lists if _draft(path).exists()), None)


def withdraw_list(study: Study, batch: str) -> None:
    """Left in place, a cancelled list could still be pasted, beside the one that replaces it."""
    if batch.startswith(PROLIFIC):
        list_of(study, batch).unlink(missing_ok=True)


def bonus_list(study: StudyFolder, *, unfinished: bool = False) -> Path:
    """Write the lines of `ID,amount` to paste into Prolific, and count them as paid from now on.

    One show-up fee for each Prolific study is left out: Prolific pays it as the base reward.

    Args:
        study: The staff's study.
        unfinished: Pay unfinished sessions too.

    >>> print(manyarms.bonus_list("my-study").read_text())
    """
    study = Study.open(study)
    with ledger.paying(study):
        if completed := _finish_interrupted(study):
            return completed
        ids, table = prolific_ids(study), balances(study)
        due = table[table["participant"].map(person_of).isin(list(ids)) & (table["due"] > 0)]
        held_back = {
            "have different copies (see `manyarms settle`)": due["status"] == CONFLICT,
            "have not finished (add --unfinished to pay them now)": (due["status"] == UNFINISHED)
            & (not unfinished),
            "were erased with their ID (pay by hand, and use --paid CODE)": (
                due["participant"].map(lambda code: not ids[person_of(code)]).astype(bool)
            ),
        }
        if (due := without(study, due, held_back)).empty:
            raise ManyarmsError(
                "No one from Prolific is due a bonus, so no list was written. `manyarms pay` shows "
                "who was paid."
            )
        if len(currencies := set(due["currency"])) > 1:
            raise ManyarmsError(
                f"The bonuses are in {some(sorted(currencies))}, and one list has one currency. "
                "Pay those of one currency by hand, with --paid CODE."
            )
        amounts = defaultdict[str, Decimal](Decimal)
        for code, amount in zip(due["participant"], due["due"], strict=True):
            amounts[ids[person_of(code)]] += amount
        batch = ledger.next_batch(study, PROLIFIC)
        if (path := list_of(study, batch)).exists():
            raise ManyarmsError(
                f"{path} is not in {ledger.LEDGER}, so someone could be paid twice. Restore the "
                "ledger, or move that list away if it was never pasted."
            )
        require_closed(study.folder / ledger.LEDGER)
        replace_file(_draft(path), "".join(f"{i},{x:f}\n" for i, x in amounts.items()).encode())
        ledger.add_entries(study, batch, due[["participant", "currency"]].assign(amount=due["due"]))
        notes.warning(
            f"Note: the amounts are in {currencies.pop()}. Prolific reads them in your study's "
            "currency there, so check that it is the same."
        )
        return _publish(path)
