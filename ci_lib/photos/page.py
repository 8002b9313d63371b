"""report.json for people: a few lines of text, and one HTML page that needs no other file."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from ..errors import listing
from ..names import word_list
from ..stats import Estimate
from .source import Photos, relative

Report = dict[str, Any]
LABELLED = 30  # the most classes whose confusion matrix has room for names and counts


def percent(accuracy: float | None, interval: list[float] | None = None) -> str:
    if accuracy is None:
        return "not measured"
    low, high = interval or (np.nan, np.nan)
    return Estimate(accuracy, low, high, 1).text()


def remarks(report: Report) -> list[str]:
    """How to read the scores."""
    found, among_seen = [], (report["closed_world"] or {}).get("oracle_best_seen")
    if hidden := report["cross_validation"]:
        worst = min(hidden["per_class"], key=hidden["per_class"].get)
        found.append(
            f"Expect about {hidden['hidden_accuracy']:.0%} on a combination that was not seen. "
            f"That is the mean of {len(hidden['per_class'])} classes, hidden in turn over "
            f"{len(hidden['folds'])} trainings, in which seen classes scored "
            f"{percent(hidden['seen_accuracy'])}. The worst was {worst}, at "
            f"{hidden['per_class'][worst]:.0%}."
        )
    elif not report["holdout_accuracy"]:
        found.append(
            "Unseen accuracy was not measured: no class with images was held out. "
            "--cross-validate estimates it."
        )
    if name := report["settings"]["backbone"]:
        found.append(f"{name} was pretrained on other images, which may show these combinations.")
    if (among_seen or report["seen_accuracy"] or 1) < 0.8:
        advice = " A pretrained backbone may do better: try --backbone resnet18."
        found.append(f"The seen classes are not yet well learnt.{advice * (not name)}")
    return found


def summary(report: Report) -> str:
    lines = ["Accuracy in percent [95% interval over test images], from one seed:"]
    for scores in (report, report["baseline"]):
        seen, held_out = (
            percent(scores[f"{kind}_accuracy"], scores[f"{kind}_interval"])
            for kind in ("seen", "overall_holdout")
        )
        lines.append(f"  {scores['method']}: seen {seen}, held out {held_out}")
    if shares := [f"{name} {percent(each)}" for name, each in report["holdout_accuracy"].items()]:
        lines.append(f"Held out, by class: {listing(shares)}.")
    return "\n".join(lines + remarks(report))


def embedded(pixels: np.ndarray[Any, Any]) -> str:
    Image.fromarray(pixels).save(buffer := io.BytesIO(), "png")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def confusion(report: Report, names: list[str]) -> np.ndarray[Any, Any]:
    """(K, K) counts: rows are true classes, and columns are predicted ones."""
    place, rows = {name: k for k, name in enumerate(names)}, map(report["per_class"].get, names)
    matrix = np.diag([round((row["accuracy"] or 0) * row["images"]) for row in rows])
    for true, told, count in report["mistakes"]:
        matrix[place[true], place[told]] = count
    return matrix


def render(report: Report, photos: Photos) -> str:
    """Users' text goes through the template, which escapes it, and into no picture."""
    names = sorted(report["classes"], key=word_list)
    counts = confusion(report, names)
    shares = counts.astype(np.float32) / counts.sum(axis=1, keepdims=True, dtype=np.float32).clip(1)
    places = {relative(photos.root, item): n for n, item in enumerate(photos.files["test"])}
    worst = photos.data.test.images[[places[each["file"]] for each in report["worst_mistakes"]]]
    template = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    page: str = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        report=report,
        names=names,
        percent=percent,
        zip=zip,
        remarks=remarks(report),
        unseen=set(report["unseen"]),
        counts=counts,
        shares=shares,
        matrix=embedded((255 * (1 - shares)).astype(np.uint8)) if len(counts) > LABELLED else None,
        pictures=list(map(embedded, worst.permute(0, 2, 3, 1).numpy())),
    )
    return page
