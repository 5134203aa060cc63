"""Which column is which: the usual names, and what the user said of them."""

import re
from collections.abc import Mapping, Sequence

from mobility.core.errors import MobilityError
from mobility.core.spelling import option

# Each field's usual headers, best first, as `simplified` writes them.
_USUAL = {
    "user": "userid user uid personid person participantid participant deviceid subjectid subject "
    "individualid individual agentid username userno usernumber",
    "place": "placeid venueid poiid locationid locid spotid place venue poi location spot stationid cluster",
    "time": "timestamp datetime time trackedat startedat checkintime starttime start arrivaltime arrival "
    "recordedat visitedat visittime timeofday createdat unixtime unixtimestamp epoch epochtime unix ts when",
    "utc": "",  # the time column again, for saying that it is in UTC although its header does not
    "date": "date day checkindate visitdate",
    "offset": "tzoffsetmin timezoneoffset tzoffset utcoffset utcoffsetmin timezoneoffsetmin timezone tz",
    "end": "finishedat leavingdatetime endtime end departuretime departure endedat",
    "lat": "latitude lat y",
    "lon": "longitude lon lng long x",
    "point": "geom geometry wkt center",
    "category": "category categoryname venuecategory venuecategoryname poicatname poicategory placecategory "
    "spotcategories catname placetype venuetype purpose",
    "name": "placename venuename poiname locationname spotname name",
}
FIELDS = tuple(_USUAL)
_PLAIN_TIMES = ("timestamp", "datetime", "time")
_UNIT = re.compile(r"[(\[].*?[)\]]")
_TIME_QUALIFIER = re.compile(r"(?:utc|gmt)\d*|local|(?<=stamp)m?s$|(?<=epoch)m?s$|(?<=time)ms$|seconds$")
_UTC = re.compile(r"(?:utc|gmt)(?:\s*([+-]\d{1,2}(?::?\d\d)?))?", re.IGNORECASE)


def simplified(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def named_offset(header: str) -> str | None:
    """The offset that a header states: "+0" for "utc_time", "+9" for "Time (GMT+9)"."""
    return (found[1] or "+0") if (found := _UTC.search(header)) else None


def guess_columns(header: Sequence[str]) -> dict[str, int]:
    """The position of each field that goes by a usual name."""
    bare = [simplified(_UNIT.sub("", title[:200])) for title in header]
    as_times = [_TIME_QUALIFIER.sub("", title) or ("time" if title else "") for title in bare]
    found: dict[str, int] = {}
    for field, usual in _USUAL.items():
        titles = as_times if field in ("time", "date") else bare
        matches = [at for name in usual.split() for at, title in enumerate(titles) if title == name]
        if matches:  # where one time is written twice, that in UTC is never ambiguous
            alike = [at for at in matches if titles[at] in (titles[matches[0]], *_PLAIN_TIMES)]
            found[field] = min(alike, key=lambda at: named_offset(header[at]) is None)
    return found


def choose_columns(header: Sequence[str], chosen: Mapping[str, str], file: str) -> dict[str, int]:
    """The guesses, overruled by the user's choices."""
    titles = [simplified(title) for title in header]
    given: dict[str, int] = {}
    for field, title in chosen.items():
        if field not in FIELDS:
            raise MobilityError(
                f"There is no field {field!r} for {option('columns')}. The fields are {', '.join(FIELDS)}."
            )
        if title in header and title:
            given[field] = header.index(title)
        elif title and simplified(title) in titles:
            given[field] = titles.index(simplified(title))
        elif title.casefold() not in ("", "none"):
            raise MobilityError(
                f"{file} has no column {title!r}. Give {option('columns')} one of: {listed(header)}."
            )
    guessed = guess_columns(header)
    columns = {field: at for field, at in guessed.items() if field not in chosen and at not in given.values()}
    for field, at in columns.items():
        if field in ("user", "place", "time", "lat", "lon") and header.count(header[at]) > 1:
            raise MobilityError(f"{file} has two columns named {header[at]!r}. Rename or remove one of them.")
    columns |= given
    if "utc" in columns:
        columns["time"] = columns["utc"]
    if "name" in columns and "place" not in {*columns, *chosen} and titles[columns["name"]] != "name":
        columns["place"] = columns["name"]  # a bare "name" may be a person's
    return columns


def header_row(rows: Sequence[Sequence[str]], chosen: Mapping[str, str]) -> int:
    """Which of these rows looks most like a header: known names first, then words alone, then width."""
    wanted = {simplified(title) for title in chosen.values()} - {""}

    def likeness(at: int) -> tuple[int, bool, int]:
        cells = [cell for cell in rows[at] if cell.strip()]
        known = len(guess_columns(cells)) + sum(simplified(cell) in wanted for cell in cells)
        return known if known > 1 else 0, len(cells) > 2 and not any(map(is_value, cells)), len(cells)

    return max(range(len(rows)), key=likeness)


def is_value(cell: str) -> bool:
    """A number or a date, which no header is."""
    return bool(re.fullmatch(r"\s*[-+]?\d[\d\s.,:/TZ+-]{3,}", cell))


def listed(header: Sequence[str]) -> str:
    titles = [repr(title[:40]) for title in header if title]
    return ", ".join(titles[:30]) + (", ..." if len(titles) > 30 else "")
