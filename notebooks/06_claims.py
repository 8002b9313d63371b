# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#       jupytext_version: 1.19.8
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
# from the author's. [Notebook 8](08_controls.ipynb) shows how much other readings change.
#
# Rows 3b and 8 get no verdict. The first is a check of our own, and the others rest on our own
# measure of factorisation, so they are exploratory. The claims differ in weight, so we do not add
# the verdicts up.

# %% jupyter={"source_hidden": true}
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

# %% jupyter={"source_hidden": true}
# Set up.
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ci_lib as ci
from ci_lib import stats
from ci_lib.experiments.keys import describe
from ci_lib.report import tables
from ci_lib.report.charts import class_style, show_images
from ci_lib.report.notebook import open_notebook
from ci_lib.report.tables import share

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

# %% jupyter={"source_hidden": true}
# Judge every claim.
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

# %% jupyter={"source_hidden": true}
# Conclude.
main = runs[runs.scale == nb.parameters.scale]
judged = verdicts[verdicts.Scale == nb.parameters.scale].set_index("Number").Verdict
nb.conclude(
    "blue_triangle",
    "One detail does not carry over to our literal reading. In the paper, blue-triangle is far "
    "harder than green-circle. At its scale, our probe finds the two about equally easy, and with "
    "mixed labels we cannot tell.",
    judged["4b"] == "not reproduced",
    judged["4a"] == "undecided",
)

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

# %% [markdown]
# ## Our choices and deviations
#
# None was tuned towards the published numbers. The values are read from the settings of the runs.

# %% jupyter={"source_hidden": true}
# List the choices.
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

# %% [markdown]
# ## In short
#
# The report, the README and the site's front page take their tables and figures from here.

# %% jupyter={"source_hidden": true}
# Draw Figure 9, and save the main table.
five = ci.compare(main, "One-hot", tables.CONDITIONS)
figure, axes = plt.subplots(1, 2, figsize=(8, 2.6), sharey=True)
for ax, holdout in zip(axes, ci.HOLDOUTS, strict=True):
    five.draw(ax, holdout)
    theirs = [100 * tables.published_average(holdout, name) for name in tables.CONDITIONS]
    ax.plot(theirs, range(5), "D", ms=7, mfc="none", mec="C3", mew=1.3, label="published mean")
    ax.set(title=f"Holdout {holdout}", xlabel="Holdout accuracy (%)")
figure.legend(handles=axes[0].lines[-4:], loc="outside upper center", ncols=4)
caption = "The paper's five conditions, in our runs and as published."
nb.save_figure(figure, "fig9_reproduction", caption, five.rows)

facts = {name: tables.evidence(runs[runs.scale == name]) for name in nb.parameters.scales}
nb.save_table(pd.Series(facts, name="evidence").rename_axis("scale").to_frame(), "facts")
headline = {name: {} for name in tables.CONDITIONS}
for name, row in headline.items():
    for holdout, rows in five.parts(name).items():
        row[f"Holdout {holdout}"] = tables.percent(rows)
        row[f"Seen {holdout}"] = f"{100 * rows.seen_accuracy.mean():.1f}"
        row[f"Published {holdout}"] = f"{100 * tables.published_average(holdout, name):.1f}"
nb.save_table(pd.DataFrame(headline).T.rename_axis("Method"), "headline")

# %% jupyter={"source_hidden": true}
# Conclude.
nb.conclude(
    "scope",
    f"Accuracy in percent, with 95% intervals, at {tables.evidence(main)}, on our reading of the "
    "settings that the paper leaves open.",
)
nb.conclude(
    "short_labels",
    "The basic effect is real: softer labels take accuracy on unseen combinations from "
    f"{share(five.mean('One-hot'))} to {share(five.mean('Mixed'))}, and with our settings, "
    "retraining only the last layer does even better.",
    five.signs("Mixed") == five.signs("Standard probe", "Mixed") == "++",
)
nb.conclude(
    "short_copies",
    "The paper's stronger claim, that falsely labelled copies of images help further, does not "
    "hold in our main runs on its shapes.",
    five.signs("Expanded probe", "Standard probe") == "--",
)

