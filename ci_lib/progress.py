"""A sweep's progress bar, and the estimate that comes before it."""

import math
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import tqdm

from .hardware import Hardware
from .settings import Run
from .store import write_atomically

# Pixels that one recent core trains on in a second. Only the first estimate rests on these.
TYPICAL_SPEED = {"bfloat16": 4e6, "float32": 2.5e6}


def epoch_pixels(run: Run) -> int:
    return len(run.targets().rows) * run.data.size**2


def announce(
    runs: Sequence[Run], costs: Sequence[int], total: int, workers: int, hardware: Hardware
) -> str:
    """`costs` holds each run's `epoch_pixels`."""
    hardware = hardware.resolve()
    pixels = sum(cost * run.epochs for run, cost in zip(runs, costs, strict=True))
    minutes = pixels / TYPICAL_SPEED[hardware.precision] / workers / 60
    length = f"{minutes / 60:.1f} h" if minutes > 90 else f"{math.ceil(minutes)} min"
    estimate = f"about {length}" if hardware.device == "cpu" else f"under {length}"
    return (
        f"{len(runs)} of {total} runs are missing: {estimate} with {workers} worker(s) "
        f"on {hardware.device} in {hardware.precision}."
    )


@dataclass(frozen=True)
class Counter:
    """A run's count of epochs, in a file that local workers share with the bar."""

    file: Path
    index: int

    def __call__(self, loss: float) -> None:
        np.memmap(self.file, np.int32, "r+")[self.index] += 1

    def finish(self) -> None:
        np.memmap(self.file, np.int32, "r+")[self.index] = 2**30


@contextmanager
def progress_bar(runs: Sequence[Run], costs: Sequence[int]) -> Iterator[list[Counter]]:
    """Epochs done and time left. Epochs count by their cost, so mixed sizes do not mislead."""
    epochs, cost = np.array([[run.epochs for run in runs], costs])
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}, {remaining} left]"
    stop = threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        tqdm(total=int(epochs @ cost), bar_format=layout, smoothing=0) as bar,
    ):
        file = Path(folder) / "epochs"
        write_atomically(file, bytes(4 * len(runs)))

        def show() -> None:
            counts = np.fromfile(file, np.int32)
            done = np.minimum(counts, epochs)
            text = f"epoch {done.sum()}/{epochs.sum()}, run {(counts > epochs).sum()}/{len(runs)}"
            if text != bar.desc:
                bar.n = int(done @ cost)
                bar.set_description_str(text)

        def poll() -> None:
            while not stop.wait(1):
                show()

        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield [Counter(file, index) for index in range(len(runs))]
        finally:
            stop.set()
            thread.join()
            show()
