"""The one model of a table. It writes CSV itself, and `figures.tables` writes it as HTML and LaTeX."""

import csv
import io
import math
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

Value = str | int | float | None
WRAPPED_AT = 32  # characters. Longer text is set on several lines
_HEADING_WIDTH = 8
_GAP = 2  # characters between columns

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Column:
    """A column's heading, and how its numbers are written.

    Attributes:
        form: A format such as ".2f", or a function. By default a fraction has three decimals.
        group: A heading that spans neighbouring columns, such as their dataset.
        shown: Whether pages and papers have it. CSV and the terminal have every column.
        names_the_row: It is repeated in each part of a table that is too wide. So is the first column.
    """

    title: str
    form: str | Callable[[float], str] = ""
    group: str = ""
    shown: Literal["always", "unless empty", "never"] = "always"
    names_the_row: bool = False

    def heading_lines(self) -> list[str]:
        return textwrap.wrap(self.title, _HEADING_WIDTH, break_long_words=False)

    def text(self, value: Value) -> str:
        if value is None:
            return "–"
        if isinstance(value, str):
            return value
        if callable(self.form):
            return self.form(value)
        whole = isinstance(value, int) or abs(value) >= 1000
        return format(value, self.form or (",.0f" if whole else ".3f"))


@dataclass(frozen=True)
class Entry:
    """A cell with more to it than its value.

    Attributes:
        place: The best of a column is bold, and the second is underlined.
        mark: A superscript, which the caption explains.
        sd: The standard deviation between repeats.
        hint: What a page says under the pointer.
    """

    value: Value
    place: Literal["", "best", "second"] = ""
    mark: str = ""
    sd: float | None = None
    hint: str = ""
    indented: bool = False

    @property
    def spread(self) -> str:
        return "" if self.sd is None else f"±{self.sd:.3f}".replace("±0.", "±.")


class Table:
    """Rows of cells under columns. A plain heading stands for a `Column`, and a plain value for an `Entry`.

    Args:
        caption: What it holds, for a file that is read apart from the page.
        row_groups: For each row, the heading that it stands under.
    """

    def __init__(
        self,
        columns: Iterable[str | Column],
        rows: Iterable[Iterable[Value | Entry]],
        caption: str = "",
        row_groups: Sequence[str] = (),
    ) -> None:
        self.columns = [each if isinstance(each, Column) else Column(each) for each in columns]
        self.entries = [[cell if isinstance(cell, Entry) else Entry(cell) for cell in row] for row in rows]
        self.caption = caption
        self.row_groups = row_groups or [""] * len(self.entries)

    @property
    def headers(self) -> list[str]:
        return [f"{column.group} {column.title}".strip() for column in self.columns]

    @property
    def rows(self) -> list[tuple[Value, ...]]:
        """The bare values."""
        return [tuple(entry.value for entry in row) for row in self.entries]

    def texts(self) -> list[list[str]]:
        """Each cell as plain text, with its marks."""

        def text(entry: Entry, column: Column) -> str:
            indent = "· " if entry.indented else ""
            place = f" {entry.place}" if entry.place else ""
            return f"{indent}{column.text(entry.value)}{entry.spread}{entry.mark}{place}"

        return [list(map(text, row, self.columns)) for row in self.entries]

    def csv(self) -> bytes:
        """The caption goes in a last column, in the first row."""
        if not self.caption:
            return to_csv(self.headers, self.rows)
        rows = [(*row, "" if number else self.caption) for number, row in enumerate(self.rows)]
        return to_csv([*self.headers, "About"], rows)

    def captioned(self, caption: str) -> "Table":
        return Table(self.columns, self.entries, caption, self.row_groups)

    def holds_text(self, at: int) -> bool:
        """Whether the column at this position has words, which are set to the left."""
        return any(isinstance(row[at].value, str) for row in self.entries)

    def column_groups(self) -> list[tuple[str, int]]:
        """Each heading that spans columns, with how many. It is empty if there are none."""
        groups = [column.group for column in self.columns]
        return [(name, len(list(run))) for name, run in groupby(groups)] if any(groups) else []

    def starts_group(self, row: int) -> bool:
        return self.row_groups[row] != (self.row_groups[row - 1] if row else "")

    def shown_columns(self) -> list[int]:
        """The positions of the columns that a page or a paper has."""
        return [
            at
            for at, column in enumerate(self.columns)
            if column.shown == "always"
            or (column.shown == "unless empty" and any(row[at].value for row in self.entries))
        ]

    def with_columns(self, positions: Sequence[int]) -> "Table":
        rows = [[row[at] for at in positions] for row in self.entries]
        return Table([self.columns[at] for at in positions], rows, self.caption, self.row_groups)

    def parts(self, widest: int) -> list["Table"]:
        """The shown columns, as tables of about `widest` characters that stand one below another.

        The parts are about equally wide, and a group of columns is never divided.
        """
        widths, shown = self._widths(), self.shown_columns()
        repeated = [at for at in shown if at == 0 or self.columns[at].names_the_row]
        others = [at for at in shown if at not in repeated]
        room = max(widest - sum(widths[at] for at in repeated), 1)
        total = sum(widths[at] for at in others)
        share = total / max(math.ceil(total / room), 1)

        parts: list[list[int]] = [[]]
        for _, members in groupby(others, lambda at: self.columns[at].group or at):
            group = list(members)
            used, needed = (sum(widths[at] for at in each) for each in (parts[-1], group))
            if used and (used >= share or used + needed > room):
                parts.append([])
            parts[-1] += group
        return [self.with_columns(repeated + part) for part in parts]

    def _widths(self) -> list[int]:
        """Each column's width, in characters."""
        widths = []
        for at, column in enumerate(self.columns):
            cells = [column.text(row[at].value) + row[at].spread for row in self.entries]
            longest = max(map(len, [*cells, *column.heading_lines()]), default=0)
            widths.append(min(longest, WRAPPED_AT) + _GAP)
        return widths


def to_csv(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that would run as a formula gets a leading apostrophe."""
    written = io.StringIO()
    writer = csv.writer(written)
    writer.writerow(map(_inert, headers))
    writer.writerows(map(_inert, row) for row in rows)
    return written.getvalue().encode("utf-8-sig")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell
