"""What each participant has earned, item by item."""

from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.data.loading.recorded import records
from manyarms.modeling.payments.ledger import ERASED, due_after_erasure, extras_so_far, is_reserve
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.desk.attendance import SENT_HOME
from manyarms.sessions.running.records import CUT_SHORT, FINISHED, UNFINISHED
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.payoff import Payment
from manyarms.sessions.study.protocol import Protocol
from manyarms.sessions.visits import in_words
from manyarms.tasks.registry import built_in_tasks

CONFLICT = "conflict"
STATUSES = [FINISHED, CUT_SHORT, UNFINISHED, SENT_HOME, CONFLICT, ERASED]


def _tasks(protocol: Protocol | None) -> list[str]:
    """The built-in ones always have their columns, so that scripts find them."""
    return [*dict.fromkeys([*built_in_tasks(), *(protocol.scored if protocol else ())])]


def _items(
    code: str, status: str, terms: Payment, points: Mapping[str, int | Decimal], boxes: int
) -> dict[str, object]:
    earned = terms.earnings(points, boxes)
    scored = {f"{task}_points": amount for task, amount in points.items()} | {"boxes": boxes}
    amounts = {
        "show_up": earned.show_up,
        **earned.tasks,
        "bomb": earned.bomb,
        "total": earned.total,
    }
    return {"participant": code, "status": status, **scored, **amounts, "currency": terms.currency}


def _table(rows: Iterable[dict[str, object]], tasks: list[str]) -> pd.DataFrame:
    blank = _items("", "", Payment.model_validate({}), dict.fromkeys(tasks, 0), 0)
    return pd.DataFrame([blank | row for row in rows], columns=list(blank))


def owed_in_lab(
    study: Study, ledger: pd.DataFrame, only: Collection[str] | None = None
) -> pd.DataFrame:
    """By the terms that each participant was shown, even if the protocol has changed since."""
    disputed, rows = {code for code in conflicts(study) if not study.is_erased(code)}, {}
    tasks = dict.fromkeys(_tasks(study.protocol))
    for record in records(study, only):
        code, points = record.code, {task: record.points(task) for task in record.scored}
        status = CONFLICT if code in disputed else record.status
        tasks |= dict.fromkeys(points)
        rows[code] = row = _items(code, status, record.header.payment, points, record.boxes_kept)
        if (shown := record.shown_total) not in (None, row["total"]):
            notes.warning(
                f"Note: {in_words(study, code)} is owed the {shown} that their screen showed, "
                f"though their rows now add up to {row['total']}. Restore data/{code} from its "
                "cubicle or a backup."
            )
            row["total"] = shown

    def total_only(code: str, status: str, total: Decimal, currency: str) -> None:
        row = {"participant": code, "status": status, "show_up": total * 0, "total": total}
        rows.setdefault(code, row | {"currency": currency})

    for code in sorted(disputed):  # no copy of it may be in use
        total_only(code, CONFLICT, Decimal(0), study.protocol.payment.currency)
    currencies = dict(ledger[["participant", "currency"]].to_numpy().tolist())
    for code, extra in extras_so_far(ledger).items():
        if is_reserve(study, code):
            total_only(code, SENT_HOME, extra * 0, currencies[code])
    for code, total in due_after_erasure(ledger).items():
        total_only(code, ERASED, total, currencies[code])
    return _table(rows.values(), list(tasks))


def owed_from_data(data: Dataset, terms: Payment) -> pd.DataFrame:
    """The published files give the bomb's outcome as `rewardRA`: 0 if it was among the boxes."""
    if not (terms.rates or terms.show_up_fee):
        notes.warning(
            "Note: these data came with no payment terms, so points earn nothing. To price them, "
            "set show_up_fee and TASK_points_per_unit under [payment] in protocol.toml."
        )
    people = data.participants.reindex(columns=["bomb_boxes", "rewardRA", "gameReward"])
    people = people.apply(pd.to_numeric, errors="coerce")
    boxes = people["bomb_boxes"].where(people["rewardRA"] > 0).fillna(0).astype(int)
    tasks = _tasks(data.protocol)
    points = {
        task: rows.groupby("participant")["reward"].sum() for task, rows in data.rounds.items()
    }
    totals = pd.DataFrame(points).reindex(people.index, columns=tasks).fillna(0).clip(lower=0)
    rows = [
        _items(code, FINISHED, terms, {t: _exact(x) for t, x in earned.items()}, int(boxes[code]))
        for code, earned in totals.to_dict("index").items()
    ]
    table = _table(rows, tasks).set_axis(people.index)
    _compare_with_files(table, people)
    return table.reset_index(drop=True)


def _exact(points: float) -> int | Decimal:
    return int(points) if points % 1 == 0 else Decimal(f"{points:.12g}")


def _compare_with_files(table: pd.DataFrame, people: pd.DataFrame) -> None:
    if unknown := (people["bomb_boxes"].notna() & people["rewardRA"].isna()).sum():
        notes.warning(
            f"Note: the bomb's outcome (rewardRA) is unknown for {unknown} participant(s), so "
            "their totals leave it out."
        )
    ours = {"gameReward": table["total"] - table["bomb"], "rewardRA": table["bomb"]}
    for name, amounts in ours.items():
        differing = people.index[(amounts.astype(float) - people[name]).abs() > 0.005]
        if len(differing):
            listed = some(
                f"{code} ({people.at[code, name]:g}, not {amounts[code]})" for code in differing
            )
            notes.warning(f"Note: the imported {name} differs from the payoff rule for {listed}.")
