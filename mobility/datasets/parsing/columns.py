"""Which column has which role.

A role takes the column that the user named. Otherwise it takes the one column that has a usual header and
whose values behave like it, and if two fit it asks. `time_columns.py` does the same for the time.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.options import ROLES
from mobility.datasets.parsing.table import (
    TextTable,
    count_distinct,
    mostly,
    read_numbers,
    sample_of,
    sometimes,
)
from mobility.datasets.questions import Question, naming, quoted_list

Named = Mapping[str, int | None]  # the column that the user gave each role, or None if they said none has it

# Each role's usual headers, best first, as `simplified` writes them.
_USUAL = {
    "user": "userid user uid personid person participantid participant deviceid subjectid subject "
    "individualid individual agentid username userno usernumber entityid",
    "place": "placeid venueid poiid locationid locid spotid businessid stationid itemid geoid place venue "
    "poi location spot cluster clusterid",
    "time": "timestamp datetime time trackedat startedat checkintime starttime start arrivaltime arrival "
    "recordedat visitedat visittime timeofday createdat unixtime unixtimestamp epoch epochtime unix ts when "
    "timeoffset hour",
    "date": "date day checkindate visitdate startdate",
    "offset": "tzoffsetmin timezoneoffset tzoffset utcoffset utcoffsetmin timezoneoffsetmin timezone tz",
    "end": "finishedat leavingdatetime endtime end departuretime departure endedat",
    "lat": "latitude lat y",
    "lon": "longitude lon lng long x",
    "point": "geom geometry wkt center coordinates latlng latlon",
    "category": "categoryname category venuecategoryname venuecategory poicatname poicategoryname "
    "poicategory placecategoryname placecategory spotcategories categories catname placetype "
    "venuetype purpose",
    "name": "placename venuename poiname locationname spotname name",
    "split": "split splittag partition subset set",
    "session": "sessionid session trajectoryid trajid trailid pseudosessiontrajectoryid",
}
SPLIT_WORDS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2}
_PARTS = {"am_pm": r"[ap]\.?m\.?", "north_south": "n|s|north|south", "east_west": "e|w|east|west"}
# "Lat (°)", RecBole's "user_id:token" and Google's "latitudeE7"
_UNIT = re.compile(r"[(\[].*?[)\]]|:(token|float)(_seq)?$|(?<=[^\d])[eE][5-7]$")
_TIME_QUALIFIER = re.compile(r"(?:utc|gmt)\d*|local|(?<=stamp)m?s$|(?<=epoch)m?s$|(?<=time)ms$|seconds$")
MOST_ANSWERS = 4


def simplified(header: str) -> str:
    """A header in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]+", "", header.casefold())


