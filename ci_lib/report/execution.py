"""Run one notebook under papermill, and render it for reading."""

import re
import sys
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbconvert import HTMLExporter

from ..errors import Problem

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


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


def render(notebook: nbformat.NotebookNode, name: str) -> str:
    """An HTML page whose links lead to the other notebooks' pages."""
    page, _ = HTMLExporter().from_notebook_node(notebook, {"metadata": {"name": name}})
    return re.sub(r'href="(\w+)\.ipynb', r'href="\1.html', page)
