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
# notebook adds those that it lacks. Each changes one thing and keeps the seed, so it starts from the
# same weights as the run that it is compared with, and the differences are paired.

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
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook, say

nb = open_notebook("08_controls", scale=scale, seeds=seeds, results=results, out=out)
train = partial(nb.beyond, study="controls")
papers = train("standard", "mixed", "expanded")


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

# %% [markdown]
# ## False copies: the labels, or the longer training?
#
# The paper gives the expanded method four times the epochs of the network that it is compared with,
# on more rows. Two controls keep those rows and epochs. In one, every copy keeps its true label. In
# the other, every row gets the soft target that the false copies add up to on average. We also vary
# β, the chance of a copy. These runs are long, so they use holdout B alone.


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

# %% [markdown]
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