# %% jupyter={"source_hidden": true}
# Draw the opening picture.
figure = plt.figure(figsize=(9, 3.3))
task, trick, result = figure.subfigures(1, 3, width_ratios=[2, 3.2, 3.4], wspace=0.05)
shapes = ci.Shapes(radius=(20, 24), salt_and_pepper=0)
for ax, name in zip(task.subplots(4, 3).flat, shapes.names, strict=True):
    unseen = name in ci.HOLDOUTS["A"]
    show_images(ax, shapes.draw(name, 1))
    ax.images[0].set_alpha(0.3 if unseen else 1)
    ax.text(32, 32, "never\nseen" * unseen, ha="center", va="center", weight="bold", size=8)
task.suptitle("The task\nName combinations that\nwere left out of training", size=9.5)

labels = pd.DataFrame(ci.mixed_labels(shapes.names).numpy(), shapes.names, shapes.names)
soft = labels.loc["red-triangle"].loc[lambda row: row > 0].sort_values()
ticks = [n.replace("-", " ") + "\n(never seen)" * (n in ci.HOLDOUTS["A"]) for n in soft.index]
panels = {"Usual label": 1.0 * (soft.index == "red-triangle"), "Mixed label": soft}
for ax, (title, values) in zip(trick.subplots(1, 2, sharey=True), panels.items(), strict=True):
    bars = ax.barh(ticks, values, color=[class_style(name)["color"] for name in soft.index])
    ax.bar_label(bars, [f"{each:.0%}" for each in values], padding=2, size=8)
    ax.set(title=title, xlim=(0, 1.45), xticks=[])
    ax.spines["bottom"].set_visible(False)
trick.suptitle(
    "The trick\nShare a red triangle's label with\nthe classes that have similar names", size=9.5
)

ax, place = result.subplots(), np.arange(4)
plain = [
    "Usual labels",
    "Mixed labels",
    "Mixed, in the\nlast layer only",
    "The same, after\nfalse copies",
]
for shift, seen, ink in [(-0.17, False, "C0"), (0.2, True, "0.8")]:
    values = [five.mean(name, seen) for name in list(tables.CONDITIONS)[:4]]
    bars = ax.barh(place + shift, values, 0.34, color=ink, label="seen" if seen else "never seen")
    ax.bar_label(bars, map(share, values), padding=2, size=8)
ax.set(xlim=(0, 1.25), xticks=[], ylim=(3.6, -0.6))
ax.set_yticks(place, plain)
ax.spines["bottom"].set_visible(False)
result.legend(loc="outside lower right", ncols=2)
result.suptitle("What we find\nThe share of images that a small\nnetwork names correctly", size=9.5)
nb.save_figure(
    figure,
    "overview",
    "A network that never sees a red circle can still learn to name one, if red triangles and blue "
    "circles lend it a little of their labels. The bars are means over the paper's two holdouts.",
    five.rows.query("method != 'random'"),
)

# %% jupyter={"source_hidden": true}
# Save what the runs call each class, for the site's front page.
predictions = []
for holdout, held_out in ci.HOLDOUTS.items():
    for title, (method, head) in tables.CONDITIONS.items():
        wanted = nb.parameters.scale, holdout, method
        chosen = [each for each in records if (each.scale, each.holdout, each.method) == wanted]
        names, counts = chosen[0].classes, np.zeros([len(chosen[0].classes)] * 2)
        for each in (h for record in chosen for h in record.heads.values() if h.name == head):
            counts += np.diag(each.correct)
            for true, told, count in each.mistakes:
                counts[true, told] += count
        shares = counts / counts.sum(axis=1, keepdims=True)
        for name, right, wrong in zip(
            names, shares.diagonal(), shares * (1 - np.eye(len(names))), strict=True
        ):
            predictions.append(
                {"holdout": f"{holdout}: {', '.join(held_out)}", "method": title, "name": name}
                | {"held_out": name in held_out, "ink": class_style(name)["color"], "right": right}
                | {"mistake": names[wrong.argmax()], "mistaken": wrong.max()}
                | {"evidence": facts[nb.parameters.scale]}
            )
_ = nb.save_table(pd.DataFrame(predictions).round(4), "predictions", index=False)

# %% [markdown]
# **Check it.** `python -m ci_lib verify` retrains three runs picked at random and compares them
# with their records. [Notebook 7](07_reliable.ipynb) goes past the paper.
