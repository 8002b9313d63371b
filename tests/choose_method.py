"""Compare `fit`'s methods on the development tasks, which were fixed before any was trained on.

    python tests/choose_method.py CARDS [METHOD_OR_BACKBONE]...

CARDS is a folder of SET cards with names like 2-red-striped-ovals; see docs/own-images.md.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

import ci_lib as ci
from ci_lib.photos.page import percent

METHODS = [*ci.METHODS, "reliable"]
PLURALS = {"ovals": "oval", "diamonds": "diamond", "squiggles": "squiggle"}
FACTORS = "123", ("green", "purple", "red"), ("empty", "solid", "striped"), tuple(PLURALS.values())
# A third of the 81 cards: those whose four places add up to a multiple of three.
A_THIRD = [
    "-".join(factor[place] for factor, place in zip(FACTORS, places, strict=True))
    for places in product(range(3), repeat=4)
    if sum(places) % 3 == 0
]
TASKS = {
    "9 classes": {"holdout": ["red-oval", "green-diamond"], "keep": FACTORS[1] + FACTORS[3]},
    "81 classes": {"holdout": A_THIRD},
}


def roughen(cards, folder):
    """A harder copy: uneven classes of small, turned, tinted cards on pieces of two photographs."""
    rng = np.random.default_rng(0)
    scenes = [Image.fromarray(each) for each in load_sample_images().images]
    for source in sorted(cards.iterdir()):
        (folder / source.name).mkdir(parents=True)
        paths = sorted(source.iterdir())
        for path in rng.permutation(paths)[: round(len(paths) * 8 ** -(rng.random() ** 2))]:
            card = Image.open(path).convert("RGBA")
            card.thumbnail([rng.integers(70, 100)] * 2)
            card = card.rotate(rng.uniform(0, 360), Image.Resampling.BILINEAR, expand=True)
            x, y = rng.integers(0, 300, 2)
            scene = scenes[rng.integers(2)].crop((x, y, x + 110, y + 110))
            place = [int((110 - side) * rng.random()) for side in card.size]
            scene.paste(card, place, card)
            tinted = (np.array(scene) * rng.uniform(0.7, 1.1, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(tinted).save(folder / source.name / path.name)


def compare(folder, choices, work):
    """A row of a Markdown table for each method or backbone."""
    for choice in choices:
        how = {"method": choice, "size": 32, "epochs": 40}
        how = how if choice in METHODS else {"backbone": choice, "size": 112, "epochs": 20}
        reports = [
            ci.fit(
                folder, **task, **how, rename=PLURALS, out=work, overwrite=True, quiet=True
            ).report
            for task in TASKS.values()
        ]
        cells = (
            f"{percent(r['overall_holdout_accuracy'], r['overall_holdout_interval'])} "
            f"({percent(r['seen_accuracy'])})"
            for r in reports
        )
        print("|", " | ".join([choice, *cells]), "|", flush=True)


if __name__ == "__main__":
    cards, *chosen = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        roughen(Path(cards), rough := Path(scratch, "rough"))
        compare(rough, chosen or list(METHODS), Path(scratch, "out"))
