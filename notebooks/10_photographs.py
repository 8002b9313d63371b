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
# papermill notebooks/10_photographs.ipynb mine.ipynb -p cards set-game/data/train-v2/labelled \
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
import numpy as np
import pandas as pd

import ci_lib as ci
from ci_lib import stats
from ci_lib.photos import light
from ci_lib.photos.cards import FACTORS, Cards
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook, say, show_source

nb = open_notebook(
    "10_photographs", scale=scale, seeds=seeds, results=results, out=out, cards=cards
)
if cards is None:  # nothing can be trained
    nb = nb.on_shipped_records()

# %% [markdown]
# ## Two tasks, on two shoots
#
# Keeping only colour and shape gives **9 classes**, like the paper's task; each is held out once.
# All four words give **81 classes**, of which we hold out a third: numbering the words of each
# factor, those whose numbers add up to one more than a multiple of three. Images are scaled whole to
# the `small` scale's size, and train for its epochs.
#
# Each class of the 81 seems to be one physical card, often photographed seconds apart, so a random
# split would flatter seen accuracy. But the files form two groups, with different light. Those named
# by date train and calibrate. **All scores, seen and held out, are on the files named `DSC_*`.**

# %%
size = nb.study_scale.data.size
nine = Cards(ci.grid(FACTORS[1], FACTORS[3]), size, folder=cards or "")
all_81 = replace(nine, names=ci.grid(*FACTORS))
places = product(range(3), repeat=4)
a_third = [name for name, each in zip(all_81.names, places, strict=True) if sum(each) % 3 == 1]

papers = [replace(method, heads=method.heads[:2]) for method in ci.METHODS.values()]
methods = *papers, "reliable", "unfaded"
few = nb.beyond(*methods, study="cards", data=nine, holdouts=nine.names)
many = nb.beyond(*methods, study="cards", data=all_81, holdouts=[a_third])
