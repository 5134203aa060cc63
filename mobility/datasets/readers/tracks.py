"""GPS tracks: GPX, GeoLife's `Data/USER/Trajectory/*.plt`, and Google's location history."""

import hashlib
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any
from xml.parsers import expat

import numpy as np
import pyarrow.compute as pc

from mobility.core.errors import MobilityError
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import Layout, after_lines, line_origins, split
from mobility.datasets.parsing.rows import ONLY_USER, checked_rows
from mobility.datasets.parsing.table import (
    TextTable,
    flags,
)
from mobility.datasets.publishers import GEOLIFE
from mobility.datasets.questions import Resolution
from mobility.datasets.readers.base import (
    ImportInput,
    RawRows,
    Reader,
    RowsWithoutUser,
    concat_rows,
    other_rules,
    with_users,
)
from mobility.datasets.report import Ledger

_GPX_HEADER = ("lat", "lon", "time")
_POINTS = ("trkpt", "rtept", "wpt")
_GROUPS = ("metadata", "trk", "trkseg", "rte")  # a time after one of these is not the last point's
_GEOLIFE_HEADER = ("lat", "lon", "zero", "altitude", "days", "date", "time")
_PREAMBLE_LINES = 6
_FIRST_YEAR = "2007"  # collection began in April 2007; a few tracks are dated 2000

_SIGNS = re.compile(
    r'"(semanticSegments|timelineObjects|rawSignals|topCandidate|timelinePath)"|"locations".*E7"', re.DOTALL
)
_VISIT = ("time", "point", "place", "name", "category")
_FIX = _VISIT[:2]
ExportRow = tuple[Any, ...]


def _read_gpx(source: ImportInput) -> RawRows:
    parts = []
    for file in source.each_file():
        rows = checked_rows(_gpx_points(file, source.ledger), source.ledger, utc=True)
        parts.append(RowsWithoutUser(file, "", rows))
    return RawRows(concat_rows(with_users(parts, source)), user_rules=other_rules(parts))


def _gpx_points(file: InputFile, ledger: Ledger) -> TextTable:
    """A GPX file's points. Expat is used directly, since it gives each point's line and builds no tree."""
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
    """Read each user's many small files as one text, which is far quicker than one by one."""
    ledger, parts = source.ledger, []
    layout = Layout(_GEOLIFE_HEADER, ",", quoted=False)
    owners: dict[bytes, set[str]] = {}
    for user, files in groupby(source.each_file(), _geolife_user):
        tracks, origins = [], []
        for file in files:
            if track := after_lines(file.content(), _PREAMBLE_LINES).rstrip():
                tracks.append(track if track.isascii() else track.decode(errors="replace").encode())
                origins.append(line_origins(track, ledger.origin(file.name, _PREAMBLE_LINES + 1)))
                owners.setdefault(hashlib.sha1(track, usedforsecurity=False).digest(), set()).add(user)
        table = split(b"\n".join(tracks), layout, np.concatenate([*origins, [0]]), ledger)
        year = pc.utf8_slice_codeunits(table.cells[_GEOLIFE_HEADER.index("date")], 0, 4)
        early = flags(pc.and_(pc.less(year, _FIRST_YEAR), pc.utf8_is_digit(year)))
        table = ledger.without(table, early, "dated before GeoLife began")
        parts.append(checked_rows(table, ledger, user=user, utc=True))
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


def _read_google(source: ImportInput) -> RawRows:
    """Read an export's visits if it has any, and otherwise its fixes. Both cover the same days."""
    found = []
    for file in source.each_file():
        try:
            found.append(list(_entries(file.json(_compact))))
        except (TypeError, AttributeError, ValueError) as error:
            raise MobilityError(f"{file.name} is not laid out as Google's exports are ({error}).") from error
    has_visits = any(len(row) == len(_VISIT) for rows in found for row in rows)
    header, parts, ledger = _VISIT if has_visits else _FIX, [], source.ledger
    for file, rows in zip(source.files, found, strict=True):
        numbers = [at for at, row in enumerate(rows) if len(row) == len(header)]
        ledger.leave_out("a journey, or a fix" if has_visits else "a journey", len(rows) - len(numbers))
        columns = ([str(rows[at][field] or "") for at in numbers] for field in range(len(header)))
        origins = ledger.origin(file.name, 1) + np.array(numbers, np.int64)
        table = TextTable.of_columns(header, columns, origins)
        if numbers:
            parts.append(RowsWithoutUser(file, "", checked_rows(table, ledger)))
    if not parts:
        raise MobilityError(f"{source.files[0].name} holds no visits and no fixes. Export it again.")
    if has_visits and len(parts) < len(found):
        ledger.note("Google's visits were read.", Resolution("you want its fixes", {"member": "Records"}))
    rows = concat_rows(with_users(parts, source, by_folder=False))  # Takeout has a folder for each year
    return RawRows(rows, are_visits=has_visits, user_rules=other_rules(parts))


def _compact(entry: dict[str, Any]) -> dict[str, Any] | ExportRow:
    """Cut a record down to its time and position as soon as it is parsed. The rest is most of the file."""
    return _record(entry) if "latitudeE7" in entry and entry.keys() & {"timestamp", "timestampMs"} else entry


def _record(fix: dict[str, Any]) -> ExportRow:
    return fix.get("timestamp") or fix.get("timestampMs"), _scaled(fix)


def _entries(document: Any) -> Iterator[ExportRow]:
    """Each entry of an export, as the cells of a visit or of a fix. A journey has no cells."""
    if isinstance(document, list):  # from an iPhone
        document = {"semanticSegments": document}
    for fix in document.get("locations", ()):
        yield fix if isinstance(fix, tuple) else _record(fix)
    for entry in document.get("timelineObjects", ()):
        visit = entry.get("placeVisit", {})
        place, during = visit.get("location", {}), visit.get("duration", {})
        start = during.get("startTimestamp") or during.get("startTimestampMs")
        yield _visit(start, _scaled(place), place.get("placeId"), place) if visit else ()
    for segment in document.get("semanticSegments", ()):
        visit = segment.get("visit", {})
        if place := visit.get("topCandidate"):
            at = place.get("placeLocation")
            at = at.get("latLng") if isinstance(at, dict) else at
            yield _visit(segment.get("startTime"), at, place.get("placeId") or place.get("placeID"), place)
        elif path := [step for step in segment.get("timelinePath", ()) if "time" in step]:
            yield from ((step["time"], step.get("point")) for step in path)
        else:
            yield ()
    for signal in document.get("rawSignals", ()):
        if fix := signal.get("position"):
            yield fix.get("timestamp"), fix.get("LatLng")


def _visit(start: Any, point: Any, place_id: Any, place: dict[str, Any]) -> ExportRow:
    kind = str(place.get("semanticType", "")).casefold()
    category = next((word.capitalize() for word in ("home", "work") if word in kind), "")
    return start, point, place_id or point, place.get("name"), category


def _scaled(place: dict[str, Any]) -> str:
    """A position in degrees. Some exports wrote negative ones as unsigned 32-bit numbers."""
    try:
        lat, lon = int(place["latitudeE7"]), int(place["longitudeE7"])
        return ",".join(f"{(it - 2**32 if it >= 2**31 else it) / 1e7:.7f}" for it in (lat, lon))
    except (KeyError, TypeError, ValueError, OverflowError):
        return ""


def _is_google(file: InputFile) -> bool:
    return file.suffix == ".json" and file.is_json and bool(_SIGNS.search(file.opening))


GOOGLE = Reader("Google's location history", _is_google, _read_google)
