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
from ci_lib.report.notebook import UNCONFIRMED, Notebook
from ci_lib.report.parameters import SMOKE, resolve
from ci_lib.report.reproduce import reproduce
from ci_lib.report.sources import check_pair

NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))
QUICK = ROOT / "notebooks" / "02_mixed_training.ipynb"


def files(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.read_bytes() for path in paths}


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


@pytest.mark.slow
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
    (work / "notebooks").mkdir(parents=True)
    for path in shipped.glob("notebooks/*.ipynb"):  # every cell can run twice
        notebook = nbformat.read(path, 4)
        cells, notebook.cells = notebook.cells, []
        for cell in cells:
            again = cell.cell_type == "code" and not cell.metadata.get("tags")
            notebook.cells += [cell, nbformat.v4.new_code_cell(cell.source)] if again else [cell]
        nbformat.write(notebook, work / "notebooks" / path.name)
    shutil.copytree(smoke_folder, work / "results")  # --fresh must not use these
    environment = os.environ | {"PYTHONPATH": str(site)}
    arguments = "reproduce", "--scale", "smoke", "--seeds", 1, "--fresh", "--out", work
    done = cli(*arguments, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert "8 of 8 runs are missing" in done.stderr
    fresh = next(work.glob("results/fresh-*"))
    studies = {"reproduction", "reliable", "pairs", "ingredients", "controls", "limits"}
    studies |= {"readings", "closest", "expansion"}
    assert set(ci.load_results(fresh).study) == studies
    weights = [{each["weights"] for each in numbers(f).values()} for f in (smoke_folder, fresh)]
    assert len(set.intersection(*weights)) == 8
    assert b'"commit":null' in next(fresh.glob("*.json")).read_bytes()  # the wheel's code ran
    for number in range(1, 22):
        assert {path.suffix for path in work.glob(f"figures/fig{number}_*")} == {".png", ".pdf"}
    assert "smoke scale" in (work / "paper/generated/facts.csv").read_text()
    assert 'href="03_probe.html' in (work / "paper/html/02_mixed_training.html").read_text()
    assert "Your own images" in (work / "paper/html/own-images.html").read_text()
    assert (work / "paper/generated/expansion.txt").read_text().startswith(UNCONFIRMED)
    assert (work / "paper/paper.pdf").read_bytes().startswith(b"%PDF")
    write_folder(tmp_path / "pictures")
    for command in ("fit pictures --size 16 --epochs 1 --out model", "predict model pictures"):
        done = cli(*command.split(), cwd=tmp_path, env=environment)
        assert done.returncode == 0, done.stderr
    assert len(done.stdout.splitlines()) == 1 + 36
    assert files(site) == before
    assert resolve("smoke", out=work).out == work


@pytest.mark.parametrize(
    "options, shipped",
    [({}, True), ({"fresh": True}, False), ({"fresh": True, "shipped_studies": True}, True)],
)
def test_reproduce_retrains_the_studies_only_if_asked(options, shipped, tmp_path, monkeypatch):
    def note(path, parameters, log):
        raise ci.Problem(f"{parameters['seeds']} {parameters['shipped_studies']}")

    monkeypatch.setattr("ci_lib.report.execution.run_notebook", note)
    monkeypatch.setattr("ci_lib.report.reproduce.sweep", lambda *_: None)
    with pytest.raises(ci.Problem, match=f"^30 {shipped}$"):
        reproduce("small", 30, out=tmp_path, **options)


@pytest.mark.slow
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


def plain_papermill(folder, *parameters, notebook=QUICK):
    command = [sys.executable, "-m", "papermill", notebook, "out.ipynb", *map(str, parameters)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.slow
def test_plain_papermill_from_any_folder_writes_figures_only_where_it_is_told(tmp_path):
    shipped = files(ROOT / "figures") | files(ROOT / "paper" / "generated")
    assert plain_papermill(tmp_path, "-p", "seeds", 1).returncode == 0
    assert files(ROOT / "figures") | files(ROOT / "paper" / "generated") == shipped
    assert plain_papermill(tmp_path, "-p", "seeds", 1, "-p", "out", "here").returncode == 0
    drawn = (tmp_path / "here/paper/generated/fig4_mixed_holdout_a.csv").read_text()
    assert len(drawn.splitlines()) == 1 + 2


@pytest.mark.slow
def test_the_tutorial_only_reads_a_users_folder_and_keeps_the_model(tmp_path):
    before = files(write_folder(tmp_path / "mine"))
    given = "-p scale smoke -p folder mine -p holdout red-cross -p out here".split()  # noqa: SIM905
    done = plain_papermill(tmp_path, *given, notebook=ROOT / "notebooks/own_images.ipynb")
    assert done.returncode == 0 and files(tmp_path / "mine") == before
    assert ci.load_model(tmp_path / "here/models/mine-1").description.unseen == ["red-cross"]
    assert "Confusion matrix" in (tmp_path / "out.ipynb").read_text()


@pytest.mark.slow
def test_a_misspelt_parameter_stops_the_notebook(tmp_path):
    done = plain_papermill(tmp_path, "-p", "seed", "3", "-p", "out", "here")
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
    assert resolve("smoke", out=ROOT).out == ROOT / "build" / "smoke"


@pytest.mark.parametrize("seeds, expected", [(None, [18, 3]), (2, [2, 2]), (30, [30, 30])])
def test_seeds_means_the_same_for_the_papers_experiments_and_for_a_study(seeds, expected):
    nb = Notebook("", resolve("paper", seeds))
    runs = nb.plan("mixed"), nb.plan_study("limits", ["mixed"])
    assert [len(each) // 2 for each in runs] == expected


def test_a_conclusion_that_fails_stops_the_shipped_report_and_is_marked_in_any_other(tmp_path):
    shipped, other = (Notebook("", resolve(seeds=n, out=tmp_path)) for n in (None, 3))
    shipped.conclude("claim", "It holds.", True, 2 > 1)
    with pytest.raises(ci.Problem, match="'claim' fails its check 2: It is new"):
        shipped.conclude("claim", "It is new.", True, False)
    assert (saved := tmp_path / "paper/generated/claim.txt").read_text() == "It holds.\n"
    other.conclude("claim", "It holds.", False)
    assert saved.read_text() == f"{UNCONFIRMED}It holds.\n"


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


@pytest.mark.slow
def test_a_kernel_sweeps_its_own_function_and_an_interrupt_stops_the_workers(tmp_path):
    manager, client = start_new_kernel()
    try:
        client.execute(IN_A_KERNEL.format(str(tmp_path)))
        wait_for(lambda: numbers(tmp_path))
        family = psutil.Process(manager.provisioner.pid).children()
        workers = [child for child in family if "LokyProcess" in " ".join(child.cmdline())]
        manager.interrupt_kernel()
        while (reply := client.get_shell_msg(timeout=30))["msg_type"] != "execute_reply":
            pass  # a kernel that starts slowly is greeted several times, and answers each
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert len(workers) == 2 and not psutil.wait_procs(workers, timeout=5)[1]
        assert set(ci.load_results(tmp_path).method) == {"mine"}
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
