"""The head of `factored`: read each factor from its better view, then fit the Gaussians."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ..heads import Frozen
from ..metrics import Array, class_weights
from ..names import Classes, vocabulary, word_table
from .gaussians import Examples, Gaussians, fit_gaussians
from .views import WordsByView
from .worlds import factors

BOTH = 1.25  # how many times smaller an error must be, to read a factor from both views
CLEARLY = 1.1  # and to prefer one view to the other; wrong labels can make them look alike


@dataclass(frozen=True)
class GaussianScorer:
    gaussians: Gaussians
    classes: Classes
    views: dict[str, str]  # from which each factor is read

    def __call__(self, embeddings: Tensor) -> Tensor:
        evidence = self.gaussians.evidence(embeddings.numpy())
        return torch.from_numpy(self.gaussians.scores(evidence, self.classes, False)[:])


def gaussian(frozen: Frozen) -> GaussianScorer:
    """On a network with two views it reads the words' scores, and on any other the embedding."""
    train = frozen.embeddings.numpy(), frozen.labels.numpy()
    validation, classes = train, frozen.classes
    if frozen.validation and len(frozen.validation[1]):
        validation = frozen.validation[0].numpy(), frozen.validation[1].numpy()
    if not isinstance(frozen.classifier, WordsByView):
        return GaussianScorer(fit_gaussians(train, validation, classes), classes, {})

    edges, colours = frozen.classifier.views().detach().double().numpy()
    views = {"edges": edges, "colours": colours, "both": edges + colours}
    table, reading, chosen = word_table(classes.names), np.zeros_like(edges), {}
    for factor, its_words in factors(classes.names).items():
        own = np.isin(vocabulary(classes.names), its_words)
        errors = {v: error(views[v][:, own], table, own, train, validation) for v in views}
        errors["both"] *= BOTH
        alike = 1 / CLEARLY < errors["edges"] / (errors["colours"] + 1e-12) < CLEARLY
        chosen[factor] = "both" if alike else min(errors, key=errors.__getitem__)
        reading[:, own] = views[chosen[factor]][:, own]
    fitted = fit_gaussians(
        (train[0] @ reading, train[1]), (validation[0] @ reading, validation[1]), classes
    )
    return GaussianScorer(replace(fitted, weight=reading @ fitted.weight), classes, chosen)


def error(reading: Array, table: Array, own: Array, train: Examples, validation: Examples) -> float:
    """The squared error on validation of a linear guess at one factor's words from their scores.

    The guess is also told the image's other words. Otherwise edges would get credit for a colour
    just because they recognise the article, and most wallets are brown.
    """

    def weighted(embeddings: Array, labels: Array) -> tuple[Array, Array]:
        inputs = np.hstack(
            [embeddings @ reading, table[labels][:, ~own], np.ones((len(labels), 1))]
        )
        root = np.sqrt(class_weights(labels))[:, None]
        return root * inputs, root * table[labels][:, own]

    (x, y), (shown, truth) = weighted(*train), weighted(*validation)
    gram = x.T @ x
    gram += 1e-3 * gram.diagonal().mean() * np.eye(len(gram))
    return float(np.square(shown @ np.linalg.solve(gram, x.T @ y) - truth).sum())
