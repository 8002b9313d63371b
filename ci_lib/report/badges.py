"""The repository's public address: in the README's launch badges and each notebook's first cell."""

import re
from pathlib import Path
from urllib.parse import quote, urlsplit

import nbformat

from ..errors import Problem
from ..experiments.files import INSTALLED, PROJECT, git, write_all
from .sources import check_pair, pair, snapshot

BADGES = re.compile(r"(?<=<!-- badges -->\n).*(?=<!-- /badges -->)", re.DOTALL)
SETTING = re.compile(r'^REPOSITORY = ".*".*$', re.MULTILINE)


def public(address: str) -> str:
    """An address that anyone can clone: over HTTPS, and without a user name or token."""
    parts = urlsplit(re.sub(r"^[\w.-]+@([\w.-]+):/?", r"ssh://\1/", address.strip()))
    path = quote(parts.path.rstrip("/"), safe="/%~")
    if parts.scheme == "file":  # for trying the first cells before publishing
        return f"file://{path}"
    host = parts.netloc.rpartition("@")[2] if parts.scheme.startswith("http") else parts.hostname
    host = quote(host or "", safe=":").lower()
    on_github = host in ("github.com", "www.github.com", "ssh.github.com")
    known = parts.scheme in ("http", "https", "ssh", "git") and "." in host and path
    if not known or (on_github and path.count("/") != 2):
        raise Problem("Give the repository's public address, as https://github.com/OWNER/NAME.")
    return (
        f"https://github.com{path.removesuffix('.git')}" if on_github else f"https://{host}{path}"
    )


def badges(address: str, branch: str, notebooks: list[Path]) -> str:
    """Colab opens notebooks from GitHub only, one at a time, so each gets a link."""
    if address.startswith("file:"):
        return ""
    on_github = address.removeprefix("https://github.com/")
    source = f"git/{quote(address, safe='')}" if on_github == address else f"gh/{on_github}"
    first = quote(f"notebooks/{notebooks[0].name}", safe="")
    binder = f"https://mybinder.org/v2/{source}/{quote(branch, safe='')}?labpath={first}"
    lines = [f"[![Binder](https://mybinder.org/badge_logo.svg)]({binder})"]
    if on_github != address:
        colab = "https://colab.research.google.com"
        folder = f"{colab}/github/{on_github}/blob/{quote(branch)}/notebooks"
        first, *rest = (f"{folder}/{quote(path.name)}" for path in notebooks)
        titles = (
            re.sub(r"^0?(\d+)_.*", r"\1", path.stem).replace("_", " ") for path in notebooks[1:]
        )
        lines.append(f"[![Colab]({colab}/assets/colab-badge.svg)]({first})")
        lines.append("On Colab too: " + " · ".join(map("[{}]({})".format, titles, rest)))
    return "\n".join(lines) + "\n"


def write_badges(
    address: str | None = None, branch: str | None = None, project: Path = PROJECT
) -> str:
    """Write `address`, by default that of the remote `origin`, and say what was done."""
    if INSTALLED and project == PROJECT:
        raise Problem("This changes the project's own files, so run it in a checkout.")
    address = public(address or git(project, "remote", "get-url", "origin"))
    branch = branch or git(project, "branch", "--show-current") or "main"
    notebooks = sorted(project.glob("notebooks/[!.]*.ipynb"))
    before = snapshot([project / "README.md", *(file for each in notebooks for file in pair(each))])
    readme = (project / "README.md").read_text(encoding="utf-8")
    if not BADGES.search(readme):
        raise Problem("README.md needs the lines <!-- badges --> and <!-- /badges -->.")
    line = f'REPOSITORY = "{address}@{quote(branch)}"  # noqa: E501'
    texts = {
        project / "README.md": BADGES.sub(lambda _: badges(address, branch, notebooks), readme)
    }
    for path in notebooks:
        check_pair(path)  # or writing both would hide which of them holds an edit
        notebook = nbformat.read(path, 4)
        for cell in notebook.cells:
            cell.source = SETTING.sub(line, cell.source)
        texts[path] = nbformat.writes(notebook) + "\n"
        if (twin := path.with_suffix(".py")).exists():
            texts[twin] = SETTING.sub(line, twin.read_text(encoding="utf-8"))
    if snapshot(before) != before:
        raise Problem("A notebook or the README was saved just now. Nothing changed; try again.")
    write_all({path: text.encode() for path, text in texts.items()}, project)
    return f"README.md and {len(notebooks)} notebooks launch {branch} of {address}. Commit them."
