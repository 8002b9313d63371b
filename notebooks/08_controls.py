# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#       jupytext_version: 1.19.8
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 8. Why it works, and when
#
# **Which part of each method does the work, and how much depends on settings that the paper leaves
# open?** The paper has one control, random false labels. This notebook adds those that it lacks.
# Each changes one thing, and starts from the same weights as the run that it is compared with.
#
# The paper's own methods have more seeds than the controls, and a few seeds can be unlucky. So the
# tables give the change on the seeds in common, and the change between the means over all seeds.
# Our conclusions rest on the second.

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

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn

import ci_lib as ci
from ci_lib import stats
from ci_lib.distortions import expanded, mixed
from ci_lib.experiments.readings import CLOSEST, READINGS, SCREENED, VARIED
from ci_lib.model import cnn
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook
from ci_lib.report.tables import share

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

# %% jupyter={"source_hidden": true}
# Conclude.
nb.conclude(
    "names",
    "The labels must follow the names. When we spread the same weight over all classes alike, or "
    "shuffle the names, the network no longer recognises unseen classes.",
    soft.signs("Uniform smoothing") == soft.signs("Shuffled names") == "--",
    max(soft.mean("Uniform smoothing"), soft.mean("Shuffled names")) < 0.03,
)
nb.conclude(
    "letters",
    "Counting shared words is better than counting their letters on B, and not clearly different "
    "on A.",
    soft.signs("Equal words") == "?+",
)

# %% [markdown]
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

# %% jupyter={"source_hidden": true}
# Conclude.
nb.conclude(
    "true_copies",
    "The harm comes from the false labels, and not from the longer training. When the same copies "
    "keep their true labels, the probe names more held-out images, for a few points of seen "
    "accuracy.",
    copies.signs("Copies with true labels") == "+",
    0 < copies.mean(copies.baseline, True) - copies.mean("Copies with true labels", True) < 0.05,
)
nb.conclude(
    "beta",
    "Twice as many false copies do more harm. Fewer copies, or the soft target that they average "
    "to, may do better, but five seeds do not establish it. Those five happen to be poor seeds for "
    "false copies, so the paired changes overstate every gain.",
    copies.signs("β = 0.4") == "-",
    copies.signs("β = 0.05") == copies.signs("Expected soft target") == "?",
    copies.rows.query("method == 'expanded' and seed < 5").accuracy.mean()
    < copies.mean(copies.baseline) - 0.1,
)

# %% [markdown]
# ## Does the network memorise its false labels?
#
# False copies give the loss two floors. A network that knows only an image's class can do no better
# than the first. To go lower it must memorise which images got which false labels, and once it has
# memorised them all it reaches the second.
#
# On the literal reading and holdout B, we stop training at several points and probe the network.
# For comparison, one-hot training takes the same steps, on the same rows with their true labels. A
# last control draws new false copies for every epoch, so that there is nothing to memorise.


# %%
def same_rows(labels, classes, rng):  # as `true_copies`; a function's name is in its records' keys
    copies = expanded(labels, classes, rng)
    return replace(copies, labels=labels[copies.rows])


def redrawn(labels, classes, rng):
    draw = partial(expanded, labels, classes, rng)
    return replace(draw(), redraw=draw)


def floors(run):
    """The lowest loss from knowing a row's true class, and from knowing its very image."""
    targets, (_, true) = run.targets(), run.examples()

    def entropy(known):
        _, pair = torch.stack([known, targets.labels]).unique(dim=1, return_inverse=True)
        return float((known.bincount()[known] / pair.bincount()[pair]).log().mean())

    return entropy(true[targets.rows]), entropy(targets.rows)


# %%
HEADS = "own", "probe", "probe-unfrozen", "words"
stopped = partial(nb.study, "expansion", holdouts="B", heads=HEADS)
full = 4 * nb.study_scale.epochs
stops = [1, full] if nb.smoke else [5, 10, 20, 30, 40, full]
fixed = nb.plan_study("reproduction", ["expanded"], holdouts="B")
on_b = ci.tidy(records := nb.sweep(fixed))
one_hot = [stopped([ci.Method(f"same rows, {n} epochs", same_rows)], epochs=n) for n in stops]
early = [stopped([ci.Method(f"expanded, {n} epochs", expanded)], epochs=n) for n in stops[:-1]]
anew = nb.plan_study(
    "expansion", [ci.Method("redrawn", redrawn, length=4)], holdouts="B", heads=HEADS
)
curves = {
    "False copies": pd.concat([*early, on_b[on_b.seed < len(anew)]]),
    "True labels, same steps": pd.concat(one_hot),
    "False copies, redrawn": ci.tidy(anew_records := nb.sweep(anew)),
}

# %% jupyter={"source_hidden": true}
# Draw Figure 16.
figure, axes = plt.subplots(1, 3, figsize=(8.6, 3.2))
for ink, each in [("C0", records[: len(anew)]), ("C2", anew_records)]:
    axes[0].plot(range(1, full + 1), np.array([r.loss for r in each]).T, color=ink, lw=0.7)
