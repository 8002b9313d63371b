"""The committed records, and everything that is drawn from them."""

import re
import shutil

import nbformat
import pandas as pd
import pytest
import typst
from scipy.stats import ttest_rel
from support import ROOT

import ci_lib as ci
from ci_lib.experiments import pipeline
from ci_lib.experiments.frames import manifest, read_folder, shipped_seeds
from ci_lib.experiments.keys import matcher
from ci_lib.report import tables
from ci_lib.report.notebook import Notebook
from ci_lib.report.parameters import resolve
from ci_lib.report.reproduce import reproduce

RESULTS = ROOT / "paper" / "results"
pytestmark = pytest.mark.usefixtures("no_training")


def test_every_reported_run_is_shipped_under_todays_settings():
    runs = Notebook("", resolve()).plan(all_scales=True)
    runs += ci.plan("small", 10, ["reliable", "unfaded"]) + ci.plan("paper", 10, "reliable")
    for run, record in zip(runs, ci.sweep(runs), strict=True):
        # Defaults are not in a key, so this is what notices when one is changed.
        assert matcher(run)(record.settings)
        for head, stored in zip(run.method.heads, record.heads.values(), strict=False):
            assert matcher(head)(stored.settings)
    named = ci.load_results().query("study in ['reproduction', 'reliable']")
    assert set(named.key) == {run.key for run in runs}


def test_every_study_is_complete():
    """Seeds 0 to n - 1 of every method on each of its holdouts, and all 66 pairs."""
    results = ci.load_results()
    for labels, rows in results.groupby(["study", "scale", "method", "holdout", "reading"]):
        assert set(rows.seed) == set(range(shipped_seeds(*labels[:3]))), labels
    assert set(results.study) == set(manifest())
    pairs = results.query("study == 'pairs'")
    assert pairs.groupby("method").holdout.nunique().tolist() == [66] * 4


@pytest.mark.slow
@pytest.mark.parametrize("method", ["standard", "mixed", "reliable"])
def test_a_shipped_network_opens_untrained_and_scores_as_recorded(method, monkeypatch):
    monkeypatch.setattr(pipeline, "train_backbone", None)
    (run,) = ci.plan("small", 1, method, "A", reading="1", heads=["own", "words"])
    opened, recorded = ci.tidy([ci.load_network(run).record]), ci.tidy(ci.sweep([run]))
    for column in ("accuracy", "seen_accuracy"):  # other hardware rounds a few images differently
        assert opened[column].tolist() == pytest.approx(recorded[column].tolist(), abs=0.03)


def test_records_come_from_committed_code_and_stay_small():
    for folder in (RESULTS, RESULTS / "float32", RESULTS / "repeats"):
        for record in read_folder(folder):
            assert re.fullmatch("[0-9a-f]{12}", record.provenance.commit)
    kept = [*RESULTS.rglob("*.json"), *RESULTS.glob("*/*.safetensors")]
    assert sum(path.stat().st_size for path in kept if path.parent.name != "weights") < 25e6
    assert sum(path.stat().st_size for path in RESULTS.glob("networks/*")) < 5e6


def test_one_hot_masters_seen_classes_only_and_mixed_labels_do_more():
    own = ci.load_results().query("study == 'reproduction' and head == 'own' and scale == 'small'")
    means = own.groupby(["method", "holdout"])[["accuracy", "validation_accuracy"]].mean()
    assert (means.loc["standard"].validation_accuracy >= 0.99).all()
    assert (means.loc["standard"].accuracy == 0).all()
    assert (means.loc["mixed"].accuracy > 0.05).all()


