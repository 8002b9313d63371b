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
seeds = None  # draw seeds 0 to n - 1, training what is missing; None takes what is shipped
results = None  # a folder of records to use in place of the shipped ones
out = None  # a folder to receive figures/ and paper/; None only shows them here
shipped_studies = False  # True draws the shipped runs, whatever the parameters above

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
from ci_lib.report.notebook import open_notebook, show_source

nb = open_notebook("07_reliable", globals(), shipped_studies=shipped_studies)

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
# than one for each colour, so decay should favour it. It comes with a higher rate, in one cycle.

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
# ## On the paper's holdouts
#
# **A and B are development holdouts**, and may flatter the recipe. We tried variants on them, with
# a seed that is not used below, and fixed a first recipe: `unfaded`, which lacks the faded colour.
# It fell short on B. We then developed fading on B, on blue-circle with blue-rectangle, and on
# smaller grids of circles, crosses and triangles.
#
# The field's usual baseline is VisProd (Misra, Gupta and Hebert, 2017), with one softmax for each
# factor. On a full grid of classes, that is the same as one softmax over sums of word scores, so it
# needs only another last layer. It uses the words from the first step of training.


# %%
def word_sums(width, names):
    """A score for each word. A class scores the sum over its words."""
    table = torch.tensor(word_table(names)).float()
    add = nn.Linear(table.shape[1], len(names), bias=False)
    add.weight = nn.Parameter(table, requires_grad=False)
    return nn.Sequential(nn.Linear(width, table.shape[1]), add)


visprod = ci.Method("VisProd", classifier=word_sums, heads=(ci.Head("own", heads.own),))
ours = nb.study("reliable", ["reliable", "unfaded"])
baseline = nb.study("ingredients", [visprod])
by_scale = [pd.concat([nb.study("reproduction", list(ci.METHODS)), ours, baseline])]
if nb.parameters.scale == "paper":
    by_scale.append(pd.concat([nb.results(), nb.study("reliable", ["reliable"], scale="paper")]))

# %% [markdown]
# Every condition gets the same calibration. Values are percentages, with 95% intervals over seeds.

# %%
conditions = {
    "Mixed": ("mixed", "own"),
    "Standard probe": ("standard", "probe"),
    "Expanded probe": ("expanded", "probe"),
    "VisProd": ("VisProd", "own"),
    "Unfaded": ("unfaded", "words"),
    "Reliable": ("reliable", "words"),
}
calibrated = ["calibrated_accuracy", "calibrated_seen_accuracy", "curve_area"]
table = pd.DataFrame(
    {"Scale": part.scale.iloc[0], "Holdout": holdout, "Condition": name}
    | {"Seeds": rows.seed.nunique()}
    | {tables.COLUMNS[column]: tables.percent(rows, column) for column in calibrated}
    | {"Images shown": f"{rows.train_images.mean():,.0f}"}
    for part in by_scale
    for holdout, of_holdout in part.groupby("holdout")
    for name, (method, head) in conditions.items()
    if len(rows := of_holdout[(of_holdout.method == method) & (of_holdout["head"] == head)])
).set_index(["Scale", "Holdout", "Condition"])
nb.save_table(table, "reliable")
table

# %%
drawn = ci.compare(by_scale[0], "Reliable", conditions).rows
held_out = [name for pair in ci.HOLDOUTS.values() for name in pair]
figure, axes = plt.subplots(1, 4, figsize=(8, 3.2), sharey=True)
for ax, name in zip(axes, held_out, strict=True):
    for x, (method, _) in enumerate(conditions.values()):
        y = 100 * stats.per_seed(drawn, "calibrated_accuracy", class_name=name, method=method)
        ax.plot(x + np.linspace(-0.25, 0.25, len(y)), y, ls="", ms=4, **charts.class_style(name))
        ax.hlines(y.mean(), x - 0.35, x + 0.35, color="black", zorder=3)
    ax.set(title=name, ylim=(-3, 103))
    ax.set_xticks(range(len(conditions)), conditions, rotation=45, ha="right")
axes[0].set_ylabel("Calibrated holdout accuracy (%)")
nb.save_figure(figure, "fig10_reliable", drawn)

# %% [markdown]
# A marker is one seed, and a black line is the mean. Our goal was a mean of 97% on the held-out
# classes, at 98% on the seen ones, for at most a quarter of the expanded method's training.


