"""A table of the user's own, such as weather or reviews, of which a case sees only what was known by then."""

import io
import sys
from pathlib import Path
from typing import Any, ClassVar
from weakref import WeakSet

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.history import History
from mobility.history.case import Case

READING_A_TABLE = "mobility.table"  # a `sys.audit` event, by which a worker knows that a file is such a table


class TimedTable:
    """Rows that each became known at some time. A case gets only the earlier ones, and the audit checks that.

    Args:
        rows: A DataFrame, or the path of a CSV or Parquet file.
        known: The column with the time at which each row became known, in ISO 8601 or seconds since 1970.
            A time with no offset is local to the dataset. Dates alone count from the end of each day.
    """

    _alive: ClassVar["WeakSet[TimedTable]"] = WeakSet()  # so that the audit finds them wherever they are kept

    def __init__(self, rows: pd.DataFrame | Path | str, known: str) -> None:
        self._rows = rows if isinstance(rows, pd.DataFrame) else _read(Path(rows))
        self._original: pd.DataFrame | None = None
        if known not in self._rows:
            raise MobilityError(
                f"The table has no column {known!r}. It has: {', '.join(map(str, self._rows))}."
            )
        self._known, self._times = _times(self._rows[known]), dict[str, Ints]()
        self._alive.add(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._alive.add(self)

    def before(self, case: Case | History) -> pd.DataFrame:
        """A copy of the rows that were known strictly before a `case`, or the end of a fit's history."""
        history = case.history if isinstance(case, Case) else case
        return self._rows[self._seconds(history.clock.timezone) < history.time].copy()

    def _seconds(self, timezone: str) -> Ints:
        """When each row became known, in seconds since 1970."""
        if timezone not in self._times:
            known = self._known
            if known.dt.tz is None:  # where the clocks change, the later reading is the safe one
                known = known.dt.tz_localize(timezone, ambiguous=False, nonexistent="shift_forward")
            seconds = (known - pd.Timestamp(0, tz="UTC")) // pd.Timedelta(seconds=1)
            self._times[timezone] = seconds.to_numpy()
        return self._times[timezone]

    @classmethod
    def shuffle_futures(cls, time: int, timezone: str) -> None:
        """For the audit, replace every table's rows from `time` on with random ones, in place."""
        for table in cls._alive:
            if table._original is None:
                table._original = table._rows.copy()
            later = table._seconds(timezone) >= time
            source = np.arange(len(later))
            source[later] = np.random.default_rng(0).integers(len(later), size=later.sum())
            for column in table._original:
                table._rows[column] = table._original[column].array[source]


def _read(path: Path) -> pd.DataFrame:
    sys.audit(READING_A_TABLE, str(path))
    try:
        content = io.BytesIO(path.read_bytes())
        return pd.read_parquet(content) if path.suffix == ".parquet" else pd.read_csv(content)
    except (OSError, ValueError) as error:
        raise MobilityError(f"Could not read the table {path}: {error}") from error


def _times(column: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
    """Parse the column that says when each row became known. Times with no offset stay naive."""
    how = f"The column {column.name!r} must say when each row became known, in ISO 8601 or seconds since 1970"
    if column.isna().any():
        raise MobilityError(f"{how}. It is empty in {column.isna().sum():,} rows.")
    if pd.api.types.is_numeric_dtype(column):
        if not column.between(10**8, 10**10).all():  # a year, a date as digits, or milliseconds
            raise MobilityError(f"{how}, and not as {column.iloc[0]}.")
        return pd.to_datetime(column, unit="s", utc=True)
    text = column.astype(str)
    has_offset = text.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|[+-]\d\d(?::?\d\d)?)$")
    if has_offset.any() != has_offset.all() and len(text):
        raise MobilityError(f"{how}. Give an offset in every row, or in none.")
    try:
        times = pd.to_datetime(text, format="ISO8601", utc=bool(has_offset.any()))
    except ValueError:
        raise MobilityError(f"{how}, and not as {text.iloc[0]!r}.") from None
    are_dates = not has_offset.any() and not text.str.contains(":").any()
    return times + pd.Timedelta(days=1) if are_dates else times
