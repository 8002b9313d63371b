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
# # 10. Real photographs
#
# **Does the effect survive outside synthetic shapes?** The paper leaves that open. We test it on
# [Tom White's photographs of SET cards](https://github.com/tomwhite/set-game) (Apache-2.0). Each
# card has a number, a colour, a shading and a shape, as in `2-red-striped-ovals`.
#
# The photographs are not part of this project, and this notebook does not need them: it draws from
# records, which are keyed by a digest of the files. To retrain, fetch them and name their folder:
#
# ```sh
# git clone https://github.com/tomwhite/set-game
# git -C set-game checkout bd047ece2f07e483f39fa41ba1170d9afd9a768c
# papermill notebooks/10_cards.ipynb mine.ipynb -p cards set-game/data/train-v2/labelled \
#     -p results my-runs -p seeds 3 -p out mine
# ```
#
# We use every third file, 4,401 in all. Retraining takes about half an hour on two cores.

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
cards = None  # the folder of photographs; without it, the shipped records are drawn

# %%
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import ci_lib as ci
from ci_lib import stats
from ci_lib.photos import light
from ci_lib.photos.cards import FACTORS, Cards
from ci_lib.report import contrasts, tables
from ci_lib.report.notebook import open_notebook, show_source

nb = open_notebook("10_cards", scale=scale, seeds=seeds, results=results, out=out, cards=cards)
if cards is None:  # nothing can be trained
    nb = nb.on_shipped_records()

# %% [markdown]
# ## Two tasks, on two shoots
#
# Keeping only colour and shape gives **9 classes**, like the paper's task; each is held out once.
# All four words give **81 classes**, of which we hold out a third: numbering the words of each
# factor, those whose numbers add up to one more than a multiple of three. Images are scaled whole
# to the `small` scale's size, and train for its epochs.
#
# Each class of the 81 seems to be one physical card, often photographed seconds apart, so a random
# split would flatter seen accuracy. But the files form two groups, with different light. Those
# named by date train and calibrate. **All scores, seen and held out, are on the files named
# `DSC_*`.**

# %%
size = nb.study_scale.data.size
nine = Cards(ci.grid(FACTORS[1], FACTORS[3]), size, folder=cards or "")
all_81 = replace(nine, names=ci.grid(*FACTORS))
places = product(range(3), repeat=4)
a_third = [name for name, each in zip(all_81.names, places, strict=True) if sum(each) % 3 == 1]

# %% [markdown]
# Validation images from the training shoot make a model look surer than it is. In a trial, the
# calibration that they set cost a tenth or more of seen accuracy on the other shoot. So for every
# method, and in `fit`, validation images are first shown under slightly different light.

# %%
show_source(light.with_validation_relit)

# %% [markdown]
# **Development.** We chose that change, and `fit`'s settings, on two holdouts fixed beforehand:
# red-oval with green-diamond, and the 27 cards whose numbers add up to a multiple of three. Those
# trials were scored on the `DSC_*` files too, with another seed. The two classes are starred below;
# the 27 cards held out here are other ones.

# %%
papers = [replace(method, heads=method.heads[:2]) for method in ci.METHODS.values()]
methods = *papers, "reliable", "unfaded"
few = nb.beyond(*methods, study="cards", data=nine, holdouts=nine.names)
many = nb.beyond(*methods, study="cards", data=all_81, holdouts=[a_third])

# %% [markdown]
# ## Results
#
# Our recipe comes faded and unfaded. As `fit` does, we take the faded one unless the other is
# better on validation by more than 1%, which looks at no held-out image. A seed's score on the 9
# classes is the mean of its nine runs.


# %%
def with_choice(runs):
    ours = runs.query("head == 'own' and method in ['reliable', 'unfaded']")
    validation = ours.pivot_table("validation_accuracy", ["holdout", "seed"], "method")
    best = (validation - pd.Series({"reliable": 0, "unfaded": 0.01})).idxmax(axis=1)
    chosen = ours.merge(best.rename("method").reset_index()).assign(method="chosen")
    return pd.concat([runs, chosen])