@pytest.mark.parametrize("holdout", "AB")
def test_a_claim_worked_out_another_way(holdout):
    probes = ci.load_results().query("study == 'reproduction' and head == 'probe'")
    probes = probes.query("scale == 'small' and holdout == @holdout")
    table = 100 * probes.pivot_table("accuracy", "seed", "method")
    low, high = ttest_rel(table.expanded, table.random).confidence_interval()
    claims = pd.read_csv(ROOT / "paper/generated/claims.csv", dtype=str)
    claim = claims.set_index(["Scale", "Number", "Holdout"]).loc["small", "6b", holdout]
    assert claim.Ours.replace("−", "-").endswith(f"[{low:.1f}, {high:.1f}]")
    assert claim.Published == {"A": "29.8", "B": "18.0"}[holdout]


def test_the_closest_readings_test_counts_every_shipped_run_and_no_seed_that_chose_it():
    runs = ci.load_results(RESULTS).query("study == 'closest' and 3 <= seed <= 12")
    runs = runs.query("head == 'probe' and method in ['standard', 'expanded', 'random']")
    probes = runs.groupby(["holdout", "method"])
    table = pd.read_csv(ROOT / "paper/generated/prediction.csv", index_col=[0, 1])
    assert len(table) == len(probes) == 6
    for (holdout, method), rows in probes:
        line = table.loc[holdout, f"{method.title()} probe"]
        assert line["Seeds"] == rows.seed.nunique() == 10
        assert float(line["Holdout %"].split()[0]) == pytest.approx(
            100 * rows.accuracy.mean(), abs=0.051
        )


def test_the_runs_that_were_trained_twice_would_give_the_same_verdict():
    again = ci.load_results(RESULTS / "repeats")
    first = ci.load_results().query("study == 'closest' and seed >= 3 and key not in @again.key")
    probes = pd.concat([first, again]).query("head == 'probe' and method in ['expanded', 'random']")
    ours = probes.groupby([probes.method.str.title() + " probe", "class_name"]).accuracy.mean()
    assert (ours - tables.published().droplevel("holdout")[ours.index]).abs().mean() > 0.1


def test_no_two_conclusions_share_a_name():
    """The later one would take the earlier one's place in the report."""
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("notebooks/*.py"))
    names = re.findall(r'nb\.conclude\(\s*"(\w+)"', source)
    assert len(set(names)) == len(names) == source.count("nb.conclude(")


@pytest.mark.slow
def test_the_readme_tables_figure_data_and_notebook_text_are_not_stale(tmp_path):
    """If this fails, run `make paper` and commit what changed."""

    def texts(folder):
        paths = [folder / "README.md", *folder.glob("paper/generated/*")]
        found = {path.name: path.read_text(encoding="utf-8") for path in paths}
        for path in sorted(folder.glob("notebooks/[0-9]*.ipynb"))[1:]:  # the others run networks
            outputs = [o for cell in nbformat.read(path, 4).cells for o in cell.get("outputs", [])]
            kinds = "text/markdown", "text/html"
            found[path.name] = [o.get("data", {}).get(kind) for o in outputs for kind in kinds]
        return found | {"figures": sorted(path.name for path in folder.glob("figures/fig*"))}

    shutil.copy(ROOT / "README.md", tmp_path)
    (tmp_path / "notebooks").mkdir()
    for guide in [*ROOT.glob("notebooks/[a-z]*.ipynb"), *ROOT.glob("notebooks/01*.ipynb")]:
        notebook = nbformat.read(guide, 4)  # their networks feed no table, so it is cut
        needed = [
            "save_figure" in c.source or "parameters" in c.metadata.get("tags", [])
            for c in notebook.cells
        ]
        del notebook.cells[len(needed) - needed[::-1].index(True) :]
        nbformat.write(notebook, tmp_path / "notebooks" / guide.name)
    assert "<!-- generated/headline.csv -->" in (tmp_path / "README.md").read_text(encoding="utf-8")
    assert texts(reproduce(out=tmp_path)) == texts(ROOT)


def test_the_pdf_is_not_stale():
    built = typst.compile(ROOT / "paper/paper.typ", root=ROOT, ignore_system_fonts=True)
    assert hash(built) == hash((ROOT / "paper/paper.pdf").read_bytes())
