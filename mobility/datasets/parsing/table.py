"""A table as columns of text, and what can be read from such a column."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools, Floats, Ints
from mobility.datasets.questions import column_name, quoted_list

Roles = dict[str, int]  # the position of the column that has each role
LINE_BITS = 32  # of an origin; those above them hold the file's number

_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Rewrites, in order: a typeset minus, a decimal comma, marks and spaces, and points of the compass.
_SPELLINGS = (
    (r"[−\p{Pd}]", "-"),
    (",", "."),
    (r"^'|\s", ""),
    (r"°([NnEeSsWw]?)$", r"\1"),
    (r"^[NnEe]([\d.]+)$|^([\d.]+)[NnEe]$", r"\1\2"),
    (r"^[SsWw]([\d.]+)$|^([\d.]+)[SsWw]$", r"-\1\2"),
)
# Gowalla writes a category as [{'url': '/categories/1', 'name': 'Coffee Shop'}].
_LISTED_CATEGORY = r"""^\[\{.*?['"]name['"]: *u?(?:'([^']*)'|"([^"]*)").*$|^\[\]$"""


@dataclass(frozen=True)
class TextTable:
    """The cells of a file, sheet or layer, whatever its format.

    A row is known by its origin: one integer that holds its file's number and its line.
    """

    header: Sequence[str]
    cells: Sequence[pa.ChunkedArray]  # text as written, never null
    origins: Ints
    name: str = ""  # of its file
    sheet: str = ""
    roles: Roles = field(default_factory=dict)  # filled in as they are found

    @classmethod
    def of_rows(cls, header: Sequence[str], rows: Sequence[Sequence[str]], origins: Ints) -> "TextTable":
        columns = ([row[at] if at < len(row) else "" for row in rows] for at in range(len(header)))
        return cls.of_columns(header, columns, origins)

    @classmethod
    def of_columns(cls, header: Sequence[str], columns: Iterable[list[str]], origins: Ints) -> "TextTable":
        return cls(header, [pa.chunked_array([pa.array(cells, pa.string())]) for cells in columns], origins)

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, role: str) -> pa.ChunkedArray:
        """The trimmed cells of the column that has a role."""
        return self.column(self.roles[role])

    def column(self, at: int) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.cells[at])

    def title(self, role: str) -> str:
        return self.header[self.roles[role]]

    def has(self, *roles: str) -> bool:
        return all(role in self.roles for role in roles)

    def unused(self) -> list[int]:
        """The columns that have no role."""
        return [at for at in range(len(self.header)) if at not in self.roles.values()]

    def column_name(self, at: int) -> str:
        return column_name(self.header, at)

    def described(self) -> str:
        """A sentence that lists the columns."""
        if list(self.header) != numbered_header(len(self.header)):
            return f"The columns are {quoted_list(self.header)}."
        first = quoted_list([cells[0].as_py() for cells in self.cells] if len(self) else [])
        return f"It has no header, so its columns go by position, from 1. The first row is {first}."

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
                empty &= is_empty(self.column(at))
        return self.filter(~empty)


def numbered_header(width: int) -> list[str]:
    """The header of a table that has none."""
    return [str(at + 1) for at in range(width)]


def file_numbers(origins: Ints) -> Ints:
    return origins >> LINE_BITS


def line_numbers(origins: Ints) -> Ints:
    return origins % 2**LINE_BITS


def flags(values: pa.ChunkedArray) -> Bools:
    return np.asarray(values.fill_null(False), dtype=bool)


def is_empty(text: pa.ChunkedArray) -> Bools:
    return flags(pc.equal(text, ""))


def matches(text: pa.ChunkedArray, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(text, pattern))


def count_distinct(text: pa.ChunkedArray) -> int:
    return pc.count_distinct(text).as_py()


def sample_of(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Up to a thousand of the cells that are filled, from all through a column."""
    spread = text[:: len(text) // 1000 + 1]
    filled = spread.filter(pc.not_equal(spread, ""))
    return filled if len(filled) else text.filter(pc.not_equal(text, ""))[:1000]


def mostly(text: pa.ChunkedArray, pattern: str, share: float = 0.5) -> bool:
    """Whether more than a share of a column's filled cells match, judging by a sample."""
    filled = sample_of(text)
    return bool(matches(filled, pattern).sum() > share * len(filled))


def sometimes(text: pa.ChunkedArray, pattern: str) -> bool:
    """Whether any cell in a sample of a column matches."""
    return mostly(text, pattern, share=0)


def read_numbers(text: pa.ChunkedArray) -> Floats:
    """A column as numbers, with NaN where the text is none."""
    try:
        return text.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        text = pc.utf8_normalize(text, "NFKC")
        for pattern, plain in _SPELLINGS:
            text = pc.replace_substring_regex(text, pattern, plain)
        return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, "nan").cast(pa.float64()).to_numpy()


def read_ids(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Ids as written, except that 5.0 is 5, as pandas writes it in a column with a gap, unless 5.1 occurs."""
    if not pc.any(pc.ends_with(text, ".0")).as_py() or matches(text, r"^\d+\.\d*[1-9]").any():
        return text
    return pc.replace_substring_regex(text, r"^(-?(?:0|[1-9]\d*))\.0$", r"\1")


def read_labels(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of names or categories."""
    return pc.replace_substring_regex(text, _LISTED_CATEGORY, r"\1\2")
