"""The city as GeoJSON, in drawing order. It is sent with every map, so it is kept small."""

from typing import Any

import numpy as np

from mobility.datasets.demo.chance import Chance
from mobility.datasets.demo.geography import District, Geography, degrees
from mobility.datasets.demo.shapes import Line, inside, line

SEA = "-90,-90 110,-90 110,110 -90,110 -90,-90"


def draw_backdrop(geography: Geography, chance: Chance) -> tuple[dict[str, Any], ...]:
    streets = [street for district in geography.districts for street in _streets(district, geography, chance)]
    return (
        _areas([line(SEA)], kind="water"),
        _areas([geography.shore, *geography.islets], kind="land"),
        *(_areas([d.outline], kind="district", name=d.plan.name) for d in geography.districts),
        _roads(streets),
        _areas(list(geography.parks.values()), kind="park"),
        *(_areas([water], kind="water") for water in geography.waters),
        _roads(geography.arterials, major=True),
    )


def _streets(district: District, geography: Geography, chance: Chance) -> list[Line]:
    """A grid that runs with the high street and frays towards the district's edge."""
    heading = district.high_street[-1] - district.high_street[0]
    block = heading / abs(heading) * district.plan.block_km
    steps = np.arange(-7, 8)
    corners = district.centre + block * (steps[:, None] + 1j * steps)
    built = inside(district.outline, corners)
    streets = []
    for row, usable in zip((*corners, *corners.T), (*built, *built.T), strict=True):
        ends = np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)
        streets += [[row[first], row[last - 1]] for first, last in ends if last - first > 1]
    return streets


def _areas(rings: list[Line], **properties: str) -> dict[str, Any]:
    polygons = [[_positions(ring)] for ring in rings]
    if len(polygons) == 1:
        return _feature("Polygon", polygons[0], properties)
    return _feature("MultiPolygon", polygons, properties)


def _roads(roads: list[Line], **properties: bool) -> dict[str, Any]:
    return _feature("MultiLineString", [_positions(road) for road in roads], {"kind": "road", **properties})


def _positions(points: Line) -> list[list[float]]:
    return [list(degrees(point, 4)) for point in points]


def _feature(shape: str, coordinates: list[Any], properties: dict[str, Any]) -> dict[str, Any]:
    geometry = {"type": shape, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}