levels = np.mean([floors(run) for run in fixed[: len(anew)]], axis=0)
for level, text in zip(levels, ["class alone", "every image memorised"], strict=True):
    axes[0].axhline(level, color="0.4", ls=":")
    axes[0].annotate(text, (full, level), (0, -9), textcoords="offset points", size=7, ha="right")
axes[0].set(title="Training loss", xlabel="Epoch", ylim=(0.2, 1.6))
for ax, head in zip(axes[1:], ["probe", "words"], strict=True):
    for (label, part), ink, marker in zip(curves.items(), ["C0", "C1", "C2"], "os^", strict=True):
        part = part[part["head"] == head]
        y = 100 * part.pivot_table("accuracy", "epochs", "seed")
        ax.plot(y, ".", color=ink, ms=3, alpha=0.5)
        ax.plot(y.mean(axis=1), marker=marker, color=ink, label=label)
        ax.plot(100 * part.groupby("epochs").seen_accuracy.mean(), "x--", color=ink, lw=0.6, ms=3)
    every_seed = 100 * on_b[on_b["head"] == head].accuracy.mean()
    ax.plot(full, every_seed, "oC0", mfc="none", label=f"False copies, all {len(fixed)} seeds")
    ax.set(title=f"Read by the {head} head", xlabel="Epoch", ylabel="Accuracy (%)", ylim=(0, 102))
figure.legend(*axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=4)
drawn = pd.concat([*curves.values(), on_b]).query("head in ['probe', 'words']").drop_duplicates()
nb.save_figure(
    figure,
    "fig16_memorising",
    "Training with false copies on holdout B. The dotted lines are the loss's two floors. At the "
    "right, small dots are seeds, and dashed lines are the accuracy on seen classes. Every line "
    "follows the same seeds, and the ring is the mean of all those that we have.",
    drawn,
)

# %%
at_the_end = pd.concat([on_b, one_hot[-1], curves["False copies, redrawn"]])
ends = {
    "False copies": "expanded",
    "Redrawn": "redrawn",
    "True labels": f"same rows, {full} epochs",
}
compared = {
    head: ci.compare(
        at_the_end,
        f"False copies ({head})",
        {f"{label} ({head})": (method, head) for label, method in ends.items()},
        calibrated=True,
    )
    for head in ("probe", "words")
}
nb.save_table(pd.concat(each.table for each in compared.values()), "redrawn")

