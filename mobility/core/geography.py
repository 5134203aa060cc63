"""Distances and regions, on the Earth or on an anonymous plane."""

from typing import Literal

import numpy as np

from mobility.core.arrays import Floats, Ints

# On the Earth, x is longitude and y is latitude. On a plane, both are kilometres.
Surface = Literal["earth", "plane"]

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180
PLANE_REGION_KM = 5.0
PLUS_CODE_LENGTHS = (2, 4, 6, 8, 10)
_PLUS_CODE_DIGITS = "23456789CFGHJMPQRVWX"


def distance_km(surface: Surface, x1: Floats | float, y1: Floats | float, x2: Floats, y2: Floats) -> Floats:
    """Great-circle or straight-line distance. The arguments broadcast."""
    if surface == "plane":
        return np.hypot(x2 - x1, y2 - y1)
    lat1, lat2 = np.radians(y1), np.radians(y2)
    across = np.cos(lat1) * np.cos(lat2) * np.sin(np.radians(x2 - x1) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(np.sin((lat2 - lat1) / 2) ** 2 + across, 1)))


class RegionGrid:
    """Square regions: Plus Code areas on the Earth, 5 km blocks on a plane. The data never moves them."""

    def __init__(self, surface: Surface, code_length: int) -> None:
        self._surface = surface
        self._pairs = code_length // 2
        self._side = 400 / 20**self._pairs if surface == "earth" else PLANE_REGION_KM
        self._origin = (-180.0, -90.0) if surface == "earth" else (0.0, 0.0)

    def squares(self, x: Floats, y: Floats) -> tuple[Ints, Ints]:
        """The column and row of the region that holds each point."""
        if self._surface == "earth":
            x, y = np.where(x >= 180, x - 360, x), np.minimum(y, 90 - self._side / 2)
        # Rounding first keeps a point that lies on a border out of the square below it.
        column, row = (
            np.floor(np.round((values - origin) / self._side, 7)).astype(np.int64)
            for values, origin in zip((x, y), self._origin, strict=True)
        )
        return column, row

    def name(self, column: int, row: int) -> str:
        if self._surface == "plane":
            return f"Block {column + 1}-{row + 1}"
        powers = (20**power for power in reversed(range(self._pairs)))
        return "".join(_PLUS_CODE_DIGITS[row // p % 20] + _PLUS_CODE_DIGITS[column // p % 20] for p in powers)

    def bounds(self, column: int, row: int) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        west, south = self._origin[0] + column * self._side, self._origin[1] + row * self._side
        return west, south, west + self._side, south + self._side
