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
# We use every third file, 4,401 in all. Retraining takes about 45 minutes on two cores.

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
cards = None  # the folder of photographs; without it, the shipped records are drawn

# %%
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import ci_lib as ci
from ci_lib.photos.cards import FACTORS, Cards, with_validation_relit
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook, show_source

nb = open_notebook("10_cards", globals(), cards=cards, shipped_studies=cards is None)

# %% [markdown]
# ## Two tasks, on two groups of files
#
# Keeping only colour and shape gives **9 classes**, like the paper's task; each is held out once.
# All four words give **81 classes**, of which we hold out a third: numbering the words of each
# factor, those whose numbers add up to one more than a multiple of three. Images are scaled whole
# to the `small` scale's size, and train for its epochs.
#
# Each class of the 81 seems to be one physical card, often photographed seconds apart, so a random
# split would flatter seen accuracy. But the files form two groups, taken separately.
# Those named by date train and calibrate. **All scores, seen and held out, are on the files named
# `DSC_*`.**

# %%
size = nb.study_scale.data.size
nine = Cards(ci.grid(FACTORS[1], FACTORS[3]), size, folder=cards or "")
all_81 = replace(nine, names=ci.grid(*FACTORS))
places = product(range(3), repeat=4)
a_third = [name for name, each in zip(all_81.names, places, strict=True) if sum(each) % 3 == 1]

# %% [markdown]
# Validation images from the training group make a model look surer than it is. In a trial, the
# calibration that they set cost a tenth or more of seen accuracy on the other group. So for every
# method, validation images are first shown under slightly different light.

# %%
show_source(with_validation_relit)

# %% [markdown]
# **Development.** We chose that change on two holdouts fixed beforehand: red-oval with
# green-diamond, and the 27 cards whose numbers add up to a multiple of three. Those two classes are
# starred below, and the 27 cards held out here are other ones. But the trials, with another seed,
# were scored on the `DSC_*` files too, so seen accuracy is not untouched by our choices.

# %%
papers = [replace(method, heads=method.heads[:2]) for method in ci.METHODS.values()]
methods = *papers, "reliable", "unfaded"
few = nb.study("cards", methods, data=nine, holdouts=nine.names)
many = nb.study("cards", methods, data=all_81, holdouts=[a_third])

# %% [markdown]
# ## Results
#
# Our recipe comes faded, as `reliable`, and `unfaded`. The last row takes the faded one unless the
# other is better on validation by more than 1%, which looks at no held-out image. A seed's
# score on the 9 classes is the mean of its nine runs. Every head is calibrated, so that all
# methods are treated alike.


# %%
def chosen(runs):
    ours = runs.query("head == 'words'")
    validation = ours.pivot_table("validation_accuracy", ["holdout", "seed"], "method")
    best = (validation - pd.Series({"reliable": 0, "unfaded": 0.01})).idxmax(axis=1)
    return ours.merge(best.rename("method").reset_index())


def as_one_task(runs, task):
    """With validation's choice as a method, and a seed's runs on all holdouts as one run."""
    return pd.concat([runs, chosen(runs).assign(method="chosen")]).assign(holdout=task, key=task)


conditions = tables.CONDITIONS | {
    "Reliable": ("reliable", "words"),
    "Unfaded": ("unfaded", "words"),
    "Either, as validation chooses": ("chosen", "words"),
}
both = pd.concat([as_one_task(few, "9 classes"), as_one_task(many, "81 classes")])
compared = ci.compare(both, "Standard probe", conditions)
nb.save_table(compared.table, "cards")
compared

# %% [markdown]
# The paper does not calibrate, so here are its own methods once more, as they predict.

# %%
ci.compare(both, "Standard probe", tables.CONDITIONS)

# %%
UNSEEN, SEEN = compared.columns
DEVELOPED = "red-oval", "green-diamond"
tasks = dict(iter(compared.rows.groupby("holdout")))


def means(runs, column):
    return pd.Series(
        {name: tables.rows_of(runs, c)[column].mean() for name, c in conditions.items()}
    )


by_class = {
    name + " *" * (name in DEVELOPED): means(both[both.class_name == name], UNSEEN)
    for name in nine.names
}
panels = {
    "9 classes, each held out once": by_class | {"seen classes": means(tasks["9 classes"], SEEN)},
    "81 classes": {
        "27 held out": means(tasks["81 classes"], UNSEEN),
        "seen classes": means(tasks["81 classes"], SEEN),
    },
}
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, width_ratios=[10, 2])
for ax, (title, panel) in zip(axes, panels.items(), strict=True):
    style = {"vmin": 0, "vmax": 100, "cmap": "viridis", "annot": True, "fmt": ".0f", "cbar": False}
    sns.heatmap(100 * pd.DataFrame(panel), ax=ax, **style)
    ax.axvline(len(panel) - 1, color="white", linewidth=4)
    ax.set_xticklabels(panel, rotation=40, ha="right")
    ax.set_title(title)
nb.save_figure(figure, "fig14_cards", compared.rows, "calibrated accuracy, %; * development class")


# %%
def score(runs, name):
    return tables.with_seen(tables.rows_of(runs, conditions[name]), calibrated=True)


EITHER = "Either, as validation chooses"
on_nine, on_81 = tasks["9 classes"], tasks["81 classes"]
picks = pd.concat([chosen(few), chosen(many)]).drop_duplicates("key").method
nb.save_findings(
    "cards",
    ours=f"On photographs of SET cards, at {tables.evidence(few)}, with 9 classes held out in "
    f"turn, our faded recipe scores {score(on_nine, 'Reliable')}. Validation chose the unfaded "
    f"version in {(picks == 'unfaded').sum()} of {len(picks)} runs. Its choice scores "
    f"{score(on_nine, EITHER)} there, and {score(on_81, EITHER)} with 27 of 81 classes held out. "
    "The calibration was developed on these photographs.",
    development="Without the two development classes of the 9, that choice scores "
    f"{score(on_nine[~on_nine.class_name.isin(DEVELOPED)], EITHER)}.",
    **{
        task: f"On {task}, mixed labels score {score(tasks[task], 'Mixed')}, the standard probe "
        f"{score(tasks[task], 'Standard probe')}, and the expanded probe "
        f"{score(tasks[task], 'Expanded probe')}."
        for task in ("9 classes", "81 classes")
    },
)

# %% [markdown]
# In the shipped runs, the effect survives on photographs. With 9 classes, mixed labels name most
# held-out cards, and false copies do worse than the standard probe. With 81, false copies do better
# than it, as the paper claims. But there all of the paper's probes lose much of their seen
# accuracy, probably since the true class keeps little of its target. Fading does harm here, and
# validation nearly always notices. We aimed at 95% held out with 98% seen, and miss the second on
# 81 classes, where the curve area shows room for a better bias.
#
# The cards are flat, centred and on a plain ground, and a seen class is the same physical card in
# both groups.
#
# **Try it** on [your own images](own_images.ipynb).
