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
# # 11. Other readings of the paper
#
# **Do false copies lose to the standard probe, or only under the settings that we chose?** The
# paper does not state its background, its colours, how many images it used, or what follows the
# last convolution. We call one choice of all such settings a *reading*. Notebooks 2 to 6 use the
# *literal* reading, which adds as little as it can to the text. Here we try others, following
# [a design](../docs/readings.md) that was fixed before the first run.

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

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

import ci_lib as ci
from ci_lib import stats
from ci_lib.distortions import expanded
from ci_lib.experiments.readings import SCREENED
from ci_lib.report import tables
from ci_lib.report.notebook import open_notebook

nb = open_notebook("11_readings", globals(), shipped_studies=shipped_studies)
literal = nb.results()
HEADS = "own", "probe", "probe-unfrozen", "words"

# %% [markdown]
# ## Which reading comes closest to the published numbers?
#
# Six settings make 96 readings. The design has twelve rows that vary five of them evenly. The sixth
# is whether batch norm stays frozen while the probe trains, and each row is scored both ways.
# **Only the six rows with 400 images a class have run.** The six with 1,600 have not, so no reading
# is named `closest` yet.
#
# Only the two cheap methods are trained: mixed labels, and one-hot labels for the standard probe.
# The paper publishes their accuracy on four held-out classes. A reading's *distance* is how far it
# lies from those eight numbers, on average. Ranking by it looks at held-out images, so this is an
# **oracle** choice, and the winner is chosen by fit.

# %%
rows = {each.name: each for each in SCREENED[:: 6 if nb.smoke else 1] if each.images == 1}
runs = []
for name in rows:
    runs += nb.plan_study("readings", ["standard"], reading=name, heads=HEADS)
    runs += nb.plan_study("readings", ["mixed"], reading=name, heads=["own", "words"])
screen = ci.tidy(nb.sweep(runs))

# %%
published = 100 * tables.published().drop("average", level="class_name").droplevel("holdout")


def by_class(results, conditions):
    """Mean accuracy in percent, for each condition and held-out class."""
    parts = {name: tables.rows_of(results, each) for name, each in conditions.items()}
    return 100 * pd.concat(
        {n: part.groupby("class_name").accuracy.mean() for n, part in parts.items()}
    )


def cheap(probe):
    return {"Mixed": ("mixed", "own"), "Standard probe": ("standard", probe)}


cells = pd.DataFrame(
    {
        (name, probe): by_class(part, cheap(probe))
        for name, part in screen.groupby("reading")
        for probe in ("probe", "probe-unfrozen")
    }
)
distance = cells.sub(published[cells.index], axis=0).abs().mean().sort_values()

# %%
table = []
for name, probe in distance.index:
    row, part = rows[name], screen[screen.reading == name]
    line = {
        "Row": name,
        "Ending": row.activation.replace("batch norm and", "norm,"),
        "Ground": "white" if row.background else "black",
        "Palette": row.palette,
        "Images": row.images * nb.study_scale.data.train,
        "Follows": row.watches,
        "Probe": "frozen" if probe == "probe" else "unfrozen",
        "Distance": f"{distance[name, probe]:.1f}",
    }
    for title, condition in cheap(probe).items():
        seen = 100 * tables.rows_of(part, condition).seen_accuracy.mean()
        line[title] = ", ".join(f"{each:.0f}" for each in cells[name, probe][title])
        line[title] += f" ({seen:.0f})"
    table.append(line)
table.append({"Row": "paper"})
for title in cheap("probe"):
    table[-1][title] = ", ".join(f"{each:.0f}" for each in published[cells.index][title])
table = pd.DataFrame(table, dtype=object).fillna("").set_index("Row")
nb.save_table(table, "screen")
table

# %% [markdown]
# The closest reading is first. The last two columns give mean accuracy in percent on blue-triangle,
# green-circle, red-circle and yellow-triangle, with seen accuracy in parentheses. The figure shows
# the seeds behind the first line, beside our literal reading and the paper.

