"""Times as people and programs write them, a whole column at once."""

import time
from collections.abc import Callable
from typing import NamedTuple
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR
from mobility.datasets import zones
from mobility.datasets.options import DateOrder
from mobility.datasets.parsing.columns import named_offset
from mobility.datasets.parsing.values import flags, numbers
from mobility.datasets.questions import Question, Resolution

# 1971 to 2100. An unset clock gives 1970 or 1900, and one such row would move every split by decades.
EARLIEST, LATEST = 365 * DAY, 47_847 * DAY
_ORDERS = {
    "day-first": ("day", "month", "year"),
    "month-first": ("month", "day", "year"),
    "year-first": ("year", "month", "day"),
}
_SPREADSHEET_1970 = 25_569  # days from a spreadsheet's day zero
_UNIX = "1970-01-01"
_EPOCHS = {
    _UNIX: "Unix",
    "2001-01-01": "Apple",
    "1960-01-01": "SAS or Stata",
    "1904-01-01": "QuickTime",
    "1900-01-01": "NTP",
}
_FIRST_LIKELY = pd.Timestamp("2001").timestamp()
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Hours from UTC, for the abbreviations that have one usual meaning. The data's own zone comes first.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9, "kst": 9}
_ZONES |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_LOCAL_ZONES = pa.array(["", "bst", "cst", "ist"])  # each of these means several zones, so the place decides

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d?)(?:[:.](?P<second>\d\d?)(?:[.,:]\d+)?)?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?P<zone>[a-z]{1,4})? ?(?P<offset>[+-]\d\d?(?::?\d\d)?)?(?: ?[\[(].*[\])]| utc| gmt)?"
_THEN_CLOCK = rf"(?:(?:t|_|,? |,? at | - ){_CLOCK}{_ZONE})?"
_PATTERNS = (
    rf"(?P<year>\d{{4}})[-/.:年] ?(?P<month>\d\d?)[-/.:月] ?(?P<day>\d\d?)[日.]?{_THEN_CLOCK}",
    rf"(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<next>\d\d?)[-/.] ?{_YEAR}{_THEN_CLOCK}",
    rf"{_MONTH} {_DAY} {_CLOCK}{_ZONE} (?P<year>\d{{4}})",
    rf"{_MONTH} {_DAY},? {_YEAR}{_THEN_CLOCK}",
    rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}{_THEN_CLOCK}",
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    rf"(?:[t _]?(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)?(?:\.\d+)?{_ZONE})?",
)


class Times(NamedTuple):
    seconds: Floats  # since 1970; NaN where unreadable
    local: Bools  # no offset was written, so `seconds` is what a local clock showed


def parse_times(
    text: pa.ChunkedArray,
    order: DateOrder | None,
    where: Callable[[int], str],
    own_zone: Callable[[], str] = lambda: "UTC",
    epoch: str | None = None,
) -> Times:
    """`where` names a row's file and line, for the question about a date that can be read two ways."""
    for zone in (None, "UTC"):
        try:
            text[:1].cast(pa.timestamp("us", zone))  # failing on a whole column is slow
            micros = text.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            continue
        return Times((micros // 10**6).astype(float), np.full(len(text), zone is None))

    times = Times(np.full(len(text), np.nan), np.ones(len(text), bool))
    text = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), r"\s{2,}", " ")
    rows, earlier = np.arange(len(text)), dict[str, pa.ChunkedArray]()
    for pattern in (f"^'?{_WEEKDAY}{pattern}$" for pattern in _PATTERNS):
        matches = flags(pc.match_substring_regex(text, pattern))
        if matches.any():
            found, written = rows[matches], text.filter(matches)
            extracted = pc.extract_regex(written, pattern)
            parts = {
                field.name: part for field, part in zip(extracted.type, extracted.flatten(), strict=True)
            }
            if "first" in parts:
                three = [parts[name] for name in ("first", "next", "year")]
                chosen = order or _date_order(parts, written, found, where)
                parts |= zip(_ORDERS[chosen], three, strict=True)
                if not order and earlier and _half_converted(earlier, parts):
                    raise Question(
                        f"Days up to the 12th are written one way, and later ones as {written[0].as_py()!r}. "
                        "A spreadsheet does that when it mixes up day and month. Import the original file.",
                        [Resolution("they are all right as they are", {"date_order": chosen})],
                    )
            earlier = parts
            times.seconds[found], times.local[found] = _from_parts(parts, own_zone)
            rows, text = rows[~matches], text.filter(~matches)
    times.seconds[rows], times.local[rows] = _from_counts(numbers(text), epoch)
    if not epoch and np.isfinite(counted := times.seconds[rows]).sum() > len(times.seconds) / 2:
        _check_epoch(counted[~times.local[rows]])
    return times


