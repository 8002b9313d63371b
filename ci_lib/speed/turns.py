"""Runs in threads take turns, because PyTorch's seed belongs to the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

LOCK, THREAD = threading.Lock(), threading.local()


@contextmanager
def turn(held: bool = True) -> Iterator[None]:
    """Wait for this thread's turn and keep it. With False, let others go on meanwhile."""

    def hold(wanted: bool) -> bool:
        before = getattr(THREAD, "held", False)
        if wanted != before:
            (LOCK.acquire if wanted else LOCK.release)()
            THREAD.held = wanted
        return before

    before = hold(held)
    try:
        yield
    finally:
        hold(before)
