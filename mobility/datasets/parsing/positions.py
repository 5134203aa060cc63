"""Where each row of a table is, and whether latitude and longitude are the right way round."""

import re
from collections.abc import Mapping
from itertools import compress

import numpy as np
import pyarrow.compute as pc

from mobility.core.arrays import Floats
from mobility.datasets.options import KM_PER_UNIT, ImportOptions, PointOrder
from mobility.datasets.parsing import values
from mobility.datasets.parsing.columns import simplified
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming
from mobility.datasets.zones import is_remote, main_zone

PLANE_ANSWERS = (
    Resolution("they are kilometres on a plane", {"units": "km"}),
    Resolution("they are metres on a plane", {"units": "m"}),
)
_WIDEST_PLANE_KM = 2000  # maps lay a plane on the equator, and would stretch a wider one


def coordinates(
    table: TextTable, columns: Mapping[str, int], options: ImportOptions
) -> tuple[Floats, Floats]:
    """Longitude and latitude, or kilometres on a plane. NaN where a row has none."""
    order, scale = options.point_order, KM_PER_UNIT.get(options.units or "")
    order = order or ("lon-lat" if scale else None)
    if "lat" in columns and "lon" in columns:
        x, y = _degrees(table, columns, "lon"), _degrees(table, columns, "lat")
    elif "point" in columns:
        first, second = values.pairs(table.column(columns["point"]))
        _check_read(first, table, columns["point"], [naming("it is not needed", point="none")])
        x, y = (first, second) if (order or _usual_order(table, columns)) == "lon-lat" else (second, first)
    else:
        x = y = np.full(len(table), np.nan)
    usable, written = values.on_earth(x, y), np.isfinite(x + y) & ~values.no_fix(x, y)
    if scale:
        usable = np.hypot(x, y) * scale <= _WIDEST_PLANE_KM
    if usable.sum() < written.sum() / 2:
        row = int((written & ~usable).argmax())
        planes = _plane_answers(x[row], y[row], unnamed_axes(table, columns, options))
        if not scale and values.on_earth(y, x).sum() > written.sum() / 2:
            doubt = f"Latitude and longitude look swapped: {y[row]:g} cannot be a latitude."
            raise Question(doubt, _both_ways(table, columns, order)[:1] + planes)
        raise Question(
            f"The coordinates ({x[row]:.10g}, {y[row]:.10g}) are not degrees. Convert them to WGS 84.",
            [naming("other columns hold degrees", lat=ANY_HEADER, lon=ANY_HEADER), *planes],
        )
    return np.where(usable, x * (scale or 1), np.nan), np.where(usable, y * (scale or 1), np.nan)


def unnamed_axes(table: TextTable, columns: Mapping[str, int], options: ImportOptions) -> str:
    """The headers of the coordinates, unless they or the user have said what unit those are in."""
    roles = ("lon", "lat") if {"lat", "lon"} <= columns.keys() else {"point"} & columns.keys()
    titles = " and ".join(repr(table.header[columns[role]]) for role in roles)
    return "" if options.units or re.search("lat|lon|lng|deg|°", titles.casefold()) else titles


def _plane_answers(x: float, y: float, unnamed: str) -> list[Resolution]:
    """The units in which this point would lie on the plane, as answers."""
    fits = (np.hypot(x, y) * km <= _WIDEST_PLANE_KM for km in KM_PER_UNIT.values())
    return list(compress(PLANE_ANSWERS, fits)) if unnamed else []


def check_not_swapped(
    x: Floats, y: Floats, table: TextTable, columns: Mapping[str, int], options: ImportOptions
) -> None:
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
            _both_ways(table, columns, None) + _plane_answers(0, 0, unnamed_axes(table, columns, options)),
        )


def _check_read(degrees: Floats, table: TextTable, at: int, answers: list[Resolution]) -> None:
    """Ask if many cells hold digits that could not be read, which must not pass for missing positions."""
    if np.isnan(degrees).any():
        unread = table.column(at).filter(np.isnan(degrees))
        unread = unread.filter(pc.match_substring_regex(unread, r"\d"))
        if len(unread) > len(table) / 4:
            raise Question(
                f"{table.header[at]!r} holds {unread[0].as_py()[:40]!r}. Write decimal degrees, as in -6.9.",
                [naming("other columns hold them", lat=ANY_HEADER, lon=ANY_HEADER), *answers],
            )


def _degrees(table: TextTable, columns: Mapping[str, int], role: str) -> Floats:
    """One coordinate. Google counts in 10⁻⁷ degrees, and GPS loggers keep the hemisphere apart."""
    at = columns[role]
    degrees = values.numbers(table.column(at))
    _check_read(degrees, table, at, [])
    if scaled := re.search(r"e([5-7])$", simplified(table.header[at])):
        degrees = degrees / 10 ** int(scaled[1])
    if (letters := columns.get("north_south" if role == "lat" else "east_west")) is not None:
        negative = values.flags(pc.match_substring_regex(table.column(letters), "^[SsWw]"))
        degrees = np.where(negative, -np.abs(degrees), degrees)
    return degrees


def _usual_order(table: TextTable, columns: Mapping[str, int]) -> PointOrder:
    """The order within a point. WKT and GeoJSON put the longitude first, and people the latitude."""
    at = columns["point"]
    if named := re.search("lat|lon|lng", table.header[at].casefold()):
        return "lat-lon" if named[0] == "lat" else "lon-lat"
    return "lon-lat" if values.mostly(table.cells[at], rf"{values.GEOMETRY}|\[|c\(") else "lat-lon"


def _both_ways(table: TextTable, columns: Mapping[str, int], order: PointOrder | None) -> list[Resolution]:
    swapped, right = "they are swapped", "they are right as they are"
    if "lat" in columns and "lon" in columns:
        lat, lon = table.header[columns["lat"]], table.header[columns["lon"]]
        return [naming(swapped, lat=lon, lon=lat), naming(right, lat=lat, lon=lon)]
    order = order or _usual_order(table, columns)
    other: PointOrder = "lat-lon" if order == "lon-lat" else "lon-lat"
    return [Resolution(swapped, {"point_order": other}), Resolution(right, {"point_order": order})]
