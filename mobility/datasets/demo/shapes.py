"""Seeded draws, and plane geometry for the city. A point is a complex number: kilometres east and north.

Python promises a stable sequence for `Random.random` alone, not for `choice`, `gauss` or numpy's generators.
"""

from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise
from random import Random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Polyline = list[complex]
Points = NDArray[np.complex128]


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


def polyline(written: str) -> Polyline:
    """Read points written as "1,2 3.5,4"."""
    return [complex(*map(float, point.split(","))) for point in written.split()]


def smooth(points: Polyline, rounds: int = 1) -> Polyline:
    """Cut the corners (Chaikin's method) and keep both ends."""
    for _ in range(rounds):
        cuts = [a + (b - a) * share for a, b in pairwise(points) for share in (0.25, 0.75)]
        points = [points[0], *cuts[1:-1], points[-1]]
    return points


def roughen(points: Polyline, amount: float, draws: Draws) -> Polyline:
    """Bend each segment to one side, by up to `amount` of its length."""
    bent = points[:1]
    for a, b in pairwise(points):
        bent += [a + (b - a) * complex(0.5, draws.between(-amount, amount)), b]
    return bent


def rounded_ring(corners: Polyline) -> Polyline:
    start = (corners[-1] + corners[0]) / 2
    return smooth([start, *corners, start])


def ribbon(course: Polyline, first_width: float, last_width: float) -> Polyline:
    """The outline of a band that widens along a line."""
    points = np.array(course)
    heading = np.gradient(points)
    bank = 0.5j * heading / abs(heading) * np.geomspace(first_width, last_width, len(course))
    return [*(points + bank), *(points - bank)[::-1], points[0] + bank[0]]


def inside(ring: Polyline, points: Points) -> NDArray[np.bool_]:
    """Which points a closed ring holds: a ray to the east of them crosses it an odd number of times."""
    corners = np.array(ring)
    above = corners.imag > points.imag.reshape(-1, 1)
    point, edge = np.nonzero(above[:, :-1] != above[:, 1:])
    side, offset = np.diff(corners)[edge], points.ravel()[point] - corners[edge]
    crossed = offset.real < side.real * offset.imag / side.imag
    return np.bincount(point[crossed], minlength=points.size).reshape(points.shape) % 2 == 1
