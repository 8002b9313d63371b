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
# # 1. Data and method
#
# **Can a network name a red circle if it has seen red things, and circles, but never both at
# once?** An ordinary classifier cannot: an output that is never the right answer is trained to
# stay silent. In *Complexity Induction* ([arXiv:2608.21464](https://arxiv.org/abs/2608.21464)),
# Aleksandr Abramov changes only the labels, in proportion to how much the class *names* overlap,
# and reports that a plain CNN then recognises the missing combinations.
#
# These notebooks are an independent reproduction, written from the paper's text. This one builds
# the images and the distorted labels, and shows what they do to a network.

# %% jupyter={"source_hidden": true}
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

# %% jupyter={"source_hidden": true}
# Set up.
from dataclasses import replace
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib.patches import Rectangle
from tqdm import tqdm

import ci_lib as ci
from ci_lib.experiments.keys import describe
from ci_lib.model import Network, cnn
from ci_lib.report.charts import class_style, show_images
from ci_lib.report.notebook import open_notebook, say, show

nb = open_notebook("01_data_and_method", globals())

# %% [markdown]
# ## The images
#
# Four colours and three shapes make twelve classes. Position, size, rotation, shade and a
# rectangle's proportions are random, and every image gets Gaussian and salt-and-pepper noise.

# %%
shapes = ci.SCALES["paper"].data
names = shapes.names

# %% jupyter={"source_hidden": true}
# Draw Figure 1.
figure, axes = plt.subplots(4, 3, figsize=(8, 3.9))
for ax, name in zip(axes.flat, names, strict=True):
    show_images(ax, shapes.draw(name, 4), name)
nb.save_figure(figure, "fig1_samples", f"Four samples of each class, at {shapes.size} pixels.")

# %% [markdown]
# Two classes are *held out*: none of their images is used for training, for choosing a checkpoint
# or for calibration. The network still has an output for each. The paper tries two such pairs.

# %% jupyter={"source_hidden": true}
# Draw Figure 2.
figure, axes = plt.subplots(1, 2, figsize=(6.4, 3))
colours, outlines = (list(dict.fromkeys(n.split("-")[part] for n in names)) for part in (0, 1))
for ax, (holdout, held_out) in zip(axes, ci.HOLDOUTS.items(), strict=True):
    for label, name in enumerate(names):
        row, column = divmod(label, len(outlines))
        hatch = "///" if name in held_out else ""
        ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fc="w", ec="0.5", hatch=hatch))
        ax.plot(column, row, markersize=17, **class_style(name))
    ax.set(title=f"Holdout {holdout}", xlim=(-0.5, 2.5), ylim=(3.5, -0.5))
    ax.set_xticks(range(3), outlines)
    ax.set_yticks(range(4), colours)
caption = "Hatched classes are held out. Every colour and every shape still occurs in training."
nb.save_figure(figure, "fig2_holdouts", caption)

# %% [markdown]
# ## The network
#
# A small CNN makes an embedding, and one linear layer turns that into twelve scores. Nothing in it
# knows that a class has two parts. The sizes in the figure are read off the model itself.

# %% jupyter={"source_hidden": true}
# Draw Figure 3.
network = Network(cnn, shapes.size, len(names)).eval()
block = "3 × 3 conv\nbatch norm\nReLU\n"
stages = [
    ("image", torch.nn.Identity(), "0.92"),
    (block + "max pool", network.backbone[:4], "#c9dcf5"),
    (block + "max pool", network.backbone[4:8], "#c9dcf5"),
    (block + "average pool", network.backbone[8:12], "#c9dcf5"),
    ("4 × 4 conv\n(embedding)", network.backbone[12:], "#c9dcf5"),
    ("linear\n(classifier)", network.classifier, "#cbe8cf"),
]
figure, ax = plt.subplots(figsize=(8, 1.9))
signal = torch.zeros(1, 3, shapes.size, shapes.size)
for x, (label, layers, colour) in enumerate(stages):
    signal = layers(signal)
    ax.add_patch(Rectangle((x - 0.39, 0), 0.78, 1, fc=colour, ec="0.4"))
    ax.text(x, 0.5, label, ha="center", va="center")
    ax.text(x, -0.18, " × ".join(map(str, signal.shape[1:])), ha="center")
    if x:
        ax.annotate("", (x - 0.39, 0.5), (x - 0.61, 0.5), arrowprops={"arrowstyle": "->"})
