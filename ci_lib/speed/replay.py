"""On CUDA, record a training step's kernels once and replay them.

A step of so small a model is about a hundred short kernels, and a card finishes each of them
sooner than Python can ask for the next. They are also too small to fill the card, so each thread
replays on a stream of its own, beside the others.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from ..model import Network
from .turns import THREAD, turn

Step = Callable[[Tensor], None]  # trains on the rows with these numbers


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


@contextmanager
def replayed(
    step: Step, examples: list[Tensor], model: nn.Module, optimizer: torch.optim.Optimizer
) -> Iterator[Step]:
    """`step`, through a graph for each length of `examples`. It must update tensors in place."""
    if not hasattr(THREAD, "stream"):
        THREAD.stream = torch.cuda.Stream()
    stream, groups = THREAD.stream, optimizer.param_groups
    slots = {len(each): each for each in examples}
    graphs = {length: torch.cuda.CUDAGraph() for length in slots}
    rates = [torch.zeros((), device="cuda") for _ in groups]

    def record() -> None:
        weights, settings = copy.deepcopy(model.state_dict()), [dict(group) for group in groups]
        for slot in slots.values():  # a first step allocates and tunes, which cannot be recorded
            step(slot)
        model.load_state_dict(weights)
        for state in optimizer.state.values():
            for value in state.values():
                value.zero_()
        for group, rate in zip(groups, rates, strict=True):
            group.update(lr=rate, capturable=True)
        for length, graph in graphs.items():
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="relaxed"):
                step(slots[length])
        for group, before in zip(groups, settings, strict=True):
            group.update(before)

    def replay(chosen: Tensor) -> None:
        slots[len(chosen)].copy_(chosen)
        for group, rate in zip(groups, rates, strict=True):
            rate.fill_(group["lr"])
        graphs[len(chosen)].replay()

    stream.wait_stream(torch.cuda.current_stream())
    with turn(), torch.cuda.stream(stream):
        generator = torch.cuda.get_rng_state()
        record()
        # Steps that draw no random numbers, unlike dropout's, cannot disturb another thread's run.
        with turn(held=not generator.equal(torch.cuda.get_rng_state())):
            yield replay
            stream.synchronize()
