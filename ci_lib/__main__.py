"""The command line. Each command imports what it needs, so that `--help` is instant."""

import argparse
import sys

from .errors import Problem

RESULTS = "use this folder of records alone (the shipped records, then results/)"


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


def reproduce(options: argparse.Namespace) -> None:
    from .report.reproduce import reproduce

    out = reproduce(options.scale, options.seeds, options.fresh, options.out, options.results)
    print(f"Wrote {out / 'figures'} and {out / 'paper' / 'paper.pdf'}.")


def verify(options: argparse.Namespace) -> None:
    from .verification import verify

    checks = verify(options.names, options.runs, options.scale, options.results)
    print(*checks, sep="\n")
    if failed := [check.name for check in checks if not check.passed]:
        raise Problem(f"Not confirmed: {', '.join(failed)}.")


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

    command = commands.add_parser("sweep", help="train the runs that have no record yet")
    command.set_defaults(command=sweep)
    add = command.add_argument
    add("--scale", required=True, help="smoke, small or paper")
    add(
        "--method",
        action="append",
        help="standard, mixed, expanded, random (all four) or reliable; repeatable",
    )
    add("--holdout", action="append", help="A, B, or classes joined by +; repeatable (A and B)")
    add("--seeds", type=int, metavar="N", help="seeds 0 to N - 1 (smoke 2, small 20, paper 80)")
    add("--epochs", type=int, metavar="N", help="for every method (the scale's own)")
    add("--results", metavar="DIR", help=RESULTS)
    add("--workers", type=int, metavar="N", help="processes (as cores and memory allow)")
    add("--scheduler", metavar="ADDRESS", help="train on this Dask cluster")
    add("--device", default="auto", help="cpu, cuda or mps (the best at hand)")
    add("--precision", default="auto", help="bfloat16 or float32 (what suits the hardware)")

    command = commands.add_parser("verify", help="retrain recorded runs and compare")
    command.set_defaults(command=verify)
    add = command.add_argument
    add("names", nargs="*", metavar="RUN", help="as small/mixed/A/0, or a key (picked at random)")
    add("--runs", type=int, default=3, metavar="N", help="how many to pick (3)")
    add("--scale", default="small", help="the scale to pick from (small)")
    add("--results", metavar="DIR", help="the folder of records to check (the shipped ones)")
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
