"""What the report's methods and data quality say of the bandit."""

from collections.abc import Iterator

import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.report.described import Described
from manyarms.modeling.report.design_words import course_of_a_round, named_forms
from manyarms.modeling.report.effect_blocks import effect_methods
from manyarms.modeling.report.play_blocks import measure_methods
from manyarms.modeling.report.wording import count, deadline, either, listed
from manyarms.modeling.tasks.bandit.description import points_of
from manyarms.modeling.tasks.bandit.reward_words import reward_sentences
from manyarms.tasks.bandit.design import BanditDesign, BanditStep


def _citation(data: Dataset) -> str:
    """Their task has banners, and Gaussian rewards from sets that participants share."""
    paper, protocol = "Ferecatu and De Bruyn 2022", data.protocol
    if not protocol or protocol.imported:
        return f" ({paper})" * data.arms["bandit"].published
    shared = [step.shares_sets for step in protocol.every_step if isinstance(step, BanditStep)]
    design = protocol.shared("bandit")
    if design.story != "banners" or not any(shared):
        return ""
    same = design.model_dump(exclude={"sets"}) == BanditDesign.model_validate({}).model_dump(
        exclude={"sets"}
    )
    return f" ({paper})" if same and all(shared) else f" (adapted from {paper})"


def _span(counts: pd.Series) -> str:
    return " to ".join(map(str, sorted({counts.min(), counts.max()})))


def _games(step: BanditStep) -> str:
    games = "a game" if step.games == 1 else f"{step.games} games"
    lengths = f"{either(step.lengths)} rounds" + " (by condition)" * (len(step.lengths) > 1)
    practice = f" after {step.practice_rounds} for practice" if step.practice_rounds else ""
    breaks = f", with a break every {count(step.break_every, 'game')}" if step.break_every else ""
    return f"{games} of {lengths}{practice}{breaks}{deadline(step.deadline_seconds)}"


def _screen(step: BanditStep) -> Iterator[str]:
    look = step.screen
    if look.risk_labels or look.labels:
        labels = "as safe or risky" if look.risk_labels else listed(f"“{x}”" for x in look.labels)
        yield f"The arms were labelled {labels}."
    shown = {
        "earlier rewards": look.history,
        "the total": look.total,
        "the rounds left": look.rounds_left,
    }
    if hidden := listed((words for words, seen in shown.items() if not seen), last="or"):
        yield f"The screen did not show {hidden}."
    if not step.shuffle:
        yield "Each arm had the same place for everyone."


def design(study: Described) -> list[str]:
    protocol, arms = study.data.protocol, study.data.arms["bandit"].count
    if not protocol or protocol.imported:
        played = study.tables["bandit_by_participant"]
        each = played.groupby(["participant", "session"]).size()
        sessions = played["session"].nunique()
        visits = f" in each of up to {sessions} sessions" * (sessions > 1)
        return [
            f"Bandit games had {arms} arms and {_span(played['rounds'])} rounds. Each participant "
            f"played {_span(each)} game{'s' * int(each.max() > 1)}{visits}."
        ]
    opening = f"They played a {arms}-armed bandit{_citation(study.data)}"
    sentences, steps = [f"{opening}."], named_forms(protocol, "bandit")
    for step, whose in steps:
        sentences.append(f"It had {_games(step)}{whose}.")
        sentences += reward_sentences(step.rewards) if step.rewards else []
        sentences += [*course_of_a_round(step, points_of(study.data)), *_screen(step)]
    if len(sentences) == 1 + len(steps) and not protocol.varies:  # there are only games to list
        sentences = [f"{opening}: {', then '.join(_games(step) for step, _ in steps)}."]
    if any(sharing := [step.shares_sets for step, _ in steps]):
        drawn, others = protocol.shared("bandit"), not all(sharing)
        sentences.append(
            f"{'Where no other rewards are stated, they' if others else 'Rewards'} were Gaussian, "
            f"with means {listed(f'{mean:g}' for mean in drawn.means)} and SD {drawn.sd:g}, "
            f"rounded and kept within {drawn.lowest} to {drawn.highest}, from "
            f"{count(drawn.sets, 'pre-drawn set')}."
        )
    return sentences


def analysis(study: Described) -> list[str]:
    arms = study.data.arms["bandit"]
    value = study.overall
    cited = " (Ferecatu and De Bruyn 2022)" * bool(_citation(study.data))
    sentences = [f"Bandit play was described by its switches between arms{cited}."]
    if pd.notna(value["hit_rate"]):
        sentences.append(f"A hit was a choice of a best arm, going by {arms.best_source}.")
    sentences += measure_methods(study, "bandit", "")
    if value.filter(like="switch_logit").notna().any():
        sentences.append(
            "The slope of switching was that of a logistic regression of each switch on the last "
            "reward, pooled over people; a person’s value was their jackknife pseudo-value."
        )
    if study.tables["bandit_by_participant"]["optimal_total"].notna().any():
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
