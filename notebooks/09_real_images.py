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
# # 9. Real images
#
# **Can one method, with no setting for each data set, name unseen combinations in real images?**
# The recipe of [notebook 7](07_reliable.ipynb) fades colour, which suits our shapes and harms
# photographs. Here we test `factored`, the method that `fit` uses by default, against the field's
# methods. Unlike the paper's, it uses the words of a name directly. At the end, we take the paper's
# own methods to photographs too.
#
# The images are not part of this project, so this notebook draws from records. To retrain, give
# their folders as `sets` and `cards`. [The manual](../docs/factored.md#the-data-sets) says where to
# get them.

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
sets = None  # a folder with goods/, letters/ and playing-cards/; without it, records are drawn
cards = None  # the photographs of SET cards, likewise

# %% jupyter={"source_hidden": true}
# Set up.
from collections import Counter
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import combinations, product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from torch import nn

import ci_lib as ci
from ci_lib import heads, stats
from ci_lib.data import Split
from ci_lib.distortions import mixed
from ci_lib.experiments.frames import reported
from ci_lib.factored import views
from ci_lib.factored.head import gaussian
from ci_lib.factored.worlds import factors, hidden_in_turn
from ci_lib.metrics import calibration_bias, fair_bias
from ci_lib.names import vocabulary, word_table
from ci_lib.photos.cards import FACTORS, Cards, with_validation_relit
from ci_lib.photos.learning import default_epochs, photo_run
from ci_lib.photos.pretrained import Pretrained, import_torchvision
from ci_lib.report import tables
from ci_lib.report.charts import show_images
from ci_lib.report.notebook import open_notebook, show, show_source
from ci_lib.report.parameters import resolve
from ci_lib.report.tables import share
from ci_lib.training import adam, train

given = {"sets": sets, "cards": cards, "shipped_studies": not (sets or cards)}
nb = open_notebook("09_real_images", globals(), **given)

# %% [markdown]
# ## The method
#
# **Two views.** A network that has only seen blue triangles can use blue to recognise them. So one
# network sees only the image's edges, from which colour is gone. Another sees only patches of 3 by
# 3 pixels, which show little of an outline. Each tries to learn every word.

# %% jupyter={"source_hidden": true}
# Draw some edges.
samples = ci.Shapes(gaussian=0.01, salt_and_pepper=0)
images = torch.cat([samples.draw(name, 1) for name in samples.names[::2]])
figure, axes = plt.subplots(2, len(images), figsize=(6, 2.2))
for (above, below), image in zip(axes.T, images, strict=True):
    show_images(above, image[None], "")
    below.imshow(views.edges(image[None] / 255)[0, 0].numpy(), cmap="gray")
    below.set_axis_off()
figure.suptitle("Images, and the strength of their edges")
show(figure, "Six coloured shapes, each above the grey outline that the edge network sees")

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
# comes with an encoder for each factor, as in Karthik, Mancini and Akata (2022), which multiplies
# its cost.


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
# Most of them need a bias to name an unseen class at all. We try our rule, and two that spend a
# fixed share of validation accuracy.

# %%
BIASES = {
    "": None,
    "our bias": fair_bias,
    "3% spent": partial(calibration_bias, cost=0.03),
    "10% spent": partial(calibration_bias, cost=0.1),
}


def biased(name, fit):
    return tuple(
        ci.Head(f"{name}, {title}", fit, calibrated=True, calibration=rule)
        if rule
        else ci.Head(name, fit)
        for title, rule in BIASES.items()
    )


def rivals(run):
    own = biased("own", heads.own)
    method = partial(ci.Method, optimiser=ci.FACTORED.optimiser, heads=own, augment=views.vary)
    return [
        method("one-hot", heads=own + biased("probe", heads.probe)),
        method("mixed", mixed),
        method("VisProd", classifier=VisProd, loss=likelihood),
        method(
            "CRM",
            classifier=partial(WordSums, unseen=run.holdout),
            heads=biased("crm", extrapolated),
        ),
        method(
            "separate encoders",
            classifier=partial(VisProd, separate=True),
            loss=likelihood,
            wrap=partial(Encoders, count=len(factors(run.data.names))),
        ),
    ]


