"""From a table of text to checked rows: who, when and where."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Floats
from mobility.core.clock import Clock
from mobility.core.errors import MobilityError
from mobility.datasets import zones
from mobility.datasets.model import NO_SPLIT
from mobility.datasets.options import MAX_ROWS, ROLES, ImportOptions
from mobility.datasets.parsing import values
from mobility.datasets.parsing.columns import (
    SPLIT_WORDS,
    Columns,
    choose_columns,
    named_columns,
    simplified,
    usual_columns,
)
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import read_tables
from mobility.datasets.parsing.limits import too_many_rows
from mobility.datasets.parsing.positions import coordinates, unnamed_axes
from mobility.datasets.parsing.table import Ledger, TextTable, line_numbers
from mobility.datasets.parsing.time_columns import choose_time, row_times
from mobility.datasets.parsing.times import EARLIEST, LATEST, TimeParser
from mobility.datasets.zones import TimeBasis

NO_POSITION = "no usable coordinates"
ONLY_USER = "me"


def find_columns(
    table: TextTable, options: ImportOptions, ledger: Ledger, chosen: Mapping[str, str]
) -> Columns:
    """The column that has each role, given the headers that were `chosen`. It asks where it must."""
    columns: Columns = {}
    ledger.show(table, columns)  # before they are known, so that a question comes with the first rows
    named = named_columns(table.header, chosen, table.name)
    ledger.applied.add("columns")
    choose_columns(table, named, columns)
    parser = _time_parser(table, options, ledger, lambda: coordinates(table, columns, options))
    choose_time(parser, named, columns)
    for role, at in named.items():
        if at is not None and at not in columns.values():
            ledger.note(f"The column {table.header[at]!r} was named as {ROLES[role]}, and was not needed.")
    return columns


def checked_rows(
    table: TextTable,
    options: ImportOptions,
    ledger: Ledger,
    columns: Columns | None = None,
    *,
    user: str = ONLY_USER,
    utc: bool = False,
) -> pa.Table:
    """The rows that can be read, in the form that `RawRows` describes. The others go to the ledger.

    Args:
        columns: The position of each role's column, unless the header itself names the roles.
        user: Stands in where there is no user column.
        utc: The file's format keeps its times in UTC.
    """
    if columns is None:
        columns = {title: at for at, title in enumerate(table.header) if title in ROLES}
        ledger.show(table, columns)
    text = {"user": values.repeated(user, len(table))}
    for role in ("user", "place", "session", "name", "category"):
        if role in columns:
            tidy = values.categories if role in ("name", "category") else values.ids
            text[role] = tidy(table.column(columns[role]))
    x, y = coordinates(table, columns, options)
    ledger.unnamed_axes = ledger.unnamed_axes or unnamed_axes(table, columns, options)
    if "point" in columns:
        ledger.applied.add("point_order")
    lon = x if options.surface == "earth" else np.full(len(x), np.nan)
    seconds, basis = row_times(_time_parser(table, options, ledger, lambda: (x, y)), columns, lon, utc)

    rounded = np.zeros(len(table), bool)
    for role in columns.keys() & {"user", "place", "time"}:
        rounded |= values.rounded(table.column(columns[role]))
    faults = {
        "a spreadsheet rounded its id or time to six digits": rounded,
        "the time cannot be read": np.isnan(seconds),
        "the time is outside the years 1971 to 2100": (seconds < EARLIEST) | (seconds >= LATEST),
        "no user": values.flags(pc.equal(text["user"], "")),
    }
    if "place" not in columns:  # a row with a place may still get that place's position
        faults[NO_POSITION] = np.isnan(x)
    ledger.unreadable |= faults.keys()
    valid = ledger.valid_rows(table, faults, text["user"] if "user" in columns or user != ONLY_USER else None)

    rows = {role: column.dictionary_encode() for role, column in text.items()}
    if "split" in columns:
        tags = pc.utf8_lower(table.column(columns["split"])).to_pandas()
        rows["split"] = tags.map(SPLIT_WORDS).fillna(NO_SPLIT).to_numpy(np.int8)
    rows |= {"time": np.where(valid, seconds, 0).astype(np.int64), "basis": basis}
    return pa.table(rows | {"x": x, "y": y, "origin": table.origins}).filter(valid)


def named_cells(file: InputFile, clock: Clock) -> dict[int, dict[str, str]]:
    """A list of visits, such as a file of cases, as each line's cells by their simplified headers.

    The user, place and time are found as an import finds them, and come under those three names.
    """
    options, ledger = ImportOptions(tz=clock.timezone), Ledger()
    table = read_tables(file, options, ledger)[0]
    for reason in ledger.counts:
        raise MobilityError(f"A line cannot be read: {reason}{ledger.example(reason)}. Fix or remove it.")
    cells = {simplified(title): table.column(at) for at, title in enumerate(table.header)}
    usual = usual_columns(table.header)
    for role in usual.keys() & {"user", "place"}:
        cells[role] = values.ids(cells.get(role, table.column(usual[role][0])))
    if "user" in cells and ("time" not in cells or "date" in cells) and usual.keys() & {"time", "date"}:
        columns = find_columns(table, options, ledger, {})
        parser = TimeParser(table, options, ledger, lambda: clock.timezone)
        seconds, basis = row_times(parser, columns, np.full(len(table), np.nan))
        written = np.datetime_as_string(seconds.astype("datetime64[s]"))
        cells["time"] = pa.array(np.char.add(written, np.where(basis == TimeBasis.LOCAL, "", "Z")))
    return dict(zip(line_numbers(table.origins).tolist(), pa.table(cells).to_pylist(), strict=True))


def concat_rows(parts: Sequence[pa.Table]) -> pd.DataFrame:
    if sum(map(len, parts)) > MAX_ROWS:
        raise too_many_rows()
    return pa.concat_tables(parts, promote_options="default").to_pandas()


def _time_parser(
    table: TextTable, options: ImportOptions, ledger: Ledger, position: Callable[[], tuple[Floats, Floats]]
) -> TimeParser:
    @cache
    def own_zone() -> str:
        return options.tz or (zones.main_zone(*position()) if options.surface == "earth" else "UTC")

    return TimeParser(table, options, ledger, own_zone)
