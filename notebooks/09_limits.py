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
# # 9. The paper's limits and next steps
#
# **Does the effect survive more classes, other networks and other similarities?** The paper lists
# what it did not test, and what might strengthen the effect. Each gets one compact experiment here.
# With so few seeds these are leads, not verdicts, and nothing was tuned for any of them. Every head
# is calibrated as in [notebook 3](03_probe.ipynb), so that all of them are compared alike.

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
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import heads, stats, training
from ci_lib.distortions import expanded, mixed, one_hot
from ci_lib.methods import OWN, PROBE, WORDS
from ci_lib.model import cnn
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook

nb = open_notebook("09_limits", globals(), shipped_studies=shipped_studies)
train = partial(nb.study, "limits", holdouts="B")
compare = partial(ci.compare, calibrated=True)
papers = pd.concat(
    [
        nb.study("reproduction", ["standard", "mixed", "expanded"], holdouts="B"),
        nb.study("reliable", ["reliable"], holdouts="B"),
    ]
)
STANDARD, MIXED = (replace(ci.METHODS[name], heads=(OWN, PROBE)) for name in ("standard", "mixed"))
RELIABLE = replace(ci.RELIABLE, heads=(WORDS, OWN))

# %% [markdown]
# ## More classes, with more of them held out
#
# Four colours, three fills and four shapes give 48 classes with three-word names. We number the
# words of each factor, and hold out the classes whose numbers add up to certain remainders, so that
# every word stays in training. A class has half the usual images, and fewer seen classes also mean
# fewer steps.

# %%
factors = (
    ["red", "blue", "green", "yellow"],
    ["solid", "hollow", "striped"],
    ["circle", "rectangle", "triangle", "cross"],
)
usual = nb.study_scale.data
halved = {split: getattr(usual, split) // 2 for split in ("train", "validation", "test_seen")}
grid = replace(usual, names=ci.grid(*factors), **halved, test_holdout=halved["test_seen"])
remainders = [sum(places) % 4 for places in product(*(range(len(each)) for each in factors))]
shares = [np.compress(np.less(remainders, n), grid.names).tolist() for n in (1, 2, 3)]
methods = [replace(each, name=f"{each.name}, 48 classes") for each in (STANDARD, MIXED, RELIABLE)]
many = train(methods, data=grid, holdouts=shares)
many["holdout"] = (many.holdout.str.count(r"\+") + 1).astype(str) + " of 48"

# %%
conditions = {
    "Mixed": ("mixed, 48 classes", "own"),
    "Standard probe": ("standard, 48 classes", "probe"),
    "Reliable": ("reliable, 48 classes", "words"),
    "Reliable, by its trained layer": ("reliable, 48 classes", "own"),
}
on_grid = compare(many, "Mixed", conditions)
figure, axes = plt.subplots(1, 2, figsize=(8, 2.9), sharey=True)
for ax, column, title in zip(
    axes, on_grid.columns, ["Held-out classes", "Seen classes"], strict=True
):
    for name, marker in zip(conditions, "os^v", strict=True):
        found = on_grid.parts(name)
        y = 100 * pd.DataFrame({h: stats.per_seed(rows, column) for h, rows in found.items()})
        (line,) = ax.plot(y.mean(), marker=marker, label=name)
        ax.plot(y.T, ".", ms=3, color=line.get_color())
    ax.set(title=title, xlabel="Classes held out", ylim=(-3, 103))
axes[0].set_ylabel("Calibrated accuracy (%)")
axes[1].legend()
nb.save_figure(figure, "fig13_classes", on_grid.rows, "dots are seeds")
nb.save_table(on_grid.table, "limits_classes")
on_grid

# %% [markdown]
# Values are percentages, and a change is in points from the baseline. Fewer than five seeds get no
# interval, and are listed instead.
#
# In the shipped runs the effect survives, but falls steeply as more is held out, and our recipe is
# far from the near-perfect scores that it has on twelve classes. Its seen accuracy is lower too,
# mostly because of its word head: the layer that was trained with the same network keeps far more
# of it. With three quarters held out, any two words of a seen class fix the third, and every method
# fails.
#
# ## Other backbones
#
# A backbone is a function from the image size to a module. These three are defined here, and go
# through the same sweep and workers as the paper's CNN. From here on, the holdout is B.


# %%
class Residual(nn.Sequential):
    def forward(self, x):
        return (x + super().forward(x)).relu()


def resnet(size):
    def layer(inputs, outputs, stride=1):
        return nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)

    def stage(inputs, width):
        block = Residual(*layer(width, width), nn.ReLU(), *layer(width, width))
        return *layer(inputs, width, stride=2), nn.ReLU(), block

    return nn.Sequential(*stage(3, 32), *stage(32, 64), nn.AdaptiveAvgPool2d(1), nn.Flatten())


