"""Shanghai ISP, from DPLink's repository: a line for each user, with `hour,station,lon_lat` records."""

import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from mobility.datasets import credits
from mobility.datasets.areas import EarthGrid
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import is_text
from mobility.datasets.parsing.rows import checked_rows, joined
from mobility.datasets.parsing.table import Table
from mobility.datasets.readers.base import Reader, Records, Source

_HEADER = ("user", "time", "lon", "lat", "as written")
_HOUR_ZERO = datetime(2016, 4, 19)
_RECORD = re.compile(r"(\d{1,5}),(?:[^,|]*,)?([-\d.]+)_([-\d.]+)")
_LINE = re.compile(rf"[^\t]+\t\|*{_RECORD.pattern}")


def recognises(file: InputFile) -> bool:
    """The archive also holds the same people's Weibo check-ins, in the same layout."""
    if not is_text(file) or ("weibo" in file.path.name.lower() and not file.named):
        return False
    return any(map(_LINE.match, file.first_lines[:5]))


def read(source: Source) -> Records:
    rows, origins = [], []
    for file in source.files:
        for number, line in enumerate(file.text().decode().split("\n"), 1):
            user, _, records = line.partition("\t")
            for record in filter(None, (records or user).strip().split("|")):
                hour, lon, lat = found.groups() if (found := _RECORD.fullmatch(record)) else ("", "", "")
                rows.append((user, hour and str(_HOUR_ZERO + timedelta(hours=int(hour))), lon, lat, record))
                origins.append(source.ledger.origin(file.name, number))
    checked = joined([checked_rows(Table.of_rows(_HEADER, rows, np.array(origins)), source.ledger)])
    return Records(checked, are_visits=True, areas=EarthGrid(500), pois=_pois(source))


def _is_poi_file(file: InputFile) -> bool:
    return file.path.name.lower() == "poi.txt"


def _pois(source: Source) -> pd.DataFrame | None:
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


READER = Reader("Shanghai ISP", recognises, read, credits.SHANGHAI, is_companion=_is_poi_file)
