"""Which row of a table is its header, if any is."""

import re
from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing.columns import guess_columns, simplified

Rows = Sequence[Sequence[str]]
_VALUE = re.compile(r"\s*[-+−]?\d[\d\s.,:/TZ+-]{3,}|.*\d\d:\d\d:\d\d.*")


class HeaderRow(NamedTuple):
    titles: list[str]  # with no header, the columns' positions from 1
    skipped: int  # the rows above the data
    way: int  # of splitting the rows into cells


def find_header(ways: Sequence[Rows], options: ImportOptions, file: str) -> HeaderRow:
    """The header is a row of words about as wide as the rows below it, which a title is not."""
    chosen: Mapping[str, str] = options.get("columns") or {}
    wanted = {simplified(title) for title in map(str, chosen.values()) if not title.isdecimal()} - {""}
    filled = [[[cell for cell in row if cell.strip()] for row in rows] for rows in ways]
    widths = {}
    for way, rows in enumerate(filled):
        for at, cells in enumerate(rows):
            below = [len(row) for row in rows[at + 1 :] if row]
            # A last row has nothing below to bear it out, unless it is all that there is.
            widths[way, at] = min(len(cells), median_low(below or [len(cells) * (not any(rows[:at]))]))
    if not any(widths.values()):
        raise MobilityError(f"{file} is empty, or is not a table. Check that it is the right file.")
    row = options.get("header_row")
    if row:
        if row > len(ways[0]) or not any(rows[row - 1] for rows in filled):
            raise MobilityError(
                f"Row {row} of {file} is empty, or too far down. Check {option('header_row')}."
            )
        way = max(range(len(ways)), key=lambda way: (widths[way, row - 1], len(filled[way][row - 1])))
        return HeaderRow([title.strip() for title in ways[way][row - 1]], row, way)

    widest = max(widths.values())
    wide = sorted((at, way) for (way, at), width in widths.items() if width > 0.55 * widest)
    merits, data = dict[tuple[int, int], tuple[int, int]](), list[tuple[int, int]]()
    for at, way in wide:
        cells = filled[way][at]
        known = len(guess_columns(cells)) + sum(simplified(cell) in wanted for cell in cells)
        numbers = sum(bool(_VALUE.fullmatch(cell[:200])) for cell in cells)
        if (not numbers and (known > 1 or len(data) < 3)) or known > max(2, 2 * numbers):
            if not data:  # words above a wider row of words were a title, whatever they say
                merits = {
                    it: merit for it, merit in merits.items() if merit[1] + (it[1] == way) >= widths[way, at]
                }
            merits[at, way] = known * (known > 1), widths[way, at]
        elif numbers:
            data.append((at, way))
    if merits and row is None:
        at, way = max(merits, key=merits.__getitem__)
        return HeaderRow([title.strip() for title in ways[way][at]], at + 1, way)
    at = (data or wide)[0][0]
    way = max(range(len(ways)), key=lambda way: (widths[way, at], way))  # a comma may be a decimal one
    return HeaderRow(_numbered(max(map(len, ways[way][at:]))), at * (row is None), way)


def _numbered(width: int) -> list[str]:
    return [str(at + 1) for at in range(width)]


def is_missing(header: Sequence[str]) -> bool:
    return list(header) == _numbered(len(header))
