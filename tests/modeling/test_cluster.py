import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pandas as pd
import pytest

import manyarms
from manyarms.modeling import jobs
from tests.modeling.processes import started, until

distributed = pytest.importorskip("distributed", reason="Dask is in the cluster extra")


def test_a_cluster_finishes_the_fits_when_a_worker_is_killed(small_bandit, tmp_path):
    """The workers have their own folders, and are never told where the study is."""
    models, options = ["delta", "kalman", "ewa", "delta+lapse"], {"warmup": 200, "draws": 200}
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
        workers = [
            subprocess.Popen([*command, "--name", f"w{n}"], cwd=tmp_path, env=os.environ)
            for n in range(2)
        ]
        try:
            cluster.wait_for_workers(2, timeout=300)
            with ThreadPoolExecutor(1) as thread:
                address = cluster.scheduler_address
                running = thread.submit(
                    manyarms.compare, small_bandit, models, scheduler=address, **options
                )
                victim = next(w for w in cluster.scheduler.workers.values() if w.name == "w0")
                while not victim.processing:
                    assert not running.done(), running.result()
                    sleep(0.01)
                workers[0].kill()
                table = running.result(timeout=600).table
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    local = manyarms.fit(manyarms.load(small_bandit), "kalman", **options)
    assert sorted(table["model"]) == sorted(models)
    pd.testing.assert_frame_equal(
        manyarms.Fit.open(small_bandit / "results/fits/kalman").parameters, local.parameters
    )


def test_a_wrong_scheduler_address_is_explained(small_bandit, command):
    code, _, error = command("compare", small_bandit, "--scheduler", "nonsense://")
    assert code == 1 and "dask scheduler" in error


@pytest.fixture
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with distributed.LocalCluster(
        n_workers=0, processes=False, protocol="tcp", threads_per_worker=1, **options
    ) as cluster:
        yield cluster


@pytest.fixture
def notes(monkeypatch):
    said = []
    monkeypatch.setattr(jobs, "note", said.append)
    return said


@pytest.fixture
def in_background():
    thread = ThreadPoolExecutor(1)
    yield lambda *arguments: thread.submit(lambda: dict(jobs.run_jobs(*arguments)))
    thread.shutdown(wait=False)


def test_a_cluster_that_never_gets_a_worker_is_explained(
    cluster, small_bandit, command, monkeypatch
):
    monkeypatch.setenv("MANYARMS_WORKER_WAIT", "1")
    code, _, error = command("compare", small_bandit, "--scheduler", cluster.scheduler_address)
    assert code == 1 and "Waiting up to 1 s" in error
    assert "no workers for 1 s" in error and f"dask worker {cluster.scheduler_address}" in error


def test_a_queued_worker_is_waited_for(cluster, notes, in_background):
    running = in_background(abs, [("only", (-3,))], "Jobs", cluster.scheduler_address)
    until(lambda: notes or running.done())
    cluster.scale(1)
    assert running.result() == {"only": 3}
    assert notes == ["The cluster has no workers. Waiting up to 600 s for one."]


def test_losing_the_last_worker_is_explained(cluster, notes, in_background, monkeypatch, tmp_path):
    monkeypatch.setattr(jobs, "_WAIT_FOR_RESTART", 1)
    address = cluster.scheduler_address
    arguments = ["-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
    with started(*arguments, "--no-nanny", "--no-dashboard", log=tmp_path / "log") as worker:
        worker.until(lambda: cluster.scheduler.workers)
        running = in_background(sleep, [("only", (9999,))], "Jobs", address)
        until(lambda: any(w.processing for w in cluster.scheduler.workers.values()))
        worker.end("kill")
    with pytest.raises(manyarms.ManyarmsError, match="has had no workers for 1 s"):
        running.result()


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_losing_the_scheduler_is_explained(notes, in_background, tmp_path, how):
    arguments = ["-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1", "--port", 0]
    arguments += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with started(*arguments, log=tmp_path / "log") as scheduler:
        address = scheduler.until(lambda: re.search(r"(tcp://\S+)\s", scheduler.printed))[1]
        running = in_background(abs, [("only", (-3,))], "Jobs", address)
        until(lambda: notes or running.done())
        scheduler.end(how)
    with pytest.raises(manyarms.ManyarmsError, match="scheduler at .* stopped"):
        running.result()


def test_a_wait_that_is_no_number_is_explained(cluster, monkeypatch):
    monkeypatch.setenv("MANYARMS_WORKER_WAIT", "1h")
    with pytest.raises(manyarms.ManyarmsError, match="'1h'. Give a whole number of seconds"):
        list(jobs.run_jobs(abs, [("only", (-3,))], "Jobs", cluster.scheduler_address))
