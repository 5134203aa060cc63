"""Limits on what a file may unpack to, so that a tiny one cannot take all the memory.

A workbook's sheet is loaded as a full rectangle with each cell's text spelt out, and Parquet stores a
repeated value once, so both are measured before they are loaded.
"""

import bz2
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from copy import copy
from typing import IO, Any
from xml.parsers import expat

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mobility.core.errors import MobilityError
from mobility.datasets.options import FREE_BYTES, MAX_FILE_BYTES, MAX_ROWS, MAX_SHEET_CELLS, MAX_UNPACK_RATIO

_CELL = re.compile(rb"""(?:<dimension ref="\w+:|\sr=["'])([A-Z]{1,3})(\d{1,9})["']""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<]{1,200}<(?:\w+:)?v>(\d{1,9})<""")
_Extent = tuple[int, int, int]  # a sheet's columns, rows and bytes of text


class UnpackLimit:
    """What a file on disk may unpack to. An archive's members share it, however they are compressed."""

    def __init__(self, name: str, stored: int) -> None:
        self._name, self._left = name, FREE_BYTES + MAX_UNPACK_RATIO * stored
        self.stored = stored
        self._sizes: dict[object, int] = {}

    def count(self, part: object, size: int) -> None:
        """Note that a part unpacks to at least `size` bytes."""
        more = max(0, size - self._sizes.get(part, 0))
        self._sizes[part] = self._sizes.get(part, 0) + more
        self._left -= more
        if self._left < 0:
            raise MobilityError(
                f"{self._name} unpacks to more than {MAX_UNPACK_RATIO} times its size, the limit. "
                "If it is real data, unpack it or save it as CSV, and import that."
            )

    def hold(self, part: object, size: int) -> None:
        """Count a part that is to be held in memory whole, which has a limit of its own."""
        self.count(part, size)
        if size > MAX_FILE_BYTES:
            raise too_large(self._name)


class LimitedStream(io.RawIOBase):
    """A stream that a library reads as it likes, and that is charged for each read before it is made."""

    def __init__(self, stream: IO[bytes], limit: UnpackLimit) -> None:
        self._stream, self._limit = stream, limit

    def read(self, size: int = -1) -> bytes:
        self._limit.count(self, self.tell() + size)
        return self._stream.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._limit.count(self, offset)
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True


def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    """Open a member of a zip. `zipfile` itself would unpack bzip2 and LZMA with no limit."""
    if entry.compress_type not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        return archive.open(entry)
    raw: Any = copy(entry)
    raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
    del raw.CRC  # it is that of the unpacked bytes, which are checked below
    packed = archive.open(raw).read()
    if entry.compress_type == zipfile.ZIP_BZIP2:
        unpack: Any = bz2.BZ2Decompressor()
    else:  # a zip has a version and the filter's properties, where an .lzma file has those and the size
        unpack = lzma.LZMADecompressor(memlimit=MAX_FILE_BYTES)
        packed = packed[4:9] + b"\xff" * 8 + packed[9:]
    UnpackLimit(entry.filename, entry.compress_size).hold(entry, entry.file_size)
    content = unpack.decompress(packed, entry.file_size)
    if zlib.crc32(content) != entry.CRC:
        raise zipfile.BadZipFile(f"{entry.filename} is not what the archive says it is")
    return io.BytesIO(content)


def too_large(name: str) -> MobilityError:
    return MobilityError(
        f"{name} holds more than {MAX_FILE_BYTES / 2**30:g} GB, the limit for one file. "
        "Split it, or leave out what is not needed."
    )


def too_many_rows() -> MobilityError:
    return MobilityError(f"There are more than {MAX_ROWS:,} rows, the limit for a dataset. Import a part.")


