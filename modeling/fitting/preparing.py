"""From a study's tables to the arrays that a model is fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from manyarms.errors import ManyarmsError, unknown
from manyarms.modeling.data.dataset import EVERYONE, GROUP, Dataset, levels_in
from manyarms.modeling.data.loading import scale_items
from manyarms.modeling.fitting.columns import further_columns
from manyarms.modeling.fitting.deadlines import with_deadlines
from manyarms.modeling.fitting.dynamics import Stated
from manyarms.modeling.fitting.traits import (
    CONDITION,
    POSITION,
    SESSION,
    Term,
    columns_of,
    terms_of,
    varies_within,
    with_their_parts,
)
from manyarms.modeling.models.family import Scale
from manyarms.modeling.models.games import INTERCEPT, Games
from manyarms.modeling.tasks.registry import analysis_of

_ROW = ["participant", "label", CONDITION, SESSION]
_MOST_SESSION_LEVELS = 12
"""More sessions than this enter as a linear trend."""
_MOST_CROSSED = 16


class Prepared(NamedTuple):
    games: Games
    levels: tuple[int, ...]
    """Of the task's design, if its models have any."""
    left_out: dict[str, str]
    """Each participant who is not in the games, and why."""


def tasks_of(data: Dataset) -> list[str]:
    if not (tasks := data.tasks):
        raise ManyarmsError(
            f"{data.folder or 'This study'} has no choices yet. Collect some with `manyarms run`, "
            "bring them in with `manyarms import`, or try `manyarms simulate`."
        )
    return tasks


def prepare(
    data: Dataset,
    task: str,
    traits: Sequence[str] | None = None,
    group: str = EVERYONE,
    deadline: Stated | None = None,
) -> Prepared:
    """`traits` defaults to the study's own, its conditions or crossed factors, and its sessions.

    Without a `deadline`, a missed round counts for nothing. Traits are centred on the whole study,
    so that the intercepts of its groups can be compared.
    """
    if task not in tasks_of(data):
        raise ManyarmsError(f"This study has no {task} choices. Choose a model of its own task.")
    analysis, arms = analysis_of(task), data.arms[task]
    data = replace(data, rounds={**data.rounds, task: with_deadlines(data, task, deadline)})
    choices, levels = analysis.choices(data)
    choices = choices if SESSION in choices else choices.assign(session=1)
    playing = set(choices["participant"].unique())
    left_out = {code: "no choices" for code in data.participants.index if code not in playing}
    terms, people, dropped = _own_traits(data, traits, playing)
    for code, missing in people.isna().iterrows():
        if missing.any() and code in playing:
            left_out[str(code)] = "lacks " + ", ".join(people.columns[missing])
    choices = choices[~choices["participant"].isin(left_out)]
    if choices.empty:
        raise ManyarmsError("Nobody has both choices and all the traits. Use fewer traits.")

    row = choices.groupby(_ROW, sort=True).ngroup().to_numpy()
    order = np.argsort(row, kind="stable")
    lengths = np.bincount(row)
    first = np.cumsum(lengths) - lengths
    index = order[first[:, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)]
    rows = choices.iloc[index[:, 0]].reset_index(drop=True)
    person, codes = pd.factorize(rows["participant"])
    kept = (rows[CONDITION] == group).to_numpy() | (group == EVERYONE)
    if not kept.any():
        raise unknown("group", group, [EVERYONE, *filter(None, np.unique(rows[CONDITION]))])

    rows[POSITION] = _positions(data.rounds[task], rows)
    assigned = {CONDITION, *data.factors}
    names_conditions = any(assigned.intersection(term) for term in terms)
    if traits is None:
        varied = data.levels(rows[kept]).nunique() > 1
        usual, confounded = _design_terms(rows[kept], list(varied.index[varied]))
        terms, dropped = list(dict.fromkeys(terms + usual)), dropped | confounded
    elif names_conditions and rows.groupby("participant")[CONDITION].nunique().max() > 1:
        # Within people, a condition's effect is not to be had without allowing for order.
        terms += [t for t in _design_terms(rows[kept], [])[0] if t not in terms]
    terms = [term for term in terms if group == EVERYONE or assigned.isdisjoint(term)]
    sessions = rows[SESSION].astype(str if rows[SESSION].nunique() <= _MOST_SESSION_LEVELS else int)
    variables = people.loc[rows["participant"]].reset_index(drop=True)
    variables = pd.DataFrame(
        {CONDITION: rows[CONDITION], SESSION: sessions, POSITION: rows[POSITION].astype(str)}
        | dict(variables.items())
    ).join(levels_in(rows[CONDITION], data.factors))
    columns = columns_of(terms, variables, person)
    varies = varies_within(columns.values[kept], person[kept])
    between = columns.values.loc[:, ~varies][kept].groupby(person[kept]).first()
    within = columns.values.loc[:, varies]
    names = [*between.columns, *within.columns]
    examples = {scale.score for scale in scale_items(data) if scale.example}
    as_shown = choices.filter(regex="_points$")
    seen = dict(choices.drop(columns=[*_ROW, "round", *as_shown]).items())
    further = further_columns(data, task).loc[choices.index].assign(**dict(as_shown.items()))
    further = further.drop(columns=list(seen), errors="ignore")
    games = Games(
        people=list(codes),
        person=person,
        labels=rows["label"].to_numpy(),
        conditions=rows[CONDITION].to_numpy(str),
        sessions=rows[SESSION].to_numpy(int),
        lengths=lengths,
        seen={str(n): x.to_numpy(float)[index] for n, x in (seen | dict(further.items())).items()},
        rounds=choices["round"].to_numpy()[index],
        traits=[INTERCEPT, *names],
        between=np.column_stack([np.ones(len(codes)), between.reindex(range(len(codes)))]),
        within=within.to_numpy(float),
        centres=np.array([columns.centres[name] for name in names]),
        trait_sds=columns.trait_sds,
        interactions=columns.interactions,
        dropped_traits=dropped | columns.dropped_traits,
        example_traits=tuple(name for name in names if name in examples),
        scale=Scale(arms.prior_mean, arms.sd, arms.scale_words, arms.sd / analysis.reward_sd),
        offsets=arms.offsets,
        further=frozenset(further),
    )
    return Prepared(games if kept.all() else games.only(kept), levels, left_out)


