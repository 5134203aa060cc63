"""What a user can say about an import, and the limits on what is imported."""

import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict, get_args
from zoneinfo import available_timezones

from mobility.core.errors import MobilityError
from mobility.core.spelling import option

if TYPE_CHECKING:
    import pandas as pd

    from mobility.core.geography import Surface

PathLike = str | os.PathLike[str]
Input: TypeAlias = "PathLike | pd.DataFrame"
OwnReader = Callable[[Path], "pd.DataFrame"]
DateOrder = Literal["day-first", "month-first", "year-first"]
UserFrom = Literal["file", "folder", "sheet", "none"]
TimesIn = Literal["local", "utc"]
ClockForm = Literal["hours.minutes", "decimal"]
PointOrder = Literal["lon-lat", "lat-lon"]
Units = Literal["degrees", "km", "m"]
PlaceIds = Literal["shared", "per-user", "per-position"]

MAX_FILE_BYTES = 2 * 2**30  # unpacked, for a file that is read whole; YJMob and Gowalla are streamed
MAX_UNPACK_RATIO = 250  # unpacked bytes for each stored one, beyond FREE_BYTES
FREE_BYTES = 2**24
MAX_ROWS = 200_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_FILES = 200_000
FIRST_ROWS = 60  # a header is among these
POLYGON_SUFFIXES = (".geojson", ".json", ".gpkg", ".zip", ".shp")
DEFAULT_GRID_METRES = 500
DEFAULT_SLOT_MINUTES = 60
MINUTES_IN_A_DAY = 1440
KM_PER_UNIT = {"km": 1.0, "m": 0.001}


class ImportOptions(TypedDict, total=False):
    """`import_dataset` says what each means. None means not given."""

    reader: str | OwnReader | None
    tz: str | None
    places: "Input | None"
    columns: Mapping[str, str] | None  # field -> header; "none" says that there is no such column
    header_row: int | None  # from 1; 0 says that there is none
    date_order: DateOrder | None
    times: TimesIn | None
    epoch: str | None
    clock: ClockForm | None
    point_order: PointOrder | None
    units: Units | None
    place_ids: PlaceIds | None
    keep_strays: bool | None
    encoding: str | None
    member: str | None
    user_from: UserFrom | None
    grid: float | None
    polygons: "Input | None"
    areas: "Input | None"
    polygon_name: str | None
    slot: int | None
    stays: bool | None
    stay_radius: float | None
    stay_minutes: float | None
    stay_gap: float | None
    top_users: int | None
    min_visits: int | None


CHOICES: dict[str, tuple[str, ...]] = {
    "date_order": get_args(DateOrder),
    "times": get_args(TimesIn),
    "clock": get_args(ClockForm),
    "point_order": get_args(PointOrder),
    "units": get_args(Units),
    "place_ids": get_args(PlaceIds),
    "user_from": get_args(UserFrom),
}
_RANGES = {
    "header_row": (0, FIRST_ROWS),
    "grid": (10, 100_000),
    "slot": (1, MINUTES_IN_A_DAY),
    "stay_radius": (5, 10_000),
    "stay_minutes": (1, MINUTES_IN_A_DAY),
    "stay_gap": (1, MINUTES_IN_A_DAY),
    "top_users": (1, MAX_ROWS),
    "min_visits": (0, MAX_ROWS),
}


def surface_of(options: ImportOptions) -> "Surface":
    return "plane" if options.get("units") in KM_PER_UNIT else "earth"


def check_options(options: ImportOptions) -> None:
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    if unknown := given.keys() - ImportOptions.__annotations__.keys():
        raise TypeError(f"Unknown import options: {', '.join(sorted(unknown))}")
    for name, (low, high) in _RANGES.items():
        value = given.get(name, low)
        if not isinstance(value, int | float) or not low <= value <= high:
            raise MobilityError(f"{option(name)} must be from {low:,} to {high:,}, not {value}.")
    for first, second in (("grid", "polygons"), ("slot", "stays")):
        if first in given and second in given:
            raise MobilityError(f"{option(first)} and {option(second)} exclude each other. Give one of them.")
    needs = dict.fromkeys(("stay_radius", "stay_minutes", "stay_gap"), "stays")
    needs["polygon_name"] = "areas" if "areas" in given else "polygons"
    for name, needed in needs.items():
        if name in given and needed not in given:
            raise MobilityError(f"{option(name)} has no effect without {option(needed)}. Add that too.")
    if MINUTES_IN_A_DAY % (options.get("slot") or 1):
        raise MobilityError(f"{option('slot')} must divide a day evenly, as 15, 30, 60 and 120 do.")
    for name, choices in CHOICES.items():
        if given.get(name, choices[0]) not in choices:
            raise MobilityError(f"{option(name)} is one of {', '.join(choices)}.")
    if (zone := options.get("tz")) and zone not in available_timezones():
        raise MobilityError(
            f"{zone!r} is not a time zone. Give {option('tz')} a name such as Europe/Berlin or UTC."
        )
    if epoch := options.get("epoch"):
        try:
            time.strptime(epoch, "%Y-%m-%d")
        except (TypeError, ValueError):
            raise MobilityError(f"{option('epoch')} is a date such as 2001-01-01, not {epoch!r}.") from None
    if encoding := options.get("encoding"):
        try:
            "a".encode(encoding)
        except LookupError:
            raise MobilityError(f"{encoding!r} is not an encoding. Try utf-8, cp1252 or shift_jis.") from None
