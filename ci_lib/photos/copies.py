"""Pictures that are nearly the same, though brightened, recompressed, resized or mirrored."""

import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool1d, adaptive_avg_pool2d, avg_pool2d, normalize

from .pictures import GREY

# Correlations between sketches. Distinct pictures can be LIKELY copies too, and would form long
# chains, so those are joined only into small families.
LIKELY, CERTAIN = 0.975, 0.995
NEIGHBOURS = 6  # of each picture, that get a closer look
NEAR = 2  # root mean square difference, of 255, under which even two classes share a picture


def sketches(images: Tensor) -> Tensor:
    """(N, 3, 16, 16) thumbnails less their mean colour, in which the margins are zero."""
    found = []
    for batch in images.split(64):
        lit = (batch ^ GREY[0]).permute(0, 2, 3, 1).flatten(2)  # (n, rows, columns * 3)
        rows, columns = lit.amax(2), lit.amax(1).unflatten(1, (-1, 3)).amax(2)
        rows, columns = (adaptive_avg_pool1d((each > 0).float(), 16) for each in (rows, columns))
        share = rows[:, None, :, None] * columns[:, None, None, :]  # of each cell that is picture
        small = adaptive_avg_pool2d(batch.float(), 16).contiguous() - GREY[0]
        mean = small.sum((2, 3), keepdim=True) / share.sum((2, 3), keepdim=True).clamp(min=1e-6)
        found.append(small - mean * share)
    return torch.cat(found)


def families(images: Tensor) -> list[list[int]]:
    """The places of one class's images, with near copies together, in the order of their first."""
    fine, links = sketches(images), list[tuple[float, int, int]]()
    rough, fine = (  # at length 1, they are the same at any brightness and contrast
        normalize(each.flatten(1), eps=1).view_as(each) for each in (avg_pool2d(fine, 4), fine)
    )
    for chosen in torch.arange(len(images)).split(256):
        for view in (torch.clone, lambda sketch: sketch.flip(3)):
            likeness = view(rough[chosen]).flatten(1) @ rough.flatten(1).T
            nearest = likeness.topk(min(NEIGHBOURS, len(images))).indices
            likeness = (fine.flatten(1)[nearest] @ view(fine[chosen]).flatten(1)[..., None])[..., 0]
            i, j = ((likeness > LIKELY) & (nearest != chosen[:, None])).nonzero(as_tuple=True)
            links += zip(
                *(x.tolist() for x in (likeness[i, j], chosen[i], nearest[i, j])), strict=True
            )
    joined, small = DisjointSet(range(len(images))), min(max(12, len(images) // 20), 50)
    for strength, a, b in sorted(links, reverse=True):
        if strength > CERTAIN or joined.subset_size(a) + joined.subset_size(b) <= small:
            joined.merge(a, b)
    return sorted(map(sorted, joined.subsets()))


def nearly_equal(queries: Tensor, images: Tensor) -> list[tuple[int, int]]:
    """(query, image) pairs of any classes. Brightness may tell classes apart, so here it counts."""

    def thumbnails(batch: Tensor) -> Tensor:
        return torch.cat([adaptive_avg_pool2d(b.float(), 6) for b in batch.split(256)]).flatten(1)

    pairs, known = [], thumbnails(images) - 128
    for start in range(0, len(queries), 256):
        batch = queries[start : start + 256]
        nearest = torch.cdist(thumbnails(batch) - 128, known).argmin(dim=1)
        close = (batch.float() - images[nearest]).square().mean(dim=(1, 2, 3)) < NEAR**2
        pairs += [(start + i, int(nearest[i])) for i in close.nonzero().flatten().tolist()]
    return pairs