ax.set(xlim=(-0.45, 5.45), ylim=(-0.25, 1.05))
ax.set_axis_off()
weights = sum(each.numel() for each in network.parameters())
caption = "The backbone (blue) and the classifier (green), with the size of each output. "
nb.save_figure(figure, "fig3_architecture", f"{caption}They have {weights:,} weights in all.")

# %% [markdown]
# ## How alike are two names?
#
# Split each name into its set of words $W$, and count letters:
#
# $$S(a, b) = \frac{\sum_{w \in W_a \cap W_b} |w|}{\sum_{w \in W_a \cup W_b} |w|} \tag{1}$$
#
# This and the two distortions below are ordinary cells. Change one and run the cells after it, and
# the heat maps and the network at the end follow.


# %% tags=["shown"]
def similarity(a, b):
    shared, either = ci.words(a) & ci.words(b), ci.words(a) | ci.words(b)
    return sum(map(len, shared)) / sum(map(len, either))


similarity("red-circle", "red-triangle")  # "red" out of "red", "circle" and "triangle"

# %% [markdown]
# ## Distortion 1: mixed labels
#
# The target $\hat y$ for an image of class $j$ is row $j$ of $S$, scaled to sum to one, and the
# loss is the cross-entropy between it and the predicted probabilities $p$:
#
# $$\hat y_i = \frac{S(c_j, c_i)}{\sum_k S(c_j, c_k)}, \qquad
# \mathcal L = -\sum_i \hat y_i \log p_i \tag{2, 3}$$


# %% tags=["shown"]
def mixed(labels, classes, rng):
    S = ci.similarity_matrix(classes.names, similarity)
    return ci.Targets(rows=torch.arange(len(labels)), labels=labels, table=S / S.sum(1, True))


# %% jupyter={"source_hidden": true}
# Draw the similarities and the targets.
classes = ci.hold_out(names, ci.HOLDOUTS["A"])
labels = torch.repeat_interleave(torch.tensor(shapes.counts(classes)["train"]))
S = ci.similarity_matrix(names, similarity)
soft = mixed(labels, classes, np.random.default_rng(0)).table
marked = [f"{name} *" if name in classes.holdout else name for name in names]


def draw_table(ax, table, title, digits=".2f", top=0.5):
    table = pd.DataFrame(np.asarray(table), marked, marked)
    look = {"cmap": "Purples", "cbar": False, "linewidths": 0.5, "annot_kws": {"size": 6}}
    sns.heatmap(table, mask=table == 0, vmin=0, vmax=top, annot=True, fmt=digits, ax=ax, **look)
    ax.set_title(title)


figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), sharey=True)
draw_table(axes[0], S, "Similarity S")
draw_table(axes[1], soft, "Mixed labels: a row is one class's target")
caption = "How alike the names are, and the targets made from that. A star marks holdout A."
nb.save_figure(figure, "figS1_similarity_and_soft_targets", caption)

# %% [markdown]
# Read down the column of `red-circle`. No image of it is ever shown, but every other red thing
# and every other circle asks its output for a little probability. So that output learns to rise
# with redness and with roundness, and an image that has both may lift it above the rest. Long
# words count for more, so a shared shape usually weighs more than a shared colour.
#
# ## Distortion 2: false copies
#
# Here targets stay one-hot, and the training set grows. Each image of class $j$ is added again
# under each other *seen* class $i$ with probability
#
# $$P(\text{copy as } i) = \beta \, S(c_j, c_i), \qquad \beta = 0.2 \tag{4}$$
#
# The control makes the same copies, but draws each one's false class uniformly.


# %% tags=["shown"]
def expanded(labels, classes, rng, beta=0.2):
    chance = beta * ci.similarity_matrix(classes.names, similarity).fill_diagonal_(0)
    chance *= torch.tensor(classes.seen)  # a held-out class never gets a copy
    draws = torch.from_numpy(rng.random((len(labels), len(chance)), np.float32))
    copied, false_labels = torch.nonzero(draws < chance[labels], as_tuple=True)
    rows = torch.cat([torch.arange(len(labels)), copied])
    return ci.Targets(rows, torch.cat([labels, false_labels]), table=torch.eye(len(chance)))


def random_copies(labels, classes, rng):
    copies, seen = expanded(labels, classes, rng), torch.tensor(classes.seen).nonzero()[:, 0]
    true = torch.searchsorted(seen, labels[copies.rows[len(labels) :]])
    other = (true + torch.from_numpy(rng.integers(1, len(seen), len(true)))) % len(seen)
    return ci.Targets(copies.rows, torch.cat([labels, seen[other]]), copies.table)


