"""Any file of rows as a `TextTable`: delimited text, workbooks and JSON here, and the rest in `geodata`."""

import csv
import io
import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from python_calamine import CalamineError, CalamineWorkbook

from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.core.spelling import option
from mobility.datasets.options import FIRST_ROWS, FREE_BYTES
from mobility.datasets.parsing import geodata
from mobility.datasets.parsing.columns import simplified, usual_columns
from mobility.datasets.parsing.files import DAMAGE, InputFile, refusing
from mobility.datasets.parsing.limits import check_workbook
from mobility.datasets.parsing.table import (
    TextTable,
    numbered_header,
)
from mobility.datasets.report import Ledger

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".jsonl", ".ndjson", *_WORKBOOKS, *_PARQUET)

_DELIMITERS = ",;\t|"
# A number or a time, which no title is.
_VALUE = re.compile(r"\s*[-+−]?\d[\d\s.,:/TZ+-]{3,}|.*\d\d:\d\d:\d\d.*")
# SNAP publishes Gowalla and Brightkite so, with no header, and others have followed.
_SNAP_HEADER = ("user", "time", "lat", "lon", "place")
_SNAP_ROW = re.compile(r"\d+\t\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ(\t-?\d+\.\d+){2}\t\w+\s*")


def is_text(file: InputFile) -> bool:
    return file.suffix not in (*_WORKBOOKS, *_PARQUET, ".gpkg", ".shp") and bool(file.first_lines)


def text_header(file: InputFile) -> list[str]:
    """A delimited file's simplified headers, for recognising a layout. Any other file has none."""
    if file.header is None:
        file.header = []
        with suppress(MobilityError):
            if is_text(file) and not file.is_json and not what_else(file):
                file.header = list(map(simplified, find_layout(file).header))
    return file.header


def what_else(file: InputFile) -> str | None:
    """What a file is and what to do with it, if it is plainly no table."""
    start = file.opening
    if file.suffix == ".shp":
        return f"{file.name} is a shapefile. {geodata.for_polygons()} Save points as GeoJSON or a GeoPackage."
    if re.match(r"(?is)<(!doctype html|html|head|body|table|meta|div|script)|<[?!].*<html", start):
        return (
            f"{file.name} is a web page (HTML), and not data. A download that needs a login, or a link to a "
            "page about the file, gives one. Download the file itself."
        )
    if re.match(r"<(\?xml|kml|gpx)", start):
        return f"{file.name} is XML, and only a file that ends in .gpx is read as that. {_save_as_csv()}"
    if start.startswith("version https://git-lfs"):
        return f"{file.name} is a Git LFS pointer, and not the data. Run git lfs pull, or download the file."
    return None


def _save_as_csv() -> str:
    return f"Save it as CSV, or read it with a function of your own: {option('reader')}."


def read_tables(file: InputFile, ledger: Ledger) -> list[TextTable]:
    """A file's table, or those of its sheets or layers that hold the data."""
    if file.suffix in _PARQUET:
        tables = [geodata.read_parquet(file, ledger)]
    elif file.suffix in _WORKBOOKS:
        ledger.applied.add("header_row")
        tables = _sheets(file, ledger)
    elif geodata.is_geodata(file):
        tables = geodata.read_layers(file, ledger)
    elif file.is_json:
        tables = [_records(file, ledger)]
    elif other := what_else(file):
        raise MobilityError(other)
    else:
        ledger.applied.add("header_row")
        tables = [read_delimited(file, find_layout(file, ledger.options.header_row), ledger)]
    return [replace(table, name=file.name) for table in _alike(tables, ledger)]