# %%
def finding(part):
    mine, theirs = (
        dict(iter(tables.rows_of(part, conditions[name]).groupby("holdout")))
        for name in ("Reliable", "Expanded probe")
    )
    share = max(mine[h].train_images.mean() / theirs[h].train_images.mean() for h in mine)
    met = all(r.accuracy.mean() >= 0.97 and r.seen_accuracy.mean() >= 0.98 for r in mine.values())
    met &= share <= 0.25
    scores = " and ".join(f"{tables.with_seen(rows)} on {h}" for h, rows in mine.items())
    return (
        f"At {tables.evidence(mine['A'])}, our recipe scores {scores}. It takes {share:.0%} of the "
        f"expanded method's training, and {'meets' if met else 'misses'} our goal."
    )


nb.save_findings("reliable", **{part.scale.iloc[0]: finding(part) for part in by_scale})

# %% [markdown]
# ## All 66 pairs
#
# Two of twelve classes can be held out in 66 ways. We fixed the recipe before training on any pair
# but the three above. Here the pairs take the place of seeds, so each is trained on seed 0 alone.
# Beside our recipe stand its first version and the paper's standard probe, calibrated too.

# %%
pairs = list(combinations(names, 2))[:: 12 if nb.smoke else 1]
mapped = {name: conditions[name] for name in ("Standard probe", "Unfaded", "Reliable")}
methods = "standard", "unfaded", "reliable"
grid = nb.study("pairs", methods, seeds=1, holdouts=pairs, heads=["own", "probe", "words"])
grid = ci.compare(grid, "Reliable", mapped).rows

# %%
HARD = "blue-circle+blue-rectangle"
developed = [*ci.HOLDOUTS.values(), HARD.split("+")]
figure, axes = plt.subplots(1, 3, figsize=(8.6, 3.9), sharey=True)
for ax, (title, (method, _)) in zip(axes, mapped.items(), strict=True):
    square = pd.DataFrame(np.nan, names, names)
    for _, run in grid[grid.method == method].groupby("holdout"):
        square.loc[*run.class_name] = 100 * run.calibrated_accuracy.iloc[0]
        square.loc[*run.class_name[::-1]] = 100 * run.calibrated_accuracy.iloc[1]
    image = ax.imshow(square, vmin=0, vmax=100, cmap="viridis")
    for pair in developed:
        places = [names.index(name) for name in pair]
        ax.plot(places, places[::-1], "o", ms=4, mfc="white", mec="black")
    ax.set(title=title, xlabel="Held out with")
    ax.set_xticks(range(len(names)), names, rotation=90, size=7)
axes[0].set_yticks(range(len(names)), names, size=7)
figure.colorbar(image, ax=axes, shrink=0.75, label="Calibrated accuracy (%)")
nb.save_figure(figure, "fig11_pairs", grid, "dots mark development pairs")

# %% [markdown]
# A cell is the accuracy on its row's class, when its column's class is held out too. In the shipped
# runs, the standard probe seldom names a held-out rectangle, and neither A nor B holds one out. The
# first recipe fails where both classes have one colour, which is then seen on a single shape;
# yellow, the brightest, is the exception.
#
# Below, a pair counts as the mean of its two classes, and intervals are over pairs. All pairs share
# one seed, so they leave out its luck; the tables above show how large that is. The last rows leave
# out every pair that has a class of the three development pairs. Our goal was 95% over all pairs,
# at 98% on the seen classes.

# %%
used = {name for pair in developed for name in pair}
fresh = grid.groupby("holdout").class_name.transform(used.isdisjoint)
summary = []
for label, part in {"All": grid, "No development class": grid[fresh]}.items():
    for title, (method, _) in mapped.items():
        each = part[part.method == method].groupby("holdout")[calibrated].mean()
        summary.append(
            {"Pairs": f"{label} ({len(each)})", "Condition": title}
            | {tables.COLUMNS[c]: stats.mean(each[c]).text(share=True) for c in calibrated[:2]}
            | {"Worst pair %": f"{100 * each.calibrated_accuracy.min():.1f}"}
            | {"Pairs under 95%": (each.calibrated_accuracy < 0.95).sum()}
        )
