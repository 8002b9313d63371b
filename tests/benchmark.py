"""Measure speed. Run it on an idle machine: python tests/benchmark.py training tricks rest

training   a plain PyTorch baseline, the sweep and the matrix-product limit, in alternating rounds
tricks     what is lost without each speed trick
card       on CUDA: the baseline against our loop, alone and side by side, compiled or not
rest       everything else, at its usual size and at ten times that
photos     reading and fitting large folders of images
precision  bfloat16 against float32 on paired seeds, from the shipped records
"""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import torch
from PIL import Image
from sklearn.manifold import TSNE
from support import CLI, ROOT
from textbook import textbook_cnn
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import ci_lib as ci
from ci_lib import heads, stats
from ci_lib.experiments.pipeline import train_network
from ci_lib.experiments.workers import STREAMS
from ci_lib.model import Network, cnn
from ci_lib.speed import hardware
from ci_lib.speed.folding import fastest
from ci_lib.speed.turns import turn
from ci_lib.training import adam, train

# Multiplications and additions for one 64-pixel image: forwards, and twice that backwards, except
# that the first layer needs no gradient for its input.
FLOP = 2 * (2 * 64**2 * 27 * 32 + 3 * (32**2 * 288 * 64 + 16**2 * 576 * 64 + 1024 * 64 + 64 * 12))
HERE = hardware.Hardware().resolve()
PRECISIONS = sorted({HERE.precision, "float32"})


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def alone(function, *arguments):
    """In a new process, whose threads and allocator nothing has tuned."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(*arguments):
    """Seconds that a command takes, and the most megabytes that any of its processes holds."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, *(each.memory_info().rss for each in family))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.25)
    assert process.returncode == 0, arguments
    return time.perf_counter() - start, peak / 2**20


def baseline():
    """Tutorial PyTorch: one process, default threads, float32, a DataLoader over tensors."""
    model = textbook_cnn().to(HERE.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
    data = TensorDataset(torch.rand(1280, 3, 64, 64), torch.randn(1280, 12).softmax(dim=1))

    def epoch():
        for x, y in DataLoader(data, batch_size=32, shuffle=True):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x.to(HERE.device)), y.to(HERE.device))
            loss.backward()
            optimizer.step()
            loss.item()

    epoch()
    return len(data) / median(seconds(epoch) for _ in range(3))


def limit(precision):
    """The speed if all the work were one large product, by the better of two libraries' kernels."""
    a = torch.randn(2048, 2048).to(HERE.device, getattr(torch, precision))
    image = a.view(1, 64, 32, 2048).permute(0, 3, 1, 2)
    products = [lambda: a @ a, lambda: nn.functional.conv2d(image, a[..., None, None])]
    times = [seconds(lambda f=f: f().max().item()) for f in products for _ in range(8)]
    return 2 * 2048**3 / min(times) / FLOP


def sweep(precision):
    """The real command, with one run for each worker. The clock covers each run's training."""
    runs = hardware.cores() if HERE.device == "cpu" else 1
    epochs = 15 if precision == HERE.precision else 4
    with tempfile.TemporaryDirectory() as folder:
        options = f"--method mixed --holdout A --seeds {runs} --workers {runs} --epochs {epochs}"
        options += f" --scale paper --precision {precision}"
        command(*CLI, "sweep", *options.split(), "--results", folder)
        table = ci.load_results(folder).drop_duplicates("key")
    return table.train_images.sum() / table.train_seconds.max()


def live():
    record = ci.execute(ci.plan("paper", 1, "mixed", "A", epochs=4)[0]).record
    return record.train_images / record.provenance.train_seconds


def alternate(ways, rounds=3):
    """Print each way's speed, and its ratio to the first way's in the same round."""
    speeds = np.array([[way() for way in ways.values()] for _ in range(rounds)])
    for name, speed, ratio in zip(ways, speeds.T, (speeds / speeds[:, :1]).T, strict=True):
        print(f"{name:32} {median(speed):6.0f} images/s  {median(ratio):.1f}x", ratio.round(1))


def training():
    ways = {"baseline": lambda: alone(baseline), f"live run, {HERE.precision}": lambda: alone(live)}
    for precision in PRECISIONS:
        ways[f"sweep, {precision}"] = lambda p=precision: sweep(p)
        ways[f"matrix-product limit, {precision}"] = lambda p=precision: alone(limit, p)
    alternate(ways)


def step_seconds(without):
    torch.set_num_threads(1)
    network = Network(cnn, 64, 12, "float32" if without == "bfloat16" else HERE.precision)
    images = ci.Shapes().draw("red-circle", 640)
    if without == "channels last":
        network, images = network.to(memory_format=torch.contiguous_format), images.contiguous()
    if without == "ReLU after pooling":
        for at in (2, 6):
            network.backbone[at], network.backbone[at + 1] = nn.ReLU(True), nn.MaxPool2d(2)
    targets, ends = ci.Targets(torch.arange(640), torch.arange(640) % 12, torch.eye(12)), []
    with nullcontext() if without == "allocator" else hardware.tuned(1):
        model, inputs = (network, images) if without == "folding" else fastest(network, images)
        rng = np.random.default_rng(0)
        train(model, inputs, targets, adam, 5, rng, 32, lambda _: ends.append(time.perf_counter()))
    return median(np.diff(ends)) / 20


def tricks():
    names = ["nothing", "bfloat16", "channels last", "folding", "ReLU after pooling", "allocator"]
    times = np.median([[alone(step_seconds, name) for name in names] for _ in range(3)], axis=0)
    for name, each in zip(names, times, strict=True):
        print(f"without {name:20} {1000 * each:5.1f} ms a step  {each / times[0] - 1:+.0%}")


