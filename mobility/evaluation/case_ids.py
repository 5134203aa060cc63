"""Ids for cases, made from the user, the time and the visit's turn at that time, and never from the truth."""

import hashlib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.datasets.model import Dataset

_DIGITS = 14  # after a letter, so that no spreadsheet takes it for a number
_ID = re.compile(f"c[0-9a-f]{{{_DIGITS}}}")


def case_ids(dataset: Dataset, rows: Ints) -> list[str]:
    return [f"c{key:0{_DIGITS}x}" for key in _keys(dataset)[rows].tolist()]


def rows_of_cases(dataset: Dataset, ids: Iterable[str]) -> dict[str, int]:
    """The row of each of these that is a case's id."""
    wanted = {int(each[1:], 16): each for each in ids if _ID.fullmatch(each)}
    if not wanted:
        return {}
    keys = _keys(dataset)
    rows = np.flatnonzero(np.isin(keys, np.array(list(wanted), np.uint64)))
    return {wanted[key]: row for key, row in zip(keys[rows].tolist(), rows.tolist(), strict=True)}


def _keys(dataset: Dataset) -> "np.ndarray[tuple[int], np.dtype[np.uint64]]":
    """Ids are kept in users' files, so this must never change."""
    digests = b"".join(hashlib.sha256(user.encode()).digest()[:8] for user in dataset.user_ids)
    turn = pd.Series(dataset.user).groupby([dataset.user, dataset.time], sort=False).cumcount().to_numpy()
    keys = np.frombuffer(digests, "<u8")[dataset.user]
    for column in (dataset.time, turn):  # SplitMix64's mixing
        keys = keys + column.astype(np.uint64)
        keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
        keys ^= keys >> 31
    return keys >> 64 - 4 * _DIGITS