# %%
best, best_probe = distance.index[0]
closest = screen[screen.reading == best]
held_out = [name for pair in ci.HOLDOUTS.values() for name in pair]
figure, axes = plt.subplots(1, 4, figsize=(8.4, 3.1), sharey=True)
for ax, title in zip(axes, list(tables.CONDITIONS)[1:], strict=True):
    ours = {f"literal, {tables.evidence(literal)}": (tables.rows_of(literal, title), "0.55", -0.2)}
    if title in cheap(best_probe):
        part = tables.rows_of(closest, cheap(best_probe)[title])
        ours[f"row {best}, chosen by fit, {tables.evidence(screen)}"] = part, "C0", 0.2
    for label, (part, ink, shift) in ours.items():
        for y, name in enumerate(held_out):
            x = 100 * stats.per_seed(part, class_name=name)
            ax.plot(x, [y + shift] * len(x), ".", color=ink, alpha=0.4, ms=4)
            ax.plot(x.mean(), y + shift, "o", color=ink, ms=6, label=None if y else label)
    ax.plot(published[title][held_out], range(4), "x", color="black", ms=7, label="published")
    ax.set(title=title, xlim=(-5, 105), ylim=(3.6, -0.6), xlabel="Accuracy (%)")
    ax.grid(axis="x")
axes[0].set_yticks(range(4), held_out)
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
nb.save_figure(figure, "fig15_readings", note="small dots are seeds, and large ones their means")

# %%
on_literal = (by_class(literal, cheap("probe")) - published[cells.index]).abs().mean()
probes = screen.query("head == 'probe'").groupby("reading").accuracy.mean()
nb.save_findings(
    "screen",
    spread=f"Over {len(rows)} ways to set what the paper leaves open, the standard probe scores "
    f"from {probes.min():.0%} to {probes.max():.0%} on held-out classes, at "
    f"{tables.evidence(screen)}.",
    closest=f"The closest so far is row {best}, which lies {distance.iloc[0]:.0f} points from the "
    f"eight numbers that chose it. Row 1 is the literal reading, and lies "
    f"{distance['1', 'probe']:.0f} points from them. With its usual images, at "
    f"{tables.evidence(literal)}, it lies {on_literal:.0f}.",
)

# %% [markdown]
# In the shipped runs, no row comes close to the paper. The two nearest have a white background and
# a ReLU, and like the paper they find blue-triangle the hardest class. Mixed labels do better in
# all the white rows than in the black ones. With three seeds, the order of neighbouring rows is
# uncertain.
#
# ## When does expansion help?
#
# For each reading we subtract the standard network's accuracy from the expanded one's, and plot
# that against how good the standard network already is. The left panel reads both networks with the
# paper's probe, and the right one with our `words` head. So far only the literal reading has these
# runs, at its two scales.

# %%
EXPLAINED = []  # rows to add, such as "10"; each takes 20 runs
methods = "standard", "expanded"
effects = [nb.study("expansion", methods, reading=name, heads=HEADS) for name in EXPLAINED]
effects = pd.concat([*effects, nb.results(*methods, all_scales=True)])
effects = effects.query("head in ['probe', 'words']")

# %%
table = []
figure, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True)
for (head, reading, at, holdout), part in effects.groupby(["head", "reading", "scale", "holdout"]):
    before, after = (part[part.method == method] for method in methods)
    gain = stats.difference(stats.per_seed(after), stats.per_seed(before))
    name = f"literal, {ci.SCALES[at].data.size} px" if reading == "literal" else f"row {reading}"
    table.append(
        {"Head": head, "Reading": name, "Holdout": holdout, "Seeds": gain.seeds}
        | {"Standard": tables.with_seen(before), "Expanded": tables.with_seen(after)}
        | {"Change": gain.text(), "start": before.accuracy.mean(), "gain": gain}
    )
    ax, point = axes[int(head == "words")], (100 * before.accuracy.mean(), 100 * gain.value)
    look = {"fmt": "os"[holdout == "B"], "color": "0.3" if reading == "literal" else "C0"}
    ax.errorbar(*point, 100 * (gain.high - gain.value), elinewidth=0.6, **look)
    short = f"{ci.SCALES[at].data.size} px" if reading == "literal" else reading
    ax.annotate(short, point, (4, 3), textcoords="offset points", size=7, color=look["color"])
