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
# # 7. A more reliable recipe, and its limits
#
# **Can the same CNN name unseen combinations every time, and for less training?** This notebook
# goes past the paper. Its method, `reliable`, keeps the network and the flat names, uses no
# augmentation, and trains for as long as the one-hot network. It changes the targets, the
# optimiser, the scale of the colours and the last layer. We test it on every pair of classes, and
# then take it and the paper's methods to more classes and other networks.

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
shipped_studies = False  # True draws the shipped runs, whatever the parameters above

# %% jupyter={"source_hidden": true}
# Set up.
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import distortions, heads, model, stats, training
from ci_lib.distortions import expanded, mixed, one_hot
from ci_lib.methods import OWN, PROBE, WORDS
from ci_lib.model import cnn
from ci_lib.names import word_table
from ci_lib.report import charts, tables
from ci_lib.report.notebook import open_notebook, show_source
from ci_lib.report.tables import share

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

# %% jupyter={"source_hidden": true}
# Tabulate the recipe beside the others.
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

# %% jupyter={"source_hidden": true}
# Draw Figure 18, and conclude.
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
caption = "Calibrated accuracy on each held-out class. A marker is one seed, and a line the mean."
nb.save_figure(figure, "fig18_reliable", caption, drawn)

mine, theirs = (tables.rows_of(by_scale[-1], conditions[n]) for n in ("Reliable", "Expanded probe"))
nb.conclude(
    "reliable",
    f"On the paper's holdouts, our recipe names {share(mine.accuracy.mean())} of held-out images "
    f"and {share(mine.seen_accuracy.mean())} of seen ones, at {tables.evidence(mine)}. It needs "
    "about a fifth of the training that false copies do.",
    0.17 < mine.train_images.mean() / theirs.train_images.mean() < 0.23,
)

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

# %% jupyter={"source_hidden": true}
# Draw Figure 12.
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
nb.save_figure(
    figure,
    "fig12_pairs",
    "Every way to hold out two classes. A cell is the accuracy on its row's class, when its "
    "column's class is held out too. Dots mark the three pairs on which we developed the recipe.",
    grid,
)

# %% [markdown]
# Below, a pair counts as the mean of its two classes, and intervals are over pairs. All pairs share
# one seed, so they leave out its luck; the tables above show how large that is. The last rows leave
# out every pair that has a class of the three development pairs.

# %% jupyter={"source_hidden": true}
# Tabulate the pairs.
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

# %% jupyter={"source_hidden": true}
# Conclude.
probed, unfaded, faded = (grid[grid.method == method] for method in methods)
by_shape = probed.groupby(probed.class_name.str.split("-").str[1]).calibrated_accuracy.mean()
nb.conclude(
    "pairs",
    f"Over all {len(pairs)} pairs of classes, with one seed, the recipe names "
    f"{share(faded.accuracy.mean())} of held-out images and {share(faded.seen_accuracy.mean())} of "
    f"seen ones. The calibrated probe names {share(probed.calibrated_accuracy.mean())}, although "
    "that seed is a poor one for it. It seldom names a rectangle, which neither A nor B holds out.",
    by_shape.get("rectangle", 1) < 0.25,
    probed.query("holdout in ['A', 'B']").calibrated_accuracy.mean()
    < tables.rows_of(by_scale[0], "Standard probe").calibrated_accuracy.mean() - 0.1,
)
by_pair = unfaded.groupby("holdout").calibrated_accuracy.mean()
failed = [pair.split("+") for pair in by_pair.index[by_pair < 0.5]]
nb.conclude(
    "unfaded",
    "Without fading, the recipe fails on most pairs whose two classes have the same colour. That "
    "colour is then seen on one shape only, so the network can name the shape from the colour.",
    len(failed) > sum(a.split("-")[0] == b.split("-")[0] for a, b in pairs) / 2,
    all(len({name.split("-")[0] for name in pair}) == 1 for pair in failed),
)
nb.conclude(
    "short_recipe",
    "On the paper's shapes, fading the colours lets soft labels name nearly every unseen image, "
    "whichever two classes are left out.",
    faded.groupby("holdout").accuracy.mean().min() > 0.98,
)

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

# %% jupyter={"source_hidden": true}
# Conclude.
nb.conclude(
    "ingredients",
    "Two ingredients do the work: soft targets and fading. Our optimiser, our head and the exact "
    "form of the targets make no difference that five seeds can show. VisProd, the field's usual "
    "baseline, is strong on A and B, but it too fails on the hardest pair without our changes.",
    ingredients.signs("One-hot targets") == ingredients.signs("No fading") == "--",
    *(
        ingredients.signs(name) == "??"
        for name in ("The paper's optimiser", "The trained layer as head", "Mixed targets")
    ),
    baseline.calibrated_accuracy.mean() > 0.9,
    ingredients.changes("VisProd")[1].high < -0.8,
)

# %% [markdown]
# ## How far does it go?
#
# The paper lists what it did not test, and what might strengthen the effect. Each gets one compact
# experiment below, with every head calibrated. With so few seeds these are leads, not verdicts, and
# nothing was tuned for any of them.

