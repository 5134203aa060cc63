"""Columns of text as times. Each column is read by one format: the one that fits most of its cells."""

import re
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR
from mobility.datasets import zones
from mobility.datasets.options import DateOrder
from mobility.datasets.parsing.columns import words
from mobility.datasets.parsing.positions import own_zone
from mobility.datasets.parsing.table import (
    TextTable,
    count_distinct,
    flags,
    is_empty,
    matches,
    mostly,
    read_numbers,
    sample_of,
    sometimes,
)
from mobility.datasets.questions import Question, Resolution
from mobility.datasets.report import Ledger

# 1971 to 2100. An unset clock gives 1970 or 1900, and one such row would move every split by decades.
EARLIEST, LATEST = 365 * DAY, 47_847 * DAY
_SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": HOUR, "days": DAY}
_SPREADSHEET_1970 = 25_569  # days from a spreadsheet's day zero
_UNIX = "1970-01-01"
_FIRST_LIKELY = pd.Timestamp("2001").timestamp()
_ORDERS = {
    "day-first": ("day", "month", "year"),
    "month-first": ("month", "day", "year"),
    "year-first": ("year", "month", "day"),
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Hours from UTC, for the abbreviations that have one usual meaning. The data's own zone comes first.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_LOCAL_ZONES = pa.array(["", "bst", "cst", "ist"])  # each of these means several zones, so the place decides
_UTC = re.compile(r"(?:(?<!o)utc|(?<!m)gmt)(?:\s*([+-]\d{1,2}(?::?\d\d)?))?", re.IGNORECASE)

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)(?:[.,:]\d+)?)?|h)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?P<zone>[a-z]{1,4})? ?(?P<offset>[+-]\d\d?(?::?\d\d)?)?(?: ?[\[(].*[\])]| utc| gmt)?"
_THEN_CLOCK = rf"(?:(?:t|_|,? |,? at | - ){_CLOCK}{_ZONE})?"
_FORMATS = [
    f"^'?{_WEEKDAY}{pattern}$"
    for pattern in (
        rf"(?P<year>\d{{4}})[-/.:年] ?(?P<month>\d\d?)[-/.:月] ?(?P<day>\d\d?)[日.]?{_THEN_CLOCK}",
        rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)[-/.] ?{_YEAR}{_THEN_CLOCK}",
        rf"{_MONTH} {_DAY} {_CLOCK}{_ZONE} (?P<year>\d{{4}})",
        rf"{_MONTH} {_DAY},? {_YEAR}{_THEN_CLOCK}",
        rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}{_THEN_CLOCK}",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
        rf"(?:[t _]?(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)?(?:\.\d+)?{_ZONE})?",
    )
]
_RANGE = r"(?P<before>^|\s)(?P<start>\d\d?:\d\d(?::\d\d)?)\s*(?:[-–—~]|to)\s*(?P<end>\d\d?:\d\d(?::\d\d)?)$"
_LEADING_DATE = r"^(?:.{6,20}?[ T]|0 days )(\d\d?:\d\d)"


class Times(NamedTuple):
    wall: Floats  # what the clock showed, in seconds since its 1970. NaN where a cell cannot be read
    offset: Floats  # from UTC, in seconds. NaN where a cell states none
    counted: bool = False  # they were seconds since an epoch, which is usually in UTC


