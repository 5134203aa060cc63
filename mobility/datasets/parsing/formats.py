"""Delimited text, workbooks and Parquet, each read as a `Table` under its header."""

import io
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from mobility.core.errors import MobilityError
from mobility.datasets.options import FREE_BYTES, MAX_FILE_BYTES, MAX_ROWS, MAX_SHEET_CELLS
from mobility.datasets.parsing.columns import guess_columns, header_row, simplified
from mobility.datasets.parsing.files import DAMAGE, InputFile
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.packing import too_large
from mobility.datasets.parsing.table import Layout, Table, read_delimited, split_line

_CELL = re.compile(rb'(?:<dimension ref="\w+:| r=")([A-Z]{1,3})(\d{1,9})"')
_SHARED_TEXT = re.compile(rb' t="s"[^<]{1,200}<v>(\d{1,9})<')
_DELIMITERS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", *_WORKBOOKS, *_PARQUET)


def is_text(file: InputFile) -> bool:
    return file.suffix not in (*_WORKBOOKS, *_PARQUET) and bool(file.first_lines)


def find_layout(file: InputFile, chosen: Mapping[str, str] | None = None) -> Layout:
    """The line and the delimiter that together look most like a header."""
    ways = [(at, delimiter) for at in range(len(file.first_lines)) for delimiter in _DELIMITERS]
    rows = [split_line(file.first_lines[at][:20_000], delimiter) for at, delimiter in ways]
    if not any(rows):
        raise MobilityError(f"{file.name} is empty, or is not a table. Check that it is the right file.")
    best = header_row(rows, chosen or {})
    return Layout([title.strip() for title in rows[best]], ways[best][1], ways[best][0] + 1)


def text_header(file: InputFile) -> list[str]:
    """A text file's simplified headers, for recognising a layout."""
    if not is_text(file) or not any(file.first_lines):
        return []
    return [simplified(title) for title in find_layout(file).header]


def read_header(file: InputFile, chosen: Mapping[str, str]) -> Sequence[str]:
    if file.suffix in _PARQUET:
        with _intact(file, "Parquet file"):
            return pq.read_schema(pa.BufferReader(file.content())).names
    if file.suffix in _WORKBOOKS:
        return _workbook(file, chosen, Ledger())[0].header
    return find_layout(file, chosen).header


def read_tables(file: InputFile, chosen: Mapping[str, str], ledger: Ledger) -> list[Table]:
    if file.suffix in _PARQUET:
        return [_parquet(file, ledger)]
    if file.suffix in _WORKBOOKS:
        return _workbook(file, chosen, ledger)
    return [read_delimited(file, find_layout(file, chosen), ledger)]


def _workbook(file: InputFile, chosen: Mapping[str, str], ledger: Ledger) -> list[Table]:
    """The sheet that looks most like data, and every other with the same header."""
    content, sheets = io.BytesIO(file.content()), {}
    with _intact(file, "workbook"):
        if zipfile.is_zipfile(content):
            _check_size(file, zipfile.ZipFile(content))
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.height:
                rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
                top = header_row(rows[:60], chosen)
                origins = ledger.origin(f"{file.name} [{name}]", 1) + np.arange(top + 1, len(rows))
                sheets[name] = Table.of_rows([title.strip() for title in rows[top]], rows[top + 1 :], origins)
    if not sheets:
        raise MobilityError(f"{file.name} has only empty sheets. Check that it is the right file.")
    best = max(sheets.values(), key=lambda table: (len(guess_columns(table.header)), len(table)))
    for name, table in sheets.items():
        if table.header != best.header:
            ledger.note(f"The sheet {name!r} has other columns, and was not read.")
    return [table.without_empty_rows() for table in sheets.values() if table.header == best.header]


