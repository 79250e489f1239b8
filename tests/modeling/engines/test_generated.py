"""The generated Stan functions give NumPy's likelihood, and its gradient."""

import numpy as np
import pytest

import manyarms
from manyarms.modeling.engines import stan
from manyarms.modeling.engines.programs import study_data
from manyarms.modeling.engines.stan_text import column_type, identifier, stan_function
from manyarms.modeling.models.stepping import likelihoods
from tests.modeling.expressions import OPERATIONS, applied
from tests.modeling.toy_games import any_family, toy_games

pytest.importorskip("httpstan", reason="PyStan has no build for this system")


class Everything(manyarms.Family):
    """Every operation, under names that Stan has for itself."""

    name, effects, shared = "every-operation", ["real", "target", "t"], ["λ"]

    def start(self, p):
        return {"for": p["t"], "exp": [p["real"], 0.5]}

    def utilities(self, p, beliefs, seen):
        size, signed = 0.2 + abs(beliefs["exp"][0]), p["target"] + beliefs["for"]
        each = [applied(x, [signed if "guarded" in x else size, 1.3 + p["λ"]]) for x in OPERATIONS]
        return [sum(np.tanh(x / 9) for x in each) / 5, manyarms.pick(beliefs["exp"], signed > 0)]

    def update(self, p, beliefs, seen):
        swapped = [beliefs["for"] * seen["choice"] + seen["reward"] / 99, beliefs["exp"][0]]
        return {"for": -beliefs["exp"][1], "exp": swapped}


MODELS = [
    ("delta+asymmetric+decay+perseveration+lapse", 4),
    ("kalman+bonus+scaled-noise", 3),
    ("ewa+lapse", 3),
    ("restless", 4),
    *((model, 2) for model in ("hybrid", "ucb", "thompson", "delta+ddm", "hybrid+ddm")),
    *((model, 2) for model in ("horizon-logistic", "horizon-kalman", "horizon-logistic+ddm")),
    ("horizon-kalman+ddm", 2),
    (Everything.name, 2),
]


@pytest.mark.slow
def test_each_generated_function_matches_numpy():
    """One program has them all, since each build takes a minute."""
    manyarms.register_model(Everything)
    parts, data, cases = {"functions": "", "data": "", "parameters": "", "model": ""}, {}, []
    for k, (model, arms) in enumerate(MODELS):
        family = any_family(model, arms, levels=(1, 6, 11))
        games = toy_games(family, seed=k, lengths=[30], person=[0])
        given, names = study_data(games, family), [identifier(x) for x in family.columns]
        for column, name in zip(family.columns, names, strict=True):
            parts["data"] += f"array[30] {column_type(family, column)} m{k}_{name};\n"
            data[f"m{k}_{name}"] = given[name][0]
        parts["functions"] += stan_function(family, f"f{k}") + "\n"
        parts["parameters"] += (
            f"vector[{len(family.effects)}] e{k}; vector[{len(family.shared)}] s{k};\n"
        )
        parts["model"] += (
            f"target += sum(f{k}(e{k}, s{k}, {', '.join(f'm{k}_{x}' for x in names)}));\n"
        )
        cases.append((family, games))
    text = "".join(f"{block} {{\n{body}}}\n" for block, body in parts.items())
    program = stan.build(text, data, name="all.stan")

    def by_numpy(point):
        numbers = iter(point)
        raws = [{x: np.array([next(numbers)]) for x in f.effects + f.shared} for f, _ in cases]
        return sum(
            np.log(likelihoods(f, raw, g)).sum() for (f, g), raw in zip(cases, raws, strict=True)
        )

    size = sum(len(family.effects + family.shared) for family, _ in cases)
    for point in np.random.default_rng(0).normal(0, 0.4, (3, size)):
        assert program.log_prob(point.tolist()) == pytest.approx(by_numpy(point), rel=1e-11)
        differences = [
            (by_numpy(point + h) - by_numpy(point - h)) / 2e-6 for h in 1e-6 * np.eye(size)
        ]
        np.testing.assert_allclose(program.grad_log_prob(point.tolist()), differences, 1e-5, 1e-5)


def test_a_written_out_program_has_the_models_own_names():
    text = manyarms.stan_program("delta+lapse")
    assert (
        "real expected = value[choice[t]];" in text and "real error = reward[t] - expected;" in text
    )
    assert max(map(len, text[: text.index("\ndata {")].splitlines())) <= 100
