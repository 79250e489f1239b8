"""Ferecatu and De Bruyn's (2022) model: hidden strategies over experience-weighted attractions."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from manyarms.modeling.models.family import (
    NO_CHOICE,
    PRIOR_MEAN,
    Beliefs,
    Family,
    HiddenStates,
    Named,
    Number,
    logistic,
    pick,
    put,
    softmax,
)
from manyarms.modeling.models.population import gamma_names, tau_names

STATES = ("explore", "exploit", "inertia")


@dataclass(frozen=True)
class EeiEwa(Family):
    program = "eei_ewa"

    options: int = 3
    states: tuple[str, ...] = STATES
    """The first is where a game starts; the last is the transition logits' reference."""
    learns: bool = True
    """If not, attractions are running means, exploring is uniform and exploiting near greedy."""
    stationary: bool = False
    """If so, disappointment does not shift the transitions."""
    discount: float = 1.0
    """The weight that each round leaves to earlier rewards in what a person expects."""

    @property
    def moves(self) -> list[str]:
        return [f"[{origin},{target}]" for origin in self.states for target in self.states[:-1]]

    @property
    def effects(self) -> list[str]:
        sensitivity = "exploit_gap" if self.switches else "lambda_logit"
        learning = [sensitivity, "rho_logit", "phi_logit"] if self.learns else []
        return [f"transition{move}" for move in self.moves] + learning

    @property
    def shared(self) -> list[str]:
        explore = ["explore_logit"] if self.learns and self.switches else []
        return explore + [f"disappointment{move}" for move in self.moves if not self.stationary]

    @property
    def plausible(self) -> dict[str, float]:
        # A sensitivity of 0.5 a point makes most real choices all but impossible.
        sensitivity = "explore_logit" if self.switches else "lambda_logit"
        return {sensitivity: -2.5} if self.learns else {}

    @property
    def hidden_states(self) -> HiddenStates | None:
        return self if self.switches else None

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        paper = EeiEwa(self.options)
        if replace(self, discount=1.0, stationary=False) != paper:
            return super().published()
        text = Path(__file__).with_name("published.toml").read_text(encoding="utf-8")
        table = tomllib.loads(text)["eei-ewa"]
        names = [*paper.shared, *gamma_names(paper, list(table["gamma"])).flat, *tau_names(paper)]
        numbers = [*table["shared"], *np.ravel(list(table["gamma"].values())), *table["tau"]]
        return dict(zip(names, numbers, strict=True)), np.array(table["correlation"])

    def natural(self, raw: Named) -> dict[str, Number]:
        if not self.learns:
            return {}
        decay = {"rho": logistic(raw["rho_logit"]), "phi": logistic(raw["phi_logit"])}
        if not self.switches:
            return {"lambda_exploit": logistic(raw["lambda_logit"]), **decay}
        return {
            "lambda_explore": logistic(raw["explore_logit"]),
            "lambda_exploit": logistic(raw["explore_logit"] + np.exp(raw["exploit_gap"])),
            **decay,
        }

    @property
    def dimensions(self) -> dict[str, int]:
        return {"lambda_explore": -1, "lambda_exploit": -1}

    def transitions(self, raw: Named, disappointed: bool) -> dict[tuple[str, str], Number]:
        """The chance of each move from one state to the next."""
        chances: dict[tuple[str, str], Number] = {}
        for origin in self.states:
            odds: dict[str, Number] = {self.states[-1]: 1.0}
            for target in self.states[:-1]:
                shift = raw.get(f"disappointment[{origin},{target}]", 0.0) if disappointed else 0.0
                odds[target] = np.exp(raw[f"transition[{origin},{target}]"] + shift)
            total = sum(odds.values())
            chances |= {(origin, target): odds[target] / total for target in self.states}
        return chances

    def parameters(self, raw: Named) -> dict[str, Number]:
        p = {"lambda_explore": 0.0, "lambda_exploit": 1.0, "rho": 1.0, "phi": 1.0}
        p |= self.natural(raw)
        for outcome, disappointed in (("good", False), ("bad", True)):
            for (origin, target), chance in self.transitions(raw, disappointed).items():
                p[f"{outcome}[{origin},{target}]"] = chance
        return p

    def start(self) -> Beliefs:
        return {
            **{state: float(state == self.states[0]) for state in self.states},
            **self.by_option("attraction", PRIOR_MEAN),
            **self.by_option("experience", 1.0),
            "previous": NO_CHOICE,
            "reward_sum": PRIOR_MEAN,
            "reward_weight": 1.0,
        }

    def emissions(self, p: Named, beliefs: Named, choice: Number) -> dict[str, Number]:
        """The chance of the choice in each state."""
        attractions = self.each_option("attraction", beliefs)
        return {
            state: np.where(np.equal(choice, beliefs["previous"]), 1.0, 0.0)
            if state == "inertia"
            else softmax(attractions, choice, p[f"lambda_{state}"])
            for state in self.states
        }

    def _joint(self, p: Named, beliefs: Named, seen: Named) -> dict[str, Number]:
        emissions = self.emissions(p, beliefs, seen["choice"])
        if not self.switches:
            return emissions
        return {state: beliefs[state] * emissions[state] for state in self.states}

    def probability(self, p: Named, beliefs: Named, seen: Named) -> Number:
        return sum(self._joint(p, beliefs, seen).values())

    def filtered(self, p: Named, beliefs: Named, seen: Named) -> dict[str, Number]:
        """The chance of each state, now that the choice is known."""
        joint = self._joint(p, beliefs, seen)
        evidence = sum(joint.values())
        return {state: chance / evidence for state, chance in joint.items()}

    def encouraged(self, beliefs: Named, seen: Named) -> Number:
        """Whether the reward beat the mean so far. Multiplying keeps a tie exact."""
        return seen["reward"] * beliefs["reward_weight"] > beliefs["reward_sum"]

    def move(self, p: Named, encouraged: Number, origin: str, target: str) -> Number:
        return np.where(encouraged, p[f"good[{origin},{target}]"], p[f"bad[{origin},{target}]"])

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        choice, reward = seen["choice"], seen["reward"]
        attractions = self.each_option("attraction", beliefs)
        experiences = self.each_option("experience", beliefs)
        before = pick(experiences, choice)
        experience = p["rho"] * before + 1
        attraction = (p["phi"] * before * pick(attractions, choice) + reward) / experience

        now, encouraged = self.filtered(p, beliefs, seen), self.encouraged(beliefs, seen)
        upcoming = {
            target: sum(now[origin] * self.move(p, encouraged, origin, target) for origin in now)
            for target in self.states
        }
        return {
            **(upcoming if self.switches else {self.states[0]: 1.0}),
            **self.by_option("attraction", put(attractions, choice, attraction)),
            **self.by_option("experience", put(experiences, choice, experience)),
            "previous": choice,
            "reward_sum": self.discount * beliefs["reward_sum"] + reward,
            "reward_weight": self.discount * beliefs["reward_weight"] + 1,
        }

    def stan_settings(self) -> dict[str, Any]:
        return {
            "states": len(self.states),
            "learns": int(self.learns),
            "stationary": int(self.stationary),
            "discount": self.discount,
        }
