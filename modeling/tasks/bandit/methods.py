"""What the report's methods and data quality say of the bandit."""

from manyarms.modeling.report.described import Described
from manyarms.modeling.report.wording import count, deadline, either, listed
from manyarms.tasks.bandit.design import BanditStep


def design(study: Described) -> str:
    protocol, arms, games = study.data.protocol, study.data.arms["bandit"].count, []
    if not protocol or protocol.imported:
        lengths = study.tables["bandit_by_participant"]["rounds"]
        span = " to ".join(map(str, sorted({lengths.min(), lengths.max()})))
        return f"Bandit games had {arms} arms and {span} rounds."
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
    sentences = ["Bandit play was described by switches and hits (Ferecatu and De Bruyn 2022)."]
    if len(study.tables["bandit_benchmarks"]):
        sentences.append(
            "Optimal play took the arm with the highest Gittins index (Gittins and Jones 1979), "
            f"computed by backward induction at a discount of {study.discount:g}, with a prior "
            f"mean of {arms.prior_mean:g} worth one observation and a known SD of "
            f"{arms.sd:g}, and averaged over orders of breaking ties."
        )
    return sentences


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
        return f"{sentence} Unfinished games count in rates, but not in totals or ANOVAs."
    return sentence
