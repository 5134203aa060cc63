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


def read(source: ImportInput) -> RawRows:
    parts = []
    for done, file in enumerate(source.files):
        source.progress("Reading tracks", done, len(source.files))
        rows = checked_rows(_points(file, source.ledger), source.ledger, utc=True, options=source.options)
        parts.append(RowsWithoutUser(file, "", rows))
    return RawRows(concat_rows(with_users(parts, source)), user_rules=other_rules(parts))


def _points(file: InputFile, ledger: Ledger) -> TextTable:
    parser = expat.ParserCreate("utf-8")
    rows: list[list[str]] = []
    lines: list[int] = []
    kinds: list[str] = []
    open_tags: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(tag.rpartition(":")[2])
        if open_tags[-1] in _POINTS:
            rows.append([attributes.get("lat", ""), attributes.get("lon", ""), ""])
            lines.append(parser.CurrentLineNumber)
            kinds.append(open_tags[-1])

    def text(piece: str) -> None:
        if len(open_tags) > 1 and open_tags[-1] == "time" and open_tags[-2] in _POINTS:
            rows[-1][2] = (rows[-1][2] + piece).lstrip()[:200]

    def refuse(*declaration: object) -> None:
        raise MobilityError(
            f"{file.name} declares XML entities or defaults, which GPX does not use and which can expand "
            "without limit. Export it again."
        )

    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    parser.StartElementHandler, parser.CharacterDataHandler = start, text
    parser.EndElementHandler = lambda tag: open_tags.pop()
    content = file.text()
    document = content.lstrip()  # Strava writes spaces before the declaration, which XML forbids
    above = content.count(b"\n", 0, len(content) - len(document))
    try:
        parser.Parse(document, True)
    except expat.ExpatError as error:
        raise MobilityError(f"{file.name} is not valid GPX ({error}). Export it again.") from error
    table = TextTable.of_rows(_HEADER, rows, ledger.origin(file.name, above) + np.array(lines, np.int64))
    # Beside a track, waypoints and routes are plans and bookmarks.
    planned = (np.array(kinds, object) != "trkpt") & ("trkpt" in kinds)
    return table.without(planned, "a waypoint or route point, and not a fix", ledger)


READER = Reader("GPX tracks", lambda file: file.suffix == ".gpx", read)
