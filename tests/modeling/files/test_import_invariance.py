"""What a file's writer was free to choose changes no measure, and exports read back the same."""

import numpy as np
import pandas as pd
import pytest

import manyarms
from tests.modeling.files.played import audit_text, measures, plain, played
from tests.sessions.helpers import files_holding


def described(rows):
    return manyarms.describe(rows).set_index(["group", "measure"])["value"]


@pytest.mark.parametrize("seed", range(8))
def test_labels_order_and_units_leave_every_measure_as_it_should_be(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(2, 5))
    rows = played(6, 2, 24, rng.permutation(np.linspace(30, 70, count)), seed)
    rows["condition"] = np.where(
        rows["game" if seed % 2 else "participant"].isin([1, "P1", "P2", "P3"]), "a", "b"
    )
    rows = rows.drop(columns=rows.filter(regex=r"^mu\d" if seed % 4 < 2 else r"^reward\d").columns)
    before = described(rows)

    order, factor = rng.permutation(count), rng.choice([0.01, 0.3, 7])
    labels = [range(count), range(1, count + 1), "ABCD"][seed % 3]
    changed = rows.assign(arm=[labels[order[arm - 1]] for arm in rows["arm"]])
    changed = changed.rename(
        columns={
            f"{s}{n + 1}": f"{s}{order[n] + 1}" for s in ("mu", "reward") for n in range(count)
        }
    )
    paid = changed.filter(regex=r"^(mu|reward)").columns
    changed[paid] *= factor
    changed["rt"] *= 1000
    changed["condition"] = changed["condition"].map({"a": "zeta", "b": "Alpha"})
    after = described(changed.sample(frac=1, random_state=seed))

    after = after.rename({"zeta": "a", "Alpha": "b"}, level="group").reindex(before.index)
    names = before.index.get_level_values("measure")
    after[names.isin(["regret", "mean_total", "sd_total", "perfect_total", "random_total"])] /= (
        factor
    )
    after[names.str.fullmatch("switch_logit_.*_half")] *= factor
    assert before["all"][["hit_rate", "regret", "switch_rate"]].notna().all()
    pd.testing.assert_series_equal(after, before, rtol=1e-6)


@pytest.mark.parametrize(("factor", "shift"), [(0.3, 0), (100, 0), (1, -50)])
@pytest.mark.parametrize("names", [{}, {"arm": "picks", "reward": "results"}])
def test_the_scale_follows_the_units(imported, factor, shift, names):
    rows = plain(played(means=(65, 50, 35))).rename(columns=names)
    reward = names.get("reward", "reward")
    first = imported(rows.assign(**{reward: rows[reward] * 3})).arms["bandit"]
    second = imported(rows.assign(**{reward: rows[reward] * 3 * factor + shift})).arms["bandit"]
    assert (second.prior_mean, second.sd) == pytest.approx(
        (first.prior_mean * factor + shift, first.sd * factor)
    )


@pytest.mark.parametrize("stem", ["p", "mean", "reward"])
def test_good_play_on_reversing_arms_does_not_raise_the_first_expectation(imported, stem):
    rng, size = np.random.default_rng(0), 30 * 120
    trial = np.arange(size) % 120
    chances = np.where(trial[:, None] // 30 % 2 == [0, 1], 0.8, 0.2)
    draws = 1 * (rng.random(chances.shape) < chances)
    arm = chances.argmax(axis=1) ^ (rng.random(size) < 0.15)
    rows = pd.DataFrame(draws if stem == "reward" else chances, columns=[f"{stem}1", f"{stem}2"])
    rows = rows.assign(
        subject=np.arange(size) // 120,
        trial=trial + 1,
        choice=arm + 1,
        reward=draws[range(size), arm],
    )
    assert rows["reward"].mean() > 0.68
    assert imported(rows).arms["bandit"].prior_mean == pytest.approx(0.5, abs=0.02)


_ROWS = played(games=2).assign(session=lambda rows: rows["game"])


@pytest.mark.parametrize("format", ["csv", "psych-ds", "bids"])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        (_ROWS, {}),
        (_ROWS.filter(regex=r"^(?!mu)"), {}),
        (plain(_ROWS), {"arms": [2, 3, 1, 4]}),
        (plain(_ROWS).assign(correct=(_ROWS["arm"] == 2) * 1), {}),
        (plain(_ROWS), {}),
    ],
    ids=["means", "draws", "ranked", "correct", "unknown"],
)
def test_exports_read_back_the_same(imported, tmp_path, format, rows, options):
    data = imported(rows.assign(age=rows["participant"].str[1:]), **options)
    again = imported(manyarms.export(data, format, tmp_path / "out"))
    pd.testing.assert_series_equal(measures(again), measures(data))
    pd.testing.assert_frame_equal(again.participants, data.participants)
    pd.testing.assert_frame_equal(again.bandit[list(data.bandit)], data.bandit)
    assert again.arms["bandit"].sd == pytest.approx(data.arms["bandit"].sd)


def test_study_1_reads_back_with_its_benchmarks(study1, imported, tmp_path):
    again = imported(manyarms.export(study1, "csv", tmp_path / "out") / "trials.csv")
    pd.testing.assert_series_equal(measures(again), measures(manyarms.load(study1)))


def test_identifiers_stay_out_unless_asked_for(imported, tmp_path):
    private = {
        "Full Name": "Ada Example",
        "contact": "ada@example.org",
        "IPAddress": "192.0.2.1",
        "PROLIFIC_PID": "5f3c0de0123456789abcdef0",
        "ref": "5f3c0de0123456789abcdef1",
    }
    rows = plain(_ROWS).assign(**private, language="nl")
    data = imported(rows)
    assert list(data.participants) == ["condition", "language"]
    assert f"could identify people: {', '.join(private)}" in audit_text(data)
    assert not [value for value in private.values() if files_holding(data.folder, value)]
    asked = imported(rows, keep="contact")
    assert files_holding(manyarms.export(asked, "csv", tmp_path / "a"), "ada@example.org")
    protocol = asked.folder / "protocol.toml"  # as release 0.1.0 left it
    protocol.write_bytes(protocol.read_bytes().replace(b'"contact",', b""))
    assert not files_holding(manyarms.export(asked.folder, "csv", tmp_path / "b"), "ada@")


def test_imported_data_have_no_payment_terms_of_their_own(imported, caplog):
    assert set(manyarms.pay(imported(plain(_ROWS)).folder)["total"]) == {0}
    assert "no payment terms" in caplog.text


def test_one_label_in_two_cases(imported):
    traits = pd.DataFrame({"id": ["P1", "P2", "P3"], "sex": ["F", "f", "M"]})
    assert imported(plain(_ROWS), traits).participants["sex"].nunique() == 2
