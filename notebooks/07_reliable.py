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
# # 7. A more reliable recipe
#
# **Can the same CNN name unseen combinations every time, and for less training?** This notebook
# goes past the paper. Its method, `reliable`, keeps the network and the flat names, uses no
# augmentation, and trains for as long as the one-hot network. It changes the targets, the
# optimiser, the scale of the colours and the last layer.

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
seeds = None  # how many; runs that have no record are trained
results = None  # a folder of records to use in place of the shipped ones
out = None  # the folder that receives figures/ and paper/

# %%
from dataclasses import replace
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import distortions, heads, model, stats, training
from ci_lib.names import word_table
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook, say, show_source

nb = open_notebook("07_reliable", scale=scale, seeds=seeds, results=results, out=out)
runs = nb.beyond(*ci.METHODS, "reliable", "unfaded")

# %% [markdown]
# ## Four changes
#
# **Targets that add.** A mixed label is zero for unrelated classes, so a network can match it only
# by recognising whole combinations. Let the target fall by one factor for each word that differs:
#
# $$\tilde y_i \propto \exp\left(-t \, |W_i \,\triangle\, W_j|\right).$$
#
# Its logarithm is a sum over words, so one feature for each word can match it exactly. Like the
# paper's labels, these use the names only through a similarity between classes.

# %%
show_source(distortions.additive_labels)
names = ci.SCALES["small"].data.names
targets = {"Mixed": ci.mixed_labels(names)[0], "Additive": ci.additive_labels(names)[0]}
pd.DataFrame(targets, names).astype(float).round(3).rename_axis(f"Target of a {names[0]}")

# %% [markdown]
# **Strong weight decay.** A detector of circles that serves every colour takes smaller weights
# than one for each colour, so decay favours it.

# %%
show_source(training.one_cycle)

# %% [markdown]
# **Faded colour.** Every image, in training and in testing, keeps a twentieth of its difference
# from grey. No class turns into another, and nothing is lost. But shapes become cheapest to find by
# brightness, which works for all colours at once. This builds in some knowledge that the paper does
# not use: that colour is one factor, and should not matter to the other.

# %%
show_source(model.fade)

# %% [markdown]
# **A head that reads words, calibrated.** It regresses the words of the name on the embedding,
# which uses them more directly than the paper does. Held-out scores then get the bias of
# [notebook 3](03_probe.ipynb), set on seen validation images.

# %%
show_source(heads.word_ridge)

# %% [markdown]
# ## Results
#
# **A and B are development holdouts**, and may flatter the recipe. We tried 13 variants on them,
# with a seed that is not used below, and fixed a first recipe: `unfaded`, which lacks the faded
# colour. It fell short on B. We then developed fading on B, on blue-circle with blue-rectangle, and
# on smaller grids of circles, crosses and triangles.
#
# Every condition gets the same calibration and the same seeds. Values are percentages, with 95%
# intervals over seeds.

# %%
ours = {
    "Unfaded": {"method": "unfaded", "head": "own"},
    "Reliable": {"method": "reliable", "head": "own"},
    "Reliable, trained layer": {"method": "reliable", "head": "classifier"},
    "Reliable, paper's probe": {"method": "reliable", "head": "probe"},
}
theirs = {name: tables.CONDITIONS[name] for name in ("Mixed", "Standard probe", "Expanded probe")}
word_head = {"One-hot, word head": {"method": "standard", "head": "words"}}
conditions = theirs | word_head | ours


def cost(**where):
    return stats.per_seed(runs, "train_images", **where).mean()


columns = {
    "calibrated_accuracy": "Calibrated holdout %",
    "calibrated_seen_accuracy": "Calibrated seen %",
    "curve_area": "Curve area %",
}
table = pd.DataFrame(
    {"Holdout": holdout, "Condition": name}
    | {title: tables.percent(runs, c, holdout=holdout, **where) for c, title in columns.items()}
    | {"Images shown": f"{cost(holdout=holdout, **where):,.0f}"}
    for holdout in ci.HOLDOUTS
    for name, where in conditions.items()
).set_index(["Holdout", "Condition"])
nb.save_table(table, "reliable")
table

