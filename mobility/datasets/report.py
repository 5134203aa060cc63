"""What an import kept and what it set aside. It is stored with the dataset."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from mobility.core.wording import counted
from mobility.datasets.folders import REPORT_FILE, SET_ASIDE_FILE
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

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()


def stored_report(name: str) -> ImportReport | None:
    """None where there is none to read. The dataset does not depend on it."""
    path = attachment(name, REPORT_FILE)
    try:
        fields = json.loads(path.read_bytes() if path else b"")
        fields["set_aside"] = tuple(SetAside(**entry) for entry in fields["set_aside"])
        fields["users_lost"] = tuple(LostUsers(**entry) for entry in fields.get("users_lost", ()))
        return ImportReport(**fields)
    except (OSError, ValueError, KeyError, TypeError):
        return None


def set_aside_file(name: str) -> Path | None:
    """A CSV of the rows that were set aside, with their files, lines and reasons."""
    return attachment(name, SET_ASIDE_FILE)