# %% jupyter={"source_hidden": true}
# Conclude.
fixed_then, redrawn_then, true_then = map(compared["probe"].mean, compared["probe"].conditions)
nb.conclude(
    "redrawn",
    "One likely reason is that the network memorises which images were given false labels. Its "
    "loss falls far below what knowing an image's class could explain. When we draw new copies in "
    f"every epoch, the calibrated probe on holdout B rises from {share(fixed_then)} to "
    f"{share(redrawn_then)}, at {tables.evidence(compared['probe'].rows)}. That only undoes the "
    f"harm, since true labels reach {share(true_then)} in as many steps, though with lower seen "
    "accuracy.",
    np.mean([record.loss[-1] for record in records]) < levels[0] - 0.2,
    compared["probe"].signs("Redrawn (probe)") == "+",
    compared["probe"].signs("Redrawn (probe)", "True labels (probe)") == "?",
    compared["probe"].mean("True labels (probe)", True)
    < compared["probe"].mean("Redrawn (probe)", True),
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

# %% jupyter={"source_hidden": true}
# Draw Figure 15, and conclude.
groups = [soft, copies, mixed_with, probe_with]
layout = [
    [f"{row}A", f"{row}B"] if each is not copies else ["1B"] * 2 for row, each in enumerate(groups)
]
heights = [len(group.conditions) for group in groups]
figure, axes = plt.subplot_mosaic(layout, figsize=(8, 6.3), height_ratios=heights)
for (row, holdout), ax in axes.items():
    groups[int(row)].draw(ax, holdout)
    ax.set_title(f"Holdout {holdout}", size=8.5)
    ax.tick_params(labelleft=holdout == "A" or row == "1")
    ax.set_xlabel("Holdout accuracy (%)" * (row == "3"))
figure.legend(handles=axes["0A"].lines[3:6], loc="outside upper right", ncols=3)
drawn = pd.concat(group.rows for group in groups).drop_duplicates()
caption = "All the controls. In each panel, the grey row is the paper's method."
nb.save_figure(figure, "fig15_controls", caption, drawn)
nb.save_table(pd.concat(group.table for group in groups), "controls")

ACTIVATED = "Batch norm and ReLU on the embedding"
white_gain = np.mean([each.value for each in mixed_with.changes("White background")])
relu_loss = -np.mean([each.value for each in probe_with.changes(ACTIVATED)])
nb.conclude(
    "unstated",
    "Choices that look harmless matter as much as the method does. A white background in place of "
    f"a black one adds {100 * white_gain:.0f} points to mixed labels. Ending the network with "
    f"batch norm and a ReLU takes {100 * relu_loss:.0f} points from the standard probe. "
    f"Both are at {tables.evidence(mixed_with.rows)}.",
    mixed_with.signs("White background") == "++",
    probe_with.signs(ACTIVATED) == "--",
    min(white_gain, relu_loss) > 0.2,
)

# %% [markdown]
# ## Which reading comes closest to the published numbers?
#
# We call one choice of all the open settings a *reading*. Notebooks 2 to 6 use the *literal* one,
# which adds as little as it can to the text. Six settings make 96 readings, and
# [our design](../docs/readings.md), fixed before the first run, has twelve rows that vary five of
# them evenly. The sixth is whether batch norm stays frozen while the probe trains, and each row is
# scored both ways.
#
# Only the two cheap methods are trained: mixed labels, and one-hot labels for the standard probe.
# The paper publishes their accuracy on four held-out classes. A reading's *distance* is how far it
# lies from those eight numbers, on average. Ranking by it looks at held-out images, so this is an
# **oracle** choice, and the winner is chosen by fit.

# %%
rows = {each.name: each for each in SCREENED[:: 6 if nb.smoke else 1]}
published = 100 * tables.published().drop("average", level="class_name").droplevel("holdout")


def screened(names, **options):
    plan, runs = partial(nb.plan_study, "readings", **options), []
    for name in names:
        runs += plan(["standard"], reading=name, heads=HEADS)
        runs += plan(["mixed"], reading=name, heads=["own", "words"])
    return ci.tidy(nb.sweep(runs))


def by_class(results, conditions):
    """Mean accuracy in percent, for each condition and held-out class."""
    parts = {name: tables.rows_of(results, each) for name, each in conditions.items()}
    return 100 * pd.concat(
        {n: part.groupby("class_name").accuracy.mean() for n, part in parts.items()}
    )


def distance_of(results, conditions):
    ours = by_class(results, conditions)
    return (ours - published[ours.index]).abs().mean()


def cheap(probe):
    return {"Mixed": ("mixed", "own"), "Standard probe": ("standard", probe)}


def ranked(results):
    """The distance of each row with each probe, the closest first."""
    distances = {
        (name, probe): distance_of(part, cheap(probe))
        for name, part in results.groupby("reading")
        for probe in ("probe", "probe-unfrozen")
    }
    return pd.Series(distances).sort_values()


screen = screened(rows)
distance = ranked(screen)

# %% jupyter={"source_hidden": true}
# Tabulate the readings.
settings = {
    name: {
        "Ending": row.activation.replace("batch norm and", "norm,"),
        "Ground": "white" if row.background else "black",
        "Palette": row.palette,
        "Images": row.images * nb.study_scale.data.train,
        "Follows": row.watches,
    }
    for name, row in rows.items()
}


def tabulate(results):
    table, listed = [], lambda values: ", ".join(f"{each:.0f}" for each in values)
    for (name, probe), gap in ranked(results).items():
        part, line = results[results.reading == name], {"Row": name} | settings[name]
        line |= {"Probe": "frozen" if probe == "probe" else "unfrozen", "Distance": f"{gap:.1f}"}
        for title, condition in cheap(probe).items():
            seen = 100 * tables.rows_of(part, condition).seen_accuracy.mean()
            line[title] = f"{listed(by_class(part, cheap(probe))[title])} ({seen:.0f})"
        table.append(line)
    theirs = {title: listed(published[title].sort_index()) for title in cheap("probe")}
    table.append({"Row": "published"} | theirs)
    return pd.DataFrame(table, dtype=object).fillna("").set_index("Row")


nb.save_table(tabulate(screen), "screen")

# %% [markdown]
# The closest reading is first. The last two columns give mean accuracy in percent on blue-triangle,
# green-circle, red-circle and yellow-triangle, with seen accuracy in parentheses. Those runs use
# half-size images, so the best three rows run again at the paper's size.

# %%
large = nb.parameters.scale if nb.parameters.seeds else "paper"
CHOOSING = 3  # seeds 0 to 2 choose the reading, and later ones test it
best_three = distance.index.unique(level=0)[:3]
final = screened(best_three, scale=large, seeds=min(nb.parameters.seeds or CHOOSING, CHOOSING))
nb.save_table(tabulate(final), "finalists")

# %% jupyter={"source_hidden": true}
# Conclude.
finalists = ranked(final)
best, best_probe = finalists.index[0]
probes = screen.query("method == 'standard' and head.str.startswith('probe')")
probes = probes.groupby(["reading", "head"]).accuracy.mean()
nb.conclude(
    "readings",
    f"Over {len(distance)} readings, the standard probe names from {share(probes.min())} to "
    f"{share(probes.max())} of held-out images, at {tables.evidence(screen)}. None comes close to "
    f"the paper: the nearest still misses its numbers by {distance.iloc[0]:.0f} points on average.",
    distance.iloc[0] > 10,
)
nb.conclude(
    "finalists",
    "At the paper's image size the best three rows all move further away, and the nearest misses "
    f"by {finalists.iloc[0]:.0f} points. We call it the closest reading. It has a white "
    "background, ordinary named colours and a ReLU after the last convolution. It is only the best "
    "of a poor set, so it is no guess at what the author did.",
    (finalists > distance[finalists.index]).all(),
    (rows[best], best_probe) == (CLOSEST, "probe"),
)

# %% [markdown]
# With three seeds, the order of neighbouring rows is uncertain.
#
# ## Which settings matter most?
#
# The rows are balanced: among those that share one choice, such as a white background, the choices
# of every other setting occur equally often. So the mean over those rows shows what that choice
# does. We did not plan this comparison beforehand, and twelve rows cannot show which settings act
# only together.

# %%
table = {}
for setting, choices in pd.DataFrame(settings).T.items():
    for choice, part in screen.groupby(screen.reading.map(choices)):
        for title in cheap("probe"):
            seeds = tables.rows_of(part, title).groupby("seed")
            holdout, seen = stats.mean(seeds.accuracy.mean()), seeds.seen_accuracy.mean().mean()
            text = f"{holdout.text()} at {100 * seen:.1f} seen"
            table[title, setting, str(choice)] = {"mean": holdout.value, "seen": seen, "text": text}
by_choice = pd.DataFrame.from_dict(table, "index").rename_axis([None, "Setting", "Choice"])
nb.save_table(by_choice.text.unstack(0, sort=False), "settings")

# %% jupyter={"source_hidden": true}
# Conclude.
by_mixed, by_standard = (by_choice["mean"][title] for title in cheap("probe"))
nb.conclude(
    "settings",
    "The two methods depend on different settings. Mixed labels depend most on the background, and "
    f"name {share(by_mixed['Ground', 'white'])} of held-out images on white against "
    f"{share(by_mixed['Ground', 'black'])} on black. The standard probe depends most on how the "
    f"network ends: it names {share(by_standard['Ending', 'none'])} when nothing follows the last "
    f"convolution, and {share(by_standard['Ending', 'relu'])} after a ReLU, which in return "
    "leaves it better on seen classes.",
    by_mixed.groupby("Setting").agg(np.ptp).idxmax() == "Ground",
    by_standard.groupby("Setting").agg(np.ptp).idxmax() == "Ending",
    by_choice.seen["Standard probe"]["Ending"].idxmin() == "none",
)

# %% [markdown]
# ## Does the closest reading predict the rest?
#
# The paper publishes eight more accuracies, those of the expanded and random probes. They took no
# part in the choice, and we named `closest` before it had any run with false copies. So they are a
# fair test of it, which our design set beforehand. On seeds 3 to 12, the three probes must fall in
# the paper's order on both holdouts, and the eight numbers must be within 10 points on average.
#
# The networks were trained on different processors, some in bfloat16 and some in float32, and the
# counts follow the table. Precision made no clear difference
# [where we compared the two](../docs/speed.md#precision), but we compared only the cheap methods.

# %%
count, control = nb.parameters.seeds or CHOOSING + 10, controls[0]
plan_closest = partial(nb.plan_study, "closest", seeds=count, scale=large, reading="closest")
planned = plan_closest(list(ci.METHODS)) + plan_closest([control], heads=HEADS)
every_seed = ci.tidy(nb.sweep(planned))
fresh = every_seed[every_seed.seed >= min(CHOOSING, count - 1)]
tested = fresh[fresh.seed < CHOOSING + 10]

PROBES = ["Standard probe", "Expanded probe", "Random probe"]
test = tables.summary(
    tested,
    PROBES,
    calibrated_accuracy="Calibrated holdout %",
    calibrated_seen_accuracy="Calibrated seen %",
).droplevel("Scale")
test["Published %"] = [f"{100 * tables.published_average(*each):.1f}" for each in test.index]
nb.save_table(test, "prediction")

# %% jupyter={"source_hidden": true}
# Count the networks of each precision.
networks = tested.drop_duplicates("key")
in_half = networks.precision.eq("bfloat16").groupby(networks.method).agg(["sum", "size"])
nb.conclude(
    "precisions",
    "We trained {} of the {} standard networks in bfloat16, {} of the {} expanded ones, {} of the "
    "{} random ones, and {} of the {} with true copies. The others are in float32.".format(
        *in_half.loc[["standard", "expanded", "random", "true copies"]].to_numpy().flat
    ),
)

# %% jupyter={"source_hidden": true}
# Draw Figure 11.
literal, held_out = nb.results(), [name for pair in ci.HOLDOUTS.values() for name in pair]
figure, axes = plt.subplots(1, 4, figsize=(8.4, 3.1), sharey=True)
for ax, title in zip(axes, list(tables.CONDITIONS)[1:], strict=True):
    for part, ink, shift in [(literal, "0.55", -0.2), (fresh, "C0", 0.2)]:
        label = "literal reading" if part is literal else "closest reading, chosen by fit"
        for y, name in enumerate(held_out):
            x = 100 * stats.per_seed(tables.rows_of(part, title), class_name=name)
            ax.plot(x, [y + shift] * len(x), ".", color=ink, alpha=0.4, ms=4)
            ax.plot(x.mean(), y + shift, "o", color=ink, ms=6, label=None if y else label)
    ax.plot(published[title][held_out], range(4), "x", color="black", ms=7, label="published")
    ax.set(title=title, xlim=(-5, 105), ylim=(3.6, -0.6), xlabel="Accuracy (%)")
    ax.grid(axis="x")
axes[0].set_yticks(range(4), held_out)
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
nb.save_figure(
    figure,
    "fig11_readings",
    "The published accuracies, beside our two readings. Small dots are seeds, and large ones their "
    "means. The closest reading was chosen by its fit to the two left panels, on three seeds that "
    "are not drawn. The two right panels are its test.",
    pd.concat(tables.rows_of(pd.concat([literal, fresh]), each) for each in ["Mixed", *PROBES]),
)

# %% [markdown]
# The paper's main claim is that the expanded probe beats the standard one. Its control is the
# random probe, whose network trains for as long on as many false copies, but with labels drawn at
# random. Ours keeps the same copies and gives them their true labels, so it shows what the longer
# training does alone. The table compares each with the standard probe, seed by seed.

# %%
compared = "standard", "expanded", "random", "true copies"
probed, worded = (
    ci.compare(tested, "Standard", {name.capitalize(): (name, head) for name in compared})
    for head in ("probe", "words")
)
nb.save_table(probed.table, "closest")


# %% jupyter={"source_hidden": true}
# Conclude.
def paired(comparison, against):
    pairs = comparison.pairs("Expanded", against)
    return [stats.mean(new - old) for _, new, old in pairs]


main_pair = tested.query("method in ['standard', 'expanded']")
before, after, at_random, at_true = map(probed.mean, probed.conditions)
literal_before, literal_after = (tables.rows_of(literal, n).accuracy.mean() for n in PROBES[:2])
standard_probe, expanded_probe, random_probe = (by_class(tested, {n: n})[n] for n in PROBES)
class_gain = expanded_probe - standard_probe
nb.conclude(
    "closest",
    f"On this reading, structured false copies raise the probe from {share(before)} to "
    f"{share(after)}, and cost no seen accuracy. That is at {tables.evidence(main_pair)}. The gain "
    "is clear on both holdouts, but most of it is on the two held-out circles. The words head "
    "gains less, from "
    f"{share(worded.mean('Standard'))} to {share(worded.mean('Expanded'))}, and clearly only on B.",
    worded.signs("Expanded") == "?+",
    probed.signs("Expanded") == "++" and all(gain.low > 0 for gain in paired(probed, "Standard")),
    class_gain.filter(like="circle").sum() > 0.75 * class_gain.sum(),
    probed.mean("Expanded", True) >= probed.mean("Standard", True),
    0 < worded.mean("Expanded") - worded.mean("Standard") < after - before,
)
nb.conclude(
    "closest_random",
    f"With random labels on the copies, the probe names {share(at_random)}, at "
    f"{tables.evidence(tables.rows_of(tested, 'Random probe'))}. That is clearly above the "
    f"standard probe only on B, and seen accuracy falls to {share(probed.mean('Random', True))}. "
    "Structured labels are clearly better than random ones on both holdouts, again because of the "
    "circles. For the words head that is clear only on B.",
    probed.signs("Random") == "?+",
    all(gain.low > 0 for gain in paired(probed, "Random")),
    [gain.low > 0 for gain in paired(worded, "Random")] == [False, True],
    (expanded_probe - random_probe).filter(like="triangle").abs().max() < 10,
    probed.mean("Random", True) < probed.mean("Standard", True) - 0.02,
)
nb.conclude(
    "closest_longer",
    "Here, longer training alone does not give the gain. With true labels on the same copies, "
    f"the probe names {share(at_true)} of held-out images and "
    f"{share(probed.mean('True copies', True))} of seen ones, which is no clear change from the "
    "standard probe. Structured false labels are clearly better than that on both holdouts, but "
    "for the words head only on B.",
    probed.signs("True copies") == "??",
    all(gain.low > 0 for gain in paired(probed, "True copies")),
    [gain.low > 0 for gain in paired(worded, "True copies")] == [False, True],
)
nb.conclude(
    "same_end",
    "The two readings differ in where the probe starts, more than in where it ends. On the literal "
    f"reading, false copies take it to {share(literal_after)}, which is much the same level. But "
    f"there it starts from {share(literal_before)}, so they count as a loss. These are averages, "
    "and single classes end far apart on the two readings.",
    abs(after - literal_after) < 0.07,
    before < after < literal_before > literal_after,
    (expanded_probe - by_class(literal, {"all": PROBES[1]})["all"]).abs().max() > 20,
)
means = tested.query("head == 'probe'").groupby(["holdout", "method"]).accuracy.mean()
missed_by, literal_missed_by = (
    distance_of(each, {n: n for n in PROBES[1:]}) for each in (tested, literal)
)
nb.conclude(
    "prediction",
    "The closest reading fails both parts of its test. The expanded probe comes "
    "first on both holdouts, and on B all three probes fall in the paper's order. But on A the "
    "random probe is above the standard one, within the noise, where the paper has it below. And "
    f"the probes miss the eight published numbers by {missed_by:.1f} points on average, where the "
    f"test asks for less than 10. The literal reading misses them by {literal_missed_by:.1f}.",
    means["A", "expanded"] > means["A", "random"] > means["A", "standard"],
    probed.signs("Random")[0] == "?",
    means["B", "expanded"] > means["B", "random"] > means["B", "standard"],
    10 < missed_by < 12,
)

# %% [markdown]
# Seeds 0 to 2 helped to choose the reading, so they are outside the test. These are their probes.

# %%
choosing = every_seed[every_seed.seed < CHOOSING]
ci.compare(choosing, "Standard", {name.capitalize(): (name, "probe") for name in compared}).table

# %% [markdown]
# ## When does expansion help?
#
# For each reading we subtract the standard network's accuracy from the expanded one's, and plot
# that against how good the standard network already is. The left panel reads both networks with the
# paper's probe, and the right one with our `words` head. These runs cover the literal reading at
# its two scales, the closest reading at the paper's scale, the six rows that have the usual number
# of images, and two variants of row 1 that the last section explains.

# %%
EXPLAINED = [name for name, row in rows.items() if row.images == 1]
rectified_rows = [name for name in EXPLAINED if rows[name].activation != "none"]
methods, studied = ("standard", "expanded"), EXPLAINED + [each.name for each in VARIED]
effects = [nb.study("expansion", methods, reading=name, heads=HEADS) for name in studied]
effects = pd.concat([*effects, main_pair, nb.results(*methods, all_scales=True)])
READ = "head in ['probe', 'probe-unfrozen', 'words']"
effects = effects.query(READ)

# %% jupyter={"source_hidden": true}
# Draw Figure 17.
table = []
inks = {"literal": "0.3", "rows without a ReLU": "C0", "rows with a ReLU": "C1", "closest": "C4"}
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True)
for (head, reading, at, holdout), part in effects.groupby(["head", "reading", "scale", "holdout"]):
    before, after = (part[part.method == method] for method in methods)
    gain = stats.difference(stats.per_seed(after), stats.per_seed(before))
    calibrated = (stats.per_seed(each, "calibrated_accuracy") for each in (after, before))
    name = f"{reading}, {ci.SCALES[at].data.size} px" if reading in inks else f"row {reading}"
    table.append(
        {"Head": head, "Reading": name, "Holdout": holdout, "Seeds": gain.seeds}
        | {"Standard": tables.with_seen(before), "Expanded": tables.with_seen(after)}
        | {"Change": gain.text(), "Calibrated change": stats.difference(*calibrated).text()}
        | {"start": before.accuracy.mean(), "gain": gain}
    )
    if head == "probe-unfrozen":  # in the table only
        continue
    ax, point = axes[int(head == "words")], (100 * before.accuracy.mean(), 100 * gain.value)
    kind = f"rows {'without' if READINGS[reading].activation == 'none' else 'with'} a ReLU"
    look = {"fmt": "os"[holdout == "B"], "color": inks.get(reading, inks[kind])}
    ax.errorbar(*point, 100 * (gain.high - gain.value), elinewidth=0.6, **look)
