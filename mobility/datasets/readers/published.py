"""The published datasets, as their publishers lay them out. GeoLife is with the other GPS tracks.

Foursquare, GETNext's split of it, Gowalla and Massive-STEPS are check-ins. YJMob100K and HuMob have half-hour
slots on an anonymous 500 m grid. Shanghai ISP has a line for each user, with `hour,station,lon_lat` records.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from mobility.core.clock import DAY, NOMINAL_DAY_ZERO
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.model import SPLITS
from mobility.datasets.parsing.columns import usual_columns
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import (
    Layout,
    find_layout,
    is_snap,
    is_text,
    read_delimited,
    read_tables,
    split_line,
    stream_delimited,
    text_header,
)
from mobility.datasets.parsing.positions import coordinates
from mobility.datasets.parsing.rows import checked_rows, find_roles, take_roles_from_header
from mobility.datasets.parsing.table import (
    TextTable,
    flags,
    is_empty,
    read_numbers,
)
from mobility.datasets.publishers import FOURSQUARE, GETNEXT, GOWALLA, SHANGHAI, STEPS, YJMOB
from mobility.datasets.questions import Resolution
from mobility.datasets.readers.base import ImportInput, RawRows, Reader, concat_rows
from mobility.datasets.report import Ledger
from mobility.datasets.tessellation import EarthGrid, PlaneGrid
from mobility.datasets.zones import TimeBasis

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

_GRID = PlaneGrid(0.5)
_MASKED = 999
_MASKED_CELL = f"the cell is masked ({_MASKED})"
_TITLES = {"user": "uid", "day": "d", "half-hour": "t", "grid column": "x", "grid row": "y"}
_RANGES = {"day": (0, 9999), "half-hour": (0, 47), "grid column": (1, 200), "grid row": (1, 200)}

_SHANGHAI_HEADER = ("user", "time", "lon", "lat", "as written")
_POIS, _STATIONS = "poi.txt", "poi_info.json"
_COHORT = 2000
_HOUR_ZERO = datetime(2016, 4, 19)
_RECORD = re.compile(r"(\d{1,5}),(?:[^,|]*,)?([-\d.]+)_([-\d.]+)")
_LINE = re.compile(rf"[^\t]+\t\|*{_RECORD.pattern}")


def _foursquare_layout(file: InputFile) -> Layout | None:
    """A Foursquare file's layout, also after a spreadsheet saved it. One with a header is a plain table."""
    for line in file.first_lines if is_text(file) else []:
        if found := _FOURSQUARE_ROW.search(line[-50:]):
            layout = Layout(_FOURSQUARE_HEADER, found[1], quoted=found[1] != "\t" or line.startswith('"'))
            cells = split_line(line.rstrip("\t,; "), layout.delimiter, layout.quoted)
            has_header = "time" in usual_columns(text_header(file))
            return layout if len(cells) == len(_FOURSQUARE_HEADER) and not has_header else None
    return None


def _read_foursquare(source: ImportInput) -> RawRows:
    """Read the check-ins. Their offsets have strays, so the zone comes from the coordinates."""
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
    """Whether it is SNAP's worldwide file. Other data has that layout, so the name must say so too."""
    return "gowalla" in file.path.name.casefold() and is_text(file) and is_snap(file)


def _read_gowalla(source: ImportInput) -> RawRows:
    """Read SNAP's file, cut to California and Nevada, or the literature's prepared copies whole."""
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
    """Read a city's three parts if they are all there, and otherwise the file that holds it whole."""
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


def _is_yjmob(file: InputFile) -> bool:
    return set(_TITLES.values()) <= set(text_header(file))


def _read_yjmob(source: ImportInput) -> RawRows:
    """Stream the files. With `top_users` they are read twice, so that only those users' rows are held."""
    wanted, ledger, parts = source.options.top_users, source.ledger, []
    chosen = _most_active(source, wanted) if wanted else None
    for table in _tables(source, ledger, "Reading"):
        if chosen is not None:
            theirs = flags(pc.is_in(table["user"], chosen))
            table = ledger.only(table, theirs, f"not among the {wanted:,} most active users")
        parts.append(_yjmob_rows(table, ledger))
    rows, pois = concat_rows(parts), _cell_pois(source)
    return RawRows(rows, are_visits=True, tessellation=_GRID, pois=pois, nominal_dates=True)