def check_parquet(name: str, limit: UnpackLimit, parquet: pq.ParquetFile, texts: list[str]) -> None:
    """Refuse a file whose columns of text would unpack too far. It is measured a little at a time."""
    if parquet.metadata.num_rows > MAX_ROWS:
        raise too_many_rows()
    groups = [parquet.metadata.row_group(at) for at in range(parquet.num_row_groups)]
    sizes = [group.total_byte_size for group in groups]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    limit.count(name, max(sum(sizes), 8 * values))
    rows = max(2**27 // max([1, *sizes]), limit.stored >> 12, 1)  # no value is longer than its row group
    size = 0
    for batch in parquet.iter_batches(min(rows, 2**16), columns=texts, use_threads=False) if texts else ():
        size += sum(map(_spelt_out, batch.columns))
        limit.hold(name, size)


def _spelt_out(column: pa.Array) -> int:
    """Its bytes, once each category is written where it is used."""
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return column.nbytes
    return pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0


def check_zip(name: str, limit: UnpackLimit, archive: zipfile.ZipFile) -> int:
    """Refuse a zip that a library would unpack whole, if that is too large. Return its unpacked size."""
    size = sum(entry.file_size for entry in archive.infolist())
    if size > MAX_FILE_BYTES:
        raise too_large(name)
    limit.count(name, size)
    return size


def check_workbook(name: str, limit: UnpackLimit, book: zipfile.ZipFile) -> None:
    """Refuse a workbook that would take too much memory, whatever size it claims to have."""
    size = check_zip(name, limit, book)
    shared = [entry for entry in book.infolist() if entry.filename.lower().endswith("sharedstrings.xml")]
    strings = re.split(rb"</(?:\w+:)?si>", open_member(book, shared[0]).read(size)) if shared else []
    lengths = dict(enumerate(map(len, strings)))
    for entry in book.infolist():
        with open_member(book, entry) as xml:
            for columns, rows, text in _ods(xml) if entry.filename == "content.xml" else _xlsx(xml, lengths):
                if columns * rows > MAX_SHEET_CELLS:
                    raise MobilityError(
                        f"A sheet in {name} reaches to {_letters(columns)}{rows}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete its unused rows and columns, or export it as CSV."
                    )
                limit.hold((name, entry.filename), 2 * columns * rows + text)


def _xlsx(xml: IO[bytes], lengths: dict[int, int]) -> Iterator[_Extent]:
    """A sheet's extent so far, after each block of its XML."""
    columns = rows = text = 0
    cut_tag = b""
    while block := xml.read(FREE_BYTES // 4):
        block, cut_tag = cut_tag + block, block[-300:]
        cells = _CELL.findall(block)
        for letters in {column for column, _ in cells}:
            columns = max(columns, sum((it - 64) * 26**power for power, it in enumerate(letters[::-1])))
        rows = max([rows, *map(int, {row for _, row in cells})])
        text += sum(lengths.get(int(number), 0) for number in _SHARED_TEXT.findall(block))
        yield columns, rows, text


def _ods(xml: IO[bytes]) -> Iterator[_Extent]:
    """The same for ODS, which can repeat rows and cells. Empty ones at the end are never loaded."""
    parser, extent = expat.ParserCreate(), (0, 0, 0)
    row = column = 0
    down = across = 1

    def fill(letters: int) -> None:
        nonlocal extent
        columns, rows, text = extent
        extent = max(columns, column), max(rows, row), text + letters * down * across

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, down, across
        if tag == "table:table":
            row = column = 0
        elif tag == "table:table-row":
            down = max(1, int(attributes.get("table:number-rows-repeated", 1)))
            row, column = row + down, 0
        elif tag.endswith("table-cell"):
            across = max(1, int(attributes.get("table:number-columns-repeated", 1)))
            column += across
            if held := [value for name, value in attributes.items() if re.search("value|formula", name)]:
                fill(sum(map(len, held)))
        elif tag == "text:s":
            fill(int(attributes.get("text:c", 1)))

    parser.StartElementHandler = start
    parser.CharacterDataHandler = lambda text: None if text.isspace() else fill(len(text))
    while block := xml.read(2**16):
        parser.Parse(block)
        yield extent


def _letters(column: int) -> str:
    """A column's name in a spreadsheet: 28 is AB."""
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""
