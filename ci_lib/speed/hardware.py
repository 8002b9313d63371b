"""Where a run computes: device, precision, threads and memory."""

import ctypes
import math
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil
import torch

from ..errors import Problem, check_choice

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class Hardware:
    """Provenance, not part of a key. "auto" is resolved on the machine that trains."""

    device: str = "auto"
    precision: str = "auto"
    compiled: bool = False  # whether torch.compile fuses a step's kernels, which takes a while

    def __post_init__(self) -> None:
        check_choice("device", self.device, ("auto", "cpu", "cuda", "mps"))
        check_choice("precision", self.precision, ("auto", "bfloat16", "float32"))

    def resolve(self) -> "Hardware":
        device = self.device
        if device == "mps" and not torch.mps.is_available():
            raise Problem("PyTorch finds no mps device here.")
        if device == "cuda" and (fault := cuda_fault()):
            raise Problem(fault)
        if device == "auto":  # never MPS, on which nothing here has been tried
            device = "cpu" if cuda_fault() else "cuda"
        best = "bfloat16" if has_bfloat16(device) else "float32"
        return Hardware(device, best if self.precision == "auto" else self.precision, self.compiled)


def cuda_fault() -> str | None:
    """Why CUDA cannot be used. A card may be there, yet too old for this build of PyTorch."""
    if not torch.cuda.is_available():
        return "PyTorch finds no cuda device here."
    try:
        torch.ones(1, device="cuda").add(1).item()
    except (RuntimeError, AssertionError) as error:  # the second is from a build without CUDA
        return f"PyTorch cannot compute on this cuda device: {str(error).splitlines()[0]}"
    return None


def has_bfloat16(device: str) -> bool:
    """Whether the hardware itself multiplies in bfloat16. Emulated, it is slower than float32."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(
        device == "cpu"
        and torch.cpu.get_capabilities().get("avx512_bf16")
        and torch.backends.mkldnn.is_available()
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # false if oneDNN is told to avoid AVX-512
    )


def processor(device: str) -> str:
    """Enough to tell kernels apart: a cloud's processor names span several generations."""
    if device == "cuda":
        return torch.cuda.get_device_name()
    cpu = torch.cpu.get_capabilities()
    caches = "/".join(str(cpu.get(f"{level}_cache_size", 0) // 1024) for level in ("l1d", "l2"))
    return f"{cpu.get('cpu_name')}, {torch.backends.cpu.get_cpu_capability()}, {caches} KB caches"


@contextmanager
def tuned(threads: int) -> Iterator[None]:
    """Compute on this many threads, with an allocator that keeps freed activations for reuse.

    glibc otherwise hands them back to the system, and every step faults them in again.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 256 * 2**20)
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 * 2**20)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def cores() -> int:
    """Physical cores, within a container's quota."""
    return int(joblib.cpu_count(only_physical_cores=True))


def idle_cores() -> int:
    """All of `cores` that other work leaves free, up to the threads that PyTorch is set to use.

    PyTorch's threads spin while they wait for each other, so one thread too many, as beside a
    sweep, makes training tens of times slower.
    """
    idle = psutil.cpu_count() * (1 - psutil.cpu_percent(interval=0.2) / 100)
    return max(1, min(cores(), torch.get_num_threads(), math.floor(idle + 0.5)))


def free_memory() -> int:
    """Bytes left for new processes, within a container's limit."""
    limits = [Path(file).read_text().strip() for file in CONTAINER_LIMITS if Path(file).exists()]
    used = psutil.Process().memory_info().rss
    room = [int(limit) - used for limit in limits if limit != "max"]
    return int(min([psutil.virtual_memory().available, *room]))