# %% jupyter={"source_hidden": true}
# Draw the false copies.
figure, axes = plt.subplots(1, 2, figsize=(9, 4.6), sharey=True)
for ax, method, distort in zip(
    axes, ("expanded", "random"), (expanded, random_copies), strict=True
):
    targets = distort(labels, classes, np.random.default_rng(0))
    true, told = labels[targets.rows[len(labels) :]], targets.labels[len(labels) :]
    counts = torch.bincount(true * len(names) + told, minlength=len(names) ** 2).view_as(S)
    draw_table(ax, counts, f"{method}: {len(told):,} copies of {len(labels):,} images", "d", 60)
    ax.set(xlabel="False label", ylabel="")
axes[0].set_ylabel("True class")
caption = "How many copies of each class get each false label. A star marks holdout A."
nb.save_figure(figure, "figS2_false_copies", caption)

# %% [markdown]
# The held-out rows and columns are empty. False copies therefore cannot teach a held-out output
# anything; they can only reshape the embedding, which [notebook 4](04_expanded_vs_random.ipynb)
# measures.
#
# ## Three networks meet a red circle
#
# We compare an ordinary network, one trained on the mixed labels above, and
# [our own recipe](07_reliable.ipynb). All three learn from the same half-size images, with holdout
# A and the first seed. Their weights come with the project. If you have changed the labels, or set
# `train_anyway`, the second one is trained now, which takes about a minute.

# %%
train_anyway = False
plan = partial(ci.plan, "smoke" if nb.smoke else "small", seeds=1, holdouts="A", reading="1")
(run,) = plan(methods=[ci.Method("mine", mixed)], heads=["own"])

# %% jupyter={"source_hidden": true}
# Train it, unless a shipped network had the same labels.
(shipped,) = plan(methods="mixed", heads=[head.name for head in run.method.heads])
same_labels = describe(run.targets()) == describe(shipped.targets())
but_for_labels = replace(run, method=replace(run.method, distortion=shipped.method.distortion))
if same_labels and but_for_labels == shipped and not train_anyway:
    live = ci.load_network(shipped, nb.parameters.results)
else:
    with tqdm(total=run.epochs, unit="epoch") as bar:
        live = ci.execute(run, on_epoch=lambda loss: bar.update())
ordinary, ours = (
    ci.load_network(*plan(methods=method, heads=[head]), nb.parameters.results)
    for method, head in [("standard", "own"), ("reliable", "words")]
)
networks = {"One-hot labels": ordinary, "Mixed labels": live, "Our recipe": ours}

# %% jupyter={"source_hidden": true}
# Show the three networks the same pictures.
truth = [name for name in run.holdout for _ in range(4)]
images = torch.cat([run.data.draw(name, 4) for name in run.holdout])  # new, and not picked by hand
figure, axes = plt.subplots(4, 8, figsize=(9, 2.7), height_ratios=[3, 1, 1, 1])
for ax, image in zip(axes[0], images, strict=True):
    show_images(ax, image[None])
for row, (title, each) in zip(axes[1:], networks.items(), strict=True):
    row[0].text(-0.15, 0.5, title, ha="right", va="center", weight="bold")
    for ax, true, guess in zip(row, truth, each.scores(images).argmax(dim=1), strict=True):
        mark, ink = ("✓", "C0") if names[guess] == true else ("✗", "0.45")
        text = f"{mark} {names[guess]}".replace("-", "\n")
        ax.text(0.5, 0.5, text, ha="center", va="center", color=ink)
        ax.set_axis_off()
figure.suptitle("What three networks call combinations that they never saw")
show(figure, "Eight pictures of held-out classes, with the name that each network gives them")
for title, each in networks.items():
    seen, held_out = ci.tidy([each.record])[["seen_accuracy", "accuracy"]].mean()
    say(f"{title}: {held_out:.0%} of all held-out test images, and {seen:.0%} of seen ones.")

# %% [markdown]
# One-hot training tells the held-out outputs to stay silent on every image, so that network answers
# with a seen class that has the right colour or the right shape. Mixed labels let those outputs
# speak, but a seen class often still wins. Our recipe adds changes that make colour and shape
# easier to tell apart.
#
# One seed is an anecdote. [Notebook 2](02_mixed_training.ipynb) shows how much mixed labels vary.
#
# **Try it.** Make `similarity` count words and not letters, with `len(shared) / len(either)`, and
# run the cells after it. To train on false copies, put `expanded` for `mixed` in the `Method`, and
# read the network with `heads=["probe"]`.
