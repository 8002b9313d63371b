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
# # 8. Why it works
#
# **Which part of each method does the work?** The paper has one control, random false labels. This
# notebook adds those that it lacks. Each changes one thing and keeps the seed, so it starts from
# the same weights as the run that it is compared with. The paper's own methods have more seeds than
# the controls, and a few seeds can be unlucky. So the tables give the change on the seeds in
# common, and the change between the means over all seeds. The sentences use the second.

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
from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import stats
from ci_lib.distortions import expanded, mixed
from ci_lib.model import cnn
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook

nb = open_notebook("08_controls", globals(), shipped_studies=shipped_studies)
train = partial(nb.study, "controls", heads=["own", "probe"])
papers = nb.study("reproduction", ["standard", "mixed", "expanded"])

# %% [markdown]
# ## Mixed labels: structure, or any mass on the held-out class?
#
# One-hot training pushes a held-out output down on every image, and any soft target stops that.
# Two controls give the true class the same share as mixed labels do, but give the rest to the wrong
# relatives: to all classes alike, or by the similarity of shuffled names.
#
# A third asks whether letters matter. Eq. 1 makes `triangle` count more than `red` only because it
# is longer, which could explain why some held-out classes are easier than others.


# %%
def smoothed(labels, classes, rng):
    true = ci.mixed_labels(classes.names).diag()
    table = ((1 - true) / (len(true) - 1))[:, None].repeat(1, len(true))
    return ci.Targets(torch.arange(len(labels)), labels, table.diagonal_scatter(true))


def shuffled(labels, classes, rng):
    names = rng.permutation(classes.names).tolist()
    return ci.Targets(torch.arange(len(labels)), labels, ci.mixed_labels(names))


def equal_words(a, b):
    return len(ci.words(a) & ci.words(b)) / len(ci.words(a) | ci.words(b))


controls = [
    ci.Method("smoothing", smoothed),
    ci.Method("shuffled names", shuffled),
    ci.Method("equal words", partial(mixed, similarity=equal_words)),
]
conditions = {
    "Mixed labels": ("mixed", "own"),
    "Uniform smoothing": ("smoothing", "own"),
    "Shuffled names": ("shuffled names", "own"),
    "Equal words": ("equal words", "own"),
}
soft = ci.compare(pd.concat([papers, train(controls)]), "Mixed labels", conditions)
soft

# %% [markdown]
# Values are percentages with 95% intervals, and a change is in points from the first row. The curve
# area of [notebook 3](03_probe.ipynb) is high if *some* bias would reveal the held-out classes, so
# it shows whether a control only lacks calibration.


# %%
def gap(method):
    green, blue = (
        stats.per_seed(soft.rows, method=method, class_name=name) for name in ci.HOLDOUTS["B"]
    )
    return stats.mean(green - blue).text()


nb.save_findings(
    "controls_labels",
    structure=f"At {tables.evidence(soft.rows)}, and in points against mixed labels, uniform "
    f"smoothing is {soft.phrase('Uniform smoothing')}. Shuffled names are "
    f"{soft.phrase('Shuffled names')}.",
    letters=f"Equal words are {soft.phrase('Equal words')}. Green-circle leads "
    f"blue-triangle by {gap('mixed')} points with letter counts, and by {gap('equal words')} "
    "with equal words.",
)

# %% [markdown]
# In the shipped runs it is structure: mass on the wrong relatives reveals next to nothing, and no
# bias rescues it. Counting words is better than counting letters on B, and no worse on A. The gap
# between the classes does not shrink with equal words, so letter counts do not seem to cause it.
#
# ## False copies: the labels, or the longer training?
#
# The paper gives the expanded method four times the epochs of the network that it is compared with,
# on more rows. Two controls keep those rows and epochs. In one, every copy keeps its true label. In
# the other, every row gets the soft target that the false copies add up to on average. We also vary
# β, the chance of a copy, and with it the number of rows. These runs are long, so they use holdout
# B alone.


# %%
def true_copies(labels, classes, rng):
    copies = expanded(labels, classes, rng)
    return replace(copies, labels=labels[copies.rows])


def expected_copies(labels, classes, rng, beta=0.2):
    table = beta * ci.similarity_matrix(classes.names) * torch.tensor(classes.seen)
    table.fill_diagonal_(1)
    return replace(true_copies(labels, classes, rng), table=table / table.sum(1, keepdim=True))


