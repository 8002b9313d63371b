"""The files that readers edit and we also write: notebooks with their .py twins, and the README."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

import jupytext

from ..errors import Problem

GENERATED = re.compile(r"(<!-- generated/([\w.]+) -->\n).*?(?=<!-- /generated -->)", re.S)


def snapshot(paths: Iterable[Path]) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.exists() else None for path in paths}


def pair(notebook: Path) -> list[Path]:
    return [notebook, notebook.with_suffix(".py")]


def check_pair(path: Path) -> None:
    """Refuse a notebook whose .py twin says something else: one of them holds a newer edit."""

    def cells(file: Path) -> list[tuple[str, str]]:
        if re.search(rb"^<{7} ", file.read_bytes(), re.MULTILINE):
            raise Problem(f"{file} has a merge conflict. Resolve it, or restore the file.")
        try:
            return [(cell.cell_type, cell.source.strip()) for cell in jupytext.read(file).cells]
        except Exception as error:  # of JSON, YAML, the notebook format or the encoding
            cause = str(error).partition("\n")[0]
            raise Problem(f"{file} cannot be read as a notebook: {cause}") from None

    found, *twins = (cells(file) for file in pair(path) if file.exists())
    if twins and found != twins[0]:
        raise Problem(
            f"{path} and its .py twin differ. Run `jupytext --sync {path}`, which keeps the one "
            "that was saved last."
        )


def with_results(readme: str, generated: Path) -> str:
    """Fill each <!-- generated/FILE --> with that table, or with that conclusion."""

    def fill(marker: re.Match[str]) -> str:
        opening, file = marker.groups()
        if not (generated / file).exists():
            return marker[0]
        text = (generated / file).read_text(encoding="utf-8")
        if file.endswith(".txt"):
            return opening + text
        header, *rows = csv.reader(text.splitlines())
        lines = header, ["---"] * len(header), *rows
        return opening + "\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines) + "\n"

    return GENERATED.sub(fill, readme)
