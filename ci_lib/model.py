"""The paper's CNN, and the linear classifier that sits on it or on any other backbone."""

import copy
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from .errors import check_choice

# From the image size to a module that maps (B, 3, size, size) in [0, 1] to (B, D).
Backbone = Callable[[int], nn.Module]
# From D and the K class names to a module that maps (B, D) to (B, K).
Classifier = Callable[[int, Sequence[str]], nn.Module]


def cnn(
    size: int,
    channels: tuple[int, int, int] = (32, 64, 64),
    embedding: int = 64,
    activation: str = "none",
) -> nn.Module:
    """Three blocks of convolution, batch norm, ReLU and pooling, then a 4 x 4 convolution.

    Two shortcuts leave the function as it is. Batch norm would subtract a convolution's bias, so
    there is none. ReLU commutes with max pooling, so it comes second, on a quarter of the values.
    """

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs)]

    endings: dict[str, list[nn.Module]] = {
        "none": [],
        "relu": [nn.ReLU()],
        "batch norm and relu": [nn.BatchNorm1d(embedding), nn.ReLU()],
    }
    check_choice("activation", activation, endings)
    first, second, third = channels
    return nn.Sequential(
        *block(3, first), nn.MaxPool2d(2), nn.ReLU(inplace=True),
        *block(first, second), nn.MaxPool2d(2), nn.ReLU(inplace=True),
        *block(second, third), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(4),
        nn.Conv2d(third, embedding, 4), nn.Flatten(), *endings[activation],
    )  # fmt: skip


def linear(width: int, names: Sequence[str]) -> nn.Module:
    """The paper's classifier, which knows nothing of the names but their number."""
    return nn.Linear(width, len(names))


def fade(pixels: Tensor, saturation: float) -> Tensor:
    """Not in the paper: keep this share of each pixel's difference from grey.

    The map is linear and invertible, so the first convolution could undo it, and the network can
    compute all that it could before. But seeing colour now takes larger weights than brightness.
    """
    mixing = (saturation * torch.eye(3, device=pixels.device) + (1 - saturation) / 3).to(pixels)
    return (pixels.permute(0, 2, 3, 1) @ mixing).permute(0, 3, 1, 2)


class Network(nn.Module):
    """uint8 images (B, 3, size, size) -> embeddings (B, D) -> class scores (B, K).

    Only the backbone computes in `precision`; weights, scores and the loss stay in float32.
    A `saturation` below 1 moves every image towards grey, in training and afterwards alike.
    """

    def __init__(
        self,
        backbone: Backbone,
        size: int,
        classes: int,
        precision: str = "float32",
        saturation: float = 1,
        classifier: Callable[[int, int], nn.Module] = nn.Linear,
    ):
        super().__init__()
        self.backbone, self.precision, self.saturation = backbone(size), precision, saturation
        with torch.no_grad():
            width = self.backbone.eval()(torch.zeros(1, 3, size, size)).shape[1]
        self.classifier = classifier(width, classes)
        self.train().on("cpu")

    def on(self, device: str) -> "Network":
        """Move there. Channels-last memory is faster, but batch norm fails with it on MPS."""
        self.layout = torch.contiguous_format if device == "mps" else torch.channels_last
        self.to(memory_format=self.layout).to(device)
        return self

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def weights(self) -> dict[str, Tensor]:
        """The state, as safetensors can store it."""
        return {name: each.cpu().contiguous() for name, each in self.state_dict().items()}

    def pixels(self, images: Tensor) -> Tensor:
        """What the backbone sees of uint8 images, or of float ones from 0 to 1."""
        pixels = images.to(next(self.parameters())) / (1 if images.is_floating_point() else 255)
        pixels = pixels if self.saturation == 1 else fade(pixels, self.saturation)
        return pixels.contiguous(memory_format=self.layout)

    def autocast(self) -> torch.autocast:
        return torch.autocast(
            self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16"
        )

    def embed(self, images: Tensor) -> Tensor:
        pixels = self.pixels(images)
        with self.autocast():
            embeddings: Tensor = self.backbone(pixels)
        return embeddings.to(pixels.dtype)

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.classifier(self.embed(images))
        return scores

    @torch.no_grad()
    def embed_all(self, images: Tensor) -> Tensor:
        """(N, D) embeddings of any number of images, with batch-norm statistics frozen."""
        self.eval()
        count = max(32, 2**21 // images.shape[-1] ** 2) if self.device.type == "cuda" else 32
        return torch.cat([self.embed(batch) for batch in images.split(count)])

    @torch.no_grad()
    def embed_unfrozen(self, images: Tensor, batch: int) -> Tensor:
        """The same on the CPU, but each normalised by the statistics of a random batch."""
        network, order = copy.deepcopy(self).train(), torch.randperm(len(images))
        images = images.to(self.device)
        parts = order.to(self.device).tensor_split(max(1, len(images) // batch))
        return torch.cat([network.embed(images[part]) for part in parts]).cpu()[order.argsort()]