def _tables(source: ImportInput, ledger: Ledger, doing: str) -> Iterator[TextTable]:
    for file in source.files:
        roles = {role: text_header(file).index(title) for role, title in _TITLES.items()}
        for table in stream_delimited(file, ledger, source.progress, doing):
            yield replace(table, roles=roles)


def _most_active(source: ImportInput, users: int) -> pa.Array:
    rows: Counter[str] = Counter()
    for table in _tables(source, Ledger(source.options), "Finding the most active users in"):
        visible = table["user"].filter(pc.not_equal(table["grid column"], str(_MASKED)))
        ids, counts = visible.value_counts().flatten()
        rows.update(dict(zip(ids.to_pylist(), counts.to_pylist(), strict=True)))
    return pa.array([user for user, _ in rows.most_common(users)], pa.string())


def _yjmob_rows(table: TextTable, ledger: Ledger) -> pa.Table:
    """What `checked_rows` gives for other layouts."""
    ledger.show(table)
    user, numbers = table["user"], {role: read_numbers(table[role]) for role in _RANGES}
    masked = (numbers["grid column"] == _MASKED) | (numbers["grid row"] == _MASKED)
    faults = {"no user": is_empty(user), _MASKED_CELL: masked}
    for role, (low, high) in _RANGES.items():
        fits = (numbers[role] >= low) & (numbers[role] <= high) & (numbers[role] == np.floor(numbers[role]))
        faults[f"{_TITLES[role]} is not a whole number from {low} to {high}"] = ~fits
    ledger.unreadable |= faults.keys() - {_MASKED_CELL}
    valid = ledger.valid_rows(table, faults, user)
    day, slot, x, y = (column[valid] for column in numbers.values())
    time = (NOMINAL_DAY_ZERO + day * DAY + slot * 1800).astype(np.int64)
    rows = {"user": user.filter(valid).dictionary_encode(), "x": _GRID.centre(x), "y": _GRID.centre(y)}
    rows |= {"time": time, "basis": np.full(len(time), TimeBasis.STATED), "origin": table.origins[valid]}
    return pa.table(rows)


def _is_poi_counts(file: InputFile) -> bool:
    header = text_header(file)
    return len(header) == 4 and header[:2] == ["x", "y"]


def _is_category_names(file: InputFile) -> bool:
    return "categories" in file.path.name.lower() and is_text(file) and not _is_poi_counts(file)


def _cell_pois(source: ImportInput) -> pd.DataFrame | None:
    """The count of each category in each cell. The categories' names are in a file of their own."""
    if not source.place_files:
        return None
    counted = [file for file in source.place_files if _is_poi_counts(file)]
    if not counted and all(map(_is_category_names, source.place_files)):
        source.ledger.note("The category names name nothing without the POI file. Give it with the visits.")
        return pd.DataFrame({"x": [], "y": [], "category": []})
    if not counted:
        raise MobilityError(
            f"YJMob's POI file has the columns x, y, category and count. Check {option('places')}."
        )
    # A folder may hold the POI files of several cities.
    data = source.files[0].name
    file = max(counted, key=lambda it: (it.named, SequenceMatcher(None, it.name, data).ratio()))
    table = read_delimited(file, find_layout(file), Ledger(source.options))
    x, y, count = (read_numbers(table.column(at)) for at in (0, 1, 3))
    category = table.column(2).to_pandas()
    names_file = next(filter(_is_category_names, source.place_files), None)
    lines = names_file.text().decode().splitlines() if names_file else []
    names = {str(number): row[-1].strip() for number, row in enumerate(filter(None, csv.reader(lines)), 1)}
    if not names:
        source.ledger.note(
            "Categories are shown by number. For names, give POI_datacategories.csv with the visits."
        )
    names = {code: f"Category {code}" if code.isdigit() else code for code in category.unique()} | names
    source.ledger.note(f"Points of interest are from {file.path.name}.")
    pois = {"x": _GRID.centre(x), "y": _GRID.centre(y), "category": category.map(names), "count": count}
    return pd.DataFrame(pois).dropna()


YJMOB_CELLS = Reader(
    "YJMob100K or HuMob",
    _is_yjmob,
    _read_yjmob,
    YJMOB,
    is_companion=lambda file: _is_poi_counts(file) or _is_category_names(file),
    one_file_each=True,
)


def _is_shanghai(file: InputFile) -> bool:
    return is_text(file) and any(map(_LINE.match, file.first_lines[:5]))