for ax, title in zip(axes, ["Read by the probe", "Read by the words head"], strict=True):
    ax.axhline(0, color="0.6", lw=0.8)
    ax.set(title=title, xlabel="Holdout accuracy of the standard network (%)", xlim=(0, 108))
axes[0].set_ylabel("Expanded minus standard (points)")
note = "circles: A; squares: B; grey: literal reading; bars: 95% intervals"
nb.save_figure(figure, "fig16_expansion", effects, note)
gains = pd.DataFrame(table).set_index(["Head", "Reading", "Holdout"])
nb.save_table(table := gains.drop(columns=["start", "gain"]), "expansion")
table

# %% [markdown]
# In the shipped runs, the answer depends on the head. Read by the probe, false copies never clearly
# help on these shapes, and they do most harm where the standard network is best. Read by the words
# head, the same networks gain from them, clearly so in three of four cases.
#
# ## What happens during expanded training?
#
# False copies give the loss two floors. A network that knows only an image's class can do no better
# than the first. To go lower it must memorise which images got which false labels, and once it has
# memorised them all it reaches the second.
#
# On the literal reading and holdout B, we stop training at several points and probe the network.
# For comparison, one-hot training takes the same steps, on the same rows with their true labels. A
# last control draws new false copies for every epoch, so that there is nothing to memorise.


# %%
def same_rows(labels, classes, rng):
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
train = partial(nb.study, "expansion", holdouts="B", heads=HEADS)
full = 4 * nb.study_scale.epochs
stops = [1, 2] if nb.smoke else [5, 10, 20]
fixed = nb.plan_study("reproduction", ["expanded"], holdouts="B")
on_b = ci.tidy(records := nb.sweep(fixed))
one_hot = [train([ci.Method(f"same rows, {n} epochs", same_rows)], epochs=n) for n in stops]
early = [train([ci.Method(f"expanded, {n} epochs", expanded)], epochs=n) for n in stops]
anew = nb.plan_study(
    "expansion", [ci.Method("redrawn", redrawn, length=4)], holdouts="B", heads=HEADS
)
curves = {
    "False copies": pd.concat([*early, on_b]),
    "True labels, same steps": pd.concat(one_hot),
    "False copies, redrawn": ci.tidy(anew_records := nb.sweep(anew)),
}

# %%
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
    ax.set(title=f"Read by the {head} head", xlabel="Epoch", ylabel="Accuracy (%)", ylim=(0, 102))
figure.legend(*axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=3)
drawn = pd.concat(curves.values()).query("head in ['probe', 'words']")
nb.save_figure(figure, "fig17_memorising", drawn, "holdout B; dots: seeds; dashed: seen classes")

# %%
at_the_end = pd.concat([on_b, curves["False copies, redrawn"]])
ends = {"False copies": "expanded", "Redrawn": "redrawn"}
compared = {
    head: ci.compare(
        at_the_end,
        f"False copies ({head})",
        {f"{label} ({head})": (method, head) for label, method in ends.items()},
        calibrated=True,
    )
    for head in ("probe", "words")
}
nb.save_table(table := pd.concat(each.table for each in compared.values()), "redrawn")
table

# %%
nb.save_findings(
    "redrawn",
    redrawn="Against false copies that stay fixed, redrawn ones are "
    f"{compared['probe'].phrase('Redrawn (probe)')} with the calibrated probe, and "
    f"{compared['words'].phrase('Redrawn (words)')} with the words head.",
)

# %% [markdown]
# In the shipped runs, the loss on fixed copies falls well below the first floor, so the network
# memorises many of its false labels. Redrawn copies prevent that, and both heads then do better. So
# memorising seems to be part of why false copies disappoint here.
#
# **Try it.** Notebooks 2 to 5 take a `reading`. With `reading = "8"`, `scale = "small"` and
# `seeds = 3`, notebook 2 draws Figures 4 and 5 for that row, after training for a few minutes.
