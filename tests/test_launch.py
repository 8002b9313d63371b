import shutil
import subprocess
import sys

import nbformat
import pytest
from support import ROOT

import ci_lib as ci
from ci_lib.report.badges import public, write_badges
from ci_lib.report.sources import check_pair


@pytest.fixture
def project(tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copy(ROOT / "README.md", tmp_path)
    subprocess.run(["git", "init", "-q", "-b", "main", tmp_path], check=True)
    return tmp_path


def first_cells(project):
    books = (nbformat.read(path, 4) for path in project.glob("notebooks/*.ipynb"))
    return {next(c.source for c in book.cells if c.cell_type == "code") for book in books}


@pytest.mark.parametrize(
    "remote",
    [
        "https://github.com/owner/name",
        "https://github.com/owner/name.git/\n",
        "https://user:token@github.com/owner/name.git",
        "git@github.com:owner/name.git",
        "https://www.GitHub.com/owner/name",
        "ssh://git@github.com:22/owner/name.git",
    ],
)
def test_every_form_of_a_remote_gives_one_public_address(remote):
    assert public(remote) == "https://github.com/owner/name"


@pytest.mark.parametrize("address", ["https://github.com/o/n/tree/main", "git@an-alias:o/n.git"])
def test_addresses_that_nobody_could_clone_are_refused(address):
    with pytest.raises(ci.Problem, match="public address"):
        public(address)


def test_the_remote_reaches_the_badges_and_every_first_cell(project):
    for remote in ("/a/local/path", "git@github.com:owner/name.git"):
        with pytest.raises(ci.Problem, match="public address"):
            write_badges(project=project)
        subprocess.run(["git", "-C", project, "config", "remote.origin.url", remote], check=True)
    write_badges(project=project)
    readme = (project / "README.md").read_text(encoding="utf-8")
    assert "mybinder.org/v2/gh/owner/name/main?labpath=notebooks%2F01_data" in readme
    for path in project.glob("notebooks/*.ipynb"):
        check_pair(path)
        assert f"/github/owner/name/blob/main/notebooks/{path.name})" in readme
    (cell,) = first_cells(project)
    assert 'REPOSITORY = "https://github.com/owner/name@main"' in cell

    write_badges("https://example.org/lab/name.git", "trunk", project)
    readme = (project / "README.md").read_text(encoding="utf-8")
    assert "v2/git/https%3A%2F%2Fexample.org%2Flab%2Fname.git/trunk?" in readme
    assert "owner/name" not in readme + first_cells(project).pop()


@pytest.mark.parametrize("missing", [True, False])
def test_the_first_cell_installs_only_what_is_missing(missing, project, monkeypatch):
    write_badges("file:///a/clone", project=project)
    commands = []
    monkeypatch.setattr(subprocess, "run", lambda command, check: commands.append(command))
    if missing:
        monkeypatch.setitem(sys.modules, "ci_lib", None)
    exec(first_cells(project).pop(), {})
    assert [command[-1] for command in commands] == ["git+file:///a/clone@main"] * missing
