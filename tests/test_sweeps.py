import os
import resource
import signal
import subprocess
import time
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import psutil
import pytest
from joblib.externals.loky.process_executor import _ExecutorManagerThread
from support import CLI, cli, first_seed, numbers, wait_for

import ci_lib as ci
from ci_lib.__main__ import main
from ci_lib.experiments import workers
from ci_lib.experiments.store import Store
from ci_lib.speed import hardware
from ci_lib.speed.hardware import Hardware
from ci_lib.training import adam

SWEEP = ["sweep", "--scale", "smoke", "--workers", "2", "--results"]


def start(folder, *more):
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    return subprocess.Popen([*CLI, *SWEEP, folder, *more], **options)


def wait_until_gone(processes):
    def running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(running, processes)), 30)


@pytest.mark.slow
def test_two_workers_in_another_order_equal_one(smoke_folder, tmp_path, capsys):
    ci.sweep(ci.plan("smoke", 1)[::-1], tmp_path, workers=2)
    assert numbers(tmp_path) == first_seed(smoke_folder)
    said = capsys.readouterr().err
    assert "8 of 8 runs are missing: about" in said and "run 8/8" in said and "left" in said


def test_a_sweep_of_seconds_starts_no_workers(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "cores", lambda: 8)
    ci.sweep(ci.plan("smoke", 1, "mixed"), tmp_path)
    assert "2 of 2 runs are missing: about 1 min with 1 worker" in capsys.readouterr().err


def test_only_missing_runs_are_trained(folder, run, smoke_folder, capsys):
    (folder / f"{run.key}.json").unlink()
    others = {path: path.stat().st_mtime_ns for path in folder.glob("*.json")}
    ci.sweep(ci.plan("smoke"), folder)
    assert "1 of 16 runs" in capsys.readouterr().err
    assert others == {path: path.stat().st_mtime_ns for path in others}
    assert numbers(folder) == numbers(smoke_folder)


@pytest.mark.slow
def test_after_kill_9_the_same_command_ends_with_the_same_records(smoke_folder, tmp_path):
    sweep = start(tmp_path, "--seeds", "1")
    wait_for(lambda: numbers(tmp_path))
    children = psutil.Process(sweep.pid).children()
    sweep.kill()
    wait_until_gone(children)
    sweep.communicate()
    assert len(numbers(tmp_path)) < 8
    assert cli(*SWEEP, tmp_path, "--seeds", 1).returncode == 0
    assert numbers(tmp_path) == first_seed(smoke_folder)


@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["terminal", "parent only"])
@pytest.mark.slow
def test_an_interrupt_stops_the_workers_and_keeps_finished_runs(tmp_path, send):
    sweep = start(tmp_path, "--seeds", "100")
    wait_for(lambda: numbers(tmp_path))
    children, before = psutil.Process(sweep.pid).children(), numbers(tmp_path)
    send(sweep.pid, signal.SIGINT)
    said = sweep.communicate(timeout=30)[1]
    wait_until_gone(children)
    assert sweep.returncode == 130 and "Stopped" in said
    assert "Traceback" not in said and "Warning" not in said
    assert before.items() <= numbers(tmp_path).items() and len(numbers(tmp_path)) < 400


@pytest.mark.slow
def test_two_sweeps_share_a_folder_and_the_work(smoke_folder, tmp_path):
    sweeps, written = [start(tmp_path), start(tmp_path, "--workers", "1")], set()

    def both_ended():
        written.update((path, path.stat().st_mtime_ns) for path in tmp_path.glob("*.json"))
        return all(sweep.poll() is not None for sweep in sweeps)

    wait_for(both_ended)
    assert [(sweep.communicate(), sweep.returncode)[1] for sweep in sweeps] == [0, 0]
    assert numbers(tmp_path) == numbers(smoke_folder)
    assert len(written) == len({path for path, _ in written})  # none was trained twice


