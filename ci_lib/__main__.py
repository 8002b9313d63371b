"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import sys

from .errors import Problem


def sweep(options: argparse.Namespace) -> None:
    from .settings import HOLDOUTS, METHODS, plan
    from .store import open_store
    from .sweeps import sweep

    methods, holdouts = options.method or list(METHODS), options.holdout or list(HOLDOUTS)
    runs = plan(options.scale, options.seeds, methods, holdouts, options.epochs)
    sweep(
        runs, options.results, options.workers, options.scheduler, options.device, options.precision
    )
    print(
        f"All {len(runs)} runs have records. New ones are in {open_store(options.results).folder}."
    )


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        "python -m ci_lib", description="Complexity Induction, reproduced."
    )
    commands = main.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("sweep", help="train the runs that have no record yet")
    command.set_defaults(command=sweep)
    add = command.add_argument
    add("--scale", required=True, help="smoke, small or paper")
    add("--method", action="append", help="standard, mixed, expanded or random; repeatable (all)")
    add("--holdout", action="append", help="A, B, or classes joined by +; repeatable (A and B)")
    add("--seeds", type=int, metavar="N", help="seeds 0 to N - 1 (smoke 2, small 20, paper 80)")
    add("--epochs", type=int, metavar="N", help="for every method (the scale's own)")
    add("--results", metavar="DIR", help="use this folder alone (shipped records, then results/)")
    add("--workers", type=int, metavar="N", help="processes (as cores and memory allow)")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add("--device", default="auto", help="cpu, cuda or mps (the best at hand)")
    add("--precision", default="auto", help="bfloat16 or float32 (what suits the hardware)")
    return main


def main(arguments: list[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        options.command(options)
    except Problem as problem:
        print(f"error: {problem}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            "Stopped. Finished runs are saved; the same command goes on from them.", file=sys.stderr
        )
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
