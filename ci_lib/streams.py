"""Independent random streams, so that methods with one seed share weights, order and copies."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from .speed.turns import turn


def stream(seed: int, *purpose: str) -> np.random.Generator:
    digest = hashlib.sha256("/".join(purpose).encode()).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:8])])


@contextmanager
def torch_stream(seed: int, *purpose: str) -> Iterator[None]:
    """Seed torch's own generator, which layers draw from, and restore the CPU's afterwards."""
    with turn(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(stream(seed, *purpose).integers(2**63)))
        yield