def _read_shanghai(source: ImportInput) -> RawRows:
    """Read the operator's file, once. DPLink's folder may hold it twice, and also Weibo's check-ins."""
    rows, origins = [], []
    dense = {(it.path.name, it.size): it for it in source.files if not _is_weibo(it)}
    if dense and any(map(_is_weibo, source.files)):
        source.ledger.note(
            "Weibo check-ins make no visits.", Resolution("you want those", {"member": "weibo"})
        )
    for file in dense.values() or source.files:
        for number, line in enumerate(file.text().decode().split("\n"), 1):
            user, _, records = line.partition("\t")
            for record in filter(None, (records or user).strip().split("|")):
                hour, lon, lat = found.groups() if (found := _RECORD.fullmatch(record)) else ("", "", "")
                if lon.startswith("3") and lat.startswith("12"):  # Shanghai is at 31° N, 121° E
                    lon, lat = lat, lon
                rows.append((user, hour and str(_HOUR_ZERO + timedelta(hours=int(hour))), lon, lat, record))
                origins.append(source.ledger.origin(file.name, number))
    checked = concat_rows(
        [checked_rows(TextTable.of_rows(_SHANGHAI_HEADER, rows, np.array(origins)), source.ledger)]
    )
    pois = _shanghai_pois(source)
    return RawRows(checked, are_visits=True, tessellation=EarthGrid(500), pois=pois, cohort=_cohort(source))


def _is_weibo(file: InputFile) -> bool:
    return "weibo" in file.path.name.lower()


def _cohort(source: ImportInput) -> tuple[str, ...]:
    """The users with most rows in `weibo`. Ties fall as in AgentMove, by a shuffle with the seed 1."""
    texts = (file.text().decode() for file in source.recognised if _is_weibo(file))
    lines = (line.partition("\t") for text in texts for line in text.split("\n"))
    rows = pd.Series({user.strip(): len(_RECORD.findall(records)) for user, tab, records in lines if tab})
    ranked = rows.sample(frac=1, random_state=1).sort_values(ascending=False, kind="stable")
    return tuple(ranked.index[:_COHORT])


def _shanghai_pois(source: ImportInput) -> pd.DataFrame | None:
    """The points of interest in AgentMove's `poi.txt`, or else those of DPLink's stations."""
    files = {file.path.name.lower(): file for file in reversed(source.place_files)}
    if _POIS not in files:
        return _station_pois(files[_STATIONS], source.ledger) if _STATIONS in files else None
    text = replace(files[_POIS], encoding=source.options.encoding or "gb18030").text().decode()
    # Latitude, longitude, name, category and two more. A name may hold spaces, so count from the end.
    rows = [(*row[:2], row[-3]) for row in map(str.split, text.splitlines()) if len(row) >= 6]
    pois = pd.DataFrame(rows, columns=["y", "x", "category"])
    return pois.assign(**{axis: pd.to_numeric(pois[axis], errors="coerce") for axis in "xy"})


def _station_pois(file: InputFile, ledger: Ledger) -> pd.DataFrame:
    """Read `poi_info.json`, which gives each station a position and lists of counts. The first is used."""
    try:
        rows = [row for station in file.json().values() for row in _counts(station)]
    except (AttributeError, TypeError, ValueError) as error:
        raise MobilityError(f"{file.name} is not laid out as DPLink's is. Import without it.") from error
    ledger.note(
        f"Points of interest are those that {_STATIONS} counts round each station. It does not name their "
        "types. For names, add poi.txt from AgentMove's copy of the data."
    )
    return pd.DataFrame(rows, columns=["x", "y", "category", "count"])


def _counts(station: list[Any]) -> Iterator[tuple[float, float, str, float]]:
    numbers = [float(it) for it in station if re.fullmatch(r"\d+\.\d+", str(it))]
    lat, lon = sorted(numbers[:2])
    counts = next((it for it in station if isinstance(it, list)), [])
    return ((lon, lat, f"POI type {kind}", float(count)) for kind, count in enumerate(counts, 1) if count)


SHANGHAI_ISP = Reader(
    "Shanghai ISP",
    _is_shanghai,
    _read_shanghai,
    SHANGHAI,
    is_companion=lambda file: file.path.name.lower() in (_POIS, _STATIONS),
    ignores=lambda file: file.path.name.lower() in ("baseloc", "readme.md"),
)
