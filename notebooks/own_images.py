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
# # Tutorial: your own images
#
# **Can a model name a combination of which you have no picture?** Put each class in a folder whose
# name has its words, such as `Red Circle`. Set `folder` and `holdout` below to use your pictures,
# which are only read. Without them, this tutorial draws an example.
# [The manual](../docs/own-images.md) has every option.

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
out = None  # the folder that receives models/; None is results/
folder = None  # your pictures, with a subfolder for each class
holdout = None  # a class not to train on, such as "Red Circle", or several with commas between

# %% jupyter={"source_hidden": true}
# Set up.
import html
import itertools
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from IPython.display import HTML
from PIL import Image

import ci_lib as ci
from ci_lib.distortions import expanded
from ci_lib.experiments.files import workspace
from ci_lib.metrics import calibration_bias
from ci_lib.model import cnn
from ci_lib.report.notebook import open_notebook, say, show

nb = open_notebook("own_images", globals(), folder=folder, holdout=holdout)
count, epochs = (8, 1) if scale == "smoke" else (100, 14)
if not folder:
    torch.set_num_threads(1)  # the example gains little from more, and then repeats exactly

# %% [markdown]
# ## An example folder
#
# Nine combinations, in a temporary folder. We will hold out `Red Circle` to measure the method, and
# we leave `Blue Cross` empty, as if we had no picture of one.

# %%
scratch = tempfile.TemporaryDirectory()
example, new = Path(scratch.name, "example"), Path(scratch.name, "new")
shapes = ci.Shapes(size=16, radius=(20, 28))


def save(name, count, place):
    place.mkdir(parents=True)
    for index, image in enumerate(shapes.draw(name, count)):
        Image.fromarray(image.permute(1, 2, 0).numpy()).save(place / f"{index}.png")


for colour in ("Red", "Green", "Blue"):
    for shape in ("Circle", "Cross", "Triangle"):
        name = f"{colour} {shape}"
        save(name, 0 if name == "Blue Cross" else count, example / name)
save("Blue Cross", 8, new)

# %% [markdown]
# ## Fit
#
# One call checks the folder, trains [our method](09_real_images.ipynb) and a one-hot baseline, and
# writes the model, `report.json` and `report.html`. Each run of this cell gets a new folder, so no
# model is lost. On the command line it is
# `python -m ci_lib fit pictures --holdout "Red Circle" --out model`.

# %%
pictures = Path(str(folder)).expanduser() if folder else example
held_out = holdout.split(",") if isinstance(holdout, str) else holdout
held_out = held_out or ([] if folder else ["Red Circle"])
home = nb.parameters.out or workspace() / "results"
places = (home / "models" / f"{pictures.resolve().name}-{n}" for n in itertools.count(1))
place = next(each for each in places if not each.exists())

small = {"size": 16, "epochs": epochs, "quiet": True} if not folder or nb.smoke else {}
fitted = ci.fit(pictures, held_out, out=place, **small)
print(f"The model and its reports are in {fitted.out.relative_to(home)}, under `out` or results/.")

# %%
report = fitted.report
accuracy = {
    scores["method"]: {name: each["accuracy"] for name, each in scores["per_class"].items()}
    for scores in (report, report["baseline"])
}
table = (100 * pd.DataFrame(accuracy, dtype=float)).round(1).rename_axis("Accuracy %, one seed")
table.join(pd.DataFrame(report["images"]).add_suffix(" images")).sort_index()

# %% [markdown]
# Here is the whole of `report.html`, with any notes on the pictures.

# %%
page = html.escape((fitted.out / "report.html").read_text(encoding="utf-8"))
HTML(f'<div><iframe srcdoc="{page}" title="Report" width="100%" height="600"></iframe></div>')

# %% [markdown]
# ## Predict
#
# The example's model knows all nine names, and here it meets blue crosses for the first time. Your
# own model is shown up to eight of the pictures that it got most wrong.

# %%
files = [pictures / each["file"] for each in report["worst_mistakes"][:8]] if folder else new
model = ci.load_model(fitted.out)
predictions = model.predict(files)

figure, axes = plt.subplots(1, 8, figsize=(8, 1.5))
for ax, row in zip(axes, predictions.itertuples(), strict=False):
    (image,) = model.prepare(row.file)
    ax.imshow(image.permute(1, 2, 0))
    ax.set_title(f"{row.class_1}\n{row.score_1:.2f}", fontsize=8, parse_math=False)
plt.setp(axes, frame_on=False, xticks=[], yticks=[])
show(figure, "Pictures, each under the name and the score that the model gives it")

# %% [markdown]
# ## In your own PyTorch loop
#
# The paper's distortion is one line: look up each label's row of a table. The list of names must
# include the classes that have no images, since their outputs learn from their relatives. This part
# uses the example.

# %%
photos = ci.read_photos(example, "Red Circle", size=16)
train, validation, test = photos.data.train, photos.data.validation, photos.data.test
loader = torch.utils.data.DataLoader(
    torch.utils.data.TensorDataset(train.images / 255, train.labels), 32, shuffle=True
)


def my_loop(targets):
    torch.manual_seed(0)
    model = torch.nn.Sequential(cnn(16), torch.nn.Linear(64, len(targets)))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2, weight_decay=0.5)
    for _ in range(epochs):
        for images, labels in loader:
            loss = torch.nn.functional.cross_entropy(model(images), targets[labels])  # the change
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    torch.optim.swa_utils.update_bn(loader, model)
    return model.eval().requires_grad_(False)


# %% [markdown]
# Soft targets alone often leave a held-out class in second place. So calibrate: raise the unseen
# classes' scores until they spoil 1% of the seen validation images.

# %%
seen, truth, rows = np.array(photos.data.classes.seen), test.labels.numpy(), {}
for labels_of in (ci.mixed_labels, ci.additive_labels):
    model = my_loop(labels_of(photos.names))
    on_validation, scores = (model(each.images / 255).numpy() for each in (validation, test))
    bias = calibration_bias(on_validation, validation.labels.numpy(), seen)
    for title, added in (("plain", 0), ("calibrated", bias)):
        right = (scores + added * ~seen).argmax(axis=1) == truth
        rows[labels_of.__name__, title] = right[seen[truth]].mean(), right[~seen[truth]].mean()
(100 * pd.DataFrame(rows, ["Seen %, one seed", "Held out %"]).T).round(1)

# %% [markdown]
# With so few images and one seed, expect these held-out scores to be low and to vary a lot. The
# labels alone do much less here than the method that `fit` uses.
#
# The false copies of Eq. 4 are as short. `expanded` gives the rows to train on and their labels,
# which can feed the same loop with one-hot targets.

# %%
copies = expanded(train.labels, photos.data.classes, np.random.default_rng(0))
images, labels = train.images[copies.rows], copies.labels
say(f"{len(train.labels)} images become {len(images)} rows.")

# %% [markdown]
# **Try it.** Set `folder` to yours. For photographs, add `backbone="resnet18"` to the call of
# `ci.fit`. Or go on to [the playground](playground.ipynb).
