"""Running PyTorch: the device, its process-wide random stream and threads, and conversions from NumPy."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mobility.core.errors import MobilityError
from mobility.methods.baselines.learning import Arrays

_LOCK = threading.RLock()


def choose_device(wanted: str, automatic: tuple[str, ...] = ("cuda",)) -> str:
    """The device to use. "auto" takes the first of `automatic` that this machine has, or else the CPU."""
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if wanted == "auto":
        return next((name for name in automatic if present[name]), "cpu")
    if not present[wanted]:
        raise MobilityError(f"PyTorch finds no {wanted} device on this machine. Set device to cpu or auto.")
    return wanted


@contextmanager
def isolated(seed: int = 0, threads: int = 1, device: str = "cpu") -> Iterator[None]:
    """Run a block with a seed and a number of threads of its own, and then restore the process's.

    PyTorch has one of each for a process, in which the dashboard may run several fits, so blocks take turns.
    """
    gpu = None if device == "cpu" else getattr(torch, device)
    with _LOCK:
        state, gpu_state = torch.get_rng_state(), gpu.get_rng_state() if gpu else None
        threads_before = torch.get_num_threads()
        torch.default_generator.manual_seed(seed)
        if gpu:
            gpu.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(threads_before)
            torch.set_rng_state(state)
            if gpu:
                gpu.set_rng_state(gpu_state)


def tensor(values: Any, device: str = "cpu") -> Tensor:
    """A tensor of an array's values. Floats become 32-bit, the widest that every device has."""
    array = np.asarray(values)
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=device)


def as_arrays(state: Mapping[str, Tensor]) -> Arrays:
    """A copy of some tensors, which further training does not change."""
    return {name: value.detach().cpu().numpy().copy() for name, value in state.items()}


def as_tensors(state: Arrays) -> dict[str, Tensor]:
    return {name: tensor(value) for name, value in state.items()}


def moments_of(optimizer: torch.optim.Optimizer) -> Arrays:
    """What an optimiser remembers of each weight, as arrays."""
    return {str(number): as_arrays(each) for number, each in optimizer.state_dict()["state"].items()}


def set_moments(optimizer: torch.optim.Optimizer, moments: Arrays) -> None:
    """Give an optimiser what `moments_of` took from it."""
    state = {int(number): as_tensors(each) for number, each in moments.items()}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
