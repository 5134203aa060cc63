"""Array types, and the few array idioms that tools and baselines share."""

from collections import Counter

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]
Ranking = tuple[int, ...]  # places, best first
_FEW = 100  # up to this many values, plain Python is quicker than a call to pandas


def best_first(scores: Floats | Ints) -> Ints:
    """Positions from the highest score down. Ties keep their order."""
    return (-scores).argsort(kind="stable")


def commonest(values: Ints) -> tuple[Ints, Ints]:
    """The distinct numbers with their counts, commonest first. Ties go to the one seen last."""
    if len(values) <= _FEW:
        pairs = np.array(Counter(values[::-1].tolist()).most_common(), np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]
    codes, found = pd.factorize(values[::-1])
    counts = np.bincount(codes)
    order = best_first(counts)
    return found[order], counts[order]


def distinct(*groups: Ints) -> Ints:
    """The groups joined in order, with each value kept where it first occurs."""
    joined = np.concatenate(groups)
    if len(joined) <= _FEW:
        return np.fromiter(dict.fromkeys(joined.tolist()), joined.dtype)
    return pd.unique(joined)


def ranges(stops: Ints, sizes: Ints) -> Ints:
    """The ranges that have these stops and sizes, joined. Stops (5, 9) and sizes (2, 1) give (3, 4, 8)."""
    numbers = (stops - sizes.cumsum()).repeat(sizes)
    numbers += np.arange(len(numbers))
    return numbers


def totals(keys: Ints, values: Ints, weights: Floats | None = None) -> Floats:
    """For each of the distinct places in `keys`, the count or summed weight of the `values` equal to it."""
    size = len(keys)
    if not size or not len(values):
        return np.zeros(size)
    # A table from each place to its position in `keys`, or to `size` if it has none. Only entries that were
    # written are read, so it costs nothing to make however large the city is. The last entry is for -1.
    slots = np.empty(max(keys.max(), values.max()) + 2, np.intp)
    slots[values] = size
    slots[keys] = np.arange(size)
    return np.bincount(slots[values], weights, size)[:size].astype(float, copy=False)


def shares(keys: Ints, values: Ints, weights: Floats | None = None, smoothing: float = 1e-9) -> Floats:
    """`totals` as shares of the whole. `smoothing` is added to the whole, so that thin evidence says less."""
    return totals(keys, values, weights) / ((len(values) if weights is None else weights.sum()) + smoothing)
