"""It has a file to itself so that tests/run-wine can run it on the Windows build."""

from tests.test_docs import OWN_MODEL, run_examples


def test_a_model_goes_from_a_notebook_to_recover_and_compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(OWN_MODEL)
