import json
import os
from contextlib import suppress
from time import sleep

import psutil
import pytest

from manyarms.errors import ManyarmsError
from manyarms.modeling.jobs import run_jobs, run_or_recall
from tests.modeling.processes import ENDINGS, alive, started

# One job ends at once. The others start a process, as Stan's build does, and never end.
SCRIPT = """
import subprocess, sys, time
from pathlib import Path
from manyarms.modeling.jobs import run_or_recall
from manyarms.progress import progress

def job(n):
    progress("Fitting", 1, "iterations", quiet=True)
    if n and not Path("resumed").exists():
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(9999)"])
        Path(f"began{n}").touch()
        time.sleep(9999)
    return [n, Path("resumed").exists()]

print(sorted(run_or_recall(job, [(str(n), (n,)) for n in range(3)], "Jobs", Path()).values()))
"""


def test_a_kill_ends_the_workers_and_their_children_and_keeps_finished_jobs(tmp_path):
    saved = tmp_path / "results/jobs/job/0.json"
    with started("-c", SCRIPT, log=tmp_path / "log", cwd=tmp_path) as run:
        run.until(lambda: saved.exists() and len(list(tmp_path.glob("began*"))) == 2)
        run.end("kill")
        assert len(run.descendants) >= 4 and not any(map(alive, run.descendants))
    (tmp_path / "resumed").touch()
    with started("-c", SCRIPT, log=tmp_path / "log", cwd=tmp_path) as run:
        assert run.process.wait() == 0
        assert "[[0, False], [1, True], [2, True]]" in run.printed


def test_ctrl_c_in_the_middle_of_a_job_prints_no_warning(tmp_path):
    with started("-c", SCRIPT, log=tmp_path / "log", cwd=tmp_path) as run:
        run.until(lambda: len(list(tmp_path.glob("began*"))) == 2)
        run.end("ctrl-c")
        assert "KeyboardInterrupt" in run.printed and "leaked" not in run.printed


def starting(children):
    return len(children) >= 3  # up to two only track semaphores


def working(children):
    with suppress(psutil.NoSuchProcess):
        return sum(child.num_threads() >= 4 for child in children) >= 2


@pytest.mark.parametrize("how", ENDINGS)
@pytest.mark.parametrize("moment", [starting, working])
def test_a_stopped_compare_leaves_no_worker(small_bandit, tmp_path, how, moment):
    arguments = ["compare", small_bandit, "--models", "eei-ewa,ee-ewa,eei", "--warmup", 100_000]
    with started("-m", "manyarms", *arguments, log=tmp_path / "log") as run:
        run.until(lambda: moment(run.process.children(recursive=True)))
        run.end(how)
        assert len(run.descendants) >= 2 and not any(map(alive, run.descendants))
        if how == "ctrl-c":
            assert run.process.returncode == 130
            assert "Traceback" not in run.printed and "Warning" not in run.printed


def test_a_worker_that_dies_is_explained():
    with pytest.raises(ManyarmsError, match="A worker was killed.*run the same command again"):
        list(run_jobs(os._exit, [("only", (1,))], "Jobs"))


def test_jobs_that_were_done_are_kept_while_later_ones_are_still_being_made(tmp_path):
    def jobs():
        for number in range(1000):
            if (tmp_path / "results/jobs/abs/0.json").exists():
                raise ManyarmsError("Made after the first was kept")
            sleep(0.1)
            yield str(number), (-number,)

    with pytest.raises(ManyarmsError, match="after the first was kept"):
        run_or_recall(abs, jobs(), "Jobs", tmp_path, count=1000)


@pytest.mark.parametrize("damage", [b"", b'{"people": [1, ', b"\0" * 64, b"\xff\xfe\xfa"])
def test_a_damaged_result_is_worked_out_again(tmp_path, damage):
    folder = tmp_path / "results/jobs/abs"
    folder.mkdir(parents=True)
    (folder / "whole.json").write_text("100")
    (folder / "damaged.json").write_bytes(damage)
    done = run_or_recall(abs, [("whole", (-1,)), ("damaged", (-2,))], "Jobs", tmp_path)
    assert done == {"whole": 100, "damaged": 2}
    assert json.loads((folder / "damaged.json").read_bytes()) == 2