# %% [markdown]
# ## The tasks
#
# We developed our method on other holdouts of the same images. The ones here are a quarter of the
# classes, dealt by a rule that was fixed before any of these runs. Training is as in `fit`, with
# its default epochs.

# %%
SIZES = {"goods": 64, "playing-cards": 64, "letters": 32}


def read(task, holdout=None, size=None):
    data = Path(sets).expanduser() / task
    names = sorted(folder.name for folder in data.iterdir() if folder.is_dir())
    if task == "letters":  # a file is named after its font, and a font stays on one side
        twin = data / "bold-upright-a" / "font211.jpg"  # at 32 pixels, it is another font's a
        data = pd.DataFrame({"file": sorted(set(data.glob("*/*.jpg")) - {twin})})
        parts = ["test", "test", "val", *["train"] * 7]
        data["name"] = [file.parent.name for file in data.file]
        data["split"] = [parts[int(file.stem.removeprefix("font")) % 10] for file in data.file]
    quarter = hidden_in_turn(ci.hold_out(names, []), folds=4, seed=2027)[0]
    return ci.read_photos(data, quarter if holdout is None else holdout, size or SIZES[task])


def as_in_fit(photos):
    epochs = default_epochs(len(photos.data.train.labels))
    return replace(photo_run(photos, ci.FACTORED, epochs, 0, views.encoder), scale="fit")


def seeded(runs, task, seeds=None):
    return [
        replace(run, method=replace(run.method, name=f"{run.method.name}, {task}"), seed=seed)
        for seed in range(seeds or nb.parameters.seeds or 3)
        for run in (replace(each, study="benchmark") for each in runs)
    ]


# %% [markdown]
# Every method gets the same tuning: three learning rates, on the development holdout of the goods.
# A rival leaves the shared rate of 0.01 if another is better there by over a point. Our own method
# keeps that rate whatever the outcome, since it is the one that `fit` uses.


# %%
def at_rate(method, lr):
    return replace(method, optimiser=partial(method.optimiser, lr=lr))


def tuning():
    development = "brown-handbags brown-sunglasses white-watches black-sandals grey-sportsshoes"
    run = as_in_fit(read("goods", [*development.split(), "black-wallets"]))
    ours = replace(ci.FACTORED, heads=biased("gaussian", ci.FACTORED.heads[0].fit))
    return [
        replace(run, method=replace(at_rate(m, lr), name=f"{m.name}, {lr}"), study="tuning")
        for m in [*rivals(run), ours]
        for lr in (0.003, 0.01, 0.03)
    ]


RATES = {"CRM": 0.03, "separate encoders": 0.03}


def tuned(run):
    """Each rival at its rate. Only CRM is meant to work without a further bias."""
    for method in rivals(run):
        kept = tuple(head for head in method.heads if head.calibrated or method.name == "CRM")
        method = replace(method, heads=kept)
        if lr := RATES.get(method.name):
            method = replace(at_rate(method, lr), name=f"{method.name} at {lr}")
        yield replace(run, method=method)


# %% [markdown]
# The *ceiling* is an ordinary classifier that trains on the held-out classes too, so it is an
# **oracle**. It is scored on the share of their images that it does not train on.


# %%
def ceiling(run, task):
    photos = read(task, holdout=[])
    validation = photos.data.validation
    kept = torch.tensor(run.classes.seen)[validation.labels]
    validation = Split(validation.images[kept], validation.labels[kept])
    photos = replace(photos, data=replace(photos.data, classes=run.classes, validation=validation))
    method = replace(rivals(run)[0], name="ceiling", heads=(ci.Head("own", heads.own),))
    return replace(run, data=photos, method=method, oracle=True)


# %% [markdown]
# To see what each ingredient of our method gives, we take it out.


# %%
class NoEdges(views.TwoViews):
    def forward(self, pixels):
        colours = self.colours(pixels - 0.5)
        pooled = colours.mean(dim=(2, 3)), colours.amax(dim=(2, 3))
        return torch.cat([self.edges(pixels), *pooled], dim=1)