def words(header: str) -> list[str]:
    return [word.casefold() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+", header[:200])]


def usual_columns(header: Sequence[str]) -> dict[str, list[int]]:
    """For each role that has any, the columns with one of its usual headers, best first."""
    bare = [simplified(_UNIT.sub("", title[:200])) for title in header]
    as_times = [(_TIME_QUALIFIER.sub("", title) or "time") if title else "" for title in bare]
    found = {}
    for role, usual in _USUAL.items():
        titles = as_times if role in ("time", "date") else bare
        if matches := [at for name in usual.split() for at, title in enumerate(titles) if title == name]:
            found[role] = matches
    return found


def named_columns(header: Sequence[str], chosen: Mapping[str, str], file: str) -> Named:
    """Find the columns that the user named, by their headers or their positions."""
    titles = [simplified(title) for title in header]
    named: dict[str, int | None] = {}
    for role, title in chosen.items():
        role = "time" if role == "utc" else role
        if title and title in header:
            named[role] = header.index(title)
        elif title.casefold() in ("", "none"):
            named[role] = None
        elif simplified(title) in titles:
            named[role] = titles.index(simplified(title))
        elif title.isdecimal() and len(title) < 6 and 0 < int(title) <= len(header):
            named[role] = int(title) - 1
        else:
            raise MobilityError(
                f"{file} has no column {title!r}. Give {option('columns')} one of: {quoted_list(header)}."
            )
    return named


def choose_columns(table: TextTable, named: Named) -> None:
    """Assign columns to all roles but time and date. If it raises a `Question`, the roles so far are kept."""
    roles = table.roles
    roles |= {role: at for role, at in named.items() if at is not None}
    settled = {*named, "time", "date"}
    if table.has("point"):
        settled |= {"lat", "lon"}
    usual = usual_columns(table.header)
    for role, candidates in usual.items():
        if role in settled or (role == "point" and table.has("lat", "lon")):
            continue
        free = [at for at in candidates if at not in roles.values()]
        if fitting := [at for at in free if _behaves_like(role, table, at)]:
            roles[role] = _only_one(role, table, fitting)

    # Of `place_id` and `place`, the second is the name. With no id at all, the name serves as one.
    spare = [at for at in usual.get("place", ()) if at not in roles.values()]
    if table.has("place") and spare and "name" not in {*roles, *named}:
        names, ids = table.cells[spare[0]], table.cells[roles["place"]]
        are_names = mostly(names, r"\pL{3}") and count_distinct(names) > count_distinct(ids) / 2
        if are_names and _behaves_like("name", table, spare[0]):
            roles["name"] = spare[0]
    elif table.has("name") and "place" not in {*roles, *named}:
        roles["place"] = roles["name"]

    # AM or PM, and the hemispheres, can have columns of their own, under any header.
    for role, pattern in _PARTS.items():
        for at in _possible_parts(table, role) if role not in named else ():
            if mostly(table.cells[at], rf"(?i)^\s*({pattern})\s*$", 0.95):
                roles[role] = at
                break


def _possible_parts(table: TextTable, role: str) -> list[int]:
    """The unused columns that could hold a part. A hemisphere's is beside its coordinate, or named for it."""
    if role == "am_pm":
        return table.unused()
    axis = "lat" if role == "north_south" else "lon"
    if not table.has(axis):
        return []
    says_so = re.compile(f"^(ns|ew)|hemi|{axis}")
    beside = (table.roles[axis] - 1, table.roles[axis] + 1)
    return [at for at in table.unused() if at in beside or says_so.search(simplified(table.header[at]))]


def _behaves_like(role: str, table: TextTable, at: int) -> bool:
    """Whether a column's values fit the role that its header suggests."""
    cells = table.cells[at]
    if role == "split":
        return mostly(cells, rf"(?i)^\s*({'|'.join(SPLIT_WORDS)})\s*$")
    if role in ("user", "session") and len(table):
        return sometimes(cells, r"\S")
    if role != "name":
        return True
    if not table.has("place"):
        return simplified(table.header[at]) != "name"  # alone, that may be a person's
    # A place has one name, whoever visits it.
    place, user = table.roles["place"], table.roles.get("user")
    if user is not None and determines(table, user, at) and not determines(table, user, place):
        return count_distinct(sample_of(cells)) == 1
    return determines(table, place, at)


def determines(table: TextTable, key: int, other: int) -> bool:
    """Whether rows that are alike in the column `key` are nearly always alike in the column `other`."""
    pairs = pd.DataFrame({"key": table.cells[key][:20_000], "other": table.cells[other][:20_000]})
    pairs = pairs[(pairs != "").all(axis=1)]
    differs = pairs["other"] != pairs.groupby("key")["other"].transform("first")
    return bool(differs.sum() <= pairs["key"].duplicated().sum() / 10)


def _only_one(role: str, table: TextTable, fitting: list[int]) -> int:
    """The best of the columns that fit a role, if the others only say again what it does. Otherwise ask."""
    best, *others = fitting
    if role in ("lat", "lon"):  # beside degrees, x and y are a projection of them
        first = read_numbers(table.cells[best][:1000])
        rivals = [table.cells[at][:1000] for at in others if len(simplified(table.header[at])) > 1]
        agree = all(np.allclose(first, read_numbers(cells), equal_nan=True) for cells in rivals)
    else:
        agree = role in ("end", "offset") or all(determines(table, best, at) for at in others)
    if agree:
        return best
    titles = [table.column_name(at) for at in fitting]
    raise Question(
        f"Several columns could be the {ROLES[role].lower()}: {quoted_list(titles)}.",
        [naming(f"{title!r} is it", **{role: title}) for title in titles[:MOST_ANSWERS]],
    )