# %%
train = partial(nb.study, "limits", holdouts="B")
compare = partial(ci.compare, calibrated=True)
papers = by_scale[0].query("holdout == 'B'")
STANDARD, MIXED = (replace(ci.METHODS[name], heads=(OWN, PROBE)) for name in ("standard", "mixed"))
RELIABLE = replace(ci.RELIABLE, heads=(WORDS, OWN))

# %% [markdown]
# ### More classes, with more of them held out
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
all_48 = replace(usual, names=ci.grid(*factors), **halved, test_holdout=halved["test_seen"])
remainders = [sum(places) % 4 for places in product(*(range(len(each)) for each in factors))]
shares = [np.compress(np.less(remainders, n), all_48.names).tolist() for n in (1, 2, 3)]
methods = [replace(each, name=f"{each.name}, 48 classes") for each in (STANDARD, MIXED, RELIABLE)]
many = train(methods, data=all_48, holdouts=shares)
many["holdout"] = (many.holdout.str.count(r"\+") + 1).astype(str) + " of 48"

# %% jupyter={"source_hidden": true}
# Draw Figure 19.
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
caption = "Accuracy as a growing share of 48 classes is held out. Small dots are seeds."
nb.save_figure(figure, "fig19_classes", caption, on_grid.rows)
on_grid

# %% jupyter={"source_hidden": true}
# Conclude.
quarter, half, most = (rows.accuracy.mean() for rows in on_grid.parts("Reliable").values())
nb.conclude(
    "classes",
    "A harder task defeats the recipe. With 48 classes and half of them held out, it "
    f"names only {share(half)} of held-out images, though that is still far more than the "
    "paper's methods do. With three quarters held out, they all fail.",
    half < 0.6,
    all(on_grid.changes("Reliable", name)[1].value > 0.25 for name in ("Mixed", "Standard probe")),
    on_grid.rows.query("holdout == '36 of 48'").calibrated_accuracy.mean() < 0.1,
)
nb.conclude(
    "classes_seen",
    "On 48 classes the recipe also loses seen accuracy. Its words head is the main cause, since "
    "the layer that was trained with the same network keeps more.",
    on_grid.mean("Reliable, by its trained layer", True) > on_grid.mean("Reliable", True) + 0.03,
)

# %% [markdown]
# ### Other backbones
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
    on_backbones.append(compare(pd.concat([papers, *others]), usual_cnn, conditions))
pd.concat(each.table for each in on_backbones)

# %% jupyter={"source_hidden": true}
# Conclude.
mixed_on, ours_on = on_backbones
nb.conclude(
    "backbones",
    "A wider network seems to help mixed labels, and our recipe carries over to both convolutional "
    "networks. The ViT does not learn even the seen classes in this time, so it says little.",
    mixed_on.changes("Mixed, wide CNN")[0].value > 0.1,
    min(ours_on.mean("Reliable, wide CNN"), ours_on.mean("Reliable, ResNet")) > 0.98,
    max(mixed_on.mean("Mixed, ViT", True), ours_on.mean("Reliable, ViT", True)) < 0.8,
)

# %% [markdown]
# ### A deeper head, and a second round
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
    compare(deeper, name, {name: tables.CONDITIONS[name]} | group) for name, group in groups.items()
]
pd.concat(each.table for each in on_depth)

# %% jupyter={"source_hidden": true}
# Conclude.
deep_mixed, deep_probed, twice = on_depth
nb.conclude(
    "depth",
    "A deeper classifier may help mixed labels, and a deeper probe wins back seen accuracy. A "
    "second round of false copies does not improve on the first.",
    deep_mixed.changes("Mixed, deep classifier")[0].value > 0,
    deep_probed.mean("Deep probe", True) > deep_probed.mean("Standard probe", True) + 0.03,
    twice.changes("Second round")[0].value < 0,
)

# %% [markdown]
# ### Distortion that changes, and names without delimiters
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
on_labels = compare(pd.concat([papers, train(methods)]), "Mixed throughout", conditions)
on_labels

# %% jupyter={"source_hidden": true}
# Conclude.
steps = pd.concat(each.table for each in [*on_backbones, *on_depth, on_labels])
nb.save_table(steps.droplevel("Holdout"), "limits")
nb.conclude(
    "stages",
    "Mixed labels seem to do better after a one-hot start, and worse if training ends on one-hot "
    "labels. Runs of three letters serve about as well as words.",
    on_labels.changes("One-hot, then mixed")[0].value > 0.1,
    on_labels.changes("Mixed, then one-hot")[0].value < -0.1,
    abs(on_labels.changes("Mixed, by trigrams")[0].value) < 0.1,
)

# %% [markdown]
# These shapes are easy, and their colours are pure. Fading suits them, but it harms
# [photographs](09_real_images.ipynb), where colours are close and the light changes.
#
# **Try it.** Put your own backbone in `backbones`, and run that cell again: only its runs are
# trained. Functions are [keyed by their source](../docs/records.md#keys), so an edit never picks up
# an older function's records. [Notebook 8](08_controls.ipynb) asks why the paper's methods work.
