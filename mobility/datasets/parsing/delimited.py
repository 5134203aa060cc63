"""Delimited text, such as CSV: finding its delimiter and header, and splitting it into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.core.spelling import option
from mobility.datasets.options import FREE_BYTES
from mobility.datasets.parsing.columns import usual_columns
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.table import (
    TextTable,
    numbered_header,
)
from mobility.datasets.report import Ledger

_DELIMITERS = ",;\t|"
# A number or a time, which no title is.
_VALUE = re.compile(r"\s*[-+−]?\d[\d\s.,:/TZ+-]{3,}|.*\d\d:\d\d:\d\d.*")
# SNAP publishes Gowalla and Brightkite so, with no header, and others have followed.
_SNAP_HEADER = ("user", "time", "lat", "lon", "place")
_SNAP_ROW = re.compile(r"\d+\t\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ(\t-?\d+\.\d+){2}\t\w+\s*")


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
