import os
import shutil
import signal

import nbformat
import pytest
import torch
from hypothesis import settings
from support import ROOT

import ci_lib as ci
from ci_lib.report.site import build_site

os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # most tests need exactly repeatable numbers
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and waiting threads spin
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)
# A shell's background job ignores Ctrl-C, and the commands that we interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def smoke_folder(tmp_path_factory):
    """All of the smoke scale, trained by one worker. Tests only read it."""
    folder = tmp_path_factory.mktemp("smoke")
    ci.sweep(ci.plan("smoke"), folder, workers=1)
    return folder


@pytest.fixture
def folder(smoke_folder, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(smoke_folder, tmp_path / "records")


@pytest.fixture
def no_training(monkeypatch):
    """A shipped run whose key has drifted is then an error, and not hours of training."""
    monkeypatch.setenv("CI_LIB_NO_TRAINING", "1")


@pytest.fixture
def run():
    return ci.plan("smoke", 1, "mixed", "A")[0]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The site of the committed notebooks, which are not run again."""
    folder = tmp_path_factory.mktemp("site")
    notebooks = {path: nbformat.read(path, 4) for path in sorted(ROOT.glob("notebooks/*.ipynb"))}
    for name, content in build_site(notebooks, {}).items():
        (folder / name).write_bytes(content)
    return folder
