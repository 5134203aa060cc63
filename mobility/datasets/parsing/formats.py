"""Delimited text, workbooks and Parquet, each read as a `TextTable` under its header."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from mobility.core.errors import MobilityError
from mobility.datasets.options import (
    FIRST_ROWS,
    MAX_FILE_BYTES,
    MAX_ROWS,
    ImportOptions,
)
from mobility.datasets.parsing import geodata
from mobility.datasets.parsing.columns import choose_columns, simplified
from mobility.datasets.parsing.documents import what_else
from mobility.datasets.parsing.files import DAMAGE, InputFile
from mobility.datasets.parsing.headers import find_header, is_missing
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.table import Layout, TextTable, read_delimited, split_line
from mobility.datasets.parsing.unpacking import too_large
from mobility.datasets.parsing.values import column_text
from mobility.datasets.parsing.workbooks import check_size

_DELIMITERS = ",;\t|"
# SNAP publishes Gowalla and Brightkite so, with no header, and others have followed.
SNAP_HEADER = ("user", "time", "lat", "lon", "place")
_SNAP_ROW = re.compile(r"\d+\t\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ(\t-?\d+\.\d+){2}\t\w+\s*")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *_WORKBOOKS, *_PARQUET)


def is_text(file: InputFile) -> bool:
    return file.suffix not in (*_WORKBOOKS, *_PARQUET, ".gpkg", ".shp") and bool(file.first_lines)


def is_snap(file: InputFile) -> bool:
    return is_text(file) and bool(_SNAP_ROW.fullmatch(next(filter(None, file.first_lines), "")))


def find_layout(file: InputFile, options: ImportOptions | None = None) -> Layout:
    """The line and the delimiter that together look most like a header."""
    if other := what_else(file):
        raise MobilityError(other)
    if not file.first_lines:
        file.text()  # says why, if it is damaged or is not text
    options = options or {}
    if is_snap(file) and not options.get("header_row"):
        return Layout(SNAP_HEADER, "\t", quoted=False)
    delimiters = _delimiters(file.first_lines)
    ways = [[split_line(line[:20_000], delimiter) for line in file.first_lines] for delimiter in delimiters]
    header = find_header(ways, options, file.name)
    titles, below = header.titles, [row for row in ways[header.way][header.skipped :] if row]
    # R gives the column of row numbers no title.
    numbered = all(len(row) == len(titles) + 1 and row[0].isdecimal() and row[-1].strip() for row in below)
    if numbered and len({row[0] for row in below}) == len(below) > 1:
        titles = ["", *titles]
    return Layout(titles, delimiters[header.way], header.skipped)


def _delimiters(lines: list[str]) -> list[str]:
    """A space counts only where nothing else is in every row. Prose does not have as many in each."""
    rows = [line[:20_000].strip() for line in lines[1:] if line.strip()]
    if not any(all(it in row for row in rows) for it in _DELIMITERS):
        widths = {len(split_line(row, " ")) for row in rows}
        if len(widths) == 1 and min(widths) > 2:
            return [" "]
    return [it for it in _DELIMITERS if any(it in line for line in lines)] or [","]


def text_header(file: InputFile) -> list[str]:
    """A text file's simplified headers, for recognising a layout."""
    if "header" not in file.found:
        try:
            file.found["header"] = list(map(simplified, find_layout(file).header)) if is_text(file) else []
        except MobilityError:
            file.found["header"] = []
    return file.found["header"]


def first_rows(file: InputFile, options: ImportOptions) -> tuple[Sequence[str], dict[int, Sequence[str]]]:
    """A table's header, and its first rows by number. In text, those above the header are among them."""
    if is_text(file) and not geodata.is_geodata(file):
        layout = find_layout(file, options)
        lines = enumerate(file.first_lines, 1)
        return layout.header, {at: split_line(line[:20_000], layout.delimiter) for at, line in lines}
    table = read_tables(file, options, Ledger())[0]
    rows = zip(*(cells[:FIRST_ROWS].to_pylist() for cells in table.cells), strict=True)
    return table.header, dict(zip(Ledger.lines(table.origins[:FIRST_ROWS]).tolist(), rows, strict=True))


def read_tables(file: InputFile, options: ImportOptions, ledger: Ledger) -> list[TextTable]:
    if file.suffix in _PARQUET:
        return [_parquet(file, ledger)]
    if file.suffix in _WORKBOOKS:
        return _alike(_sheets(file, options, ledger), options, ledger)
    if geodata.is_geodata(file):
        return _alike(geodata.read_layers(file, ledger), options, ledger)
    return [read_delimited(file, find_layout(file, options), ledger)]


