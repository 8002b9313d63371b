"""Train the runs that have no record yet: in parallel, resumably, and beside other sweeps."""

import os
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

import filelock
import joblib
import safetensors.torch
from msgspec.structs import replace as relabel
from tqdm import tqdm

from ..errors import OUT_OF_MEMORY, Problem, check_whole, is_out_of_memory
from ..heads import Head
from ..speed.hardware import Hardware
from ..speed.turns import turn
from .files import write_atomically, writing_to
from .outcomes import execute
from .plans import Run
from .records import Labels, Record
from .store import Store, open_store
from .workers import dask_pool, estimate, local_pool, side_by_side, worker_count, worth_compiling

Files = tuple[Record, bytes, bytes | None]  # a record, its checkpoint and its embeddings
Done = tuple[int, Files | str]  # a run's number, and its files or what went wrong
NO_TRAINING = "CI_LIB_NO_TRAINING"  # an environment variable that makes a missing run an error


def sweep(
    runs: Iterable[Run],
    results: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    device: str = "auto",
    precision: str = "auto",
) -> list[Record]:
    """The record of each run, under that run's labels, after training those that are missing.

    `results` names the only folder to use. By default shipped records count, and new ones go to
    results/. A failed run is reported at the end, once the others are saved.
    """
    runs = [replace(run) for run in runs]  # new keys, in case a reader's function has changed
    store, hardware = open_store(results), Hardware(device, precision)
    if workers is not None:
        check_whole("workers", workers, 1, 1_024)
    wanted = distinct(runs)
    for run in (*runs, *wanted):
        store.adopt(run)
    missing = [run for run in wanted if not finished(run, store)]
    for run in missing:
        run.check_scorable()
    if missing:
        notice = f"{len(missing)} of {len(wanted)} runs are missing"
        if os.environ.get(NO_TRAINING):
            raise Problem(f"{notice}, such as the {missing[0]}, and {NO_TRAINING} is set.")
        write_atomically(store.folder / ".claims" / ".gitignore", b"*\n")  # fails before any work
        costs = {
            run.key: len(run.targets().rows) * max(1, run.epochs) * run.data.size**2
            for run in missing
        }
        pixels = sum(costs.values())
        if scheduler:
            pool, group, notice = dask_pool(scheduler), 1, f"{notice}, and go to {scheduler}."
        else:
            workers = min(workers or worker_count(missing, pixels, hardware), len(missing))
            pool, group = local_pool(workers), side_by_side(missing, workers, hardware)
            hardware = replace(hardware, compiled=group > 1 and worth_compiling(pixels))
            notice = f"{notice}: {estimate(pixels, workers, hardware)}."
        # Seed by seed, so that a stopped sweep is balanced; long runs first, to keep cores busy.
        missing.sort(key=lambda run: (run.seed // group, -run.epochs))
        with pool as arguments:
            print(notice, file=sys.stderr)
            failures = train_all(missing, costs, store, hardware, arguments, group, not scheduler)
        if failures:
            raise Problem(
                f"{len(failures)} of {len(missing)} runs failed; the others are saved.\n"
                + "\n".join(failures[:3])
            )
    return [labelled(run, store) for run in runs]


def heads_by_key(run: Run) -> dict[str, Head]:
    return dict(zip(run.head_keys, run.method.heads, strict=True))


def distinct(runs: list[Run]) -> list[Run]:
    """Runs that share a backbone, as one run with all their heads."""
    found: dict[str, Run] = {}
    for run in runs:
        first = found.setdefault(run.key, run)
        if first is not run:
            heads = heads_by_key(run) | heads_by_key(first)
            found[run.key] = replace(
                first,
                method=replace(first.method, heads=tuple(heads.values())),
                keep_embeddings=first.keep_embeddings or run.keep_embeddings,
            )
    return list(found.values())


def finished(run: Run, store: Store) -> bool:
    record = store.record(run.key)
    if record is None or (run.keep_embeddings and not store.embeddings(run.key)):
        return False
    return all(key in record.heads for key in run.head_keys)


def labelled(run: Run, store: Store) -> Record:
    """Labels are not part of a key, so a record made under other ones gains this run's."""
    stored = store.record(run.key)
    labels = Labels(run.study, run.scale, run.method.name, run.reading)
    assert stored is not None
    record = stored.under(labels)
    if labels not in stored.labels:
        store.save(record)
    heads = {key: relabel(record.heads[key], name=h.name) for key, h in heads_by_key(run).items()}
    return relabel(record, heads=heads)


def work(index: int, run: Run, hardware: Hardware, earlier: tuple[Record, bytes] | None) -> Done:
    """One run, on one thread. It returns files rather than write them: workers may have no disk."""
    try:
        with turn():
            outcome = execute(run, hardware, 1, earlier=earlier)
    except Problem as problem:
        return index, str(problem)
    except Exception as error:  # a fault in code, perhaps the reader's, so say where
        return index, OUT_OF_MEMORY if is_out_of_memory(error) else traceback.format_exc()
    embeddings = safetensors.torch.save(outcome.embeddings) if run.keep_embeddings else None
    return index, (outcome.record, outcome.checkpoint, embeddings)


def work_together(jobs: Sequence[Callable[[], Done]]) -> list[Done]:
    """Several jobs, each in a thread of its own."""
    together = joblib.Parallel(len(jobs), backend="threading")
    return list(together(joblib.delayed(job)() for job in jobs))


def train_all(
    runs: list[Run],
    costs: dict[str, int],
    store: Store,
    hardware: Hardware,
    pool: dict[str, Any],
    group: int,
    local: bool,
) -> list[str]:
    """Save each `group` of runs as it ends, and return a line for each that failed.

    A local sweep claims a run with a file lock, which the system lifts if the sweep is killed.
    It passes over runs that another sweep has claimed, and comes back to them.
    """
    waiting, failures = set(range(len(runs))), []
    claims: dict[int, filelock.BaseFileLock] = {}
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}, {remaining} left]"
    bar = tqdm(total=sum(costs.values()), desc=f"run 0/{len(runs)}", bar_format=layout, smoothing=0)

    def settle(index: int) -> None:
        waiting.remove(index)
        bar.set_description_str(f"run {len(runs) - len(waiting)}/{len(runs)}", refresh=False)
        bar.update(costs[runs[index].key])
        if index in claims:
            claims.pop(index).release()

    def jobs() -> Iterator[Callable[[], Done]]:
        for index in sorted(waiting):
            run = runs[index]
            if local:
                if not (lock := claim(run, store)):
                    continue
                claims[index] = lock
            if finished(run, store):
                settle(index)
                continue
            record = store.record(run.key)
            checkpoint = store.checkpoint(record) if record else None
            earlier = (record, checkpoint) if record and checkpoint else None
            yield partial(work, index, run, hardware, earlier)

    def tasks() -> Iterator[Any]:
        for together in batched(jobs(), group):
            # No arguments: Dask would park large ones on one worker, and lose them with it.
            yield joblib.delayed(partial(work_together, together))()

    parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1, **pool)
    try:
        while waiting:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*input task iterator")  # if we stop early
                with closing(parallel(tasks())) as outcomes:
                    for index, outcome in chain.from_iterable(outcomes):
                        if isinstance(outcome, str):
                            failures.append(f"The {runs[index]}: {outcome}")
                        else:
                            store.save(*outcome)
                        settle(index)
            time.sleep(1 if waiting else 0)
    except BrokenExecutor:
        raise Problem(
            "A worker died, most often from lack of memory. Finished runs are saved: "
            "run the sweep again, with fewer workers."
        ) from None
    finally:
        bar.close()
        for lock in claims.values():
            lock.release()
    return failures


def claim(run: Run, store: Store) -> filelock.BaseFileLock | None:
    lock = filelock.FileLock(store.folder / ".claims" / run.key, thread_local=False)
    with writing_to(store.folder):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return None
    return lock
