"""The account that an import keeps, so that no row vanishes silently."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Ints

LISTED_PER_REASON = 1_000_000  # every row is counted; this many are also listed
_LINE_BITS = 32


class Ledger:
    """A row is known by its origin: one integer that holds its file's number and its line."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self.offsets: list[tuple[int, int]] = []  # a sample of instants, each with the offset written for it
        self.unnamed_axes = ""  # the headers of coordinates that were taken for degrees, and do not say so
        self._doubtful_users: dict[str, str] = {}
        self._files: dict[str, int] = {}
        self._listed: list[pd.DataFrame] = []

    def origin(self, file: str, line: int = 0) -> int:
        return (self._files.setdefault(file, len(self._files)) << _LINE_BITS) + line

    @staticmethod
    def files(origins: Ints) -> Ints:
        return origins >> _LINE_BITS

    @staticmethod
    def lines(origins: Ints) -> Ints:
        return origins % 2**_LINE_BITS

    def where(self, origin: int) -> str:
        return f"{list(self._files)[int(origin) >> _LINE_BITS]}, line {origin % 2**_LINE_BITS}"

    def note(self, text: str) -> None:
        """Something that the import assumed or did. It is kept and shown with the dataset."""
        if text not in self.notes:
            self.notes.append(text)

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

    def leave_out(self, reason: str, rows: int) -> None:
        """Count rows without listing them: they are valid, and lie outside the part that was asked for."""
        if rows:
            self.counts[reason] += rows

    def may_lose(self, users: Iterable[str], reason: str) -> None:
        """These users have just lost rows. If they end with no visit, the last such reason is why."""
        self._doubtful_users |= dict.fromkeys(users, reason)

    def lost_users(self, kept: Iterable[str]) -> dict[str, list[str]]:
        """The users who were read and have no visit, by reason."""
        lost, present = dict[str, list[str]](), {"", *kept}
        for user, reason in self._doubtful_users.items():
            if user not in present:
                lost.setdefault(reason, []).append(user)
        return lost

    def listing(self) -> pd.DataFrame:
        """The columns file, line, reason and row, in the order of the files."""
        if not self._listed:
            return pd.DataFrame(columns=["file", "line", "reason", "row"])
        rows = pd.concat(self._listed).sort_values("origin", kind="stable", ignore_index=True)
        origins = rows.pop("origin").to_numpy()
        rows.insert(0, "file", np.array(list(self._files), dtype=object)[self.files(origins)])
        rows.insert(1, "line", self.lines(origins))
        return rows
