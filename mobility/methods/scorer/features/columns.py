"""Features are named columns. A name starts with the kinds of evidence that it uses: "moves+habit:...".

A feature is explained under the first of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Float32Array = NDArray[np.float32]


class FeatureBlock(NamedTuple):
    """Some features. `values` has an entry for each name: a number, or one for each candidate."""

    names: tuple[str, ...]
    values: NDArray[Any]


def block(features: dict[str, Any]) -> FeatureBlock:
    return FeatureBlock(tuple(features), np.array(list(features.values()), np.float32))


def joined(*blocks: FeatureBlock) -> FeatureBlock:
    names, values = zip(*blocks, strict=True)
    return FeatureBlock(sum(names, ()), np.concatenate(values, dtype=np.float32))


def kinds_of(name: str) -> list[str]:
    return name.partition(":")[0].split("+")


def in_play(names: tuple[str, ...], removed: frozenset[str]) -> Float32Array:
    """1 for each feature that draws on none of the `removed` kinds of evidence, and 0 for the rest."""
    return np.array([removed.isdisjoint(kinds_of(name)) for name in names], np.float32)