# %%
shown = theirs | {name: ours[name] for name in ("Unfaded", "Reliable")}
held_out = [name for pair in ci.HOLDOUTS.values() for name in pair]
figure, axes = plt.subplots(1, 4, figsize=(8, 3.2), sharey=True)
for ax, name in zip(axes, held_out, strict=True):
    for x, where in enumerate(shown.values()):
        y = 100 * stats.per_seed(runs, "calibrated_accuracy", class_name=name, **where)
        ax.plot(x + np.linspace(-0.25, 0.25, len(y)), y, ls="", ms=4, **charts.class_style(name))
        ax.hlines(y.mean(), x - 0.35, x + 0.35, color="black", zorder=3)
    ax.set(title=name, ylim=(-3, 103))
    ax.set_xticks(range(len(shown)), shown, rotation=40, ha="right")
axes[0].set_ylabel("Calibrated holdout accuracy (%)")
drawn = runs.merge(pd.DataFrame(shown.values()))
nb.save_figure(figure, "fig10_reliable", drawn)

# %% [markdown]
# A marker is one seed, and a black line is the mean. Our goal was a mean of 97% on the held-out
# classes, at 98% on the seen ones, for at most a quarter of the expanded method's training.

# %%
findings = []
for holdout in ci.HOLDOUTS:
    mine, best = (shown[name] | {"holdout": holdout} for name in ("Reliable", "Expanded probe"))
    unseen, seen = (stats.per_seed(runs, c, **mine) for c in ("accuracy", "seen_accuracy"))
    gain = stats.mean(unseen - stats.per_seed(runs, "calibrated_accuracy", **best))
    share = cost(**mine) / cost(**best)
    met = unseen.mean() >= 0.97 and seen.mean() >= 0.98 and share <= 0.25
    findings.append(
        f"On {holdout}, the recipe scores {stats.mean(unseen).text(share=True)} on held-out "
        f"classes (worst seed {100 * unseen.min():.1f}) and {100 * seen.mean():.1f} on seen ones, "
        f"which {'meets' if met else 'misses'} our goal. It differs from the calibrated expanded "
        f"probe by {gain.text()} points, for {share:.0%} of its training. The first recipe, "
        f"without fading, scores {tables.percent(runs, holdout=holdout, **ours['Unfaded'])}."
    )
say("\n\n".join([f"At {nb.evidence(runs)}:", *findings]))
facts = {"evidence": nb.evidence(runs), "findings": " ".join(findings)}
nb.save_table(pd.DataFrame([facts]), "reliable_facts", index=False)

# %%
scores = (
    f"{row.iloc[0]} on {holdout} (seen {row.iloc[1].split()[0]})"
    for holdout, row in table.xs("Reliable", level="Condition").iterrows()
)
nb.save_text(
    f"\nOur own recipe, `reliable`, scores {' and '.join(scores)}, at {nb.evidence(runs)}. "
    "It was developed on those two holdouts.\n",
    "headline_reliable.md",
)

# %% [markdown]
# ## What this does not show
#
# The table separates the fading and the heads, but not the targets from the optimiser. And it
# covers 2 of the 66 pairs of classes that could be held out. Some are much harder: without
# blue-circle and blue-rectangle, "blue means triangle" fits the training images perfectly. Our red,
# green and blue are also equally bright, which suits fading; on cluttered photographs it can do
# harm, so `fit` drops it where that clearly helps the seen classes.
#
# **Try it.** `ci.tidy(ci.sweep(ci.plan("small", 1, "reliable", ["red-circle+red-triangle"])))`
# takes half a minute. Then use the recipe on [your own images](own_images.ipynb), or
# [play with it](playground.ipynb).


# %%
def word_sums(width, names):
    """A score for each word. A class scores the sum over its words."""
    table = torch.tensor(word_table(names)).float()
    add = nn.Linear(table.shape[1], len(names), bias=False)
    add.weight = nn.Parameter(table, requires_grad=False)
    return nn.Sequential(nn.Linear(width, table.shape[1]), add)


visprod = ci.Method("VisProd", classifier=word_sums, heads=(ci.Head("own", heads.own),))
variants = [
    "reliable",
    replace(ci.RELIABLE, name="one-hot targets", distortion=distortions.one_hot),
    replace(ci.RELIABLE, name="paper's optimiser", optimiser=training.adam),
    "unfaded",
    visprod,
    replace(visprod, name="VisProd, helped", optimiser=training.one_cycle, saturation=0.05),
]
HARD = "blue-circle+blue-rectangle"
parts = nb.beyond(*variants, holdouts=["B", HARD], study="ingredients")
