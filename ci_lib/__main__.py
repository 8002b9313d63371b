"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import os
import sys
from typing import Any

from .errors import OUT_OF_MEMORY, Problem, is_out_of_memory

DEVICE = "cpu, cuda or mps (cuda if it works, or else cpu)"
METHOD = "standard, mixed, expanded, random, reliable, unfaded or factored"
RESULTS = "use this folder of records alone (the shipped records, then results/)"


def keywords(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if name != "command"}


def emit(content: bytes) -> None:
    """Unbuffered, one write may take only a part, and say so only by its count."""
    rest = memoryview(content)
    try:
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting fails again
        raise Problem(f"The output is incomplete: {error.strerror}.") from None


def sweep(options: argparse.Namespace) -> None:
    from . import HOLDOUTS, METHODS, plan, sweep
    from .experiments.store import open_store

    methods, holdouts = options.method or list(METHODS), options.holdout or list(HOLDOUTS)
    runs = plan(
        options.scale, options.seeds, methods, holdouts, options.epochs, reading=options.reading
    )
    sweep(
        runs, options.results, options.workers, options.scheduler, options.device, options.precision
    )
    print(
        f"All {len(runs)} runs have records. New ones are in {open_store(options.results).folder}."
    )


def reproduce(options: argparse.Namespace) -> None:
    from .report.reproduce import reproduce

    out = reproduce(**keywords(options))
    print(f"Wrote {out / 'figures'} and {out / 'paper' / 'paper.pdf'}.")


def verify(options: argparse.Namespace) -> None:
    from .experiments.verifying import verify

    checks = verify(options.names, options.runs, options.scale, options.results)
    print(*checks, sep="\n")
    if failed := [check.name for check in checks if not check.passed]:
        raise Problem(f"Not confirmed: {', '.join(failed)}.")


def fit(options: argparse.Namespace) -> None:
    from .photos.fitting import fit

    given: dict[str, Any] = keywords(options) | {"rename": dict(options.rename)}
    emit(f"{fit(**given)}\n".encode(errors="backslashreplace"))


def predict(options: argparse.Namespace) -> None:
    from .photos.models import Unreadable, as_csv, load_model

    model = load_model(options.model, options.device)
    model = model.with_classes(options.add_class) if options.add_class else model
    try:
        emit(as_csv(model.predict(options.images, top=options.top)))
    except Unreadable as error:
        emit(as_csv(error.predictions))
        raise


def badges(options: argparse.Namespace) -> None:
    from .report.badges import write_badges

    print(write_badges(options.address, options.branch))


def renaming(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new) or "=" in new:
        raise argparse.ArgumentTypeError(f"expected one OLD=NEW, as in ovals=oval, not {text!r}")
    return old, new


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        "python -m ci_lib", description="Complexity Induction, reproduced."
    )
    commands = main.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("reproduce", help="run the notebooks into figures/ and paper/")
    command.set_defaults(command=reproduce)
    add = command.add_argument
    add("--scale", help="smoke, small or paper (what is shipped)")
    add("--seeds", type=int, metavar="N", help="seeds 0 to N - 1; missing runs are trained")
    add("--fresh", action="store_true", help="retrain every run; needs --scale and --seeds")
    add("--out", metavar="DIR", help="where to write (the checkout, or the current folder)")
    add("--results", metavar="DIR", help=RESULTS)
    add(
        "--shipped-studies",
        action=argparse.BooleanOptionalAction,
        help="draw notebooks 7 to 9 from the shipped runs (yes, unless --fresh or --results)",
    )

    command = commands.add_parser("sweep", help="train the runs that have no record yet")
    command.set_defaults(command=sweep)
    add = command.add_argument
    add("--scale", required=True, help="smoke, small or paper")
    add("--method", action="append", help=f"{METHOD}; repeatable (the first four)")
    add("--reading", default="literal", help="of the settings that the paper leaves open (literal)")
    add("--holdout", action="append", help="A, B, or classes joined by +; repeatable (A and B)")
    add("--seeds", type=int, metavar="N", help="seeds 0 to N - 1 (smoke 2, small 20, paper 80)")
    add("--epochs", type=int, metavar="N", help="for every method (the scale's own)")
    add("--results", metavar="DIR", help=RESULTS)
    add("--workers", type=int, metavar="N", help="processes (as cores and memory allow)")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add("--device", default="auto", help=DEVICE)
    add("--precision", default="auto", help="bfloat16 or float32 (what suits the hardware)")

    command = commands.add_parser("verify", help="retrain recorded runs and compare")
    command.set_defaults(command=verify)
    add = command.add_argument
    add("names", nargs="*", metavar="RUN", help="as small/mixed/A/0, or a key (picked at random)")
    add("--runs", type=int, default=3, metavar="N", help="how many to pick (3)")
    add("--scale", default="small", help="the scale to pick from (small)")
    add("--results", metavar="DIR", help="the folder of records to check (the shipped ones)")

    command = commands.add_parser("fit", help="train on your own images")
    command.set_defaults(command=fit)
    add = command.add_argument
    add(
        "folder", metavar="FOLDER", help="with a subfolder for each class; or a CSV, or a benchmark"
    )
    add("--out", required=True, metavar="DIR", help="receives the model and the reports")
    repeatable: dict[str, Any] = {"action": "append", "default": []}
    add("--holdout", **repeatable, metavar="NAME", help="a class not to train on; repeatable")
    add("--method", default="factored", help=f"{METHOD} (factored)")
    add(
        "--cross-validate",
        action="store_true",
        help="estimate unseen accuracy; five more trainings",
    )
    add("--subfolders", metavar="HOW", help="of a class: more words, or ignore (as is clear)")
    add("--epochs", type=int, metavar="N", help="(by the number of images)")
    add("--size", type=int, metavar="PX", help="image side (64, or 224 with --backbone)")
    add("--backbone", metavar="NAME", help="pretrained and frozen, such as resnet18 (a new CNN)")
    add("--rename", **repeatable, type=renaming, metavar="OLD=NEW", help="a word; repeatable")
    add("--drop", **repeatable, metavar="WORDS", help="words to ignore, between commas")
    add("--keep", **repeatable, metavar="WORDS", help="the only words to use, between commas")
    add("--seed", type=int, default=0, metavar="N", help="of the weights and the order (0)")
    add("--device", default="auto", help=DEVICE)
    add("--overwrite", action="store_true", help="replace an earlier result in DIR")

    command = commands.add_parser("predict", help="name images with a fitted model, as CSV")
    command.set_defaults(command=predict)
    add = command.add_argument
    add("model", metavar="MODEL_DIR", help="the --out of fit")
    add("images", nargs="+", metavar="IMAGE_OR_FOLDER")
    add("--add-class", **repeatable, metavar="NAME", help="a new combination of words; repeatable")
    add("--top", type=int, default=3, metavar="N", help="classes for each image (3)")
    add("--device", default="auto", help=DEVICE)

    command = commands.add_parser("badges", help="point Binder and Colab at your copy")
    command.set_defaults(command=badges)
    add = command.add_argument
    add("address", nargs="?", metavar="ADDRESS", help="the public git address (the remote origin)")
    add("--branch", metavar="NAME", help="the branch to launch (the current one)")
    return main


def main(arguments: list[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        options.command(options)
    except (Problem, OSError) as problem:
        print(f"error: {problem}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        print(f"error: {OUT_OF_MEMORY}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumable = options.command in (sweep, reproduce)
        saved = " Finished runs are saved; the same command goes on from them." * resumable
        print(f"Stopped.{saved}", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
