"""From a table of text to checked rows: who, when and where."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools
from mobility.core.clock import Clock
from mobility.core.errors import MobilityError
from mobility.datasets.model import NO_SPLIT
from mobility.datasets.options import ROLES, ImportOptions
from mobility.datasets.parsing.columns import (
    SPLIT_WORDS,
    choose_columns,
    named_columns,
    simplified,
    usual_columns,
)
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.formats import read_tables
from mobility.datasets.parsing.positions import coordinates, unnamed_axes
from mobility.datasets.parsing.table import (
    TextTable,
    flags,
    is_empty,
    line_numbers,
    matches,
    read_ids,
    read_labels,
)
from mobility.datasets.parsing.time_columns import choose_time, row_times
from mobility.datasets.parsing.times import EARLIEST, LATEST
from mobility.datasets.report import Ledger
from mobility.datasets.zones import TimeBasis

NO_POSITION = "no usable coordinates"
ONLY_USER = "me"


def find_roles(table: TextTable, ledger: Ledger, chosen: Mapping[str, str]) -> None:
    """Fill in `table.roles`, given the headers that were `chosen` for some. It asks where it must."""
    ledger.show(table)  # before they are known, so that a question comes with the first rows
    named = named_columns(table.header, chosen, table.name)
    ledger.applied.add("columns")
    choose_columns(table, named)
    choose_time(table, named, ledger)
    for role, at in named.items():
        if at in table.unused():
            ledger.note(f"The column {table.header[at]!r} was named as {ROLES[role]}, and was not needed.")


def take_roles_from_header(table: TextTable) -> None:
    """Fill in `table.roles` for a fixed layout, whose header we wrote in the roles' own names."""
    table.roles.update({title: at for at, title in enumerate(table.header) if title in ROLES})


def checked_rows(table: TextTable, ledger: Ledger, *, user: str = ONLY_USER, utc: bool = False) -> pa.Table:
    """The rows that can be read, in the form that `RawRows` describes. The others go to the ledger.

    Args:
        table: If its roles have not been found, its header has to name them.
        user: Stands in where there is no user column.
        utc: The file's format keeps its times in UTC.
    """
    if not table.roles:
        take_roles_from_header(table)
    ledger.show(table)
    text = {"user": one_user(user, len(table))}
    for role in filter(table.has, ("user", "place", "session", "name", "category")):
        text[role] = read_labels(table[role]) if role in ("name", "category") else read_ids(table[role])
    x, y = coordinates(table, ledger.options)
    ledger.unnamed_axes = ledger.unnamed_axes or unnamed_axes(table, ledger.options)
    if table.has("point"):
        ledger.applied.add("point_order")
    seconds, basis = row_times(table, ledger, x if ledger.options.surface == "earth" else np.nan, utc)

    faults = {
        "a spreadsheet rounded its id or time to six digits": _rounded(table),
        "the time cannot be read": np.isnan(seconds),
        "the time is outside the years 1971 to 2100": (seconds < EARLIEST) | (seconds >= LATEST),
        "no user": is_empty(text["user"]),
    }
    if not table.has("place"):  # a row with a place may still get that place's position
        faults[NO_POSITION] = np.isnan(x)
    ledger.unreadable |= faults.keys()
    valid = ledger.valid_rows(table, faults, text["user"] if table.has("user") or user != ONLY_USER else None)

    rows = {role: column.dictionary_encode() for role, column in text.items()}
    if table.has("split"):
        tags = pc.utf8_lower(table["split"]).to_pandas()
        rows["split"] = tags.map(SPLIT_WORDS).fillna(NO_SPLIT).to_numpy(np.int8)
    rows |= {"time": np.where(valid, seconds, 0).astype(np.int64), "basis": basis}
    return pa.table(rows | {"x": x, "y": y, "origin": table.origins}).filter(valid)


def one_user(user: str, rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat(user, rows)], pa.string())


def _rounded(table: TextTable) -> Bools:
    """The rows whose id or time a spreadsheet cut to six digits, which merges ids and moves times."""
    rounded = np.zeros(len(table), bool)
    for role in filter(table.has, ("user", "place", "time")):
        if flags(pc.match_substring(table.cells[table.roles[role]], "E+")).any():  # quicker than the pattern
            rounded |= matches(table[role], r"^\d([.,]\d{1,5})?E\+(09|[1-9]\d)$")
    return rounded


def named_cells(file: InputFile, clock: Clock) -> dict[int, dict[str, str]]:
    """A list of visits, such as a file of cases, as each line's cells by their simplified headers.

    The user, place and time are found as an import finds them, and come under those three names.
    """
    ledger = Ledger(ImportOptions(tz=clock.timezone))
    table = read_tables(file, ledger)[0]
    if ledger.counts:
        reason = next(iter(ledger.counts))
        raise MobilityError(f"A line cannot be read: {reason}{ledger.example(reason)}. Fix or remove it.")
    cells = {simplified(title): table.column(at) for at, title in enumerate(table.header)}
    usual = usual_columns(table.header)
    for role in usual.keys() & {"user", "place"}:
        cells[role] = read_ids(cells.get(role, table.column(usual[role][0])))
    if "user" in cells and ("time" not in cells or "date" in cells) and usual.keys() & {"time", "date"}:
        find_roles(table, ledger, {})
        seconds, basis = row_times(table, ledger)
        written = np.datetime_as_string(seconds.astype("datetime64[s]"))
        cells["time"] = pa.array(np.char.add(written, np.where(basis == TimeBasis.LOCAL, "", "Z")))
    return dict(zip(line_numbers(table.origins).tolist(), pa.table(cells).to_pylist(), strict=True))
