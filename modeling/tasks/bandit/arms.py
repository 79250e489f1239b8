"""Turning a file's labels for the arms into numbers from 1."""

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError
from manyarms.modeling.data.importing.findings import CHECK, READ, Findings
from manyarms.modeling.data.importing.options import ArmLabels, quoted
from manyarms.modeling.data.importing.ordering import natural_order
from manyarms.modeling.data.importing.per_arm import MAX_ARMS
from manyarms.modeling.data.importing.sheet import arm_label
from manyarms.table_files import parse_numbers

_STRAY = 0.002
"""A label that is this small a share of the choices is more likely a slip than an arm."""
_LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"


def in_order(labels: list[str]) -> list[str]:
    numbers = parse_numbers(labels)
    return (
        natural_order(labels) if np.isnan(numbers).any() else [labels[n] for n in numbers.argsort()]
    )


def are_counted(labels: list[str]) -> bool:
    """Whether they are 0, 1, 2 or 1, 2, 3 or A, B, C, and so have an order of their own."""
    numbers = list(map(str, range(len(labels) + 1)))
    return in_order(labels) in (numbers[1:], numbers[:-1], list(_LETTERS[: len(labels)]))


def _likely_labels(choices: pd.Series, count: int | None, from_one: bool) -> list[str]:
    """A stray value is left out of the labels, so that it is refused instead of becoming an arm."""
    shares = choices[choices != ""].value_counts(normalize=True)
    common = in_order(list(shares.index[shares > _STRAY]))
    if (
        len(shares) == count
        and not from_one
        and not are_counted(common[:-1] if len(common) > 2 else [])
    ):
        return in_order(list(shares.index))
    first = 0 if shares.get("0", 0) > 0.02 and not from_one else 1
    last = first + 1
    for number in (int(label) for label in common if label.isdecimal()):
        last = number if last < number <= last + 2 else last
    counted = [str(first + place) for place in range(count or last - first + 1)]
    covered = shares.index.isin(counted)
    if from_one or covered.all() or covered.sum() > 1:
        return counted
    if set(common) <= set(_LETTERS[: len(common) + 1]):
        return list(_LETTERS[: count or max(_LETTERS.index(max(common)) + 1, 2)])
    typed_twice = (shares * (choices != "").sum() > 1.5) & (shares > _STRAY)
    return in_order(list(shares.index[: count or max(2, typed_twice.sum())]))


def arm_labels(
    rows: pd.DataFrame, arms: ArmLabels, from_one: bool, findings: Findings
) -> list[str]:
    """The labels of arms 1, 2 and so on."""
    if isinstance(arms, int) and not 2 <= arms <= MAX_ARMS:
        raise ManyarmsError(f"A bandit has 2 to {MAX_ARMS} arms, not {arms}. Correct --arms.")
    if arms is None or isinstance(arms, int):
        labels = _likely_labels(rows["arm"], arms, from_one)
    else:
        labels = [arm_label(str(label).strip()) for label in arms]
    if not 2 <= len(set(labels)) == len(labels) <= MAX_ARMS:
        raise ManyarmsError(
            f"{rows['source'].iloc[0]}: a bandit needs 2 to {MAX_ARMS} different arms, not "
            f"{len(set(labels))}. Check --arms, and which column holds the choice (--column "
            "arm=NAME)."
        )
    if len(strays := rows[~rows["arm"].isin(["", *labels])]):
        row = strays.iloc[0]
        raise ManyarmsError(
            f"{row['source']}, line {row['line']}: the choice '{row['arm'][:60]}' is not one of "
            f"the arms {', '.join(labels)}. If it means no response, add --missing "
            f"{quoted(row['arm'][:60])}. If it is an arm, give their number, as in --arms "
            f"{len({*labels, *strays['arm']})}. Otherwise, correct it."
        )
    if labels != [str(n) for n in range(1, len(labels) + 1)]:
        findings.add(
            READ, "arms", f"The choices {', '.join(labels)} became arms 1 to {len(labels)}."
        )
    return labels


def check_best_is_first(
    rows: pd.DataFrame, labels: list[str], findings: Findings, *, stated: bool
) -> None:
    """The user's own ranking stands. A published layout's is doubted if the rewards deny it."""
    rewards = rows["reward"].groupby(rows["arm"])
    means, errors = rewards.mean(), rewards.sem()
    if 1 in means.index and (means - means[1] > 3 * np.hypot(errors, errors[1])).any():
        order = [labels[int(arm) - 1] for arm in means.sort_values(ascending=False).index]
        doubt = f"'{labels[0]}' is the best arm, but '{order[0]}' paid clearly more on average"
        if not stated:
            raise ManyarmsError(
                f"{rows['source'].iloc[0]}: in this layout {doubt}. List the arms from best to "
                f"worst, as in --arms {','.join(order)}."
            )
        message = (
            f"By --arms, {doubt}. If that is by design, import again with --arms {','.join(order)}."
        )
        findings.add(CHECK, "best arm", message)
