"""Columns of text as numbers, labels and points."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools, Floats

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Rewrites, in order: a typeset minus, a decimal comma, marks and spaces, and points of the compass.
_SPELLINGS = (
    ("[−–]", "-"),
    (",", "."),
    (r"[°'\s]", ""),
    (r"^[NnEe]([\d.]+)$|^([\d.]+)[NnEe]$", r"\1\2"),
    (r"^[SsWw]([\d.]+)$|^([\d.]+)[SsWw]$", r"-\1\2"),
)
_POINT = r"(?i)^(?:SRID=\d+;)?POINT\s*Z?\s*\(\s*(?P<x>[^\s)]+)\s+(?P<y>[^\s)]+)"
# Gowalla writes a category as [{'url': '/categories/1', 'name': 'Coffee Shop'}].
_LISTED_CATEGORY = r"""^\[\{.*?['"]name['"]: *u?(?:'([^']*)'|"([^"]*)").*$|^\[\]$"""


def flags(values: pa.ChunkedArray) -> Bools:
    return np.asarray(values.fill_null(False), dtype=bool)


def numbers(text: pa.ChunkedArray) -> Floats:
    """NaN where the text is no number."""
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, plain in _SPELLINGS:
            text = pc.replace_substring_regex(text, pattern, plain)
        return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan").cast(pa.float64()).to_numpy()


def points(text: pa.ChunkedArray) -> tuple[Floats, Floats]:
    """The x and y of well-known text such as "POINT (8.5 47.4)"."""
    x, y = pc.extract_regex(text, _POINT).flatten()
    return numbers(x.fill_null("nan")), numbers(y.fill_null("nan"))


def labels(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text that repeats, held once."""
    return text.dictionary_encode()


def categories(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, _LISTED_CATEGORY, r"\1\2")


def repeated(text: str, rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(text, rows)], pa.string())


def on_earth(lon: Floats, lat: Floats) -> Bools:
    """Devices write 0, 0 when they have no position."""
    return (np.abs(lon) <= 180) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0))
