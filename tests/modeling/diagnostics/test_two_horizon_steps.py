"""A protocol with two Horizon steps keeps every game of both."""

import pandas as pd
import pytest

import manyarms
from manyarms.sessions.running.simulated import mark_simulated, play_simulated
from tests.modeling.diagnostics.made import values
from tests.sessions.helpers import edit, horizon_trials

STEPS = ("horizon", "again")


@pytest.fixture(scope="module", params=[("", ""), ("before", "after")], ids=["same", "labelled"])
def labels(request):
    return request.param


@pytest.fixture(scope="module")
def study(labels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("twice") / "study"
    study = manyarms.new(folder, "horizon-short", participants=2, seed=1)
    first, following = 'kind = "horizon"\n', 'kind = "demographics"'
    study = edit(study, first, f'{first}condition = "{labels[0]}"\n')
    second = f'{first}name = "again"\ncondition = "{labels[1]}"\ngames = 80\nhorizons = [1, 2]\n'
    study = edit(study, following, f"{second}\n[[steps]]\n{following}")
    study = mark_simulated(manyarms.draw(study))
    for code in study.codes:
        play_simulated(study, code, seed=1)
    return study


def test_it_loads_with_the_games_numbered_on(study, labels):
    trials = manyarms.load(study.folder).horizon
    for code in study.codes:
        own = trials[trials["participant"] == code]
        drawn = pd.concat(horizon_trials(study, code, step) for step in STEPS)
        kept = ["trial", "horizon", "mean_left", "mean_right"]
        assert own[kept].to_numpy().tolist() == drawn[kept].to_numpy().tolist()
        games = own.drop_duplicates("game")
        assert games["game"].tolist() == [*range(1, 161)]
        assert games["condition"].tolist() == [labels[0]] * 80 + [labels[1]] * 80


def test_it_is_described_and_reported_on_all_its_games(study, labels):
    tables = manyarms.tables(study.folder, exclusion=False)
    assert tables["horizon_exclusions"]["games"].tolist() == [160, 160]
    first = tables["horizon_fits"].query("group == 'all' and information < '[3 3]'")
    assert first.groupby("horizon")["trials"].sum().to_dict() == {1: 160, 2: 80, 6: 80}
    assert values(tables["describe"])[[f"p_high_info_h{h}" for h in (1, 2, 6)]].notna().all()
    assert set(tables["describe"]["group"]) == {"all", *filter(None, labels)}
    html = manyarms.report(study.folder, exclusion=False).read_text(encoding="utf-8")
    assert "320 Horizon games" in html
    assert html.count("They played 80 games of the Horizon task") == 2


@pytest.mark.parametrize(
    ("format", "files", "separator"),
    [
        ("csv", "trials.csv", ","),
        ("bids", "sub-*/beh/*_beh.tsv", "\t"),
        ("psych-ds", "data/task-horizon_data.csv", ","),
        ("hbayesdm", "horizon.txt", "\t"),
    ],
)
def test_it_is_exported_with_all_its_games(study, tmp_path, format, files, separator):
    data = manyarms.load(study.folder)
    manyarms.export(data, format, to=tmp_path)
    table = pd.concat(pd.read_csv(path, sep=separator) for path in sorted(tmp_path.glob(files)))
    place = ["game", "trial", "horizon"]
    assert table[place].to_numpy().tolist() == data.horizon[place].to_numpy().tolist()
    if format == "csv":
        again = manyarms.load(tmp_path / files).horizon  # which sorts by condition before game
        again = again.sort_values(["participant", "game", "trial"], ignore_index=True)
        pd.testing.assert_frame_equal(again, data.horizon)
