# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 6. Which claims hold?
#
# Each claim of the paper becomes a statement that some quantity lies above or below a threshold.
# Where the paper says only "widely" or "comparable", the threshold is ours. One rule then decides:
#
# | Our 95% interval over seeds | Verdict |
# | --- | --- |
# | wholly on the claim's side | reproduced |
# | wholly on the other side | not reproduced |
# | across the threshold | undecided |
# | from fewer than 10 seeds | descriptive only |
#
# A verdict is about one *reading* of the paper, at one scale. The paper leaves settings open, and
# these verdicts are on [our literal reading](#Our-choices-and-deviations) of them, which may differ
# from the author's. [Notebook 11](11_readings.ipynb) shows how much other readings change.
#
# Rows 3b and 8 get no verdict. The first is a check of our own, and the others rest on our own
# measure of factorisation, so they are exploratory. The claims differ in weight, so we do not add
# the verdicts up.

# %%
# Where the project is missing, as on Colab, this installs it. Anywhere else it does nothing.
import importlib.util
import subprocess
import sys

REPOSITORY = ""  # written by `python -m ci_lib badges`
if not importlib.util.find_spec("ci_lib"):
    assert REPOSITORY, "Set REPOSITORY to the project's git address, or install it: see the README."
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", f"git+{REPOSITORY}"], check=True)
    importlib.invalidate_caches()

# %% tags=["parameters"]
scale = None  # "smoke", "small" or "paper"; None takes what is shipped
seeds = None  # draw seeds 0 to n - 1, training what is missing; None takes what is shipped
results = None  # a folder of records to use in place of the shipped ones
out = None  # a folder to receive figures/ and paper/; None only shows them here

# %%
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

import ci_lib as ci
from ci_lib import stats
from ci_lib.experiments.keys import describe
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook

nb = open_notebook("06_claims", globals())
records = nb.records(all_scales=True)
runs = ci.tidy(records)

# %% [markdown]
# ## The claims, as code
#
# A claim's quantity is a function of `of`, where `of("Mixed")` gives that condition's holdout
# accuracy for each seed. Subtracting two of them pairs the runs by seed. A run's holdout accuracy
# is the mean of its two classes, in claim 3 as well; single classes can vary more, as
# [notebook 2](02_mixed_training.ipynb) shows.


# %%
class Claim(NamedTuple):
    number: str
    text: str
    quantity: Callable
    side: str
    threshold: float
    estimate: Callable = stats.mean
    holdouts: str = "AB"
    exploratory: bool = False


def minus(a, b, column="accuracy"):
    return lambda of: of(a, column) - of(b, column)


def green_minus_blue(name):
    return lambda of: of(name, class_name="green-circle") - of(name, class_name="blue-triangle")


def rise(name):
    return minus(name, "One-hot", "factorisation")


# %%
# fmt: off
claims = [
    Claim("1a", "One-hot fails on the holdout", lambda of: of("One-hot"), "<", 0.005),
    Claim("1b", "One-hot masters validation",
          lambda of: of("One-hot", "validation_accuracy"), ">", 0.99),
    Claim("2", "Mixed labels beat a guess on held-out classes",
          lambda of: of("Mixed"), ">", 1 / 12),
    Claim("3a", "Mixed labels vary widely by seed (SD)",
          lambda of: of("Mixed"), ">", 0.1, stats.spread),
    Claim("3b", "Mixed labels vary widely without the batch-norm refresh (SD)",
          lambda of: of(("mixed", "own-stale")), ">", 0.1, stats.spread, exploratory=True),
    Claim("4a", "Green-circle is far above blue-triangle with mixed labels",
          green_minus_blue("Mixed"), ">", 0.2, holdouts="B"),
    Claim("4b", "Green-circle is far above blue-triangle with the standard probe",
          green_minus_blue("Standard probe"), ">", 0.2, holdouts="B"),
    Claim("5", "The standard probe is not far below mixed training",
          minus("Standard probe", "Mixed"), ">", -0.1),
    Claim("6a", "Structured expansion beats the standard probe",
          minus("Expanded probe", "Standard probe"), ">", 0),
    Claim("6b", "Structured expansion beats the random control",
          minus("Expanded probe", "Random probe"), ">", 0),
    Claim("7", "The random control is below the standard probe",
          minus("Random probe", "Standard probe"), "<", 0),
    Claim("8a", "Structured expansion raises factorisation",
          rise("Expanded probe"), ">", 0, exploratory=True),
    Claim("8b", "Random expansion lowers factorisation",
          rise("Random probe"), "<", 0, exploratory=True),
    Claim("8c", "Mixed labels move factorisation less than structured expansion does",
          lambda of: abs(rise("Mixed")(of)) - abs(rise("Expanded probe")(of)), "<", 0,
          exploratory=True),
]
# fmt: on

