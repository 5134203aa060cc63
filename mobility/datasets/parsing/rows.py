"""From a table of text to checked rows: who, when and where."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.datasets.options import MAX_ROWS, ImportOptions, surface_of
from mobility.datasets.parsing import times, values
from mobility.datasets.parsing.formats import too_many_rows
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.positions import coordinates, unnamed_axes
from mobility.datasets.parsing.table import TextTable
from mobility.datasets.parsing.time_columns import row_times

NO_POSITION = "no usable coordinates"
ONLY_USER = "me"


def checked_rows(
    table: TextTable,
    ledger: Ledger,
    columns: Mapping[str, int] | None = None,
    *,
    user: str = ONLY_USER,
    utc: bool = False,
    options: ImportOptions | None = None,
) -> pa.Table:
    """The valid rows, in the form that `RawRows` describes. The others go to the ledger.

    `columns` gives each field's position, unless the header names the fields itself. `user` stands in
    where there is no user column, and `utc` says that the format keeps its times in UTC.
    """
    columns, options = columns or table.column_numbers, options or {}
    text = {
        field: values.ids(table.column(columns[field])) for field in ("user", "place") if field in columns
    }
    if "name" in columns:
        text["name"] = table.column(columns["name"])
    text.setdefault("user", values.repeated(user, len(table)))
    if "category" in columns:
        text["category"] = values.categories(table.column(columns["category"]))
    x, y = coordinates(table, columns, options)
    ledger.unnamed_axes = ledger.unnamed_axes or unnamed_axes(table, columns, options)
    degrees = (x, y) if surface_of(options) == "earth" else (x * np.nan, y * np.nan)
    seconds, basis = row_times(table, columns, degrees, ledger, options, utc)
    exact = (table.column(columns[field]) for field in ("user", "place", "time") if field in columns)
    faults = {
        "a spreadsheet rounded its id or time to six digits": reduce(
            np.logical_or, map(values.rounded, exact), np.zeros(len(table), bool)
        ),
        "the time cannot be read": np.isnan(seconds),
        "the time is outside the years 1971 to 2100": (seconds < times.EARLIEST) | (seconds >= times.LATEST),
        "no user": values.flags(pc.equal(text["user"], "")),
    }
    if "place" not in columns:  # a row with a place may still get that place's position
        faults[NO_POSITION] = np.isnan(x)
    valid = table.valid_rows(faults, ledger, text["user"] if "user" in columns or user != ONLY_USER else None)
    rows = {field: column.dictionary_encode() for field, column in text.items()}
    rows |= {"time": np.where(valid, seconds, 0).astype(np.int64), "basis": basis}
    return pa.table(rows | {"x": x, "y": y, "origin": table.origins}).filter(valid)


def concat_rows(parts: Sequence[pa.Table]) -> pd.DataFrame:
    if sum(map(len, parts)) > MAX_ROWS:
        raise too_many_rows()
    return pa.concat_tables(parts, promote_options="default").to_pandas()