def _records(file: InputFile, ledger: Ledger) -> TextTable:
    """JSON Lines, or a JSON array of objects, in which an object's number stands for its line."""
    if file.opening.startswith("[") or not re.match(r"\{.*\}\s*$", next(filter(None, file.first_lines))):
        document = file.json()
        records = dict(enumerate(document if isinstance(document, list) else [document], 1))
    else:
        records = {}
        for number, line in enumerate(file.text().decode().split("\n"), 1):
            try:
                records[number] = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError):
                records[number] = line
    objects = {number: it for number, it in records.items() if isinstance(it, dict)}
    header = list(dict.fromkeys(key for each in objects.values() for key in each))
    # One object that holds others is a document of some other kind, and not a row.
    is_wrapped = len(objects) == 1 and any(
        _json_text(it).startswith("[{") for each in objects.values() for it in each.values()
    )
    if not header or is_wrapped or len(header) * len(records) > max(FREE_BYTES, file.size):
        raise MobilityError(
            f"{file.name} is JSON, with the keys {', '.join(header[:5])[:100] or '(none)'}, but is neither "
            f"a list of visits, GeoJSON nor Google's location history. {_save_as_csv()}"
        )
    faulty = np.array([number for number in records if number not in objects], np.int64)
    reason, start = "it is not a JSON object", ledger.origin(file.name)
    ledger.unreadable.add(reason)
    all_of_them = np.ones(len(faulty), bool)
    ledger.set_aside(
        reason, all_of_them, start + faulty, lambda rows: [str(records[it]) for it in faulty[rows]]
    )
    columns = ([_json_text(each.get(key)) for each in objects.values()] for key in header)
    return TextTable.of_columns(header, columns, start + np.array(list(objects))).without_empty_rows()


def _json_text(value: object) -> str:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can hold half of a character
    return "" if value is None else json.dumps(value)


def _sheets(file: InputFile, ledger: Ledger) -> list[TextTable]:
    content, sheets = file.content(), []
    message = "{name} is not a readable workbook ({cause}). Save it again, or export it as CSV."
    with refusing(file.name, message, CalamineError, *DAMAGE, ExpatError, ValueError):
        if zipfile.is_zipfile(io.BytesIO(content)):
            check_workbook(file.name, file.limit, zipfile.ZipFile(io.BytesIO(content)))
        elif other := what_else(file):  # some sites export a web page, and call it .xls
            raise MobilityError(other)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=file.suffix != ".ods")
            if not sheet.height:
                continue
            rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
            if file.suffix != ".ods":
                _fill_merged(rows, sheet.merged_cell_ranges, file, name)
            try:
                titles, top = find_header(rows[:FIRST_ROWS], ledger.options.header_row, file.name)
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
    """Copy each cell that is merged downwards, as a person's or a day's often is, into all its rows."""
    size = 0
    for (top, column), (bottom, _) in ranges:
        if (below := rows[top + 1 : bottom + 1]) and column < len(rows[top]):
            size += len(below) * (len(rows[top][column]) + 8)
            file.limit.count((file.name, sheet, "merged"), size)
            for row in below:
                row[column] = rows[top][column]


def _alike(sheets: list[TextTable], ledger: Ledger) -> list[TextTable]:
    """The sheet or layer that looks most like data, and every other with the same header or roles."""

    def roles(table: TextTable) -> set[str]:
        named = {role for role, title in ledger.options.columns.items() if title in table.header}
        return named | usual_columns(table.header).keys()

    best, alike = max(sheets, key=lambda table: (len(roles(table)), len(table))), []
    for table in sheets:
        if table.header == best.header or (len(roles(best)) > 2 and roles(table) == roles(best)):
            alike.append(table)
        else:
            ledger.note(f"{table.sheet!r} has other columns, and its {len(table):,} rows were not read.")
    return alike


def _cell_text(value: object) -> str:
    """A cell as text. A workbook stores the id 7 as 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


@dataclass(frozen=True)
class Layout:
    header: Sequence[str]
    delimiter: str
    skipped_lines: int = 0  # the header's line, and any above it
    quoted: bool = True


def is_snap(file: InputFile) -> bool:
    return bool(_SNAP_ROW.fullmatch(next(filter(None, file.first_lines), "")))


def find_layout(file: InputFile, header_row: int | None = None) -> Layout:
    """A text file's delimiter and header."""
    if not file.first_lines:
        file.text()  # says why, if it is damaged or is not text
    if is_snap(file) and not header_row:
        return Layout(_SNAP_HEADER, "\t", quoted=False)
    lines = [line[:20_000] for line in file.first_lines]
    delimiter = _delimiter(lines)
    rows = [split_line(line, delimiter) for line in lines]
    header, skipped = find_header(rows, header_row, file.name)
    # R gives the column of row numbers no title.
    below = [row for row in rows[skipped:] if row]
    numbered = all(len(row) == len(header) + 1 and row[0].isdecimal() and row[-1] for row in below)
    if numbered and len(below) > 1:
        header = ["", *header]
    return Layout(header, delimiter, skipped)


