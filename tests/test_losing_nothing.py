"""Edits, locked files, full disks and interruptions."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import jupytext
import nbformat
import pytest
from support import CLI, ROOT, wait_for, write_folder

import ci_lib as ci
from ci_lib.__main__ import main
from ci_lib.experiments import files
from ci_lib.report import reproduce as building
from ci_lib.report.badges import write_badges
from ci_lib.report.sources import check_pair, pair

MODEL = ROOT / "tests" / "model-format-1.safetensors"


def state(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A copy of the notebooks, which `reproduce` only pretends to run."""
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copy(ROOT / "README.md", tmp_path)

    def pretend(path, parameters, log):
        files.write_atomically(Path(parameters["out"], "figures", f"{path.stem}.png"), b"new")
        notebook = nbformat.read(path, 4)
        notebook.metadata["ran"] = True
        return notebook

    monkeypatch.setattr("ci_lib.report.execution.run_notebook", pretend)
    monkeypatch.setattr(building, "sweep", lambda *_: None)
    monkeypatch.setattr(building, "build_site", lambda *_: {})
    monkeypatch.setattr(building, "typeset", lambda *_: b"new")
    return tmp_path


def edit(path):
    path.write_text(path.read_text().replace("3. The probe", "3. My edit"))


@pytest.mark.parametrize("suffix", [".py", ".ipynb"])
def test_badges_leaves_a_pair_with_an_edit_alone(suffix, project):
    edit(project / "notebooks" / f"03_probe{suffix}")
    before = state(project)
    with pytest.raises(ci.Problem, match="03_probe.*jupytext --sync"):
        write_badges("https://github.com/owner/name", project=project)
    assert state(project) == before


@pytest.mark.parametrize("suffix", [".py", ".ipynb"])
def test_an_edit_during_reproduce_stays_the_newer_twin(suffix, project, monkeypatch):
    edited, before = project / "notebooks" / f"03_probe{suffix}", state(project)
    monkeypatch.setattr(building, "typeset", lambda *_: edit(edited) or b"")
    building.reproduce(out=project)
    (other,) = set(pair(edited.with_suffix(".ipynb"))) - {edited}
    assert "My edit" in edited.read_text() and state(project)[other] == before[other]
    assert nbformat.read(project / "notebooks/02_mixed_training.ipynb", 4).metadata.ran


def test_a_missing_notebook_is_made_from_its_edited_twin(project):
    edit(project / "notebooks/03_probe.py")
    (path := project / "notebooks/03_probe.ipynb").unlink()
    building.reproduce(out=project)
    assert "My edit" in path.read_text()


def test_one_locked_file_changes_no_other(project, monkeypatch):
    building.lay_out_sources(project)
    files.write_atomically(project / "paper/paper.pdf", b"old")
    before, replace = state(project), Path.replace

    def locked(source, target):
        if target.name == "paper.pdf":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(ci.Problem, match="Nothing was changed, as .*paper.pdf"):
        building.reproduce(out=project)
    assert state(project) == before


@pytest.mark.parametrize(
    "file, text, message",
    [
        ("03_probe.ipynb", '{\n<<<<<<< HEAD\n"cells": []\n=======\n', "merge conflict"),
        ("03_probe.py", "# %%\n<<<<<<< HEAD\n", "merge conflict"),
        ("03_probe.ipynb", '{"cells": [', "cannot be read"),
    ],
)
def test_a_broken_notebook_is_named_in_one_line(file, text, message, project):
    (project / "notebooks" / file).write_text(text)
    with pytest.raises(ci.Problem, match=f"^[^\n]*{file} [^\n]*{message}[^\n]*$"):
        check_pair(project / "notebooks/03_probe.ipynb")


def test_asking_git_takes_no_lock(tmp_path):
    (tmp_path / "file").write_text("text")
    for command in ("init -q", "add file"):
        subprocess.run(["git", "-C", tmp_path, *command.split()], check=True)
    os.utime(tmp_path / "file", (1, 1))  # `git status` would now rewrite the index
    before = state(tmp_path)
    assert "file" in files.git(tmp_path, "status", "--porcelain") and state(tmp_path) == before


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("[enforce fail] can't allocate memory")]
)
def test_too_little_memory_is_one_line(error, monkeypatch, capsys):
    def fail(*_):
        raise error

    monkeypatch.setattr("ci_lib.photos.models.load_model", fail)
    assert main(["predict", "model", "images"]) == 1
    assert capsys.readouterr().err.startswith("error: There is too little memory.")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["full disk", "closed pipe"])
def test_predictions_that_are_cut_short_are_an_error(fault, tmp_path):
    command = [*CLI, "predict", MODEL, write_folder(tmp_path / "images")]
    options = {
        "stderr": subprocess.PIPE,
        "text": True,
        "env": os.environ | {"PYTHONUNBUFFERED": "1"},
    }
    if fault == "full disk":
        options["preexec_fn"] = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (900, 900))
        out = os.open(tmp_path / "names.csv", os.O_WRONLY | os.O_CREAT)
    else:
        unread, out = os.pipe()
        os.close(unread)
    done = subprocess.run(command, stdout=out, **options)
    os.close(out)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and line.startswith("error: The output is incomplete")


@pytest.mark.slow
@pytest.mark.parametrize("send", [os.killpg, os.kill], ids=["terminal", "parent only"])
def test_ctrl_c_in_a_notebook_stops_reproduce_with_one_line(send, tmp_path):
    code = f"open({str(tmp_path / 'started')!r}, 'w').close()\nimport time\ntime.sleep(100)"
    notebook = jupytext.reads(f'# %% tags=["parameters"]\nout = None\n# %%\n{code}', "py:percent")
    notebook.metadata.kernelspec = {"name": "python3", "language": "python", "display_name": ""}
    for first in ("01_data_and_method", "own_images"):  # alone, or side by side with others
        path = tmp_path / "notebooks" / f"{first}.ipynb"
        files.write_atomically(path, nbformat.writes(notebook).encode())
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    process = subprocess.Popen([*CLI, "reproduce", "--out", tmp_path], **options)
    wait_for((tmp_path / "started").exists)
    send(process.pid, signal.SIGINT)
    said = process.communicate(timeout=60)[1]
    assert len([line for line in said.splitlines() if not line.startswith("Running")]) == 1, said
    assert process.returncode == 130 and "\nStopped." in said
    assert not (tmp_path / "figures").exists()


def test_make_refuses_an_old_python_and_keeps_a_venv_made_with_it(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")

    def refusal():
        command = ["make", f"PYTHON={sys.executable}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode and "not Python 3.99 or later" in done.stderr
        return done.stderr

    assert "make PYTHON=python3.99" in refusal()
    assert not (tmp_path / ".venv").exists()

    (python := tmp_path / ".venv" / "bin" / "python").parent.mkdir(parents=True)
    python.write_text(script := f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    assert "Move or delete .venv" in refusal()
    assert python.read_text() == script
