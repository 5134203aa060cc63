"""The trained baselines' parameters."""

from dataclasses import dataclass
from typing import ClassVar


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


@dataclass(kw_only=True, eq=False)
class PRMESettings(NetworkSettings):
    preference: float = 0.2  # the weight of the distance to the user


@dataclass(kw_only=True, eq=False)
class AGRANSettings(NetworkSettings):
    layers: int = 1
    heads: int = 2
    neighbours: int = 8  # of each place, in the graph
