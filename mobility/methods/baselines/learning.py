"""What the trained and the fine-tuned baselines share: their base class, and the files of their fits.

PyTorch is optional and slow to import, so nothing here needs it. Files hold named arrays, and never a pickle.
"""

import io
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar
from zipfile import BadZipFile

import numpy as np

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.workspace import write_whole
from mobility.history import History

Arrays = dict[str, Any]
Fit = TypeVar("Fit")  # a dataclass of arrays and numbers

DEVICES = ("auto", "cpu", "cuda", "mps")
_MAY_BE_ZERO = ("seed", "dropout", "decay", "final_epochs", "preference")
_SHARES = ("dropout", "preference")


class LearnedBaseline(Generic[Fit]):
    """A baseline that is fitted with PyTorch. A subclass is a dataclass of its parameters.

    It keeps its model in a cached property, `_loaded`, which it builds from the arrays of its fit.

    Attributes:
        libraries: The optional ones that it needs.
        needs: What to tell a user who lacks them, as the end of a sentence about the method.
    """

    version: ClassVar[int] = 1
    caveat: ClassVar[str] = "Mobility Lab's own smaller version, not the authors' code or size"
    libraries: ClassVar[tuple[str, ...]]
    needs: ClassVar[str]
    _fitted: Fit | None = None

    def __post_init__(self) -> None:
        if not self.is_installed():
            raise MobilityError(f"{self.title.lower()} {self.needs}")
        _check_parameters(self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy takes the fit's arrays, and builds a model of its own from them."""
        return {name: value for name, value in vars(self).items() if name != "_loaded"}

    @classmethod
    def is_installed(cls) -> bool:
        return all(find_spec(name) for name in cls.libraries)

    @property
    def title(self) -> str:
        """What messages call the method."""
        return type(self).__name__

    @property
    def fitted(self) -> Fit:
        """What it has learnt."""
        if self._fitted is None:
            raise MobilityError(f"Fit {self.title} before asking it to rank.")
        return self._fitted

    def fit(self, training: History, progress: Progress = silent, checkpoints: Path | None = None) -> None:
        """Learn from `training`. With a folder for `checkpoints`, it resumes from where it was stopped."""
        vars(self).pop("_loaded", None)
        checkpoint = CheckpointFile(checkpoints)
        self._fitted = self._learn(training, progress, checkpoint)
        checkpoint.remove()

    def save_fit(self, folder: Path) -> None:
        """Write the fit to a `folder`."""
        write_arrays(folder / "fit.npz", vars(self.fitted))

    def load_fit(self, folder: Path) -> None:
        """Read the fit that `save_fit` wrote to a `folder`."""
        vars(self).pop("_loaded", None)
        self._fitted = self._from_arrays(read_arrays(folder / "fit.npz"))

    def _learn(self, training: History, progress: Progress, checkpoint: "CheckpointFile") -> Fit:
        """Make a fit."""
        raise NotImplementedError

    def _from_arrays(self, stored: Arrays) -> Fit:
        """The fit whose fields these are."""
        raise NotImplementedError


def _check_parameters(method: Any) -> None:
    """Refuse a dataclass whose `device` is unknown, or one of whose numbers is out of range."""
    if method.device not in DEVICES:
        raise MobilityError(f"device is one of {', '.join(DEVICES)}, not {method.device!r}.")
    for each in fields(method):
        if each.type not in (int, float):
            continue
        name, value = each.name, getattr(method, each.name)
        accepted = (int, np.integer) if each.type is int else (int, np.integer, float)
        if not isinstance(value, accepted) or not 0 <= value < math.inf:
            kind = "whole number" if each.type is int else "number"
            raise MobilityError(f"{name} is a {kind} that is not negative, not {value!r}.")
        if value == 0 and name not in _MAY_BE_ZERO:
            raise MobilityError(f"{name} must be above 0.")
        if value >= 1 and name in _SHARES:
            raise MobilityError(f"{name} is a share below 1, not {value}.")


class CheckpointFile:
    """The file in a `folder` that holds an unfinished fit. With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "checkpoint.npz" if folder else None

    def write(self, state: Arrays) -> None:
        if self._path:
            write_arrays(self._path, state)

    def read(self) -> Arrays:
        """The last state that was written. It is empty if there is none, or the file is damaged."""
        if self._path:
            with suppress(OSError, EOFError, ValueError, BadZipFile):
                return read_arrays(self._path)
        return {}

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def write_arrays(path: Path, nested: Mapping[str, Any]) -> None:
    """Store nested dictionaries or dataclasses of arrays and numbers, under keys joined by slashes."""
    content = io.BytesIO()
    np.savez(content, **_flattened(nested))
    write_whole(path, content.getvalue())


def _flattened(nested: Mapping[str, Any], prefix: str = "") -> Arrays:
    flat = {}
    for name, value in nested.items():
        if is_dataclass(value):
            value = vars(value)
        if isinstance(value, Mapping):
            flat.update(_flattened(value, f"{prefix}{name}/"))
        else:
            flat[prefix + name] = value
    return flat


def read_arrays(path: Path) -> dict[str, Any]:
    """The nested dictionaries that `write_arrays` stored."""
    nested: dict[str, Any] = {}
    with np.load(path) as stored:
        for key, array in stored.items():
            *parents, name = key.split("/")
            inner = nested
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner[name] = array if array.ndim else array.item()
    return nested
