"""Gowalla: SNAP's worldwide file, cut to California and Nevada, and the literature's prepared copies."""

import pyarrow as pa
import shapely

from mobility.core.spelling import option
from mobility.datasets import credits
from mobility.datasets.parsing.columns import choose_columns
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import find_layout, is_snap, read_tables, text_header
from mobility.datasets.parsing.positions import coordinates
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.table import stream_delimited
from mobility.datasets.readers.base import ImportInput, RawRows, Reader

_OUTSIDE = "outside California and Nevada"
# The straight borders are exact. The Colorado River is followed to within a few kilometres.
_CALIFORNIA_AND_NEVADA = shapely.from_wkt(
    "POLYGON ((-125 42, -114.04 42, -114.05 36.19, -114.15 36.03, -114.37 36.14, -114.74 36.08, "
    "-114.74 36.01, -114.66 35.87, -114.67 35.5, -114.568 35.18, -114.58 35.13, -114.63 35.12, "
    "-114.63 34.87, -114.47 34.71, -114.38 34.46, -114.13 34.27, -114.43 34.08, -114.53 33.93, "
    "-114.52 33.55, -114.72 33.4, -114.68 33.04, -114.51 33.02, -114.46 32.85, -114.53 32.76, "
    "-114.72 32.72, -117.12 32.534, -119 32.4, -125 38, -125 42))"
)


def recognises(file: InputFile) -> bool:
    return _is_published(file) or {"poicatname", "checkintime"} <= set(text_header(file))


def read(source: ImportInput) -> RawRows:
    ledger, chosen, parts = source.ledger, source.options.get("columns") or {}, []
    for file in source.files:
        if _is_published(file):
            parts += _published(file, source)
            continue
        for table in read_tables(file, source.options, ledger):  # the times are still Gowalla's, in UTC
            columns = choose_columns(table.header, chosen, file.name)
            parts.append(checked_rows(table, ledger, columns, utc=True, options=source.options))
    if not source.place_files and "category" not in parts[0].column_names:
        ledger.note(
            f"Gowalla's categories are in gowalla_spots_subset1.csv: give that file with {option('places')}."
        )
    return RawRows(concat_rows(parts))


def _is_published(file: InputFile) -> bool:
    """Other data comes in the same layout, so the name has to say it too."""
    return "gowalla" in file.path.name.casefold() and is_snap(file)


def _published(file: InputFile, source: ImportInput) -> list[pa.Table]:
    parts = []
    for table, done in stream_delimited(file, find_layout(file), source.ledger):
        source.progress(f"Reading {file.name}", done, file.size)
        inside = shapely.intersects_xy(_CALIFORNIA_AND_NEVADA, *coordinates(table, table.column_numbers, {}))
        source.ledger.leave_out(_OUTSIDE, int((~inside).sum()))
        source.ledger.may_lose(table.column(0).filter(~inside).unique().to_pylist(), _OUTSIDE)
        parts.append(checked_rows(table.filter(inside), source.ledger))
    return parts


READER = Reader(
    "Gowalla check-ins",
    recognises,
    read,
    credits.GOWALLA,
    is_companion=lambda file: "spotcategories" in text_header(file),
)
