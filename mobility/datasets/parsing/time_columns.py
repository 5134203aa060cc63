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
from mobility.datasets.parsing.columns import named_offset, says_local
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.parsing.time_of_day import written_times

_OFFSETS_SAMPLED = 300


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

    (seconds, naive), text, titles = written_times(table, columns, ledger, options, zone)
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
        offsets = _offsets(table, columns, seconds, position[0], ledger, zone)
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


def _offsets(
    table: TextTable,
    columns: Mapping[str, int],
    wall: Floats,
    lon: Floats,
    ledger: Ledger,
    zone: Callable[[], str],
) -> Floats:
    """JavaScript counts offsets westwards. The sun's own offset shows which way a column counts."""
    at, user = columns["offset"], None
    if "user" in columns:
        user = table.cells[columns["user"]].combine_chunks().dictionary_encode().indices.to_numpy()
    offsets, solar = times.column_offsets(table.column(at), wall, user, zone), lon / 360 * DAY
    if np.isnan(offsets).all():
        return offsets
    counted = ~values.flags(pc.match_substring_regex(table.column(at), "^[A-Za-z]"))  # a name has one meaning
    if (counted & (np.abs(offsets - solar) > np.abs(offsets + solar) + 1.5 * HOUR)).mean() > 0.5:
        ledger.note(f"The offsets in {table.header[at]!r} do not fit the coordinates, and were not used.")
        return np.full(len(table), np.nan)
    ledger.note(f"Times without an offset take theirs from {table.header[at]!r}.")
    return offsets
