"""The one training loop, which serves every method and the probe."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, ReduceLROnPlateau

from .distortions import Targets
from .errors import Problem, check_number
from .speed.replay import Step, replayable, replayed

# From parameters and the total number of steps to an optimiser and its schedule. A plateau
# schedule is stepped with each epoch's training loss; any other is stepped after each batch.
Optimiser = Callable[[Iterable[nn.Parameter], int], tuple[torch.optim.Optimizer, LRScheduler]]
# From a batch's embeddings (B, D), scores (B, K) and targets (B, K) to one number.
Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
# From a batch's pixels (B, 3, size, size), from 0 to 1, and its targets (B, K) to new ones.
Augment = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
OnEpoch = Callable[[float], object]  # called with each epoch's loss


def adam(
    parameters: Iterable[nn.Parameter],
    steps: int,
    lr: float = 1e-3,
    weight_decay: float = 0,
    factor: float = 0.5,
    patience: int = 5,
) -> tuple[torch.optim.Optimizer, LRScheduler]:
    """The paper's Adam with ReduceLROnPlateau. A weight decay makes it AdamW."""
    check_number("lr", lr, 0, math.inf)
    optimizer = torch.optim.AdamW(parameters, lr, weight_decay=weight_decay, fused=True)
    return optimizer, ReduceLROnPlateau(optimizer, factor=factor, patience=patience)


def one_cycle(
    parameters: Iterable[nn.Parameter], steps: int, lr: float = 1e-2, weight_decay: float = 0.5
) -> tuple[torch.optim.Optimizer, LRScheduler]:
    """Not in the paper: AdamW whose rate climbs for 15% of the steps, then falls as a cosine."""
    optimizer, _ = adam(parameters, steps, lr, weight_decay)

    def share(step: int) -> float:
        done = (step + 0.5) / steps
        return done / 0.15 if done < 0.15 else math.cos(math.pi / 2 * (done - 0.15) / 0.85) ** 2

    return optimizer, LambdaLR(optimizer, share)


@dataclass(frozen=True)
class History:
    loss: list[float]  # mean over each epoch's rows
    lr: list[float]  # at the start of each epoch
    best_epoch: int  # counted from 0
    images: int  # rows shown, over all epochs


def cross_entropy(embeddings: Tensor, scores: Tensor, targets: Tensor) -> Tensor:
    """Eq. 3, averaged over a batch: the paper's `Loss`."""
    return nn.functional.cross_entropy(scores, targets)


def batch_loss(
    network: Any, loss: Loss, augment: Augment | None, images: Tensor, targets: Tensor
) -> Tensor:
    """Augment a batch of uint8 images, pass it through a `Network`, and apply `loss`."""
    if augment:
        changed = augment(images / 255, targets)
        if not isinstance(changed, tuple | list) or len(changed) != 2:
            raise Problem("An augment must return two things: the pixels and the targets.")
        images, targets = changed
    embeddings = network.embed(images)
    value = loss(embeddings, network.classifier(embeddings), targets)
    if not isinstance(value, Tensor) or value.numel() != 1:
        raise Problem("A loss must return a tensor with one number, such as the batch's mean.")
    return value.squeeze()


def batches(
    count: int, size: int, rng: np.random.Generator, device: torch.device, stride: int = 1
) -> list[Tensor]:
    """A shuffle of range(count), cut into pieces of `stride` batches.

    A last row on its own sits out: batch norm needs two.
    """
    order = torch.from_numpy(rng.permutation(count)).to(device)
    return list(order[: count - (count % size == 1)].split(size * stride))


def paper_loss(model: nn.Module, inputs: Tensor, targets: Tensor) -> Tensor:
    return nn.functional.cross_entropy(model(inputs), targets)


