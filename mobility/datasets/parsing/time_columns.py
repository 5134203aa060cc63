"""When each row of a table happened: which columns say so, and what they say together.

Every way to get a time from a table is listed: each column of timestamps, and each date with each time of
day. If the ways agree, the most exact is taken. If they differ, the import asks.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mobility.core.arrays import Floats, Ints
from mobility.core.clock import DAY, HOUR, Clock
from mobility.datasets.parsing import values
from mobility.datasets.parsing.columns import (
    MOST_ANSWERS,
    Columns,
    determines,
    simplified,
    usual_columns,
    words,
)
from mobility.datasets.parsing.table import Ledger, TextTable
from mobility.datasets.parsing.times import (
    EARLIEST,
    LATEST,
    TimeParser,
    Times,
    offset_in_header,
    says_local,
    written_form,
)
from mobility.datasets.questions import ANY_HEADER, Question, naming
from mobility.datasets.zones import TimeBasis

_CLOCK = r"(?i)^(0 days )?\d\d?([:h]\d\d?|h$|\s*[ap]\.?m)"
_NUMERIC_CLOCK = r"^([01]?\d|2[0-4])([.,]\d\d?)?$|^([01]?\d|2[0-3])[0-5]\d$"
_SHORT_NUMBER = r"^\d{1,6}([.,]\d+)?$"
_ENDS = {"end", "ended", "stop", "out", "checkout", "departure", "finish", "finished", "leaving"}
_OFFSETS_SAMPLED = 300


def choose_time(parser: TimeParser, named: Mapping[str, int | None], columns: Columns) -> None:
    """Add to `columns` those that give the time, or ask which they are."""
    table = parser.table
    ways = _ways(table, named, columns)
    usual = usual_columns(table.header)
    known = {*usual.get("time", ()), *usual.get("date", ()), *named.values()}
    # A way is certain if its columns have usual headers, or the user named its time.
    certain = [way for way in ways if set(way.values()) <= known or named.get("time") is not None]
    clock = named.get("time", next(iter(usual.get("time", ())), None))
    if not ways and clock is not None:
        doubt = f"{table.header[clock]!r} holds times of day, and no column is known to hold their dates."
        raise Question(doubt, [naming("one does", date=ANY_HEADER)])
    if certain and len(ways) > 1:
        ways = [way for way in ways if way in certain or not _is_an_attribute(table, way, columns)]
        ways = _distinct(ways, certain[0], parser, columns)
    if not certain or len(ways) > 1:
        raise _which_time(table, ways)
    columns.pop("time", None)
    columns |= ways[0]

    titles = {simplified(title): at for at, title in enumerate(table.header)}
    if "date" in columns and values.mostly(table.column(columns["date"]), r"^\d\d?$"):
        columns |= {role: titles[role] for role in ("year", "month") if role in titles and role not in named}
    if "time" in columns and titles.get("hour") == columns["time"] and "minute" in titles.keys() - named:
        columns["minute"] = titles["minute"]
    if "am_pm" in columns and not values.mostly(table.column(columns.get("time", 0)), r"\d$"):
        del columns["am_pm"]


def _ways(table: TextTable, named: Mapping[str, int | None], columns: Columns) -> list[Columns]:
    """Each way to get a time that fits what the user named: {time}, {date, time} or {date}."""
    stamps, dates, clocks = _candidates(table, named, columns)
    time, date = named.get("time"), named.get("date")
    if time is not None and date is None:
        if time in stamps:
            return [{"time": time}]
        if time in dates:  # what was named as the time holds dates alone
            return _ways(table, {"date": time}, columns)
    if date is not None and date not in stamps:  # beside it, a timestamp can only give the time of day
        clocks = clocks or stamps
    if "time" in named or date is not None:
        stamps = []
    if "date" in named:
        dates = [] if date is None else [date]
    if "time" in named:
        clocks = [] if time is None else [time]

    ways = [{"time": at} for at in stamps]
    for at in dates:
        partners = [it for it in clocks if not _in_other_zones(table.header[at], table.header[it])]
        ways += [{"date": at, "time": it} for it in partners] or [{"date": at}]
    if not ways:  # with no date beside them, short numbers must count from an epoch
        known = {time, *usual_columns(table.header).get("time", ())}
        ways = [{"time": at} for at in clocks if at in known and not values.mostly(table.column(at), _CLOCK)]
    return ways


def _candidates(
    table: TextTable, named: Mapping[str, int | None], columns: Columns
) -> tuple[list[int], list[int], list[int]]:
    """The free columns that could be timestamps, dates and times of day."""
    usual, taken = usual_columns(table.header), {columns[it] for it in columns.keys() - {"time", "date"}}
    time_headers = [named["time"]] if "time" in named else usual.get("time", [])
    date_headers = [named["date"]] if "date" in named else usual.get("date", [])
    found: dict[str, list[int]] = defaultdict(list)
    for at, title in enumerate(table.header):
        if (at not in taken and _ENDS.isdisjoint(words(title))) or at in (
            named.get("time"),
            named.get("date"),
        ):
            text = pc.utf8_trim_whitespace(values.sample(table.cells[at]))
            found[_kind(text, title, at in time_headers, at in date_headers)].append(at)
    stamps, dates, clocks = found["timestamp"], found["date"], found["clock"]

    if dates and _days_in(table, dates[0]) > 2:  # a time of day is often saved with one date for all rows
        clocks += [at for at in stamps if at in time_headers and _days_in(table, at) == 1]
        stamps = [at for at in stamps if at not in clocks]
    known_clocks = [at for at in clocks if at in time_headers]
    if known_clocks and not dates:  # and a date with a time of day that means nothing
        dates = [at for at in stamps if at in date_headers]
    if not stamps and not dates:
        dates = found["other date"]
    if not stamps and not clocks:  # dates alone are rare, so any column that could be hours is offered
        clocks = [at for at in found["other"] if values.mostly(table.column(at), _NUMERIC_CLOCK, 0.9)]
    return stamps, dates, known_clocks or clocks


def _kind(text: pa.ChunkedArray, title: str, time_header: bool, date_header: bool) -> str:
    """What a sample of a column holds. A number can be a time only under a header that says so."""
    if values.mostly(text, _CLOCK) and (time_header or not values.mostly(text, r"^\d\d?h$")):
        return "clock"
    if (time_header or date_header or not values.mostly(text, r"^\d+$")) and (form := written_form(text)):
        return form
    if time_header or ("time" in words(title) and values.mostly(text, r"^1\d{9}(\d{3})*(\.\d+)?$")):
        return "clock" if values.mostly(text, _SHORT_NUMBER) else "timestamp"
    return "other date" if date_header else "other"


def _is_an_attribute(table: TextTable, way: Columns, columns: Columns) -> bool:
    """Whether a time is a fact about each user or place, as a birthday is, and so is not that of a visit."""
    keys = [columns[role] for role in ("user", "place") if role in columns]
    keys = [key for key in keys if pc.count_distinct(table.cells[key]).as_py() < len(table) / 2]
    return any(all(determines(table, key, at) for at in way.values()) for key in keys)


def _days_in(table: TextTable, at: int) -> int:
    days = pc.replace_substring_regex(values.sample(table.cells[at]), r"[ T]\d\d?:.*", "")
    return pc.count_distinct(days).as_py()


def _in_other_zones(date: str, clock: str) -> bool:
    """Whether one header says UTC and the other local."""
    return any(offset_in_header(a) is not None and says_local(b) for a, b in ((date, clock), (clock, date)))


def _distinct(ways: list[Columns], certain: Columns, parser: TimeParser, columns: Columns) -> list[Columns]:
    """The most exact way alone, if the others agree with it on a sample of rows. Otherwise all that vary."""
    table = parser.table.filter(np.arange(len(parser.table)) % (len(parser.table) // 1000 + 1) == 0)
    trial = replace(parser, table=table, ledger=Ledger())
    trial.ledger.files_named = parser.ledger.files_named
    beside = {role: columns[role] for role in ("offset", "am_pm") if role in columns}
    clock, readings = Clock(parser.own_zone()), []
    for way in ways:
        try:
            seconds, basis = row_times(trial, way | beside, np.full(len(table), np.nan))
        except Question:
            return ways
        readable = (seconds >= EARLIEST) & (seconds < LATEST)
        # A column that is unreadable, or the same in every row, such as the day of an export, is no rival.
        if way is not certain and (readable.mean() < 0.5 or (len(table) > 2 and len(set(seconds)) == 1)):
            continue
        written = np.where(readable, seconds, 0).astype(np.int64)
        local = np.where(basis == TimeBasis.LOCAL, written, clock.wall_seconds(written))
        step = next(it for it in (DAY, HOUR, 60, 1) if not (local[readable] % it).any())
        readings.append(_Sample(way, step, bool((basis == TimeBasis.LOCAL).any()), local, written))

    best = min(readings, key=lambda it: (max(it.step, 60), it.is_local, it.step))
    for other in readings:
        same = best.local // other.step == other.local // other.step
        same |= best.written // other.step == other.written // other.step
        # One date with a local and a UTC clock: the date is the day of only one of them.
        shares_date = other is not best and "date" in best.way and best.way["date"] == other.way.get("date")
        if shares_date or same.mean() < 0.95:
            return [it.way for it in readings]
    return [best.way]


class _Sample(NamedTuple):
    way: Columns
    step: int  # how exact its times are, in seconds
    is_local: bool
    local: Ints
    written: Ints


def _which_time(table: TextTable, ways: list[Columns]) -> Question:
    answers = []
    for way in ways[:MOST_ANSWERS]:
        titles = {role: table.column_name(at) for role, at in way.items()}
        shown = " with ".join(map(repr, titles.values()))
        answers.append(naming(f"{shown} is the time", **({"time": "none", "date": "none"} | titles)))
    dates = {way.get("date") for way in ways}
    if len(dates) == 1 and (date := dates.pop()) is not None and "time" in ways[0]:
        title = table.column_name(date)
        answers.append(naming("every visit is at midnight", date=title, time="none"))
        return Question(f"{title!r} holds dates alone. Which column has the time of day?", answers)
    if len(ways) > 1:
        return Question("Several columns could be the time of a visit, and they differ.", answers)
    answers.append(naming("another column holds the time" if ways else "one holds the time", time=ANY_HEADER))
    answers.append(naming("two hold the date and the time of day", date=ANY_HEADER, time=ANY_HEADER))
    return Question(
        f"{table.name} has no time column that is known by its name. {table.described()}", answers
    )


def row_times(
    parser: TimeParser, columns: Mapping[str, int], lon: Floats, utc: bool = False
) -> tuple[Floats, NDArray[np.int8]]:
    """Each row's seconds since 1970, NaN where unreadable, and its `TimeBasis`.

    `utc` says that the file's format keeps its times in UTC.
    """
    table, options, ledger = parser.table, parser.options, parser.ledger
    wall, offset, counted = _written(parser, columns)
    titles = [table.header[columns[role]] for role in ("time", "date") if role in columns]
    in_header = next((it for it in map(offset_in_header, titles) if it is not None), None)
    told = options.times or ("utc" if "utc" in options.columns else None)
    said_local = told == "local" or (not told and any(map(says_local, titles)))
    if said_local and not np.nansum(np.abs(offset)):  # many exports stamp a local clock with Z
        offset = np.full(len(wall), np.nan)
    bare = np.isnan(offset)
    if bare.any():
        ledger.applied.add("times")

    if said_local:
        assumed = TimeBasis.LOCAL
    elif counted:
        assumed = TimeBasis.COUNTED
    elif utc:
        assumed = TimeBasis.STATED
    elif in_header and not told:
        assumed, offset = TimeBasis.STATED, np.nan_to_num(offset, nan=in_header)
    else:
        assumed = TimeBasis.UTC if told or in_header == 0 else TimeBasis.LOCAL
    basis = np.where(bare, assumed, TimeBasis.STATED).astype(np.int8)

    zone_shown, local = offset, basis == TimeBasis.LOCAL
    if "offset" in columns and (local.any() or np.isnan(lon).all()):
        by_column = _column_offsets(parser, columns, wall, lon)
        zone_shown = np.where(np.isnan(by_column), offset, by_column)
        if (filled := local & ~np.isnan(by_column)).any():
            offset, basis[filled] = np.where(filled, by_column, offset), TimeBasis.BY_COLUMN
            ledger.note(f"Times without an offset take theirs from {table.header[columns['offset']]!r}.")
    seconds = wall - np.nan_to_num(offset)

    if np.isnan(lon).all():  # then offsets are all that shows the time zone
        rows = np.flatnonzero((seconds >= EARLIEST) & (seconds < LATEST) & ~np.isnan(zone_shown))
        ledger.offsets += [
            (int(seconds[at]), int(zone_shown[at])) for at in rows[:: len(rows) // _OFFSETS_SAMPLED + 1]
        ]
    return seconds, basis


def _written(parser: TimeParser, columns: Mapping[str, int]) -> Times:
    """The times as the cells give them."""
    table = parser.table

    def joined(roles: Sequence[str], separator: str) -> pa.ChunkedArray:
        parts = [table.column(columns[role]) for role in roles if role in columns]
        return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, separator)

    if "date" not in columns:
        return parser.dates(
            joined(["time", "am_pm"], " "), table.header[columns["time"]], parser.options.time_unit
        )
    text, title = joined(["year", "month", "date"], "-"), table.header[columns["date"]]
    if "time" not in columns:
        return parser.dates(text, title, parser.options.time_unit)
    days = parser.dates(text, title, "days" if values.mostly(text, _SHORT_NUMBER) else None)
    text = joined(["time", "minute"], ":")
    if "am_pm" in columns:
        text = pc.binary_join_element_wise(text, table.column(columns["am_pm"]), " ")
    clocks = parser.clocks(text, table.header[columns["time"]])
    return Times(days.wall // DAY * DAY + clocks.wall, clocks.offset)


def _column_offsets(parser: TimeParser, columns: Mapping[str, int], wall: Floats, lon: Floats) -> Floats:
    """The offsets in a column of their own, unless they run against the sun's, as JavaScript's do."""
    table, user = parser.table, np.zeros(len(wall), np.int64)
    if "user" in columns:
        user = table.cells[columns["user"]].combine_chunks().dictionary_encode().indices.to_numpy()
    text = table.column(columns["offset"])
    offsets, solar = parser.offsets(text, wall, user), lon / 360 * DAY
    backwards = np.abs(offsets - solar) > np.abs(offsets + solar) + 1.5 * HOUR
    if backwards.sum() > len(wall) / 2 and not values.mostly(text, "^[A-Za-z]"):
        title = table.header[columns["offset"]]
        parser.ledger.note(f"The offsets in {title!r} do not fit the coordinates, and were not used.")
        return np.full(len(wall), np.nan)
    return offsets
