"""The account of an import: the ledger that it keeps as it runs, and the report that is stored."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from mobility.core.arrays import Bools, Ints
from mobility.core.spelling import option
from mobility.core.wording import counted, first_few
from mobility.datasets.folders import REPORT_FILE, SET_ASIDE_FILE
from mobility.datasets.options import ImportOptions
from mobility.datasets.parsing.table import LINE_BITS, TextTable, file_numbers, line_numbers
from mobility.datasets.questions import Note, Reading, ReadRow, Resolution
from mobility.datasets.store import attachment

LISTED_PER_REASON = 1_000_000  # every row is counted; this many are also listed
_ROWS_SHOWN = 5
_TABLES_SHOWN = 3
_LINES_NAMED = 5
# These options bear only on some files, so the ledger records whether they did.
_FILE_OPTIONS = {"columns", "header_row", "user_from", "encoding", "point_order", "place_ids"}
_TIME_OPTIONS = {"times", "date_order", "clock", "epoch", "time_unit"}


@dataclass(frozen=True)
class SetAside:
    reason: str
    rows: int
    first_lines: str  # "a.csv, lines 4, 17, ..."; empty for rows outside the part that was asked for


@dataclass(frozen=True)
class LostUsers:
    reason: str
    users: int
    first_ids: str


@dataclass(frozen=True)
class ImportReport:
    reader: str
    rows_kept: int
    set_aside: tuple[SetAside, ...]
    outside: list[list[float]]  # longitude and latitude of a sample of the points that no polygon holds
    users_kept: int = 0
    users_lost: tuple[LostUsers, ...] = ()
    repeats: int = 0  # rows that were kept, though they repeat another's user, time and place
    notes: tuple[Note, ...] = ()  # the dataset's notes, each with the ways to have it otherwise
    needless_options: tuple[str, ...] = ()  # given, but with no bearing on these files

    @property
    def rows_read(self) -> int:
        return self.rows_kept + sum(entry.rows for entry in self.set_aside)

    def sentence(self) -> str:
        aside = self.rows_read - self.rows_kept
        outcome = f"kept {self.rows_kept:,} and set aside {aside:,}" if aside else "kept them all"
        sentence = f"Read {self.rows_read:,} rows as {self.reader}; {outcome}."
        if lost := sum(entry.users for entry in self.users_lost):
            why = "; ".join(f"{entry.reason} ({entry.first_ids})" for entry in self.users_lost)
            users = counted(lost + self.users_kept, "user")
            sentence += f" {lost:,} of {users} {'has' if lost == 1 else 'have'} no visit: {why}."
        return sentence

    def all_notes(self) -> list[Note]:
        """The notes, then the options that had no effect, named as the caller would write them."""
        needless = [Note(f"{option(name)} had no effect on these files.") for name in self.needless_options]
        return [*self.notes, *needless]

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()


def stored_report(name: str) -> ImportReport | None:
    """The report of a stored dataset's import, or None if there is none to read."""
    path = attachment(name, REPORT_FILE)
    try:
        return TypeAdapter(ImportReport).validate_python(json.loads(path.read_bytes())) if path else None
    except (OSError, ValueError):
        return None


def set_aside_file(name: str) -> Path | None:
    """A CSV of the rows that were set aside, with their files, lines and reasons."""
    return attachment(name, SET_ASIDE_FILE)


