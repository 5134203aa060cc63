"""Whose rows they are, when the files do not say."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple, get_args

import numpy as np
import pyarrow as pa

from mobility.core.spelling import option
from mobility.datasets.options import UserFrom
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.rows import ONLY_USER
from mobility.datasets.parsing.values import repeated
from mobility.datasets.readers.base import ImportInput


class RowsWithoutUser(NamedTuple):
    file: InputFile
    sheet: str
    rows: pa.Table


def with_users(
    parts: Sequence[RowsWithoutUser], source: ImportInput, by_folder: bool = True
) -> list[pa.Table]:
    if not parts:
        return []
    rule = source.options.get("user_from") or _likeliest_rule(parts, by_folder)
    whose = f"all rows are one person's, {ONLY_USER!r}" if rule == "none" else f"each {rule} is one person"
    source.ledger.note(
        f"No user is named, so {whose}." + f" Change that with {option('user_from')}." * (len(parts) > 1)
    )
    users = _users(parts, rule)
    source.ledger.may_lose(users, "no usable row")
    return [
        part.rows.drop_columns("user").append_column(
            "user", repeated(user, len(part.rows)).dictionary_encode()
        )
        for user, part in zip(users, parts, strict=True)
    ]


def other_rules(parts: Sequence[RowsWithoutUser]) -> tuple[UserFrom, ...]:
    """The rules that would make several people of these parts, each another number of them."""
    rules = {len(set(_users(parts, rule))): rule for rule in get_args(UserFrom)[::-1]}
    return tuple(rule for people, rule in rules.items() if people > 1)


def _users(parts: Sequence[RowsWithoutUser], rule: UserFrom) -> list[str]:
    paths = [
        {
            "none": PurePosixPath(),
            "folder": file.path.parent,
            "file": file.path.with_suffix(""),
            "sheet": file.path.with_suffix("") / sheet,
        }[rule]
        for file, sheet, _ in parts
    ]
    short = len({path.name for path in paths}) == len(set(paths))
    return [(path.name if short else str(path)) or ONLY_USER for path in paths]


def _likeliest_rule(parts: Sequence[RowsWithoutUser], by_folder: bool) -> UserFrom:
    """Nobody makes two tracks at once, so files or sheets that overlap in time are different people's."""
    rules = other_rules(parts)
    if by_folder and len({part.file.path.parent for part in parts}) > 1:
        return "folder"
    if "sheet" in rules and _overlap([part for part in parts if part.file is parts[0].file]):
        return "sheet"
    if not _overlap(parts):
        return "none"
    return "folder" if "folder" in rules else "file"


def _overlap(parts: Sequence[RowsWithoutUser]) -> bool:
    times = (part.rows["time"].to_numpy() for part in parts if len(part.rows))
    # The ends are trimmed, since one stray date would stretch a track over all the others.
    return overlap([np.quantile(time, [0.02, 0.98], method="nearest").tolist() for time in times])


def overlap(spans: list[list[int]]) -> bool:
    """Whether many of these periods start before an earlier one has ended."""
    starts, ends = np.reshape(sorted(spans), (-1, 2)).T
    return bool((starts[1:] < np.maximum.accumulate(ends)[:-1]).sum() > len(spans) / 4)
