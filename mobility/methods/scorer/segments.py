"""Arrays in which the values of many cases lie end to end, so that one NumPy call serves them all."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Ints, ranges

Float32Array = NDArray[np.float32]

# Sorting numbers that are packed with their case and position beats an argsort several times over.
_POSITION_BITS, _VALUE_BITS = 22, 31
_POSITION, _VALUE = (1 << _POSITION_BITS) - 1, (1 << _VALUE_BITS) - 1


class Segments:
    """An array's division into segments of the given sizes, such as one for each case."""

    def __init__(self, sizes: Ints) -> None:
        self.sizes, self.stops = sizes, sizes.cumsum()
        self.starts = self.stops - sizes

    @cached_property
    def owner(self) -> Ints:
        """For each entry, which segment it is in."""
        return self.each(np.arange(len(self.sizes)))

    @property
    def rank(self) -> Ints:
        """For each entry, its position in its segment."""
        return ranges(self.sizes, self.sizes)

    def slices(self) -> Iterator[slice]:
        """A slice for each segment."""
        return map(slice, self.starts.tolist(), self.stops.tolist())

    def each(self, values: NDArray[Any]) -> NDArray[Any]:
        """Repeat each segment's value for every entry in it."""
        return values.repeat(self.sizes, axis=-1)

    def sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """The total of each segment, along the last axis."""
        if self.sizes.all():  # `reduceat` is wrong for an empty segment
            return np.add.reduceat(values, self.starts, axis=-1)
        sums, filled = np.zeros((*values.shape[:-1], len(self.sizes)), values.dtype), self.sizes > 0
        sums[..., filled] = np.add.reduceat(values, self.starts[filled], axis=-1)
        return sums

    def first(self, count: int | Ints) -> tuple[Ints, "Segments"]:
        """The positions of each segment's first few entries."""
        sizes = np.minimum(self.sizes, count)
        return ranges(self.starts + sizes, sizes), Segments(sizes)

    def highest(self, scores: NDArray[Any], count: int | Ints) -> tuple[Ints, "Segments"]:
        """The positions of each segment's highest scores. None may be negative, and ties keep their order."""
        # The bits of a positive float, read as an integer, sort as the float does.
        packed = _sorted(self.owner, _VALUE - scores.astype(np.float32, copy=False).view(np.int32))
        positions, segments = self.first(count)
        return packed[positions] & _POSITION, segments


class Groups(NamedTuple):
    """Entries grouped by case and value, in ascending order of both."""

    value: Ints  # for each group
    cases: Segments  # of groups
    slot: Ints  # for each entry, its group
    order: Ints  # the entries, group by group, each group in its original order
    members: Segments  # of `order`


def grouped(case: Ints, values: Ints, cases: int) -> Groups:
    """Group the equal `values` within each of so many `cases`. `case` says whose each value is."""
    packed = _sorted(case, values)
    order, keys = packed & _POSITION, packed >> _POSITION_BITS
    edges = np.ones(len(values) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=edges[1:-1])
    bounds = edges.nonzero()[0]
    members, keys = Segments(bounds[1:] - bounds[:-1]), keys[bounds[:-1]]
    slot = np.empty(len(values), np.int64)
    slot[order] = np.add.accumulate(edges[:-1], dtype=np.int64) - 1
    by_case = Segments(np.bincount(keys >> _VALUE_BITS, minlength=cases))
    return Groups(value=keys & _VALUE, cases=by_case, slot=slot, order=order, members=members)


def _sorted(case: Ints, values: NDArray[Any]) -> Ints:
    """Each entry's case, value and position packed into one integer, in ascending order."""
    assert len(values) <= _POSITION, "too many cases at once"
    packed = case << _VALUE_BITS
    packed |= values
    packed <<= _POSITION_BITS
    packed |= np.arange(len(values))
    packed.sort()
    return packed
