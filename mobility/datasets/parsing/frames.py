"""A DataFrame is read as the file that it would be saved as, so that it meets every check a file does."""

import io
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.geodata import with_degrees
from mobility.datasets.parsing.unpacking import UnpackLimit
from mobility.datasets.parsing.values import series_text


@dataclass(frozen=True, eq=False)
class InputFrame:
    """A DataFrame that stands where a path can. Unlike the DataFrame itself, it has a truth value."""

    rows: pd.DataFrame
    name: str = "the DataFrame"

    def as_file(self) -> InputFile:
        rows = _located(with_index(self.rows))
        cells = [_text(rows.iloc[:, at]) for at in range(rows.shape[1])]
        arrow_csv.write_csv(pa.table(cells, list(map(str, rows.columns))), written := io.BytesIO())
        content = written.getvalue() or b"\n"
        limit = UnpackLimit(self.name, len(content))
        return InputFile(self.name, len(content), lambda: io.BytesIO(content), limit, "utf-8", named=True)


def with_index(rows: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name, or holds times, is data: trackintel keeps its ids there."""
    if isinstance(rows.index, pd.DatetimeIndex) and rows.index.name is None:
        rows = rows.rename_axis("time")
    named = [name for name in rows.index.names if name is not None and name not in rows]
    return (rows.reset_index(named) if named else rows).reset_index(drop=True)


def _located(rows: pd.DataFrame) -> pd.DataFrame:
    shaped = [title for title, kind in rows.dtypes.items() if kind.name == "geometry"]
    if not shaped:
        return rows
    shapes: Any = rows[getattr(rows, "active_geometry_name", None) or shaped[0]].array
    return with_degrees(pd.DataFrame(rows).drop(columns=shaped), shapes, shapes.crs)


def _text(column: "pd.Series[object]") -> pa.ChunkedArray:
    """One line to a row, so that a line in the report is a row of the frame."""
    return pc.replace_substring_regex(series_text(column), r"[\r\n]+", " ")
