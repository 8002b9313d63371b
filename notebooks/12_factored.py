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
# # 12. One method for real images
#
# **Can one method, with no setting for each data set, name unseen combinations in real images?**
# The recipe of [notebook 7](07_reliable.ipynb) fades colour, which suits our shapes and harms
# photographs. Here we test `factored`, the method that `fit` uses by default. Unlike the paper's
# methods, it uses the words of a name directly.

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
sets = None  # a folder with goods/, letters/ and playing-cards/; without it, records are drawn
cards = None  # the photographs of notebook 10, likewise

# %%
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import heads, stats
from ci_lib.distortions import mixed
from ci_lib.factored import views
from ci_lib.factored.worlds import factors, hidden_in_turn
from ci_lib.metrics import fair_bias
from ci_lib.names import vocabulary, word_table
from ci_lib.photos.cards import FACTORS, Cards
from ci_lib.photos.learning import default_epochs, photo_run
from ci_lib.report import tables
from ci_lib.report.charts import show_images
from ci_lib.report.notebook import open_notebook, show_source

given = {"sets": sets, "cards": cards, "shipped_studies": not (sets or cards)}
nb = open_notebook("12_factored", globals(), **given)

# %% [markdown]
# ## The method
#
# **Two views.** A network that has only seen blue triangles can use blue to recognise them. So one
# network sees only the image's edges, from which colour is gone. Another sees only patches of 3 by
# 3 pixels, which show little of an outline. Each tries to learn every word.

# %%
samples = ci.Shapes(gaussian=0.01, salt_and_pepper=0)
images = torch.cat([samples.draw(name, 1) for name in samples.names[::2]])
figure, axes = plt.subplots(2, len(images), figsize=(6, 2.2))
for (above, below), image in zip(axes.T, images, strict=True):
    show_images(above, image[None], "")
    below.imshow(views.edges(image[None] / 255)[0, 0].numpy(), cmap="gray")
    below.set_axis_off()
figure.suptitle("Images, and the strength of their edges")
plt.show()

# %% [markdown]
# **Soft targets, over seen classes only.** A class scores the sum of its words' scores, and its
# targets are the additive ones of notebook 7. Unseen classes are left out of the softmax, so the
# network never learns that they are absent. That idea is from compositional risk minimisation
# (Mahajan et al., arXiv:2410.06303).

# %%
show_source(views.each_view)

# %% [markdown]
# **Each factor is read from its better view.** The factors are the groups of words that exclude
# each other. Validation images decide whether edges, colours or both name a factor best. The
# chosen scores are then modelled as Gaussians, whose means are sums of one vector for each word.
#
# **A bias in proportion to the errors.** An unseen class is allowed to win wrongly a little more
# often than a seen class does. No held-out image has a say.

# %%
show_source(fair_bias)

# %% [markdown]
# ## The rivals
#
# Every rival gets the same encoder, on the ordinary image, and the same optimiser, epochs and
# augmentation. VisProd (Misra, Gupta and Hebert, 2017) has one softmax for each factor. It also
# comes with an encoder for each factor, which multiplies its cost.


