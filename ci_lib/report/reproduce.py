"""Build everything: train missing runs, run the notebooks, typeset the manuscript and the site."""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import jupytext
import nbformat
import typst

from ..errors import Problem
from ..experiments.files import PROJECT, workspace, write_all, write_atomically, writing_to
from ..experiments.sweeps import sweep
from .execution import run_all, side_by_side
from .notebook import Notebook
from .parameters import resolve
from .site import build_site
from .sources import check_pair, pair, snapshot, with_results

STUDIES = {
    True: "The studies that go past the paper are drawn from their shipped runs. "
    "--no-shipped-studies gives them these options too.",
    False: "The studies that go past the paper will train their missing runs too, which on two "
    "cores takes about two hours a seed. --shipped-studies draws their shipped runs instead.",
}


def reproduce(
    scale: str | None = None,
    seeds: int | None = None,
    fresh: bool = False,
    out: str | Path | None = None,
    results: str | Path | None = None,
    shipped_studies: bool | None = None,
) -> Path:
    """Write figures/, paper/ and notebooks/ under `out`, or on any failure change none of them.

    Notebooks and a manuscript that are already in `out` are used in place of the shipped ones.
    With `shipped_studies`, what goes past the paper is drawn from the shipped records.
    """
    if fresh and (scale is None or seeds is None):
        raise Problem("--fresh retrains everything, so it needs both --scale and --seeds.")
    if fresh and results is not None:
        raise Problem("--fresh makes its own folder of records, so it takes no --results.")
    parameters = resolve(scale, seeds, results, workspace() if out is None else out)
    out = parameters.out or workspace()
    shipped_studies = not (fresh or results) if shipped_studies is None else shipped_studies
    shipped_studies &= scale != "smoke"  # its folder holds no real figure
    notebooks = lay_out_sources(out)
    before = {path: snapshot(pair(path)) for path in notebooks}
    for path in notebooks:
        check_pair(path)
    if fresh:
        with writing_to(out / "results"):
            prefix = time.strftime("fresh-%Y-%m-%d-")
            results = Path(tempfile.mkdtemp(prefix=prefix, dir=out / "results"))
        print(f"Retraining. To resume, replace --fresh by --results {results}", file=sys.stderr)
        parameters = replace(parameters, results=results)
    if seeds and scale != "smoke":
        print(STUDIES[shipped_studies], file=sys.stderr)
    # All of the paper's runs at once, for one estimate and busy workers.
    sweep(Notebook("", parameters).plan(all_scales=True), parameters.results)

    with writing_to(out / "build"):
        scratch = tempfile.TemporaryDirectory(dir=out / "build")
    with scratch as folder:
        stage, files = Path(folder), dict[Path, bytes]()
        given: dict[str, object] = {"scale": scale, "seeds": seeds, "out": folder}
        given["results"] = parameters.results and str(parameters.results)
        given["shipped_studies"] = shipped_studies
        trains = scale == "smoke" or seeds  # then each notebook's sweeps use every core
        executed = run_all(notebooks, given, out / "build", 1 if trains else side_by_side())
        files[out / "paper/paper.pdf"] = typeset(out, stage)
        for path in (*stage.glob("figures/*"), *stage.glob("paper/generated/*")):
            files[out / path.relative_to(stage)] = path.read_bytes()
        readme = next(
            each / "README.md" for each in (out, PROJECT) if (each / "README.md").exists()
        )
        text = with_results(readme.read_text(encoding="utf-8"), stage / "paper" / "generated")
        if readme.parent == out:
            files[readme] = text.encode()
        made = {path.relative_to(out).as_posix(): content for path, content in files.items()}
        for name, content in build_site(executed, made | {"README.md": text.encode()}).items():
            files[out / "paper" / "html" / name] = content
        for path, notebook in executed.items():
            if snapshot(pair(path)) == before[path]:
                files[path] = f"{nbformat.writes(notebook)}\n".encode()
            else:  # writing it would lose the edit, or make the stale twin the newer
                print(f"{path.name} was edited meanwhile, so it is left alone.", file=sys.stderr)
        write_all(files, out / "build")
    return out


def lay_out_sources(out: Path) -> list[Path]:
    """Copy the shipped notebooks and manuscript where `out` lacks them; return its notebooks."""
    for path in PROJECT.glob("paper/*.typ"):
        if not (copy := out / "paper" / path.name).exists():
            write_atomically(copy, path.read_bytes())
    copies = []
    for path in sorted(PROJECT.glob("notebooks/[!.]*.ipynb")):
        copy, twin = pair(out / "notebooks" / path.name)
        if not copy.exists():  # from its twin, which may hold an edit
            if not twin.exists():
                write_atomically(twin, path.with_suffix(".py").read_bytes())
            check_pair(copy)
            write_atomically(copy, nbformat.writes(jupytext.read(twin)).encode())
        copies.append(copy)
    return copies


def typeset(out: Path, stage: Path) -> bytes:
    with writing_to(stage / "paper"):
        for path in (out / "paper").glob("*.typ"):
            shutil.copy(path, stage / "paper")
    try:
        return typst.compile(stage / "paper" / "paper.typ", root=stage, ignore_system_fonts=True)
    except typst.TypstError as error:
        raise Problem(f"The manuscript does not compile: {error}") from None
