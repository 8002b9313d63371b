"""Where a sweep's runs are carried out: local processes, or a Dask cluster, through joblib."""

import math
import os
import shutil
import signal
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

import psutil
import torch
from torch.utils._triton import has_triton

from ..errors import Problem
from ..model import cnn
from ..speed.hardware import Hardware, cores, free_memory, has_bfloat16
from ..training import cross_entropy
from .plans import Run

WORKER_BYTES = 700 * 2**20  # PyTorch and one run's activations, before its images
# Pixels that one core trains on in a second: the median of the shipped records. Processors that
# need float32 are also older. Only the first estimate rests on these.
TYPICAL_SPEED = {"bfloat16": 4e6, "float32": 1.2e6}
STREAMS = 6  # runs that fill a card, side by side
QUICK_RUNS, QUICK_PIXELS = 20, 2e6  # a sweep within both is too short to repay starting workers
WORTH_COMPILING = 2e10  # pixels: over a minute's training, even on a large card
LOKY_THREAD = "ExecutorManagerThread"


def estimate(pixels: int, workers: int, hardware: Hardware) -> str:
    """How long it takes to train on so many pixels, and where."""
    hardware = hardware.resolve()
    minutes = pixels / TYPICAL_SPEED[hardware.precision] / workers / 60
    length = f"{minutes / 60:.1f} h" if minutes > 90 else f"{math.ceil(minutes)} min"
    return (
        f"{'about' if hardware.device == 'cpu' else 'under'} {length} with {workers} worker(s) "
        f"on {hardware.device} in {hardware.precision}"
    )


def run_bytes(runs: Sequence[Run]) -> int:
    """The most memory that one of these needs. Making a split holds its images twice."""
    images = (sum(map(sum, run.data.counts(run.classes).values())) for run in runs)
    return WORKER_BYTES + 2 * max(n * 3 * r.data.size**2 for n, r in zip(images, runs, strict=True))


def worker_count(runs: Sequence[Run], pixels: int, hardware: Hardware) -> int:
    """One a core, as far as memory allows. A card needs a few, to stay busy between runs."""
    if len(runs) <= QUICK_RUNS and pixels <= QUICK_PIXELS:
        return 1
    device = hardware.resolve().device
    most = 1 if device == "mps" else cores()
    if device == "cuda":  # each takes some of the card's memory
        most = min(most, 6, 2 + torch.cuda.mem_get_info()[0] // 2**33)
    return max(1, min(most, len(runs), free_memory() // run_bytes(runs)))


def side_by_side(runs: Sequence[Run], workers: int, hardware: Hardware) -> int:
    """How many runs each worker trains at once. They only overlap while their steps are replayed.

    A lone worker is the caller's own process, where Ctrl-C could not stop threads.
    """
    replayed = all(
        partial(run.backbone).func is cnn
        and run.method.loss is cross_entropy
        and not (run.method.augment or run.method.wrap)
        for run in runs
    )
    if workers == 1 or hardware.resolve().device != "cuda" or not replayed:
        return 1
    room = min(free_memory(), torch.cuda.mem_get_info()[0]) // run_bytes(runs)
    return max(1, min(STREAMS, room // workers))


def worth_compiling(pixels: int) -> bool:
    """Triton needs a C compiler, and supports the same cards as bfloat16."""
    able = has_triton() and shutil.which("gcc") and has_bfloat16("cuda")
    return pixels > WORTH_COMPILING and bool(able)


def follow_parent(parent: int, sweep: str) -> None:
    """Run in each worker: leave Ctrl-C to the parent, and do not outlive it.

    `sweep` differs each time, so that joblib starts new workers, which import edited code anew.
    """

    def watch(process: psutil.Process) -> None:
        try:
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=(psutil.Process(parent),), daemon=True).start()


@contextmanager
def local_pool(workers: int) -> Iterator[dict[str, Any]]:
    """Arguments for joblib.Parallel. Runs are handed out late, so that other sweeps can share."""

    def report(fault: threading.ExceptHookArgs) -> None:
        # If a sweep stops just after handing out a run, loky drops the run and then looks for it.
        if (getattr(fault.thread, "name", ""), fault.exc_type) != (LOKY_THREAD, KeyError):
            usual(fault)

    usual, threading.excepthook = threading.excepthook, report
    try:
        yield {
            "backend": "loky",
            "n_jobs": workers,
            "pre_dispatch": workers,
            "initializer": follow_parent,
            "initargs": (os.getpid(), uuid.uuid4().hex),
            "idle_worker_timeout": 10,
        }
    finally:
        threading.excepthook = usual


@contextmanager
def dask_pool(scheduler: str) -> Iterator[dict[str, Any]]:
    """Arguments for joblib.Parallel. All runs are queued at once, for workers that join later."""
    try:
        from distributed import Client
        from joblib._dask import DaskDistributedBackend
    except ImportError:
        raise Problem(
            "A cluster needs Dask here and on its workers: pip install distributed"
        ) from None

    class Backend(DaskDistributedBackend):  # type: ignore[misc]
        def effective_n_jobs(self, n_jobs: int) -> int:
            # Told of one worker, joblib would train here instead. With none, it would not wait.
            return 2

        def submit(self, func: Any, callback: Any = None) -> Any:
            # joblib waits for ever for a task that Dask has given up on, unless it is told.
            def tell(done: Future[Any]) -> None:
                if error := done.exception():
                    callback(Problem(f"The cluster gave up on a run: {error}"))

            future = super().submit(func, callback)
            future.add_done_callback(tell)
            return future

    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Problem(f"No Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield {"backend": Backend(client=client), "n_jobs": -1, "pre_dispatch": "all"}
