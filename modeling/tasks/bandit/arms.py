"""Turning a file's labels for the arms into numbers from 1, the best."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.assembly import ArmLabels
from manyarms.modeling.data.importing.choices import arm_label, natural_order
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings

MAX_ARMS = 100
_STRAY = 0.002
"""A number that is this small a share of the choices is more likely a slip than an arm."""
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def _likely_labels(rows: pd.DataFrame, count: int | None, from_one: bool) -> list[str]:
    """A stray value is left out of the labels, so that it is refused instead of becoming an arm."""
    shares = rows.loc[rows["arm"] != "", "arm"].value_counts(normalize=True)
    numbers = sorted(int(label) for label in shares.index[shares > _STRAY] if label.isdecimal())
    if shares.empty or shares[shares.index.str.isdecimal()].sum() > 0.5:
        first = 0 if shares.get("0", 0) > 0.02 and not from_one else 1
        last = first + 1
        for number in numbers:
            last = number if last < number <= last + 2 else last
        return [str(first + place) for place in range(count or last - first + 1)]
    if set(shares.index) <= set(_LETTERS[: len(shares) + 1]):
        return list(_LETTERS[: count or max(_LETTERS.index(max(shares.index)) + 1, 2)])
    means = rows.groupby("arm")["reward"].mean()
    return sorted(natural_order(shares.index), key=lambda label: -means[label])[:count]


def number_arms(
    rows: pd.DataFrame, arms: ArmLabels, from_one: bool, findings: Findings
) -> tuple[pd.Series, int]:
    """Each row's arm, and the number of arms."""
    if isinstance(arms, int) and not 2 <= arms <= MAX_ARMS:
        raise ManyarmsError(f"A bandit has 2 to {MAX_ARMS} arms, not {arms}. Correct --arms.")
    if arms is None or isinstance(arms, int):
        labels = _likely_labels(rows, arms, from_one)
    else:
        labels = [arm_label(str(label).strip()) for label in arms]
    if not 2 <= len(set(labels)) == len(labels) <= MAX_ARMS:
        raise ManyarmsError(
            f"{rows['source'].iloc[0]}: a bandit needs 2 to {MAX_ARMS} different arms, not "
            f"{len(set(labels))}. Check --arms, and which column holds the choice (--column "
            "arm=NAME)."
        )
    numbers = rows["arm"].map({label: float(n) for n, label in enumerate(labels, 1)}).astype(float)
    if len(strays := rows[numbers.isna() & (rows["arm"] != "")]):
        row = strays.iloc[0]
        raise ManyarmsError(
            f"{row['source']}, line {row['line']}: the choice '{row['arm'][:60]}' is not one of "
            "the "
            f"arms {', '.join(labels)}. Correct it, or leave it empty if no choice was made. If "
            "the task has other arms, list them with --arms, the best first."
        )
    if labels != [str(n) for n in range(1, len(labels) + 1)]:
        findings.add(
            READ, "arms", f"The choices {', '.join(labels)} became arms 1 to {len(labels)}."
        )
    _check_best_is_first(rows["reward"].groupby(numbers), labels, findings)
    return numbers, len(labels)


def _check_best_is_first(
    rewards: pd.api.typing.SeriesGroupBy, labels: list[str], findings: Findings
) -> None:
    means, errors = rewards.mean(), rewards.sem()
    if 1 in means.index and (means - means[1] > 3 * np.hypot(errors, errors[1])).any():
        order = [labels[int(arm) - 1] for arm in means.sort_values(ascending=False).index]
        findings.add(
            CHECK,
            "best arm",
            f"Hit rates take '{labels[0]}' to be the best arm, but '{order[0]}' paid more on "
            f"average. If that is by design, import again with --arms {','.join(order)}.",
        )
