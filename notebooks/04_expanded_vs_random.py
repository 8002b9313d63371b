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
# # 4. Expanded against random
#
# **Do false copies make a better embedding, and does their structure matter?** We train backbones
# on the expanded data of [notebook 1](01_data_and_method.ipynb), for four times as many epochs as
# in the paper's other experiments, and read each with the [probe](03_probe.ipynb). The control
# gets the same copies and the same epochs, with false labels drawn at random. If any label noise
# would do, the two will score alike.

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
from ci_lib import distortions, stats
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook, show_source
from ci_lib.report.tables import share

nb = open_notebook("04_expanded_vs_random", globals(), reading=reading)
runs = nb.results()
probes = runs.query("head == 'probe' and method != 'mixed'")
conditions = ["Standard probe", "Expanded probe", "Random probe"]
show_source(distortions.random_copies)

# %% [markdown]
# ## Three probes
#
# Each point or bar is the share of runs in a bin, with a 95% binomial interval. A better embedding
# moves the distribution to the right.

# %% jupyter={"source_hidden": true}
# Draw Figures 6 and 7.
for number, holdout in enumerate(ci.HOLDOUTS, 6):
    nb.save_figure(
        charts.histograms(probes, holdout, conditions),
        f"fig{number}_probes_holdout_{holdout.lower()}",
        f"The probe on holdout {holdout}, after ordinary training (bars), structured false copies "
        "(solid line) and random ones (dashed line).",
        probes[probes.holdout == holdout],
    )

# %% [markdown]
# ## Differences, seed by seed
#
# Runs of one seed start from the same weights. An interval that excludes zero says that a
# difference is more than the luck of the seeds. The last two columns check that it is not just a
# shift along the seen/unseen curve.

# %%
measures = {
    "Holdout": "accuracy",
    "Seen": "seen_accuracy",
    "Calibrated holdout": "calibrated_accuracy",
    "Curve area": "curve_area",
}
rows = {}
for holdout, part in probes.groupby("holdout"):
    for a, b in [("expanded", "standard"), ("expanded", "random"), ("random", "standard")]:
        rows[holdout, f"{a} − {b}"] = {
            title: stats.mean(
                stats.per_seed(part, column, method=a) - stats.per_seed(part, column, method=b)
            ).text()
            for title, column in measures.items()
        }
pd.DataFrame(rows).T.rename_axis(columns=f"Points; {tables.evidence(probes)}")

# %% jupyter={"source_hidden": true}
# Conclude.
compared = ci.compare(runs, "Standard probe", tables.CONDITIONS)
standard, structured, random = (share(compared.mean(name)) for name in conditions)
nb.conclude(
    "structure",
    "As the paper says, it matters that false copies follow the names. The probe names "
    f"{structured} of held-out images after structured copies, and {random} after random ones.",
    compared.signs("Expanded probe", "Random probe") == "++",
)
nb.conclude(
    "expansion",
    "But we do not reproduce the paper's main claim, that structured copies beat having no copies. "
    f"The standard probe already names {standard}, and the copies lower that on both holdouts, "
    "although they win back a little seen accuracy.",
    compared.signs("Expanded probe") == "--",
    0 < compared.mean("Expanded probe", True) - compared.mean("Standard probe", True) < 0.05,
)

# %% [markdown]
# Neither comparison with the standard probe isolates the copies, because that backbone trains for
# a quarter of the epochs. Expanded against random is the fair test of structure.
#
# ## The same backbones under another head
#
# The probe is only one way to read an embedding. Our `words` head regresses the words of the name
# on it, and is calibrated. So that like meets like, the probe is calibrated here too. If expansion
# simply made a better or a worse embedding, both heads would agree on which.

# %%
by_head = {
    head: ci.compare(runs.query("method != 'mixed'"), ("standard", head), calibrated=True)
    for head in ("probe", "words")
}
nb.save_table(pd.concat(each.table for each in by_head.values()), "heads")

# %% jupyter={"source_hidden": true}
# Draw Figure 10, and conclude.
figure, axes = plt.subplots(1, 2, figsize=(8, 2.8), sharey=True)
for ax, (head, each) in zip(axes, by_head.items(), strict=True):
    for x, holdout in enumerate(ci.HOLDOUTS):
        parts = [each.parts(f"{method} ({head})")[holdout] for method in ("standard", "expanded")]
        y = 100 * np.array([stats.per_seed(rows, "calibrated_accuracy") for rows in parts])
        seen = [100 * rows.calibrated_seen_accuracy.mean() for rows in parts]
        ax.plot(ends := [2 * x, 2 * x + 1], y, color="C0", alpha=0.3, lw=0.8, label="one seed")
        ax.plot(ends, y.mean(axis=1), "o-", color="black", lw=2, label="mean")
        ax.plot(ends, seen, "x", color="C1", label="mean on seen classes")
        ax.text(2 * x + 0.5, 4, f"Holdout {holdout}", ha="center")
    ax.set_xticks(range(4), ["no\ncopies", "false\ncopies"] * 2)
    ax.set(
        title=f"Read by the {head}{' head' * (head == 'words')}", xlim=(-0.4, 3.4), ylim=(0, 104)
    )
axes[0].set_ylabel("Holdout accuracy (%)")
figure.legend(handles=axes[0].lines[-3:], loc="outside upper center", ncols=3)
nb.save_figure(
    figure,
    "fig10_heads",
    "The same networks, read by two different last layers. Both are calibrated alike, and a line "
    "joins two runs that started from the same weights.",
    pd.concat(each.rows for each in by_head.values()).query("method != 'random'"),
)
before, after = (by_head["words"].mean(f"{name} (words)") for name in ("standard", "expanded"))
nb.conclude(
    "heads",
    "The answer changes with the last layer. When our words head reads the very same networks, "
    f"false copies raise holdout accuracy from {share(before)} to {share(after)}. That is still "
    "less than the standard probe names without them.",
    by_head["words"].signs("expanded (words)") == "++",
    after < by_head["probe"].mean("standard (probe)"),
)

# %% [markdown]
# ## Table I
#
# Accuracy in percent, with 95% intervals over seeds. The paper's Table I is the three probes; we
# add its one-hot and mixed results. Our averages are plain means of two equally large classes. The
# published averages for B are not quite the means of their classes, and seem to be pooled over an
# uneven test set.

# %%
table = tables.beside_published(nb.results(all_scales=True), list(tables.CONDITIONS))
nb.save_table(table, "table1")

# %% [markdown]
# [Notebook 5](05_embeddings.ipynb) looks inside the embeddings.
#
# **Try it.** Triple the rate of false copies. This trains one run, in a few minutes:
#
# ```python
# from functools import partial
#
# more = ci.Method("beta 0.6", partial(distortions.expanded, beta=0.6), length=4)
# ci.tidy(ci.sweep(ci.plan("small", seeds=1, methods=[more], holdouts=["B"])))
# ```
