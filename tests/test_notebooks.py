import os
import shutil
import subprocess
import sys
import zipfile

import jupytext
import nbformat
import papermill
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from support import ROOT, cli, numbers, wait_for, write_folder

import ci_lib as ci
from ci_lib.report.execution import check_pair
from ci_lib.report.parameters import SMOKE, default_scale, resolve
from ci_lib.report.reproduce import reproduce

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
QUICK = ROOT / "notebooks" / "02_mixed_training.ipynb"


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_pairs_are_in_sync_and_committed_with_clean_outputs(path):
    assert path.with_suffix(".py").exists()
    check_pair(path)
    assert list(papermill.inspect_notebook(path))[:4] == ["scale", "seeds", "results", "out"]
    code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code)
    outputs = [output for cell in code for output in cell.outputs]
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]


def test_a_pair_out_of_sync_is_refused(tmp_path):
    shutil.copy(QUICK, tmp_path)
    (tmp_path / f"{QUICK.stem}.py").write_text(QUICK.with_suffix(".py").read_text() + "edit = 1\n")
    with pytest.raises(ci.Problem, match="jupytext --sync"):
        check_pair(tmp_path / QUICK.name)


def test_the_wheel_retrains_and_runs_every_notebook_at_smoke(tmp_path, smoke_folder):
    site, work = tmp_path / "site", tmp_path / "my wörk"
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    shipped = site / "ci_lib" / "shipped"
    assert len(list(shipped.glob("paper/results/*.json"))) == len(
        list(ROOT.glob("paper/results/*.json"))
    )
    assert not list(shipped.rglob("weights"))

    before = files(site)
    shutil.copytree(smoke_folder, work / "results")  # --fresh must not use these
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    arguments = "reproduce", "--scale", "smoke", "--seeds", 1, "--fresh", "--out", work
    done = cli(*arguments, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert "8 of 8 runs are missing" in done.stderr and "4 of 12 runs" in done.stderr
    fresh = next(work.glob("results/fresh-*"))
    studies = {"reproduction", "reliable", "pairs", "ingredients", "controls", "limits"}
    assert set(ci.load_results(fresh).study) == studies
    weights = [{each["weights"] for each in numbers(f).values()} for f in (smoke_folder, fresh)]
    assert len(set.intersection(*weights)) == 8
    assert b'"commit":null' in next(fresh.glob("*.json")).read_bytes()  # the wheel's code ran
    for number in (*range(1, 9), *range(10, 15)):
        assert {path.suffix for path in work.glob(f"figures/fig{number}_*")} == {".png", ".pdf"}
    assert "smoke scale" in (work / "paper/generated/facts.csv").read_text()
    assert 'href="03_probe.html' in (work / "paper/html/02_mixed_training.html").read_text()
    assert (work / "paper/paper.pdf").read_bytes().startswith(b"%PDF")
    write_folder(tmp_path / "pictures")
    for command in ("fit pictures --size 16 --epochs 1 --out model", "predict model pictures"):
        done = cli(*command.split(), cwd=tmp_path, env=environment)
        assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 1 + 36
    assert files(site) == before
    assert resolve("smoke", out=work).out == work


def test_reproduce_gives_the_studies_no_more_seeds_than_are_shipped(tmp_path, monkeypatch, capsys):
    given = {}

    def note(path, parameters, log):
        given[path.stem[:2]] = parameters.get("seeds"), bool(parameters.get("results"))
        if path.stem == "10_cards":
            raise ci.Problem("enough")
        return nbformat.v4.new_notebook()

    monkeypatch.setattr("ci_lib.report.reproduce.run_notebook", note)
    monkeypatch.setattr("ci_lib.report.reproduce.sweep", lambda *_: None)
    monkeypatch.setattr("ci_lib.report.reproduce.render", lambda *_: "")
    for shipped, limits in [(False, (3, True)), (True, (None, False))]:
        with pytest.raises(ci.Problem, match="enough"):
            reproduce("small", 30, fresh=True, out=tmp_path, shipped_studies=shipped)
        assert (given["06"], given["09"]) == ((30, True), limits)
        assert ("--shipped-studies" in capsys.readouterr().err) != shipped


def test_a_failed_notebook_fails_the_command_and_leaves_earlier_figures_whole(tmp_path, folder):
    (tmp_path / "notebooks").mkdir()
    opening = (
        '# %% tags=["parameters"]\nscale = None\nseeds = None\nresults = None\nout = None\n# %%\n'
    )
    draws = (
        "import os; os.mkdir(out + '/figures'); open(out + '/figures/fig1.png', 'w').write('new')"
    )
    for path, code in zip(NOTEBOOKS, [draws, "1 / 0"], strict=False):
        notebook = jupytext.reads(opening + code, "py:percent")
        notebook.metadata["kernelspec"] = nbformat.read(path, 4).metadata.kernelspec
        nbformat.write(notebook, tmp_path / "notebooks" / path.name)
    (tmp_path / "figures").mkdir()
    (tmp_path / "figures/fig1.png").write_text(SMOKE)
    with pytest.raises(ci.Problem, match="02_mixed_training.ipynb failed with ZeroDivisionError"):
        reproduce("smoke", out=tmp_path, results=folder)
    assert files(tmp_path / "figures") == {tmp_path / "figures/fig1.png": SMOKE.encode()}


def plain_papermill(folder, *parameters):
    command = [sys.executable, "-m", "papermill", QUICK, "out.ipynb", "-p", "out", "here"]
    return subprocess.run([*command, *parameters], cwd=folder, capture_output=True, text=True)


def test_plain_papermill_from_any_folder(tmp_path):
    assert plain_papermill(tmp_path, "-p", "seeds", "1").returncode == 0
    drawn = (tmp_path / "here/paper/generated/fig4_mixed_holdout_a.csv").read_text()
    assert len(drawn.splitlines()) == 1 + 2


def test_a_misspelt_parameter_stops_the_notebook(tmp_path):
    done = plain_papermill(tmp_path, "-p", "seed", "3")
    assert done.returncode and "Unknown parameter 'seed'" in done.stderr
    assert not (tmp_path / "here").exists()


@pytest.mark.parametrize(
    "given", [{"seeds": "three"}, {"seeds": 2.5}, {"seeds": True}, {"scale": "Small"}, {"out": 3}]
)
def test_bad_parameters_are_named(given):
    with pytest.raises(ci.Problem, match=next(iter(given))):
        resolve(**given)


def test_smoke_figures_never_reach_the_real_ones(tmp_path):
    shutil.copytree(ROOT / "figures", tmp_path / "figures")
    assert resolve("smoke", out=tmp_path).out == tmp_path / "build" / "smoke"
    assert resolve("smoke").out == resolve("smoke", out=ROOT).out == ROOT / "build" / "smoke"


def test_only_a_capped_study_stops_at_the_shipped_seeds():
    def seeds(asked, **options):
        runs = resolve("paper", asked).beyond(["mixed"], "limits", holdouts="B", **options)
        assert {run.scale for run in runs} == {"small"}
        return len(runs)

    assert [seeds(None), seeds(2, capped=True), seeds(9, capped=True), seeds(9)] == [3, 2, 3, 9]


def test_figures_use_paper_scale_once_every_method_has_ten_seeds():
    ten = dict.fromkeys(ci.METHODS, 10)
    assert default_scale({"paper": ten}) == "paper"
    assert default_scale({"paper": ten | {"random": 3}}) == "small"


IN_A_KERNEL = """
import ci_lib as ci
from functools import partial
from ci_lib.distortions import mixed
def same_colour(a, b):
    return 0.5 * (a.split("-")[0] == b.split("-")[0])
mine = ci.Method("mine", partial(mixed, similarity=same_colour))
endless = ci.plan("smoke", 3, [mine], "A", epochs=10_000)[1:]
ci.sweep(ci.plan("smoke", 1, [mine]) + endless, {!r}, workers=2)
"""


def test_a_kernel_sweeps_its_own_function_and_an_interrupt_stops_the_workers(tmp_path):
    manager, client = start_new_kernel()
    try:
        client.execute(IN_A_KERNEL.format(str(tmp_path)))
        wait_for(lambda: numbers(tmp_path))
        family = psutil.Process(manager.provisioner.pid).children()
        workers = [child for child in family if "LokyProcess" in " ".join(child.cmdline())]
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=30)["content"]["ename"] == "KeyboardInterrupt"
        assert len(workers) == 2 and not psutil.wait_procs(workers, timeout=5)[1]
        assert set(ci.load_results(tmp_path).method) == {"mine"}
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