for ax, title in zip(axes, ["Read by the probe", "Read by the words head"], strict=True):
    ax.axhline(0, color="0.6", lw=0.8)
    ax.set(title=title, xlabel="Holdout accuracy of the standard network (%)", xlim=(0, 108))
axes[0].set_ylabel("Expanded minus standard (points)")
keys = [plt.Line2D([], [], color=ink, marker="o", ls="") for ink in inks.values()]
figure.legend(keys, inks, loc="outside upper center", ncols=4)
nb.save_figure(
    figure,
    "fig17_expansion",
    "What false copies add, against how good the network already is without them. Circles are "
    "holdout A and squares are B, with 95% intervals. The rows are at small scale, and the literal "
    "reading is at both scales. The closest reading, which was chosen by fit, is at paper scale.",
    effects,
)
gains = pd.DataFrame(table).set_index(["Head", "Reading", "Holdout"])
nb.save_table(gains.drop(columns=["start", "gain"]), "expansion")

# %% jupyter={"source_hidden": true}
# Conclude.
literally = gains.query("Reading.str.startswith('literal')")
by_probe, by_words = (literally.gain[head].tolist() for head in ("probe", "words"))
nb.conclude(
    "scales",
    "On the literal reading, false copies never clearly help the probe at either image size, and "
    "they do most harm where it is best without them. They help the words head in most cases.",
    not any(gain.low > 0 for gain in by_probe),
    np.corrcoef(literally.start["probe"], [gain.value for gain in by_probe])[0, 1] < -0.5,
    np.mean([gain.low > 0 for gain in by_words]) > 0.5,
)

