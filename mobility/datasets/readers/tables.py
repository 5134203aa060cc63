"""A table of one's own: CSV, TSV, a workbook or Parquet, with a header."""

import re
from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.errors import MobilityError
from mobility.core.geography import distance_km
from mobility.core.spelling import option
from mobility.datasets.parsing.columns import choose_columns, guess_columns, is_value, listed, simplified
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import TABLE_SUFFIXES, is_text, read_header, read_tables
from mobility.datasets.parsing.rows import checked_rows, coordinates, joined, swapped
from mobility.datasets.parsing.table import Table
from mobility.datasets.readers.base import Reader, Records, Source
from mobility.datasets.readers.unnamed import with_users
from mobility.datasets.zones import is_remote, zone_shares

# Columns that GPS loggers and other tools add, and that are neither a user nor a place.
_INCIDENTAL = re.compile(
    r"(ele|alt|speed|accur|bearing|heading|course|[hvp]dop|sat|batt|provider|source|note|comment|timezone"
    r"|track|trip|traj|segment|staypoint|mode|activity|isactivity|week|dayof|month|year|hour|minute|duration"
    r"|dwell|distance|height|rating|stars|price|amount|weather|temperature|mood|city|country).*"
    r"|.*accuracy.*|tid|tz|"
)
_PLACE_KM = 0.5  # how far from its middle a place's rows may lie


def recognises(file: InputFile) -> bool:
    """Any table that the user named; but in a folder or an archive, not the notes beside the data."""
    if file.named:
        return file.suffix in TABLE_SUFFIXES or is_text(file)
    if file.suffix == ".txt":
        return any(file.first_lines) and len(guess_columns(read_header(file, {}))) > 2
    return file.suffix in TABLE_SUFFIXES and file.size > 0


def read(source: Source) -> Records:
    options, parts, unnamed, shapes = source.options, [], [], set()
    chosen = options.get("columns") or {}
    for done, file in enumerate(source.files):
        source.progress(f"Reading {file.name}", done, len(source.files))
        for table in read_tables(file, chosen, source.ledger):
            columns = choose_columns(table.header, chosen, file.name)
            _check_complete(table, columns, file.name, source)
            rows = checked_rows(table, source.ledger, columns, date_order=options.get("date_order"))
            if not {"lat", "lon", "point"} & chosen.keys():
                _check_not_swapped(rows, table, columns, options.get("tz"))
            if "user" in columns:
                parts.append(rows)
            else:
                unnamed.append((file, rows))
            shapes.add(("place" in columns, "end" in columns))
    if len({has_place for has_place, _ in shapes}) > 1:
        raise MobilityError("Some of these files have a place column and some have none. Import them apart.")
    return Records(
        joined(parts + with_users(unnamed, source)), are_visits=all(has_end for _, has_end in shapes)
    )


def _check_complete(table: Table, columns: Mapping[str, int], file: str, source: Source) -> None:
    options, header = source.options, table.header
    if not {"time", "date"} & columns.keys():
        if any(map(is_value, header)):
            raise MobilityError(f"{file} has no header. Add a first row such as: user,time,lat,lon,place.")
        raise MobilityError(
            f"{file} has no time column that is known by its name. "
            f"Name it with {option('columns', {'time': 'HEADER'})}. The columns are {listed(header)}."
        )
    if not (
        {"lat", "lon"} <= columns.keys() or "point" in columns or ("place" in columns and source.place_files)
    ):
        raise MobilityError(
            f"{file} has no latitude and longitude that are known by their names. Name them with "
            f"{option('columns', {'lat': 'HEADER', 'lon': 'HEADER'})}, or give the places' positions with "
            f"{option('places')}. The columns are {listed(header)}."
        )
    # Guessing that there is no such column would silently merge people, or turn venues into cells.
    settled = {*columns, *(options.get("columns") or {})}
    if options.get("grid") or options.get("polygons") or options.get("stays"):
        settled.add("place")
    if options.get("user_from"):
        settled.add("user")
    for field, otherwise in (("user", "it is all one person"), ("place", "the rows are GPS fixes")):
        if field not in settled and (spare := _possible_ids(table, columns)):
            if field == "place" and not any(_may_be_places(table, columns, title) for title in spare):
                source.ledger.note(
                    f"The rows were read as GPS fixes. If {listed(spare)} holds places, "
                    f"name it with {option('columns', {'place': 'HEADER'})}."
                )
                continue
            raise MobilityError(
                f"{file} has no {field} column that is known by its name. If it is among {listed(spare)}, "
                f"name it with {option('columns', {field: 'HEADER'})}. "
                f"If {otherwise}, say so with {option('columns', {field: 'none'})}."
            )


def _possible_ids(table: Table, columns: Mapping[str, int]) -> list[str]:
    """The unused columns whose values repeat, as those of a user or a place do, and are not fractions."""
    used = {at for field, at in columns.items() if field != "name"}
    return [
        title
        for at, title in enumerate(table.header)
        if at not in used
        and not _INCIDENTAL.fullmatch(simplified(title))
        and not guess_columns([title]).keys() & {"time", "date"}
        and 1 < pc.count_distinct(table.cells[at]).as_py() < len(table)
        and not pc.all(pc.match_substring_regex(table.column(at), r"^(-?\d+[.,]\d*[1-9]\d*)?$")).as_py()
    ]


def _may_be_places(table: Table, columns: Mapping[str, int], title: str) -> bool:
    """Rows at one place lie together, and rows with one signal strength do not. Fixes have no category."""
    x, y = coordinates(table, columns)
    points = pd.DataFrame({"x": x, "y": y})
    middle = points.groupby(table.column(table.positions[title]).to_numpy()).transform("median").to_numpy()
    far = distance_km("earth", x, y, middle[:, 0], middle[:, 1]) > _PLACE_KM
    return "category" in columns or bool(far.mean() < 0.1)


def _check_not_swapped(rows: pa.Table, table: Table, columns: Mapping[str, int], zone: str | None) -> None:
    """Both orders can be valid degrees. Then the sign is where they fall: at sea, or far from `tz`."""
    x, y = rows["x"].to_numpy(), rows["y"].to_numpy()
    if (abs(x) > 90).any() or not (shares := zone_shares(x, y)):
        return
    as_written, other_way = next(iter(shares)), next(iter(zone_shares(y, x)))
    if not is_remote(other_way) and as_written != other_way and (is_remote(as_written) or other_way == zone):
        here = "at sea or in Antarctica" if is_remote(as_written) else f"in {as_written}"
        evidence = f"as written the points lie {here}, and the other way round in {other_way}"
        raise swapped(evidence, table.header, columns, or_not=True)


READER = Reader("a table", recognises, read)
