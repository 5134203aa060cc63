"""Pieces of the sentences and charts in which evidence is told."""

from collections.abc import Iterable

import numpy as np

from mobility.core.arrays import Floats, Ints
from mobility.tracing.events import Bars, Sentence

BARS_SHOWN = 5


def joined(pieces: Iterable[Sentence], separator: str = ", ") -> Sentence:
    return tuple(part for piece in pieces for part in (separator, *piece))[1:]


def with_counts(places: Ints, counts: Ints, shown: int = 3) -> Sentence:
    """Such as "Home (4), Office (1)"."""
    leaders = zip(places[:shown].tolist(), counts[:shown].tolist(), strict=True)
    return joined((place, f" ({count})") for place, count in leaders)


def place_bars(
    title: str, places: Ints, values: Ints | Floats, mark: float | None = None, mark_label: str = ""
) -> tuple[Bars, ...]:
    """A chart of the leading places, less any whose value is unknown, or no chart if there are none."""
    known = ~np.isnan(values[:BARS_SHOWN])
    places, values = places[:BARS_SHOWN][known], values[:BARS_SHOWN][known]
    heights = tuple(round(float(value), 3) for value in values[:BARS_SHOWN].tolist())
    return (Bars(title, tuple(places[:BARS_SHOWN].tolist()), heights, mark, mark_label),) if heights else ()
