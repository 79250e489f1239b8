import pandas as pd

from manyarms import Results
from manyarms.modeling.results import replace_outputs


def names(folder):
    return {path.name for path in folder.glob("[!.]*")}


def test_outputs_that_no_longer_apply_go_and_the_users_files_stay(tmp_path):
    def write(*written):
        replace_outputs(tmp_path, "describe", {tmp_path / name: b"1" for name in written})

    write("kept.csv", "outdated.csv", "edited.csv")
    (tmp_path / "edited.csv").write_text("2")
    (tmp_path / "own.csv").write_text("1")
    write("kept.csv")
    assert names(tmp_path) == {"kept.csv", "edited.csv", "own.csv"}


def test_a_result_replaces_only_the_earlier_results_tables(tmp_path):
    table = pd.DataFrame({"x": [1]})
    Results({}, {"models": table, "validation": table}).save(str(tmp_path / "compare"))
    (tmp_path / "compare/notes.csv").write_text("mine")
    Results({}, {"models": table}).save(tmp_path / "compare")
    assert names(tmp_path / "compare") == {"record.json", "models.csv", "notes.csv"}


def test_a_notebook_shows_every_table_and_text_stays_text():
    table = pd.DataFrame({"name": ["<b>"], "mean": [0.12345]})
    html = Results({"verdict": "<i>"}, {"first": table, "<u>": table})._repr_html_()
    assert html.count("<table") == 2 and "<td>0.123</td>" in html
    assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))
