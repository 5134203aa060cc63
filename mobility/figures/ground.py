"""What lies under a map's data, where its camera points, and how a picture lays it flat."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobility.core.arrays import Floats
from mobility.core.geography import KM_PER_DEGREE, PLANE_REGION_KM, Surface
from mobility.core.wording import one_line
from mobility.explain.scene import OUTLINE_TOLERANCE

Point = Sequence[float]
Polyline = Sequence[Point]
Bounds = tuple[float, float, float, float]  # west, south, east, north
NO_MAP = "No map: these places have no coordinates."
MOST_LABELS, LONGEST_LABEL = 24, 22
SMALLEST_VIEW_KM = 2.0
_LINE_WIDTHS = {"road": 0.8, "major": 2.0, "district": 1.0}


def degrees(surface: Surface, points: Any, meridian: float = 0) -> list[Any]:
    """Convert points, of any nesting, to degrees. A plane is laid on the equator, where a degree is square.

    Longitudes come within 180° of `meridian`, so that places across the date line are drawn side by side.
    """
    drawn = np.asarray(points, dtype=float) * (1 / KM_PER_DEGREE if surface == "plane" else 1)
    if surface == "earth" and drawn.size:
        drawn[..., 0] -= 360 * np.rint((drawn[..., 0] - meridian) / 360)
    return drawn.round(5).tolist()


def meridian_of(longitudes: Floats | Sequence[float]) -> float:
    """The meridian to centre on: Greenwich, unless most of the places are near the date line."""
    known = np.asarray(longitudes, float)[~np.isnan(longitudes)]
    return math.copysign(180, known[0]) if (np.abs(known) > 150).sum() > len(known) / 2 else 0


def bounds_of(points: Polyline | Floats, margin: float = 0.12) -> Bounds:
    """A view that holds the points, with a share of their extent as a margin on each side."""
    points = points if len(points) else [(0, 0)]
    low, high = np.min(points, axis=0), np.max(points, axis=0)
    centre = (low + high) / 2
    half = np.maximum(high - low, SMALLEST_VIEW_KM / KM_PER_DEGREE) * (0.5 + margin)
    (west, south), (east, north) = (centre - half).tolist(), (centre + half).tolist()
    return west, south, east, north


@dataclass(frozen=True)
class Ground:
    """Shapes by their key in `palette.GROUND`. Fills are drawn first, in order, then lines, then labels."""

    fills: list[tuple[str, Sequence[Polyline]]]  # the outer ring, then any holes
    lines: list[tuple[str, float, Polyline]]  # with a width in pixels
    labels: list[tuple[str, Point]]


def ground_of(surface: Surface, backdrop: Iterable[dict[str, Any]], around: Bounds) -> Ground:
    """A dataset's own backdrop, or for an anonymous plane a plain grid of its regions."""
    ground = Ground([], _graticule(around) if surface == "plane" else [], [])
    for feature in backdrop:
        properties, geometry = feature["properties"], feature["geometry"]
        kind = "major" if properties.get("major") else properties["kind"]
        parts = geometry["coordinates"] if geometry["type"].startswith("Multi") else [geometry["coordinates"]]
        if kind == "district":
            ground.lines.extend((kind, _LINE_WIDTHS[kind], rings[0]) for rings in parts)
            longest = max((rings[0] for rings in parts), key=len)
            ground.labels.append((properties.get("name", ""), _centroid(longest)))
        elif kind in _LINE_WIDTHS:
            ground.lines.extend((kind, _LINE_WIDTHS[kind], line) for line in parts)
        else:
            ground.fills.extend((kind, rings) for rings in parts)
    if len(ground.labels) > MOST_LABELS:
        ground.labels[:] = _spread(ground.labels, around)
    return ground


def _spread(labels: list[tuple[str, Point]], view: Bounds) -> list[tuple[str, Point]]:
    """The labels that do not run into each other at this view's scale, the most central first."""
    west, south, east, north = view
    span, centre = max(east - west, north - south), ((west + east) / 2, (south + north) / 2)
    kept: list[tuple[str, Point]] = []
    for name, (x, y) in sorted(labels, key=lambda label: math.dist(label[1], centre))[: 10 * MOST_LABELS]:
        name = name if len(name) <= LONGEST_LABEL else one_line(name.partition("-")[0], LONGEST_LABEL)
        if all(
            abs(y - at[1]) > span / 8 or abs(x - at[0]) > (len(name) + len(other) + 8) * span / 75
            for other, at in kept
        ):
            kept.append((name, (x, y)))
    return kept[:MOST_LABELS]


def _centroid(ring: Polyline) -> Point:
    points = np.array(ring)
    lengths = np.hypot(*np.diff(points, axis=0).T) + 1e-12
    return np.average((points[1:] + points[:-1]) / 2, axis=0, weights=lengths).round(5).tolist()


def _graticule(around: Bounds) -> list[tuple[str, float, Polyline]]:
    side = PLANE_REGION_KM / KM_PER_DEGREE
    west, south, east, north = (math.floor(edge / side) for edge in around)
    columns, rows = range(west - 8, east + 10), range(south - 8, north + 10)
    lines = [[(x, rows[0]), (x, rows[-1])] for x in columns]
    lines += [[(columns[0], y), (columns[-1], y)] for y in rows]
    return [("road", 1.0, line) for line in (np.array(lines) * side).round(5).tolist()]


def outlines(surface: Surface, shapes: Sequence[bytes], meridian: float = 0) -> list[list[Polyline]]:
    """For each place's WKB shape, the outer rings of its parts. A point place has none."""
    if not any(shapes):
        return [[] for _ in shapes]
    import shapely

    geometries = shapely.from_wkb([shape or None for shape in shapes])
    parts, owners = shapely.get_parts(geometries, return_index=True)
    rings = shapely.get_exterior_ring(shapely.simplify(parts, OUTLINE_TOLERANCE[surface]))
    points = degrees(surface, shapely.get_coordinates(rings), meridian)
    ends = np.cumsum(shapely.get_num_coordinates(rings)).tolist()
    found: list[list[Polyline]] = [[] for _ in shapes]
    for owner, start, end in zip(owners.tolist(), [0, *ends], ends, strict=False):
        found[owner].append(points[start:end])
    return found


def arc(start: Point, end: Point) -> Polyline:
    """A curve that bends to the left of travel, so that going and coming back can be told apart."""
    a, b = np.array(start), np.array(end)
    bend = (a + b) / 2 + 0.18 * np.array([a[1] - b[1], b[0] - a[0]])
    t = np.linspace(0, 1, 13)[:, None]
    return ((1 - t) ** 2 * a + 2 * t * (1 - t) * bend + t**2 * b).round(5).tolist()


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
        """The points' positions in the picture, with a row for each."""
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
