"""Simulated players go through each preset's runner and files, and a fit finds their values."""

import re

import numpy as np
import pytest

import manyarms

TRUE = {"rate_logit": -0.4, "log_sensitivity": 0.2}


@pytest.mark.parametrize("preset", ["restless", "short-games", "safe-risky", "reversal", "framing"])
def test_the_delta_rule_is_recovered(simulated, preset):
    spread = {f"{tau}:{name}": 0.2 for name in TRUE for tau in ("tau", "tau_within")}
    spread = {name: x for name, x in spread.items() if preset == "framing" or "within" not in name}
    study = simulated(preset, "delta", 16, values=TRUE | spread)
    fit = manyarms.fit(study, "delta")
    found = fit.parameters.set_index("name")
    print(preset, found.loc[list(TRUE), ["mean", "sd"]].round(2).to_numpy().tolist())
    effects = {name: 0 for name in found.index if "~" in name} | TRUE
    errors = (found["mean"][list(effects)] - list(effects.values())) / found["sd"][list(effects)]
    assert fit.converged and np.abs(errors).max() < 3 and found["sd"][list(TRUE)].max() < 0.3


def test_too_few_sets_are_refused_with_the_setting_to_change(tmp_path):
    protocol = manyarms.new(tmp_path / "study", "study2", participants=4).folder / "protocol.toml"
    protocol.write_text(re.sub(r"sets = \d+", "sets = 1", protocol.read_text("utf-8")), "utf-8")
    with pytest.raises(manyarms.ManyarmsError, match=r"Under \[bandit\], write sets = 2"):
        manyarms.draw(protocol.parent)
