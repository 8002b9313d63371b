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
# # 5. Inside the embedding
#
# **Is the embedding of a green circle "green" plus "circle"?** The paper explains the gain from
# [false copies](04_expanded_vs_random.ipynb) by a better factorised embedding, and shows t-SNE maps
# as evidence. We draw the same maps, and then measure the thing itself.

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
from sklearn.manifold import TSNE

import ci_lib as ci
from ci_lib import metrics, stats
from ci_lib.report import tables
from ci_lib.report.charts import class_style
from ci_lib.report.notebook import open_notebook, show_source

nb = open_notebook("05_embeddings", globals(), reading=reading)
runs = nb.results().query("head == 'probe'")

# %% [markdown]
# ## A measure of factorisation
#
# Let $\mu_c$ be the mean embedding of class $c$. Fit one vector $v_w$ per word, on the seen classes
# alone, so that $\mu_c \approx \bar\mu + \sum_{w \in c} v_w$. Then ask how well the same sums
# $\hat\mu_c$ predict the held-out classes:
#
# $$R^2 = 1 - \frac{\sum_{c \text{ held out}} \lVert \mu_c - \hat\mu_c \rVert^2}
# {\sum_{c \text{ held out}} \lVert \mu_c - \bar\mu \rVert^2}$$
#
# Here $\bar\mu$ is the mean of the seen classes. A score of 1 means that words add exactly.
# Held-out images are only scored by this; nothing is trained on it.

# %%
show_source(metrics.additive_fit)

# %% [markdown]
# ## The maps
#
# We map 25 images of each class, for the first seed on holdout B, whatever it looks like. A probe
# leaves the embedding as it is, so these are the embeddings that the two probes read.


# %% jupyter={"source_hidden": true}
# Draw Figure 8.
def draw_map(ax, method):
    run = next(each for each in nb.plan(method) if each.holdout_name == "B")
    (record,), (embeddings, labels) = nb.sweep([run]), nb.embeddings(run)
    each = min(25, np.bincount(labels).min())
    kept = np.concatenate([np.flatnonzero(labels == k)[:each] for k in range(len(record.classes))])
    points = TSNE(random_state=0).fit_transform(embeddings[kept])
    for k, (name, seen) in enumerate(zip(record.classes, record.seen, strict=True)):
        look = (
            {"ms": 6, "mew": 0.4, "mec": "white"} if seen else {"ms": 8, "mew": 1, "mfc": "white"}
        )
        label = name if seen else f"{name} (held out)"
        ax.plot(*points[labels[kept] == k].T, ls="", label=label, **look, **class_style(name))
    title = (
        f"{record.method.capitalize()}, seed {record.seed}: R² = {record.factorisation.score:.2f}"
    )
    ax.set(title=title, xticks=[], yticks=[], xlabel="t-SNE 1", ylabel="t-SNE 2")


def draw_scores(ax, part):
    for x, method in enumerate(ci.METHODS):
        scores = stats.per_seed(part, "factorisation", method=method)
        mean = stats.mean(scores)
        ax.plot(x + np.linspace(-0.25, 0.05, len(scores)), scores, ".", color="0.6", ms=3)
        ax.errorbar(x + 0.2, mean.value, mean.high - mean.value, fmt="D", color="black", ms=3)
    ax.set_xticks(range(len(ci.METHODS)), ci.METHODS, rotation=30)
    ax.set(title="All seeds", ylabel="Factorisation R²")


figure, axes = plt.subplots(1, 3, figsize=(9, 4.3), width_ratios=[3, 3, 1.6])
for ax, method in zip(axes, ["standard", "expanded"], strict=False):
    draw_map(ax, method)
on_b = runs.query("holdout == 'B'")
draw_scores(axes[2], on_b)
key = axes[0].get_legend_handles_labels()
figure.legend(*key, loc="outside upper center", ncols=4)
nb.save_figure(
    figure,
    "fig8_tsne_holdout_b",
    "Embeddings on holdout B. Filled markers are validation images, and hollow ones are held out. "
    "At the right, a dot is one seed, and a diamond is the mean with its 95% interval.",
    on_b,
)

# %% [markdown]
# t-SNE keeps neighbours but not distances or directions, so the maps can show that a held-out class
# has a cluster of its own, but not that words add.
#
# ## Against chance
#
# Shuffling the names of the seen classes shows what the measure gives when words mean nothing.

# %%
rows = {}
for (holdout, method), part in runs.groupby(["holdout", "method"]):
    score = stats.per_seed(part, "factorisation")
    standard = stats.per_seed(runs, "factorisation", holdout=holdout, method="standard")
    rows[holdout, method] = {
        "R²": stats.mean(score).text(3, times=1),
        "With shuffled names": stats.mean(stats.per_seed(part, "factorisation_shuffled")).text(
            3, 1
        ),
        "Minus standard": "" if method == "standard" else stats.mean(score - standard).text(3, 1),
    }
pd.DataFrame(rows).T.rename_axis(columns=tables.evidence(runs))

# %% jupyter={"source_hidden": true}
# Conclude.
nb.conclude(
    "factorisation",
    "The paper explains false copies by an embedding in which colour and shape are better "
    "separated. We find no sign of that. By our own, exploratory measure of how well words add, "
    "the ordinary network's embedding is the best of the four.",
    *(
        part.groupby("method").factorisation.mean().idxmax() == "standard"
        for _, part in runs.groupby("holdout")
    ),
)

# %% [markdown]
# [Notebook 6](06_claims.ipynb) gathers the verdicts.
#
# **Try it.** Replace `TSNE` by `sklearn.decomposition.PCA(2)`. A linear map keeps sums, so an
# additive embedding shows as a grid of parallelograms.
