"""What the report says of wins and losses, reversals, differences in means, risk and ratings."""

from collections.abc import Iterator
from math import isfinite

import pandas as pd

from manyarms.modeling.data.dataset import Arms
from manyarms.modeling.diagnostics.patterns import ALIKE
from manyarms.modeling.diagnostics.reversals import NEAR, RUN
from manyarms.modeling.diagnostics.statistics import paired_t, pooled_mean
from manyarms.modeling.report import pattern_figures as draw
from manyarms.modeling.report.content import Block, Plot, Text
from manyarms.modeling.report.wording import SHARE, Quantity, share, sized

_BANDS = "Bands are 95% intervals over people."


def _has(rounds: pd.DataFrame, *columns: str) -> bool:
    return all(column in rounds and rounds[column].notna().any() for column in columns)


def _mean(rounds: pd.DataFrame, column: str, of: str, *, rate: bool = True) -> str:
    """As in `82.0% of wins (95% CI 78.1% to 85.9%)`."""
    values = pooled_mean(rounds, column).iloc[0]
    mean, low, high = map(share, values) if rate else sized(*values)
    return f"{mean} {of}" + f" (95% CI {low} to {high})" * isfinite(values["low"])


def _compared(
    rounds: pd.DataFrame, column: str, parts: dict[str, pd.Series], unit: str = SHARE
) -> str:
    """Two kinds of round, for the people who have both; empty if under two do."""
    each = {
        name: rounds[column].where(kept).groupby(rounds["participant"]).mean()
        for name, kept in parts.items()
    }
    first, second = (values for _, values in pd.DataFrame(each).dropna().items())
    if not isfinite((test := paired_t(first, second)).estimate):
        return ""
    quantity, everyone = Quantity("", unit), rounds["participant"].nunique()
    among = f"among the {test.n} who had both; " * (test.n < everyone)
    return (
        f"{quantity.level(first.mean())} {first.name} and {quantity.level(second.mean())} "
        f"{second.name} ({among}a difference of "
        f"{quantity.change(test.estimate, test.low, test.high)})"
    )


def findings(rounds: pd.DataFrame, arms: Arms) -> Iterator[str]:
    """Each is a clause that follows "Participants"."""
    if _has(rounds, "win_stay", "lose_shift"):
        yield (
            f"stayed after {_mean(rounds, 'win_stay', 'of wins')} and switched after "
            f"{_mean(rounds, 'lose_shift', 'of losses')}; random play gives "
            f"{share(1 / arms.count)} and {share(1 - 1 / arms.count)}."
        )
    for parts in _kinds_of_round(rounds):
        if hits := _compared(rounds, "hit", parts):
            yield f"chose the best arm in {hits}."
    if _has(rounds, "perseveration"):
        yield (
            "who were on the best arm at a reversal kept to it for "
            f"{_mean(rounds, 'perseveration', 'more rounds', rate=False)}, and took "
            f"{_mean(rounds, 'rounds_to_recover', 'rounds', rate=False)} to begin {RUN} hits in a "
            f"row. After {share(rounds['recovered'].mean())} of reversals, they had them within "
            f"{rounds['followed'].iloc[0]} rounds."
        )
    if _has(rounds, "risky"):
        best = rounds["risky_best"].mean()
        yield (
            f"took the riskier arm in {_mean(rounds, 'risky', 'of the choices that had one')}"
            f"{f'; it was the best arm in {share(best)}' * isfinite(best)}."
        )
    if _has(rounds, "rating"):
        yield rating_finding(rounds)


def _kinds_of_round(rounds: pd.DataFrame) -> Iterator[dict[str, pd.Series]]:
    if "since_reversal" in rounds:
        yield {
            f"of the {NEAR} rounds before a reversal": rounds["until_reversal"] > -NEAR,
            f"of the {NEAR} after": rounds["since_reversal"] <= NEAR,
        }
    if "band" in rounds:
        yield {
            "of choices in the third of games with the closest means": rounds["band"].abs() == 1,
            "in the third with the most distant": rounds["band"].abs() == 3,
        }
    if "kind" in rounds:
        risky, safe = (rounds["kind"] == kind for kind in ALIKE)
        yield {"of choices between two risky arms": risky, "between two safe ones": safe}


def rating_finding(rounds: pd.DataFrame) -> str:
    clause = f"gave ratings of {_mean(rounds, 'rating', 'on average', rate=False)}"
    if "hit" not in rounds:
        return f"{clause}."
    parts = {"after a worse arm": rounds["hit"] == 0, "after the best": rounds["hit"] == 1}
    by_hit = _compared(rounds, "rating", parts, "scale points")
    return f"{clause}: {by_hit}." if by_hit else f"{clause}."


def blocks(task: str, rounds: pd.DataFrame, arms: Arms, points: str) -> Iterator[Block]:
    if _has(rounds, "win_stay", "lose_shift"):
        yield Plot(
            f"{task}_stay_shift",
            "Win-stay and lose-shift of each participant, with means and 95% intervals. A win is "
            "the higher of the two rewards.",
            draw.stay_and_shift(rounds, arms),
        )
    if "since_reversal" in rounds:
        followed = rounds["followed"].iloc[0]
        yield Text(
            "A reversal is a jump in the means after which a best arm is best no longer. "
            f"Perseveration and recovery are counted over the next {followed} rounds, for those "
            f"who were on that arm; without {RUN} hits in a row by then, recovery counts as "
            f"{followed} rounds."
        )
        yield Plot(
            f"{task}_reversals",
            "Choices of the arm that was best at the time. Round 1 is the first with the new "
            f"means, chosen before any reward could show them. {_BANDS}",
            draw.reversals(rounds, arms),
        )
    if "band" in rounds:
        by_kind = "kind" in rounds
        yield Plot(
            f"{task}_choice_curves",
            "Choices by the difference in a game’s true means, in thirds of its size"
            f"{', and by which arms were risky' * by_kind}. {_BANDS}",
            draw.choice_curves(rounds, arms, points),
        )
    if _has(rounds, "risky"):
        yield Text(
            "Risky rewards are harder to learn from, and a bad one drives a learner away. So "
            "flatter curves, or fewer risky choices, do not alone show random exploration or an "
            "aversion to risk. A model can tell them apart."
        )
    if _has(rounds, "rating"):
        yield Plot(f"{task}_ratings", f"Ratings by round. {_BANDS}", draw.ratings(rounds))
