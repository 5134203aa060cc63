"""What an import kept and what it set aside. It is stored with the dataset."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mobility.core.spelling import option
from mobility.core.wording import counted
from mobility.datasets.folders import REPORT_FILE, SET_ASIDE_FILE
from mobility.datasets.questions import Note, Resolution
from mobility.datasets.store import attachment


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
        fields = json.loads(path.read_bytes() if path else b"")
        fields["set_aside"] = tuple(SetAside(**entry) for entry in fields["set_aside"])
        fields["users_lost"] = tuple(LostUsers(**entry) for entry in fields.get("users_lost", ()))
        notes = fields.get("notes", ())
        fields["notes"] = tuple(Note(text, tuple(Resolution(*it) for it in ways)) for text, ways in notes)
        fields["needless_options"] = tuple(fields.get("needless_options", ()))
        return ImportReport(**fields)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def set_aside_file(name: str) -> Path | None:
    """A CSV of the rows that were set aside, with their files, lines and reasons."""
    return attachment(name, SET_ASIDE_FILE)
