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
# the images and the distorted labels, and trains one network while you watch.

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

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib.patches import Rectangle
from tqdm import tqdm

import ci_lib as ci
from ci_lib import distortions
from ci_lib.model import Network, cnn
from ci_lib.report.charts import class_style, show_images
from ci_lib.report.notebook import open_notebook, say, show_source

nb = open_notebook("01_data_and_method", globals())

# %% [markdown]
# ## The images
#
# Four colours and three shapes make twelve classes. Position, size, rotation, shade and a
# rectangle's proportions are random, and every image gets Gaussian and salt-and-pepper noise.

# %%
shapes = ci.SCALES["paper"].data
names = shapes.names

figure, axes = plt.subplots(4, 3, figsize=(8, 3.9))
for ax, name in zip(axes.flat, names, strict=True):
    show_images(ax, shapes.draw(name, 4), name)
nb.save_figure(figure, "fig1_samples", note=f"{shapes.size} px, as at paper scale")

# %% [markdown]
# **Figure 1.** Four samples of each class.
#
# Two classes are *held out*: none of their images is used for training, for choosing a checkpoint
# or for calibration. The network still has an output for each. The paper tries two such pairs.

# %%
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
nb.save_figure(figure, "fig2_holdouts")

# %% [markdown]
# **Figure 2.** Hatched classes are held out. Every colour and every shape still occurs in training.
#
# ## The network
#
# A small CNN makes an embedding, and one linear layer turns that into twelve scores. Nothing in it
# knows that a class has two parts. The sizes in the figure are read off the model itself.

# %%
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

# %%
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
nb.save_figure(figure, "fig3_architecture", note=f"{weights:,} weights")

# %% [markdown]
# **Figure 3.** The backbone (blue) and the classifier (green), with the size of each output.
#
# ## How alike are two names?
#
# Split each name into its set of words $W$, and count letters:
#
# $$S(a, b) = \frac{\sum_{w \in W_a \cap W_b} |w|}{\sum_{w \in W_a \cup W_b} |w|} \tag{1}$$

# %%
show_source(ci.similarity)
ci.similarity("red-circle", "red-triangle")  # "red" out of "red", "circle" and "triangle"

# %% [markdown]
# ## Distortion 1: mixed labels
#
# The target $\hat y$ for an image of class $j$ is row $j$ of $S$, scaled to sum to one, and the
# loss is the cross-entropy between it and the predicted probabilities $p$:
#
# $$\hat y_i = \frac{S(c_j, c_i)}{\sum_k S(c_j, c_k)}, \qquad
# \mathcal L = -\sum_i \hat y_i \log p_i \tag{2, 3}$$

# %%
show_source(ci.mixed_labels)

# %%
S, soft = ci.similarity_matrix(names), ci.mixed_labels(names)
classes = ci.hold_out(names, ci.HOLDOUTS["A"])
marked = [f"{name} *" if name in classes.holdout else name for name in names]


def draw_table(ax, table, title, digits=".2f", top=0.5):
    table = pd.DataFrame(np.asarray(table), marked, marked)
    look = {"cmap": "Purples", "cbar": False, "linewidths": 0.5, "annot_kws": {"size": 6}}
    sns.heatmap(table, mask=table == 0, vmin=0, vmax=top, annot=True, fmt=digits, ax=ax, **look)
    ax.set_title(title)


# %%
figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), sharey=True)
draw_table(axes[0], S, "Similarity S")
draw_table(axes[1], soft, "Mixed labels: a row is one class's target")
nb.save_figure(figure, "figS1_similarity_and_soft_targets", note="* held out in A")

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

# %%
show_source(distortions.expanded)

# %%
labels = torch.repeat_interleave(torch.tensor(shapes.counts(classes)["train"]))
figure, axes = plt.subplots(1, 2, figsize=(9, 4.6), sharey=True)
for ax, method in zip(axes, ("expanded", "random"), strict=True):
    targets = ci.METHODS[method].distortion(labels, classes, np.random.default_rng(0))
    true, told = labels[targets.rows[len(labels) :]], targets.labels[len(labels) :]
    counts = torch.bincount(true * len(names) + told, minlength=len(names) ** 2).view_as(S)
    draw_table(ax, counts, f"{method}: {len(told):,} copies of {len(labels):,} images", "d", 60)
    ax.set(xlabel="False label", ylabel="")
axes[0].set_ylabel("True class")
nb.save_figure(figure, "figS2_false_copies", note="* held out in A")

# %% [markdown]
# The held-out rows and columns are empty. False copies therefore cannot teach a held-out output
# anything; they can only reshape the embedding, which [notebook 4](04_expanded_vs_random.ipynb)
# measures.
#
# ## Train one
#
# Mixed labels, holdout A, the first seed, on half-size images so that it takes a minute or less.
# This network is trained now, on all your cores; the later notebooks read stored runs.

# %%
live_scale = "smoke" if nb.parameters.scale == "smoke" else "small"
(run,) = ci.plan(live_scale, seeds=1, methods=["mixed"], holdouts=["A"])
with tqdm(total=run.epochs, unit="epoch") as bar:
    outcome = ci.execute(run, on_epoch=lambda loss: bar.update())

# %%
figure, axes = plt.subplots(len(run.holdout), 8, figsize=(9, 2.9))
for row, name in zip(axes, run.holdout, strict=True):
    images = run.data.draw(name, len(row))  # new images, not picked by hand
    for ax, image, guess in zip(row, images, outcome.network.predict(images), strict=True):
        show_images(ax, image[None])
        ax.set_title(f"{'✓' if names[guess] == name else '✗'} {names[guess]}", fontsize=7.5)
figure.suptitle("What the network calls combinations that it never saw")
plt.show()

# %%
live = ci.tidy([outcome.record]).query("head == 'own'")
found = " and ".join(f"{row.accuracy:.1%} of {row.class_name}s" for row in live.itertuples())
say(
    f"This network ({live_scale} scale, one seed) recognises **{found}**, "
    f"and {live.seen_accuracy.iloc[0]:.1%} of new images of the seen classes."
)

# %% [markdown]
# One seed is an anecdote. [Notebook 2](02_mixed_training.ipynb) shows how much it varies.
#
# **Try it.** Train again with `methods=["standard"]`, or with
# `holdouts=["blue-rectangle+yellow-circle"]`.