def all_classes(embeddings, scores, targets):
    return -(targets * scores.log_softmax(-1)).sum(-1).mean()


def whole_embedding(frozen):
    return gaussian(replace(frozen, classifier=nn.Identity()))


def ablations(run):
    (head,) = run.method.heads
    others = (
        replace(head, name="no choice of view", fit=whole_embedding),
        replace(head, name="no Gaussians", fit=heads.own),
        replace(head, name="no bias", calibrated=False),
    )
    changes = {
        "factored": {"heads": (head, *others)},
        "no edges": {"wrap": NoEdges},
        "hard targets": {"distortion": partial(views.seen_additive, keep=0.99)},
        "softmax over all": {"loss": all_classes},
        "no augmentation": {"augment": None},
    }
    return [replace(run, method=replace(run.method, name=n, **c)) for n, c in changes.items()]


# %% [markdown]
# A practitioner would try a pretrained network first. We freeze DINOv2 (Oquab et al., 2023), and
# train each method's last layer on its features. SigLIP (Zhai et al., 2023) needs no training at
# all, only a sentence for each class. We wrote one sentence for each task, and did not tune it.


# %%
def thinned(photos, **most):
    """With at most this many images of a class in these splits."""
    splits = {}
    for name, count in most.items():
        split = getattr(photos.data, name)
        kept = (
            torch.arange(len(split.labels)) - torch.searchsorted(split.labels, split.labels) < count
        )
        splits[name] = Split(split.images[kept], split.labels[kept])
    return replace(photos, data=replace(photos.data, **splits), digest=f"{photos.digest} {most}")


def dinov2(size):
    return Pretrained("facebook/dinov2-small")


def last_layer(frozen, method, fit):
    """A rival's classifier, targets and loss, on standardised features."""
    mean, spread = frozen.embeddings.mean(dim=0), frozen.embeddings.std(dim=0)
    x, rng = (frozen.embeddings - mean) / spread, np.random.default_rng(frozen.seed)
    layer = method.classifier(x.shape[1], frozen.classes.names)
    targets = method.distortion(frozen.labels, frozen.classes, rng)
    train(layer, x, targets, adam, 30, rng, objective=lambda z, y: method.loss(z, layer(z), y))
    scorer = fit(replace(frozen, embeddings=x, classifier=layer))
    return lambda z: scorer((z - mean) / spread)


def on_dinov2(photos):
    many = len(photos.names) > 99
    run = as_in_fit(thinned(photos, train=40, validation=8, test=8) if many else photos)
    fits = {m.name: partial(last_layer, method=m, fit=m.heads[0].fit) for m in rivals(run)[:4]}
    all_heads = sum((biased(name, fit) for name, fit in fits.items()), ci.FACTORED.heads)
    method = ci.Method("DINOv2", heads=all_heads)
    return replace(run, method=method, backbone=dinov2, epochs=0, scale="frozen")


# %%
SIGLIP = "google/siglip-base-patch16-224"
PROMPTS = {
    "goods": "a product photo of {} {}.",
    "playing-cards": "a photo of a playing card, the {} of {}.",
    "letters": "the character {2} in a {0} {1} font.",
}


class Siglip(nn.Module):
    def __init__(self, size):
        super().__init__()
        import_torchvision()
        self.model = import_module("transformers").AutoModel.from_pretrained(SIGLIP).vision_model

    def forward(self, pixels):
        pixels = nn.functional.interpolate(pixels, 224, mode="bicubic")
        return self.model(pixel_values=2 * pixels - 1).pooler_output


def prompted(frozen, prompt):
    library = import_module("transformers")
    texts = [prompt.format(*name.split("-")) for name in frozen.classes.names]
    texts = [text.replace("shoes", " shoes").replace("flops", " flops") for text in texts]
    tokens = library.AutoTokenizer.from_pretrained(SIGLIP)(texts, padding="max_length")
    with torch.no_grad():
        model = library.AutoModel.from_pretrained(SIGLIP).text_model
        text = model(input_ids=torch.tensor(tokens.input_ids)).pooler_output
    return lambda z: nn.functional.normalize(z) @ nn.functional.normalize(text).T


