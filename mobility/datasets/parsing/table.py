"""A table as columns of text, each row with its origin; and delimited text split into one."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from mobility.core.arrays import Bools, Ints
from mobility.core.errors import MobilityError
from mobility.datasets.options import FREE_BYTES
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.values import flags


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    cells: Sequence[pa.ChunkedArray]  # text, never null
    origins: Ints
    sheet: str = ""

    @classmethod
    def of_rows(cls, header: Sequence[str], rows: Sequence[Sequence[str]], origins: Ints) -> "TextTable":
        columns = ([row[at] if at < len(row) else "" for row in rows] for at in range(len(header)))
        return cls.of_columns(header, columns, origins)

    @classmethod
    def of_columns(cls, header: Sequence[str], columns: Iterable[list[str]], origins: Ints) -> "TextTable":
        return cls(header, [pa.chunked_array([pa.array(cells, pa.string())]) for cells in columns], origins)

    def __len__(self) -> int:
        return len(self.origins)

    @property
    def column_numbers(self) -> dict[str, int]:
        return {title: at for at, title in enumerate(self.header)}

    def column(self, at: int) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.cells[at])

    def filter(self, kept: Bools) -> "TextTable":
        if kept.all():
            return self
        return replace(self, cells=[cells.filter(kept) for cells in self.cells], origins=self.origins[kept])

    def text_of(self, rows: Ints) -> list[str]:
        return pc.binary_join_element_wise(*(cells.take(rows) for cells in self.cells), ", ").to_pylist()

    def without_empty_rows(self) -> "TextTable":
        empty = np.ones(len(self), bool)
        for at in range(len(self.cells)):
            if empty.any():
                empty &= flags(pc.equal(self.column(at), ""))
        return self.filter(~empty)

    def valid_rows(
        self, faults: dict[str, Bools], ledger: Ledger, users: pa.ChunkedArray | None = None
    ) -> Bools:
        """Set each faulty row aside under the first reason that applies, and mark the others."""
        valid = np.ones(len(self), bool)
        for reason, faulty in faults.items():
            ledger.set_aside(reason, faulty & valid, self.origins, self.text_of)
            if users is not None and faulty.any():
                ledger.may_lose(users.filter(faulty & valid).unique().to_pylist(), reason)
            valid &= ~faulty
        return valid

    def without(self, faulty: Bools, reason: str, ledger: Ledger) -> "TextTable":
        return self.filter(self.valid_rows({reason: faulty}, ledger))


@dataclass(frozen=True)
class Layout:
    header: Sequence[str]
    delimiter: str
    skipped_lines: int = 0  # the header's line, and any above it
    quoted: bool = True


def read_delimited(file: InputFile, layout: Layout, ledger: Ledger) -> TextTable:
    text = _after_lines(file.text(), layout.skipped_lines)
    if layout.delimiter == " ":  # columns may be lined up with several
        text = re.sub(rb"(?m)^ +|(?<= ) +", b"", text)
    _check_filled(text, layout, file)
    return split(text, layout, line_origins(text, ledger.origin(file.name, layout.skipped_lines + 1)), ledger)


def stream_delimited(file: InputFile, layout: Layout, ledger: Ledger) -> Iterator[tuple[TextTable, int]]:
    """A large table in parts, each with the count of stored bytes read. No cell may span lines."""
    skipped, origin = layout.skipped_lines, ledger.origin(file.name, layout.skipped_lines + 1)
    for block, done in file.blocks():
        text = _after_lines(block, skipped)
        _check_filled(text, layout, file)
        origins = line_origins(text, origin)
        yield split(text, layout, origins, ledger), done
        skipped, origin = 0, int(origins[-1])


def _check_filled(text: bytes, layout: Layout, file: InputFile) -> None:
    """Every line becomes a full row, so empty ones take far more memory than disk."""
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
        cells = _merged(cells, ragged, layout)
    lines = np.arange(len(long))
    if layout.quoted:
        lines += _lines_inside_cells(cells, layout, origins, ledger)
    table = TextTable(layout.header, cells, origins[lines])
    return table.without(long, "more cells than the header has", ledger).without_empty_rows()


def split_line(line: str, delimiter: str, quoted: bool = True) -> list[str]:
    try:
        if quoted:
            return next(csv.reader(io.StringIO(line), delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return line.split(delimiter)


def _after_lines(text: bytes, lines: int) -> bytes:
    return b"".join(text.split(b"\n", lines)[lines:])


def _merged(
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
            swallowed |= (inside > 0) & (
                pc.count_substring(column, layout.delimiter).to_numpy() >= len(cells) - 1
            )
    above = np.cumsum(breaks) - breaks
    if swallowed.any():
        row = int(swallowed.argmax())
        raise MobilityError(
            f"{ledger.where(origins[row + above[row]])} opens a quotation mark that swallows the rows "
            "after it. Close or remove it."
        )
    return above