def _sheets(file: InputFile, options: ImportOptions, ledger: Ledger) -> list[TextTable]:
    content, sheets = io.BytesIO(file.content()), []
    with _intact(file, "workbook"):
        if zipfile.is_zipfile(content):
            check_size(file, zipfile.ZipFile(content))
        elif other := what_else(file):  # some sites export a web page, and call it .xls
            raise MobilityError(other)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=file.suffix != ".ods")
            if sheet.height:
                rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                if file.suffix != ".ods":
                    _fill_merged(rows, sheet.merged_cell_ranges, file, name)
                try:
                    titles, top, _ = find_header([rows[:FIRST_ROWS]], options, file.name)
                except MobilityError:
                    if len(book.sheet_names) == 1:
                        raise
                    titles, top = [""], 0  # such as a sheet of notes, too short for `header_row`
                origins = ledger.origin(f"{file.name} [{name}]", 1) + np.arange(top, len(rows))
                sheets.append(replace(TextTable.of_rows(titles, rows[top:], origins), sheet=name))
    if not sheets:
        raise MobilityError(f"{file.name} has only empty sheets. Check that it is the right file.")
    return [sheet.without_empty_rows() for sheet in sheets]


def _fill_merged(rows: list[list[str]], ranges: list[Any], file: InputFile, sheet: str) -> None:
    """A cell that is merged downwards, as a person's or a day's often is, counts in each of its rows."""
    size = 0
    for (top, column), (bottom, _) in ranges:
        if (below := rows[top + 1 : bottom + 1]) and column < len(rows[top]):
            size += len(below) * (len(rows[top][column]) + 8)
            file.limit.count((file.name, sheet, "merged"), size)
            for row in below:
                row[column] = rows[top][column]


def _alike(sheets: list[TextTable], options: ImportOptions, ledger: Ledger) -> list[TextTable]:
    """The sheet or layer that looks most like data, and every other with the same header or fields."""

    def fields(table: TextTable) -> set[str]:
        try:
            return set(choose_columns(table.header, options.get("columns") or {}, ""))
        except MobilityError:
            return set()

    best, alike = max(sheets, key=lambda table: (len(fields(table)), len(table))), []
    for table in sheets:
        same_fields = len(fields(best)) > 2 and fields(table) == fields(best) and not is_missing(best.header)
        if table.header == best.header or same_fields:
            alike.append(table)
        else:
            ledger.note(f"{table.sheet!r} has other columns, and its {len(table):,} rows were not read.")
    return alike


def _cell_text(value: object) -> str:
    """A workbook stores the id 7 as 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _parquet(file: InputFile, ledger: Ledger) -> TextTable:
    with _intact(file, "Parquet file"):
        parquet = pq.ParquetFile(pa.BufferReader(file.content()))
        if parquet.metadata.num_rows > MAX_ROWS:
            raise too_many_rows()
        # Of nested columns only a point's numbers are of use, and the others can be of any size.
        wanted = [it for it in parquet.schema_arrow if not pa.types.is_nested(it.type) or _is_point(it.type)]
        _check_parquet(file, parquet, [it.name for it in wanted if not pa.types.is_primitive(it.type)])
        table = geodata.located(parquet.read([it.name for it in wanted]), file)
        cells = [column_text(column).fill_null("") for column in table.columns]
    origins = ledger.origin(file.name, 1) + np.arange(len(table))
    return TextTable(table.column_names, cells, origins)


def _is_point(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and all(pa.types.is_floating(part.type) for part in kind)


def _spelt_out(column: pa.Array) -> int:
    """Its bytes, once each category is written where it is used."""
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return column.nbytes
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0


def _check_parquet(file: InputFile, parquet: pq.ParquetFile, texts: list[str]) -> None:
    """A repeated value is stored once, so a file that could unpack too far is measured a little at a time."""
    about, size = parquet.metadata, 0
    groups = [about.row_group(at).total_byte_size for at in range(about.num_row_groups)]
    values = sum(
        about.row_group(group).column(at).num_values
        for group in range(len(groups))
        for at in range(about.num_columns)
    )
    file.limit.count(file.name, max(sum(groups), 8 * values))
    rows = max(2**27 // max([1, *groups]), file.size >> 12, 1)  # no value is longer than its row group
    for batch in parquet.iter_batches(min(rows, 2**16), columns=texts, use_threads=False) if texts else ():
        size += sum(map(_spelt_out, batch.columns))
        file.limit.count(file.name, size)
        if size > MAX_FILE_BYTES:
            raise too_large(file.name)


def too_many_rows() -> MobilityError:
    return MobilityError(f"There are more than {MAX_ROWS:,} rows, the limit for a dataset. Import a part.")


@contextmanager
def _intact(file: InputFile, kind: str) -> Iterator[None]:
    try:
        yield
    except (CalamineError, *DAMAGE, pa.ArrowException, ExpatError, ValueError) as error:
        raise MobilityError(
            f"{file.name} is not a readable {kind} ({str(error)[:80]}). Save it again, or export it as CSV."
        ) from error
