"""Ferecatu and De Bruyn's (2022) model: hidden strategies over experience-weighted attractions."""

import tomllib
from functools import cached_property
from pathlib import Path

import numpy as np

from manyarms.modeling.models.arithmetic import Number, logistic, pick, put, select, softmax
from manyarms.modeling.models.family import (
    NO_CHOICE,
    PRIOR_MEAN,
    Beliefs,
    Family,
    HiddenStates,
    Named,
)
from manyarms.modeling.models.population import gamma_names, tau_names
from manyarms.modeling.models.registry import register_model

STATES = ("explore", "exploit", "inertia")


@register_model
class EeiEwa(Family):
    name, program, scaled = "eei-ewa", "eei_ewa", True
    dimensions = {"lambda_explore": -1, "lambda_exploit": -1}
    states: tuple[str, ...] = STATES
    """The first is where a game starts; the last is the transition logits' reference."""
    learns = True
    """If not, attractions are running means, exploring is uniform and exploiting near greedy."""
    stationary = False
    """If so, disappointment does not shift the transitions."""
    discount = 1.0
    """The weight that each round leaves to earlier rewards in what a person expects."""

    @property
    def moves(self) -> list[str]:
        return [f"[{origin},{target}]" for origin in self.states for target in self.states[:-1]]

    @cached_property
    def effects(self) -> list[str]:  # type: ignore[override]
        sensitivity = "exploit_gap" if self.switches else "lambda_logit"
        learning = [sensitivity, "rho_logit", "phi_logit"] if self.learns else []
        return [f"transition{move}" for move in self.moves] + learning

    @cached_property
    def shared(self) -> list[str]:  # type: ignore[override]
        explore = ["explore_logit"] if self.learns and self.switches else []
        return explore + [f"disappointment{move}" for move in self.moves if not self.stationary]

    @cached_property
    def plausible(self) -> dict[str, float]:  # type: ignore[override]
        # A sensitivity of 0.5 a point makes most real choices all but impossible.
        sensitivity = "explore_logit" if self.switches else "lambda_logit"
        return {sensitivity: -2.5} if self.learns else {}

    @property
    def hidden_states(self) -> HiddenStates | None:
        return self if self.switches else None

    def published(self) -> tuple[dict[str, float], np.ndarray | None]:
        paper = EeiEwa()
        if self.effects != paper.effects:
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

    def transitions(self, raw: Named, disappointed: bool) -> dict[tuple[str, str], Number]:
        """The chance of each move from one state to the next."""
        chances: dict[tuple[str, str], Number] = {}
        for origin in self.states:
            odds: dict[str, Number] = {self.states[-1]: 1.0}
            for target in self.states[:-1]:
                shift = raw.get(f"disappointment[{origin},{target}]", 0.0) if disappointed else 0.0
                odds[target] = np.exp(raw[f"transition[{origin},{target}]"] + shift)
            share = 1 / sum(odds.values())
            chances |= {(origin, target): odds[target] * share for target in self.states}
        return chances

    def parameters(self, raw: Named) -> dict[str, Number]:
        p = {"lambda_explore": 0.0, "lambda_exploit": 1.0, "rho": 1.0, "phi": 1.0}
        p |= super().parameters(raw)
        for outcome, disappointed in (("good", False), ("bad", True)):
            for (origin, target), chance in self.transitions(raw, disappointed).items():
                p[f"{outcome}[{origin},{target}]"] = chance
        return p

    def start(self, p: Named) -> Beliefs:
        return {
            **{state: float(state == self.states[0]) for state in self.states},
            "attraction": [PRIOR_MEAN] * self.options,
            "experience": [1.0] * self.options,
            "previous": NO_CHOICE,
            "reward_sum": PRIOR_MEAN,
            "reward_weight": 1.0,
        }

    def emissions(self, p: Named, beliefs: Named, choice: Number) -> dict[str, Number]:
        """The chance of the choice in each state."""
        return {
            state: 1.0 * (choice == beliefs["previous"])
            if state == "inertia"
            else softmax(beliefs["attraction"], choice, p[f"lambda_{state}"])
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
        per_evidence = 1 / sum(joint.values())
        return {state: chance * per_evidence for state, chance in joint.items()}

    def encouraged(self, beliefs: Named, seen: Named) -> Number:
        """Whether the reward beat the mean so far. Multiplying keeps a tie exact."""
        return seen["reward"] * beliefs["reward_weight"] > beliefs["reward_sum"]

    def move(self, p: Named, encouraged: Number, origin: str, target: str) -> Number:
        return select(encouraged, p[f"good[{origin},{target}]"], p[f"bad[{origin},{target}]"])

    def update(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        choice, reward = seen["choice"], seen["reward"]
        attractions, experiences = beliefs["attraction"], beliefs["experience"]
        before = pick(experiences, choice)
        experience = p["rho"] * before + 1
        attraction = (p["phi"] * before * pick(attractions, choice) + reward) * (1 / experience)

        now, encouraged = self.filtered(p, beliefs, seen), self.encouraged(beliefs, seen)
        upcoming = {
            target: sum(now[origin] * self.move(p, encouraged, origin, target) for origin in now)
            for target in self.states
        }
        return {
            **(upcoming if self.switches else {}),
            "attraction": put(attractions, choice, attraction),
            "experience": put(experiences, choice, experience),
            "previous": choice,
            "reward_sum": self.discount * beliefs["reward_sum"] + reward,
            "reward_weight": self.discount * beliefs["reward_weight"] + 1,
        }

    def utilities(self, p: Named, beliefs: Named, seen: Named) -> list[Number]:
        """For the extensions of `ewa`, which has one state."""
        return [p["lambda_exploit"] * attraction for attraction in beliefs["attraction"]]

    def regressors(self, p: Named, beliefs: Named, seen: Named) -> Beliefs:
        return {"value": beliefs["attraction"]}

    @property
    def program_settings(self) -> dict[str, float]:
        """The data that tell the Stan program which variant this is."""
        return {
            "states": len(self.states),
            "learns": int(self.learns),
            "stationary": int(self.stationary),
            "discount": self.discount,
        }


@register_model
class Ewa(EeiEwa):
    name, states = "ewa", ("exploit",)


@register_model
class Eei(EeiEwa):
    name, learns = "eei", False


@register_model
class Stationary(EeiEwa):
    name, stationary = "stationary-eei-ewa", True


@register_model
class NoInertia(EeiEwa):
    name, states = "ee-ewa", ("explore", "exploit")


@register_model
class NoTraits(EeiEwa):
    name = "eei-ewa-no-traits"


@register_model
class Discounted(EeiEwa):
    name, discount = "discounted-eei-ewa", 0.9
