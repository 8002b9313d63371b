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
# method, and in `fit`, validation images are first shown under slightly different light.

# %%
show_source(light.with_validation_relit)

# %% [markdown]
# **Development.** We chose that change on two holdouts fixed beforehand: red-oval with
# green-diamond, and the 27 cards whose numbers add up to a multiple of three. Those two classes are
# starred below, and the 27 cards held out here are other ones. But the trials, with another seed,
# were scored on the `DSC_*` files too, so seen accuracy is not untouched by our choices.

# %%
papers = [replace(method, heads=method.heads[:2]) for method in ci.METHODS.values()]
methods = *papers, "reliable", "unfaded"
few = nb.beyond(*methods, study="cards", data=nine, holdouts=nine.names)
many = nb.beyond(*methods, study="cards", data=all_81, holdouts=[a_third])

# %% [markdown]
# ## Results
#
# Our recipe comes faded and unfaded. We take the faded one unless the other is better on validation
# by more than 1%, which looks at no held-out image; `fit` has
# [a similar rule](../docs/own-images.md#how-it-trains). A seed's score on the 9 classes is the mean
# of its nine runs. The table has each head as it predicts, and calibrated. The figure and the text
# are calibrated, so that all methods are treated alike.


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
    rows = pd.concat(contrasts.rows_of(runs, conditions[name]).values())
    return stats.mean(rows.groupby("seed")[column].mean())


table = pd.DataFrame(
    {"Task": task, "Condition": name}
    | {title: estimate(runs, name, c).text(share=True) for c, title in contrasts.COLUMNS.items()}
    for task, runs in tasks.items()
    for name in conditions
).set_index(["Task", "Condition"])
nb.save_table(table, "cards")
table

# %%
UNSEEN, SEEN = "calibrated_accuracy", "calibrated_seen_accuracy"
DEVELOPED = "red-oval", "green-diamond"


def means(runs, column):
    return pd.Series({name: estimate(runs, name, column).value for name in conditions})


by_class = {
    name + " *" * (name in DEVELOPED): means(few[few.class_name == name], UNSEEN)
    for name in nine.names
}
panels = {
    "9 classes, each held out once": by_class | {"seen classes": means(few, SEEN)},
    "81 classes": {"27 held out": means(many, UNSEEN), "seen classes": means(many, SEEN)},
}
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, width_ratios=[10, 2])
for ax, (title, panel) in zip(axes, panels.items(), strict=True):
    style = {"vmin": 0, "vmax": 100, "cmap": "viridis", "annot": True, "fmt": ".0f", "cbar": False}
    sns.heatmap(100 * pd.DataFrame(panel), ax=ax, **style)
    ax.axvline(len(panel) - 1, color="white", linewidth=4)
    ax.set_xticklabels(panel, rotation=40, ha="right")
    ax.set_title(title)
note = "calibrated accuracy, %; * development class"
nb.save_figure(figure, "fig14_cards", pd.concat([few, many]), note)


# %%
def score(runs, name="Ours, as validation chooses"):
    unseen, seen = estimate(runs, name, UNSEEN), estimate(runs, name, SEEN).value
    return f"{unseen.text(share=True)} (seen {100 * seen:.1f})"


findings = {"evidence": f"These runs are at {nb.evidence(few)}, and all are calibrated."}
for task, runs in tasks.items():
    met = means(runs, UNSEEN).iloc[-1] >= 0.95 and means(runs, SEEN).iloc[-1] >= 0.98
    findings[task] = (
        f"On {task}, mixed labels score {score(runs, 'Mixed')}, the standard probe "
        f"{score(runs, 'Standard probe')} and the expanded probe {score(runs, 'Expanded probe')}. "
        f"Ours scores {score(runs)}, which {'meets' if met else 'misses'} our goal of 95% at 98% "
        "seen."
    )
untouched = few[~few.class_name.isin(DEVELOPED)]
findings["9 classes"] += f" Without the two development classes, it scores {score(untouched)}."
nb.save_findings("cards", **findings)
nb.save_text(
    f"- On photographs of SET cards, at {nb.evidence(few)}, with fading chosen on validation, it "
    f"scores {score(few)} on 9 classes held out in turn, and {score(many)} on 27 of 81. Our goal "
    "was 95 (seen 98). The calibration was developed on these photographs.\n",
    "headline_10.md",
)

# %% [markdown]
# In the shipped runs, the effect survives on photographs. With 9 classes, mixed labels name most
# held-out cards, and false copies are no better than the standard probe. With 81, the paper's
# methods lose much of their seen accuracy, probably since the true class keeps little of its
# target. Fading does harm here, and validation usually notices. Our calibration still costs seen
# accuracy on 81 classes, where the curve area shows room for a better bias.
#
# The cards are flat, centred and on a plain ground, and a seen class is the same physical card in
# both groups. [The manual](../docs/own-images.md#how-it-trains) has a cluttered version, on which
# every method does worse, and pretrained backbones.
#
# **Try it** on [your own images](own_images.ipynb).
