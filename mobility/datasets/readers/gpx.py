"""GPX tracks, whose times are in UTC."""

from xml.parsers import expat

import numpy as np

from mobility.core.errors import MobilityError
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.rows import checked_rows, concat_rows
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.readers.base import ImportInput, RawRows, Reader
from mobility.datasets.readers.users import RowsWithoutUser, other_rules, with_users

_HEADER = ("lat", "lon", "time")
_POINTS = ("trkpt", "rtept", "wpt")
_GROUPS = ("metadata", "trk", "trkseg", "rte")  # a time after one of these is not the last point's


def read(source: ImportInput) -> RawRows:
    parts = []
    for done, file in enumerate(source.files):
        source.progress("Reading tracks", done, len(source.files))
        rows = checked_rows(_points(file, source.ledger), source.ledger, utc=True, options=source.options)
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
    table = TextTable.of_columns(_HEADER, (lats, lons, times), origins)
    # Beside a track, waypoints and routes are plans and bookmarks.
    planned = (np.array(kinds, object) != "trkpt") & ("trkpt" in kinds)
    return table.without(planned, "a waypoint or route point, and not a fix", ledger)


READER = Reader("GPX tracks", lambda file: file.suffix == ".gpx", read)
