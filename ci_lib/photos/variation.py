"""Small changes to photographs, so that a model and its calibration hold up on new ones."""

from dataclasses import replace

import torch
from torch import Tensor

from ..data import Dataset
from ..streams import stream
from .pictures import GREY

EXPOSURE, TINT, SATURATION = 0.1, 0.1, 0.3  # the largest changes, as natural logarithms


def shift(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """An `Augment`: move each image by up to an eighth of its side, repeating its edge."""
    count, _, size, _ = pixels.shape
    moves = torch.randint(-(size // 8), size // 8 + 1, (2, count, 1))
    rows, columns = (torch.arange(size) + moves).clamp(0, size - 1).to(pixels.device)
    places = rows[:, :, None] * size + columns[:, None, :]
    places += torch.arange(count, device=pixels.device)[:, None, None] * size**2
    moved = pixels.permute(0, 2, 3, 1).reshape(-1, 3).index_select(0, places.flatten())
    return moved.view(count, size, size, 3).permute(0, 3, 1, 2), targets


def with_validation_relit(data: Dataset) -> Dataset:
    """Each validation image once, at a random but fixed exposure, tint and saturation.

    They were taken along with the training images, so as they are they make a model look surer
    than it will be on new photographs. A calibration then gives unseen classes too much.
    """
    rng, images = stream(0, "light"), data.validation.images.clone()
    for batch in images.split(256):
        draws = torch.from_numpy(rng.uniform(-1, 1, (len(batch), 5, 1, 1))).float()
        exposure, tint, saturation = draws.split([1, 3, 1], dim=1)
        grey = batch.float().mean(dim=1, keepdim=True)
        coloured = grey + (SATURATION * saturation).exp() * (batch - grey)
        lit = (coloured * (EXPOSURE * exposure + TINT * tint).exp()).round().clamp(0, 255).byte()
        margin = (batch == GREY[0]).all(dim=1, keepdim=True)  # no light falls on it
        batch[:] = batch.where(margin, lit)
    return replace(data, validation=replace(data.validation, images=images))
