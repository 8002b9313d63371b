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
# # 2. Mixed training
#
# **Do mixed labels make held-out classes recognisable, and how reliably?** We train the network of
# [notebook 1](01_data_and_method.ipynb) twice for each seed, from the same weights and in the same
# order: once on one-hot labels and once on mixed ones. The paper reports nothing at all for the
# first, and for the second an effect that swings widely between seeds and between classes.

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
import pandas as pd

import ci_lib as ci
from ci_lib import stats
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook
from ci_lib.report.tables import share

nb = open_notebook("02_mixed_training", globals(), reading=reading)
runs = nb.results("standard", "mixed")

# %% [markdown]
# ## One-hot against mixed
#
# Brackets hold 95% intervals over seeds. Seen accuracy is scored on images that are used for
# nothing else, and belongs beside every holdout accuracy: a network can always gain on held-out
# classes by guessing them more often, and the seen classes then pay for it.

# %%
tables.summary(runs, ["One-hot", "Mixed"], validation_accuracy="Validation %")

# %% jupyter={"source_hidden": true}
# Conclude.
one_hot, mixed = (tables.rows_of(runs, name) for name in ["One-hot", "Mixed"])
nb.conclude(
    "mixed",
    f"With one-hot labels, the network names {share(one_hot.accuracy.mean())} of held-out images. "
    f"Mixed labels raise that to {share(mixed.accuracy.mean())}, and cost little on the seen "
    f"classes, of which it still gets {share(mixed.seen_accuracy.mean())} right.",
    one_hot.accuracy.mean() < mixed.accuracy.mean(),
    one_hot.seen_accuracy.mean() - mixed.seen_accuracy.mean() < 0.03,
)

# %% [markdown]
# ## From run to run
#
# Each bar is the share of runs whose accuracy falls in its bin, with a 95% binomial interval. The
# legend gives the mean over seeds.

# %% jupyter={"source_hidden": true}
# Draw Figures 4 and 5, and conclude.
for number, holdout in enumerate(ci.HOLDOUTS, 4):
    nb.save_figure(
        charts.histograms(mixed, holdout, ["Mixed"]),
        f"fig{number}_mixed_holdout_{holdout.lower()}",
        f"How often mixed labels reach each accuracy on holdout {holdout}. Error bars are exact "
        "95% binomial intervals, and the legend gives means in percent.",
        mixed[mixed.holdout == holdout],
    )
per_run = mixed.groupby(["holdout", "seed"]).accuracy.mean()
nb.conclude(
    "luck",
    "How well mixed labels work is partly luck, as the paper also reports. Single runs name from "
    f"{share(per_run.min())} to {share(per_run.max())} of held-out images.",
    per_run.max() - per_run.min() > 0.25,
)

# %% [markdown]
# ## How much of the spread is batch norm?
#
# We deviate from the paper in one step. Batch norm's running statistics trail the weights, so a
# checkpoint can score badly for reasons that have nothing to do with its labels. We recompute
# them from the training images before scoring. Every run is also scored *stale*, as training left
# it, so the step's effect can be seen.

# %% jupyter={"source_hidden": true}
# Draw each run with and without the refresh.
both = runs.query("method == 'mixed' and head in ('own', 'own-stale')")
heads = ["own-stale", "own"]
figure, axes = plt.subplots(1, 2, figsize=(7, 3.4))
for name, part in both.groupby("class_name"):
    stale, fresh = (100 * stats.per_seed(part, head=head) for head in heads)
    axes[0].plot(stale, fresh, linestyle="", alpha=0.7, label=name, **charts.class_style(name))
for (holdout, part), marker in zip(both.groupby("holdout"), "x+", strict=True):
    stale, fresh = (100 * stats.per_seed(part, "seen_accuracy", head=head) for head in heads)
    axes[1].plot(stale, fresh, marker, color="0.2", label=f"holdout {holdout}")
for ax, title in zip(axes, ["Accuracy on the held-out class", "Seen accuracy"], strict=True):
    ax.axline((100, 100), slope=1, color="0.7", linewidth=0.8, zorder=0)
    ax.set(title=title, xlabel="Stale statistics (%)", ylabel="Refreshed statistics (%)")
figure.legend(loc="outside upper center", ncols=6, columnspacing=1, handletextpad=0.1)
caption = "Each run, scored with stale and with refreshed batch-norm statistics."
nb.save_figure(figure, "figS3_batch_norm_refresh", caption, both)

# %% [markdown]
# A point off the diagonal is a run that the refresh changed. If stale statistics caused the
# spread between seeds, the refreshed standard deviation (SD) below would be much the smaller.

# %%
rows = {}
for holdout, held_out in ci.HOLDOUTS.items():
    for name in held_out:
        for label, head in [("stale", "own-stale"), ("refreshed", "own")]:
            where = {"holdout": holdout, "class_name": name, "head": head}
            rows[holdout, name, label] = {
                "Holdout %": tables.percent(both, **where),
                "SD, points": stats.spread(stats.per_seed(both, **where)).text(),
                "Seen %": tables.percent(both, "seen_accuracy", **where),
            }
spreads = pd.DataFrame(rows).T.rename_axis(["Holdout", "Class", "Statistics"])
spreads.rename_axis(columns=tables.evidence(both))

# %% [markdown]
# Is the effect in the embedding or in the last layer? [Notebook 3](03_probe.ipynb) separates them.
#
# **Try it.** `nb.records("mixed")[0].heads` holds each head's `mistakes`. When a held-out image is
# misnamed, does the network keep its colour or its shape?
