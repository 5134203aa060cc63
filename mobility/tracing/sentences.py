"""Pieces of the sentences and charts in which evidence is told."""

import math
from collections.abc import Iterable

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
    leaders = zip(places[:BARS_SHOWN].tolist(), values[:BARS_SHOWN].tolist(), strict=True)
    known = [(place, round(float(value), 3)) for place, value in leaders if not math.isnan(value)]
    if not known:
        return ()
    labels, heights = zip(*known, strict=True)
    return (Bars(title, labels, heights, mark, mark_label),)
