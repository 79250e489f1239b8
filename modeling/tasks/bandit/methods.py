"""What the report's methods and data quality say of the bandit."""

import pandas as pd

from manyarms.modeling.report.described import Described
from manyarms.modeling.report.effect_blocks import effect_methods
from manyarms.modeling.report.wording import count, deadline, either, listed
from manyarms.modeling.tasks.bandit.description import follows_ferecatu
from manyarms.tasks.bandit.design import BanditStep


def _span(counts: pd.Series) -> str:
    return " to ".join(map(str, sorted({counts.min(), counts.max()})))


def design(study: Described) -> str:
    protocol, arms, games = study.data.protocol, study.data.arms["bandit"].count, []
    if not protocol or protocol.imported:
        played = study.tables["bandit_by_participant"]
        each = played.groupby(["participant", "session"]).size()
        sessions = played["session"].nunique()
        visits = f" in each of up to {sessions} sessions" * (sessions > 1)
        return (
            f"Bandit games had {arms} arms and {_span(played['rounds'])} rounds. Each participant "
            f"played {_span(each)} game{'s' * int(each.max() > 1)}{visits}."
        )
    for step in protocol.steps_of(BanditStep):
        practice = f" after {step.practice_rounds} for practice" if step.practice_rounds else ""
        games.append(
            f"a game of {either(step.lengths)} rounds{practice}{deadline(step.deadline_seconds)}"
        )
    drawn = protocol.shared("bandit")
    return (
        f"They played a {arms}-armed bandit (Ferecatu and De Bruyn 2022): "
        f"{', then '.join(games)}. Rewards were Gaussian, with means "
        f"{listed(f'{mean:g}' for mean in drawn.means)} and SD {drawn.sd:g}, rounded and kept "
        f"within {drawn.lowest} to {drawn.highest}, from {count(drawn.sets, 'pre-drawn set')}."
    )


def analysis(study: Described) -> list[str]:
    arms = study.data.arms["bandit"]
    value = study.overall
    cited = " (Ferecatu and De Bruyn 2022)" * follows_ferecatu(study.data)
    sentences = [f"Bandit play was described by its switches between arms{cited}."]
    if pd.notna(value["hit_rate"]):
        sentences.append(f"A hit was a choice of a best arm, going by {arms.best_source}.")
    if pd.notna(value["optimal_total"]):
        sentences.append(
            "Optimal play took the arm with the highest Gittins index (Gittins and Jones 1979), "
            f"computed by backward induction at a discount of {study.discount:g}, with a prior "
            f"mean of {arms.prior_mean:g} worth one observation and a known SD of "
            f"{arms.sd:g} (from {arms.scale_source}), and averaged over orders of breaking ties."
        )
    return sentences + effect_methods(study, "bandit")


def gaps(study: Described) -> str:
    value, rounds = study.overall, study.data.bandit
    untimed = (rounds["arm"].notna() & rounds["rt"].isna()).sum()
    lacking = {
        "{} unfinished": (value["unfinished_games"], "game"),
        "{} without a choice": (value["missed_rounds"], "round"),
        "{} without a usable time": (untimed, "choice"),
    }
    found = [phrase.format(count(*amount)) for phrase, amount in lacking.items() if amount[0]]
    if not found:
        return "Every bandit round has a choice and a response time."
    sentence = f"The bandit data have {listed(found)}."
    if value["unfinished_games"] == value["games"]:
        return f"{sentence} No game is finished, so totals cover only the rounds played so far."
    if value["unfinished_games"]:
        return f"{sentence} Unfinished games count in rates, but not in totals."
    return sentence
