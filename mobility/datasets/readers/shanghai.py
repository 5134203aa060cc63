"""Shanghai ISP, from DPLink's repository: a line for each user, with `hour,station,lon_lat` records."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.errors import MobilityError
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import is_text
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.publishers import SHANGHAI
from mobility.datasets.questions import Resolution
from mobility.datasets.readers.base import ImportInput, RawRows, Reader
from mobility.datasets.tessellation import EarthGrid

_HEADER = ("user", "time", "lon", "lat", "as written")
_STATIONS, _UNUSED = "poi_info.json", ("baseloc", "readme.md")
_COHORT = 2000
_HOUR_ZERO = datetime(2016, 4, 19)
_RECORD = re.compile(r"(\d{1,5}),(?:[^,|]*,)?([-\d.]+)_([-\d.]+)")
_LINE = re.compile(rf"[^\t]+\t\|*{_RECORD.pattern}")


def recognises(file: InputFile) -> bool:
    return is_text(file) and any(map(_LINE.match, file.first_lines[:5]))


def read(source: ImportInput) -> RawRows:
    """DPLink's folder also holds the same people's Weibo check-ins, and the operator's file may be twice."""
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
        [checked_rows(TextTable.of_rows(_HEADER, rows, np.array(origins)), source.options, source.ledger)]
    )
    pois = _pois(source)
    pois = _station_pois(source) if pois is None else pois
    return RawRows(checked, are_visits=True, tessellation=EarthGrid(500), pois=pois, cohort=_cohort(source))


def _is_weibo(file: InputFile) -> bool:
    return "weibo" in file.path.name.lower()


def _cohort(source: ImportInput) -> tuple[str, ...]:
    """The users with most rows in `weibo`. Ties fall as in AgentMove, by a shuffle with the seed 1."""
    texts = (file.text().decode() for file in source.recognised if _is_weibo(file))
    lines = (line.partition("\t") for text in texts for line in text.split("\n"))
    rows = pd.Series({user.strip(): len(_RECORD.findall(records)) for user, tab, records in lines if tab})
    return tuple(
        rows.sample(frac=1, random_state=1).sort_values(ascending=False, kind="stable").index[:_COHORT]
    )


def _is_poi_file(file: InputFile) -> bool:
    return file.path.name.lower() == "poi.txt"


def _pois(source: ImportInput) -> pd.DataFrame | None:
    """Latitude, longitude, name, category and two more. A name may hold spaces, so count from the end."""
    files = [
        replace(file, encoding=file.encoding or "gb18030")
        for file in source.place_files
        if _is_poi_file(file)
    ]
    lines = [line.split() for file in files for line in file.text().decode().splitlines()]
    pois = pd.DataFrame(
        [(*row[:2], row[-3]) for row in lines if len(row) >= 6], columns=["y", "x", "category"]
    )
    return (
        pois.assign(**{axis: pd.to_numeric(pois[axis], errors="coerce") for axis in "xy"}) if files else None
    )


def _station_pois(source: ImportInput) -> pd.DataFrame | None:
    """`poi_info.json` gives each station a position and lists of counts. The first list is used."""
    source.place_files[:] = [it for it in source.place_files if it.path.name.lower() not in _UNUSED]
    file = next((it for it in source.place_files if it.path.name.lower() == _STATIONS), None)
    if file is None:
        return None
    try:
        rows = [row for station in file.json().values() for row in _counts(station)]
    except (AttributeError, TypeError, ValueError) as error:
        raise MobilityError(f"{file.name} is not laid out as DPLink's is. Import without it.") from error
    source.ledger.note(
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
    recognises,
    read,
    SHANGHAI,
    is_companion=lambda file: _is_poi_file(file) or file.path.name.lower() in (_STATIONS, *_UNUSED),
)