conditions = {name: tuple(where.values()) for name, where in tables.CONDITIONS.items()} | {
    "Ours, faded": ("reliable", "own"),
    "Ours, unfaded": ("unfaded", "own"),
    "Ours, as validation chooses": ("chosen", "own"),
}
wanted = pd.DataFrame(conditions.values(), columns=["method", "head"])
few, many = (with_choice(runs).merge(wanted) for runs in (few, many.assign(holdout="27 of 81")))
tasks = {"9 classes": few, "81 classes": many}


def estimate(runs, name, column):
    by_seed = runs[runs.method == conditions[name][0]]
    by_seed = by_seed[by_seed["head"] == conditions[name][1]].groupby("seed")[column].mean()
    return stats.mean(by_seed)


table = pd.DataFrame(
    {"Task": task, "Condition": name}
    | {title: estimate(runs, name, c).text(share=True) for c, title in contrasts.COLUMNS.items()}
    for task, runs in tasks.items()
    for name in conditions
).set_index(["Task", "Condition"])
nb.save_table(table, "cards")
table

# %%
shown = few.groupby(["method", "head", "class_name"]).accuracy.mean().unstack()
shown = 100 * shown.loc[list(conditions.values())].set_axis(list(conditions))
shown = shown.rename(columns=lambda name: name + " *" * (name in ("red-oval", "green-diamond")))
figure, axes = plt.subplots(1, 3, figsize=(8, 3.6), sharey=True, width_ratios=[9, 1.1, 2.2])
summary = {
    (task, column): [100 * estimate(runs, name, column).value for name in conditions]
    for task, runs in tasks.items()
    for column in ("accuracy", "seen_accuracy")
}
panels = {
    "9 classes, each held out once": shown,
    "": pd.DataFrame({"seen": summary["9 classes", "seen_accuracy"]}, conditions),
    "81 classes": pd.DataFrame(
        {"27 held out": summary["81 classes", "accuracy"]}
        | {"seen": summary["81 classes", "seen_accuracy"]},
        conditions,
    ),
}
for ax, (title, panel) in zip(axes, panels.items(), strict=True):
    sns.heatmap(panel, vmin=0, vmax=100, cmap="viridis", annot=True, fmt=".0f", cbar=False, ax=ax)
    ax.set(title=title, xlabel="")
    ax.set_xticklabels(panel.columns, rotation=40, ha="right")
nb.save_figure(figure, "fig14_cards", pd.concat([few, many]), "accuracy, %; * development class")


# %%
def score(task, name):
    unseen, seen = (estimate(tasks[task], name, c) for c in ("accuracy", "seen_accuracy"))
    return f"{unseen.text(share=True)} (seen {100 * seen.value:.1f})"


OURS = "Ours, as validation chooses"
findings = {}
for task, runs in tasks.items():
    unseen, seen = (estimate(runs, OURS, c).value for c in ("accuracy", "seen_accuracy"))
    findings[task] = (
        f"On {task}, mixed labels score {score(task, 'Mixed')}, the standard probe "
        f"{score(task, 'Standard probe')} and the expanded probe {score(task, 'Expanded probe')}. "
        f"Ours scores {score(task, OURS)}, which "
        f"{'meets' if unseen >= 0.95 and seen >= 0.98 else 'misses'} our goal of 95% at 98% seen."
    )
nb.save_findings("cards", evidence=f"These runs are at {nb.evidence(few)}.", **findings)
nb.save_text(
    f"- On photographs of SET cards from another shoot, at {nb.evidence(few)}, with fading "
    f"chosen on validation, it scores {score('9 classes', OURS)} on 9 classes held out in turn, "
    f"and {score('81 classes', OURS)} on 27 of 81.\n",
    "headline_10.md",
)

# %% [markdown]
# READING10
#
# The cards are flat, centred and on a plain ground, and a seen class is the same physical card in
# both shoots. [The manual](../docs/own-images.md#how-it-trains) has a cluttered version, on which
# every method does worse, and pretrained backbones.
#
# **Try it** on [your own images](own_images.ipynb).