# %% [markdown]
# ## Where false copies help, is it the labels or the longer training?
#
# The rows fall into two groups, by whether the network ends in a ReLU, with or without batch norm
# before it. A trial had suggested that this matters. So we average each seed over a group's rows
# and both holdouts.
#
# The expanded network also trains for five times as many steps as the standard one. After seeing
# these results, we therefore added the control with true labels to all six rows.

# %%
longer = [nb.study("expansion", [control], reading=name, heads=HEADS) for name in EXPLAINED]
by_row = pd.concat([effects[effects.reading.isin(EXPLAINED)], *longer]).query(READ)
has_relu = by_row.reading.isin(rectified_rows)
grouped = {"No ReLU": by_row[~has_relu], "ReLU": by_row[has_relu]}
grouped |= {f"row {name}": part for name, part in effects.groupby("reading") if name in studied}
pooled = pd.concat(grouped, names=["group", None])
pooled = pooled.groupby(["group", "head", "method", "seed"]).mean(numeric_only=True)


def added(group, head, against="standard", column="accuracy"):
    """What false copies add to another kind of training, for each seed."""
    runs = pooled.loc[group, head][column]
    return runs["expanded"] - runs[against]


def change(*arguments, **options):
    return stats.mean(added(*arguments, **options))


# %% jupyter={"source_hidden": true}
# Tabulate the groups.
def scored(group, head, method, column):
    runs = pooled.loc[group, head, method]
    seen = 100 * runs[column.replace("accuracy", "seen_accuracy")].mean()
    return f"{stats.mean(runs[column]).text(share=True)} at {seen:.1f}"