summary = pd.DataFrame(summary).set_index(["Pairs", "Condition"])
nb.save_table(summary, "pairs")
summary

# %%
said = {}
for title, (method, _) in mapped.items():
    each = grid[grid.method == method].groupby("holdout")[calibrated].mean()
    unseen, seen = stats.mean(each.calibrated_accuracy), each.calibrated_seen_accuracy.mean()
    said[title] = f"{unseen.text(share=True)} at {100 * seen:.1f} seen"
mine = grid[grid.method == "reliable"]
met = mine.accuracy.mean() >= 0.95 and mine.seen_accuracy.mean() >= 0.98
on_pairs = (
    f"Over {len(pairs)} pairs of held-out classes, at {tables.evidence(grid)}, with intervals over "
    f"pairs, our recipe scores {said['Reliable']}, which {'meets' if met else 'misses'} our goal "
    f"of 95%. Its first version scores {said['Unfaded']}, and the paper's standard probe, "
    f"calibrated alike, {said['Standard probe']}. Three of the pairs served for development."
)
nb.save_findings("pairs", pairs=on_pairs)

# %% [markdown]
# ## What each ingredient gives
#
# We take each one out in turn, on B and on the hard development pair. Without blue-circle and
# blue-rectangle, "blue means triangle" fits every training image. The last rows ask whether VisProd
# would do as well if it had our optimiser and fading.

# %%
changed = [
    replace(ci.RELIABLE, name="one-hot targets", distortion=distortions.one_hot),
    replace(ci.RELIABLE, name="mixed targets", distortion=distortions.mixed),
    replace(ci.RELIABLE, name="paper's optimiser", optimiser=training.adam),
    replace(visprod, name="VisProd, helped", optimiser=training.one_cycle, saturation=0.05),
]
on_b = nb.study("ingredients", changed, holdouts="B")
on_hard = nb.study("ingredients", ["reliable", "unfaded", visprod, *changed], holdouts=HARD)
parts = pd.concat([ours, baseline, on_b, on_hard.assign(holdout="the hard pair")])
group = {
    "Reliable": ("reliable", "words"),
    "One-hot targets": ("one-hot targets", "words"),
    "Mixed targets": ("mixed targets", "words"),
    "The paper's optimiser": ("paper's optimiser", "words"),
    "No fading": ("unfaded", "words"),
    "The trained layer as head": ("reliable", "own"),
    "The paper's probe as head": ("reliable", "probe"),
    "VisProd": ("VisProd", "own"),
    "VisProd, our optimiser and fading": ("VisProd, helped", "own"),
}
ingredients = ci.compare(parts.query("holdout != 'A'"), "Reliable", group)
nb.save_table(ingredients.table, "ingredients")
ingredients

# %%
said = {name: ingredients.phrase(name) for name in group}
optimiser = said["The paper's optimiser"]
nb.save_findings(
    "ingredients",
    changes=f"At {tables.evidence(ingredients.rows)}, and in points of calibrated holdout "
    f"accuracy: with one-hot targets the recipe is {said['One-hot targets']}. With mixed targets "
    f"it is {said['Mixed targets']}. With the paper's optimiser it is {optimiser}. Without fading "
    f"it is {said['No fading']}. With the layer that was trained as its head, it is "
    f"{said['The trained layer as head']}.",
    visprod=f"VisProd is {said['VisProd']}. With our optimiser and fading, it is "
    f"{said['VisProd, our optimiser and fading']}.",
)

# %% [markdown]
# In the shipped runs, two ingredients do the work: soft targets and fading. Once the colour is
# faded, neither our optimiser nor the word head adds anything that five seeds can show, and the
# paper's own mixed targets are not clearly worse than ours. So the recipe need not use the words
# more directly than the paper does. VisProd, which does, is a strong baseline on A and B, but it
# too needs help on the hard pair.
#
# ## What this does not show
#
# These shapes are easy, and their colours are pure. Fading suits them, but it harms
# [photographs](10_cards.ipynb), where colours are close and the light changes; `fit` therefore
# lets validation decide whether to fade.
#
# **Try it.** Hold out three classes: `nb.study("mine", ["reliable"], holdouts=[names[::5]])`
# takes half a minute. [Notebook 8](08_controls.ipynb) asks why the paper's own methods work.
