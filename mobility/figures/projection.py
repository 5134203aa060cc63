"""Longitude and latitude onto a flat picture, for the maps that are drawn without a browser's help."""

import math
from typing import Any

import numpy as np

from mobility.core.arrays import Floats
from mobility.core.geography import KM_PER_DEGREE
from mobility.figures.ground import Bounds


class Projection:
    """Fits a view into a picture whose origin is its top left corner. It is true to scale at its centre."""

    def __init__(self, view: Bounds, width: float, height: float) -> None:
        west, south, east, north = view
        self._centre = np.array([west + east, south + north]) / 2
        self._middle = np.array([width, height]) / 2
        squeeze = max(math.cos(math.radians(self._centre[1])), 0.05)
        per_degree = min(width / ((east - west) * squeeze), height / (north - south))
        self._scale = per_degree * np.array([squeeze, -1])
        self.per_km = float(per_degree / KM_PER_DEGREE)

    def __call__(self, points: Any) -> Floats:
        """An array with a row for each point."""
        return (np.asarray(points, dtype=float).reshape(-1, 2) - self._centre) * self._scale + self._middle

    @property
    def bounds(self) -> Bounds:
        """All that the picture shows, which is more than the view along one side."""
        (west, north), (east, south) = (self._centre + way * self._middle / self._scale for way in (-1, 1))
        return float(west), float(south), float(east), float(north)

    def scale_bar(self, longest: float) -> tuple[float, str]:
        """A round distance that fits: its length in the picture, and its label."""
        most = longest / self.per_km
        power = 10 ** math.floor(math.log10(most))
        km = max(step * power for step in (1, 2, 5) if step * power <= most)
        return km * self.per_km, f"{km:,g} km" if km >= 1 else f"{km * 1000:g} m"