def train(
    model: nn.Module,
    inputs: Tensor,
    targets: Targets,
    optimiser: Optimiser,
    epochs: int,
    rng: np.random.Generator,
    batch: int = 32,
    on_epoch: OnEpoch | None = None,
    validate: Callable[[], tuple[Tensor, Tensor]] | None = None,
    objective: Callable[[Tensor, Tensor], Tensor] | None = None,
    compiled: bool = False,
) -> History:
    """Train `model` in place, and leave it as it was after the epoch of lowest training loss.

    That loss is Eq. 3, or the `objective` of a batch's inputs and targets. A plateau schedule
    follows it too, unless `validate` gives other scores and labels to follow. If the table of
    targets changes, only the epochs with the last one compete. Everything stays on the model's
    device, and the host waits for it only once an epoch. If `compiled`, Eq. 3 goes through
    torch.compile, except on a short last batch.
    """
    device = next(model.parameters()).device
    inputs, rows, labels = (each.to(device) for each in (inputs, targets.rows, targets.labels))
    steps = len(rows) // batch + (len(rows) % batch > 1)
    optimizer, schedule = optimiser(model.parameters(), epochs * steps)
    first = targets.table(0) if callable(targets.table) else targets.table
    table, total = first.to(device, copy=True), torch.zeros((), device=device)
    plateau = isinstance(schedule, ReduceLROnPlateau)
    usual = objective or partial(paper_loss, model)
    full = usual
    if compiled:
        warnings.filterwarnings("ignore", "TensorFloat32")  # the last layer is float32 on purpose
        full = partial(torch.compile(paper_loss, dynamic=False), model)

    def learn(piece: Tensor) -> None:
        told = table[labels[piece]]
        for chosen, y in zip(rows[piece].split(batch), told.split(batch), strict=True):
            loss = (full if len(y) == batch else usual)(inputs[chosen], y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total.add_(loss.detach(), alpha=len(y))

    @torch.no_grad()
    def validation_loss() -> float:
        assert validate
        model.eval()
        scores, truth = validate()
        return nn.functional.cross_entropy(scores, table[truth]).item()

    stepping: AbstractContextManager[Step] = nullcontext(learn)
    stride = 1
    same_steps = not (objective or targets.redraw) and replayable(model, optimizer, schedule)
    if device.type == "cuda" and same_steps:
        stride = 16 if plateau else 1  # a plateau's rate holds still, so one replay can do many
        examples = batches(len(rows), batch, np.random.default_rng(0), device, stride)
        stepping = replayed(learn, examples, model.train(), optimizer)
    losses: list[float] = []
    rates, images, lowest, best_epoch, best = [], 0, math.inf, 0, {}
    with stepping as step:
        for epoch in range(epochs):
            model.train()
            if epoch and targets.redraw:
                drawn = targets.redraw()
                rows, labels = drawn.rows.to(device), drawn.labels.to(device)
            if epoch and callable(targets.table):
                new = targets.table(epoch).to(table)
                if not new.equal(table):  # losses under other targets say nothing about these
                    table.copy_(new)
                    lowest = math.inf
                    if isinstance(schedule, ReduceLROnPlateau):
                        schedule.best = lowest
            rates.append(float(optimizer.param_groups[0]["lr"]))
            total.zero_()
            shown = 0
            for chosen in batches(len(rows), batch, rng, device, stride):
                step(chosen)
                if not plateau:
                    schedule.step()
                shown += len(chosen)
            mean = total.item() / shown
            if not math.isfinite(mean):
                raise Problem(
                    f"Training diverged: the loss was {mean} in epoch {epoch + 1}. "
                    "Lower the learning rate, or check the targets."
                )
            if isinstance(schedule, ReduceLROnPlateau):
                schedule.step(validation_loss() if validate else mean)
            if mean < lowest:
                lowest, best_epoch = mean, epoch
                best = {name: value.clone() for name, value in model.state_dict().items()}
            losses.append(mean)
            images += shown
            if on_epoch:
                on_epoch(mean)
        model.load_state_dict(best)
    return History(losses, rates, best_epoch, images)


def refresh_batch_norm(
    model: nn.Module, images: Tensor, rng: np.random.Generator, batch: int = 32
) -> None:
    """Replace the running statistics, which trail the weights, by averages over `images`."""
    norms = [each for each in model.modules() if isinstance(each, nn.modules.batchnorm._BatchNorm)]

    def shuffled() -> Iterator[Tensor]:
        for count, chosen in enumerate(batches(len(images), batch, rng, images.device), 1):
            for norm in norms:  # as update_bn would, but without asking a card for the count
                norm.momentum = 1 / count
            yield images[chosen]

    torch.optim.swa_utils.update_bn(shuffled(), model)
