"""Paying Prolific's participants what they earned beyond the base reward."""

from collections import defaultdict
from decimal import Decimal
from pathlib import Path

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.payments import bank_files, ledger
from manyarms.modeling.payments.balances import balances, without
from manyarms.modeling.payments.owed import CONFLICT
from manyarms.sessions.running.records import UNFINISHED
from manyarms.sessions.study.folder import Study, StudyFolder
from manyarms.sessions.visits import person_of
from manyarms.sessions.web.places import prolific_ids
from manyarms.sessions.web.settings import PROLIFIC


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
        if completed := bank_files.finish_interrupted(study, PROLIFIC):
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
        file = bank_files.new_bonus_list(study)
        payments = due[["participant", "currency"]].assign(amount=due["due"])
        lines = "".join(f"{name},{amount:f}\n" for name, amount in amounts.items())
        bank_files.issue(study, file, payments, [lines.encode()])
        notes.warning(
            f"Note: the amounts are in {currencies.pop()}. Prolific reads them in your study's "
            "currency there, so check that it is the same."
        )
        return file.path
