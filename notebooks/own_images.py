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
# # Your own images
#
# **Can a model name a combination of which you have no picture?** Put each class in a folder whose
# name has its words, such as `Red Circle`. This tutorial draws such a folder, so that it runs as it
# stands; then point `folder` at yours. [The manual](../docs/own-images.md) has every option.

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
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from PIL import Image

import ci_lib as ci
from ci_lib.distortions import expanded
from ci_lib.metrics import calibration_bias
from ci_lib.model import cnn
from ci_lib.report.notebook import open_notebook, say

nb = open_notebook("own_images", scale=scale, seeds=seeds, results=results, out=out)
count, epochs = (8, 1) if scale == "smoke" else (160, 30)

# %% [markdown]
# ## A folder
#
# Nine combinations. We will hold out `Red Circle` to measure the method, and we leave `Blue Cross`
# empty, as if we had no picture of one.

# %%
scratch = tempfile.TemporaryDirectory()
work = Path(scratch.name)
folder = work / "pictures"
shapes = ci.Shapes(size=16, radius=(20, 28))


def save(name, count, place):
    for index, image in enumerate(shapes.draw(name, count)):
        Image.fromarray(image.permute(1, 2, 0).numpy()).save(place / f"{index}.png")


for colour in ("Red", "Green", "Blue"):
    for shape in ("Circle", "Cross", "Triangle"):
        (folder / (name := f"{colour} {shape}")).mkdir(parents=True)
        save(name, 0 if name == "Blue Cross" else count, folder / name)

# %% [markdown]
# ## Fit
#
# One call checks the folder, trains [our recipe](07_reliable.ipynb) and a one-hot baseline, and
# writes the model, `report.json` and `report.html`. For your own pictures, leave out `size` and
# `epochs`. On the command line it is
# `python -m ci_lib fit pictures --holdout "Red Circle" --out model`.

# %%
fitted = ci.fit(folder, "Red Circle", out=work / "model", size=16, epochs=epochs, quiet=True)
report = fitted.report
say("\n".join(f"- {note}" for note in report["notes"]))
accuracy = {
    scores["method"]: {name: each["accuracy"] for name, each in scores["per_class"].items()}
    for scores in (report, report["baseline"])
}
table = (100 * pd.DataFrame(accuracy, dtype=float)).round(1).rename_axis("Accuracy %, one seed")
table.join(pd.DataFrame(report["images"]).add_suffix(" images")).sort_index()

# %% [markdown]
# ## Predict
#
# The saved model knows all nine names. Here it meets blue crosses for the first time.

# %%
(new := work / "new").mkdir()
save("Blue Cross", 8, new)
predictions = ci.load_model(work / "model").predict(new)

figure, axes = plt.subplots(1, 8, figsize=(8, 1.5))
for ax, row in zip(axes, predictions.itertuples(), strict=True):
    ax.imshow(Image.open(row.file))
    ax.set_title(f"{row.class_1}\n{row.score_1:.2f}", fontsize=8, parse_math=False)
    ax.set_axis_off()
plt.show()

# %% [markdown]
# ## In your own PyTorch loop
#
# The paper's distortion is one line: look up each label's row of a table. The list of names must
# include the classes that have no images, since their outputs learn from their relatives.

# %%
photos = ci.read_photos(folder, "Red Circle", size=16)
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
torch.set_num_threads(1)  # a model this small gains little from more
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
# The false copies of Eq. 4 are as short. `expanded` gives the rows to train on and their labels,
# which can feed the same loop with one-hot targets.

# %%
copies = expanded(train.labels, photos.data.classes, np.random.default_rng(0))
images, labels = train.images[copies.rows], copies.labels
say(f"{len(train.labels)} images become {len(images)} rows.")

# %% [markdown]
# **Try it.** Use a folder of yours, with an `out` that you keep, and open its `report.html`.
# For photographs, add `backbone="resnet18"`. Or go on to [the playground](playground.ipynb).