def on_siglip(photos, task):
    few = thinned(photos, train=1, validation=1, test=500 // len(photos.names))
    method = ci.Method(
        "SigLIP", heads=(ci.Head("prompts", partial(prompted, prompt=PROMPTS[task])),)
    )
    return ci.Run(few, few.holdout, method, 0, 0, Siglip, scale="frozen")


# %% [markdown]
# Here is the whole plan. Three more tasks are at `small` scale: the 81 SET cards with a third held
# out, notebook 7's 48 shapes with half held out, and its 66 pairs, which get a short training.


# %%
def plan(task):
    run, large = as_in_fit(read(task)), read(task, size=112)
    runs = [*(ablations(run) if task == "goods" else [run]), *tuned(run), ceiling(run, task)]
    return seeded(runs, task) + seeded([on_dinov2(large), on_siglip(large, task)], task, seeds=1)


if sets:
    records = nb.sweep(sum(map(plan, SIZES), tuning()))
else:
    records = [r for r in reported() if r.scale in ("fit", "frozen")]
real = ci.tidy(records)

# %%
usual = nb.study_scale.data
all_81 = Cards(ci.grid(*FACTORS), usual.size, folder=cards or "")
a_third = np.compress([sum(each) % 3 == 1 for each in product(range(3), repeat=4)], all_81.names)
on_cards = nb if cards else replace(nb, parameters=resolve(out=nb.parameters.out))
run, *_ = on_cards.plan_study("cards", ["factored"], data=all_81, holdouts=[a_third.tolist()])
on_set = ci.tidy(
    on_cards.sweep(seeded(ablations(run), "SET cards", on_cards.parameters.seeds or 3))
)

colours, shapes = ["red", "blue", "green", "yellow"], ["circle", "rectangle", "triangle", "cross"]
halved = {split: getattr(usual, split) // 2 for split in ("train", "validation", "test_seen")}
names = ci.grid(colours, ["solid", "hollow", "striped"], shapes)
grid = replace(usual, names=names, **halved, test_holdout=halved["test_seen"])
half = np.compress([sum(each) % 4 < 2 for each in product(range(4), range(3), range(4))], names)
on_48 = nb.study("factored", ["factored"], data=grid, holdouts=[half.tolist()])
pairs = list(combinations(usual.names, 2))
on_pairs = nb.study("pairs", ["factored"], seeds=1, holdouts=pairs, epochs=3)
run, *_ = nb.plan_study("pairs", ["factored"], holdouts=["blue-circle+blue-rectangle"], epochs=3)
on_hard = ci.tidy(nb.sweep(seeded(ablations(run), "hard pair")))

# %% [markdown]
# ## Results
#
# Every class weighs the same here. H is the harmonic mean of seen and held-out accuracy, as the
# model itself predicts. Each rival is shown with whichever of its biases does best on that task,
# which is an **oracle** choice in its favour. The column "H, oracle" goes further, and takes the
# best of all possible biases. A calibration error is the mean gap between a model's confidence and
# its accuracy. With three seeds we list each seed's H in place of an interval.

# %% jupyter={"source_hidden": true}
# Tabulate the tuning.
H = "balanced_harmonic_mean"
tried = real.query("study == 'tuning'").groupby(["method", "head"])[H].mean()
tried = 100 * tried.groupby("method").max()
tried.index = tried.index.str.split(", ", expand=True).rename(["Method", None])
tried = tried.unstack()
nb.save_table(tried.add_prefix("Rate ").round(1), "tuning")

# %% jupyter={"source_hidden": true}
# Tabulate every method on every task.
TITLES = {
    "balanced_seen_accuracy": "Seen",
    "accuracy": "Holdout",
    H: "H",
    "oracle_harmonic_mean": "H, oracle",
    "seen_calibration_error": "Calibration error, seen",
    "holdout_calibration_error": "Calibration error, holdout",
}
OURS, CEILING = "Factored (ours)", "Ceiling (oracle)"
RIVALS = {
    "Standard probe": ("one-hot", "probe.*"),
    "Mixed labels": ("mixed", ".*"),
    "VisProd": ("VisProd", ".*"),
    "An encoder for each factor": ("separate encoders at 0.03", ".*"),
    "CRM": ("CRM at 0.03", ".*"),
}
METHODS = {"One-hot": ("one-hot", "own(, our bias)?"), **RIVALS, OURS: ("factored", "gaussian")}
METHODS[CEILING] = "ceiling", "own"
VARIANTS = {
    "CRM with no further bias": ("CRM at 0.03", "crm"),
    "CRM, untuned": ("CRM", ".*"),
    "An encoder for each factor, untuned": ("separate encoders", ".*"),
}
every = pd.concat([real, on_set, on_hard])


def pick(conditions, tasks):
    """For each task and condition that has run, the rows of its best head."""
    found = {}
    for task, (title, (method, pattern)) in product(tasks, conditions.items()):
        rows = every[every.method == f"{method}, {task}"]
        if len(rows := rows[rows["head"].str.fullmatch(pattern)]):
            found[task, title] = rows[rows["head"] == rows.groupby("head")[H].mean().idxmax()]
    return found


def summary(parts, columns=6):
    table = pd.DataFrame({name: 100 * rows[list(TITLES)].mean() for name, rows in parts.items()}).T
    table = table.map("{:.1f}".format).replace("nan", "")
    table[H] = [tables.percent(rows, H) for rows in parts.values()]
    return table.rename(columns=TITLES).iloc[:, :columns].rename_axis(["Task", "Method"])


def means(parts, column=H):
    """In percent, with a row for each task."""
    return 100 * pd.Series({name: rows[column].mean() for name, rows in parts.items()}).unstack()


compared = pick(METHODS | VARIANTS, SIZES)
easy = {
    ("SET cards", OURS): pick(METHODS, ["SET cards"])["SET cards", OURS],
    ("48 shapes", OURS): on_48,
}
nb.save_table(summary(compared | easy), "rivals")

# %% jupyter={"source_hidden": true}
# Draw Figure 13.
figure, axes = plt.subplots(1, 3, figsize=(8.4, 3), sharex=True, sharey=True)
drawn = list(METHODS)[1:]
for ax, (task, size) in zip(axes, SIZES.items(), strict=True):
    for y, title in enumerate(drawn):
        x = 100 * stats.per_seed(rows := compared[task, title], H)
        ink = {OURS: "C1", CEILING: "0.5"}.get(title, "C0")
        ax.plot(x, y + np.linspace(-0.2, 0.2, len(x)), "o", ms=3.5, color=ink, label="one seed")
        best = 100 * rows.oracle_harmonic_mean.mean() if title != CEILING else np.nan
        ax.plot(best, y, "|", ms=11, color="black", label="mean at the best bias (oracle)")
    ax.set(title=f"{task.replace('-', ' ').capitalize()}, {size} px", xlabel="H (%)")
    ax.grid(axis="x")
axes[0].set(yticks=range(len(drawn)), yticklabels=drawn, ylim=(len(drawn) - 0.5, -0.5))
figure.legend(handles=axes[0].lines[:2], loc="outside upper center", ncols=2)
nb.save_figure(
    figure,
    "fig13_real_images",
    "H, the harmonic mean of seen and held-out accuracy, on three sets of real images. The top two "
    "rows are the paper's methods. The ceiling trains on the held-out classes too.",
    pd.concat(compared[task, title] for task in SIZES for title in drawn),
)

# %% jupyter={"source_hidden": true}
# Draw Figure 20.
figure, axes = plt.subplots(3, 1, figsize=(8, 5.2), height_ratios=[5, 4, 4])
blamed, worst = {}, {}
for ax, task in zip(axes, SIZES, strict=True):
    mine = [each for each in records if each.method == f"factored, {task}"]
    heads_of = [h for each in mine for h in each.heads.values() if h.name == "gaussian"]
    parts = [name.split("-") for name in mine[0].classes]
    wrong = [np.not_equal(parts[a], parts[b]) * n for h in heads_of for a, b, n in h.mistakes]
    blamed[task] = int(np.argmax(sum(wrong)))  # the place of the word that is most often wrong
    right = np.mean([h.correct for h in heads_of], axis=0) / mine[0].test_images
    k, taken = right.argmin(), Counter()
    for true, told, count in (each for h in heads_of for each in h.mistakes):
        taken[told] += count * (true == k)
    worst[task] = right[k], mine[0].classes[k], mine[0].classes[max(taken, key=taken.get)]
    places = pd.MultiIndex.from_tuples((" ".join(each[:-1]), each[-1]) for each in parts)
    cells = pd.DataFrame({"right": 100 * right, "seen": mine[0].seen}, places)
    cells = cells.unstack(0 if task == "playing-cards" else 1)
    sns.heatmap(cells.right, vmin=0, vmax=100, cmap="viridis", cbar=False, xticklabels=1, ax=ax)
    y, x = np.nonzero(cells.seen.eq(False).to_numpy())
    ax.plot(x + 0.5, y + 0.5, "o", mfc="white", mec="black")
    ax.tick_params(labelrotation=0, labelsize=5.8)
    ax.set_title(task.replace("-", " ").capitalize())
figure.colorbar(axes[0].collections[0], ax=axes, shrink=0.6, label="Accuracy (%)")
nb.save_figure(
    figure,
    "fig20_tasks",
    "The three tasks. A cell is a class, coloured by our method's accuracy on it. A dot marks a "
    "held-out class, and a blank cell is a combination that the data lack.",
    pd.concat(compared[task, OURS] for task in SIZES),
)

# %% jupyter={"source_hidden": true}
# Conclude.
scores = means(compared)
ours, best_rival = scores[OURS], scores.drop(columns=[OURS, CEILING]).max(axis=1)
lead, room = ours - best_rival, scores[CEILING] - ours
crm, papers_best = (scores.filter(regex=each).max(axis=1) for each in ("CRM", "probe|Mixed"))
two = ["goods", "letters"]
nb.conclude(
    "rivals",
    f"Our method reaches an H of {ours['goods']:.0f}% on the goods, {ours['playing-cards']:.0f}% "
    f"on the playing cards and {ours['letters']:.0f}% on the letters. On the cards it leads the "
    f"best rival by {lead['playing-cards']:.0f} points. On the other two it is only level with "
    "compositional risk minimisation (CRM), a simpler method. The paper's own methods are far "
    "behind on all three.",
    lead["playing-cards"] > 5,
    (crm[two] == best_rival[two]).all() and lead[two].abs().max() < 1.5,
    (ours - papers_best).min() > 10,
)
nb.conclude(
    "ceiling",
    "Little is now lost by never seeing a class. An ordinary classifier that trains on every class "
    f"is {room['goods']:.0f} points better than ours on the goods and {room['letters']:.0f} on the "
    "letters, and on the cards it is worse. What limits these small networks is that they also "
    "misname many images of the classes that they have seen.",
    room[two].min() > 0 and room.max() < 5,
    room["playing-cards"] < 0,
    means(compared, "balanced_seen_accuracy").max(axis=None) < 85,
)
nb.conclude(
    "short_real",
    "On real images it is better to score a class as the sum of its words, and our method of that "
    "kind comes within a few points of training on every class.",
    (best_rival - papers_best).min() > 5,
    room.max() < 5,
)
nb.conclude(
    "tuning",
    "Each method was tried at three learning rates and with four biases, on the development "
    "holdout of the goods. CRM and the separate encoders did better at a higher rate, and use it. "
    "So did ours, but it keeps its default. On each task we show a rival with whichever of its "
    "biases does best there, which is an oracle choice in its favour.",
    set(tried.index[tried.max(axis=1) > tried["0.01"] + 1]) == {*RATES, "factored"},
    (tried.idxmax(axis=1)[[*RATES, "factored"]] == "0.03").all(),
)
errors = means(compared, "holdout_calibration_error").loc[two]
nb.conclude(
    "own_bias",
    "Our method sets its bias without any held-out image, and the best one would add less than a "
    "point. But on held-out goods and letters, its scores are further from true probabilities than "
    "CRM's.",
    (means(compared, "oracle_harmonic_mean")[OURS] - ours).max() < 1,
    (errors[OURS] > errors["CRM"]).all(),
)
nb.conclude(
    "errors",
    "The word that it most often gets wrong is the colour of the goods, the rank of the cards and "
    "the weight of the letters.",
    set(blamed.values()) == {0},
)
nb.conclude(
    "worst_class",
    "A mean can hide a lost class. Formal shoes are seen only in brown, and our method names "
    f"{share(worst['goods'][0])} of those. It most often takes them for the held-out black ones.",
    worst["goods"][1:] == ("brown-formalshoes", "black-formalshoes"),
    worst["goods"][0] < 0.2,
)
nb.conclude(
    "easy",
    "Ours also nearly solves the 48 shapes that defeated the recipe, and photographs of SET cards.",
    min(rows[H].mean() for rows in easy.values()) > 0.99,
)
nb.conclude(
    "factored_pairs",
    f"On the {len(pairs)} pairs of shapes, with one seed and only three epochs, our method names "
    f"{share(on_pairs.accuracy.mean())} of held-out images and "
    f"{share(on_pairs.seen_accuracy.mean())} of seen ones.",
)

# %% [markdown]
# ## What each ingredient gives
#
# The hard pair is that of notebook 7, where blue is seen only on triangles.

# %% jupyter={"source_hidden": true}
# Tabulate the ablations.
retrained = "no edges", "hard targets", "softmax over all", "no augmentation"
changes = {OURS: METHODS[OURS]} | {name.capitalize(): (name, "gaussian") for name in retrained}
for name in ("no choice of view", "no Gaussians", "no bias"):
    changes[f"N{name[1:]}"] = "factored", name
ablated = pick(changes, ["goods", "SET cards", "hard pair"])
nb.save_table(summary(ablated, 4), "ablations")

# %% jupyter={"source_hidden": true}
# Conclude.
cost = means(ablated).rsub(means(ablated)[OURS], axis=0)
needed = ["No augmentation", "No choice of view", "No Gaussians", "No bias"]
nb.conclude(
    "ablation",
    "Different tasks need different ingredients. On the goods, the steps after training matter "
    "most, along with varying the training images. Of the three tasks tried, the edges matter only "
    "on the hardest pair of shapes, "
    "where colour gives the shape away and the method fails without them. Two ingredients "
    "show no gain with three seeds: the soft targets, and leaving unseen classes out of the loss.",
    cost.loc["goods", needed].min() > 5,
    cost["No edges"].drop("hard pair").max() < 1.5 and cost["No edges"]["hard pair"] > 90,
    cost[["Hard targets", "Softmax over all"]].max(axis=None) < 1.5,
)

# %% [markdown]
# ## Pretrained networks
#
# These read the images at 112 pixels, so their splits differ from those above. To save time, SigLIP
# is scored on about 500 test images of each task, and DINOv2 uses 56 images of each class of
# letters. Nothing here is random but the order of a last layer's training, so there is one seed.

# %% jupyter={"source_hidden": true}
# Tabulate the pretrained networks.
layers = {"One-hot": "one-hot", "Mixed labels": "mixed.*", "VisProd": "VisProd.*", "CRM": "CRM.*"}
layers[OURS] = "gaussian"
frozen = {f"DINOv2, {title}": ("DINOv2", head) for title, head in layers.items()}
pretrained = pick(frozen | {"SigLIP, prompts alone": ("SigLIP", ".*")}, SIZES)
nb.save_table(summary(pretrained, 4), "pretrained")

# %% jupyter={"source_hidden": true}
# Conclude.
frozen_scores = means(pretrained)
dino, prompts = frozen_scores[f"DINOv2, {OURS}"], frozen_scores["SigLIP, prompts alone"]
nb.conclude(
    "pretrained",
    "Pretraining is not a sure gain. On frozen DINOv2 features of small images, our head does no "
    "better than our small network trained from nothing. SigLIP needs no training at all, and "
    f"beats us on the goods ({prompts['goods']:.0f}%) and matches us on the cards, but it fails "
    f"on the letters ({prompts['letters']:.0f}%). Both may have seen such combinations before.",
    (dino < ours + 1).all(),
    prompts["goods"] > ours["goods"] + 3,
    abs(prompts["playing-cards"] - ours["playing-cards"]) < 2,
    prompts["letters"] < 50,
)

# %% [markdown]
# ## The paper's own network on photographs
#
# The paper leaves open whether its effect survives outside synthetic shapes. We test its network
# and methods on [Tom White's photographs](https://github.com/tomwhite/set-game) of SET cards
# (Apache-2.0). Each card has a number, a colour, a shading and a shape, as in `2-red-solid-ovals`.
# Keeping only colour and shape gives 9 classes, like the paper's task, and each is held out once.
# All four words give the 81 classes above.
#
# Each class of the 81 seems to be one physical card, often photographed seconds apart, so a random
# split would flatter seen accuracy. But the files form two groups, taken separately. Those named by
# date train and calibrate, and all scores are on those named `DSC_*`.
#
# Validation images from the training group make a model look surer than it is. So for every method,
# they are first shown under slightly different light. We chose that step on two holdouts fixed
# beforehand: red-oval with green-diamond, and 27 other cards. Those trials were scored on the
# `DSC_*` files too, so seen accuracy may be too high.

# %%
show_source(with_validation_relit)
nine = replace(all_81, names=ci.grid(FACTORS[1], FACTORS[3]))
papers = [replace(method, heads=method.heads[:2]) for method in ci.METHODS.values()]
methods = *papers, "reliable", "unfaded"
few = on_cards.study("cards", methods, data=nine, holdouts=nine.names)
many = on_cards.study("cards", methods, data=all_81, holdouts=[a_third.tolist()])

# %% [markdown]
# Notebook 7's recipe comes faded, as `reliable`, and `unfaded`. A seed's score on the 9 classes is
# the mean of its nine runs. Every head is calibrated, so that all methods are treated alike.

# %% jupyter={"source_hidden": true}
# Tabulate the SET cards.
conditions = tables.CONDITIONS | {
    "Reliable": ("reliable", "words"),
    "Unfaded": ("unfaded", "words"),
}
tasks = {"9 classes": few, "81 classes": many}
both = pd.concat(rows.assign(holdout=task, key=task) for task, rows in tasks.items())
on_photos = ci.compare(both, "Standard probe", conditions)
nb.save_table(on_photos.table, "cards")

# %% [markdown]
# The paper does not calibrate, so here are its own methods once more, as they predict.

# %%
ci.compare(both, "Standard probe", tables.CONDITIONS)

# %% jupyter={"source_hidden": true}
# Draw Figure 21, and conclude.
figure, axes = plt.subplots(1, 2, figsize=(8, 2.9), sharey=True)
for ax, task in zip(axes, tasks, strict=True):
    on_photos.draw(ax, task)
    ax.set(title=task, xlabel="Holdout accuracy (%)")
figure.legend(handles=axes[0].lines[:3], loc="outside upper center", ncols=3)
caption = "The paper's network on photographs of SET cards, with every head calibrated alike."
nb.save_figure(figure, "fig21_cards", caption, on_photos.rows)

on_9, on_81 = (ci.compare(both[both.holdout == task], "Mixed", conditions) for task in tasks)
nb.conclude(
    "cards",
    f"The effect survives on photographs. With 9 classes, mixed labels name "
    f"{share(on_9.mean('Mixed'))} of held-out cards, and false copies do worse than the standard "
    "probe. With 81 they do better than it, as the paper claims, but there all of the paper's "
    "methods name few held-out cards and lose many seen ones.",
    on_9.mean("Mixed") > 0.5,
    on_9.mean("Expanded probe") < on_9.mean("Standard probe"),
    on_81.mean("Expanded probe") > on_81.mean("Standard probe"),
    all(on_81.mean(n) < 0.3 and on_81.mean(n, True) < 0.85 for n in list(tables.CONDITIONS)[1:]),
)
nb.conclude(
    "cards_fading",
    "Fading does harm here. Without it, our recipe for shapes names nearly every held-out card.",
    all(each.mean("Reliable") < 0.9 and each.mean("Unfaded") > 0.98 for each in (on_9, on_81)),
)

# %% [markdown]
# **Try it.** [The tutorial](own_images.ipynb) runs our method on a folder of your own, and its
# report says from which view each factor was read.
