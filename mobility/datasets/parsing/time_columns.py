"""When each row of a table happened: its time, date and offset columns, taken together."""

from collections.abc import Callable, Mapping
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mobility.core.arrays import Floats
from mobility.core.clock import DAY, HOUR
from mobility.datasets import zones
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing import times, values
from mobility.datasets.parsing.columns import named_offset, says_local, simplified
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming

_OFFSETS_SAMPLED = 300
_CLOCK_ONLY = r"^\d\d?([:.h]\d\d?){0,2}([.,]\d+)?\s*([aApP]\.?[mM]\.?)?\s*(Z|[+-][\d:]+)?$"
_PLAIN_CLOCK = r"^\d\d?(:\d\d?){1,2}(\.\d+)?\s*([aApP]\.?[mM]\.?)?$|^([01]?\d|2[0-3])[.,]\d\d?$"


class TimeBasis(IntEnum):
    """How a time was turned into an instant."""

    STATED = 0  # by its own offset, or by a format that fixes one
    LOCAL = 1  # not yet: it is what the dataset's clock showed
    UTC = 2
    COUNTED = 3  # seconds since 1970
    BY_COLUMN = 4


def row_times(
    table: TextTable,
    columns: Mapping[str, int],
    position: tuple[Floats, Floats],
    ledger: Ledger,
    options: ImportOptions,
    utc: bool,
) -> tuple[Floats, NDArray[np.int8]]:
    """Each row's seconds since 1970, NaN where unreadable, and its `TimeBasis`."""

    def zone() -> str:
        return options.get("tz") or zones.main_zone(*position)

    (seconds, naive), text, titles = _written(table, columns, ledger, options, zone)
    basis = np.where(naive, TimeBasis.LOCAL, TimeBasis.STATED).astype(np.int8)
    if not naive.all() and values.mostly(text, r"^[\d.eE+]+$"):
        basis[~naive] = TimeBasis.COUNTED
    told = options.get("times") or ("utc" if "utc" in columns else None)
    stated = next(filter(None, map(named_offset, titles)), None)
    if told == "local" or (not told and any(map(says_local, titles))):
        basis[basis == TimeBasis.COUNTED] = TimeBasis.LOCAL
    elif told == "utc" or utc or (stated and not times.offset_seconds(stated)):
        basis[naive] = TimeBasis.STATED if utc else TimeBasis.UTC
    elif stated:
        seconds, basis[naive] = seconds - times.offset_seconds(stated) * naive, TimeBasis.STATED
    if "offset" in columns and (local := basis == TimeBasis.LOCAL).any():
        offsets = _offsets(table, columns, seconds, position[0], ledger)
        seconds = seconds - np.nan_to_num(offsets) * local
        basis[local & ~np.isnan(offsets)] = TimeBasis.BY_COLUMN
    if np.isnan(position[0]).all():
        instants = np.where(basis == TimeBasis.LOCAL, np.nan, seconds)
        ledger.offsets += _stated_offsets(table, columns, text, instants, stated)
    return seconds, basis


def _stated_offsets(
    table: TextTable,
    columns: Mapping[str, int],
    text: pa.ChunkedArray,
    instants: Floats,
    in_header: str | None,
) -> list[tuple[int, int]]:
    """With no coordinates, these are all that shows the time zone."""
    rows = np.flatnonzero((instants >= times.EARLIEST) & (instants < times.LATEST))
    if not len(rows):
        return []
    rows = rows[:: len(rows) // _OFFSETS_SAMPLED + 1]
    offsets = times.written_offsets(text.take(rows))
    if "offset" in columns:
        by_column = times.column_offsets(table.column(columns["offset"]).take(rows), instants[rows])
        offsets = np.where(np.isnan(by_column), offsets, by_column)
    if in_header:
        offsets = np.nan_to_num(offsets, nan=times.offset_seconds(in_header))
    return [(int(at), int(by)) for at, by in zip(instants[rows], offsets, strict=True) if not np.isnan(by)]


def _written(
    table: TextTable,
    columns: Mapping[str, int],
    ledger: Ledger,
    options: ImportOptions,
    zone: Callable[[], str],
) -> tuple[times.Times, pa.ChunkedArray, list[str]]:
    """The times as the cells give them, their text, and the headers above them."""
    used = [columns["time"] if "time" in columns else columns["date"]]
    text = table.column(used[0])
    if "time" in columns and "date" in columns and values.mostly(text, _CLOCK_ONLY):
        used.append(columns["date"])
        dates = table.column(columns["date"])
        if pc.any(pc.match_substring(dates[:99], ":")).as_py():
            dates = pc.replace_substring_regex(dates, r"[ T]0?0:00(:00(\.0+)?)?$", "")
        clocks = _as_clocks(text, table.header[used[0]], options)
        text = pc.if_else(pc.equal(clocks, ""), "", pc.binary_join_element_wise(dates, clocks, " "))
    elif values.mostly(text, _PLAIN_CLOCK):
        doubt = f"{table.header[used[0]]!r} holds times of day, and no column is known to hold their dates."
        raise Question(doubt, [naming("one does", date=ANY_HEADER)])
    order = options.get("date_order")
    seconds, naive = times.parse_times(text, order, lambda row: ledger.where(table.origins[row]), zone)
    if len(used) == 1 and naive.all() and not np.nansum(seconds % DAY) and not np.isnan(seconds).all():
        seconds = seconds + _time_of_day(table, used[0], columns, options)
    return times.Times(seconds, naive), text, [table.header[at] for at in used]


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


def _offsets(
    table: TextTable, columns: Mapping[str, int], wall: Floats, lon: Floats, ledger: Ledger
) -> Floats:
    """JavaScript counts offsets westwards. The sun's own offset shows which way a column counts."""
    at, user = columns["offset"], None
    if "user" in columns:
        user = table.cells[columns["user"]].combine_chunks().dictionary_encode().indices.to_numpy()
    offsets, solar = times.column_offsets(table.column(at), wall, user), lon / 360 * DAY
    if np.isnan(offsets).all():
        return offsets
    counted = ~values.flags(pc.match_substring_regex(table.column(at), "^[A-Za-z]"))  # a name has one meaning
    if (counted & (np.abs(offsets - solar) > np.abs(offsets + solar) + 1.5 * HOUR)).mean() > 0.5:
        ledger.note(f"The offsets in {table.header[at]!r} do not fit the coordinates, and were not used.")
        return np.full(len(table), np.nan)
    ledger.note(f"Times without an offset take theirs from {table.header[at]!r}.")
    return offsets
