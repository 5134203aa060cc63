"""Array types, and the few array idioms that tools and baselines share."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Texts = NDArray[np.object_]
Ranking = tuple[int, ...]  # places, best first
_FEW = 40  # up to this many values, plain Python is quicker than a chain of NumPy calls


def best_first(scores: Floats | Ints) -> Ints:
    """Positions from the highest score down. Ties keep their order."""
    return (-scores).argsort(kind="stable")


def commonest(values: Ints) -> tuple[Ints, Ints]:
    """The distinct numbers with their counts, commonest first. Ties go to the one seen last."""
    if len(values) <= _FEW:
        ranked = Counter(values[::-1].tolist()).most_common()
        found = np.array(list(zip(*ranked, strict=True)) or ((), ()), np.int64)
        return found[0], found[1]
    # Packing each position in with its value lets one plain sort do the work of a much slower stable one.
    size = len(values)
    keys, positions = np.divmod(np.sort(values * size + np.arange(size)), max(size, 1))
    closes = np.ones(size, bool)
    closes[:-1] = keys[1:] != keys[:-1]
    ends = closes.nonzero()[0]
    counts = ends + 1
    counts[1:] = ends[1:] - ends[:-1]
    order = (-counts * size - positions[ends]).argsort()
    return keys[ends[order]], counts[order]


def distinct(*groups: Ints) -> Ints:
    """The groups joined in order, with each value kept where it first occurs."""
    joined = np.concatenate(groups)
    if len(joined) <= 8 * _FEW:
        return np.fromiter(dict.fromkeys(joined.tolist()), joined.dtype)
    return joined[np.sort(np.unique(joined, return_index=True)[1])]


def ranges(stops: Ints, sizes: Ints) -> Ints:
    """The `size` numbers below each stop, joined."""
    numbers = (stops - sizes.cumsum()).repeat(sizes)
    numbers += np.arange(len(numbers))
    return numbers


def totals(keys: Ints, values: Ints, weights: Floats | None = None) -> Floats:
    """For each of the distinct places in `keys`, the count or summed weight of the `values` equal to it."""
    size = len(keys)
    if not size or not len(values):
        return np.zeros(size)
    # Only the slots that are written are read, so the table costs nothing to make. The last is for -1.
    slots = np.empty(max(keys.max(), values.max()) + 2, np.intp)
    slots[values] = size
    slots[keys] = np.arange(size)
    return np.bincount(slots[values], weights, size)[:size].astype(float, copy=False)


def shares(keys: Ints, values: Ints, weights: Floats | None = None, smoothing: float = 1e-9) -> Floats:
    """`totals` as shares of the whole. `smoothing` is added to the whole, so that thin evidence says less."""
    return totals(keys, values, weights) / ((len(values) if weights is None else weights.sum()) + smoothing)
