"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OWN_MODEL = ROOT / "docs" / "own-model.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def run_examples(page):
    for program in blocks(page, "stan"):
        pytest.importorskip("httpstan", reason="PyStan has no build for this system")
        Path("wsls.stan").write_text(program)
    exec("\n".join(blocks(page, "python")), {})
    assert list(Path().rglob("report.html"))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "python") and p != OWN_MODEL], ids=lambda p: p.name
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_and_command_options_exist(page, command, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    monkeypatch.setenv("COLUMNS", "200")
    for line in re.findall(r"^manyarms .*", "\n".join(text.split("```")[1::2]), re.M):
        words = re.sub(r" --plugin \S+", "", line).replace("\\", "/")
        _, name, *rest = shlex.split(words, comments=True)
        code, usage, _ = command(name, "--help")
        assert code == 0, line
        assert all(word in usage for word in rest if word.startswith("--")), line
