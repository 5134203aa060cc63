"""Columns of text as numbers, labels and points."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from mobility.core.arrays import Bools, Floats

MISSING = r"nan|null|none|#?n/?a|<na>|\\n"  # what programs write for no value, in lower case
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Rewrites, in order: a typeset minus, a decimal comma, marks and spaces, and points of the compass.
_SPELLINGS = (
    (r"[−\p{Pd}]", "-"),
    (",", "."),
    (r"^'|\s", ""),
    (r"°([NnEeSsWw]?)$", r"\1"),
    (r"^[NnEe]([\d.]+)$|^([\d.]+)[NnEe]$", r"\1\2"),
    (r"^[SsWw]([\d.]+)$|^([\d.]+)[SsWw]$", r"-\1\2"),
)
# "POINT (8.5 47.4)", "[8.5, 47.4]", "47.4°, 8.5°", "geo:47.4,8.5", R's "c(8.5, 47.4)" or a GeoJSON point
_DEGREES = r"[-+−]?[\d.]+(?:e-?\d+)?°?(?: ?[NSEW])?"
_OPENING = r"""(?:(?:SRID=\d+;)?POINT\s*Z?M?\s*|geo:|c|\{.*coordinates["']:\s*)?[(\[]?\s*"""
_PAIR = rf"(?i)^{_OPENING}(?P<a>{_DEGREES})[\s,;]+(?P<b>{_DEGREES})(?:[\s,]+[-\d.]+)?\s*(?:[)\]].*|;\D.*)?$"
_COMMA_PAIR = r"^(-?\d+),(\d+)(?:;\s*|,?\s+)(-?\d+),(\d+)$"
# Well-known text, or binary as PostGIS writes it.
GEOMETRY = r"(?i)^\s*((SRID=\d+;)?(MULTI)?(POINT|POLYGON)[ ZM]*\(|0[01]0[0-6]0[0-9a-f]{37})"
# Gowalla writes a category as [{'url': '/categories/1', 'name': 'Coffee Shop'}].
_LISTED_CATEGORY = r"""^\[\{.*?['"]name['"]: *u?(?:'([^']*)'|"([^"]*)").*$|^\[\]$"""


def flags(values: pa.ChunkedArray) -> Bools:
    return np.asarray(values.fill_null(False), dtype=bool)


def numbers(text: pa.ChunkedArray) -> Floats:
    """A column as numbers, with NaN where the text is none."""
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, plain in _SPELLINGS:
            text = pc.replace_substring_regex(text, pattern, plain)
        return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan").cast(pa.float64()).to_numpy()


def pairs(text: pa.ChunkedArray) -> tuple[Floats, Floats]:
    """The two numbers of a point that is written in one cell, in their order."""
    if mostly(text, _COMMA_PAIR, 0):
        text = pc.replace_substring_regex(text, _COMMA_PAIR, r"\1.\2 \3.\4")
    first, second = (numbers(part.fill_null("nan")) for part in pc.extract_regex(text, _PAIR).flatten())
    if np.isnan(first).any() and (shaped := flags(pc.match_substring_regex(text, GEOMETRY))).any():
        written = pc.replace_substring_regex(text.filter(shaped), r"^SRID=\d+;", "").to_numpy()
        read = shapely.from_wkb if written[0].startswith("0") else shapely.from_wkt
        first, second = first.copy(), second.copy()
        first[shaped], second[shaped] = degrees_of(read(written, on_invalid="ignore"))
    return first, second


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


def sample(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Up to a thousand of the cells that are filled, from all through a column."""
    spread = text[:: len(text) // 1000 + 1]
    filled = spread.filter(pc.not_equal(spread, ""))
    return filled if len(filled) else text.filter(pc.not_equal(text, ""))[:1000]


def mostly(text: pa.ChunkedArray, pattern: str, share: float = 0.5) -> bool:
    """Whether more than a share of a column's filled cells match, judging by a sample."""
    filled = sample(text)
    return bool(flags(pc.match_substring_regex(filled, pattern)).sum() > share * len(filled))


def ids(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Ids as written, except that 5.0 is 5, as pandas writes it in a column with a gap, unless 5.1 occurs."""
    if not pc.any(pc.ends_with(text, ".0")).as_py():
        return text
    if pc.any(pc.match_substring_regex(text, r"^\d+\.\d*[1-9]")).as_py():
        return text
    return pc.replace_substring_regex(text, r"^(-?(?:0|[1-9]\d*))\.0$", r"\1")


def rounded(text: pa.ChunkedArray) -> Bools:
    """The cells that a spreadsheet cut to six digits, which merges ids and moves times by hours."""
    suspect = flags(pc.match_substring(text, "E+"))
    return (
        flags(pc.match_substring_regex(text, r"^\d([.,]\d{1,5})?E\+(09|[1-9]\d)$"))
        if suspect.any()
        else suspect
    )


def categories(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, _LISTED_CATEGORY, r"\1\2")


def repeated(text: str, rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(text, rows)], pa.string())


def on_earth(lon: Floats, lat: Floats) -> Bools:
    return (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ~no_fix(lon, lat)


def no_fix(lon: Floats, lat: Floats) -> Bools:
    """The points at 0, 0 or -1, -1, which devices write when they have no position."""
    return (lon == lat) & ((lon == 0) | (lon == -1))


def column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return pc.binary_join_element_wise(column.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z", "")
    if pa.types.is_floating(kind) and pc.all(pc.equal(column, pc.trunc(column))).as_py():
        return column.cast(pa.int64(), safe=False).cast(pa.string())  # ids that a missing value made floats
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):  # a geometry
        shapes = shapely.from_wkb(column.to_numpy(), on_invalid="ignore")
        return pa.chunked_array([pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.string())])
    if pa.types.is_nested(kind):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    return column.cast(pa.string())


def series_text(column: "pd.Series[object]") -> pa.ChunkedArray:
    """A frame's column as text, in which missing values are null."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    try:
        values = pa.table({"values": column})["values"]
        if isinstance(values.type, pa.BaseExtensionType):  # such as periods, whose storage is a bare count
            raise pa.ArrowTypeError
        return column_text(values)
    except (pa.ArrowException, OverflowError):  # values of mixed types, or objects
        text = column.astype(object).map(str).where(column.notna())
        return pa.chunked_array([pa.array(text, pa.string(), from_pandas=True)])
