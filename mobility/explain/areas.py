"""The outlines of a dataset's own cells or polygons, which an export draws in place of a street map."""

from functools import lru_cache

import numpy as np

from mobility.datasets.model import Dataset
from mobility.history.case import Case

AREAS_DRAWN = 1500
OUTLINE_TOLERANCE = {"earth": 0.0002, "plane": 0.02}  # about 20 m


def area_outlines(dataset: Dataset, case: Case) -> tuple[bytes, ...]:
    """Those nearest to the last place, among the areas that somebody had visited before the case."""
    if dataset.info.kind == "checkins":
        return ()
    distances = case.places.distance_km(case.last_place, np.arange(len(case.places)))
    shapes = dataset.places["shape"].to_numpy()[np.sort(np.argsort(distances, kind="stable")[:AREAS_DRAWN])]
    if dataset.info.kind == "cells":
        return tuple(shapes)
    return tuple(_simplified(shape, OUTLINE_TOLERANCE[dataset.info.surface]) for shape in shapes if shape)


@lru_cache(4 * AREAS_DRAWN)
def _simplified(shape: bytes, tolerance: float) -> bytes:
    import shapely

    return bytes(shapely.to_wkb(shapely.simplify(shapely.from_wkb(shape), tolerance)))
