"""Between NumPy and PyTorch, and the process-wide state that PyTorch keeps."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from mobility.core.arrays import Floats
from mobility.methods.baselines.trained.windows import Windows

if TYPE_CHECKING:
    from mobility.methods.baselines.trained.method import Trained

_lock = threading.RLock()


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def isolated(seed: int = 0, threads: int = 1, device: Any = "cpu") -> Iterator[None]:
    """PyTorch has one random stream for a process, in which the dashboard may run several fits at once."""
    gpus = [torch.cuda.current_device()] if torch.device(device).type == "cuda" else []
    streams = [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)]
    with _lock:
        states, had = [stream.get_state() for stream in streams], torch.get_num_threads()
        for stream in streams:
            stream.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield
        finally:
            torch.set_num_threads(had)
            for stream, state in zip(streams, states, strict=True):
                stream.set_state(state)


def tensor(array: Any, device: Any = "cpu") -> Tensor:
    return torch.tensor(array, dtype=torch.float32 if array.dtype.kind == "f" else None, device=device)


def on_device(windows: Windows, device: Any = "cpu") -> Windows:
    return Windows._make(tensor(column, device) for column in windows)


def as_arrays(state: Mapping[str, Tensor]) -> dict[str, Any]:
    return {name: value.detach().cpu().numpy().copy() for name, value in state.items()}


def as_tensors(state: Mapping[str, Any]) -> dict[str, Tensor]:
    return {name: tensor(value) for name, value in state.items()}


def scoring(method: "Trained") -> Callable[[Windows], Floats]:
    """From a case's window to a score for each place. One case is too little work for a GPU."""
    assert method.fitted
    with isolated(), torch.no_grad():
        network = method.network(method.fitted.city).eval()
        network.restore(as_tensors(method.fitted.weights))
        candidates = network.candidates()

    def scores(windows: Windows) -> Floats:
        with isolated(), torch.inference_mode():
            return network(on_device(windows), candidates)[0, :-1].numpy()

    return scores
