"""What a workbook would take in memory, measured before it is loaded.

A sheet is loaded as a full rectangle with each cell's text spelt out, whatever size it claims to have.
"""

import re
import zipfile
from collections.abc import Iterator
from typing import IO, NamedTuple
from xml.parsers import expat

from mobility.core.errors import MobilityError
from mobility.datasets.options import FREE_BYTES, MAX_FILE_BYTES, MAX_SHEET_CELLS
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.unpacking import open_member, too_large

_CELL = re.compile(rb"""(?:<dimension ref="\w+:|\sr=["'])([A-Z]{1,3})(\d{1,9})["']""")
_SHARED_TEXT = re.compile(rb"""\st=["']s["'][^<]{1,200}<(?:\w+:)?v>(\d{1,9})<""")


class _Extent(NamedTuple):
    columns: int
    rows: int
    text: int


def check_size(file: InputFile, book: zipfile.ZipFile) -> None:
    size = sum(entry.file_size for entry in book.infolist())
    if size > MAX_FILE_BYTES:
        raise too_large(file.name)
    file.limit.count(file.name, size)
    shared = [entry for entry in book.infolist() if entry.filename.lower().endswith("sharedstrings.xml")]
    strings = re.split(rb"</(?:\w+:)?si>", open_member(book, shared[0]).read(size)) if shared else []
    lengths = dict(enumerate(map(len, strings)))
    for entry in book.infolist():
        with open_member(book, entry) as xml:
            for columns, rows, text in _ods(xml) if entry.filename == "content.xml" else _xlsx(xml, lengths):
                if columns * rows > MAX_SHEET_CELLS:
                    raise MobilityError(
                        f"A sheet in {file.name} reaches to {_letters(columns)}{rows}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete its unused rows and columns, or export it as CSV."
                    )
                file.limit.count((file.name, entry.filename), 2 * columns * rows + text)
                if text > MAX_FILE_BYTES:
                    raise too_large(file.name)


def _xlsx(xml: IO[bytes], lengths: dict[int, int]) -> Iterator[_Extent]:
    """The extent so far, after each block."""
    columns = rows = text = 0
    cut_tag = b""
    while block := xml.read(FREE_BYTES // 4):
        block, cut_tag = cut_tag + block, block[-300:]
        cells = _CELL.findall(block)
        for letters in {column for column, _ in cells}:
            columns = max(columns, sum((it - 64) * 26**power for power, it in enumerate(letters[::-1])))
        rows = max([rows, *map(int, {row for _, row in cells})])
        text += sum(lengths.get(int(number), 0) for number in _SHARED_TEXT.findall(block))
        yield _Extent(columns, rows, text)


def _ods(xml: IO[bytes]) -> Iterator[_Extent]:
    """Rows and cells can be repeated. Empty ones at the end, which every file has, are not loaded."""
    parser, extent = expat.ParserCreate(), _Extent(0, 0, 0)
    row = column = 0
    down = across = 1

    def fill(letters: int) -> None:
        nonlocal extent
        text = extent.text + letters * down * across
        extent = _Extent(max(extent.columns, column), max(extent.rows, row), text)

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
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""