# %% [markdown]
# The same functions give the published value, when `of` looks in the paper's numbers instead. The
# paper gives no figure for the spread, and none for factorisation.


# %%
def published_value(claim, holdout):
    if claim.number == "1b":
        return "> 99"  # all that the paper says of validation

    def of(condition, column="accuracy", class_name=None):
        if column != "accuracy" or claim.estimate is stats.spread:
            return float("nan")
        if class_name:
            return tables.published()[holdout, condition, class_name]
        return tables.published_average(holdout, condition)

    value = claim.quantity(of)
    return "" if pd.isna(value) else f"{100 * value:.1f}".replace("-", "−")


def judge(claim, part):
    """Our value, its seeds and the verdict, from the runs of one scale and holdout."""

    def of(condition, column="accuracy", **where):
        return stats.per_seed(tables.rows_of(part, condition), column, **where)

    estimate = claim.estimate(claim.quantity(of))
    verdict = (
        "exploratory" if claim.exploratory else stats.verdict(estimate, claim.side, claim.threshold)
    )
    share = claim.number in ("1a", "1b", "2")  # an accuracy, whose interval ends at 0 and 100
    return {"Ours": estimate.text(share=share), "Seeds": estimate.seeds, "Verdict": verdict}


# %% [markdown]
# ## Verdicts
#
# Values are in percent or percentage points; factorisation is $R^2 \times 100$.

# %%
verdicts = pd.DataFrame(
    {"Reading": nb.reading, "Scale": name, "Number": claim.number, "Claim": claim.text}
    | {"Test": f"{claim.side} {100 * claim.threshold:.3g}".replace("-", "−"), "Holdout": holdout}
    | {"Published": published_value(claim, holdout)}
    | judge(claim, part[part.holdout == holdout])
    for name, part in runs.groupby("scale")
    for claim in claims
    for holdout in claim.holdouts
)
nb.save_table(verdicts, "claims", index=False)
index = ["Number", "Claim", "Test", "Holdout", "Published"]
verdicts.pivot(index=index, columns="Scale").swaplevel(axis=1)[list(verdicts.Scale.unique())]

# %%
findings = {}
for name in nb.parameters.scales:
    judged = verdicts[verdicts.Scale == name]
    findings[name] = f"On our literal reading, at {tables.evidence(runs[runs.scale == name])}, "
    failures = [
        f"that {text[0].lower()}{text[1:]} ({' and '.join(rows.Holdout)})"
        for text, rows in judged.query("Verdict == 'not reproduced'").groupby("Claim", sort=False)
    ]
    undecided = judged.query("Verdict == 'undecided'").Number.unique()
    if (judged.Verdict == "descriptive only").any():
        findings[name] += "there are too few seeds for verdicts."
        continue
    findings[name] += (
        f"we do not find {', nor '.join(failures)}." if failures else "no claim fails."
    )
    findings[name] += f" Undecided on a holdout: {', '.join(undecided)}." * bool(len(undecided))
    findings[name] += " The other claims that get a verdict hold."
nb.save_findings("verdicts", **findings)

# %% [markdown]
# The intervals cover the seeds (weights, order and false copies), not the one data set that all
# runs share, and they are not widened for the number of tests. Here is seen accuracy beside the
# holdout accuracies that the claims rest on.

# %%
summary = tables.summary(
    runs,
    list(tables.CONDITIONS),
    calibrated_accuracy="Calibrated holdout %",
    calibrated_seen_accuracy="Calibrated seen %",
    curve_area="Curve area %",
)
nb.save_table(summary, "summary")
summary

