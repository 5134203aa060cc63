"""The trained baselines' parameters, and the values that they accept."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from mobility.core.errors import MobilityError

DEVICES = ("auto", "cpu", "cuda", "mps")
_MAY_BE_ZERO = ("seed", "dropout", "decay", "final_epochs", "preference")
_SHARES = ("dropout", "preference")


@dataclass(kw_only=True, eq=False)
class NetworkSettings:
    """The size of a network, and how it is trained.

    Args:
        width: The length of a place's vector.
        window: How many of the user's latest visits it reads.
        dropout: The share of activations dropped in training.
        rate: AdamW's learning rate.
        decay: AdamW's weight decay.
        batch: The windows in one step.
        negatives: The random places that a step scores, besides those in its windows.
        epochs: The most passes over the training visits before the validation slice.
        patience: How many of them may fail to improve on validation before it stops.
        final_epochs: Passes over all training visits, from the best epoch, as the rate falls to zero.
        threads: The processor threads that it fits on. Their number can change a fit's last digits.
        device: What it fits on: cpu, cuda or mps (Apple's GPU). auto takes cuda where there is one.
        seed: Decides the starting weights, the batches and the dropout.
    """

    # If it is set, training asks about only this many of a window's last visits. The rest are its history.
    questions: ClassVar[int | None] = None

    width: int = 64
    window: int = 32
    dropout: float = 0.3
    rate: float = 0.005
    decay: float = 0.1
    batch: int = 32
    negatives: int = 384
    epochs: int = 12
    patience: int = 3
    final_epochs: int = 3
    threads: int = 1
    device: str = "auto"
    seed: int = 0

    def check(self) -> None:
        """Refuse a value that a network cannot be fitted with."""
        check_parameters(self)
        parts = math.lcm(2, getattr(self, "heads", 1))
        if self.width % parts:
            raise MobilityError(f"width must be a multiple of {parts} here, and {self.width} is not.")


@dataclass(kw_only=True, eq=False)
class TransformerSettings(NetworkSettings):
    """The same, for a network with a Transformer in it.

    Args:
        layers: Its blocks.
        heads: The attention heads in each.
        hidden: The width of each feed-forward layer.
    """

    layers: int = 2
    heads: int = 2
    hidden: int = 128


def check_parameters(method: Any) -> None:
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
