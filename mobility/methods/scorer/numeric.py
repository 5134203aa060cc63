"""Array idioms on the hot path, where sorting values packed with their positions beats an argsort."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Bools, Ints
from mobility.methods.scorer.features.columns import Float32Array

_POSITION_BITS = 20
_POSITION = (1 << _POSITION_BITS) - 1


def bell(squared: NDArray[Any], width: float | Float32Array) -> Float32Array:
    """1 at zero and a quarter at `width`, with a long tail. It takes squared distances."""
    area = width * width
    values = squared + area
    np.divide(area, values, out=values)
    values *= values
    return values


def column(*values: float) -> Float32Array:
    """Constants that broadcast against a row, to try several widths or centres in one step."""
    return np.array(values, np.float32)[:, None]


class Groups(NamedTuple):
    distinct: Ints  # ascending
    slot: Ints  # each value's position in `distinct`
    order: Ints  # the values' positions, group by group, each group in its original order
    opens: Bools  # which entries of `order` are the first of their group


def grouped(values: Ints) -> Groups:
    packed = values << _POSITION_BITS | np.arange(len(values))
    packed.sort()
    order, ascending = packed & _POSITION, packed >> _POSITION_BITS
    opens = np.ones(len(values), bool)
    opens[1:] = ascending[1:] != ascending[:-1]
    slot = np.empty(len(values), np.int64)
    slot[order] = opens.cumsum() - 1
    return Groups(ascending[opens], slot, order, opens)


def leaders(scores: NDArray[Any], count: int) -> Ints:
    """The positions of the highest scores, which must not be negative. Ties keep their order."""
    # The bits of a positive float, read as an integer, sort as the float does.
    packed = np.arange(len(scores)) - (
        scores.astype(np.float32).view(np.int32).astype(np.int64) << _POSITION_BITS
    )
    packed.sort()
    return packed[:count] & _POSITION
