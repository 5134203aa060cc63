"""GPS tracks: GPX, and GeoLife's `Data/USER/Trajectory/*.plt`. The times of both are in UTC."""

import hashlib
from itertools import groupby
from xml.parsers import expat

import numpy as np
import pyarrow.compute as pc

from mobility.core.errors import MobilityError
from mobility.datasets.parsing import values
from mobility.datasets.parsing.delimited import Layout, line_origins, split
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.rows import ONLY_USER, checked_rows, concat_rows
from mobility.datasets.parsing.table import Ledger, TextTable
from mobility.datasets.publishers import GEOLIFE
from mobility.datasets.readers.base import (
    ImportInput,
    RawRows,
    Reader,
    RowsWithoutUser,
    other_rules,
    with_users,
)

_GPX_HEADER = ("lat", "lon", "time")
_POINTS = ("trkpt", "rtept", "wpt")
_GROUPS = ("metadata", "trk", "trkseg", "rte")  # a time after one of these is not the last point's
_GEOLIFE_HEADER = ("lat", "lon", "zero", "altitude", "days", "date", "time")
_PREAMBLE_LINES = 6
_FIRST_YEAR = "2007"  # collection began in April 2007; a few tracks are dated 2000


def _read_gpx(source: ImportInput) -> RawRows:
    parts = []
    for done, file in enumerate(source.files):
        source.progress("Reading tracks", done, len(source.files))
        rows = checked_rows(_points(file, source.ledger), source.options, source.ledger, utc=True)
        parts.append(RowsWithoutUser(file, "", rows))
    return RawRows(concat_rows(with_users(parts, source)), user_rules=other_rules(parts))


def _points(file: InputFile, ledger: Ledger) -> TextTable:
    parser = expat.ParserCreate("utf-8")
    lats, lons, times, kinds = (list[str]() for _ in range(4))
    lines, pieces, awaits_time = list[int](), list[str](), False

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal awaits_time
        name = tag.rpartition(":")[2]
        if name in _POINTS:
            lats.append(attributes.get("lat", ""))
            lons.append(attributes.get("lon", ""))
            times.append("")
            kinds.append(name)
            lines.append(parser.CurrentLineNumber)
            awaits_time = True
        elif name == "time" and awaits_time:  # no other text, and no other end, costs a call
            parser.CharacterDataHandler, parser.EndElementHandler = pieces.append, end_time
        elif name in _GROUPS:
            awaits_time = False

    def end_time(tag: str) -> None:
        nonlocal awaits_time
        times[-1], awaits_time = "".join(pieces).lstrip()[:200], False
        pieces.clear()
        parser.CharacterDataHandler = parser.EndElementHandler = None

    def refuse(*declaration: object) -> None:
        raise MobilityError(
            f"{file.name} declares XML entities or defaults, which GPX does not use and which can expand "
            "without limit. Export it again."
        )

    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    parser.StartElementHandler = start
    content = file.text()
    document = content.lstrip()  # Strava writes spaces before the declaration, which XML forbids
    above = content.count(b"\n", 0, len(content) - len(document))
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        raise MobilityError(f"{file.name} is not valid GPX ({error}). Export it again.") from error
    origins = ledger.origin(file.name, above) + np.array(lines, np.int64)
    table = TextTable.of_columns(_GPX_HEADER, (lats, lons, times), origins)
    # Beside a track, waypoints and routes are plans and bookmarks.
    planned = (np.array(kinds, object) != "trkpt") & ("trkpt" in kinds)
    return ledger.without(table, planned, "a waypoint or route point, and not a fix")


def _read_geolife(source: ImportInput) -> RawRows:
    """A user's many small files are split as one text, which is far quicker than one by one."""
    ledger, parts, done = source.ledger, [], 0
    layout = Layout(_GEOLIFE_HEADER, ",", quoted=False)
    owners: dict[bytes, set[str]] = {}
    for user, files in groupby(source.files, _geolife_user):
        tracks, origins = [], []
        for file in files:
            source.progress("Reading tracks", done := done + 1, len(source.files))
            track = b"".join(file.content().split(b"\n", _PREAMBLE_LINES)[_PREAMBLE_LINES:]).rstrip()
            if track:
                tracks.append(track if track.isascii() else track.decode(errors="replace").encode())
                origins.append(line_origins(track, ledger.origin(file.name, _PREAMBLE_LINES + 1)))
                owners.setdefault(hashlib.sha1(track, usedforsecurity=False).digest(), set()).add(user)
        table = split(b"\n".join(tracks), layout, np.concatenate([*origins, [0]]), ledger)
        year = pc.utf8_slice_codeunits(table.cells[_GEOLIFE_HEADER.index("date")], 0, 4)
        early = values.flags(pc.and_(pc.less(year, _FIRST_YEAR), pc.utf8_is_digit(year)))
        table = ledger.without(table, early, "dated before GeoLife began")
        parts.append(checked_rows(table, source.options, ledger, user=user, utc=True))
    if shared := sum(len(users) > 1 for users in owners.values()):
        ledger.note(f"Tracks that several users share, fix for fix: {shared:,}. Each user keeps their copy.")
    return RawRows(concat_rows(parts))


def _geolife_user(file: InputFile) -> str:
    folders = [name for name in file.path.parent.parts if name.lower() != "trajectory"]
    return folders[-1] if folders else ONLY_USER


TRACKS = (
    Reader("GeoLife tracks", lambda file: file.suffix == ".plt", _read_geolife, GEOLIFE),
    Reader("GPX tracks", lambda file: file.suffix == ".gpx", _read_gpx),
)