class Ledger:
    """An import's options, and its record of every row that it sets aside and all that it assumes."""

    def __init__(self, options: ImportOptions) -> None:
        self.options = options
        self.applied: set[str] = set()  # the options that had a bearing on how the files were read
        self.files: dict[str, int] = {}  # each file's or sheet's number
        self.counts: Counter[str] = Counter()  # the rows that were set aside, by reason
        self.unreadable: set[str] = set()  # the reasons that mean that a row could not be read
        self.notes: list[Note] = []
        self.shown: list[tuple[Reading, Ints]] = []  # each with the origins of its rows
        self.offsets: list[tuple[int, int]] = []  # a sample of instants, each with the offset written for it
        self.unnamed_axes = ""  # the headers of coordinates that were taken for degrees, and do not say so
        self.outside: list[list[float]] = []  # this and `repeats` are as in `ImportReport`
        self.repeats = 0
        self._last_loss: dict[str, str] = {}
        self._listed: list[pd.DataFrame] = []

    def origin(self, file: str, line: int = 0) -> int:
        """The one integer that stands for a line of a file."""
        return (self.files.setdefault(file, len(self.files)) << LINE_BITS) + line

    def where(self, origin: int) -> str:
        file, line = divmod(int(origin), 2**LINE_BITS)
        return f"{list(self.files)[file]}, line {line}"

    def note(self, text: str, *answers: Resolution) -> None:
        """Record something that the import assumed or did. It is kept and shown with the dataset."""
        if (note := Note(text, answers)) not in self.notes:
            self.notes.append(note)

    def show(self, table: TextTable) -> None:
        """Keep the first rows of the first table with each header, to show how they were read."""
        is_new = all(list(reading.header) != list(table.header) for reading, _ in self.shown)
        if is_new and len(self.shown) < _TABLES_SHOWN and len(table) and table.cells:
            origins = table.origins[:_ROWS_SHOWN]
            cells = zip(*(column[:_ROWS_SHOWN].to_pylist() for column in table.cells), strict=True)
            rows = [ReadRow(*row) for row in zip(line_numbers(origins).tolist(), cells, strict=True)]
            file = list(self.files)[file_numbers(origins)[0]]
            self.shown.append((Reading(file, table.header, table.roles, rows), origins))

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
        """The table less some rows, which are set aside."""
        return table.filter(self.valid_rows(table, {reason: faulty}))

    def only(self, table: TextTable, wanted: Bools, reason: str) -> TextTable:
        """The part of a table that was asked for. The other rows are counted, and too many to list."""
        self.leave_out(reason, int((~wanted).sum()))
        self.may_lose(table["user"].filter(~wanted).unique().to_pylist(), reason)
        return table.filter(wanted)

    def leave_out(self, reason: str, rows: int) -> None:
        """Count rows that are not used, without listing them."""
        if rows:
            self.counts[reason] += rows

    def may_lose(self, users: Iterable[str], reason: str) -> None:
        """Record that these users have just lost rows. If they end with no visit, the last reason is why."""
        self._last_loss |= dict.fromkeys(users, reason)

    def listing(self) -> pd.DataFrame:
        """The rows set aside, as the columns file, line, reason and row, indexed and sorted by origin."""
        if not self._listed:
            return pd.DataFrame(columns=["file", "line", "reason", "row"])
        rows = pd.concat(self._listed).sort_values("origin", kind="stable").set_index("origin")
        origins = rows.index.to_numpy()
        rows.insert(0, "file", np.array(list(self.files), dtype=object)[file_numbers(origins)])
        rows.insert(1, "line", line_numbers(origins))
        return rows

    def example(self, reason: str) -> str:
        """The first row that was set aside for a reason, as a clause."""
        listing = self.listing()
        for row in listing[listing["reason"] == reason].head(1).itertuples():
            return f", as in {row.file}, line {row.line}: {str(row.row)[:150]!r}"
        return ""

    def report(self, reader: str, rows_kept: int, users: set[str], listing: pd.DataFrame) -> ImportReport:
        """The report of a finished import, whose dataset has these `users`."""
        lost: dict[str, list[str]] = {}
        for user, reason in self._last_loss.items():
            if user and user not in users:
                lost.setdefault(reason, []).append(user[:40])
        needless = self.options.given & (_FILE_OPTIONS | _TIME_OPTIONS) - self.applied
        return ImportReport(
            reader=reader,
            rows_kept=rows_kept,
            set_aside=tuple(
                SetAside(reason, rows, _first_lines(listing[listing["reason"] == reason]))
                for reason, rows in self.counts.most_common()
            ),
            outside=self.outside,
            users_kept=len(users),
            users_lost=tuple(LostUsers(reason, len(ids), first_few(ids, 3)) for reason, ids in lost.items()),
            repeats=self.repeats,
            notes=tuple(self.notes),
            needless_options=tuple(sorted(needless)),
        )


def _first_lines(listed: pd.DataFrame) -> str:
    """Where some rows that were set aside are, as in "a.csv, lines 4, 17, ..."."""
    if listed.empty:
        return ""
    file = listed["file"].iloc[0]
    lines = [str(line) for line in listed["line"][listed["file"] == file].head(_LINES_NAMED)]
    if len(listed) > len(lines):
        lines.append("...")
    return f"{file}, {'line' if len(lines) == 1 else 'lines'} {', '.join(lines)}"