def _check_size(file: InputFile, book: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could take all the memory."""
    size = sum(entry.file_size for entry in book.infolist())
    if size > MAX_FILE_BYTES:
        raise too_large(file.name)
    file.packing.count(file.name, size)
    shared = [name for name in book.namelist() if name.lower().endswith("sharedstrings.xml")]
    lengths = dict(enumerate(map(len, book.read(shared[0]).split(b"</si>")))) if shared else {}
    for entry in book.infolist():
        # A small sheet is searched whole. A large one is taken at its word, which is far quicker.
        xml = book.open(entry).read(FREE_BYTES if entry.file_size <= FREE_BYTES else 4096)
        if cells := _CELL.findall(xml):
            letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
            rows = max(map(int, {row for _, row in cells}))
            columns = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
            if columns * rows > MAX_SHEET_CELLS:
                raise MobilityError(
                    f"A sheet in {file.name} reaches to {letters.decode()}{rows}, past the limit of "
                    f"{MAX_SHEET_CELLS:,} cells. Delete its unused rows and columns, or export it as CSV."
                )
            text = sum(lengths.get(int(number), 0) for number in _SHARED_TEXT.findall(xml))
            file.packing.count((file.name, entry.filename), 2 * columns * rows + text)


def _cell_text(value: object) -> str:
    """A workbook stores the id 7 as 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _parquet(file: InputFile, ledger: Ledger) -> Table:
    with _intact(file, "Parquet file"):
        parquet = pq.ParquetFile(pa.BufferReader(file.content()))
        if parquet.metadata.num_rows > MAX_ROWS:
            raise too_many_rows()
        _check_parquet(file, parquet)
        table = parquet.read()
        cells = [column_text(column).fill_null("") for column in table.columns]
    return Table(table.column_names, cells, ledger.origin(file.name, 1) + np.arange(len(table)))


def _check_parquet(file: InputFile, parquet: pq.ParquetFile) -> None:
    """A repeated value is stored once, so a file that could unpack too far is measured a little at a time."""
    about, size = parquet.metadata, 0
    groups = [about.row_group(at).total_byte_size for at in range(about.num_row_groups)]
    values = sum(
        about.row_group(group).column(at).num_values
        for group in range(len(groups))
        for at in range(about.num_columns)
    )
    file.packing.count(file.name, max(sum(groups), 8 * values))
    schema = parquet.schema_arrow
    texts = [field.name for field in schema if not pa.types.is_primitive(field.type)]
    rows = max(2**27 // max([1, *groups]), file.size >> 12, 1)  # no value is longer than its row group
    for batch in parquet.iter_batches(min(rows, 2**16), columns=texts, use_threads=False) if texts else ():
        for column in batch.columns:
            size += (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).nbytes
        file.packing.count(file.name, size)
        if size > MAX_FILE_BYTES:
            raise too_large(file.name)


def column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if pa.types.is_timestamp(kind) and kind.tz:
        return pc.binary_join_element_wise(column.cast(pa.timestamp(kind.unit)).cast(pa.string()), "Z", "")
    if pa.types.is_floating(kind) and pc.all(pc.equal(column, pc.trunc(column))).as_py():
        return column.cast(pa.int64(), safe=False).cast(pa.string())  # ids that a missing value made floats
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):  # GeoParquet
        import shapely

        shapes = shapely.from_wkb(column.to_numpy(), on_invalid="ignore")
        return pa.chunked_array([pa.array(shapely.to_wkt(shapes, rounding_precision=-1), pa.string())])
    if pa.types.is_nested(kind):
        return pa.chunked_array([pa.nulls(len(column), pa.string())])
    return column.cast(pa.string())


def too_many_rows() -> MobilityError:
    return MobilityError(f"There are more than {MAX_ROWS:,} rows, the limit for a dataset. Import a part.")


@contextmanager
def _intact(file: InputFile, kind: str) -> Iterator[None]:
    try:
        yield
    except (CalamineError, *DAMAGE, pa.ArrowException) as error:
        raise MobilityError(
            f"{file.name} is not a readable {kind} ({str(error)[:80]}). Save it again, or export it as CSV."
        ) from error
