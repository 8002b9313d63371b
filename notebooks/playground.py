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
# # Playground
#
# **What does each method tell the network, and what does the network then see?** Run all cells, and
# move the controls. They need a running kernel; without one, only the pictures show.
# [Notebook 1](01_data_and_method.ipynb) explains the methods.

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
scale = None  # "smoke" makes it a quick test of the plumbing
seeds = None  # this notebook trains live, so it needs neither seeds nor records
results = None
out = None

# %% jupyter={"source_hidden": true}
# Set up.
import html
import io
import threading
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import ipywidgets as widgets
import numpy as np
import seaborn as sns
import torch
from IPython.display import HTML, Image, display
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

import ci_lib as ci
from ci_lib.report.charts import class_style, show_images
from ci_lib.report.notebook import open_notebook
from ci_lib.shapes import COLOURS, FILLS, OUTLINES, parse

nb = open_notebook("playground", globals())
quick = scale == "smoke"
at = "smoke" if quick else "small"
shapes = ci.SCALES[at].data

# %% [markdown]
# ## 1. Names and targets
#
# Any names will do here, with commas between them; press Enter to apply them. A row of the right
# panel is what an image of that class is told on average, false copies included. Held-out classes,
# marked with a star, have no images and so no row.

# %%
wide = {"layout": {"width": "95%"}, "continuous_update": False}
names = widgets.Text(", ".join(shapes.names), description="Classes", **wide)
holdout = widgets.Text(", ".join(ci.HOLDOUTS["A"]), description="Held out", **wide)
method = widgets.ToggleButtons(options=[*ci.METHODS, "reliable"], value="reliable")
beta = widgets.FloatSlider(0.2, max=1, step=0.05, description="beta", continuous_update=False)


@contextmanager
def blaming(box):
    try:
        yield [each.strip() for each in box.value.split(",") if each.strip()]
    except ci.Problem as problem:
        raise ci.Problem(f"In the box “{box.description}”: {problem}") from None


def chosen():
    """The classes and the method that the controls ask for."""
    with blaming(names) as listed:
        if len(ci.hold_out(listed, []).names) > 40:
            raise ci.Problem("The playground has room for 40 classes.")
    with blaming(holdout) as unseen:
        classes, recipe = ci.hold_out(listed, unseen), ci.METHODS.get(method.value, ci.RELIABLE)
    beta.disabled = method.value not in ("expanded", "random")
    if not beta.disabled:
        recipe = replace(recipe, distortion=partial(recipe.distortion, beta=beta.value))
    return classes, recipe


class Screen:
    """Shows a figure, or the message for a slip in the controls, and keeps it in a saved copy."""

    turn = threading.RLock()  # two controls may be answered at once, so no pyplot either

    def __init__(self, make_figure, *watched):
        self.place = display(HTML(""), display_id=True)
        for control in watched:
            control.observe(lambda _: self.show(make_figure), "value")
        self.show(make_figure)

    def show(self, make_figure):
        with self.turn:
            try:
                (figure := make_figure()).savefig(png := io.BytesIO(), dpi=90)
                titles = "; ".join(filter(None, (ax.get_title() for ax in figure.axes)))
                self.place.update(Image(png.getvalue(), alt=" ".join(titles.split())))
            except ci.Problem as problem:
                self.tell(problem)

    def tell(self, message):
        self.place.update(HTML(f"<b>{html.escape(str(message))}</b>"))


# %%
def show_targets():
    classes, recipe = chosen()
    labels = torch.tensor(classes.seen).nonzero().flatten().repeat_interleave(2000)
    targets = recipe.distortion(labels, classes, np.random.default_rng(0))
    told = torch.zeros_like(targets.table)
    told.index_add_(0, labels[targets.rows], targets.table[targets.labels])
    panels = {
        "Similarity": ci.similarity_matrix(classes.names),
        f"Targets: {recipe.name}": told / told.sum(1, True),
    }
    ticks = [name.replace("$", r"\$") + " *" * (name in classes.holdout) for name in classes.names]
    axes = (figure := Figure((8, 3.9))).subplots(1, 2, sharey=True)
    for ax, (title, matrix) in zip(axes, panels.items(), strict=True):
        scale = {"norm": PowerNorm(0.5, 0, 1), "cmap": "Blues", "cbar": ax is axes[1]}
        sns.heatmap(matrix, xticklabels=ticks, yticklabels=ticks, ax=ax, **scale)
        ax.set_title(title)
    return figure


display(widgets.VBox(controls := [names, holdout, method, beta]))
first_screen = Screen(show_targets, *controls)

# %% [markdown]
# ## 2. Train
#
# This opens on a shipped network, and *Train* trains one with the choices above. The names must be
# ones that we can draw: a colour (red, blue, green, yellow, cyan, magenta), a shape (circle,
# rectangle, triangle, cross) and, if you like, a fill (solid, hollow, striped). One seed is an
# anecdote; train again for another.
#
# Each network is read in two ways. Its *own* last layer is the one that it was trained with. The
# *probe* is a new last layer, trained afterwards on mixed labels, so it can name a held-out class
# even if the own layer cannot. Our recipe has its *words* head in the probe's place.

