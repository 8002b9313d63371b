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
# the same weights as the run that it is compared with, and the differences are paired.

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
from functools import partial

import matplotlib.pyplot as plt
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import stats
from ci_lib.distortions import expanded, mixed
from ci_lib.model import cnn
from ci_lib.report import contrasts
from ci_lib.report.notebook import open_notebook

nb = open_notebook("08_controls", scale=scale, seeds=seeds, results=results, out=out)
train = partial(nb.beyond, study="controls")
papers = train("standard", "mixed", "expanded")
COLUMNS = "accuracy", "seen_accuracy", "curve_area"


def variant(method, name, **changes):
    """One of the paper's methods with a change, scored by its own head and by the probe."""
    return replace(ci.METHODS[method], name=name, heads=ci.METHODS[method].heads[:2], **changes)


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


soft = train(
    variant("mixed", "smoothing", distortion=smoothed),
    variant("mixed", "shuffled names", distortion=shuffled),
    variant("mixed", "equal words", distortion=partial(mixed, similarity=equal_words)),
)
soft = pd.concat([papers, soft])
labels = {
    "Mixed labels": ("mixed", "own"),
    "Uniform smoothing": ("smoothing", "own"),
    "Shuffled names": ("shuffled names", "own"),
    "Equal words": ("equal words", "own"),
}
contrasts.table(soft, labels, *COLUMNS)

# %% [markdown]
# Values are percentages with 95% intervals, and a change is in points from the first row. The curve
# area of [notebook 3](03_probe.ipynb) is high if *some* bias would reveal the held-out classes, so
# it shows whether a control only lacks calibration.


# %%
def against(runs, group, name, baseline=None):
    return contrasts.phrase(runs, group[name], group[baseline or next(iter(group))])


def gap(method):
    green, blue = (
        stats.per_seed(soft, method=method, head="own", class_name=name)
        for name in ci.HOLDOUTS["B"]
    )
    return stats.mean(green - blue).text()


nb.save_findings(
    "controls_labels",
    structure=f"At {nb.evidence(soft)}, and in points against mixed labels, uniform smoothing is "
    f"{against(soft, labels, 'Uniform smoothing')}. Shuffled names are "
    f"{against(soft, labels, 'Shuffled names')}.",
    letters=f"Equal words are {against(soft, labels, 'Equal words')}. Green-circle leads "
    f"blue-triangle by {gap('mixed')} points with letter counts, and by {gap('equal words')} "
    "with equal words.",
)

# %% [markdown]
# In the shipped runs it is structure: mass on the wrong relatives reveals next to nothing, and no
# bias rescues it. Counting letters gains nothing over counting words. Whether the gap between
# classes lies in the names stays open, as five seeds do not even establish the gap; it does not
# shrink with equal words.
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


long = train(
    variant("expanded", "true copies", distortion=true_copies),
    variant("expanded", "expected copies", distortion=expected_copies),
    *(variant("expanded", f"beta {b}", distortion=partial(expanded, beta=b)) for b in (0.05, 0.4)),
    holdouts="B",
)
long = pd.concat([papers.query("holdout == 'B'"), long])
copies = {
    "False copies, β = 0.2": ("expanded", "probe"),
    "No copies, usual epochs": ("standard", "probe"),
    "Copies with true labels": ("true copies", "probe"),
    "Expected soft target": ("expected copies", "probe"),
    "β = 0.05": ("beta 0.05", "probe"),
    "β = 0.4": ("beta 0.4", "probe"),
}
contrasts.table(long, copies, *COLUMNS)

# %%
nb.save_findings(
    "controls_copies",
    length="All are scored by the probe. Against false copies, the same rows with true labels are "
    f"{against(long, copies, 'Copies with true labels')}. Against the standard probe, which trains "
    "for a fifth of the steps, they are "
    f"{against(long, copies, 'Copies with true labels', 'No copies, usual epochs')}.",
    noise="Against false copies, their expected soft target is "
    f"{against(long, copies, 'Expected soft target')}. "
    f"Against β = 0.2, 0.05 is {against(long, copies, 'β = 0.05')}, and 0.4 is "
    f"{against(long, copies, 'β = 0.4')}.",
)

# %% [markdown]
# In the shipped runs, the false labels do harm. The same long training without them names more
# held-out images, for a few points of seen accuracy, and has the larger curve area. Their expected
# soft target also does better than the copies, on seen classes too, so most of the harm seems to
# come from the noise of one fixed draw.
#
# ## What the paper does not state
#
# We chose a black background, nothing after the embedding, and refreshed batch-norm statistics.
# Here each choice goes the other way.


# %%
def activated(size):
    return nn.Sequential(*cnn(size), nn.BatchNorm1d(64), nn.ReLU())


def both(change):
    return [variant(method, f"{method}, {change}") for method in ("standard", "mixed")]


white = train(*both("white"), data=replace(nb.study_scale.data, background=255))
rectified = train(*both("activated"), backbone=activated)
unstated = pd.concat([papers, white, rectified])
mixed_with, probe_with = (
    {
        title: (method, head),
        "White background": (f"{method}, white", head),
        "Batch norm and ReLU on the embedding": (f"{method}, activated", head),
        "No batch-norm refresh": (method, f"{head}-stale"),
    }
    for title, method, head in [
        ("Mixed labels", "mixed", "own"),
        ("Standard probe", "standard", "probe"),
    ]
)
pd.concat(contrasts.table(unstated, group, *COLUMNS) for group in (mixed_with, probe_with))

# %%
nb.save_findings(
    "controls_unstated",
    **{
        name: f"With {how}, mixed labels are {against(unstated, mixed_with, name)}, and the "
        f"standard probe is {against(unstated, probe_with, name)}."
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
# which the paper's could be weaker than ours.
#
# ## All the controls

# %%
groups = [(soft, labels), (long, copies), (unstated, mixed_with), (unstated, probe_with)]
heights = [len(group) for _, group in groups]
figure, axes = plt.subplots(
    4, 2, figsize=(8, 5.8), sharex=True, sharey="row", height_ratios=heights
)
for row, (runs, group) in zip(axes, groups, strict=True):
    for ax, holdout in zip(row, ci.HOLDOUTS, strict=True):
        contrasts.dots(ax, runs, group, holdout)
for top, bottom, holdout in zip(axes[0], axes[-1], ci.HOLDOUTS, strict=True):
    top.set_title(f"Holdout {holdout}")
    bottom.set_xlabel("Holdout accuracy (%)")
figure.legend(handles=axes[0, 0].lines[3:6], loc="outside upper right", ncols=3)
shown = pd.DataFrame([c for _, g in groups for c in g.values()], columns=["method", "head"])
drawn = pd.concat([soft, long, unstated]).merge(shown).drop_duplicates()
nb.save_figure(figure, "fig12_controls", drawn)
nb.save_table(pd.concat(contrasts.table(*each, *COLUMNS) for each in groups), "controls")

# %% [markdown]
# The grey row of each panel is the paper's method, and the rows below it are changes to it.
#
# **Try it.** Write a similarity that counts only the colour, and pass it as `equal_words` is
# passed. Which held-out classes survive? [Notebook 9](09_limits.ipynb) tests the limits that the
# paper states.
