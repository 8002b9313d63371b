"""A real Dask cluster, on loopback."""

import os
import signal
import socket
import subprocess
from dataclasses import replace

import dask
import pytest
from distributed import Client, LocalCluster
from support import CLI, numbers, wait_for

import ci_lib as ci

pytestmark = pytest.mark.slow


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def forbid(folder):
    """From now on this process may open nothing in the folder, as if it were on another disk."""
    import sys

    def refuse(event, arguments):
        if event == "open" and str(arguments[0]).startswith(folder):
            raise PermissionError(arguments[0])

    sys.addaudithook(refuse)


def test_a_sweep_survives_a_killed_worker_and_shares_no_disk(client, smoke_folder, tmp_path):
    client.run(forbid, str(tmp_path))
    victim = next(iter(client.run(os.getpid).values()))
    command = [*CLI, "sweep", "--scale", "smoke", "--results", tmp_path / "records"]
    sweep = subprocess.Popen(
        [*command, "--scheduler", client.scheduler.address], env=os.environ | {"TMPDIR": tmp_path}
    )
    wait_for(lambda: numbers(tmp_path / "records"))
    os.kill(victim, signal.SIGKILL)
    assert len(numbers(tmp_path / "records")) < 16
    assert sweep.wait(timeout=120) == 0
    assert numbers(tmp_path / "records") == numbers(smoke_folder)


def test_a_run_that_kills_every_worker_ends_the_sweep(client, run, tmp_path):
    # With one worker, joblib on its own would run this in the caller.
    client.cluster.scale(1)
    wait_for(lambda: len(client.nthreads()) == 1)
    doomed = replace(run, backbone=lambda size: os._exit(1))
    with pytest.raises(ci.Problem, match="cluster gave up"):
        ci.sweep([doomed], tmp_path, scheduler=client.scheduler.address)


def test_an_absent_scheduler_is_named(run, tmp_path):
    with socket.socket() as ours:  # bound, so nobody else's, and not listening
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(ci.Problem, match="No Dask scheduler answers"):
            ci.sweep([run], tmp_path, scheduler=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
