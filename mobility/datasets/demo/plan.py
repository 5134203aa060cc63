"""Port Meridian, an island city around a bay: its plan, and the backdrop that maps draw.

A point is a complex number: kilometres east and north.
"""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from mobility.core.geography import KM_PER_DEGREE

T = TypeVar("T")

Polyline = list[complex]
Points = NDArray[np.complex128]


class Draws:
    """Seeded draws, all made from `Random.random`, the one sequence that Python promises to keep."""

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


CITY = "Port Meridian"
# Open ocean on the equator, where a degree is as wide as it is high, at the corner of a Plus Code region.
SOUTH_WEST = 1.0 + 0.05j

# Districts meet at lettered junctions and share each border, so that their outlines fit exactly.
JUNCTIONS = dict(
    zip(
        "ABEFGHIJKPQRSTUV",
        polyline(
            "1.3,8.5 3.2,12.9 19.0,13.2 20.6,8.0 16.0,5.9 13.5,7.1 10.0,6.7 8.3,4.9 4.4,3.9 "
            "6.3,7.3 6.9,11.2 9.5,10.0 13.3,10.3 17.0,9.0 10.6,13.0 15.0,12.7"
        ),
        strict=True,
    )
)
SHORE = "ABEFGHIJKA"
SHORE_BENDS = {
    "AB": "2.1,9.4 1.5,10.6 1.9,12.0",
    "BE": "4.6,13.2 5.1,14.7 7.0,15.6 8.8,15.1 10.3,16.0 12.4,15.7 13.3,14.6 15.0,15.2 17.2,15.0 17.8,13.7",
    "EF": "20.4,12.7 21.2,11.2 20.0,10.2 20.0,9.0",
    "FG": "21.2,6.6 20.3,4.8 19.0,3.9 18.2,2.4 16.4,1.6 14.9,2.0 15.6,2.9 16.7,3.7 16.8,5.0",
    "GH": "15.3,6.7 14.3,6.7",
    "HI": "12.6,7.6 11.6,7.5 10.8,7.2",
    "IJ": "9.5,5.9 8.7,5.7",
    "JK": "8.4,3.8 9.3,2.9 10.8,2.5 11.6,1.7 10.4,1.0 8.4,0.9 6.7,1.7 5.9,3.1",
    "KA": "2.6,4.4 1.6,5.4 1.8,6.7 0.9,7.5",
}
ISLETS = (
    "12.7,3.9 13.2,4.4 13.9,4.2 13.8,3.6 13.1,3.5",
    "12.2,1.2 12.5,1.6 12.9,1.4 12.7,0.9",
    "2.0,2.6 2.7,3.1 3.6,2.7 3.5,1.9 2.8,2.1 2.2,1.9",
    "19.3,14.7 19.8,15.3 20.6,15.0 20.2,14.4",
)
RIVER = "8.0,13.9 9.0,13.5 8.8,12.4 9.6,11.5 10.7,11.4 11.0,10.4 10.5,9.6 11.0,8.8 11.9,8.5 11.7,7.7 11.8,7.1"
LAKE = "7.0,14.0 7.4,14.5 8.2,14.3 8.5,13.8 7.9,13.5 7.4,13.7"
PARKS = {
    "Highfell Forest": "5.2,13.0 5.8,14.5 7.2,15.1 8.9,14.6 10.4,15.4 11.9,15.2 12.3,14.4 10.6,14.0 9.6,13.2 "
    "8.0,12.4 6.6,12.2",
    "Curlew Heath": "14.6,13.6 15.0,14.7 16.8,14.6 17.2,13.7 16.0,13.3",
    "Scholars' Meadow": "9.3,10.6 8.8,11.6 9.6,12.2 10.9,11.9 11.2,11.0 10.4,10.6",
    "Regatta Gardens": "12.1,9.3 12.2,10.0 12.9,10.0 13.0,9.3",
    "Foundry Green": "6.9,8.9 7.0,9.9 7.8,10.1 8.0,9.2",
    "Alder Common": "2.4,9.3 2.3,10.7 3.2,11.0 3.6,10.0 3.3,9.1",
    "Signal Hill": "2.3,5.3 2.4,6.3 3.1,6.3 3.4,5.4 3.0,4.9",
    "Lighthouse Dunes": "9.2,1.3 9.2,2.3 10.5,2.2 11.1,1.7 10.3,1.3",
    "Orchard Park": "18.7,11.4 18.9,12.5 20.1,12.2 20.4,11.3 19.6,10.8",
    "Mint Fields": "15.3,8.7 15.3,9.3 16.2,9.1 16.3,8.4",
    "Tern Marshes": "15.7,2.1 16.5,3.0 17.5,3.2 17.7,2.5 16.6,1.9",
}


PIERS = (
    "16.9,5.4 16.0,5.0",
    "17.0,4.95 16.1,4.55",
    "12.9,7.5 12.75,6.8",
    "13.35,7.3 13.1,6.65",
    "6.6,2.4 5.7,1.8",
)

SEA = "-90,-90 110,-90 110,110 -90,110 -90,-90"
BLOCKS = 10  # of streets, on each side of a district's middle


class Quarter(NamedTuple):
    """A district's character."""

    junctions: str
    high_street: str
    block_km: float
    bend: complex  # how its street grid curves
    size: float  # its share of the venues
    trades: dict[str, float]  # multiplies that share, by purpose


