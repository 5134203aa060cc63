"""From a table of text to checked rows: who, when and where."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Floats
from mobility.core.clock import DAY, HOUR
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.options import MAX_ROWS, DateOrder
from mobility.datasets.parsing import times, values
from mobility.datasets.parsing.columns import named_offset, simplified
from mobility.datasets.parsing.formats import too_many_rows
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import Table

NO_POSITION = "no usable coordinates"
ONLY_USER = "me"
_CLOCK_ONLY = r"^\d\d?([:.h]\d\d){0,2}([.,]\d+)?\s*([aApP]\.?[mM]\.?)?\s*(Z|[+-][\d:]+)?$"


def checked_rows(
    table: Table,
    ledger: Ledger,
    columns: Mapping[str, int] | None = None,
    *,
    user: str = ONLY_USER,
    utc: bool = False,
    date_order: DateOrder | None = None,
) -> pa.Table:
    """The sound rows, in the form that `Records` describes. The others go to the ledger.

    `columns` gives each field's position, unless the header names the fields itself. `user` stands in
    where there is no user column.
    """
    columns = columns or table.positions
    text = {field: table.column(columns[field]) for field in ("user", "place", "name") if field in columns}
    text.setdefault("user", values.repeated(user, len(table)))
    if "category" in columns:
        text["category"] = values.categories(table.column(columns["category"]))
    x, y = coordinates(table, columns)
    seconds, local = _times(table, columns, ledger, utc or "utc" in columns, date_order)
    if "offset" in columns and local.any():
        offsets = _offsets(table, columns["offset"], seconds, x, ledger)
        seconds, local = seconds - np.nan_to_num(offsets) * local, local & np.isnan(offsets)
    faults = {
        "the time cannot be read": np.isnan(seconds),
        "the time is outside the years 1971 to 2100": (seconds < times.EARLIEST) | (seconds >= times.LATEST),
        "no user": values.flags(pc.equal(text["user"], "")),
    }
    if "place" not in columns:  # a row with a place may still get that place's position
        faults[NO_POSITION] = np.isnan(x)
    sound = table.sound_rows(faults, ledger)
    rows = {field: values.labels(column) for field, column in text.items()}
    rows |= {"time": np.where(sound, seconds, 0).astype(np.int64), "local": local, "origin": table.origins}
    return pa.table(rows | {"x": x, "y": y}).filter(sound)


def joined(parts: Sequence[pa.Table]) -> pd.DataFrame:
    if sum(map(len, parts)) > MAX_ROWS:
        raise too_many_rows()
    return pa.concat_tables(parts, promote_options="default").to_pandas()


def coordinates(table: Table, columns: Mapping[str, int]) -> tuple[Floats, Floats]:
    """Longitude and latitude, NaN where a row has none."""
    if "lat" in columns and "lon" in columns:
        x, y = values.numbers(table.column(columns["lon"])), values.numbers(table.column(columns["lat"]))
    elif "point" in columns:
        x, y = values.points(table.column(columns["point"]))
    else:
        x = y = np.full(len(table), np.nan)
    usable, written = values.on_earth(x, y), np.isfinite(x + y) & ((x != 0) | (y != 0))
    if usable.sum() < written.sum() / 2:
        row = int((written & ~usable).argmax())
        if values.on_earth(y, x).sum() > written.sum() / 2:
            raise swapped(f"{y[row]:g} cannot be a latitude", table.header, columns)
        raise MobilityError(
            f"The coordinates ({x[row]:.10g}, {y[row]:.10g}) are not degrees. Convert them to WGS 84, "
            "or name the columns that hold degrees "
            f"with {option('columns', {'lat': 'HEADER', 'lon': 'HEADER'})}."
        )
    return np.where(usable, x, np.nan), np.where(usable, y, np.nan)


def swapped(
    evidence: str, header: Sequence[str], columns: Mapping[str, int], or_not: bool = False
) -> MobilityError:
    cause = f"Latitude and longitude look swapped: {evidence}."
    if "lat" not in columns or "lon" not in columns:
        return MobilityError(f"{cause} Write points as POINT (longitude latitude).")
    lat, lon = header[columns["lat"]], header[columns["lon"]]
    as_is, other_way = (option("columns", {"lat": a, "lon": b}) for a, b in ((lat, lon), (lon, lat)))
    keep = f" If they are right as they are, give {as_is}." if or_not else ""
    return MobilityError(f"{cause} To swap them, give {other_way}.{keep}")


def _times(
    table: Table, columns: Mapping[str, int], ledger: Ledger, utc: bool, order: DateOrder | None
) -> times.Times:
    used = [columns["time"] if "time" in columns else columns["date"]]
    text = table.column(used[0])
    if (
        "time" in columns
        and "date" in columns
        and pc.any(pc.match_substring_regex(text[:99], _CLOCK_ONLY)).as_py()
    ):
        used.append(columns["date"])
        dates = table.column(columns["date"])
        if pc.any(pc.match_substring(dates[:99], ":")).as_py():
            dates = pc.replace_substring_regex(dates, r"[ T]0?0:00(:00(\.0+)?)?$", "")
        text = pc.binary_join_element_wise(dates, text, " ")
    seconds, local = times.parse_times(text, order, lambda row: ledger.where(table.origins[row]))
    if "time" not in columns and local.all() and not np.nansum(seconds % DAY):
        seconds = seconds + _time_of_day(table)
    stated = "+0" if utc else next(filter(None, (named_offset(table.header[at]) for at in used)), None)
    if not stated:
        return times.Times(seconds, local)
    return times.Times(seconds - times.offset_seconds(stated) * local, np.zeros(len(table), bool))


def _time_of_day(table: Table) -> Floats:
    """The seconds since midnight that columns named hour and minute give, if there are any."""
    seconds, titles = np.zeros(len(table)), [simplified(title) for title in table.header]
    if "hour" in titles:
        for title, unit in (("hour", HOUR), ("minute", 60)):
            if title in titles:
                text = table.column(titles.index(title))
                on_day = pc.binary_join_element_wise("1970-01-01 " + "0:" * (unit == 60), text, "")
                seconds += times.parse_times(on_day, None, str).seconds
    return seconds


def _offsets(table: Table, at: int, wall: Floats, lon: Floats, ledger: Ledger) -> Floats:
    """JavaScript counts offsets westwards. The sun's own offset shows which way a column counts."""
    offsets, solar = times.column_offsets(table.column(at), wall), lon / 360 * DAY
    if np.isnan(offsets).all():
        return offsets
    counted = ~values.flags(pc.match_substring_regex(table.column(at), "^[A-Za-z]"))  # a name has one meaning
    if (counted & (np.abs(offsets - solar) > np.abs(offsets + solar) + 1.5 * HOUR)).mean() > 0.5:
        ledger.note(f"The offsets in {table.header[at]!r} do not fit the coordinates, and were not used.")
        return np.full(len(table), np.nan)
    ledger.note(f"Times without an offset take theirs from {table.header[at]!r}.")
    return offsets
