"""The published check-ins: Foursquare, GETNext's split of it, Gowalla and Massive-STEPS."""

import re
from collections.abc import Callable, Iterable

import pyarrow as pa
import shapely

from mobility.datasets.model import SPLITS
from mobility.datasets.parsing.columns import usual_columns
from mobility.datasets.parsing.delimited import Layout, is_snap, read_delimited, split_line, stream_delimited
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import is_text, read_tables, text_header
from mobility.datasets.parsing.positions import coordinates
from mobility.datasets.parsing.rows import checked_rows, find_roles, take_roles_from_header
from mobility.datasets.publishers import FOURSQUARE, GETNEXT, GOWALLA, STEPS
from mobility.datasets.questions import Resolution
from mobility.datasets.readers.base import ImportInput, RawRows, Reader, concat_rows
from mobility.datasets.report import Ledger

_FOURSQUARE_HEADER = ("user", "place", "category id", "category", "lat", "lon", "stated offset", "time")
_FOURSQUARE_ROW = re.compile(r'([\t,;])"? *\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4}["\s,;]*$')
# The straight borders are exact. The Colorado River is followed to within a few kilometres.
_CALIFORNIA_AND_NEVADA = shapely.from_wkt(
    "POLYGON ((-125 42, -114.04 42, -114.05 36.19, -114.15 36.03, -114.37 36.14, -114.74 36.08, "
    "-114.74 36.01, -114.66 35.87, -114.67 35.5, -114.568 35.18, -114.58 35.13, -114.63 35.12, "
    "-114.63 34.87, -114.47 34.71, -114.38 34.46, -114.13 34.27, -114.43 34.08, -114.53 33.93, "
    "-114.52 33.55, -114.72 33.4, -114.68 33.04, -114.51 33.02, -114.46 32.85, -114.53 32.76, "
    "-114.72 32.72, -117.12 32.534, -119 32.4, -125 38, -125 42))"
)


def _foursquare_layout(file: InputFile) -> Layout | None:
    """The publisher's tabs, or what a spreadsheet made of them. A copy with a header is an ordinary table."""
    for line in file.first_lines if is_text(file) else []:
        if found := _FOURSQUARE_ROW.search(line[-50:]):
            layout = Layout(_FOURSQUARE_HEADER, found[1], quoted=found[1] != "\t" or line.startswith('"'))
            cells = split_line(line.rstrip("\t,; "), layout.delimiter, layout.quoted)
            has_header = "time" in usual_columns(text_header(file))
            return layout if len(cells) == len(_FOURSQUARE_HEADER) and not has_header else None
    return None


def _read_foursquare(source: ImportInput) -> RawRows:
    """The offset column is not used: it has strays, and the zone comes from the coordinates."""
    parts = []
    for file in source.files:
        if layout := _foursquare_layout(file):
            parts.append(checked_rows(read_delimited(file, layout, source.ledger), source.ledger))
    return RawRows(concat_rows(parts))


def _headed_rows(files: Iterable[InputFile], ledger: Ledger, time: str) -> list[pa.Table]:
    """The rows of a publisher's tables that have a header, and whose column `time` is in UTC."""
    parts, chosen = [], ledger.options.columns
    for file in files:
        for table in read_tables(file, ledger):
            find_roles(table, ledger, {"time": time, **chosen})
            parts.append(checked_rows(table, ledger, utc=chosen.keys().isdisjoint({"time", "utc"})))
    return parts


def _has_header(*titles: str) -> Callable[[InputFile], bool]:
    return lambda file: set(titles) <= set(text_header(file))


def _read_getnext(source: ImportInput) -> RawRows:
    return RawRows(concat_rows(_headed_rows(source.each_file(), source.ledger, "UTC_time")))


def _is_raw_gowalla(file: InputFile) -> bool:
    """SNAP's worldwide file. Other data comes in the same layout, so the name has to say it too."""
    return "gowalla" in file.path.name.casefold() and is_text(file) and is_snap(file)


def _read_gowalla(source: ImportInput) -> RawRows:
    """SNAP's file is cut to California and Nevada. The literature's prepared copies are not."""
    ledger, parts = source.ledger, []
    for file in source.each_file():
        if not _is_raw_gowalla(file):
            parts += _headed_rows([file], ledger, "checkin_time")
            continue
        for table in stream_delimited(file, ledger, source.progress, "Reading"):
            take_roles_from_header(table)
            inside = shapely.intersects_xy(_CALIFORNIA_AND_NEVADA, *coordinates(table, source.options))
            parts.append(checked_rows(ledger.only(table, inside, "outside California and Nevada"), ledger))
    if not source.place_files and "category" not in parts[0].column_names:
        have_it = Resolution("you have that file", {"places": None})
        ledger.note("Gowalla's categories are in gowalla_spots_subset1.csv.", have_it)
    return RawRows(concat_rows(parts))


def _read_steps(source: ImportInput) -> RawRows:
    """A city comes both whole and in three parts. The parts are read if they are all there."""
    by_name, repeats = {file.path.stem: file for file in source.files}, []
    for name, whole in by_name.items():
        parts = [by_name[it] for split in SPLITS if (it := f"{name}_{split}") in by_name]
        for repeat in [whole] if len(parts) == len(SPLITS) else parts:
            source.ledger.note(f"{repeat.path.name} repeats the rows of other files, and was not read.")
            repeats.append(repeat)
    files = (file for file in source.each_file() if file not in repeats)
    return RawRows(concat_rows(_headed_rows(files, source.ledger, "timestamp")))


CHECK_INS = (
    Reader("Massive-STEPS", _has_header("trailid", "venueid", "venuecity", "timestamp"), _read_steps, STEPS),
    Reader(
        "GETNext's check-ins",
        _has_header("poicatidcode", "utctime", "trajectoryid", "normindaytime", "normdayshift"),
        _read_getnext,
        GETNEXT,
    ),
    Reader(
        "Foursquare check-ins",
        lambda file: bool(_foursquare_layout(file)),
        _read_foursquare,
        FOURSQUARE,
        one_file_each=True,
    ),
    Reader(
        "Gowalla check-ins",
        lambda file: _is_raw_gowalla(file) or _has_header("poicatname", "checkintime")(file),
        _read_gowalla,
        GOWALLA,
        is_companion=_has_header("spotcategories"),
    ),
)