def offset_seconds(text: str) -> float:
    """An offset from UTC written as "+05:30", "-0400" or "+9"."""
    hours, _, minutes = text.lstrip("+-").partition(":")
    if len(hours) > 2:
        hours, minutes = hours[:-2], hours[-2:]
    if not (hours + minutes).isdecimal() or int(hours or 99) > 14:
        return np.nan
    return (int(hours) * HOUR + int(minutes or 0) * 60) * (-1 if text.startswith("-") else 1)


def written_offsets(text: pa.ChunkedArray) -> Floats:
    """The offset that follows each time of day, or NaN."""
    found = pc.extract_regex(text, r":\d\d(?:[.,]\d+)?[ A-Za-z]*(?P<offset>[+-]\d\d?(?::?\d\d)?)\b")
    return _each(pc.fill_null(pc.struct_field(found, "offset"), ""), offset_seconds)


def column_offsets(
    text: pa.ChunkedArray, wall: Floats, user: Ints | None = None, own_zone: Callable[[], str] = lambda: "UTC"
) -> Floats:
    """Offsets in a column of their own: "+05:30", a count of hours to milliseconds, or a zone's name."""
    if pc.any(pc.match_substring_regex(text, r"^(?i:utc|gmt)|^[A-Z]\w+/[A-Z]|^[A-Z]{2,3}T$")).as_py():
        return _zone_offsets(text, wall, np.zeros(len(wall), np.int64) if user is None else user, own_zone)
    if pc.any(pc.match_substring_regex(text, r":|^[+-]0\d{3}$|^\+1\d{3}$")).as_py():
        return _each(text, offset_seconds)
    counts = numbers(text)
    sizes = np.abs(counts[np.abs(counts) > 0])
    usual = np.median(sizes) if len(sizes) else 0  # one stray must not change the unit of all
    seconds = counts * (
        HOUR if usual <= 14 else 60 if usual <= 14 * 60 else 1 if usual <= 14 * HOUR else 0.001
    )
    return np.where(np.abs(seconds) <= 14 * HOUR, seconds, np.nan)


def _zone_offsets(names: pa.ChunkedArray, wall: Floats, user: Ints, own_zone: Callable[[], str]) -> Floats:
    """NaN for an unknown zone."""
    offsets, known = np.full(len(wall), np.nan), available_timezones()
    valid = np.flatnonzero((wall >= EARLIEST) & (wall < LATEST))
    for name, shown in pd.Series(wall[valid].astype(np.int64), valid).groupby(names.to_numpy()[valid]):
        if name in known:
            clocks, local = shown.to_numpy(), np.ones(len(shown), bool)
            offsets[shown.index] = clocks - zones.to_instants(clocks, local, user[shown.index], str(name))[0]
        elif stated := named_offset(str(name)):
            offsets[shown.index] = offset_seconds(stated)
        else:
            offsets[shown.index] = _abbreviations(own_zone()).get(str(name).lower(), np.nan) * HOUR
    return offsets


def _abbreviations(own_zone: str) -> dict[str, float]:
    return _ZONES | zones.abbreviations(own_zone)  # PST is Manila's too


def _each(text: pa.ChunkedArray, read: Callable[[str], float]) -> Floats:
    """Read each distinct text once."""
    encoded = text.combine_chunks().dictionary_encode()
    return np.array([read(value) for value in encoded.dictionary.to_pylist()], float)[
        encoded.indices.to_numpy()
    ]


