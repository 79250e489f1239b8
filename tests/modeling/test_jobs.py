import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from time import sleep

import pandas as pd
import pytest

import manyarms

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
    local = manyarms.fit(manyarms.load(small_bandit).bandit, "kalman", **options)
    assert sorted(table["model"]) == sorted(models)
    pd.testing.assert_frame_equal(
        manyarms.Fit.open(small_bandit / "results/fits/kalman").parameters, local.parameters
    )


def test_a_wrong_scheduler_address_is_explained(small_bandit, command):
    code, _, error = command("compare", small_bandit, "--scheduler", "nonsense://")
    assert code == 1 and "dask scheduler" in error