class TimeParser:
    """Reads the time columns of one table, and tells the ledger which options it needed."""

    def __init__(self, table: TextTable, ledger: Ledger) -> None:
        self.table, self.ledger, self.options = table, ledger, ledger.options

    def dates(self, text: pa.ChunkedArray, title: str, unit: str | None = None) -> Times:
        """Dates, with any time of day that follows. `unit` is what small numbers count, if they are that."""
        text = self._starts_of_ranges(text, title)
        if iso := _iso(text):
            return iso
        text = _tidied(text)
        if not (pattern := _format_of(text)):
            return self._counts(read_numbers(text), title, unit)
        times = self._by_format(text, pattern)
        unread = np.isnan(times.wall)
        if (other := _format_of(rest := text.filter(unread))) and other != pattern:
            if not self.options.date_order:
                example = rest.filter(pc.match_substring_regex(rest, other))[0].as_py()
                orders = ("day-first", "month-first")
                raise Question(
                    f"{title!r} has dates in two formats, as {text[int(unread.argmin())].as_py()!r} and "
                    f"{example!r}. A spreadsheet does that when it mixes up day and month, and then only the "
                    "original file is right.",
                    [Resolution(f"both are right, {it}", {"date_order": it}) for it in orders],
                )
            times.wall[unread], times.offset[unread], _ = self._by_format(rest, other)
        return times

    def clocks(self, text: pa.ChunkedArray, title: str) -> Times:
        """Times of day, in seconds since midnight. A date that was saved in front of each is passed over."""
        if mostly(text, r"^\d+([.,]\d+)?$", 0.9):
            return Times(self._numeric_clocks(text, title), np.full(len(text), np.nan))
        text = self._starts_of_ranges(text, title)
        if mostly(text, _LEADING_DATE):
            text = pc.replace_substring_regex(text, _LEADING_DATE, r"\1")
        text = pc.binary_join_element_wise(f"{_UNIX} ", text, "")
        return _iso(text) or self._by_format(_tidied(text), _FORMATS[0])

    def offsets(self, text: pa.ChunkedArray, wall: Floats, user: Ints) -> Floats:
        """A column of offsets: "+05:30", a count of hours to milliseconds, or a zone's name."""
        if sometimes(text, r"^(?i:utc|gmt)|^[A-Z]\w+/[A-Z]|^[A-Z]{2,3}T$"):
            return self._zone_offsets(text, wall, user)
        if sometimes(text, r":|^[+-]0\d{3}$|^\+1\d{3}$"):
            return _each(text, _offset_seconds)
        counts = read_numbers(text)
        sizes = np.abs(counts[np.abs(counts) > 0])
        usual = np.median(sizes) if len(sizes) else 0  # one stray must not change the unit of all
        seconds = counts * next((unit for unit in (HOUR, 60, 1) if usual * unit <= 14 * HOUR), 0.001)
        return np.where(np.abs(seconds) <= 14 * HOUR, seconds, np.nan)

    def _starts_of_ranges(self, text: pa.ChunkedArray, title: str) -> pa.ChunkedArray:
        """Cut 08:00-09:00 down to its start. If the second part is mostly the earlier, it is an offset."""
        if not sometimes(text, _RANGE):
            return text
        _, start, end = (pc.utf8_lpad(part, 5, "0") for part in pc.extract_regex(text, _RANGE).flatten())
        if pc.mean(pc.greater(end, start).cast(pa.int8())).as_py() < 0.5:
            return text
        self.ledger.note(f"{title!r} holds ranges of time, and each visit is at the start of its range.")
        return pc.replace_substring_regex(text, _RANGE, r"\1\2")

    def _by_format(self, text: pa.ChunkedArray, pattern: str) -> Times:
        """Read the cells that fit one of `_FORMATS`."""
        extracted = pc.extract_regex(text, pattern)
        fits = flags(pc.is_valid(extracted))
        times = Times(np.full(len(text), np.nan), np.full(len(text), np.nan))
        if fits.any():
            parts = dict(zip(extracted.type.names, extracted.filter(fits).flatten(), strict=True))
            if "first" in parts:
                self.ledger.applied.add("date_order")
                order = self.options.date_order or self._date_order(parts, text, np.flatnonzero(fits))
                parts |= zip(_ORDERS[order], [parts["first"], parts["next"], parts["year"]], strict=True)
            times.wall[fits], times.offset[fits] = self._from_parts(parts)
        return times

    def _from_parts(self, parts: Mapping[str, pa.ChunkedArray]) -> tuple[Floats, Floats]:
        """The wall times and offsets that a format's named groups give. NaN where no such time exists."""
        year, month, day, hour, minute, second = (
            _each(parts[name], lambda part: _MONTHS.index(part) + 1 if part in _MONTHS else int(part or 0))
            for name in ("year", "month", "day", "hour", "minute", "second")
        )
        year = np.where(_each(parts["year"], len) == 2, year + np.where(year < 70, 2000, 1900), year)
        if "half" in parts:
            half = _each(parts["half"], lambda letter: {"a": 0, "p": 12}.get(letter, np.nan))
            hour = np.where(np.isnan(half) | (hour > 12), hour, hour % 12 + half)
        months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
        first, following = ((months + step).astype("datetime64[D]").astype(np.int64) for step in (0, 1))
        clock = hour * HOUR + minute * 60 + second
        real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
        real &= (clock <= DAY) & (minute < 60) & (second <= 60)

        has_offset = ~is_empty(parts["offset"])
        has_zone = ~flags(pc.is_in(parts["zone"], _LOCAL_ZONES))
        offset = _each(parts["offset"], _offset_seconds)
        if has_zone.any():
            by_name = _each(parts["zone"], lambda name: self._abbreviations.get(name, np.nan) * HOUR)
            offset = np.where(has_zone & ~has_offset, by_name, offset)
        real &= ~((has_offset | has_zone) & np.isnan(offset))
        return np.where(real, (first + day - 1) * DAY + clock, np.nan), offset

    def _date_order(
        self, parts: Mapping[str, pa.ChunkedArray], text: pa.ChunkedArray, rows: Ints
    ) -> DateOrder:
        """The order that the dates themselves prove. Without proof, dotted dates start with the day."""
        first, second, last = (read_numbers(parts[name]) for name in ("first", "next", "year"))
        day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)

        def example(which: Bools) -> str:
            row = rows[which.argmax()]
            return f"{text[row].as_py()!r} ({self.ledger.where(self.table.origins[row])})"

        by_day, by_month, by_year = (
            Resolution(f"the {order.removesuffix('-first')} is first", {"date_order": order})
            for order in _ORDERS
        )
        if day_first.any() and month_first.any():
            raise Question(
                f"Some dates start with the day, as {example(day_first)}, and some with the month, as "
                f"{example(month_first)}. Those that cannot be read your way will be set aside.",
                [by_day, by_month],
            )
        # Days change more often than years do.
        if second.max() <= 12 and 1 <= last.min() <= last.max() <= 31 and len(set(last)) >= len(set(first)):
            others = [by_day] if day_first.any() else [by_day, by_month]
            raise Question(f"{example(first >= 0)} may start with the year.", [by_year, *others])
        if month_first.any():
            return "month-first"
        if day_first.any() or parts["mark"][0].as_py() == "." or (first == second).all():
            return "day-first"
        raise Question(f"{example(first != second)} may start with the day or the month.", [by_day, by_month])

    def _counts(self, counts: Floats, title: str, unit: str | None) -> Times:
        """Numbers: seconds to nanoseconds since 1970, a spreadsheet's days, or what the options say."""
        no_offset, epoch = np.full(len(counts), np.nan), self.options.epoch
        if not np.isfinite(counts).any():
            return Times(no_offset, no_offset)
        usual = np.median(counts[np.isfinite(counts)])
        if not epoch and unit in (None, "days") and EARLIEST < (usual - _SPREADSHEET_1970) * DAY < LATEST:
            return Times(np.round((counts - _SPREADSHEET_1970) * DAY), no_offset)
        self.ledger.applied |= {"epoch", "time_unit"}
        if usual * _SECONDS_IN[unit or "seconds"] < EARLIEST and not (unit and epoch):
            start = {} if epoch else {"epoch": None}
            units = [unit] if unit else _SECONDS_IN
            raise Question(
                f"{title!r} holds small numbers, such as {usual:.10g}, which must count from some date.",
                [Resolution(f"they are {it}", start | ({} if unit else {"time_unit": it})) for it in units],
            )
        start_of_epoch = pd.Timestamp(epoch or _UNIX).timestamp()
        if unit and unit != "seconds":
            return Times(np.round(counts * _SECONDS_IN[unit]) + start_of_epoch, no_offset)
        per_second = 1 if unit else next((10**power for power in (9, 6, 3) if usual > 10 ** (power + 8)), 1)
        if not epoch and not _FIRST_LIKELY <= usual / per_second <= time.time() + DAY:
            year = 1970 + int(usual / per_second / DAY / 365.25)
            raise Question(
                f"The times are numbers. Counted from 1970, as is usual, they fall in {year}.",
                [
                    Resolution("they count from 2001, as Apple's do", {"epoch": "2001-01-01"}),
                    Resolution("they count from another date", {"epoch": None}),
                    Resolution("that year is right", {"epoch": _UNIX}),
                ],
            )
        return Times(np.floor(counts / per_second) + start_of_epoch, no_offset, counted=True)

    def _numeric_clocks(self, text: pa.ChunkedArray, title: str) -> Floats:
        """A time of day as a number: 9, 9.30, 9.5, 0930, 093000, or a spreadsheet's share of the day."""
        number, way = read_numbers(text), self.options.clock
        if unit := self.options.time_unit:
            self.ledger.applied.add("time_unit")
            return np.round(number * _SECONDS_IN[unit])
        self.ledger.applied.add("clock")
        if mostly(text, r"^\d{3}"):
            return self._clocks_in_digits(text, number, title)

        number = np.where(number <= 24, number, np.nan)
        hundredths = np.round(number % 1 * 100, 6)
        no_minutes = (hundredths % 1 > 0) | (hundredths >= 60)
        if not way and (hundredths % 1 > 0).any() and np.nanmax(number) < 1:
            return np.round(number * DAY)
        if way == "decimal" or (not way and no_minutes.sum() > 0.05 * (hundredths > 0).sum()):
            return np.round(number * HOUR)
        short = matches(text, r"^1?\d[.,][1-5]$|^2[0-3][.,][1-5]$")
        if short.any() and not way:
            row = int(short.argmax())
            hour_shown, part = int(number[row]), int(hundredths[row])
            raise Question(
                f"{title!r} holds numbers such as {text[row].as_py()}, which can be read two ways.",
                [
                    Resolution(f"that is {hour_shown}:{part:02}", {"clock": "hours.minutes"}),
                    Resolution(f"that is {hour_shown}:{part * 6 // 10:02}", {"clock": "decimal"}),
                ],
            )
        return np.where(no_minutes, np.nan, number // 1 * HOUR + hundredths * 60)

    def _clocks_in_digits(self, text: pa.ChunkedArray, number: Floats, title: str) -> Floats:
        """A time of day with no colons, such as 0930 or 093000."""
        digits = number if sometimes(text, r"^\d{5}") else number * 100
        hour, minute, second = digits // 10_000, digits // 100 % 100, digits % 100
        valid = (hour <= 24) & (minute < 60) & (second < 60)
        # Minutes since midnight look the same, until one of them has no such reading.
        evident = sometimes(text, "^0") or count_distinct(text) >= 12
        if self.options.clock or (evident and valid[~np.isnan(number)].mean() > 0.98):
            return np.where(valid, hour * HOUR + minute * 60 + second, np.nan)
        units = ("minutes", "seconds")
        answers = [Resolution(f"they are {it} since midnight", {"time_unit": it}) for it in units]
        answers.append(Resolution("930 is 9:30", {"clock": "hours.minutes"}))
        raise Question(f"{title!r} holds numbers such as {np.nanmedian(number):.0f}.", answers)

    def _zone_offsets(self, names: pa.ChunkedArray, wall: Floats, user: Ints) -> Floats:
        """The offsets that a column of zones' names stands for, at each row's time."""
        offsets, known = np.full(len(wall), np.nan), available_timezones()
        valid = np.flatnonzero((wall >= EARLIEST) & (wall < LATEST))
        for name, shown in pd.Series(wall[valid].astype(np.int64), valid).groupby(names.to_numpy()[valid]):
            if name in known:
                clocks, local = shown.to_numpy(), np.ones(len(shown), bool)
                instants, _ = zones.to_instants(clocks, local, user[shown.index], str(name))
                offsets[shown.index] = clocks - instants
            elif (stated := offset_in_header(str(name))) is not None:
                offsets[shown.index] = stated
            else:
                offsets[shown.index] = self._abbreviations.get(str(name).lower(), np.nan) * HOUR
        return offsets

    @cached_property
    def _abbreviations(self) -> dict[str, float]:
        return _ZONES | zones.abbreviations(own_zone(self.table, self.options))  # PST is Manila's too


def written_form(text: pa.ChunkedArray) -> Literal["timestamp", "date"] | None:
    """Whether a sample of a column is written as dates, with or without times of day."""
    if not mostly(text, r"\d{4}|\d[-/. ]+\w+[-/., ]+\d"):
        return None
    text = _tidied(pc.replace_substring_regex(text, _RANGE, r"\1\2"))
    if not (pattern := _format_of(text, share=0.5)):
        return None
    parts = pc.extract_regex(text, pattern)
    clock = pc.binary_join_element_wise(pc.struct_field(parts, "hour"), pc.struct_field(parts, "minute"), "")
    return "timestamp" if sometimes(clock.drop_null(), "[1-9]") else "date"


def says_local(header: str) -> bool:
    """Whether a header says that its times are local. STHGCN's UTCTimeOffset is UTC with the offset added."""
    return "local" in words(header) or bool(re.search("utc.*offset", header[:200], re.IGNORECASE))


def offset_in_header(header: str) -> float | None:
    """The offset that a header states: 0 for "utc_time", and nine hours for "Time (GMT+9)"."""
    found = _UTC.search(header)
    if not found or (says_local(header) and not found[1]):
        return None
    return _offset_seconds(found[1] or "+0")


def _iso(text: pa.ChunkedArray) -> Times | None:
    """Read a column quickly if it is plain ISO 8601 throughout."""
    for zone in (None, "UTC"):
        try:
            text[:1].cast(pa.timestamp("us", zone))  # failing on a whole column is slow
            seconds = text.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy() // 10**6
        except pa.ArrowInvalid:
            continue
        if zone is None:
            return Times(seconds.astype(float), np.full(len(text), np.nan))
        offset = _each(pc.utf8_slice_codeunits(text, -6), _offset_at_end)
        return Times(seconds + offset, offset)
    return None


def _tidied(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), r"\s{2,}", " ")


