"""What a fit has learnt, finished or not, and how it is stored: as named arrays, with no pickle."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mobility.core.workspace import write_whole
from mobility.methods.baselines.trained.windows import City

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Fitted:
    """A finished fit."""

    city: City
    weights: Arrays
    visits: int  # how many it learnt from
    validation: tuple[float, ...]  # the MRR on the validation slice after each epoch

    def write(self, path: Path) -> None:
        write_arrays(path, vars(self) | {"city": vars(self.city)})

    @classmethod
    def read(cls, path: Path) -> "Fitted":
        stored = read_arrays(path)
        return cls(
            city=City(**stored["city"]),
            weights=stored["weights"],
            visits=stored["visits"],
            validation=tuple(stored["validation"].tolist()),
        )


@dataclass
class Checkpoint:
    """All that the next epoch depends on. A state has the network's `weights` and AdamW's `moments`."""

    validation: list[float] = field(default_factory=list)
    final_epochs: int = 0  # how many are done
    best: dict[str, Arrays] = field(default_factory=dict)  # the state after the best epoch
    latest: dict[str, Arrays] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        write_arrays(path, vars(self))

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        stored = read_arrays(path)
        return cls(**stored | {"validation": stored["validation"].tolist()})


def write_arrays(path: Path, nested: Mapping[str, Any]) -> None:
    """Store nested dictionaries of arrays and numbers, each under its keys joined by slashes."""
    content = io.BytesIO()
    np.savez(content, **_flattened(nested))
    write_whole(path, content.getvalue())


def _flattened(nested: Mapping[str, Any], prefix: str = "") -> Arrays:
    flat = {}
    for name, value in nested.items():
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