controls = [
    ci.Method("true copies", true_copies, length=4),
    ci.Method("expected copies", expected_copies, length=4),
    *(ci.Method(f"beta {beta}", partial(expanded, beta=beta), length=4) for beta in (0.05, 0.4)),
]
long = pd.concat([papers.query("holdout == 'B'"), train(controls, holdouts="B")])
conditions = {
    "False copies, β = 0.2": ("expanded", "probe"),
    "No copies, usual epochs": ("standard", "probe"),
    "Copies with true labels": ("true copies", "probe"),
    "Expected soft target": ("expected copies", "probe"),
    "β = 0.05": ("beta 0.05", "probe"),
    "β = 0.4": ("beta 0.4", "probe"),
}
copies = ci.compare(long, "False copies, β = 0.2", conditions)
copies

# %%
nb.save_findings(
    "controls_copies",
    length="All are scored by the probe. Against false copies, the same rows with true labels are "
    f"{copies.phrase('Copies with true labels')}. Against the standard probe, which trains "
    "for a fifth of the steps, they are "
    f"{copies.phrase('Copies with true labels', 'No copies, usual epochs')}.",
    noise="Against false copies, their expected soft target is "
    f"{copies.phrase('Expected soft target')}. "
    f"Against β = 0.2, 0.05 is {copies.phrase('β = 0.05')}, and 0.4 is "
    f"{copies.phrase('β = 0.4')}.",
)

# %% [markdown]
# In the shipped runs, the false labels harm the probe. The same long training without them names
# more held-out images, for a few points of seen accuracy. Their expected soft target may do better
# than the copies too, but that is not established: the five seeds of the controls happen to be poor
# ones for false copies, so the paired changes overstate every gain here.
#
# ## What the paper does not state
#
# We chose a black background, nothing after the embedding, and refreshed batch-norm statistics.
# Here each choice goes the other way.


# %%
def activated(size):
    return nn.Sequential(*cnn(size), nn.BatchNorm1d(64), nn.ReLU())


def both(change):
    return [replace(ci.METHODS[name], name=f"{name}, {change}") for name in ("standard", "mixed")]


white = train(both("white"), data=replace(nb.study_scale.data, background=255))
rectified = train(both("activated"), backbone=activated)
unstated = pd.concat([papers, white, rectified])
mixed_with, probe_with = (
    ci.compare(
        unstated,
        title,
        {
            title: (method, head),
            "White background": (f"{method}, white", head),
            "Batch norm and ReLU on the embedding": (f"{method}, activated", head),
            "No batch-norm refresh": (method, f"{head}-stale"),
        },
    )
    for title, method, head in [
        ("Mixed labels", "mixed", "own"),
        ("Standard probe", "standard", "probe"),
    ]
)
pd.concat([mixed_with.table, probe_with.table])

# %%
nb.save_findings(
    "controls_unstated",
    **{
        name: f"With {how}, mixed labels are {mixed_with.phrase(name)}, and the "
        f"standard probe is {probe_with.phrase(name)}."
        for name, how in {
            "White background": "a white background",
            "Batch norm and ReLU on the embedding": "batch norm and ReLU on the embedding",
            "No batch-norm refresh": "stale batch-norm statistics",
        }.items()
    },
)

# %% [markdown]
# In the shipped runs, the background and the embedding's activation move results by as much as the
# paper's methods differ. An activated embedding weakens the standard probe, which is one way in
# which the paper's could be weaker than ours. [Notebook 11](11_readings.ipynb) follows this up.
#
# ## All the controls

# %%
groups = [soft, copies, mixed_with, probe_with]
heights = [len(group.conditions) for group in groups]
figure, axes = plt.subplots(
    4, 2, figsize=(8, 5.8), sharex=True, sharey="row", height_ratios=heights
)
for row, group in zip(axes, groups, strict=True):
    for ax, holdout in zip(row, ci.HOLDOUTS, strict=True):
        group.draw(ax, holdout)
for top, bottom, holdout in zip(axes[0], axes[-1], ci.HOLDOUTS, strict=True):
    top.set_title(f"Holdout {holdout}")
    bottom.set_xlabel("Holdout accuracy (%)")
figure.legend(handles=axes[0, 0].lines[3:6], loc="outside upper right", ncols=3)
drawn = pd.concat(group.rows for group in groups).drop_duplicates()
nb.save_figure(figure, "fig12_controls", drawn)
nb.save_table(pd.concat(group.table for group in groups), "controls")

# %% [markdown]
# The grey row of each panel is the paper's method, and the rows below it are changes to it.
#
# **Try it.** Write a similarity that counts only the colour, and pass it as `equal_words` is
# passed. Which held-out classes survive? [Notebook 9](09_limits.ipynb) tests the limits that the
# paper states.
