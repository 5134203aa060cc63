"""The options of an import, from which its flags, keywords and controls are made, and its limits."""

import os
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias
from zoneinfo import available_timezones

from pydantic import BaseModel, Field, ValidationError, model_validator

from mobility.core.errors import MobilityError
from mobility.core.spelling import option

if TYPE_CHECKING:
    import pandas as pd

    from mobility.core.geography import Surface

PathLike = str | os.PathLike[str]
Input: TypeAlias = "PathLike | pd.DataFrame"
DateOrder = Literal["day-first", "month-first", "year-first"]
UserFrom = Literal["file", "folder", "sheet", "none"]
PointOrder = Literal["lon-lat", "lat-lon"]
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

# What a column can be, with its label. The last six hold a part of a time or of a position.
ROLES = {
    "user": "User",
    "place": "Place id",
    "time": "Time",
    "date": "Date",
    "lat": "Latitude",
    "lon": "Longitude",
    "category": "Category",
    "name": "Place name",
    "point": "Point",
    "offset": "Offset or zone",
    "split": "Split",
    "session": "Session",
    "end": "End of stay",
    "year": "Year",
    "month": "Month",
    "minute": "Minute",
    "am_pm": "AM or PM",
    "north_south": "N or S",
    "east_west": "E or W",
}


def _option(title: str, description: str, metavar: str | None = None, **more: Any) -> Any:
    more.setdefault("default", None)
    return Field(title=title, description=description, json_schema_extra={"metavar": metavar}, **more)