def _own_traits(
    data: Dataset, traits: Sequence[str] | None, playing: set[str]
) -> tuple[list[Term], pd.DataFrame, dict[str, str]]:
    """The terms, the participant columns that they use, and the default traits that are empty."""
    assigned = [CONDITION, *data.factors]
    people = data.participants.drop(columns=assigned, errors="ignore")
    # A column of that name says when each person came. It serves if the games do not.
    if any(rounds[SESSION].nunique() > 1 for rounds in data.rounds.values() if SESSION in rounds):
        people = people.drop(columns=SESSION, errors="ignore")
    usual = list(data.traits)
    if traits is None and GROUP in data.crossed and GROUP not in assigned:
        everyone = pd.DataFrame({"participant": people.index, CONDITION: ""}, people.index)
        usual, people = [*usual, GROUP], people.assign(group=data.levels(everyone)[GROUP])
    terms = terms_of(
        usual if traits is None else traits,
        [*people.columns, *assigned, SESSION, POSITION, *(data.traits if traits is None else ())],
    )
    if (CONDITION,) in terms and any((factor,) in terms for factor in data.factors):
        # They would say the same thing twice, so the condition is spelt out as its factors.
        spelt = (
            [x for name in term for x in (data.factors if name == CONDITION else [name])]
            for term in terms
        )
        terms = with_their_parts(spelt)
    used = [term[0] for term in terms if len(term) == 1 and term[0] not in assigned]
    used = [name for name in used if name not in (SESSION, POSITION) or name in people]
    people = people.reindex(columns=used).replace([np.inf, -np.inf, ""], np.nan)
    empty = list(people.columns[people[people.index.isin(playing)].isna().all()])
    if empty and traits is not None:
        raise ManyarmsError(f"Nobody who played has a value for {empty[0]}. Leave that trait out.")
    # An instrument that nobody has reached yet should not leave everybody out.
    terms = [term for term in terms if term[0] not in empty]
    return terms, people.drop(columns=empty), dict.fromkeys(empty, "nobody has a value for it")


def _positions(rounds: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """Whether each row's condition came first in its session, or second, and so on."""
    cell = ["participant", SESSION, CONDITION]
    began = rounds.assign(session=rounds.get(SESSION, 1)).groupby(cell)["game"].min()
    places = began.groupby(cell[:2]).rank(method="dense")
    return places.reindex(pd.MultiIndex.from_frame(rows[cell])).fillna(1).to_numpy(int)


def _design_terms(rows: pd.DataFrame, factors: list[str]) -> tuple[list[Term], dict[str, str]]:
    """The default terms for these factors, sessions and order, and what has to be left out."""
    conditions = rows[CONDITION].nunique() > 1
    terms, dropped = with_their_parts([factors]), {}
    for name in (SESSION, POSITION):
        if rows.groupby("participant")[name].nunique().max() == 1:
            continue
        # Each condition keeps to one session, or, with more sessions than conditions, the reverse.
        played = pd.crosstab(rows[CONDITION], rows[name]) > 0
        if not (conditions and any((played.sum(axis=axis) == 1).all() for axis in (0, 1))):
            terms.append((name,))
        elif name == SESSION:
            dropped[name] = "it cannot be told from the condition"
    # In a crossover the interaction would only compare the orders.
    cells = rows.groupby(["participant", CONDITION])[SESSION].nunique()
    crossed = conditions and (SESSION,) in terms and (cells > 1).mean() > 0.5
    by_session = [(*term, SESSION) for term in with_their_parts([factors])]
    few = rows[CONDITION].nunique() * rows[SESSION].nunique() <= _MOST_CROSSED
    return [*terms, *by_session * bool(crossed and few)], dropped