# fmt: off
QUARTERS = {
    "Old Quay": Quarter("IHSR", "10.2,7.7 11.2,8.2 12.2,8.4 13.2,8.1", 0.27, -0.11j, 1.8,
                        {"culture": 3, "meal": 1.5}),
    "The Exchange": Quarter("HGTS", "13.7,8.0 14.6,7.9 15.4,7.6 16.1,7.2", 0.3, 0, 1.5,
                            {"work": 5, "lunch": 2, "home": 0.3}),
    "Lantern Row": Quarter("JIRQP", "7.7,6.3 8.3,7.2 8.7,8.2 8.7,9.4", 0.32, 0.08j, 1.3,
                           {"night": 3.5, "culture": 2}),
    "Collegiate": Quarter("RSVUQ", "11.5,10.7 12.1,11.3 12.9,11.7 13.9,11.9", 0.36, -0.08j, 1.1,
                          {"study": 200, "reading": 3}),
    "Ropewalk Docks": Quarter("GFT", "17.4,7.4 18.2,6.7 18.6,5.7 18.4,4.6", 0.46, -0.05j, 0.9,
                              {"work": 3, "sport": 2}),
    "Coral Sands": Quarter("KJP", "6.2,5.4 6.8,4.4 7.4,3.3 8.2,2.2", 0.4, 0.05j, 1.0,
                           {"outdoors": 3, "meal": 2, "work": 0.2}),
    "Westhaven": Quarter("AKP", "2.7,6.9 3.6,6.6 4.4,6.1 5.1,5.4", 0.38, -0.07j, 0.7,
                         {"home": 3, "errand": 2}),
    "Alderbrook": Quarter("ABQP", "4.0,11.6 4.5,10.6 5.0,9.7 5.4,8.6", 0.42, 0.03 - 0.06j, 0.8,
                          {"home": 3, "errand": 2}),
    "Orchard Vale": Quarter("EFTSV", "15.3,11.3 16.4,11.1 17.5,10.7 18.7,10.0", 0.42, -0.06j, 0.9,
                            {"home": 3, "shop": 2}),
    "Highfell": Quarter("BEVUQ", "11.6,13.6 12.4,13.7 13.2,13.7 14.0,13.5", 0.36, -0.08j, 0.35,
                        {"outdoors": 4, "home": 2}),
}
# fmt: on

# A district's name stands for its high street.
ARTERIALS = (
    "2.3,8.2 2.1,7.4 {Westhaven} 5.6,5.1 6.2,5.4 7.0,5.8 {Lantern Row} 8.0,10.6 6.2,11.6 4.6,12.4 "
    "{Alderbrook} 5.8,7.4 5.8,6.3 {Coral Sands} 9.3,1.8",
    "8.3,7.2 9.3,7.3 {Old Quay} {The Exchange} 16.8,7.5 {Ropewalk Docks} 18.2,3.7 17.5,3.0",
    "8.7,9.2 9.8,9.7 10.8,10.0 {Collegiate} 14.7,11.7 {Orchard Vale} 19.3,8.9 18.9,7.6 18.2,6.6",
    "12.2,8.4 11.7,9.4 11.5,10.7 11.3,12.2 10.9,13.2 {Highfell} 14.8,12.9 15.3,11.3 14.6,9.8 14.6,7.9",
    "2.3,8.2 2.8,8.5 3.5,8.1 4.5,8.3 5.4,8.6 6.6,8.3 7.6,8.5 8.65,8.2",
    "17.5,10.7 17.0,9.6 16.8,8.3 16.1,7.25",
    "6.8,4.4 8.2,4.4 10.5,4.15 13.2,3.95 15.6,3.95 17.2,4.2 18.4,4.6",
)


@dataclass(frozen=True)
class District:
    name: str
    quarter: Quarter
    outline: Polyline
    high_street: Polyline


@dataclass(frozen=True)
class CityPlan:
    land: list[Polyline]
    piers: list[Polyline]
    waters: list[Polyline]
    parks: dict[str, Polyline]
    districts: list[District]
    arterials: list[Polyline]


def draw_plan(draws: Draws) -> CityPlan:
    borders: dict[str, Polyline] = {}

    def outline(junctions: str) -> Polyline:
        ring = [JUNCTIONS[junctions[0]]]
        for a, b in pairwise(junctions):
            if a + b not in borders:
                course = [JUNCTIONS[a], *polyline(SHORE_BENDS.get(a + b, "")), JUNCTIONS[b]]
                if len(course) == 2:
                    course = roughen(course, 0.14, draws)
                borders[a + b] = smooth(roughen(course, 0.17, draws))
                borders[b + a] = borders[a + b][::-1]
            ring += borders[a + b][1:]
        return ring

    def blob(corners: str) -> Polyline:
        ring = polyline(corners)
        return rounded_ring(roughen([*ring, ring[0]], 0.3, draws)[1:])

    high_streets = {name: quarter.high_street for name, quarter in QUARTERS.items()}
    return CityPlan(
        land=[outline(SHORE), *map(blob, ISLETS)],
        piers=[ribbon(polyline(pier), 0.16, 0.16) for pier in PIERS],
        districts=[
            District(
                name,
                quarter,
                outline(quarter.junctions + quarter.junctions[0]),
                polyline(quarter.high_street),
            )
            for name, quarter in QUARTERS.items()
        ],
        waters=[ribbon(smooth(polyline(RIVER), 2), 0.08, 0.34), blob(LAKE)],
        parks={name: blob(corners) for name, corners in PARKS.items()},
        arterials=[smooth(polyline(route.format_map(high_streets))) for route in ARTERIALS],
    )


def lon_lat(point: complex, decimals: int) -> tuple[float, float]:
    """Longitude and latitude."""
    position = SOUTH_WEST + complex(point) / KM_PER_DEGREE
    return round(position.real, decimals), round(position.imag, decimals)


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
