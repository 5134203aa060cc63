"""Google's location history: Takeout's records and months, and the timeline that a phone exports."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from mobility.core.errors import MobilityError
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.questions import Resolution
from mobility.datasets.readers.base import (
    ImportInput,
    RawRows,
    Reader,
    RowsWithoutUser,
    other_rules,
    with_users,
)

_SIGNS = re.compile(
    r'"(semanticSegments|timelineObjects|rawSignals|topCandidate|timelinePath)"|"locations".*E7"', re.DOTALL
)
_VISIT = ("time", "point", "place", "name", "category")
_FIX = _VISIT[:2]
Entry = tuple[Any, ...]


def read(source: ImportInput) -> RawRows:
    """Read an export's visits if it has any, and otherwise its fixes. Both cover the same days."""
    found = []
    for done, file in enumerate(source.files):
        source.progress(f"Reading {file.name}", done, len(source.files))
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
            parts.append(RowsWithoutUser(file, "", checked_rows(table, source.options, ledger)))
    if not parts:
        raise MobilityError(f"{source.files[0].name} holds no visits and no fixes. Export it again.")
    if has_visits and len(parts) < len(found):
        ledger.note("Google's visits were read.", Resolution("you want its fixes", {"member": "Records"}))
    rows = concat_rows(with_users(parts, source, by_folder=False))  # Takeout has a folder for each year
    return RawRows(rows, are_visits=has_visits, user_rules=other_rules(parts))


def _compact(entry: dict[str, Any]) -> dict[str, Any] | Entry:
    """Cut a record down to its time and position as soon as it is parsed. The rest is most of the file."""
    return _record(entry) if "latitudeE7" in entry and entry.keys() & {"timestamp", "timestampMs"} else entry


def _record(fix: dict[str, Any]) -> Entry:
    return fix.get("timestamp") or fix.get("timestampMs"), _scaled(fix)


def _entries(document: Any) -> Iterator[Entry]:
    """A visit, a fix, or nothing for a journey."""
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


def _visit(start: Any, point: Any, place_id: Any, place: dict[str, Any]) -> Entry:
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


def recognises(file: InputFile) -> bool:
    return file.suffix == ".json" and file.is_json and bool(_SIGNS.search(file.opening))


GOOGLE = Reader("Google's location history", recognises, read)
