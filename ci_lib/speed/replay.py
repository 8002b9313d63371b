"""On CUDA, record a training step's kernels once and replay them.

A step of so small a model is about a hundred short kernels, and a card finishes each of them
sooner than Python can ask for the next.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from ..model import Network

Step = Callable[[Tensor], None]  # trains on the rows with these (B,) numbers


def replayable(model: nn.Module, optimizer: torch.optim.Optimizer, schedule: LRScheduler) -> bool:
    """A replay skips all Python, so only parts known to do the same at every step may be in it."""

    def plain(layer: nn.Module) -> bool:
        known = type(layer) is Network or type(layer).__module__.startswith("torch.nn.")
        hooks = any(value for name, value in vars(layer).items() if name.endswith("_hooks"))
        return known and not hooks and getattr(layer, "momentum", 0) is not None

    return (
        all(map(plain, model.modules()))
        and type(optimizer) is torch.optim.AdamW
        and all(group["fused"] for group in optimizer.param_groups)
        and type(schedule) in (LambdaLR, ReduceLROnPlateau)  # they change the rate and no more
    )


def replayed(step: Step, optimizer: torch.optim.Optimizer) -> Step:
    """`step`, through a CUDA graph for each batch size. Its tensors must be updated in place."""
    groups = optimizer.param_groups
    rates = [torch.zeros((), device="cuda") for _ in groups]
    graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor] | None] = {}

    def record(slot: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor]:
        before = [dict(group) for group in groups]
        for group, rate in zip(groups, rates, strict=True):
            group.update(lr=rate, capturable=True)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            step(slot)
        for group, settings in zip(groups, before, strict=True):
            group.update(settings)
        return graph, slot

    def replay(chosen: Tensor) -> None:
        if len(chosen) not in graphs:  # a first step allocates and tunes, which cannot be recorded
            graphs[len(chosen)] = None
            return step(chosen)
        graph, slot = graphs[len(chosen)] = graphs[len(chosen)] or record(chosen.clone())
        slot.copy_(chosen)
        for group, rate in zip(groups, rates, strict=True):
            rate.fill_(group["lr"])
        graph.replay()

    return replay
