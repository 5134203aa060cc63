"""Where each row of a table is, and whether latitude and longitude are the right way round."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from mobility.core.arrays import Bools, Floats
from mobility.datasets.options import KM_PER_UNIT, ImportOptions, PointOrder
from mobility.datasets.parsing.columns import simplified
from mobility.datasets.parsing.table import TextTable, matches, mostly, read_numbers, sometimes
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming
from mobility.datasets.zones import is_remote, main_zone

PLANE_ANSWERS = {
    "km": Resolution("they are kilometres on a plane", {"units": "km"}),
    "m": Resolution("they are metres on a plane", {"units": "m"}),
}
_WIDEST_PLANE_KM = 2000  # maps lay a plane on the equator, and would stretch a wider one

# "POINT (8.5 47.4)", "[8.5, 47.4]", "47.4°, 8.5°", "geo:47.4,8.5", R's "c(8.5, 47.4)" or a GeoJSON point
_DEGREES = r"[-+−]?[\d.]+(?:e-?\d+)?°?(?: ?[NSEW])?"
_OPENING = r"""(?:(?:SRID=\d+;)?POINT\s*Z?M?\s*|geo:|c|\{.*coordinates["']:\s*)?[(\[]?\s*"""
_PAIR = rf"(?i)^{_OPENING}(?P<a>{_DEGREES})[\s,;]+(?P<b>{_DEGREES})(?:[\s,]+[-\d.]+)?\s*(?:[)\]].*|;\D.*)?$"
_COMMA_PAIR = r"^(-?\d+),(\d+)(?:;\s*|,?\s+)(-?\d+),(\d+)$"
# Well-known text, or binary as PostGIS writes it.
GEOMETRY = r"(?i)^\s*((SRID=\d+;)?(MULTI)?(POINT|POLYGON)[ ZM]*\(|0[01]0[0-6]0[0-9a-f]{37})"


def coordinates(table: TextTable, options: ImportOptions) -> tuple[Floats, Floats]:
    """Longitude and latitude, or kilometres on a plane. NaN where a row has none."""
    if table.has("lat", "lon"):
        x, y = _degrees(table, "lon", "east_west"), _degrees(table, "lat", "north_south")
    elif table.has("point"):
        first, second = _pairs(table["point"])
        _check_read(first, table, "point", [naming("it is not needed", point="none")])
        x, y = (first, second) if _point_order(table, options) == "lon-lat" else (second, first)
    else:
        x = y = np.full(len(table), np.nan)

    scale = KM_PER_UNIT.get(options.units or "")
    usable = np.hypot(x, y) * scale <= _WIDEST_PLANE_KM if scale else _on_earth(x, y)
    written = np.isfinite(x + y) & ~_no_fix(x, y)
    if usable.sum() < written.sum() / 2:
        row = int((written & ~usable).argmax())
        planes = _plane_answers(np.hypot(x[row], y[row]), table, options)
        if not scale and _on_earth(y, x).sum() > written.sum() / 2:
            doubt = f"Latitude and longitude look swapped: {y[row]:g} cannot be a latitude."
            raise Question(doubt, _both_ways(table, options)[:1] + planes)
        raise Question(
            f"The coordinates ({x[row]:.10g}, {y[row]:.10g}) are not degrees. Convert them to WGS 84.",
            [naming("other columns hold degrees", lat=ANY_HEADER, lon=ANY_HEADER), *planes],
        )
    return np.where(usable, x * (scale or 1), np.nan), np.where(usable, y * (scale or 1), np.nan)


def own_zone(table: TextTable, options: ImportOptions) -> str:
    """The time zone that was given, or else that of most of a table's rows."""
    return options.tz or (main_zone(*coordinates(table, options)) if options.surface == "earth" else "UTC")


def unnamed_axes(table: TextTable, options: ImportOptions) -> str:
    """The headers of the coordinates, unless they or the user have said what unit those are in."""
    roles = ("lon", "lat") if table.has("lat", "lon") else {"point"} & table.roles.keys()
    titles = " and ".join(repr(table.title(role)) for role in roles)
    return "" if options.units or re.search("lat|lon|lng|deg|°", titles.casefold()) else titles


def check_not_swapped(x: Floats, y: Floats, table: TextTable, options: ImportOptions) -> None:
    """Ask if the points lie at sea or far from the zone that was given, and would not the other way round."""
    if options.point_order or {"lat", "lon"} & options.columns.keys():
        return
    if options.surface == "plane" or (abs(x) > 90).any() or np.isnan(x).all():
        return
    as_written, other_way = main_zone(x, y), main_zone(y, x)
    if is_remote(other_way) or as_written == other_way:
        return
    if is_remote(as_written) or other_way == options.tz:
        here = "at sea or in Antarctica" if is_remote(as_written) else f"in {as_written}"
        raise Question(
            f"Latitude and longitude look swapped: as written the points lie {here}, "
            f"and the other way round in {other_way}.",
            _both_ways(table, options) + _plane_answers(0, table, options),
        )


def degrees_of(shapes: Any, crs: Any = None) -> tuple[Floats, Floats]:
    """The longitude and latitude of geometries. A line or an area lies at a point inside it."""
    points = np.array(shapes, object)
    extended = shapely.get_type_id(points) > shapely.GeometryType.POINT
    points[extended] = shapely.point_on_surface(points[extended])
    points[shapely.is_empty(points)] = None
    x, y = shapely.get_x(points), shapely.get_y(points)
    if not crs:
        return x, y
    from pyproj import CRS, Transformer

    return Transformer.from_crs(CRS.from_user_input(crs), 4326, always_xy=True).transform(x, y)


def _degrees(table: TextTable, role: str, hemisphere: str) -> Floats:
    """One coordinate. Google counts in 10⁻⁷ degrees, and GPS loggers keep the hemisphere apart."""
    degrees = read_numbers(table[role])
    _check_read(degrees, table, role, [])
    if scaled := re.search(r"e([5-7])$", simplified(table.title(role))):
        degrees = degrees / 10 ** int(scaled[1])
    if table.has(hemisphere):
        degrees = np.where(matches(table[hemisphere], "^[SsWw]"), -np.abs(degrees), degrees)
    return degrees


def _pairs(text: pa.ChunkedArray) -> tuple[Floats, Floats]:
    """The two numbers of a point that is written in one cell, in their order."""
    if sometimes(text, _COMMA_PAIR):
        text = pc.replace_substring_regex(text, _COMMA_PAIR, r"\1.\2 \3.\4")
    first, second = (read_numbers(part.fill_null("nan")) for part in pc.extract_regex(text, _PAIR).flatten())
    if np.isnan(first).any() and (shaped := matches(text, GEOMETRY)).any():
        written = pc.replace_substring_regex(text.filter(shaped), r"^SRID=\d+;", "").to_numpy()
        read = shapely.from_wkb if written[0].startswith("0") else shapely.from_wkt
        first, second = first.copy(), second.copy()
        first[shaped], second[shaped] = degrees_of(read(written, on_invalid="ignore"))
    return first, second


def _point_order(table: TextTable, options: ImportOptions) -> PointOrder:
    """The order within a point. WKT and GeoJSON put the longitude first, and people the latitude."""
    if options.point_order or options.surface == "plane":
        return options.point_order or "lon-lat"
    if named := re.search("lat|lon|lng", table.title("point").casefold()):
        return "lat-lon" if named[0] == "lat" else "lon-lat"
    return "lon-lat" if mostly(table["point"], rf"{GEOMETRY}|\[|c\(") else "lat-lon"


def _on_earth(lon: Floats, lat: Floats) -> Bools:
    return (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ~_no_fix(lon, lat)


def _no_fix(lon: Floats, lat: Floats) -> Bools:
    """The points at 0, 0 or -1, -1, which devices write when they have no position."""
    return (lon == lat) & ((lon == 0) | (lon == -1))


def _check_read(degrees: Floats, table: TextTable, role: str, answers: list[Resolution]) -> None:
    """Ask if many cells hold digits that could not be read, which must not pass for missing positions."""
    if np.isnan(degrees).any():
        unread = table[role].filter(np.isnan(degrees))
        unread = unread.filter(matches(unread, r"\d"))
        if len(unread) > len(table) / 4:
            raise Question(
                f"{table.title(role)!r} holds {unread[0].as_py()[:40]!r}. Write decimal degrees, as in -6.9.",
                [naming("other columns hold them", lat=ANY_HEADER, lon=ANY_HEADER), *answers],
            )


def _plane_answers(distance: float, table: TextTable, options: ImportOptions) -> list[Resolution]:
    """An answer for each unit in which a point this far from the origin would lie on the plane."""
    if not unnamed_axes(table, options):
        return []
    return [PLANE_ANSWERS[unit] for unit, km in KM_PER_UNIT.items() if distance * km <= _WIDEST_PLANE_KM]


def _both_ways(table: TextTable, options: ImportOptions) -> list[Resolution]:
    swapped, right = "they are swapped", "they are right as they are"
    if table.has("lat", "lon"):
        lat, lon = table.title("lat"), table.title("lon")
        return [naming(swapped, lat=lon, lon=lat), naming(right, lat=lat, lon=lon)]
    order = _point_order(table, options)
    other = "lat-lon" if order == "lon-lat" else "lon-lat"
    return [Resolution(swapped, {"point_order": other}), Resolution(right, {"point_order": order})]
