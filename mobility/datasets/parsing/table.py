"""A table as columns of text, and the ledger in which an import accounts for each of its rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools, Ints
from mobility.datasets.parsing import values
from mobility.datasets.questions import Note, Reading, ReadRow, Resolution, column_name, quoted_list

LISTED_PER_REASON = 1_000_000  # every row is counted; this many are also listed
_LINE_BITS = 32
_ROWS_SHOWN = 5
_TABLES_SHOWN = 3


@dataclass(frozen=True)
class TextTable:
    """A row is known by its origin: one integer that holds its file's number and its line."""

    header: Sequence[str]
    cells: Sequence[pa.ChunkedArray]  # text, never null
    origins: Ints
    name: str = ""  # of its file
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

    def column(self, at: int) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(self.cells[at])

    def column_name(self, at: int) -> str:
        return column_name(self.header, at)

    def described(self) -> str:
        """A sentence that lists the columns."""
        if not is_numbered(self.header):
            return f"The columns are {quoted_list(self.header)}."
        first = [cells[0].as_py() for cells in self.cells] if len(self) else []
        return (
            f"It has no header, so its columns go by position, from 1. The first row is {quoted_list(first)}."
        )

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
                empty &= values.flags(pc.equal(self.column(at), ""))
        return self.filter(~empty)


def numbered_header(width: int) -> list[str]:
    """The header of a table that has none."""
    return [str(at + 1) for at in range(width)]


def is_numbered(header: Sequence[str]) -> bool:
    return list(header) == numbered_header(len(header))


def file_numbers(origins: Ints) -> Ints:
    return origins >> _LINE_BITS


def line_numbers(origins: Ints) -> Ints:
    return origins % 2**_LINE_BITS


class Ledger:
    """The account that an import keeps, so that no row vanishes and no option is ignored without a word."""

    def __init__(self) -> None:
        self.files_named: dict[str, int] = {}  # each file's or sheet's number
        self.counts: Counter[str] = Counter()  # the rows that were set aside, by reason
        self.unreadable: set[str] = set()  # the reasons that mean that a row could not be read
        self.notes: list[Note] = []
        self.applied: set[str] = set()  # the options that had a bearing on how the files were read
        self.offsets: list[tuple[int, int]] = []  # a sample of instants, each with the offset written for it
        self.unnamed_axes = ""  # the headers of coordinates that were taken for degrees, and do not say so
        self._shown: dict[tuple[str, ...], tuple[Reading, Ints]] = {}
        self._last_loss: dict[str, str] = {}
        self._listed: list[pd.DataFrame] = []

    def origin(self, file: str, line: int = 0) -> int:
        return (self.files_named.setdefault(file, len(self.files_named)) << _LINE_BITS) + line

    def where(self, origin: int) -> str:
        return f"{list(self.files_named)[int(origin) >> _LINE_BITS]}, line {origin % 2**_LINE_BITS}"

    def note(self, text: str, *answers: Resolution) -> None:
        """Record something that the import assumed or did. It is kept and shown with the dataset."""
        if (note := Note(text, answers)) not in self.notes:
            self.notes.append(note)

    def show(self, table: TextTable, columns: Mapping[str, int]) -> None:
        """Keep the first rows of the first table with each header, to show how they were read."""
        is_new = tuple(table.header) not in self._shown and len(self._shown) < _TABLES_SHOWN
        if is_new and len(table) and table.cells:
            origins = table.origins[:_ROWS_SHOWN]
            cells = zip(*(column[:_ROWS_SHOWN].to_pylist() for column in table.cells), strict=True)
            rows = [ReadRow(*row) for row in zip(line_numbers(origins).tolist(), cells, strict=True)]
            file = list(self.files_named)[file_numbers(origins)[0]]
            self._shown[tuple(table.header)] = Reading(file, table.header, columns, rows), origins

    def readings(self) -> list[tuple[Reading, Ints]]:
        """What `show` kept, each with the origins of its rows."""
        return list(self._shown.values())

    def set_aside(
        self, reason: str, which: Bools, origins: Ints, describe: Callable[[Ints], Iterable[str]]
    ) -> None:
        """Record the rows marked in `which`. `describe` gives the text of the rows at some positions."""
        rows = np.flatnonzero(which)
        listed = rows[: max(0, LISTED_PER_REASON - self.counts[reason])]
        if len(listed):
            entries = {"origin": origins[listed], "reason": reason, "row": list(describe(listed))}
            self._listed.append(pd.DataFrame(entries))
        self.leave_out(reason, len(rows))

    def valid_rows(
        self, table: TextTable, faults: Mapping[str, Bools], users: pa.ChunkedArray | None = None
    ) -> Bools:
        """Set each faulty row aside under the first reason that applies, and mark the others."""
        valid = np.ones(len(table), bool)
        for reason, faulty in faults.items():
            self.set_aside(reason, faulty & valid, table.origins, table.text_of)
            if users is not None and faulty.any():
                self.may_lose(users.filter(faulty & valid).unique().to_pylist(), reason)
            valid &= ~faulty
        return valid

    def without(self, table: TextTable, faulty: Bools, reason: str) -> TextTable:
        return table.filter(self.valid_rows(table, {reason: faulty}))

    def leave_out(self, reason: str, rows: int) -> None:
        """Count rows without listing them: they are valid, and lie outside the part that was asked for."""
        if rows:
            self.counts[reason] += rows

    def may_lose(self, users: Iterable[str], reason: str) -> None:
        """Record that these users have just lost rows. If they end with no visit, the last reason is why."""
        self._last_loss |= dict.fromkeys(users, reason)

    def lost_users(self, kept: Iterable[str]) -> dict[str, list[str]]:
        """The users who were read and have no visit, by reason."""
        lost, present = dict[str, list[str]](), {"", *kept}
        for user, reason in self._last_loss.items():
            if user not in present:
                lost.setdefault(reason, []).append(user)
        return lost

    def listing(self) -> pd.DataFrame:
        """The rows set aside, as the columns file, line, reason and row, indexed and sorted by origin."""
        if not self._listed:
            return pd.DataFrame(columns=["file", "line", "reason", "row"])
        rows = pd.concat(self._listed).sort_values("origin", kind="stable").set_index("origin")
        origins = rows.index.to_numpy()
        rows.insert(0, "file", np.array(list(self.files_named), dtype=object)[file_numbers(origins)])
        rows.insert(1, "line", line_numbers(origins))
        return rows

    def example(self, reason: str) -> str:
        """The first row that was set aside for a reason, as a clause."""
        listing = self.listing()
        for row in listing[listing["reason"] == reason].head(1).itertuples():
            return f", as in {row.file}, line {row.line}: {str(row.row)[:150]!r}"
        return ""
