"""What an import tells and asks: its reading of a table, its notes and its questions.

They are plain data, which the command line, Python and the dashboard each put in their own words.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.wording import one_line
from mobility.datasets.options import ROLES

ANY_HEADER = "HEADER"  # in an answer, a column that only the user can name


class Resolution(NamedTuple):
    """One way to read the data, and the options that ask for it. The user has to supply a value of None."""

    case: str  # it follows "If", as in "they are in UTC"
    options: dict[str, Any]

    @property
    def is_complete(self) -> bool:
        return (
            None not in self.options.values() and ANY_HEADER not in self.options.get("columns", {}).values()
        )

    def sentence(self, verb: str = "give") -> str:
        return f"If {self.case}, {verb} {' and '.join(option(*each) for each in self.options.items())}."


def naming(case: str, **columns: str) -> Resolution:
    """An answer that says which column is which."""
    return Resolution(case, {"columns": columns})


def answered(options: Mapping[str, Any], answer: Resolution) -> dict[str, Any]:
    """Some options, with those of an answer added."""
    columns = {**options.get("columns", {}), **answer.options.get("columns", {})}
    return {**options, **answer.options, "columns": columns}


class Note(NamedTuple):
    """Something that an import assumed or did, with the ways to have it do otherwise."""

    text: str
    answers: tuple[Resolution, ...] = ()

    def sentence(self) -> str:
        return " ".join([self.text, *(answer.sentence() for answer in self.answers)])


class ReadRow(NamedTuple):
    """A row as it was written, and what it became. If it was set aside, `place` says why."""

    line: int
    cells: Sequence[str]
    user: str = ""
    time: str = ""
    place: str = ""


@dataclass(frozen=True)
class Reading:
    """How a table was read: the position of the column that has each role, and its first rows."""

    file: str
    header: Sequence[str]
    columns: Mapping[str, int]
    rows: Sequence[ReadRow]

    def roles(self) -> list[str]:
        """The label of each column's role, which is empty if the column is not used."""
        labels = [(at, ROLES.get(role, role.capitalize())) for role, at in self.columns.items()]
        return [", ".join(label for at, label in labels if at == each) for each in range(len(self.header))]

    def column_names(self) -> list[str]:
        return [column_name(self.header, at) for at in range(len(self.header))]

    def columns_sentence(self) -> str:
        """Each column with its role, and those that have none."""
        pairs = list(zip(self.column_names(), self.roles(), strict=True))
        used = "; ".join(f"{title[:40]!r} → {role}" for title, role in pairs if role)
        unused = quoted_list([title for title, role in pairs if not role])
        return f"Columns of {self.file}: {used or 'none is known'}. Not used: {unused or 'none'}."

    def summary(self) -> dict[str, Any]:
        """The reading as one JSON value."""
        roles = {self.column_names()[at]: role for role, at in self.columns.items()}
        columns = {title: roles.get(title) for title in self.column_names()}
        return {"file": self.file, "columns": columns, "rows": [row._asdict() for row in self.rows]}

    def __str__(self) -> str:
        lines = [self.columns_sentence()]
        shown = {at for role, at in self.columns.items() if role not in ("category", "session", "end")}
        rows = []
        for row in self.rows:
            written = " | ".join(one_line(row.cells[at], 28) for at in sorted(shown))
            rows.append([row.line, written, *(one_line(it, 60) for it in (row.user, row.time, row.place))])
        if rows:
            table = pd.DataFrame(rows, columns=["Line", "As written", "→ User", "Local time", "Place"])
            lines.append(table.to_string(index=False))
        return "\n".join(lines)


class Question(MobilityError):
    """The data can be read in more than one way. Import it again with the options of one of the answers.

    Attributes:
        doubt: What was found.
        answers: Each has a `case` in words, and the `options` that say so.
        readings: Each table's header and first rows, and the columns that had been given a role.
    """

    def __init__(self, doubt: str, answers: Sequence[Resolution]) -> None:
        super().__init__(doubt, answers)
        self.doubt, self.answers = doubt, tuple(answers)
        self.readings: tuple[Reading, ...] = ()
        self._message = Note(doubt, self.answers).sentence()

    def __str__(self) -> str:
        return self._message


def quoted_list(header: Sequence[str]) -> str:
    titles = [repr(title[:40]) for title in header if title]
    return ", ".join(titles[:30]) + (", ..." if len(titles) > 30 else "")


def column_name(header: Sequence[str], at: int) -> str:
    """What names a column in an option: its header, or its position if that is empty or occurs twice."""
    return header[at] if header[at] and header.count(header[at]) == 1 else str(at + 1)
