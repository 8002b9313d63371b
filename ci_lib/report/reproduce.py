"""Build everything: train missing runs, run the notebooks, typeset the manuscript."""

import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import typst

from ..errors import Problem
from ..paths import PROJECT
from ..store import write_atomically, writing_to
from ..sweeps import sweep
from .execution import check_pair, render, run_notebook
from .parameters import resolve, shipped_seeds

HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*(?=<!-- /headline -->)", re.DOTALL)
STUDIES_TOO = (
    "Notebooks 7 to 9 will then train whatever runs of theirs this folder lacks, which on two "
    "cores can take one to three hours. --shipped-studies draws their shipped records instead."
)


def reproduce(
    scale: str | None = None,
    seeds: int | None = None,
    fresh: bool = False,
    out: str | Path | None = None,
    results: str | Path | None = None,
    shipped_studies: bool = False,
) -> Path:
    """Write figures/, paper/ and notebooks/ under `out`, or on any failure change none of them.

    Notebooks and a manuscript that are already in `out` are used in place of the shipped ones.
    With `shipped_studies`, what goes past the paper is drawn from the shipped records.
    """
    if fresh and (scale is None or seeds is None):
        raise Problem("--fresh retrains everything, so it needs both --scale and --seeds.")
    if fresh and results is not None:
        raise Problem("--fresh makes its own folder of records, so it takes no --results.")
    parameters = resolve(scale, seeds, results, out)
    out, results = parameters.out, parameters.results
    shipped_studies &= parameters.scale != "smoke"  # its folder holds no real figure
    notebooks = lay_out_sources(out)
    if fresh:
        with writing_to(out / "results"):
            prefix = time.strftime("fresh-%Y-%m-%d-")
            results = Path(tempfile.mkdtemp(prefix=prefix, dir=out / "results"))
        print(f"Retraining. To resume, replace --fresh by --results {results}", file=sys.stderr)
    if results and not shipped_studies and parameters.scale != "smoke":
        print(STUDIES_TOO, file=sys.stderr)
    sweep(parameters.runs(all_scales=True), results)  # at once, for one estimate and busy workers

    with writing_to(out / "build"):
        scratch = tempfile.TemporaryDirectory(dir=out / "build")
    with scratch as folder:
        stage = Path(folder)
        given = {"scale": scale, "results": results and str(results), "out": folder}
        before = {path: path.read_bytes() for path in notebooks}
        for path in notebooks:
            print(f"Running {path.name}", file=sys.stderr)
            # A study past the paper is named as its notebook is, and does not grow with --seeds.
            most = shipped_seeds(path.stem.partition("_")[2])
            count = min(seeds, most) if seeds and most else seeds
            chosen = {"out": folder} if most and shipped_studies else given | {"seeds": count}
            notebook = run_notebook(path, chosen, out / "build" / path.name)
            text, page = nbformat.writes(notebook) + "\n", render(notebook, path.stem)
            write_atomically(stage / "notebooks" / path.name, text.encode())
            write_atomically(stage / "paper" / "html" / f"{path.stem}.html", page.encode())
        typeset(out, stage)
        write_headline(out, stage)
        # A notebook that was saved meanwhile keeps its edit, and goes without the new outputs.
        publish(stage, out, {path for path in notebooks if path.read_bytes() != before[path]})
    return out


def lay_out_sources(out: Path) -> list[Path]:
    """Copy the shipped notebooks and manuscript where `out` lacks them; return its notebooks."""
    notebooks = sorted(PROJECT.glob("notebooks/[!.]*.ipynb"))
    for path in [*notebooks, *PROJECT.glob("paper/*.typ")]:
        if not (copy := out / path.relative_to(PROJECT)).exists():
            write_atomically(copy, path.read_bytes())
            if (twin := path.with_suffix(".py")).exists() and not copy.with_suffix(".py").exists():
                write_atomically(copy.with_suffix(".py"), twin.read_bytes())
    copies = [out / "notebooks" / path.name for path in notebooks]
    for copy in copies:
        check_pair(copy)
    return copies


def typeset(out: Path, stage: Path) -> None:
    sources = [shutil.copy(path, stage / "paper") for path in (out / "paper").glob("*.typ")]
    try:
        pdf = typst.compile(stage / "paper" / "paper.typ", root=stage, ignore_system_fonts=True)
    except typst.TypstError as error:
        raise Problem(f"The manuscript does not compile: {error}") from None
    write_atomically(stage / "paper" / "paper.pdf", pdf)
    for source in sources:
        Path(source).unlink()


def write_headline(out: Path, stage: Path) -> None:
    if (out / "README.md").exists():
        readme = (out / "README.md").read_text(encoding="utf-8")
        parts = sorted(stage.glob("paper/generated/headline*.md"))
        headline = "".join(path.read_text(encoding="utf-8") for path in parts)
        if HEADLINE.search(readme):
            write_atomically(stage / "README.md", HEADLINE.sub(lambda _: headline, readme).encode())


def publish(stage: Path, out: Path, edited: set[Path]) -> None:
    for path in [path for path in stage.rglob("*") if path.is_file()]:
        if (target := out / path.relative_to(stage)) not in edited:
            with writing_to(target.parent):
                path.replace(target)
