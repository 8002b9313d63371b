"""Run notebooks under papermill."""

import sys
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError

from ..errors import Problem
from ..speed.hardware import cores, free_memory

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def side_by_side() -> int:
    """How many notebooks that train nothing can run at once."""
    return max(1, min(cores(), free_memory() // 1_500_000_000))


def run_all(
    paths: list[Path], parameters: dict[str, Any], logs: Path, workers: int
) -> dict[Path, nbformat.NotebookNode]:
    def run(path: Path) -> nbformat.NotebookNode:
        sys.stderr.write(f"Running {path.name}\n")
        return run_notebook(path, parameters, logs / path.name)

    if workers == 1:
        return {path: run(path) for path in paths}
    first = sorted(paths, key=lambda path: path.name[0].isdigit())  # the tutorial takes longest
    with ThreadPool(workers) as pool:
        done = dict(zip(first, pool.imap(run, first), strict=True))
    return {path: done[path] for path in paths}


def run_notebook(path: Path, parameters: dict[str, Any], log: Path) -> nbformat.NotebookNode:
    """The executed notebook, without anything that belongs to this one execution."""
    declared = papermill.inspect_notebook(path)
    quiet = ["--IPKernelApp.log_level=CRITICAL"]  # its noise at starting and stopping, not a cell's
    try:
        notebook: nbformat.NotebookNode = papermill.execute_notebook(
            path,
            log,
            {name: value for name, value in parameters.items() if name in declared},
            kernel_name="python3",
            progress_bar=False,
            stderr_file=sys.stderr,  # the estimate and progress of a notebook's own sweeps
            extra_arguments=quiet,
        )
    except papermill.PapermillExecutionError as error:
        raise Problem(f"{path.name} failed with {error.ename}: {error.evalue}\nSee {log}") from None
    except DeadKernelError:
        raise Problem(f"{path.name} was interrupted, or its kernel ran out of memory.") from None
    log.unlink()
    del notebook.metadata["papermill"]
    notebook.metadata.pop("widgets", None)  # they are dead without their kernel
    notebook.cells = [c for c in notebook.cells if "injected-parameters" not in c.metadata["tags"]]
    for cell in notebook.cells:
        cell.metadata = {
            name: value
            for name, value in cell.metadata.items()
            if value and name not in ("papermill", "execution")
        }
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if lasts(output)]
    return notebook


def lasts(output: nbformat.NotebookNode) -> bool:
    """A progress bar does not, nor does a widget."""
    if output.get("name") == "stderr":
        return "\r" not in output.text and bool(output.text.strip())
    return WIDGET_VIEW not in output.get("data", {})
