"""Features as named columns, and the functions that turn gaps in time and space into their values.

A feature's name starts with the kinds of evidence that it uses, as in "moves+habit:wait*hour count".
It is explained under the first of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Ints
from mobility.history import Places

Float32Array = NDArray[np.float32]
_UNKNOWN_DISTANCE_KM = 3


class FeatureBlock(NamedTuple):
    """Some features. `values` has a row for each name, and a column for each candidate or each case."""

    names: tuple[str, ...]
    values: NDArray[Any]


def block(features: dict[str, Any]) -> FeatureBlock:
    """A block from each feature's name and values."""
    return FeatureBlock(tuple(features), np.array(list(features.values()), np.float32))


def joined(*blocks: FeatureBlock) -> FeatureBlock:
    """One block with the features of all these."""
    names, values = zip(*blocks, strict=True)
    return FeatureBlock(sum(names, ()), np.concatenate(values, dtype=np.float32))


def kinds_of(name: str) -> list[str]:
    """The kinds of evidence that a feature uses."""
    return name.partition(":")[0].split("+")


def allowed(names: tuple[str, ...], removed: frozenset[str]) -> Float32Array:
    """1 for each feature that uses none of the `removed` kinds of evidence, and 0 for the rest."""
    return np.array([removed.isdisjoint(kinds_of(name)) for name in names], np.float32)


def bell(squared: NDArray[Any], width: float | Float32Array) -> Float32Array:
    """A weight for each squared gap: 1 at zero and a quarter at `width`, with a long tail."""
    area = width * width
    values = squared + area
    np.divide(area, values, out=values)
    values *= values
    return values


def column(*values: float) -> Float32Array:
    """Constants as a column, which broadcasts against a row to try several widths or centres at once."""
    return np.array(values, np.float32)[:, None]


def log_hours(days: NDArray[Any]) -> NDArray[Any]:
    """The logarithm of a gap in hours. It is finite for a gap of zero."""
    return np.log(np.abs(days) * 24 + 0.1)


def offsets(places: Places, origins: Ints, targets: Ints) -> Float32Array:
    """How far east and north of its origin each target lies, in km.

    A place with no coordinates is an ordinary trip away from every other, so distance favours none.
    """
    found = np.array(places.offsets_km(origins, targets), np.float32)
    unknown = np.isnan(found[0])
    if unknown.any():
        found[:, unknown] = [[_UNKNOWN_DISTANCE_KM], [0]]
    return found
