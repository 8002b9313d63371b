"""Pretrained backbones from timm or Hugging Face. They are never trained here."""

from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from ..errors import Problem, as_path

SIZE = 224


class Pretrained(nn.Module):
    """(B, 3, size, size) in [0, 1] -> (B, D), normalising as the model's own training did.

    It averages several stages, since the last one has learnt to ignore such things as colour.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, only_rgb: bool = False):
        super().__init__()
        self.in_timm = name.startswith("timm/") or "/" not in name.replace("\\", "/")
        try:
            import_torchvision()
            self.model, mean, std, order = (from_timm if self.in_timm else from_transformers)(name)
        except ImportError as error:
            raise Problem(
                f'{error}. A pretrained backbone needs the extra: pip install ".[pretrained]"'
            ) from None
        except Exception as error:  # the two libraries and the hub share no exception
            raise Problem(
                f"Cannot load the backbone {name!r}: {error}\nNames look like resnet18 (timm) or "
                "facebook/dinov2-small (Hugging Face)."
            ) from None
        self.order = [0, 1, 2] if only_rgb else order  # of the channels
        self.register_buffer("mean", torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(-1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        pixels = (pixels[:, self.order] - self.mean) / self.std
        if self.in_timm:
            stages = self.model(pixels)
            if getattr(self.model, "output_fmt", "NCHW") == "NHWC":
                stages = [stage.permute(0, 3, 1, 2) for stage in stages]
        else:
            with torch.random.fork_rng(devices=[]):  # ViT-MAE shuffles even what it does not hide
                torch.default_generator.manual_seed(0)
                stages = self.model(pixel_values=pixels, output_hidden_states=True).hidden_states
            stages = stages[: 0 : -max(1, len(stages) // 4)][::-1]
        # A stage is (B, channels, height, width), or (B, tokens, channels) with its class token
        # first.
        means = [each.mean(dim=(2, 3) if each.dim() == 4 else 1) for each in stages]
        return torch.cat(means + [stages[-1][:, 0]] * (stages[-1].dim() == 3), dim=1)


def checked(name: str, size: int) -> str:
    """The name to store, once the backbone has loaded and taken an image of this size."""
    if (as_path("backbone", name) / "config.json").exists():
        name = str(Path(name).expanduser().resolve())
    backbone = Pretrained(name).eval()
    try:
        backbone(torch.zeros(1, 3, size, size))
    except Exception as error:
        raise Problem(
            f"{name} cannot take an image of {size} pixels (see --size): {error}"
        ) from None
    return name


def from_timm(name: str) -> tuple[nn.Module, Any, Any, list[int]]:
    model = import_module("timm").create_model(name.removeprefix("timm/"), True, features_only=True)
    return model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"], [0, 1, 2]


def from_transformers(name: str) -> tuple[nn.Module, Any, Any, list[int]]:
    """Each kind of model prepares its input in its own way, so see what that does to colours."""
    library = import_module("transformers")
    model = library.AutoModel.from_pretrained(name, trust_remote_code=False).float()
    model.config.mask_ratio = 0.0  # ViT-MAE would hide most of each image, as in its training
    prepare = library.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    colours = [Image.new("RGB", (256, 256), each) for each in ("black", "red", "lime", "blue")]
    prepared = prepare(images=colours, return_tensors="pt").pixel_values
    black, *pure = prepared[..., prepared.shape[-2] // 2, prepared.shape[-1] // 2].double()
    gain, order = (torch.stack(pure) - black).max(dim=0)
    mean, std = (-black / gain).tolist(), (1 / gain).tolist()
    return getattr(model, "vision_model", model), mean, std, order.tolist()


def import_torchvision() -> None:
    """Both libraries import torchvision, and PyPI's fails beside the CPU build of PyTorch.

    It stops for want of two compiled operators that no backbone uses, so declare them.
    """
    try:
        import_module("torchvision")
    except RuntimeError:
        for operator in ("torchvision::nms", "torchvision::qnms"):
            torch.library.define(operator, "(Tensor boxes, Tensor scores, float iou) -> Tensor")
        import_module("torchvision")
