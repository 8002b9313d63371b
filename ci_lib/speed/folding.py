"""A faster way to the same gradients: fold the first batch norm into its convolution.

That batch norm passes over the network's largest activation, forwards and backwards. But a
convolution is linear, so its output's batch mean and variance follow from the mean m and the
covariance C of the input's 3 x 3 patches: w @ m and w @ C @ w for each filter w. Training images
never change, so each one's m and C are computed once.
"""

import torch
from torch import Tensor, nn

from ..model import Network


def patch_statistics(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """(B, 3, H, W) -> each image's mean patch (B, 27) and the covariance about it (B, 27, 27)."""
    patches = nn.functional.unfold(pixels, 3, padding=1)
    mean = patches.mean(dim=2)
    patches -= mean[..., None]
    return mean, patches @ patches.mT / patches.shape[2]


def fold(
    conv: nn.Conv2d, norm: nn.BatchNorm2d, means: Tensor, covariances: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that equals norm(conv(batch)) in training mode.

    `count` is the number of patches in the batch. The running statistics move as they would.
    """
    filters = conv.weight.flatten(1)  # (channels, 27)
    covariance = covariances.mean(dim=0) + means.T.cov(correction=0)  # within + between images
    mean, variance = filters @ means.mean(dim=0), (filters @ covariance * filters).sum(dim=1)
    assert norm.running_mean is not None and norm.running_var is not None and norm.momentum
    norm.running_mean.lerp_(mean.detach(), norm.momentum)
    norm.running_var.lerp_(variance.detach() * count / (count - 1), norm.momentum)
    gain = norm.weight * (variance + norm.eps).rsqrt()
    return conv.weight * gain[:, None, None, None], norm.bias - gain * mean


class Folded(nn.Module):
    """A `Network` with a `foldable` backbone, for training. It takes indices into `images`."""

    def __init__(self, network: Network, images: Tensor):
        super().__init__()
        assert isinstance(network.backbone, nn.Sequential)
        self.network, self.classifier, self.images = network, network.classifier, images
        conv, norm, *rest = network.backbone
        assert isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
        self.parts = conv, norm, nn.Sequential(*rest)  # a tuple: `network` owns their weights
        statistics = [patch_statistics(network.pixels(each)) for each in images.split(8)]
        self.means, self.covariances = map(torch.cat, zip(*statistics, strict=True))

    def embed(self, chosen: Tensor) -> Tensor:
        conv, norm, rest = self.parts
        pixels = self.network.pixels(self.images[chosen])
        count = pixels[:, 0].numel()
        weight, bias = fold(conv, norm, self.means[chosen], self.covariances[chosen], count)
        with self.network.autocast():
            embeddings: Tensor = rest(nn.functional.conv2d(pixels, weight, bias, padding=1))
        return embeddings.to(pixels.dtype)

    def forward(self, chosen: Tensor) -> Tensor:
        scores: Tensor = self.classifier(self.embed(chosen))
        return scores


def foldable(backbone: nn.Module) -> bool:
    """Whether it starts exactly as the paper's CNN does, at any width."""
    if type(backbone) is not nn.Sequential or type(first := backbone[0]) is not nn.Conv2d:
        return False
    conv = nn.Conv2d(3, first.out_channels, 3, padding=1, bias=False, device="meta")
    return repr(backbone[:2]) == repr(nn.Sequential(conv, nn.BatchNorm2d(first.out_channels)))


def fastest(network: Network, images: Tensor) -> tuple[nn.Module, Tensor]:
    """A model and inputs to train `network` through. A GPU would only gain more small kernels."""
    if foldable(network.backbone) and images.device.type == "cpu":
        return Folded(network, images), torch.arange(len(images))
    return network, images
