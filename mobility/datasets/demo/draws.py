"""Seeded draws that come out the same everywhere.

Python promises a stable sequence for `Random.random` alone, not for `choice`, `gauss` or numpy's generators.
"""

from bisect import bisect
from collections.abc import Iterable, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Draws:
    def __init__(self, seed: int) -> None:
        self.unit = Random(seed).random

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.unit()

    def around(self, middle: float, spread: float) -> float:
        """Within `spread` of the middle, and likelier near it."""
        return middle + spread * (self.unit() - self.unit())

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self.unit() * len(options))]

    def weighted(self, options: Sequence[T], running_totals: Sequence[float]) -> T:
        return options[bisect(running_totals, self.unit() * running_totals[-1])]

    def shuffled(self, options: Iterable[T]) -> list[T]:
        return sorted(options, key=lambda _: self.unit())
