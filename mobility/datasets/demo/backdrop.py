"""The city as GeoJSON, in drawing order. It is sent with every map, so it is kept small."""

from typing import Any

import numpy as np

from mobility.datasets.demo.draws import Draws
from mobility.datasets.demo.plan import CityPlan, District, lon_lat
from mobility.datasets.demo.shapes import Polyline, inside, polyline

SEA = "-90,-90 110,-90 110,110 -90,110 -90,-90"
BLOCKS = 10  # of streets, on each side of a district's middle


def draw_backdrop(plan: CityPlan, draws: Draws) -> tuple[dict[str, Any], ...]:
    streets = [street for district in plan.districts for street in _streets(district, draws)]
    return (
        _areas([polyline(SEA)], kind="water"),
        _areas(plan.piers, kind="land"),
        _areas(plan.land, kind="land"),
        *(_areas([d.outline], kind="district", name=d.name) for d in plan.districts),
        _roads(streets),
        _areas(list(plan.parks.values()), kind="park"),
        *(_areas([water], kind="water") for water in plan.waters),
        _roads(plan.arterials, major=True),
    )


def _streets(district: District, draws: Draws) -> list[Polyline]:
    """A grid that runs with the high street, and thins out away from it."""
    first, last = district.high_street[0], district.high_street[-1]
    along, across = (
        np.array([draws.around(step, 0.3) for step in range(-BLOCKS, BLOCKS + 1)]) for _ in range(2)
    )
    grid = district.quarter.block_km * (along[:, None] + 1j * across)
    # A complex polynomial bends the streets and leaves their crossings square.
    curved = grid + district.quarter.bend * grid * grid
    corners = np.mean(district.high_street) + curved * (last - first) / abs(last - first)
    reach = np.array([[draws.between(0.75, 1.15) for _ in across] for _ in along]) * BLOCKS
    built = inside(district.outline, corners) & (np.hypot(along[:, None], 1.25 * across) < reach)
    streets = []
    for row, usable in zip((*corners, *corners.T), (*built, *built.T), strict=True):
        for start, stop in np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2):
            if stop - start > 2:
                streets.append([*row[start : stop - 2 : 4], row[stop - 1]])
    return streets


def _areas(rings: list[Polyline], **properties: str) -> dict[str, Any]:
    polygons = [[_positions(ring)] for ring in rings]
    if len(polygons) == 1:
        return _feature("Polygon", polygons[0], properties)
    return _feature("MultiPolygon", polygons, properties)


def _roads(roads: list[Polyline], **properties: bool) -> dict[str, Any]:
    return _feature("MultiLineString", [_positions(road) for road in roads], {"kind": "road", **properties})


def _positions(points: Polyline) -> list[list[float]]:
    return [list(lon_lat(point, 4)) for point in points]


def _feature(shape: str, coordinates: list[Any], properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}