def _delimiter(lines: list[str]) -> str:
    """The delimiter that splits most lines into one number of cells. A space is the last resort."""

    def regularity(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(split_line(line.strip(" "), delimiter)) for line in lines)
        return max(((count, width) for width, count in widths.items() if width > 1), default=(0, 0))

    best = max(reversed(_DELIMITERS), key=regularity)  # in a tie, a comma may be a decimal one
    regular, width = regularity(" ")
    filled = sum(bool(line.strip()) for line in lines)
    if regularity(best)[0] < filled - 1 <= regular and width > 2:
        return " "
    return best if regularity(best)[0] else ","


def find_header(rows: Sequence[Sequence[str]], header_row: int | None, file: str) -> tuple[list[str], int]:
    """A table's header, and how many rows lie above its data.

    The data starts where two wide rows in turn hold numbers or times. The header is the widest row of words
    above that, since a title is narrower. If there is none, the columns are numbered.
    """
    filled = {at: [cell for cell in row if cell.strip()] for at, row in enumerate(rows)}
    if not any(filled.values()):
        raise MobilityError(f"{file} is empty, or is not a table. Check that it is the right file.")
    if header_row:
        if not filled.get(header_row - 1):
            raise MobilityError(
                f"Row {header_row} of {file} is empty, or too far down. Check {option('header_row')}."
            )
        return [title.strip() for title in rows[header_row - 1]], header_row

    widest = max(map(len, filled.values()))
    wide = [at for at, cells in filled.items() if len(cells) > 0.55 * widest]
    rows_of_words, data_start = [], wide[0]
    for at, following in zip(wide, [*wide[1:], wide[-1]], strict=True):
        if not _holds_data(filled[at]):
            rows_of_words.append(at)
        elif _holds_data(filled[following]):
            data_start = at
            break
    if header_row == 0 or not rows_of_words:
        return numbered_header(max(map(len, rows[data_start:]))), 0 if header_row == 0 else data_start
    at = max(rows_of_words, key=lambda at: (len(filled[at]), len(usual_columns(filled[at]))))
    return [title.strip() for title in rows[at]], at + 1


def _holds_data(cells: list[str]) -> bool:
    """Whether a row has numbers or times. A header may have a few, such as a year, among usual names."""
    numbers = sum(bool(_VALUE.fullmatch(cell[:200])) for cell in cells)
    return numbers > 0 and len(usual_columns(cells)) <= max(2, 2 * numbers)


def read_delimited(file: InputFile, layout: Layout, ledger: Ledger) -> TextTable:
    text = after_lines(file.text(), layout.skipped_lines)
    if layout.delimiter == " ":  # columns may be lined up with several
        text = re.sub(rb"(?m)^ +|(?<= ) +", b"", text)
    _check_filled(text, layout, file)
    return split(text, layout, line_origins(text, ledger.origin(file.name, layout.skipped_lines + 1)), ledger)


def stream_delimited(file: InputFile, ledger: Ledger, progress: Progress, doing: str) -> Iterator[TextTable]:
    """A large table in parts. No cell may span lines."""
    layout = find_layout(file)
    skipped, origin = layout.skipped_lines, ledger.origin(file.name, layout.skipped_lines + 1)
    for block, done in file.blocks():
        progress(f"{doing} {file.name}", done, file.size)
        text = after_lines(block, skipped)
        _check_filled(text, layout, file)
        origins = line_origins(text, origin)
        yield split(text, layout, origins, ledger)
        skipped, origin = 0, int(origins[-1])


