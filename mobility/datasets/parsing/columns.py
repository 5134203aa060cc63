"""Which column is which: the usual names, and what the user said of them."""

import re
from collections.abc import Mapping, Sequence

from mobility.core.errors import MobilityError
from mobility.core.spelling import option

# Each field's usual headers, best first, as `simplified` writes them.
_USUAL = {
    "user": "userid user uid personid person participantid participant deviceid subjectid subject "
    "individualid individual agentid username userno usernumber entityid",
    "place": "placeid venueid poiid locationid locid spotid place venue poi location spot stationid cluster "
    "clusterid itemid geoid",
    "time": "timestamp datetime time trackedat startedat checkintime starttime start arrivaltime arrival "
    "recordedat visitedat visittime timeofday createdat unixtime unixtimestamp epoch epochtime unix ts when "
    "timeoffset",
    "utc": "",  # the time column again, for saying that it is in UTC although its header does not
    "date": "date day checkindate visitdate",
    "offset": "tzoffsetmin timezoneoffset tzoffset utcoffset utcoffsetmin timezoneoffsetmin timezone tz",
    "end": "finishedat leavingdatetime endtime end departuretime departure endedat",
    "lat": "latitude lat y",
    "lon": "longitude lon lng long x",
    "point": "geom geometry wkt center coordinates latlng latlon",
    "category": "category categoryname venuecategory venuecategoryname poicatname poicategory placecategory "
    "poicategoryname placecategoryname spotcategories catname placetype venuetype purpose",
    "name": "placename venuename poiname locationname spotname name",
}
FIELDS = tuple(_USUAL)
_PLAIN_TIMES = ("timestamp", "datetime", "time")
# "Lat (°)", RecBole's "user_id:token" and Google's "latitudeE7"
_UNIT = re.compile(r"[(\[].*?[)\]]|:(token|float)(_seq)?$|(?<=[^\d])[eE][5-7]$")
_TIME_QUALIFIER = re.compile(r"(?:utc|gmt)\d*|local|(?<=stamp)m?s$|(?<=epoch)m?s$|(?<=time)ms$|seconds$")
_UTC = re.compile(r"(?:(?<!o)utc|(?<!m)gmt)(?:\s*([+-]\d{1,2}(?::?\d\d)?))?", re.IGNORECASE)


def simplified(header: str) -> str:
    return re.sub(r"[\W_]+", "", header.casefold())


def words(header: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", header[:200])]


def says_local(header: str) -> bool:
    """STHGCN's UTCTimeOffset, for one, is UTC with the offset added."""
    return "local" in words(header) or bool(re.search("utc.*offset", header[:200], re.IGNORECASE))


def named_offset(header: str) -> str | None:
    """The offset that a header states: "+0" for "utc_time", "+9" for "Time (GMT+9)"."""
    found = _UTC.search(header)
    return (found[1] or (None if says_local(header) else "+0")) if found else None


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


def names_position(title: str) -> bool:
    return not guess_columns([title]).keys().isdisjoint({"lat", "lon", "point"})


def choose_columns(header: Sequence[str], chosen: Mapping[str, str], file: str) -> dict[str, int]:
    """The guesses, overruled by the user's choices."""
    titles = [simplified(title) for title in header]
    given: dict[str, int] = {}
    for field, title in chosen.items():
        title = str(title)  # in Python, a position may come as a number
        if field not in FIELDS:
            raise MobilityError(
                f"There is no field {field!r} for {option('columns')}. The fields are {', '.join(FIELDS)}."
            )
        if title in header and title:
            given[field] = header.index(title)
        elif title and simplified(title) in titles:
            given[field] = titles.index(simplified(title))
        elif title.isdecimal() and len(title) < 6 and 0 < int(title) <= len(header):
            given[field] = int(title) - 1
        elif title.casefold() not in ("", "none"):
            raise MobilityError(
                f"{file} has no column {title!r}. Give {option('columns')} one of: {quoted_list(header)}."
            )
    guessed = guess_columns(header)
    columns = {field: at for field, at in guessed.items() if field not in chosen and at not in given.values()}
    for field, at in columns.items():
        if field in ("user", "place", "time", "lat", "lon") and header.count(header[at]) > 1:
            raise MobilityError(f"{file} has two columns named {header[at]!r}. Rename or remove one of them.")
    columns |= given
    if "utc" in columns:
        columns["time"] = columns["utc"]
    if "point" in given and not {"lat", "lon"} & given.keys():
        columns = {field: at for field, at in columns.items() if field not in ("lat", "lon")}
    named = "name" in given or ("name" in columns and titles[columns["name"]] != "name")  # or a person's
    if named and "place" not in {*columns, *chosen}:
        columns["place"] = columns["name"]
    return columns


def quoted_list(header: Sequence[str]) -> str:
    titles = [repr(title[:40]) for title in header if title]
    return ", ".join(titles[:30]) + (", ..." if len(titles) > 30 else "")
