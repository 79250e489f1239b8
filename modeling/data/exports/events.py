"""What happened when in each session, as the rows of BIDS's events.tsv."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from manyarms.modeling.data.dataset import Dataset
from manyarms.modeling.data.loading.recorded import records
from manyarms.modeling.tasks.registry import analysis_of
from manyarms.sessions.running.records import ONSETS, Record
from manyarms.sessions.study.folder import Study
from manyarms.sessions.study.roster import split_code
from manyarms.table_files import parse_numbers
from manyarms.tasks.game import MAIN

EVENTS = {
    "step": "The first screen of a step.",
    "resume": "The first screen of a step that was taken up again after an interruption.",
    "game": "The first screen of a game.",
    "interval": "The blank screen before a round.",
    "fixation": "The fixation cross.",
    "choice": "A free choice was offered.",
    "forced": "A forced choice was offered.",
    "response": "A button was pressed.",
    "miss": "The round ended with no choice.",
    "gain": "A reward above zero appeared.",
    "zero": "A reward of zero appeared.",
    "loss": "A reward below zero appeared.",
    "rating": "A rating was asked for.",
    "rated": "The rating was given.",
}
_SCREENS = ("interval", "fixation", "choice", "forced", "gain", "zero", "loss", "rating")
_ROUND = ["participant", "game", "round"]
_SINCE = "from the start of the session, not of any recording"
MEANINGS = {
    "onset": (
        f"Seconds {_SINCE}: of a screen's flip, or of a response. In a session without recorded "
        "onsets it is when the response's row was written, just after the response. Missing where "
        "the data hold no times.",
        "s",
    ),
    "duration": (
        "For a screen, the time until the game's next later event; missing if there was none. "
        "0 for other events.",
        "s",
    ),
    "trial_type": ("What happened.", ""),
    "value": ("The marker's code; missing if the event had none.", ""),
    "sent": (f"When the marker left, in seconds {_SINCE}; missing if it did not.", "s"),
    "sitting": ("1, and one more after each interruption. Align each sitting separately.", ""),
    "phase": ("main for paid games, and practice for others.", ""),
    "game": ("The game's number, from 1. Practice games are numbered apart.", ""),
    "round": ("The round within the game, from 1.", ""),
    "button": ("The button pressed, from 1 at the left.", ""),
}


def _numbers(rows: pd.DataFrame, *names: str) -> pd.DataFrame:
    return rows.assign(**{name: parse_numbers(rows[name].tolist()) for name in names})


def _durations(events: pd.DataFrame) -> pd.Series:
    same = ["step", "sitting", "phase", "game"]
    flips = events[[*same, "onset"]].drop_duplicates()
    flips["end"] = flips.groupby(same)["onset"].shift(-1)
    ends = events.merge(flips, "left", [*same, "onset"])["end"].to_numpy()
    return (ends - events["onset"]).round(4).where(events["trial_type"].isin(_SCREENS), 0)


def _from_onsets(record: Record, steps: list[str]) -> pd.DataFrame:
    rows = pd.DataFrame(record.tables[ONSETS], columns=record.header.columns[ONSETS], dtype=object)
    rows = rows[rows["step"].isin(steps)].rename(columns={"event": "trial_type", "code": "value"})
    rows = _numbers(rows, "onset", "value", "sent", "sitting", "game", "round", "button")
    return rows.assign(duration=_durations(rows))[list(MEANINGS)]


def _from_choices(record: Record, task: str) -> pd.DataFrame:
    """Nothing says when a screen appeared, but a row was written as soon as its choice was made."""
    rows = pd.DataFrame(record.tables[task]).rename(columns={analysis_of(task).place: "round"})
    rows = _numbers(rows, "game", "round", "elapsed", "timed_out")
    written = pd.to_datetime(rows["time"], utc=True, format="ISO8601", errors="coerce")
    passed = (written - pd.Timestamp(record.header.started)).dt.total_seconds()
    return rows[["phase", "game", "round"]].assign(
        onset=rows["elapsed"] if record.header.simulated else passed,
        duration=0,
        trial_type=np.where(rows["timed_out"] == 1, "miss", "response"),
    )


def _recorded(study: Study, task: str) -> Iterator[pd.DataFrame]:
    earlier = Counter[str]()  # as in the dataset, games are numbered on through the sessions
    steps = [step.name for step in study.protocol.steps if step.kind == task]
    sessions = []
    for record in records(study):
        if record.tables.get(task):
            timed = ONSETS in record.tables
            rows = _from_onsets(record, steps) if timed else _from_choices(record, task)
            games = max((int(row["game"]) for row in record.paid(task)), default=0)
            sessions.append((split_code(record.code), games, rows))
    for (person, session), games, rows in sorted(sessions, key=lambda each: each[0]):
        numbers = rows["game"] + earlier[person] * (rows["phase"] == MAIN)
        earlier[person] += games
        yield rows.assign(participant=person, session=session, game=numbers)


def events_of(data: Dataset, task: str) -> pd.DataFrame:
    """Everyone's, with `participant` and `session`. A response has what its round's row says."""
    analysis = analysis_of(task)
    rounds = data.rounds[task].rename(columns={analysis.place: "round"})
    facts = [n for n in ("condition", analysis.choice, "reward", "rt", "rating") if n in rounds]
    recorded: list[pd.DataFrame] = []
    if data.folder and data.protocol and not data.protocol.imported:
        recorded += _recorded(Study(data.folder, data.protocol), task)
    if not recorded:
        made = rounds[analysis.choice].notna()
        events = rounds[[*_ROUND, "session", *facts]].assign(
            onset=np.nan, duration=0, trial_type=np.where(made, "response", "miss")
        )
    else:
        events = pd.concat(recorded, ignore_index=True)
        told = events.merge(rounds[[*_ROUND, *facts]], "left", _ROUND)
        paid, kind = events["phase"] == MAIN, events["trial_type"]
        # If a session was killed before a choice was saved, the round was played again.
        answers = events[paid & kind.isin(["response", "miss"])]
        counted = events.index.isin(answers.drop_duplicates(_ROUND, keep="last").index)
        rewarded = counted | paid & kind.isin(["gain", "zero", "loss"])
        rated = paid & (kind == "rated") if "sitting" in events else counted
        shown = {"condition": paid, "reward": rewarded, "rating": rated}
        events = events.assign(**{n: told[n].where(shown.get(n, counted)) for n in facts})
        # A dataset may have been narrowed to some of the study's games.
        games = pd.MultiIndex.from_frame(events[["participant", "game"]])
        kept = ~paid | games.isin(pd.MultiIndex.from_frame(rounds[_ROUND[:2]]))
        events = events[kept & events["participant"].isin(rounds["participant"].unique())]
    order = ["participant", "session", *(name for name in MEANINGS if name in events), *facts]
    return events[order].assign(simulated=int(data.simulated))