# %%
class VisProd(nn.Module):
    """A class scores the sum of its words' log probabilities, each within its own factor."""

    def __init__(self, width, names, separate=False):
        super().__init__()
        groups = [np.isin(vocabulary(names), each) for each in factors(names).values()]
        self.tables = [torch.tensor(word_table(names)[:, each]).float() for each in groups]
        self.parts = len(groups) if separate else 1
        self.layers = nn.ModuleList(nn.Linear(width // self.parts, each.sum()) for each in groups)

    def forward(self, embeddings):
        parts = embeddings.chunk(self.parts, dim=1) * len(self.layers)
        pieces = zip(self.layers, parts, self.tables, strict=False)
        return sum(layer(x).log_softmax(1) @ table.to(x).T for layer, x, table in pieces)


def likelihood(embeddings, scores, targets):
    return -(scores * targets).sum(dim=1).mean()


class Encoders(nn.ModuleList):
    def __init__(self, size, backbone, count):
        super().__init__(backbone(size) for _ in range(count))

    def forward(self, pixels):
        return torch.cat([each(pixels) for each in self], dim=1)


# %% [markdown]
# Compositional risk minimisation (CRM) trains sums of word scores, with an offset for each seen
# class. Afterwards it works out an offset for every class from the training images.


# %%
class WordSums(nn.Module):
    def __init__(self, width, names, unseen):
        super().__init__()
        self.register_buffer("table", torch.tensor(word_table(names)).float())
        self.words = nn.Linear(width, self.table.shape[1])
        self.offsets = nn.Parameter(torch.tensor([-1e4 * (name in unseen) for name in names]))
        self.register_buffer("seen", self.offsets == 0)

    def forward(self, embeddings):
        return (self.words(embeddings) @ self.table.T + self.offsets).where(self.seen, -1e4)


def extrapolated(frozen):
    layer, x = frozen.classifier.requires_grad_(False), frozen.embeddings
    relative = layer.words(x) @ layer.table.T - layer(x).logsumexp(dim=1, keepdim=True)
    return lambda z: layer.words(z) @ layer.table.T - relative.logsumexp(dim=0)


# %% [markdown]
# All get our bias rule, and CRM is also shown with its own offsets alone.


# %%
def rivals(photos):
    own, probe, crm = (
        ci.Head(name, fit, calibrated=True, calibration=fair_bias)
        for name, fit in [("own", heads.own), ("probe", heads.probe), ("crm-biased", extrapolated)]
    )
    method = partial(ci.Method, optimiser=ci.FACTORED.optimiser, heads=(own,))
    return [
        method("one-hot", heads=(own, probe)),
        method("mixed", mixed),
        method("VisProd", classifier=VisProd, loss=likelihood),
        method(
            "CRM",
            classifier=partial(WordSums, unseen=photos.holdout),
            heads=(ci.Head("crm", extrapolated), crm),
        ),
        method(
            "separate encoders",
            classifier=partial(VisProd, separate=True),
            loss=likelihood,
            wrap=partial(Encoders, count=len(factors(photos.names))),
        ),
    ]


# %% [markdown]
# ## The tasks
#
# [The manual](../docs/factored.md#the-data-sets) describes the three sets of real images and says
# where to get them. Their licences do not let us show their pictures. We developed the method on
# other holdouts of the same images. The ones here are a quarter of the classes, dealt by a rule
# that was fixed before any of these runs. Training is as in `fit`, with its default epochs.

# %%
SIZES = {"goods": 64, "playing-cards": 64, "letters": 32}


def read(task):
    data = Path(sets).expanduser() / task
    names = sorted(folder.name for folder in data.iterdir() if folder.is_dir())
    if task == "letters":  # a file is named after its font, and a font stays on one side
        twin = data / "bold-upright-a" / "font211.jpg"  # at 32 pixels, it is another font's a
        data = pd.DataFrame({"file": sorted(set(data.glob("*/*.jpg")) - {twin})})
        parts = ["test", "test", "val", *["train"] * 7]
        data["name"] = [file.parent.name for file in data.file]
        data["split"] = [parts[int(file.stem.removeprefix("font")) % 10] for file in data.file]
    quarter = hidden_in_turn(ci.hold_out(names, []), folds=4, seed=2027)[0]
    return ci.read_photos(data, quarter, size=SIZES[task])


def plan(task, with_rivals):
    photos = read(task)
    epochs = default_epochs(len(photos.data.train.labels))
    return [
        replace(
            photo_run(photos, replace(each, name=f"{each.name}, {task}"), epochs, n, views.encoder),
            study="benchmark",
            scale="fit",
        )
        for n in range(nb.parameters.seeds or 3)
        for each in [ci.FACTORED, *(rivals(photos) if with_rivals else [])]
    ]


TASKS = {"goods": True, "playing-cards": False, "letters": False}  # whether the rivals have run
if sets:
    real = ci.tidy(nb.sweep([run for each in TASKS.items() for run in plan(*each)]))
else:
    real = ci.load_results().query("study == 'benchmark'")

# %% [markdown]
# Two more tasks come from earlier notebooks, with their holdouts and their `small` scale: the 48
# shapes with half held out, and the 81 SET cards with a third held out.

# %%
colours, shapes = ["red", "blue", "green", "yellow"], ["circle", "rectangle", "triangle", "cross"]
usual = nb.study_scale.data
halved = {split: getattr(usual, split) // 2 for split in ("train", "validation", "test_seen")}
names = ci.grid(colours, ["solid", "hollow", "striped"], shapes)
grid = replace(usual, names=names, **halved, test_holdout=halved["test_seen"])
half = np.compress([sum(each) % 4 < 2 for each in product(range(4), range(3), range(4))], names)
all_81 = Cards(ci.grid(*FACTORS), usual.size, folder=cards or "")
a_third = np.compress([sum(each) % 3 == 1 for each in product(range(3), repeat=4)], all_81.names)
earlier = {"48 shapes": nb.study("factored", ["factored"], data=grid, holdouts=[half.tolist()])}
if cards or not sets:
    earlier["SET cards"] = nb.study("cards", ["factored"], data=all_81, holdouts=[a_third.tolist()])

# %% [markdown]
# ## Results
#
# Every class weighs the same here. H is the harmonic mean of seen and held-out accuracy, as the
# model itself predicts. The **oracle** column is the best H that any bias would give, which needs
# held-out images to find. A calibration error is the mean gap between a model's confidence and its
# accuracy. With three seeds we list each seed's H in place of an interval.

# %%
TITLES = {
    "balanced_seen_accuracy": "Seen %",
    "accuracy": "Holdout %",
    "balanced_harmonic_mean": "H",
    "oracle_harmonic_mean": "H, oracle",
    "seen_calibration_error": "Calibration error, seen",
    "holdout_calibration_error": "Calibration error, holdout",
}
H = "balanced_harmonic_mean"


def summary(parts, title):
    table = pd.DataFrame({name: 100 * rows[list(TITLES)].mean() for name, rows in parts.items()}).T
    table = table.map("{:.1f}".format).replace("nan", "")
    table[H] = [tables.percent(rows, H) for rows in parts.values()]
    return table.rename(columns=TITLES).rename_axis(title)


ours = {task: real[real.method == f"factored, {task}"] for task in TASKS} | earlier
nb.save_table(table := summary(ours, "Task"), "factored")
table

# %%
conditions = {
    "One-hot": ("one-hot", "own"),
    "Standard probe": ("one-hot", "probe"),
    "Mixed labels": ("mixed", "own"),
    "VisProd": ("VisProd", "own"),
    "An encoder for each factor": ("separate encoders", "own"),
    "CRM, its own offsets": ("CRM", "crm"),
    "CRM, with our bias": ("CRM", "crm-biased"),
    "Factored": ("factored", "gaussian"),
}
goods = {
    name: tables.rows_of(real, (f"{m}, goods", head)) for name, (m, head) in conditions.items()
}
nb.save_table(table := summary(goods, "On the goods"), "rivals")
table

# %%
figure, axes = plt.subplots(1, 2, figsize=(8, 2.9))
for ax, parts, title in zip(axes, [goods, ours], ["On the goods", "Factored"], strict=True):
    for y, rows in enumerate(parts.values()):
        x = 100 * stats.per_seed(rows, H)
        (seed,) = ax.plot(x, y + np.linspace(-0.2, 0.2, len(x)), "o", ms=3, color="C0")
        (best,) = ax.plot(100 * rows.oracle_harmonic_mean.mean(), y, "|", ms=11, color="black")
    ax.set_yticks(range(len(parts)), list(parts))
    ax.set(title=title, xlabel="H (%)", xlim=(-3, 103), ylim=(len(parts) - 0.5, -0.5))
    ax.grid(axis="x")
labels = ["one seed, as the model predicts", "mean at the best bias (oracle)"]
figure.legend([seed, best], labels, loc="outside upper center", ncols=2)
seeds_run = real.seed.nunique()
sizes = SIZES | dict.fromkeys(earlier, usual.size)
sizes = ", ".join(f"{task} {size} px" for task, size in sizes.items())
nb.save_figure(figure, "fig18_factored", note=f"{seeds_run} seeds; {sizes}")

# %%
mean = {name: 100 * rows[H].mean() for name, rows in (goods | ours).items()}
rival = max(list(goods)[:-1], key=mean.get)
gaps = {task: 100 * rows.oracle_harmonic_mean.mean() - mean[task] for task, rows in ours.items()}
nb.save_findings(
    "factored",
    goods=f"On photographs of goods at {SIZES['goods']} px, our method names "
    f"{goods['Factored'].accuracy.mean():.0%} of held-out images and "
    f"{goods['Factored'].balanced_seen_accuracy.mean():.0%} of seen ones, over {seeds_run} seeds. "
    f"The harmonic mean of the two is {mean['Factored']:.0f}%, against {mean[rival]:.0f}% for the "
    "best rival with the same training.",
    others=f"With the same settings, it reaches {mean['playing-cards']:.0f}% on playing cards at "
    f"{SIZES['playing-cards']} px and {mean['letters']:.0f}% on letters at {SIZES['letters']} px, "
    f"also over {seeds_run} seeds.",
    bias=f"The best bias would add at most {max(gaps.values()):.1f} points, on the "
    f"{max(gaps, key=gaps.get)}.",
)

# %% [markdown]
# In the shipped runs, our method nearly solves the shapes and the SET cards, but misnames many
# goods, letters and playing cards. On the goods, its lead over CRM is too small for three seeds to
# show. At their best biases, VisProd and separate encoders come close too. Our bias rule suits
# those two badly, and no rival was tuned, while our method was developed on these images. Its
# scores are also further from true probabilities than CRM's. The ceiling of training on every
# class, and the rivals on the other tasks, have not been run.
#
# **Try it.** [The tutorial](own_images.ipynb) runs this method on a folder of your own, and its
# report says from which view each factor was read.
