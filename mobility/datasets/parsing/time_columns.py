"""When each row of a table happened: which columns say so, and what they say together.

Every way to get a time from a table is listed: each column of timestamps, and each date with each time of
day. If the ways agree, the most exact is taken. If they differ, the import asks.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mobility.core.arrays import Floats, Ints
from mobility.core.clock import DAY, HOUR, Clock
from mobility.datasets.parsing.columns import (
    MOST_ANSWERS,
    Named,
    determines,
    simplified,
    usual_columns,
    words,
)
from mobility.datasets.parsing.positions import own_zone
from mobility.datasets.parsing.table import Roles, TextTable, count_distinct, mostly, sample_of
from mobility.datasets.parsing.times import (
    EARLIEST,
    LATEST,
    TimeParser,
    Times,
    offset_in_header,
    says_local,
    written_form,
)
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming
from mobility.datasets.report import Ledger
from mobility.datasets.zones import TimeBasis

_CLOCK = r"(?i)^(0 days )?\d\d?([:h]\d\d?|h$|\s*[ap]\.?m)"
_NUMERIC_CLOCK = r"^([01]?\d|2[0-4])([.,]\d\d?)?$|^([01]?\d|2[0-3])[0-5]\d$"
_SHORT_NUMBER = r"^\d{1,6}([.,]\d+)?$"
_ENDS = {"end", "ended", "stop", "out", "checkout", "departure", "finish", "finished", "leaving"}
_TIME_ROLES = ("time", "date", "year", "month", "minute")
_OFFSETS_SAMPLED = 300


def choose_time(table: TextTable, named: Named, ledger: Ledger) -> None:
    """Give the table the roles that make its time, or ask which columns have them."""
    ways, usual, roles = _ways(table, named), usual_columns(table.header), table.roles
    known = {*usual.get("time", ()), *usual.get("date", ()), *named.values()}
    # A way is certain if its columns have usual headers, or the user named its time.
    certain = [way for way in ways if set(way.values()) <= known or named.get("time") is not None]
    clock = named.get("time", next(iter(usual.get("time", ())), None))
    if not ways and clock is not None:
        doubt = f"{table.header[clock]!r} holds times of day, and no column is known to hold their dates."
        raise Question(doubt, [naming("one does", date=ANY_HEADER)])
    if certain and len(ways) > 1:
        ways = [way for way in ways if way in certain or not _is_an_attribute(table, way)]
        ways = _distinct(ways, certain[0], table, ledger)
    if not certain or len(ways) > 1:
        raise _which_time(table, ways)
    roles.pop("time", None)
    roles |= ways[0]

    titles = {simplified(title): at for at, title in enumerate(table.header)}
    if table.has("date") and mostly(table["date"], r"^\d\d?$"):
        roles |= {role: titles[role] for role in ("year", "month") if role in titles and role not in named}
    if table.has("time") and titles.get("hour") == roles["time"] and "minute" in titles.keys() - named:
        roles["minute"] = titles["minute"]
    if table.has("am_pm") and not mostly(table.column(roles.get("time", 0)), r"\d$"):
        del roles["am_pm"]


def _ways(table: TextTable, named: Named) -> list[Roles]:
    """Each way to get a time that fits what the user named: {time}, {date, time} or {date}."""
    stamps, dates, clocks = _candidates(table, named)
    time, date = named.get("time"), named.get("date")
    if time is not None and date is None:
        if time in stamps:
            return [{"time": time}]
        if time in dates:  # what was named as the time holds dates alone
            return _ways(table, {"date": time})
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
        ways = [{"time": at} for at in clocks if at in known and not mostly(table.column(at), _CLOCK)]
    return ways


def _candidates(table: TextTable, named: Named) -> tuple[list[int], list[int], list[int]]:
    """The free columns that could be timestamps, dates and times of day."""
    usual, unused = usual_columns(table.header), table.unused()
    time_headers = [named["time"]] if "time" in named else usual.get("time", [])
    date_headers = [named["date"]] if "date" in named else usual.get("date", [])
    found: dict[str, list[int]] = defaultdict(list)
    for at, title in enumerate(table.header):
        is_named = at in (named.get("time"), named.get("date"))
        if is_named or (at in unused and _ENDS.isdisjoint(words(title))):
            text = pc.utf8_trim_whitespace(sample_of(table.cells[at]))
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
        clocks = [at for at in found["other"] if mostly(table.column(at), _NUMERIC_CLOCK, 0.9)]
    return stamps, dates, known_clocks or clocks


def _kind(text: pa.ChunkedArray, title: str, time_header: bool, date_header: bool) -> str:
    """What a sample of a column holds. A number can be a time only under a header that says so."""
    if mostly(text, _CLOCK) and (time_header or not mostly(text, r"^\d\d?h$")):
        return "clock"
    if (time_header or date_header or not mostly(text, r"^\d+$")) and (form := written_form(text)):
        return form
    if time_header or ("time" in words(title) and mostly(text, r"^1\d{9}(\d{3})*(\.\d+)?$")):
        return "clock" if mostly(text, _SHORT_NUMBER) else "timestamp"
    return "other date" if date_header else "other"


def _is_an_attribute(table: TextTable, way: Roles) -> bool:
    """Whether a time is a fact about each user or place, as a birthday is, and so is not that of a visit."""
    keys = [table.roles[role] for role in ("user", "place") if table.has(role)]
    keys = [key for key in keys if count_distinct(table.cells[key]) < len(table) / 2]
    return any(all(determines(table, key, at) for at in way.values()) for key in keys)


def _days_in(table: TextTable, at: int) -> int:
    return count_distinct(pc.replace_substring_regex(sample_of(table.cells[at]), r"[ T]\d\d?:.*", ""))


def _in_other_zones(date: str, clock: str) -> bool:
    """Whether one header says UTC and the other local."""
    return any(offset_in_header(a) is not None and says_local(b) for a, b in ((date, clock), (clock, date)))


class _Trial(NamedTuple):
    """The times that one way gives for a sample of rows."""

    way: Roles
    step: int  # how exact they are, in seconds
    is_local: bool
    local: Ints
    written: Ints


def _distinct(ways: list[Roles], certain: Roles, table: TextTable, ledger: Ledger) -> list[Roles]:
    """Drop the ways to read the time that give a constant. If the rest agree, keep only the most exact."""
    sample = table.filter(np.arange(len(table)) % (len(table) // 1000 + 1) == 0)
    other_roles = {role: at for role, at in table.roles.items() if role not in _TIME_ROLES}
    scratch = Ledger(ledger.options)  # so that a way which is not taken leaves no note
    scratch.files = ledger.files
    clock, trials = Clock(own_zone(table, ledger.options)), []
    for way in ways:
        try:
            seconds, basis = row_times(replace(sample, roles=other_roles | way), scratch)
        except Question:
            return ways
        readable = (seconds >= EARLIEST) & (seconds < LATEST)
        # A column that is unreadable, or the same in every row, such as the day of an export, is no rival.
        if way is not certain and (readable.mean() < 0.5 or (len(sample) > 2 and len(set(seconds)) == 1)):
            continue
        written = np.where(readable, seconds, 0).astype(np.int64)
        local = np.where(basis == TimeBasis.LOCAL, written, clock.wall_seconds(written))
        step = next(it for it in (DAY, HOUR, 60, 1) if not (local[readable] % it).any())
        trials.append(_Trial(way, step, bool((basis == TimeBasis.LOCAL).any()), local, written))

    best = min(trials, key=lambda it: (max(it.step, 60), it.is_local, it.step))
    for other in trials:
        same = best.local // other.step == other.local // other.step
        same |= best.written // other.step == other.written // other.step
        # One date with a local and a UTC clock: the date is the day of only one of them.
        shares_date = other is not best and "date" in best.way and best.way["date"] == other.way.get("date")
        if shares_date or same.mean() < 0.95:
            return [it.way for it in trials]
    return [best.way]


def _which_time(table: TextTable, ways: list[Roles]) -> Question:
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
    if table.has("place") and not table.has("user"):
        answers.append(Resolution("it lists places and belongs apart from the visits", {"places": None}))
    doubt = f"{table.name} has no time column that is known by its name. {table.described()}"
    return Question(doubt, answers)


def row_times(
    table: TextTable, ledger: Ledger, lon: Floats | float = np.nan, utc: bool = False
) -> tuple[Floats, NDArray[np.int8]]:
    """Each row's seconds since 1970, NaN where unreadable, and its `TimeBasis`.

    `lon` is the rows' longitudes, if known, and `utc` says that the file's format keeps its times in UTC.
    """
    parser, options = TimeParser(table, ledger), ledger.options
    wall, offset, counted = _written(table, parser)
    titles = [table.title(role) for role in ("time", "date") if table.has(role)]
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
    if table.has("offset") and (local.any() or np.isnan(lon).all()):
        by_column = _column_offsets(table, parser, wall, lon)
        zone_shown = np.where(np.isnan(by_column), offset, by_column)
        if (filled := local & ~np.isnan(by_column)).any():
            offset, basis[filled] = np.where(filled, by_column, offset), TimeBasis.BY_COLUMN
            ledger.note(f"Times without an offset take theirs from {table.title('offset')!r}.")
    seconds = wall - np.nan_to_num(offset)

    if np.isnan(lon).all():  # then offsets are all that shows the time zone
        rows = np.flatnonzero((seconds >= EARLIEST) & (seconds < LATEST) & ~np.isnan(zone_shown))
        for at in rows[:: len(rows) // _OFFSETS_SAMPLED + 1]:
            ledger.offsets.append((int(seconds[at]), int(zone_shown[at])))
    return seconds, basis


def _written(table: TextTable, parser: TimeParser) -> Times:
    """The times as the cells give them."""

    def joined(separator: str, *roles: str) -> pa.ChunkedArray:
        parts = [table[role] for role in roles if table.has(role)]
        return parts[0] if len(parts) == 1 else pc.binary_join_element_wise(*parts, separator)

    if not table.has("date"):
        return parser.dates(joined(" ", "time", "am_pm"), table.title("time"), parser.options.time_unit)
    text = joined("-", "year", "month", "date")
    if not table.has("time"):
        return parser.dates(text, table.title("date"), parser.options.time_unit)
    days = parser.dates(text, table.title("date"), "days" if mostly(text, _SHORT_NUMBER) else None)
    text = joined(":", "time", "minute")
    if table.has("am_pm"):
        text = pc.binary_join_element_wise(text, table["am_pm"], " ")
    clocks = parser.clocks(text, table.title("time"))
    return Times(days.wall // DAY * DAY + clocks.wall, clocks.offset)


def _column_offsets(table: TextTable, parser: TimeParser, wall: Floats, lon: Floats | float) -> Floats:
    """The offsets in a column of their own, unless they run against the sun's, as JavaScript's do."""
    user = np.zeros(len(wall), np.int64)
    if table.has("user"):
        user = table["user"].combine_chunks().dictionary_encode().indices.to_numpy()
    offsets, solar = parser.offsets(table["offset"], wall, user), lon / 360 * DAY
    backwards = np.abs(offsets - solar) > np.abs(offsets + solar) + 1.5 * HOUR
    if backwards.sum() > len(wall) / 2 and not mostly(table["offset"], "^[A-Za-z]"):
        title = table.title("offset")
        parser.ledger.note(f"The offsets in {title!r} do not fit the coordinates, and were not used.")
        return np.full(len(wall), np.nan)
    return offsets