# %% [markdown]
# ## Our choices and deviations
#
# None was tuned towards the published numbers. The values are read from the settings of the runs.

# %%
small, paper = ci.SCALES["small"], ci.SCALES["paper"]
settings = describe(ci.plan("paper", 1, ["expanded"])[0])
data, adam, longer = paper.data, settings["method"]["optimiser"], ci.METHODS["expanded"].length
devices = Counter(record.provenance.device.upper() for record in records)
choices = {
    "Images": f"A seen class has {data.train} for training, {data.validation} for validation and "
    f"{data.test_seen} for scoring; a held-out class has {data.test_holdout}. One data set serves "
    "all seeds.",
    "Pictures": f"Background level {data.background} of 255; circumradius {data.radius[0]} to "
    f"{data.radius[1]} of 64 pixels; each channel's shade ±{data.shade} of 255; Gaussian noise of "
    f"SD {data.gaussian}; {data.salt_and_pepper:.0%} salt and pepper.",
    "Rectangles": f"Short side over long side from {data.aspect[0]} to {data.aspect[1]}. In an "
    "unrecorded trial on other seeds, one-hot validation accuracy was a little lower with 0.5 to 1 "
    "and with 0.4 to 0.8.",
    "Model": "Max pooling in blocks 1 and 2, average pooling in block 3. Nothing follows the 4 × 4 "
    "convolution.",
    "Training": f"Batches of {settings['batch']}. The learning rate is multiplied by "
    f"{adam['factor']} when training loss stalls for over {adam['patience']} epochs.",
    "False copies": "Drawn once a run. The control relabels the same copies, never with the true "
    "or a held-out class, and trains for as long.",
    "Probe": "The same optimiser, on clean images, with batch-norm statistics frozen.",
    "Deviation: batch norm": "Running statistics are recomputed on the training images before "
    "scoring. Records keep the scores without this too.",
    "Deviation: precision": f"The backbone computes in {' or '.join(sorted(set(runs.precision)))}; "
    "weights and loss are float32.",
    "Hardware": f"Runs by device: {', '.join(f'{n} on {on}' for on, n in devices.items())}.",
    "Deviation: small scale": f"{small.data.size} pixels and {small.epochs} epochs "
    f"({small.epochs * longer} with false copies), where paper scale has {data.size} and "
    f"{paper.epochs} ({paper.epochs * longer}).",
}
choices = pd.Series(choices, name="Our choice").rename_axis("Setting").to_frame()
nb.save_table(choices, "choices")
choices

# %% [markdown]
# ## In short
#
# Each condition's holdout accuracy, with its seen accuracy and the published value. The manuscript
# and the README take their numbers from the tables that this notebook saves.

# %%
headline, means = {}, []
for name in nb.parameters.scales:
    for condition in tables.CONDITIONS:
        rows = tables.rows_of(runs[runs.scale == name], condition)
        row = headline[f"{condition}, {ci.SCALES[name].data.size} px"] = {
            "Seeds": rows.seed.nunique()
        }
        for holdout, part in rows.groupby("holdout"):
            mean = {title: f"{100 * part[c].mean():.1f}" for c, title in tables.COLUMNS.items()}
            means.append({"Scale": name, "Condition": condition, "Holdout": holdout} | mean)
            row[holdout], row[f"{holdout}, seen"] = tables.percent(part), mean["Seen %"]
            row[f"{holdout}, published"] = (
                f"{100 * tables.published_average(holdout, condition):.1f}"
            )
facts = {name: tables.evidence(runs[runs.scale == name]) for name in nb.parameters.scales}
nb.save_table(pd.Series(facts, name="evidence").rename_axis("scale").to_frame(), "facts")
nb.save_table(pd.DataFrame(means), "means", index=False)
headline = pd.DataFrame(headline).T.rename_axis("Holdout accuracy, % [95% interval]")
nb.save_table(headline, "headline")
headline

# %% [markdown]
# **Check it.** `python -m ci_lib verify` retrains three runs picked at random and compares them
# with their records. [Notebook 7](07_reliable.ipynb) goes past the paper.
