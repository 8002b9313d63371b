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
# move the controls. They need a running kernel; without one, you see their first pictures.
# [Notebook 1](01_data_and_method.ipynb) explains the methods.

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
scale = None  # "smoke" makes it a quick test of the plumbing
seeds = None  # this notebook trains live, so it needs neither seeds nor records
results = None
out = None

# %%
import base64
import html
import io
import threading
from dataclasses import replace
from functools import partial

import ipywidgets as widgets
import numpy as np
import seaborn as sns
import torch
from IPython.display import display
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

import ci_lib as ci
from ci_lib.report.charts import class_style, show_images
from ci_lib.report.notebook import open_notebook
from ci_lib.shapes import COLOURS, OUTLINES

nb = open_notebook("playground", globals())
quick = scale == "smoke"
shapes = ci.SCALES["smoke" if quick else "small"].data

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


def chosen():
    """The classes and the method that the controls ask for."""
    lists = (
        [each.strip() for each in box.value.split(",") if each.strip()] for box in (names, holdout)
    )
    classes, recipe = ci.hold_out(*lists), ci.METHODS.get(method.value, ci.RELIABLE)
    if len(classes.names) > 40:
        raise ci.Problem("The playground has room for 40 classes.")
    beta.disabled = method.value not in ("expanded", "random")
    if not beta.disabled:
        recipe = replace(recipe, distortion=partial(recipe.distortion, beta=beta.value))
    return classes, recipe


class Screen(widgets.VBox):
    """Shows a figure, or the message for a slip in the controls."""

    turn = threading.RLock()  # JupyterLab may answer two controls at once, so no pyplot either

    def __init__(self):
        self.image, self.message = widgets.Image(layout={"max_width": "50em"}), widgets.HTML()
        super().__init__([self.message, self.image])

    def draw(self, figure):
        figure.savefig(png := io.BytesIO(), dpi=110)
        self.image.value = png.getvalue()

    def attempt(self, make_figure):
        with self.turn:
            self.message.value = ""
            try:
                self.draw(make_figure())
            except ci.Problem as problem:
                self.message.value = f"<b>{html.escape(str(problem))}</b>"

    def show(self, make_figure, *watched):
        """Draw now, and whenever a control changes. Without a kernel, a still picture shows."""
        for control in watched:
            control.observe(lambda _: self.attempt(make_figure), "value")
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        live = {"application/vnd.jupyter.widget-view+json": view}
        place = display(live, raw=True, display_id=True)
        self.attempt(make_figure)
        place.update(live | {"image/png": base64.b64encode(self.image.value).decode()}, raw=True)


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
Screen().show(show_targets, *controls)

# %% [markdown]
# ## 2. Train
#
# This opens on a shipped network, and *Train* trains one with the choices above. The names must be
# ones that we can draw: a colour (red, blue, green, yellow, cyan, magenta), a shape (circle,
# rectangle, triangle, cross) and, if you like, a fill (solid, hollow, striped). One seed is an
# anecdote; train again for another.

# %%
epochs = widgets.IntSlider(1 if quick else 20, min=1, max=80, description="Epochs")
button, curve = widgets.Button(description="Train", button_style="primary"), Screen()
trained = widgets.IntText(0)  # counts finished runs, which gives the seed and redraws part 3
latest = {}


def draw_curve(losses, title):
    ax = (figure := Figure((8, 2.2))).subplots()
    ax.plot(range(1, len(losses) + 1), losses, marker=".")
    ax.set(xlim=(0, epochs.value + 1), xlabel="Epoch", ylabel="Training loss", title=title)
    ax.xaxis.get_major_locator().set_params(integer=True)
    return figure


def train():
    classes, recipe = chosen()
    head = {"mixed": "own", "reliable": "words"}.get(recipe.name, "probe")
    recipe = replace(recipe, heads=tuple(each for each in recipe.heads if each.name == head))
    run = ci.Run(
        replace(shapes, names=classes.names), classes.holdout, recipe, epochs.value, trained.value
    )
    losses = []

    def on_epoch(loss):
        losses.append(loss)
        curve.draw(draw_curve(losses, "Training"))

    return present(run, ci.execute(run, on_epoch=on_epoch))


def present(run, outcome):
    scores = ci.tidy([outcome.record])[["seen_accuracy", "accuracy"]].mean()
    title = f"{run.method.name}, {run.method.heads[0].name} head, {shapes.size} px, seed {run.seed}"
    latest.update(outcome=outcome, classes=run.classes)
    trained.value += 1
    return draw_curve(
        outcome.record.loss, "{}: seen {:.1%}, held out {:.1%}".format(title, *scores)
    )


(first,) = ci.plan("smoke" if quick else "small", 1, "reliable", "A", reading="1", heads=["words"])
button.on_click(lambda _: curve.attempt(train))
display(widgets.HBox([epochs, button]))
curve.show(lambda: present(first, ci.load_network(first, nb.parameters.results)))

# %% [markdown]
# ## 3. Ask the network
#
# The picture is new to the latest network. Training saw radii of 12 to 22 and noise of 0.05, so
# see where it gives way. Bars are the softmax of its scores, which are soft by design.

# %%
colour = widgets.Dropdown(options=list(COLOURS), description="Colour")
shape = widgets.Dropdown(options=list(OUTLINES), description="Shape")
radius = widgets.IntSlider(18, min=4, max=32, description="Radius", continuous_update=False)
noise = widgets.FloatSlider(0.05, max=0.6, step=0.05, description="Noise", continuous_update=False)


def show_prediction():
    if not latest:
        raise ci.Problem("Train a network first.")
    painter = replace(shapes, radius=(radius.value, radius.value), gaussian=noise.value)
    image = painter.draw(name := f"{colour.value}-{shape.value}", 1)
    shares = latest["outcome"].scores(image)[0].softmax(dim=0)
    classes = latest["classes"]
    left, right = (figure := Figure((8, 2.9))).subplots(1, 2, width_ratios=[1, 2])
    show_images(left, image, name)
    ticks = [each + " *" * (each in classes.holdout) for each in classes.names]
    right.barh(ticks, shares, color=[class_style(each)["color"] for each in classes.names])
    right.set(xlim=(0, 1), xlabel="Score", title=f"Predicted: {ticks[shares.argmax()]}")
    right.invert_yaxis()
    return figure


display(widgets.VBox([widgets.HBox([colour, shape]), widgets.HBox([radius, noise])]))
Screen().show(show_prediction, colour, shape, radius, noise, trained)

# %% [markdown]
# **Try it.** Hold out `blue-circle, blue-rectangle`, so that blue is seen only on triangles. Does
# any method cope? Then try [your own images](own_images.ipynb).