@pytest.mark.slow
def test_a_full_disk_gives_one_message_and_no_half_record(tmp_path):
    small_files = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    done = cli(*SWEEP, tmp_path, preexec_fn=small_files)
    assert done.returncode == 1 and f"error: Cannot write to {tmp_path}" in done.stderr
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == [".claims"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_stopping_just_after_a_run_was_handed_out_prints_no_traceback(tmp_path, monkeypatch):
    def full(*_):
        raise ci.Problem("The disk is full.")

    def late(thread, check=_ExecutorManagerThread.is_shutting_down):
        time.sleep(0.5)  # the sweep stops while the pool's thread has yet to queue the next run
        return check(thread)

    monkeypatch.setattr(Store, "save", full)
    monkeypatch.setattr(_ExecutorManagerThread, "is_shutting_down", late)
    with pytest.raises(ci.Problem, match="disk is full"):
        ci.sweep(ci.plan("smoke", 4, "mixed", "A"), tmp_path, workers=2)


def test_a_read_only_folder_is_refused_before_training(run, tmp_path, capsys):
    tmp_path.chmod(0o555)
    user = os.geteuid()
    os.seteuid(user or 65534)  # root may write anywhere
    try:
        with pytest.raises(ci.Problem, match=f"Cannot write to {tmp_path}.*Permission denied"):
            ci.sweep([run], tmp_path)
    finally:
        os.seteuid(user)
    assert "missing" not in capsys.readouterr().err


@pytest.mark.slow
def test_one_failing_run_does_not_discard_the_others(tmp_path):
    wild = ci.Method("wild", optimiser=partial(adam, lr=1e30))
    with pytest.raises(ci.Problem, match=r"(?s)1 of 3 runs failed.*wild run.*seed 0.*diverged"):
        ci.sweep(ci.plan("smoke", 1, ["standard", wild, "mixed"], "A"), tmp_path, workers=2)
    assert set(ci.load_results(tmp_path).method) == {"standard", "mixed"}


@pytest.mark.slow
def test_a_worker_that_dies_is_named_as_the_cause(run, tmp_path):
    doomed = [replace(run, seed=seed, backbone=lambda size: os._exit(1)) for seed in (0, 1)]
    with pytest.raises(ci.Problem, match="worker died"):
        ci.sweep(doomed, tmp_path, workers=2)


@pytest.mark.parametrize("limit, expected", [("max", 8), (str(4 * 2**30), 4), (str(2 * 2**30), 1)])
def test_a_containers_memory_limits_the_workers(limit, expected, tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text(limit + "\n")
    monkeypatch.setattr(hardware, "CONTAINER_LIMITS", [tmp_path / "memory.max"])
    monkeypatch.setattr(workers, "cores", lambda: 8)
    plenty, used = Mock(available=64 * 2**30), Mock(rss=300 * 2**20)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: plenty)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda self: used)
    assert workers.worker_count(ci.plan("paper", 2), 10**9, Hardware("cpu")) == expected


@pytest.mark.parametrize(("gigabytes", "expected"), [(2, (2, 1)), (8, (3, 3)), (80, (6, 6))])
def test_a_card_gets_only_the_runs_that_its_memory_holds(gigabytes, expected, monkeypatch):
    monkeypatch.setattr(workers, "cores", lambda: 16)
    monkeypatch.setattr(workers, "free_memory", lambda: 100 * 2**30)
    monkeypatch.setattr(workers.torch.cuda, "mem_get_info", lambda: (gigabytes * 2**30, 0))
    monkeypatch.setattr(Hardware, "resolve", lambda self: self)
    runs, card = ci.plan("paper", 2), Hardware("cuda")
    count = workers.worker_count(runs, 10**9, card)
    assert (count, workers.side_by_side(runs, count, card)) == expected
    assert workers.side_by_side(runs, 1, card) == 1
    assert workers.side_by_side(ci.plan("paper", 2, "factored"), count, card) == 1
    assert workers.side_by_side(runs, count, Hardware("cpu")) == 1


def test_runs_in_groups_give_the_same_records(smoke_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("ci_lib.experiments.sweeps.side_by_side", lambda *_: 3)
    runs = ci.plan("smoke", 2, ["mixed", "expanded"], "A")
    grouped, alone = (ci.sweep(runs, each, workers=1) for each in (tmp_path, smoke_folder))
    assert [(r.weights, r.heads) for r in grouped] == [(r.weights, r.heads) for r in alone]


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("sweep --scale huge", "Unknown scale 'huge'. Choose from: smoke, small, paper."),
        ("sweep --scale paper --method mixd", "Unknown method 'mixd'"),
        ("sweep --scale paper --holdout C", "Unknown holdout 'C'"),
        ("sweep --scale paper --holdout pink-circle", "Unknown class 'pink-circle'"),
        ("sweep --scale paper --holdout red-circle,red-rectangle,red-triangle", "removes 'red'"),
        ("sweep --scale paper --reading loose", "Unknown reading 'loose'"),
        ("sweep --scale paper --seeds 0", "seeds must be"),
        ("sweep --scale paper --epochs 0", "epochs must be"),
        ("sweep --scale paper --workers 0", "workers must be"),
        ("sweep --scale paper --precision half", "Unknown precision"),
        ("reproduce --fresh --scale paper", "needs both --scale and --seeds"),
        ("reproduce --scale tiny", "Unknown scale"),
        ("verify small/mixed/Z/0", "has no run"),
    ],
)
def test_bad_arguments_give_one_line(arguments, message, capsys):
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and message in line


def test_help_and_reading_results_do_not_import_torch():
    code = "import sys, ci_lib.__main__ as m, ci_lib; m.parser(); ci_lib.load_results(); "
    assert (
        subprocess.check_output([CLI[0], "-c", code + "print('torch' in sys.modules)"])
        == b"False\n"
    )