# %%
epochs = widgets.IntSlider(1 if quick else 20, min=1, max=80, description="Epochs")
start = widgets.Button(description="Train", button_style="primary")
stop = widgets.Button(description="Stop", disabled=True)
trained = widgets.IntText(0)  # counts finished runs, which gives the seed and redraws part 3
latest, busy = {}, threading.Lock()


def draw_curve(losses, length, title):
    ax = (figure := Figure((8, 2.6))).subplots()
    ax.plot(range(1, len(losses) + 1), losses, marker=".")
    ax.set(xlim=(0, length + 1), xlabel="Epoch", ylabel="Training loss", title=title)
    ax.xaxis.get_major_locator().set_params(integer=True)
    return figure


def present(run, outcome):
    scores = ci.tidy([outcome.record]).groupby("head")[["seen_accuracy", "accuracy"]].mean()
    lines = ["{} head: seen {:.1%}, held out {:.1%}".format(*row) for row in scores.itertuples()]
    title = "\n".join([f"{run.method.name}, {shapes.size} px, seed {run.seed}", *lines])
    curve.show(lambda: draw_curve(outcome.record.loss, run.epochs, title))
    latest.update(outcome=outcome, run=run)
    trained.value += 1


def train():
    classes, recipe = chosen()
    with blaming(names):
        data = replace(shapes, names=classes.names)
    kept = ["own", "words" if recipe.name == "reliable" else "probe"]
    recipe = replace(recipe, heads=tuple(each for each in recipe.heads if each.name in kept))
    run, losses = ci.Run(data, classes.holdout, recipe, epochs.value, trained.value), []
    with blaming(holdout):
        run.check_scorable()

    def on_epoch(loss):
        losses.append(loss)
        if stop.disabled:
            raise ci.Problem(f"Stopped at epoch {len(losses)}. Part 3 keeps the earlier network.")
        curve.show(lambda: draw_curve(losses, run.epochs, "Training"))

    present(run, ci.execute(run, on_epoch=on_epoch))


def in_background():
    """So that the kernel is free to hear Stop."""
    start.disabled, stop.disabled = True, False
    try:
        train()
    except Exception as error:
        curve.tell(error)
    finally:
        start.disabled, stop.disabled = False, True
        busy.release()


start.on_click(lambda _: busy.acquire(False) and threading.Thread(target=in_background).start())
stop.on_click(lambda _: setattr(stop, "disabled", True))
display(widgets.HBox([epochs, start, stop]))
curve = Screen(lambda: draw_curve([], 1, "Opening"))
(first,) = ci.plan(at, 1, "reliable", "A", reading="1", heads=["own", "words"])
present(first, ci.load_network(first, nb.parameters.results))

# %% [markdown]
# ## 3. Ask the network
#
# The picture is new to the latest network. Training saw radii of 12 to 22 and noise of 0.05, so
# see where it gives way. Bars are the softmax of its scores, which are soft by design. A star marks
# a held-out class.

# %%
colour = widgets.Dropdown(options=list(COLOURS), description="Colour")
shape = widgets.Dropdown(options=list(OUTLINES), description="Shape")
fill = widgets.Dropdown(options=list(FILLS), description="Fill")
radius = widgets.IntSlider(18, min=4, max=32, description="Radius", continuous_update=False)
noise = widgets.FloatSlider(0.05, max=0.6, step=0.05, description="Noise", continuous_update=False)


def show_prediction():
    outcome, run, parts = latest["outcome"], latest["run"], (colour.value, shape.value, fill.value)
    painter = replace(shapes, radius=(radius.value, radius.value), gaussian=noise.value)
    image = painter.draw(name := "-".join(parts), 1)
    known = parts in map(parse, run.classes.names)
    left, *axes = (figure := Figure((9, 3.1))).subplots(1, 3)
    show_images(left, image, name + "\nis no class of this network" * (not known))
    ticks = [each + " *" * (each in run.holdout) for each in run.classes.names]
    inks = [class_style(each)["color"] for each in run.classes.names]
    for ax, head in zip(axes, outcome.heads, strict=True):
        shares = outcome.scores(image, head)[0].softmax(dim=0)
        ax.barh(ticks, shares, color=inks)
        ax.set(xlim=(0, 1), title=f"{run.method.name}, {head} head:\n{ticks[shares.argmax()]}")
        ax.invert_yaxis()
    return figure


display(widgets.VBox([widgets.HBox([colour, shape, fill]), widgets.HBox([radius, noise])]))
last_screen = Screen(show_prediction, colour, shape, fill, radius, noise, trained)

# %% [markdown]
# **Try it.** Hold out `blue-circle, blue-rectangle`, so that blue is seen only on triangles. Does
# any method cope? Then try [your own images](own_images.ipynb).
