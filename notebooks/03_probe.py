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
# # 3. The probe
#
# **Do mixed labels change what the network sees, or only how its last layer reads it?** Take a
# network trained on one-hot labels and freeze everything up to the embedding. Then train a new
# linear layer on mixed labels. If this *probe* does about as well as
# [full mixed training](02_mixed_training.ipynb), ordinary training had already separated colour
# from shape, and the labels only put that to use.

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
reading = "literal"  # how the settings that the paper leaves open are chosen: see notebook 8

# %% jupyter={"source_hidden": true}
# Set up.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import ci_lib as ci
from ci_lib import heads, stats
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook, show_source
from ci_lib.report.tables import share

nb = open_notebook("03_probe", globals(), reading=reading)
records = nb.records("standard", "mixed", "expanded")
runs = ci.tidy(records)

# %% [markdown]
# The probe gets only the embeddings of the training images, computed once. It cannot change the
# backbone or its batch-norm statistics.

# %%
show_source(heads.probe)
tables.beside_published(runs, ["Mixed", "Standard probe"])

# %% [markdown]
# Values are percentages, with 95% intervals over seeds. The two methods share their seeds, so we
# can compare them seed by seed.

# %% jupyter={"source_hidden": true}
# Draw the two methods, seed by seed.
compared = [tables.rows_of(runs, name) for name in ("Mixed", "Standard probe")]
held_out = [name for pair in ci.HOLDOUTS.values() for name in pair]
figure, axes = plt.subplots(1, 4, figsize=(8, 2.9), sharey=True)
for ax, name in zip(axes, held_out, strict=True):
    pairs = 100 * np.array([stats.per_seed(rows, class_name=name) for rows in compared])
    ax.plot(pairs, alpha=0.35, linewidth=0.8, **charts.class_style(name))
    ax.plot(pairs.mean(axis=1), color="black", linewidth=2)
    ax.set(title=name, xlim=(-0.4, 1.4), ylim=(-3, 103))
    ax.set_xticks([0, 1], ["Mixed", "Standard\nprobe"])
axes[0].set_ylabel("Accuracy on the held-out class (%)")
caption = "Mixed training against the probe. A thin line is one seed; the black line is the mean."
nb.save_figure(figure, "figS4_probe_against_mixed", caption, pd.concat(compared))

# %% jupyter={"source_hidden": true}
# Conclude.
three = ci.compare(runs, "Mixed", dict(list(tables.CONDITIONS.items())[:3]))
seen = [three.mean(name, seen=True) for name in ("One-hot", "Standard probe")]
nb.conclude(
    "probe",
    "Only the last layer needs the soft labels. A probe on the ordinary network names "
    f"{share(three.mean('Standard probe'))} of held-out images, which on our reading is more "
    "than full mixed training does. "
    "This has a price that the paper does not report, since seen accuracy falls "
    f"from {share(seen[0])} to {share(seen[1])}.",
    three.signs("Standard probe") == "++",
    seen[1] < seen[0] - 0.02,
)

# %% [markdown]
# ## One accuracy hides a trade
#
# Add a bias to the scores of the held-out classes, and holdout accuracy rises as seen accuracy
# falls. Each head happens to sit somewhere on that curve, so two heads are best compared by their
# whole curves. The paper does not do this; work on compositional zero-shot learning usually does.

# %% jupyter={"source_hidden": true}
# Draw Figure 14.
inks = {
    "One-hot": ("0.6", "s"),
    "Mixed": ("#d95f02", "o"),
    "Standard probe": ("#5e3c99", "^"),
    "Expanded probe": ("#1b9e77", "D"),
}
figure, axes = plt.subplots(1, 2, figsize=(8, 3.7), sharey=True)
for ax, holdout in zip(axes, ci.HOLDOUTS, strict=True):
    for condition, (ink, marker) in inks.items():
        method, head = tables.CONDITIONS[condition]
        for record in (r for r in records if (r.method, r.holdout) == (method, holdout)):
            (curve,) = (each.curve for each in record.heads.values() if each.name == head)
            ax.plot(*100 * np.array([curve.seen, curve.holdout]), color=ink, alpha=0.3, lw=0.7)
        where = {"holdout": holdout, "method": method, "head": head}
        x, y = (100 * stats.per_seed(runs, c, **where) for c in ("seen_accuracy", "accuracy"))
        ax.plot(x, y, marker, color=ink, mec="w", mew=0.4, label=condition, zorder=3)
    ax.set(title=f"Holdout {holdout}", xlabel="Seen accuracy (%)")
axes[0].set_ylabel("Holdout accuracy (%)")
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
nb.save_figure(
    figure,
    "fig14_seen_unseen_curves",
    "The trade between seen and held-out accuracy, as a bias is added to the held-out classes. A "
    "line is one run, and its marker is where it sits with no bias.",
    pd.concat(tables.rows_of(runs, name) for name in inks),
)

# %% [markdown]
# The expanded probe is the subject of [the next notebook](04_expanded_vs_random.ipynb). Picking the
# best point of a line would use held-out images, as an oracle. The *calibrated* columns below use
# none: they add the bias at which held-out classes spoil 1% of the seen validation images.

# %%
tables.summary(
    runs,
    list(inks),
    calibrated_accuracy="Calibrated holdout %",
    calibrated_seen_accuracy="Calibrated seen %",
    harmonic_mean="Harmonic mean %, uncalibrated",
    curve_area="Curve area %",
)

# %% jupyter={"source_hidden": true}
# Conclude.
nb.conclude(
    "bias",
    "A bias is no substitute for soft labels. If we raise the ordinary network's held-out outputs "
    "until they cost a point of seen accuracy, it still names almost no held-out image.",
    tables.rows_of(runs, "One-hot").calibrated_accuracy.mean() < 0.02,
)

# %% [markdown]
# If the embedding sets the limit, a better embedding should raise it.
# [Notebook 4](04_expanded_vs_random.ipynb) tests the paper's way of making one.
#
# **Try it.** Every backbone gets a probe. Does probing a *mixed* backbone beat both columns above?
# `tables.percent(runs, method="mixed", head="probe", holdout="B")`