class ViT(nn.Module):
    def __init__(self, size):
        super().__init__()
        self.patches = nn.Conv2d(3, 64, size // 8, stride=size // 8)
        self.places = nn.Parameter(0.02 * torch.randn(64, 64))
        layer = partial(
            nn.TransformerEncoderLayer, 64, 2, 128, 0, batch_first=True, norm_first=True
        )
        self.layers = nn.Sequential(layer(), layer(), layer(), nn.LayerNorm(64))

    def forward(self, pixels):
        return self.layers(self.patches(pixels).flatten(2).mT + self.places).mean(dim=1)


backbones = {"wide CNN": partial(cnn, channels=(64, 128, 128)), "ResNet": resnet, "ViT": ViT}
others = [
    train([replace(each, name=f"{each.name}, {name}") for each in (MIXED, RELIABLE)], backbone=make)
    for name, make in backbones.items()
]
on_backbones = []
for method, head in [("mixed", "own"), ("reliable", "words")]:
    usual_cnn = f"{method.title()}, the paper's CNN"
    conditions = {f"{method.title()}, {name}": (f"{method}, {name}", head) for name in backbones}
    conditions = {usual_cnn: (method, head)} | conditions
    on_backbones.append(compare(pd.concat([papers, *others]), usual_cnn, conditions).table)
pd.concat(on_backbones)

# %% [markdown]
# In the shipped runs, width helps mixed labels, and our recipe carries over to both convolutional
# networks. The ViT does not learn even the seen classes in this time, so its rows say little about
# composition.
#
# ## A deeper head, and a second round
#
# The paper wonders whether a deeper classifier could make up for a poor embedding. We give a hidden
# layer to the classifier of the mixed method, and to the probe of the one-hot network.
#
# It also proposes that one round of induction should feed the next. So we freeze the expanded
# network, train two more layers on its embedding with new false copies, and probe those. The
# control trains the same layers on true labels.


# %%
def deep(width, names):
    return nn.Sequential(nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, len(names)))


def trained(layers, frozen, distortion, epochs):
    rng = np.random.default_rng(frozen.seed)
    targets = distortion(frozen.labels, frozen.classes, rng)
    training.train(layers, frozen.embeddings, targets, training.adam, epochs, rng)
    return layers.requires_grad_(False)


def deep_probe(frozen, epochs):
    return trained(deep(frozen.embeddings.shape[1], frozen.classes.names), frozen, mixed, epochs)


def second_round(frozen, distortion, epochs):
    layers = nn.Sequential(
        nn.Linear(frozen.embeddings.shape[1], 256), nn.ReLU(), nn.Linear(256, 64)
    )
    classifier = nn.Linear(64, len(frozen.classes.names))
    trained(nn.Sequential(layers, classifier), frozen, distortion, epochs)
    probe = heads.probe(replace(frozen, embeddings=layers(frozen.embeddings)), epochs)
    return nn.Sequential(layers, probe)


