"""Each recipe in the docs makes a study that can be checked, played, paid and analysed."""

import re
from pathlib import Path

import pytest

import manyarms

PAGE = (Path(__file__).parent.parent / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"^## (.*)\n((?:(?!^## ).*\n)+)", PAGE, re.MULTILINE))


@pytest.mark.parametrize("title", RECIPES)
def test_it_runs(title, tmp_path):
    study = manyarms.new(tmp_path / "study", "restless", participants=8, seed=1).folder
    (recipe,) = re.findall(r"```toml\n(.*?)```", RECIPES[title], re.DOTALL)
    (study / "protocol.toml").write_text(f"seed = 1\n{recipe}", encoding="utf-8")
    for name, text in re.findall(
        r"Save as `(.*?)`:\n\n```text\n(.*?)```", RECIPES[title], re.DOTALL
    ):
        (study / name).write_text(text, encoding="utf-8")
    sessions = manyarms.draw(study).protocol.sessions
    assert manyarms.check(study, display=False).query("result == 'FAILED'").empty
    played = manyarms.simulate(study, "delta")
    assert list(manyarms.pay(played)["status"]) == ["finished"] * 8 * sessions
    found = manyarms.describe(played).query("group == 'all'").set_index("measure")["value"]
    assert found["participants"] == 8 and found["unfinished_games"] == 0
    assert 0 < found["hit_rate"] < 1
    again = manyarms.load(manyarms.export(played, "csv", to=tmp_path / "export") / "trials.csv")
    assert len(again.bandit) == len(manyarms.load(played).bandit)