def _check_filled(text: bytes, layout: Layout, file: InputFile) -> None:
    """Refuse a file of mostly empty lines. Each becomes a full row, which takes far more memory than disk."""
    if text.count(b"\n") * max(len(layout.header), 4) > max(FREE_BYTES, 2 * len(text)):
        raise MobilityError(f"{file.name} is mostly empty lines, past the limit. Remove them.")


def line_origins(text: bytes, first: int) -> Ints:
    return first + np.arange(text.count(b"\n") + 1)


def split(text: bytes, layout: Layout, origins: Ints, ledger: Ledger) -> TextTable:
    """Split UTF-8 text, given the origin of each of its lines. Short rows are padded, long ones set aside."""
    width, ragged = len(layout.header), dict[int, list[str]]()
    if not text.strip():
        return TextTable.of_rows(layout.header, [], origins[:0])
    layout = replace(layout, quoted=layout.quoted and b'"' in text)

    def keep_ragged(row: arrow_csv.InvalidRow) -> str:
        ragged[row.number - 1] = split_line(row.text, layout.delimiter, layout.quoted)
        return "skip"

    names = [str(at) for at in range(width)]
    try:
        even = arrow_csv.read_csv(
            pa.BufferReader(text),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if layout.quoted else False,
                newlines_in_values=layout.quoted,
                ignore_empty_lines=False,
                invalid_row_handler=keep_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        raise MobilityError(
            f"The rows after {ledger.where(origins[0])} could not be split into cells ({str(error)[:80]}). "
            "Look for a quotation mark that is never closed."
        ) from error
    cells, long = even.columns, np.zeros(len(even) + len(ragged), bool)
    if ragged:
        long[list(ragged)] = [any(cell.strip() for cell in row[width:]) for row in ragged.values()]
        cells = _with_ragged(cells, ragged, layout)
    lines = np.arange(len(long))
    if layout.quoted:
        lines += _lines_inside_cells(cells, layout, origins, ledger)
    table = TextTable(layout.header, cells, origins[lines])
    ledger.unreadable.add(reason := "more cells than the header has")
    return ledger.without(table, long, reason).without_empty_rows()


def split_line(line: str, delimiter: str, quoted: bool = True) -> list[str]:
    try:
        if quoted:
            return next(csv.reader(io.StringIO(line), delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return line.split(delimiter)


def after_lines(text: bytes, lines: int) -> bytes:
    return b"".join(text.split(b"\n", lines)[lines:])


def _with_ragged(
    even: list[pa.ChunkedArray], ragged: dict[int, list[str]], layout: Layout
) -> list[pa.ChunkedArray]:
    """Put ragged rows back among the others. What overflows a row stays in its last cell."""
    last = len(even) - 1
    rows = [
        [*row[:last], layout.delimiter.join(row[last:]).rstrip(layout.delimiter)] for row in ragged.values()
    ]
    fitted = TextTable.of_rows(layout.header, rows, np.array(list(ragged)))
    others = np.delete(np.arange(len(even[0]) + len(ragged)), fitted.origins)
    order = np.argsort(np.concatenate([others, fitted.origins]), kind="stable")
    return [
        pa.chunked_array(a.chunks + b.chunks).take(order) for a, b in zip(even, fitted.cells, strict=True)
    ]


def _lines_inside_cells(cells: list[pa.ChunkedArray], layout: Layout, origins: Ints, ledger: Ledger) -> Ints:
    """For each row, how many line breaks the rows above it hold inside quotes."""
    breaks, swallowed = np.zeros(len(cells[0]), np.int64), np.zeros(len(cells[0]), bool)
    for column in cells:
        inside = pc.count_substring(column, "\n").to_numpy()
        if inside.any():
            breaks += inside
            delimiters = pc.count_substring(column, layout.delimiter).to_numpy()
            swallowed |= (inside > 0) & (delimiters >= len(cells) - 1)
    above = np.cumsum(breaks) - breaks
    if swallowed.any():
        row = int(swallowed.argmax())
        raise MobilityError(
            f"{ledger.where(origins[row + above[row]])} opens a quotation mark that swallows the rows "
            "after it. Close or remove it."
        )
    return above
