"""What a reader is given and hands back, and whose rows they are when the files do not say."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from mobility.core.progress import Progress
from mobility.datasets.options import MAX_ROWS, ImportOptions, UserFrom
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.limits import too_many_rows
from mobility.datasets.parsing.rows import ONLY_USER, one_user
from mobility.datasets.questions import Resolution
from mobility.datasets.report import Ledger
from mobility.datasets.tessellation import Tessellation


@dataclass(frozen=True)
class ImportInput:
    files: list[InputFile]  # those to read
    place_files: list[InputFile]  # from the option `places`, and the reader's companions
    ledger: Ledger
    progress: Progress
    recognised: list[InputFile]  # `files`, and those that the option `member` left out

    @property
    def options(self) -> ImportOptions:
        return self.ledger.options

    def each_file(self) -> Iterator[InputFile]:
        """The files to read, with progress reported as each is reached."""
        for done, file in enumerate(self.files):
            self.progress(f"Reading {file.name}", done, len(self.files))
            yield file


@dataclass(frozen=True)
class RawRows:
    """What a reader read. `rows` is `concat_rows(checked_rows(...))`, in the order of the files.

    Its columns are `user`, `time`, `basis` (a `TimeBasis`), `x`, `y` and `origin`, with
    `place`, `name`, `category`, `split` and `session` where the source has them.
    Rows without `place` are GPS fixes.
    """

    rows: pd.DataFrame
    are_visits: bool = False  # rows without `place` that are not to be gathered into slots
    tessellation: Tessellation | None = None  # the publisher's own grid
    pois: pd.DataFrame | None = None  # the place files, if the reader has read them: x, y, category, count
    nominal_dates: bool = False
    cohort: tuple[str, ...] = ()
    # For the question that is asked if people turn out to be merged.
    user_column: str = ""
    spare_columns: tuple[str, ...] = ()
    user_rules: tuple[UserFrom, ...] = ()


def concat_rows(parts: Sequence[pa.Table]) -> pd.DataFrame:
    if sum(map(len, parts)) > MAX_ROWS:
        raise too_many_rows()
    return pa.concat_tables(parts, promote_options="default").to_pandas()


@dataclass(frozen=True)
class Reader:
    """A layout of files: how to recognise it, and how to read it."""

    title: str
    recognises: Callable[[InputFile], bool]
    read: Callable[[ImportInput], RawRows]
    credit: str = ""
    is_companion: Callable[[InputFile], bool] = lambda file: False  # describes places, and holds no visits
    ignores: Callable[[InputFile], bool] = lambda file: False  # belongs to the layout, and is of no use
    beside: str = ""  # a pattern for the companions that are looked for beside a file, from its stem
    one_file_each: bool = False  # the publisher ships several datasets side by side
    has_columns: bool = False  # that the user may have to name


class RowsWithoutUser(NamedTuple):
    file: InputFile
    sheet: str
    rows: pa.Table


def with_users(
    parts: Sequence[RowsWithoutUser], source: ImportInput, by_folder: bool = True
) -> list[pa.Table]:
    """The parts' rows, each with its user: that of its folder, file or sheet, or one for all."""
    if not parts:
        return []
    rule = source.options.user_from or _likeliest_rule(parts, by_folder)
    whose = f"all rows are one person's, {ONLY_USER!r}" if rule == "none" else f"each {rule} is one person"
    others = [it for it in (*other_rules(parts), "none") if len(parts) > 1 and it != rule]
    source.ledger.note(f"No user is named, so {whose}.", *map(one_person_is, others))
    source.ledger.applied.add("user_from")
    users = _users(parts, rule)
    source.ledger.may_lose(users, "no usable row")
    return [
        rows.drop_columns("user").append_column("user", one_user(user, len(rows)).dictionary_encode())
        for user, (_, _, rows) in zip(users, parts, strict=True)
    ]


def one_person_is(rule: str) -> Resolution:
    case = "it is all one person" if rule == "none" else f"each {rule} is one person"
    return Resolution(case, {"user_from": rule})


def other_rules(parts: Sequence[RowsWithoutUser]) -> tuple[UserFrom, ...]:
    """The rules that would make several people of these parts, each another number of them."""
    rules = {len(set(_users(parts, rule))): rule for rule in get_args(UserFrom)[::-1]}
    return tuple(rule for people, rule in rules.items() if people > 1)


def _users(parts: Sequence[RowsWithoutUser], rule: UserFrom) -> list[str]:
    """Each part's user by a rule: the name of its folder, file or sheet, or its path if two share that."""
    if rule == "none":
        return [ONLY_USER] * len(parts)
    if rule == "folder":
        paths = [file.path.parent for file, _, _ in parts]
    else:
        paths = [file.path.with_suffix("") / (sheet if rule == "sheet" else "") for file, sheet, _ in parts]
    short = len({path.name for path in paths}) == len(set(paths))
    return [(path.name if short else str(path)) or ONLY_USER for path in paths]


def _likeliest_rule(parts: Sequence[RowsWithoutUser], by_folder: bool) -> UserFrom:
    """What a person most likely is. Files or sheets that overlap in time are different people's."""
    rules = other_rules(parts)
    if by_folder and len({part.file.path.parent for part in parts}) > 1:
        return "folder"
    if "sheet" in rules and _overlap([part for part in parts if part.file is parts[0].file]):
        return "sheet"
    if not _overlap(parts):
        return "none"
    return "folder" if "folder" in rules else "file"


def _overlap(parts: Sequence[RowsWithoutUser]) -> bool:
    """Whether many of the parts start before an earlier one has ended."""
    times = (part.rows["time"].to_numpy() for part in parts if len(part.rows))
    # The ends are trimmed, since one stray date would stretch a track over all the others.
    spans = [np.quantile(time, [0.02, 0.98], method="nearest").tolist() for time in times]
    starts, ends = np.reshape(sorted(spans), (-1, 2)).T
    return bool((starts[1:] < np.maximum.accumulate(ends)[:-1]).sum() > len(spans) / 4)
