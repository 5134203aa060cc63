"""Visits as parallel arrays, and the groupings that make a time-bounded look-up a binary search."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Bools, Floats, Ints, ranges


class Visits(NamedTuple):
    """Some visits as parallel arrays, oldest first.

    Attributes:
        user: A number, whose id `History.user_id` gives.
        place: A number in `Places`.
        previous: The same user's place before this one, or -1.
        time: Seconds since 1970.
        day, weekday, hour: Local. Days count from 1970, Monday is 0, and 19:30 is 19.5.
    """

    user: Ints
    place: Ints
    previous: Ints
    time: Ints
    day: Ints
    weekday: Ints
    hour: Floats

    @property
    def size(self) -> int:
        """How many visits there are."""
        return len(self.time)

    def take(self, rows: slice | Ints | Bools) -> "Visits":
        """Those at some `rows`: a slice, positions or a mask."""
        return Visits._make([column[rows] for column in self])

    def read_only(self) -> "Visits":
        """The same visits, with arrays that refuse to be changed."""
        make_read_only(*self)
        return self


def make_read_only(*arrays: NDArray[Any]) -> None:
    """Protect arrays that many cases share, so that no method can change them."""
    for array in arrays:
        array.flags.writeable = False


def distinct_so_far(numbers: Ints) -> Ints:
    """How many distinct things the first 0, 1, 2... entries have. They are numbered by first appearance."""
    return np.concatenate([[0], np.maximum.accumulate(numbers) + 1])


class Grouping:
    """Rows grouped by a key, so that "a key's rows among the first n" is a slice."""

    def __init__(self, keys: Ints) -> None:
        # With each row packed in beside its key, a plain sort does the work of a much slower stable one.
        self._stride = 1 << len(keys).bit_length()
        self._sorted = keys * self._stride
        self._sorted += np.arange(len(keys))
        self._sorted.sort()
        self.order = self._sorted & (self._stride - 1)

    def span(self, key: int, rows: int) -> slice:
        """Where in `order` the key's rows below `rows` lie."""
        start = key * self._stride
        return slice(*self._sorted.searchsorted((start, start + rows)).tolist())

    def count(self, keys: Ints, rows: int) -> Ints:
        """How many rows below `rows` each key has."""
        return self.stops(keys, rows) - self.stops(keys, 0)

    def stops(self, keys: Ints, rows: int | Ints) -> Ints:
        """Where in `order` each key's rows below `rows` end."""
        return self._sorted.searchsorted(keys * self._stride + rows)

    def latest(self, keys: Ints, rows: int | Ints, count: int | Ints) -> tuple[Ints, Ints, Ints]:
        """Find each key's last `count` rows below `rows`. No key may be negative.

        Returns their positions in `order`, how many each key has among them, and how many it has in all.
        """
        stops = self.stops(keys, rows)
        totals = stops - self._starts.take(keys, mode="clip")
        sizes = np.minimum(totals, count)
        return ranges(stops, sizes), sizes, totals

    @property
    def first_rows(self) -> Ints:
        """Each key's first row, where every key from 0 up has one."""
        return self.order[self._starts[:-1]]

    @cached_property
    def _starts(self) -> Ints:
        return self.stops(np.arange(self._sorted[-1] // self._stride + 2), 0)
