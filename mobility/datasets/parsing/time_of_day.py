"""A date and its time of day, which may be spread over several columns."""

from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Floats
from mobility.core.clock import DAY, HOUR
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing import times, values
from mobility.datasets.parsing.columns import simplified
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming

_CLOCK_ONLY = r"^\d\d?([:.h]\d\d?){0,2}([.,]\d+)?\s*([aApP]\.?[mM]\.?)?\s*(Z|[+-][\d:]+)?$"
_PLAIN_CLOCK = r"^\d\d?(:\d\d?){1,2}(\.\d+)?\s*([aApP]\.?[mM]\.?)?$|^([01]?\d|2[0-3])[.,]\d\d?$"
_TWELVE_HOURS = r"(^|[ T])(0?[1-9]|1[0-2])(:\d\d){1,2}$"
_DATED_CLOCK = r"^(?P<date>.{6,20}?)[ T](?P<clock>\d\d?:\d\d.*)$"
_FILLER_DATE = r"1899|1900|1970|^0 days"


def written_times(
    table: TextTable,
    columns: Mapping[str, int],
    ledger: Ledger,
    options: ImportOptions,
    zone: Callable[[], str],
) -> tuple[times.Times, pa.ChunkedArray, list[str]]:
    """The times as the cells give them, their text, and the headers above them."""
    used = [columns["time"] if "time" in columns else columns["date"]]
    text = table.column(used[0])
    if "time" in columns and "date" in columns:
        text = _bare_clocks(text, table.column(columns["date"]))
    elif "date" in columns:
        text = _dates(table, used[0])
    text = _with_half_of_day(text, table)
    if "time" in columns and "date" in columns and values.mostly(text, _CLOCK_ONLY):
        used.append(columns["date"])
        dates = _dates(table, columns["date"])
        if pc.any(pc.match_substring(dates[:99], ":")).as_py():
            dates = pc.replace_substring_regex(dates, r"[ T]0?0:00(:00(\.0+)?)?$", "")
        clocks = _as_clocks(text, table.header[used[0]], options)
        text = pc.if_else(pc.equal(clocks, ""), "", pc.binary_join_element_wise(dates, clocks, " "))
    elif values.mostly(text, _PLAIN_CLOCK):
        doubt = f"{table.header[used[0]]!r} holds times of day, and no column is known to hold their dates."
        raise Question(doubt, [naming("one does", date=ANY_HEADER)])
    order, epoch = options.get("date_order"), options.get("epoch")
    seconds, naive = times.parse_times(text, order, lambda row: ledger.where(table.origins[row]), zone, epoch)
    if len(used) == 1 and naive.all() and not np.nansum(seconds % DAY) and not np.isnan(seconds).all():
        seconds = seconds + _time_of_day(table, used[0], columns, options)
    return times.Times(seconds, naive), text, [table.header[at] for at in used]


def _dates(table: TextTable, at: int) -> pa.ChunkedArray:
    """A column of days of the month takes its year and month from the columns so named."""
    days, titles = table.column(at), [simplified(title) for title in table.header]
    if not {"year", "month"} <= set(titles) or not values.mostly(days, r"^\d\d?$"):
        return days
    return pc.binary_join_element_wise(
        *(table.column(titles.index(it)) for it in ("year", "month")), days, "-"
    )