def _format_of(text: pa.ChunkedArray, share: float = 0) -> str | None:
    """The format that fits most of a column, if that is over `share` of it and more than are numbers."""
    sample = sample_of(text)
    fits = {pattern: matches(sample, pattern).sum() for pattern in _FORMATS}
    best = max(fits, key=fits.__getitem__)
    numeric = matches(sample, r"^[\d.,e+]+$") & ~np.isnan(read_numbers(sample))
    return best if fits[best] > share * len(sample) and fits[best] >= 0.9 * numeric.sum() else None


def _each(text: pa.ChunkedArray, read: Callable[[str], float]) -> Floats:
    """Read a column by reading each distinct text once."""
    encoded = text.combine_chunks().dictionary_encode()
    distinct = np.array([read(value) for value in encoded.dictionary.to_pylist()], float)
    return distinct[encoded.indices.to_numpy()]


def _offset_seconds(text: str) -> float:
    """An offset from UTC written as "+05:30", "-0400" or "+9"."""
    hours, _, minutes = text.lstrip("+-").partition(":")
    if len(hours) > 2:
        hours, minutes = hours[:-2], hours[-2:]
    if not (hours + minutes).isdecimal() or int(hours or 99) > 14:
        return np.nan
    return (int(hours) * HOUR + int(minutes or 0) * 60) * (-1 if text.startswith("-") else 1)


def _offset_at_end(text: str) -> float:
    found = re.search(r"[+-][\d:]+$", text)
    return _offset_seconds(found[0]) if found else 0  # it ends in Z
