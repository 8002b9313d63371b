"""A network that learns every word twice: from an image's edges, and from its colours.

What is learnt from edges holds in any colour, and what is learnt from colours in any outline.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..distortions import Targets, additive_labels
from ..model import Backbone, cnn
from ..names import Classes, word_table

COLOURS = 64  # the last features of the embedding; the others are of the edges


def edges(pixels: Tensor) -> Tensor:
    """(B, 3, H, W) -> the same shape: each edge's strength and direction, but not its colour.

    The direction is a doubled angle, so dark on light is the same as light on dark. Dividing by
    the strength nearby makes faint and strong edges alike.
    """
    x = functional.pad(pixels.contiguous(), (0, 1, 0, 1), mode="replicate")
    down, up = x[..., 1:, 1:] - x[..., :-1, :-1], x[..., 1:, :-1] - x[..., :-1, 1:]  # diagonals
    a, b, ab = (each.sum(1, keepdim=True) for each in (down * down, up * up, down * up))
    strength = (a + b + 1e-6).sqrt()
    cells = functional.adaptive_avg_pool2d(strength, 8)
    nearby = functional.avg_pool2d(cells, 3, 1, 1, count_include_pad=False)
    nearby = functional.interpolate(nearby, strength.shape[-2:], mode="bilinear")
    return torch.cat([strength, (a - b) / strength, 2 * ab / strength], dim=1) / (nearby + 0.05)


def block(inputs: int, outputs: int, side: int = 3, stride: int = 1, pool: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False)
    pooling = nn.MaxPool2d(pool) if pool > 1 else nn.Identity()
    return nn.Sequential(convolution, pooling, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)  # type: ignore[no-any-return, no-untyped-call]


def encoder(size: int) -> nn.Module:
    """A `Backbone` of four layers, which reduces any image to about 4 x 4 places and averages."""
    first = block(3, 32, 4, 2, 2) if size >= 48 else block(3, 32, pool=1 + (size >= 24))
    more = [block(32, 32, pool=2) for large in (96, 192) if size >= large]
    return nn.Sequential(
        first, *more, block(32, 64, pool=2), block(64, 128, pool=2), Residual(block(128, 128)),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(),
    )  # fmt: skip


class TwoViews(nn.Module):
    """Embeds the edges with `backbone`, for which `encoder` replaces the paper's CNN.

    The colours' network sees only 3 x 3 pixels at a time, so it knows little of an outline.
    """

    def __init__(self, size: int, backbone: Backbone = cnn):
        super().__init__()
        self.edges = (encoder if backbone is cnn else backbone)(size)
        self.colours = nn.Sequential(
            nn.AvgPool2d(max(1, size // 32)), block(3, 32, stride=2), block(32, COLOURS // 2, 1)
        )

    def forward(self, pixels: Tensor) -> Tensor:
        outline = torch.empty_like(pixels).copy_(edges(pixels))  # in the pixels' memory layout
        colours = self.colours(pixels - 0.5)
        strongest = functional.max_pool2d(colours, colours.shape[-2:]).flatten(1)
        return torch.cat([self.edges(outline), colours.mean(dim=(2, 3)), strongest], dim=1)


class WordsByView(nn.Module):
    """A `Classifier`. In each view, a class scores the sum of its words' scores, plus an offset.

    The offsets learn how common each class is, so that the words' scores need not.
    """

    table: Tensor

    def __init__(self, width: int, names: Sequence[str]):
        super().__init__()
        self.register_buffer("table", torch.tensor(word_table(names)).float(), persistent=False)
        self.words = nn.Linear(width, self.table.shape[1], bias=False)
        self.offsets = nn.Parameter(torch.zeros(2, 1, len(names)))

    def views(self) -> Tensor:
        """(2, D, W): from the embedding to the words' scores, by edges and by colours."""
        weight = self.words.weight.T
        colours = torch.arange(len(weight), device=weight.device) >= len(weight) - COLOURS
        return torch.stack([~colours, colours])[..., None] * weight

    def forward(self, embeddings: Tensor) -> Tensor:
        """(2, B, K) while training, for `each_view`. Afterwards, their mean."""
        scores = embeddings @ self.views() @ self.table.T + self.offsets
        return scores if self.training else scores.mean(dim=0)


def seen_additive(
    labels: Tensor, classes: Classes, rng: np.random.Generator, keep: float = 0.75
) -> Targets:
    """Additive targets over the seen classes alone."""
    seen, table = torch.tensor(classes.seen), torch.zeros(len(classes.names), len(classes.names))
    among_seen = additive_labels(list(compress(classes.names, classes.seen)), keep)
    return Targets(
        torch.arange(len(labels)), labels, table.masked_scatter(seen[:, None] & seen, among_seen)
    )


def each_view(embeddings: Tensor, scores: Tensor, targets: Tensor) -> Tensor:
    """A `Loss`: each view's cross-entropy, among the classes that have a share of the target.

    An unseen class is left out of the softmax, so the network never learns that it is absent.
    """
    return -(targets * scores.masked_fill(targets == 0, -1e4).log_softmax(-1)).sum(-1).mean()


def vary(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """An `Augment`: move, stretch, brighten and tint a little. A mirror might change a word."""

    def draw(*shape: int) -> Tensor:
        return (2 * torch.rand(len(pixels), *shape) - 1).to(pixels.device)

    zoom, move = (0.12 * (draw(1) + 0.4 * draw(2))).exp(), 0.2 * draw(2, 1)
    places = functional.affine_grid(
        torch.cat([zoom.diag_embed(), move], dim=2), list(pixels.shape), align_corners=False
    )
    moved = functional.grid_sample(pixels, places.clamp(-1, 1), "bilinear", "reflection", False)
    return moved * (0.15 * (draw(1, 1, 1) + 0.7 * draw(3, 1, 1))).exp(), targets