def _bare_clocks(text: pa.ChunkedArray, dates: pa.ChunkedArray) -> pa.ChunkedArray:
    """Beside their dates, times of day may have been saved with one date for all, or with no colons."""
    if values.mostly(text, _DATED_CLOCK) and _days_in(text[:: len(text) // 99 + 1]) <= 2:
        fillers, clocks = pc.extract_regex(text, _DATED_CLOCK).flatten()
        if pc.count_distinct(fillers).as_py() == 1 and (
            values.mostly(fillers, _FILLER_DATE) or _days_in(dates) > 2  # one day in UTC is two elsewhere
        ):
            return clocks.fill_null("")
    elif values.mostly(text, r"^\d{3,6}$"):
        padded = pc.utf8_lpad(text, 6 if values.mostly(text, r"^\d{5,6}$", 0) else 4, "0")
        # Minutes or seconds since midnight look the same, until one of them has no such reading.
        shown = values.mostly(text, r"^0\d", 0) or pc.count_distinct(text).as_py() >= 12
        if shown and values.mostly(padded, r"^([01]\d|2[0-4])([0-5]\d){1,2}$", 0.98):
            clocks = pc.replace_substring_regex(padded, r"(\d\d)", r"\1:")
            return pc.if_else(pc.equal(text, ""), "", pc.utf8_rtrim(clocks, ":"))
    return text


def _days_in(dates: pa.ChunkedArray) -> int:
    return pc.count_distinct(pc.replace_substring_regex(dates.unique(), _DATED_CLOCK, r"\1")).as_py()


def _with_half_of_day(text: pa.ChunkedArray, table: TextTable) -> pa.ChunkedArray:
    """AM or PM may have a column of its own."""
    for at, cells in enumerate(table.cells if values.mostly(text, _TWELVE_HOURS, 0.99) else ()):
        if values.mostly(cells, r"(?i)^\s*[ap]\.?m\.?\s*$", 0.95):
            return pc.utf8_trim_whitespace(pc.binary_join_element_wise(text, table.column(at), " "))
    return text


def _as_clocks(text: pa.ChunkedArray, title: str, options: ImportOptions) -> pa.ChunkedArray:
    """A spreadsheet keeps 9.30 as the number 9.3, which may also be 9:18."""
    numeric = values.flags(pc.match_substring_regex(text, r"^\d\d?([.,]\d+)?$"))
    fractions = numeric & values.flags(pc.match_substring_regex(text, "[.,]"))
    if not fractions.any():
        return text
    number, way = np.where(numeric, values.numbers(text), 0), options.get("clock")
    hundredths = np.round(number % 1 * 100, 6)
    if not way and (hundredths % 1).any() and number.max() < 1:
        number, way = number * 24, "decimal"  # a spreadsheet's own time: a share of the day
    elif not way and ((hundredths % 1 != 0) | (hundredths >= 60))[fractions].mean() > 0.05:
        way = "decimal"
    elif not way and (short := values.flags(pc.match_substring_regex(text, r"^\d\d?[.,][1-9]$"))).any():
        row = int(short.argmax())
        hour, part = int(number[row]), int(hundredths[row])
        raise Question(
            f"{title!r} holds numbers such as {text[row].as_py()}, which can be read two ways.",
            [
                Resolution(f"that is {hour}:{part:02}", {"clock": "hours.minutes"}),
                Resolution(f"that is {hour}:{part * 6 // 10:02}", {"clock": "decimal"}),
            ],
        )
    if way == "decimal":
        minutes, seconds = np.divmod(np.round(number * HOUR), 60)
        parts = (*np.divmod(minutes, 60), seconds)
    else:
        parts = (number // 1, hundredths, np.zeros(len(number)))
    clocks = pc.binary_join_element_wise(*(pa.array(it.astype(int)).cast(pa.string()) for it in parts), ":")
    return pc.if_else(numeric, clocks, text)


def _time_of_day(table: TextTable, dates: int, columns: Mapping[str, int], options: ImportOptions) -> Floats:
    """The seconds since midnight that columns named hour and minute give. Other clocks are asked about."""
    seconds, titles = np.zeros(len(table)), [simplified(title) for title in table.header]
    if "hour" in titles:
        for title, start in (("hour", "1970-01-01 "), ("minute", "1970-01-01 0:")):
            if title in titles:
                text = _as_clocks(table.column(titles.index(title)), title, options)
                seconds += times.parse_times(pc.binary_join_element_wise(start, text, ""), None, str).seconds
    elif not {"time", "date"} <= (options.get("columns") or {}).keys():
        date = table.header[dates]
        others = [(at, title) for at, title in enumerate(table.header) if at not in columns.values()]
        if clocks := [it for at, it in others if it and values.mostly(table.cells[at], _PLAIN_CLOCK)]:
            raise Question(
                f"{date!r} holds dates alone. Which column has the time of day?",
                [
                    *(naming(f"{title!r} has it", date=date, time=title) for title in clocks[:4]),
                    naming("every visit is at midnight", date=date, time="none"),
                ],
            )
    return seconds