def card_speed(count, compiled=False, epochs=9):
    """Of `count` runs side by side, as in a sweep, from when all have ended their first epoch."""
    ready, starts, ends = threading.Barrier(count, timeout=600), [], []
    data = ci.Shapes(train=256, validation=4, test_seen=4, test_holdout=4)

    def one(run):
        times = []

        def on_epoch(loss):
            if not times:
                ready.wait()
            times.append(time.perf_counter())

        with turn():
            train_network(run, replace(HERE, compiled=compiled), on_epoch)
        starts.append(times[0]), ends.append(times[-1])

    with hardware.tuned(1), ThreadPoolExecutor(count) as pool:
        list(pool.map(one, ci.plan("paper", count, "mixed", "A", epochs, data=data, heads=[])))
    return count * (epochs - 1) * 10 * data.train / (max(ends) - min(starts))


def card():
    ways = {
        "baseline": baseline,
        "one run": lambda: card_speed(1),
        "one run, compiled": lambda: card_speed(1, compiled=True),
        "side by side": lambda: card_speed(STREAMS),
        "side by side, compiled": lambda: card_speed(STREAMS, compiled=True),
    }
    alternate(ways)


def rest():
    torch.set_num_threads(1)
    (run,) = ci.plan("small", 1, "expanded", "B")
    record = (ROOT / "paper" / "results" / f"{run.key}.json").read_text()

    def images(n):
        return seconds(ci.Shapes().draw, "red-triangle", n)

    def probe(n):
        frozen = heads.Frozen(torch.randn(n, 64), torch.arange(n) % 6, run.classes, None, 0)
        heads.probe(frozen, epochs=1)  # the first optimiser of a process imports a good deal
        return seconds(heads.probe, frozen)

    def records(n):
        with tempfile.TemporaryDirectory() as folder:
            for key in (f"{i:016x}" for i in range(n)):
                Path(folder, f"{key}.json").write_text(record.replace(run.key, key))
            return seconds(ci.load_results, folder)

    def tsne(n):
        rng = np.random.default_rng(0)
        points = rng.normal(size=(n, 64)) + rng.normal(size=(12, 64))[np.arange(n) % 12]
        return seconds(TSNE(random_state=0).fit_transform, points)

    for task, n in [(images, 5000), (probe, 4000), (records, 1000), (tsne, 1200)]:
        print(f"{task.__name__:8} {n:,}: {task(n):.2f} s   {10 * n:,}: {task(10 * n):.2f} s")
    with tempfile.TemporaryDirectory() as out:
        commands = {"--help": [*CLI, "--help"], "reproduce": [*CLI, "reproduce", "--out", out]}
        options = "sweep --scale paper --method mixed --seeds 1 --epochs 1 --results"
        commands["sweep, 1 epoch at paper scale"] = [*CLI, *options.split(), out]
        for path in sorted(ROOT.glob("notebooks/*.ipynb")):
            papermill = [sys.executable, "-m", "papermill", path, Path(out, path.name)]
            commands[path.stem] = [*papermill, "-p", "out", out]
        for name, arguments in commands.items():
            print("{:32} {:.2f} s  {:.0f} MB".format(name, *command(*arguments)))


def jpegs(folder, names, count, side):
    """Smooth colour under sensor noise, which costs a decoder about what a photograph does."""
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 24, (side, side, 3), np.uint8)
    for index in range(count):
        (place := Path(folder, names[index % len(names)])).mkdir(parents=True, exist_ok=True)
        smooth = Image.fromarray(rng.integers(0, 232, (6, 6, 3), np.uint8)).resize((side, side))
        Image.fromarray(smooth + noise).save(place / f"{index}.jpg", quality=90)
    return folder


def photos():
    few = ci.grid(["red", "green", "blue"], ["cup", "plate", "bowl", "jug"])
    many = ci.grid([f"colour{i}" for i in range(40)], [f"thing{i}" for i in range(50)])
    cases = [("read", few, 10_000, 256, 64), ("read", few, 100_000, 64, 64)]
    for job, names, count, side, size in [*cases, ("fit", many, 20_000, 32, 16)]:
        with tempfile.TemporaryDirectory() as work:
            given = f"{jpegs(work + '/in', names, count, side)!r}, {names[0]!r}, size={size}"
            call = {"read": "read_photos({})", "fit": f"fit({{}}, epochs=1, out={work + '/out'!r})"}
            taken = command(
                sys.executable, "-c", "import ci_lib; ci_lib." + call[job].format(given)
            )
        case = f"{job} {count:,} of {side} px in {len(names):,} classes, at {size} px"
        print("{}: {:.1f} s  {:.0f} MB".format(case, *taken))


def precision():
    full = ci.load_results(ROOT / "paper" / "results" / "float32")
    half = ci.load_results().query("key in @full.key")
    assert (set(half.precision), set(full.precision)) == ({"bfloat16"}, {"float32"})
    print(
        "method, head, holdout, measure | bfloat16 | float32 | difference | SD over seeds | seeds"
    )
    for method, head in [("standard", "probe"), ("mixed", "own")]:
        for holdout, column in product(full.holdout.unique(), ["accuracy", "seen_accuracy"]):
            where = {"method": method, "head": head, "holdout": holdout}
            a, b = (stats.per_seed(each, column, **where) for each in (half, full))
            cells = [f"{100 * a.mean():.1f}", f"{100 * b.mean():.1f}", stats.mean(a - b).text()]
            print(
                *where.values(), column, "|", " | ".join(cells), f"| {100 * a.std():.1f} | {len(b)}"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (training, tricks, card, rest, photos, precision)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="+", choices=parts)
    chosen = parser.parse_args().parts
    print(f"{hardware.processor(HERE.device)}, {hardware.cores()} cores, torch {torch.__version__}")
    for name in chosen:
        parts[name]()
