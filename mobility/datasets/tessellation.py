"""What turns points into places, and the grids that do."""

import json
from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import pandas as pd
import shapely

from mobility.core.arrays import Floats, Ints
from mobility.core.geography import KM_PER_DEGREE, Surface
from mobility.datasets.model import PlaceKind

OUTSIDE = -1
_ROWS = 2**32  # a cell's code is column * _ROWS + row
_BIAS = 2**20  # keeps the code positive on either side of a plane's origin


class Tessellation(Protocol):
    kind: ClassVar[PlaceKind]
    surface: ClassVar[Surface]

    def locate(self, x: Floats, y: Floats) -> Ints:
        """The code of the area that holds each point, or OUTSIDE."""

    def describe(self, codes: Ints) -> pd.DataFrame:
        """A row of place columns for each code."""


@dataclass(frozen=True)
class EarthGrid:
    """Square cells counted from the South Pole and the date line, so that no data can move them.

    Columns line up within bands of about a degree of latitude, and each band has its own width in degrees.
    """

    metres: float
    kind: ClassVar[PlaceKind] = "cells"
    surface: ClassVar[Surface] = "earth"

    def locate(self, x: Floats, y: Floats) -> Ints:
        row = ((y + 90) / self._height).astype(np.int64)
        return ((x + 180) / self._width(row)).astype(np.int64) * _ROWS + row

    def describe(self, codes: Ints) -> pd.DataFrame:
        column, row = np.divmod(codes, _ROWS)
        width = self._width(row)
        return _cells(
            column,
            row,
            x=(column + 0.5) * width - 180,
            y=(row + 0.5) * self._height - 90,
            width=width,
            height=self._height,
        )

    @property
    def _height(self) -> float:
        return self.metres / 1000 / KM_PER_DEGREE

    def _width(self, row: Ints) -> Floats:
        band_rows = max(1, round(1 / self._height))
        latitudes = np.arange(0.5, 362) * band_rows * self._height - 90
        return (self._height / np.cos(np.radians(np.clip(latitudes, -89, 89))))[row // band_rows]


@dataclass(frozen=True)
class PlaneGrid:
    """Cells on an anonymous plane, counted from 1."""

    km: float
    kind: ClassVar[PlaceKind] = "cells"
    surface: ClassVar[Surface] = "plane"

    def locate(self, x: Floats, y: Floats) -> Ints:
        return (x / self.km + 1 + _BIAS).astype(np.int64) * _ROWS + (y / self.km + 1 + _BIAS).astype(np.int64)

    def describe(self, codes: Ints) -> pd.DataFrame:
        column, row = np.subtract(np.divmod(codes, _ROWS), _BIAS)
        return _cells(column, row, x=self.centre(column), y=self.centre(row), width=self.km, height=self.km)

    def centre(self, number: Ints | Floats) -> Floats:
        return (number - 0.5) * self.km


def _cells(
    column: Ints, row: Ints, x: Floats, y: Floats, width: Floats | float, height: float
) -> pd.DataFrame:
    outlines = shapely.box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    ids = list(map("{}_{}".format, column.tolist(), row.tolist()))
    return pd.DataFrame({"id": ids, "x": x, "y": y, "shape": shapely.to_wkb(outlines)})


def count_pois(tessellation: Tessellation, codes: Ints, pois: pd.DataFrame) -> pd.DataFrame:
    """The `category` and `pois` of each area, from points with x, y, category and, optionally, count."""
    pois = pois.dropna(subset=["x", "y", "category"]).query("category != ''")
    pois = pois.assign(
        code=tessellation.locate(pois["x"].to_numpy(), pois["y"].to_numpy()), count=pois.get("count", 1)
    )
    counts = pois[pois["code"].isin(codes)].groupby(["code", "category"], observed=True)["count"].sum()
    mixes: dict[int, list[tuple[str, int]]] = {}
    for (code, category), count in counts.sort_values(ascending=False, kind="stable").items():
        mixes.setdefault(code, []).append((category, int(count)))
    found = [mixes.get(code) for code in codes.tolist()]
    rows = [(mix[0][0], json.dumps(mix, ensure_ascii=False)) if mix else ("", "") for mix in found]
    return pd.DataFrame(rows, columns=["category", "pois"])
