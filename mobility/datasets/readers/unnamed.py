"""Whose rows they are, when the files do not say."""

from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.spelling import option
from mobility.datasets.options import UserFrom
from mobility.datasets.parsing.files import InputFile
from mobility.datasets.parsing.rows import ONLY_USER
from mobility.datasets.parsing.values import labels, repeated
from mobility.datasets.readers.base import Source

Parts = list[tuple[InputFile, pa.Table]]


def with_users(parts: Parts, source: Source) -> list[pa.Table]:
    if not parts:
        return []
    rule = source.options.get("user_from") or _likeliest_rule(parts)
    whose = f"all rows are one person's, {ONLY_USER!r}" if rule == "none" else f"each {rule} is one person"
    source.ledger.note(
        f"No user is named, so {whose}." + f" Change that with {option('user_from')}." * (len(parts) > 1)
    )
    paths = [file.path.parent if rule == "folder" else file.path.with_suffix("") for file, _ in parts]
    short = len({path.name for path in paths}) == len(set(paths))
    users = [
        ONLY_USER if rule == "none" else (path.name if short else str(path)) or ONLY_USER for path in paths
    ]
    return [
        rows.drop_columns("user").append_column("user", labels(repeated(user, len(rows))))
        for user, (_, rows) in zip(users, parts, strict=True)
    ]


def _likeliest_rule(parts: Parts) -> UserFrom:
    """Nobody makes two tracks at once, so files that overlap in time are different people's."""
    if len({file.path.parent for file, _ in parts}) > 1:
        return "folder"
    spans = sorted(
        (pc.min(rows["time"]).as_py(), pc.max(rows["time"]).as_py()) for _, rows in parts if len(rows)
    )
    overlaps = sum(start < end for (_, end), (start, _) in pairwise(spans))
    return "file" if overlaps > len(spans) / 4 else "none"