def _from_parts(parts: dict[str, pa.ChunkedArray], own_zone: Callable[[], str]) -> Times:
    year, month, day, hour, minute, second = (
        _each(parts[name], lambda part: _MONTHS.index(part) + 1 if part in _MONTHS else int(part or 0))
        for name in ("year", "month", "day", "hour", "minute", "second")
    )
    year += np.where(year < 70, 2000, 1900) * (_each(parts["year"], len) == 2)
    if "half" in parts:
        half = _each(parts["half"], lambda letter: {"a": 0, "p": 12}.get(letter, np.nan))
        hour = np.where(np.isnan(half) | (hour > 12), hour, hour % 12 + half)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = ((months + step).astype("datetime64[D]").astype(np.int64) for step in (0, 1))
    clock = hour * HOUR + minute * 60 + second
    real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    real &= (clock <= DAY) & (minute < 60) & (second <= 60)
    has_offset = flags(pc.not_equal(parts["offset"], ""))
    has_zone = ~flags(pc.is_in(parts["zone"], _LOCAL_ZONES))
    hours = _abbreviations(own_zone()) if has_zone.any() else {}
    by_name = _each(parts["zone"], lambda name: hours.get(name, np.nan) * HOUR)
    offset = np.select([has_offset, has_zone], [_each(parts["offset"], offset_seconds), by_name])
    return Times(np.where(real, (first + day - 1) * DAY + clock - offset, np.nan), ~(has_offset | has_zone))


def _from_counts(counts: Floats, epoch: str | None) -> Times:
    """Seconds, or thousandths of them and so on, since the epoch; or a spreadsheet's local days."""
    days = np.round((counts - _SPREADSHEET_1970) * DAY)
    if not epoch and pd.Series(days).dropna().between(EARLIEST, LATEST).mean() > 0.9:
        return Times(days, np.ones(len(counts), bool))
    unit = np.select([counts > 1e17, counts > 1e14, counts > 1e11], [1e9, 1e6, 1e3], 1)
    start = pd.Timestamp(epoch or 0).timestamp()
    return Times(np.floor(counts / unit) + start, np.zeros(len(counts), bool))


def _check_epoch(seconds: Floats) -> None:
    """Ask if counting from 1970 gives an unlikely year, and another epoch a likely one."""
    usual, now = pd.Series(seconds[seconds >= EARLIEST]).median(), time.time()
    starts = {epoch: pd.Timestamp(epoch).timestamp() for epoch in _EPOCHS}
    likely = [epoch for epoch, start in starts.items() if _FIRST_LIKELY <= usual + start <= now + DAY]
    if likely and _UNIX not in likely:
        years = {epoch: time.gmtime(usual + starts[epoch]).tm_year for epoch in (*likely, _UNIX)}
        raise Question(
            f"The times are numbers. Counted from 1970, as is usual, they fall in {years[_UNIX]}.",
            [
                Resolution(f"they are {_EPOCHS[epoch]} times of {year}", {"epoch": epoch})
                for epoch, year in years.items()
            ],
        )


def _half_converted(converted: dict[str, pa.ChunkedArray], left: dict[str, pa.ChunkedArray]) -> bool:
    """A spreadsheet that expects the other order makes a wrong date of 01/03, and leaves 13/03 as text."""
    months = np.unique(numbers(converted["month"]))
    return bool(len(months) > 1 and numbers(converted["day"]).max() <= 12 < numbers(left["day"]).min())


def _date_order(
    parts: dict[str, pa.ChunkedArray], written: pa.ChunkedArray, rows: Ints, where: Callable[[int], str]
) -> DateOrder:
    """The order that the dates themselves prove. Without proof, dotted dates start with the day."""
    first, second = numbers(parts["first"]), numbers(parts["next"])
    day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)

    def example(which: Bools) -> str:
        return f"{written[int(which.argmax())].as_py()!r} ({where(rows[which.argmax()])})"

    answers = [
        Resolution("the day is first", {"date_order": "day-first"}),
        Resolution("the month is first", {"date_order": "month-first"}),
    ]
    if day_first.any() and month_first.any():
        raise Question(
            f"Some dates start with the day, as {example(day_first)}, and some with the month, as "
            f"{example(month_first)}. Those that cannot be read your way will be set aside.",
            answers,
        )
    last = numbers(parts["year"])
    # Days change more often than years do.
    if second.max() <= 12 and 1 <= last.min() <= last.max() <= 31 and len(set(last)) >= len(set(first)):
        raise Question(
            f"{example(first >= 0)} may start with the year.",
            [
                Resolution("the year is first", {"date_order": "year-first"}),
                *answers[: 1 if day_first.any() else 2],
            ],
        )
    if month_first.any():
        return "month-first"
    if day_first.any() or parts["mark"][0].as_py() == "." or (first == second).all():
        return "day-first"
    raise Question(f"{example(first != second)} may start with the day or the month.", answers)
