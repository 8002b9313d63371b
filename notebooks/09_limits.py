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
# With so few seeds these are leads, not verdicts, and nothing was tuned for any of them.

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
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import heads, stats, training
from ci_lib.distortions import expanded, mixed, one_hot
from ci_lib.model import cnn
from ci_lib.report import contrasts, tables
from ci_lib.report.notebook import open_notebook

nb = open_notebook("09_limits", scale=scale, seeds=seeds, results=results, out=out)
train = partial(nb.beyond, study="limits", holdouts="B")
papers = train("standard", "mixed", "expanded", "reliable")


def variant(method, change, **changes):
    """A method with a change. It keeps its first two heads, unless it is given others."""
    method = ci.RELIABLE if method == "reliable" else ci.METHODS[method]
    name = f"{method.name}, {change}"
    return replace(method, name=name, **{"heads": method.heads[:2]} | changes)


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
methods = [variant(method, "48 classes") for method in ("standard", "mixed", "reliable")]
many = train(*methods, data=grid, holdouts=shares)
many["holdout"] = (many.holdout.str.count(r"\+") + 1).astype(str) + " of 48"

# %%
CALIBRATED = "calibrated_accuracy", "calibrated_seen_accuracy"
on_grid = {
    "Mixed": ("mixed, 48 classes", "own"),
    "Standard probe": ("standard, 48 classes", "probe"),
    "Reliable": ("reliable, 48 classes", "own"),
}
figure, axes = plt.subplots(1, 2, figsize=(8, 2.9), sharey=True)
for ax, column, title in zip(axes, CALIBRATED, ["Held-out classes", "Seen classes"], strict=True):
    for (name, condition), marker in zip(on_grid.items(), "os^", strict=True):
        found = contrasts.rows_of(many, condition)
        y = 100 * pd.DataFrame({h: stats.per_seed(rows, column) for h, rows in found.items()})
        (line,) = ax.plot(y.mean(), marker=marker, label=name)
        ax.plot(y.T, ".", ms=3, color=line.get_color())
    ax.set(title=title, xlabel="Classes held out", ylim=(-3, 103))
axes[0].set_ylabel("Calibrated accuracy (%)")
axes[1].legend()
drawn = many.merge(pd.DataFrame(on_grid.values(), columns=["method", "head"]))
nb.save_figure(figure, "fig13_classes", drawn, "dots are seeds")
nb.save_table(table := contrasts.table(many, on_grid, *CALIBRATED, "accuracy"), "limits_classes")
table

# %% [markdown]
# Values are percentages with 95% intervals, and a change is in points from the first row. All are
# calibrated alike; the last column is each head as it predicts by itself.
#
# In the shipped runs the effect survives, but falls steeply as more is held out, and our recipe is
# far from the near-perfect scores that it has on twelve classes. Seen accuracy is lower too, so
# these images are harder. With three quarters held out, any two words of a seen class fix the
# third, and every method fails.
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
others = pd.concat(
    train(variant("mixed", name), variant("reliable", name), backbone=backbone)
    for name, backbone in backbones.items()
)
others = pd.concat([papers, others])
on_backbones = [
    {f"{method.title()}, the paper's CNN": (method, "own")}
    | {f"{method.title()}, {name}": (f"{method}, {name}", "own") for name in backbones}
    for method in ("mixed", "reliable")
]
COLUMNS = "accuracy", "seen_accuracy", "curve_area"
first = pd.concat(contrasts.table(others, group, *COLUMNS) for group in on_backbones)
first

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


def head(name, fit, **settings):
    return ci.Head(name, partial(fit, epochs=nb.study_scale.probe_epochs, **settings))


rounds = (
    head("second round", second_round, distortion=expanded),
    head("second round, true labels", second_round, distortion=one_hot),
)
deeper = train(
    variant("mixed", "deep", classifier=deep),
    variant("standard", "deep", heads=(head("deep probe", deep_probe),)),
    variant("expanded", "twice", heads=rounds),
)
deeper = pd.concat([papers, deeper])
on_depth = [
    {"Mixed": ("mixed", "own"), "Mixed, deep classifier": ("mixed, deep", "own")},
    {"Standard probe": ("standard", "probe"), "Deep probe": ("standard, deep", "deep probe")},
    {
        "Expanded probe": ("expanded", "probe"),
        "Second round": ("expanded, twice", "second round"),
        "Second round, true labels": ("expanded, twice", "second round, true labels"),
    },
]
second = pd.concat(contrasts.table(deeper, group, *COLUMNS) for group in on_depth)
second

# %% [markdown]
# A deep classifier may help mixed labels, but three shipped seeds cannot show it. A deep probe
# restores seen accuracy, with no sign of a gain on held-out classes. A second round does not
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
changed = train(
    variant("mixed", "late", distortion=partial(half_way, stages=(one_hot, mixed))),
    variant("mixed", "early", distortion=partial(half_way, stages=(mixed, one_hot))),
    variant("mixed", "trigrams", distortion=partial(mixed, similarity=trigrams)),
)
on_labels = {
    "Mixed throughout": ("mixed", "own"),
    "One-hot, then mixed": ("mixed, late", "own"),
    "Mixed, then one-hot": ("mixed, early", "own"),
    "Mixed, by trigrams": ("mixed, trigrams", "own"),
}
third = contrasts.table(pd.concat([papers, changed]), on_labels, *COLUMNS)
nb.save_table(pd.concat([first, second, third]).droplevel("Holdout"), "limits")
third

# %%
scores = {
    name: ", ".join(tables.with_seen(rows, True) for rows in contrasts.rows_of(many, c).values())
    for name, c in on_grid.items()
}
nb.save_findings(
    "limits",
    evidence=f"These runs are at {nb.evidence(many)}.",
    classes=f"With a quarter, a half and three quarters of 48 classes held out, calibrated mixed "
    f"labels score {scores['Mixed']}. Our recipe scores {scores['Reliable']}.",
)

# %% [markdown]
# Mixed labels do better after a one-hot start in the shipped runs, which fits the probe's success.
# Ending on one-hot labels silences the held-out outputs, though the curve area stays. Trigrams do
# about as well as words.
#
# **Try it.** Put your own backbone in `backbones`, and run that cell again: only its runs are
# trained. Functions are [keyed by their source](../docs/records.md#keys), so an edit never picks up
# an older function's records. [Notebook 10](10_cards.ipynb) moves to real photographs.