trainings = {"standard": "No copies", "true copies": "True labels", "expanded": "False copies"}
table = {}
for (group, head), _ in pooled.loc[["No ReLU", "ReLU"]].groupby(["group", "head"]):
    for method in trainings:
        line = {}
        for title, column in [("", "accuracy"), (", calibrated", "calibrated_accuracy")]:
            line[f"Holdout{title}"] = scored(group, head, method, column)
            gain = change(group, head, method, column).text()
            line[f"False copies add{title}"] = gain * (method != "expanded")
        table[group, head, trainings[method]] = line
table = pd.DataFrame.from_dict(table, "index").rename_axis(["Rows", "Head", "Training"])
nb.save_table(table, "endings")

# %% [markdown]
# Each accuracy is in percent, with its 95% interval, and is followed by the accuracy on seen
# classes. "False copies add" is how many points the expanded network gains over that line.

# %% jupyter={"source_hidden": true}
# Conclude.
rectified_probe = pooled.loc["ReLU", "probe"].groupby("method").mean()
gained, level = change("ReLU", "probe"), change("ReLU", "probe", column="calibrated_accuracy")
nb.conclude(
    "relu",
    "On the four rows whose network ends in a ReLU, the paper's main effect appears. False copies "
    f"raise the probe from {share(rectified_probe.accuracy['standard'])} to "
    f"{share(rectified_probe.accuracy['expanded'])}, at {tables.evidence(by_row)}. Seen accuracy "
    f"falls from {share(rectified_probe.seen_accuracy['standard'])} to "
    f"{share(rectified_probe.seen_accuracy['expanded'])}, and the gain shrinks to "
    f"{100 * level.value:.0f} points once both probes are calibrated. On the two rows without a "
    "ReLU there is no clear gain.",
    gained.low > 0 and level.low > 0 and level.value < gained.value,
    rectified_probe.seen_accuracy["expanded"] < rectified_probe.seen_accuracy["standard"],
    change("No ReLU", "probe").low < 0,
)
checked = rectified_probe.accuracy
over_true = change("ReLU", "probe", "true copies", "calibrated_accuracy")
nb.conclude(
    "longer",
    "Longer training explains part of the gain. On the rows with a ReLU, as many steps "
    f"with true labels take the probe from {share(checked['standard'])} to "
    f"{share(checked['true copies'])}, and false copies take it to {share(checked['expanded'])}. "
    f"Once both probes are calibrated, the false labels lead by only {100 * over_true.value:.0f} "
    "points, which five seeds barely establish.",
    checked["standard"] < checked["true copies"],
    change("ReLU", "probe", "true copies").low > 0,
    0 < over_true.low < 0.02,
)
nb.conclude(
    "relu_words",
    "But on the rows with a ReLU, the words head gains nothing clear from false copies. It already "
    "reads the standard network about as well as the probe reads the expanded one, and after "
    "equally long training it does as well with true labels as with false ones. So at this "
    "scale the copies seem to make structure easier for the probe to find, more than they add to "
    "it.",
    change("ReLU", "words").low < 0,
    change("ReLU", "words", "true copies").value < 0,
    abs(
        pooled.loc["ReLU", "words", "standard"].accuracy.mean()
        - rectified_probe.calibrated_accuracy["expanded"]
    )
    < 0.05,
)
plain_probe, plain_words = (
    pooled.loc["No ReLU", head].groupby("method").mean() for head in ("probe", "words")
)
by_holdout = grouped["No ReLU"].groupby(["head", "holdout", "method", "seed"]).accuracy.mean()
probe_a, probe_b, words_a, words_b = (
    stats.mean(by_holdout[head, holdout, "expanded"] - by_holdout[head, holdout, "true copies"])
    for head in ("probe", "words")
    for holdout in "AB"
)
nb.conclude(
    "no_relu",
    "On the rows without a ReLU, the false labels harm the probe, but clearly so only on holdout "
    "B. Over both holdouts, and after equally long training, it names "
    f"{share(plain_probe.accuracy['true copies'])} with true labels and "
    f"{share(plain_probe.accuracy['expanded'])} with false ones, at {tables.evidence(by_row)}. "
    "That gap is barely established once both are calibrated. The words head names about as many "
    f"either way, but only on average. False labels add {100 * words_a.value:.0f} points on A, "
    f"and take {-100 * words_b.value:.0f} on B, where the seeds disagree more. With both heads, "
    "false copies leave seen accuracy a few points higher.",
    probe_b.high < 0 and probe_a.low < 0 < probe_a.high,
    words_a.low > 0 and words_b.value < 0 < words_b.high,
    words_b.high - words_b.low > words_a.high - words_a.low,
    change("No ReLU", "probe", "true copies").high < 0,
    -0.02 < change("No ReLU", "probe", "true copies", "calibrated_accuracy").high < 0,
    abs(change("No ReLU", "words", "true copies").value) < 0.05,
    *(
        0.02 < each.seen_accuracy["expanded"] - each.seen_accuracy["true copies"] < 0.07
        for each in (plain_probe, plain_words)
    ),
)
nb.conclude(
    "short_readings",
    "The paper leaves some settings open. With those that come closest to its numbers, the copies "
    f"do help, and take accuracy from {share(probed.mean('Standard'))} to "
    f"{share(probed.mean('Expanded'))}, at no cost on seen classes. We chose those settings by "
    "fit, and they still miss the published numbers.",
    probed.mean("Expanded", True) >= probed.mean("Standard", True),
    probed.signs("Expanded") == "++",
    missed_by > 10,
)