def new_head(name, fit, **settings):
    return ci.Head(name, partial(fit, epochs=nb.study_scale.probe_epochs, **settings))


rounds = (
    new_head("second round", second_round, distortion=expanded),
    new_head("second round, true labels", second_round, distortion=one_hot),
)
methods = [
    replace(MIXED, name="mixed, deep", classifier=deep),
    replace(STANDARD, name="standard, deep", heads=(new_head("deep probe", deep_probe),)),
    replace(ci.METHODS["expanded"], name="expanded, twice", heads=rounds),
]
deeper = pd.concat([papers, train(methods)])
groups = {
    "Mixed": {"Mixed, deep classifier": ("mixed, deep", "own")},
    "Standard probe": {"Deep probe": ("standard, deep", "deep probe")},
    "Expanded probe": {each.name.capitalize(): ("expanded, twice", each.name) for each in rounds},
}
on_depth = [
    compare(deeper, name, {name: tables.CONDITIONS[name]} | group).table
    for name, group in groups.items()
]
pd.concat(on_depth)

# %% [markdown]
# A deep classifier may help mixed labels, but three shipped seeds cannot show it. A deep probe
# restores seen accuracy, with no clear gain on held-out classes. A second round does not
# improve on the first.
#
# ## Distortion that changes, and names without delimiters
#
# The paper suggests stages, as in a child's development. We switch between one-hot and mixed
# targets half-way, in either order. The checkpoint comes from the second stage.
#
# Eq. 1 needs hyphens to find the words. A similarity on runs of three letters does not: here it is
# given `redcircle`.


# %%
def staged(labels, classes, rng, stages, switch):
    first, second = (stage(labels, classes, rng) for stage in stages)
    return replace(first, table=lambda epoch: first.table if epoch < switch else second.table)


def trigrams(a, b):
    a, b = (name.replace("-", "") for name in (a, b))
    a, b = ({name[i : i + 3] for i in range(len(name) - 2)} for name in (a, b))
    return len(a & b) / len(a | b)


half_way = partial(staged, switch=nb.study_scale.epochs // 2)
methods = [
    replace(MIXED, name="mixed, late", distortion=partial(half_way, stages=(one_hot, mixed))),
    replace(MIXED, name="mixed, early", distortion=partial(half_way, stages=(mixed, one_hot))),
    replace(MIXED, name="mixed, trigrams", distortion=partial(mixed, similarity=trigrams)),
]
conditions = {
    "Mixed throughout": ("mixed", "own"),
    "One-hot, then mixed": ("mixed, late", "own"),
    "Mixed, then one-hot": ("mixed, early", "own"),
    "Mixed, by trigrams": ("mixed, trigrams", "own"),
}
on_labels = compare(pd.concat([papers, train(methods)]), "Mixed throughout", conditions).table
nb.save_table(pd.concat([*on_backbones, *on_depth, on_labels]).droplevel("Holdout"), "limits")
on_labels

# %%
scores = {
    name: "; ".join(tables.with_seen(rows, True) for rows in on_grid.parts(name).values())
    for name in ("Mixed", "Reliable")
}
nb.save_findings(
    "limits",
    evidence=f"These runs are at {tables.evidence(many)}.",
    classes=f"With a quarter, a half and three quarters of 48 classes held out, calibrated mixed "
    f"labels score {scores['Mixed']}. Our recipe scores {scores['Reliable']}.",
)

# %% [markdown]
# Mixed labels do better after a one-hot start in the shipped runs, which fits the probe's success.
# Ending on one-hot labels nearly silences the held-out outputs, though the curve area stays.
# Trigrams do about as well as words.
#
# **Try it.** Put your own backbone in `backbones`, and run that cell again: only its runs are
# trained. Functions are [keyed by their source](../docs/records.md#keys), so an edit never picks up
# an older function's records. [Notebook 10](10_cards.ipynb) moves to real photographs.
