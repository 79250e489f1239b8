"""What each participant has earned, item by item."""

from decimal import Decimal

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.importing.findings import some
from manyarms.modeling.data.loading import notes
from manyarms.modeling.data.loading.recorded import records
from manyarms.modeling.payments.ledger import ERASED, due_after_erasure
from manyarms.sessions.cubicles.copying import conflicts
from manyarms.sessions.running.records import CUT_SHORT, FINISHED, UNFINISHED
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.payoff import Payment

CONFLICT = "conflict"
STATUSES = [FINISHED, CUT_SHORT, UNFINISHED, CONFLICT, ERASED]
AMOUNTS = ["show_up", "bandit", "horizon", "bomb", "total"]
_COLUMNS = [
    "participant",
    "status",
    "bandit_points",
    "horizon_points",
    "boxes",
    *AMOUNTS,
    "currency",
]


def _items(
    code: str,
    status: str,
    terms: Payment,
    bandit: int | Decimal,
    horizon: int | Decimal,
    boxes: int,
) -> list[object]:
    earnings = terms.earnings(bandit, horizon, boxes)
    amounts = [getattr(earnings, item) for item in AMOUNTS]
    return [code, status, bandit, horizon, boxes, *amounts, earnings.currency]


def _total_only(code: str, status: str, total: Decimal, currency: str) -> list[object]:
    return [code, status, 0, 0, 0, *[total * 0] * (len(AMOUNTS) - 1), total, currency]


def owed_in_lab(study: Study, ledger: pd.DataFrame) -> pd.DataFrame:
    """By the terms that each participant was shown, even if the protocol has changed since."""
    disputed, rows = set(conflicts(study)) - study.erased, {}
    for record in records(study):
        code, earned = record.code, record.earnings
        scored = record.points("bandit"), record.points("horizon"), record.boxes_kept
        status = CONFLICT if code in disputed else record.status
        rows[code] = _items(code, status, record.header.payment, *scored)
        if record.owed != earned.total:
            rows[code][_COLUMNS.index("total")] = record.owed
            notes.warning(
                f"Note: {code} is owed the {record.owed} that their screen showed, though their "
                f"rows now add up to {earned.total}. Restore data/{code} from its cubicle or a "
                "backup."
            )
    for code in sorted(disputed - set(rows)):  # an interrupted ruling left no copy in use
        rows[code] = _total_only(code, CONFLICT, Decimal(0), study.protocol.payment.currency)
    currencies = dict(ledger[["participant", "currency"]].to_numpy().tolist())
    for code, total in due_after_erasure(ledger).items():
        rows.setdefault(code, _total_only(code, ERASED, total, currencies[code]))
    return pd.DataFrame(list(rows.values()), columns=_COLUMNS)


def owed_from_data(data: Dataset, terms: Payment) -> pd.DataFrame:
    """The published files give the bomb's outcome as `rewardRA`: 0 if it was among the boxes."""
    people = data.participants.reindex(columns=["bomb_boxes", "rewardRA", "gameReward"])
    people = people.apply(pd.to_numeric, errors="coerce")
    boxes = people["bomb_boxes"].where(people["rewardRA"] > 0).fillna(0).astype(int)
    bandit, horizon = (
        rows.groupby("participant")["reward"]
        .sum()
        .reindex(people.index, fill_value=0)
        .clip(lower=0)
        for rows in (data.bandit, data.horizon)
    )
    rows = [
        _items(code, FINISHED, terms, _exact(clicks), _exact(points), kept)
        for code, clicks, points, kept in zip(people.index, bandit, horizon, boxes, strict=True)
    ]
    table = pd.DataFrame(rows, people.index, _COLUMNS)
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
    ours = {"gameReward": table["show_up"] + table["bandit"], "rewardRA": table["bomb"]}
    for name, amounts in ours.items():
        differing = people.index[(amounts.astype(float) - people[name]).abs() > 0.005]
        if len(differing):
            listed = some(
                f"{code} ({people.at[code, name]:g}, not {amounts[code]})" for code in differing
            )
            notes.warning(f"Note: the imported {name} differs from the payoff rule for {listed}.")