# %% [markdown]
# ## Is it the ReLU, or the background?
#
# Both rows without a ReLU have a black background, and three of the four with one are white. To
# tell the two settings apart, we take row 1, which is black and has no ReLU, and change one of them
# at a time. The table gives holdout accuracy and then seen accuracy, as above. Its last column
# shows how much each change adds to the gain from false copies.

# %% jupyter={"source_hidden": true}
# Tabulate the variants.
variants, table = ["row 1", *(f"row {each.name}" for each in VARIED)], {}
for title, head, column in [
    ("probe", "probe", "accuracy"),
    ("probe, calibrated", "probe", "calibrated_accuracy"),
    ("words", "words", "accuracy"),
]:
    for name in variants:
        line = {trainings[each]: scored(name, head, each, column) for each in methods}
        gain = added(name, head, column=column)
        line["Gain"] = stats.mean(gain)
        line["Gain over row 1's"] = stats.mean(gain - added("row 1", head, column=column))
        table[title, name] = line
causes = pd.DataFrame.from_dict(table, "index").rename_axis(["Head", "Reading"])
table = causes.map(lambda cell: cell if isinstance(cell, str) else cell.text())
table.loc[(slice(None), "row 1"), "Gain over row 1's"] = "baseline"
nb.save_table(table, "causes")

# %% jupyter={"source_hidden": true}
# Conclude.
plain, on_white, with_relu = causes.Gain["probe"][variants]
calibrated_white = causes.Gain["probe, calibrated", "row 1-white"]
nb.conclude(
    "causes",
    "We cannot say that the ReLU is the cause, since most of the rows with one also have a white "
    "background. When we change one setting at a time, a ReLU adds "
    f"{100 * (with_relu.value - plain.value):.0f} points to the gain from false copies, and a "
    f"white background adds {100 * (on_white.value - plain.value):.0f}. Neither is established at "
    f"{tables.evidence(by_row)}. On white, false copies do help the calibrated probe without any "
    "ReLU.",
    with_relu.value > plain.value < on_white.value,
    all(each.low < 0 for each in causes["Gain over row 1's"]["probe"][variants[1:]]),
    calibrated_white.low > 0,
)

# %% [markdown]
# **Try it.** Write a similarity that counts only the colour, and pass it as `equal_words` is
# passed. Which held-out classes survive? Or run notebook 2 with `reading = "closest"`,
# `scale = "small"` and `seeds = 3`, to draw Figures 4 and 5 for that reading after a few minutes of
# training. [Notebook 9](09_real_images.ipynb) moves to real images.