class ImportOptions(BaseModel, frozen=True, coerce_numbers_to_str=True):
    """What a user can say about an import. A field is a keyword in Python, a flag, and a control."""

    reader: Any = _option("Reader", "Your own function from a path to a DataFrame.", "FILE.py:NAME")
    member: str | None = _option("Only files named", "Read only the files with this in their name.", "TEXT")
    combine: bool = _option(
        "Combine datasets", "Join files that look like different datasets.", default=False
    )
    encoding: str | None = _option("Encoding", "If not UTF-8, UTF-16 or Windows-1252.")
    header_row: int | None = _option(
        "Header row", "The header's row, from 1, or 0 if there is none.", ge=0, le=FIRST_ROWS
    )
    columns: Mapping[str, str] = _option(
        "Columns", "The header of the column that has each role.", default={}
    )
    user_from: UserFrom | None = _option("One person is a", "What a person is, where no column says.")

    tz: str | None = _option("Time zone", "The dataset's zone. Default: from the coordinates.", "ZONE")
    times: Literal["local", "utc"] | None = _option(
        "Times are", "What times with no offset are. `local` also overrules a false Z or +00:00."
    )
    date_order: DateOrder | None = _option("Date order", "How to read 03/04/2024.")
    clock: Literal["hours.minutes", "decimal"] | None = _option(
        "Times such as 9.3", "How to read a time of day that is a number."
    )
    epoch: str | None = _option("Count from date", "What numeric times count from. Default: 1970.", "DATE")
    time_unit: Literal["seconds", "minutes", "hours", "days"] | None = _option(
        "Unit of times", "What numeric times count. Beside a date column, they count from midnight."
    )

    places: Any = _option(
        "File of places", "Venues by id, or points of interest for cells and polygons.", "FILE"
    )
    point_order: PointOrder | None = _option("Order in a point", "How to read a point in one cell.")
    units: Literal["degrees", "km", "m"] | None = _option(
        "Coordinates are in", "What coordinates are. km and m are on a plane."
    )
    place_ids: PlaceIds | None = _option("Place ids", "Which rows of one id are one place.")
    grid: float | None = _option(
        "Cell size (m)", "Make places of square cells. GPS default: 500.", "METRES", ge=10, le=100_000
    )
    polygons: Any = _option(
        "File of polygons", "Make places of polygons: GeoJSON, GeoPackage or zipped shapefile.", "FILE"
    )
    areas: Any = _option("File of areas", "Name places and regions by these polygons, and draw them.", "FILE")
    polygon_name: str | None = _option("Polygons named by", "The property that names a polygon.", "PROPERTY")

    slot: int | None = _option(
        "Slot length (min)", "Make a visit of each slot with data. GPS default: 60.", "MINUTES", ge=1, le=1440
    )
    stays: bool = _option("Stays", "Make a visit of each stay, in place of slots.", default=False)
    stay_radius: float | None = _option(
        "Radius (m)", "A stay's radius. Default: 200.", "METRES", ge=5, le=10_000
    )
    stay_minutes: float | None = _option(
        "Shortest (min)", "The shortest stay. Default: 10.", "MINUTES", ge=1, le=1440
    )
    stay_gap: float | None = _option(
        "Longest gap (min)", "The longest silence inside a stay. Default: 60.", "MINUTES", ge=1, le=1440
    )

    skip_unreadable: bool = _option(
        "Skip unreadable rows", "Go on even if over a tenth of the rows cannot be read.", default=False
    )
    drop_repeats: bool = _option(
        "Drop repeats", "Drop rows that repeat another's user, time and place.", default=False
    )
    keep_strays: bool = _option(
        "Keep strays", "Keep the few rows years from the rest, or far off their track.", default=False
    )
    top_users: int | None = _option(
        "Most active users", "Keep only the N users with most rows.", ge=1, le=MAX_ROWS
    )
    min_visits: int | None = _option(
        "Fewest visits", "Keep places with N visits or more, then users with as many.", ge=0, le=MAX_ROWS
    )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """The options that some keywords give. None means not given, and a wrong value is a MobilityError."""
        if unknown := keywords.keys() - cls.model_fields.keys():
            raise TypeError(f"Unknown import options: {', '.join(sorted(unknown))}")
        try:
            return cls(**{name: value for name, value in keywords.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            should_be = fault["msg"].removeprefix("Input ")
            raise MobilityError(
                f"{option(str(fault['loc'][0]))} {should_be}, not {fault['input']!r}."
            ) from None

    @property
    def given(self) -> set[str]:
        """The names of the options that are not at their defaults."""
        return {name for name, value in self if value is not None and value is not False and value != {}}

    @property
    def surface(self) -> "Surface":
        return "plane" if self.units in KM_PER_UNIT else "earth"

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        given = self.given
        for first, second in (("grid", "polygons"), ("slot", "stays")):
            if {first, second} <= given:
                raise MobilityError(f"{option(first)} and {option(second)} exclude each other. Give one.")
        needs = dict.fromkeys(("stay_radius", "stay_minutes", "stay_gap"), "stays")
        needs["polygon_name"] = "areas" if "areas" in given else "polygons"
        for name, needed in needs.items():
            if name in given and needed not in given:
                raise MobilityError(f"{option(name)} has no effect without {option(needed)}. Add that too.")
        return self

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if unknown := sorted(self.columns.keys() - {*ROLES, "utc"}):
            raise MobilityError(
                f"There is no role {unknown[0]!r} for {option('columns')}. The roles are {', '.join(ROLES)}."
            )
        if self.slot and MINUTES_IN_A_DAY % self.slot:
            raise MobilityError(f"{option('slot')} must divide a day evenly, as 15, 30, 60 and 120 do.")
        if self.tz and self.tz not in available_timezones():
            raise MobilityError(
                f"{self.tz!r} is not a time zone. Give {option('tz')} a name such as Europe/Berlin or UTC."
            )
        try:
            time.strptime(self.epoch or "1970-01-01", "%Y-%m-%d")
        except ValueError:
            raise MobilityError(
                f"{option('epoch')} is a date such as 2001-01-01, not {self.epoch!r}."
            ) from None
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise MobilityError(
                f"{self.encoding!r} is not an encoding. Try utf-8, cp1252 or shift_jis."
            ) from None
        return self
