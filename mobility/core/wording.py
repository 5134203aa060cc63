"""Small pieces of the sentences and charts in which evidence is told."""

from collections.abc import Iterable, Sequence

from mobility.core.arrays import Floats, Ints
from mobility.core.clock import DAY, HOUR, WEEKDAYS, Moment
from mobility.tracing.events import Bars, Sentence

BARS_SHOWN = 5


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def id_order(written: str) -> tuple[float, str]:
    """A sort key that puts numbers first, in numerical order."""
    return len(written) if written.isdecimal() else float("inf"), written


def duration(seconds: float) -> str:
    if seconds < HOUR:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 2 * DAY else f"{seconds / DAY:.0f} days"


def time_of_day(hour: float) -> str:
    return "{:02}:{:02}".format(*divmod(int(hour * 60 + 1e-6), 60))


def weekday_and_hour(now: Moment) -> str:
    return f"{WEEKDAYS[now.weekday]}s at {int(now.hour):02}:00"


def joined(pieces: Iterable[Sentence], separator: str = ", ") -> Sentence:
    return tuple(part for piece in pieces for part in (separator, *piece))[1:]


def first_few(names: Sequence[str], shown: int = 4) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def with_counts(places: Ints, counts: Ints, shown: int = 3) -> Sentence:
    """Such as "Home (4), Office (1)"."""
    leaders = zip(places[:shown].tolist(), counts[:shown].tolist(), strict=True)
    return joined((place, f" ({count})") for place, count in leaders)


def place_bars(
    title: str, places: Ints, values: Ints | Floats, mark: float | None = None, mark_label: str = ""
) -> tuple[Bars, ...]:
    """A chart of the leading places, or no chart if there are none."""
    heights = tuple(round(float(value), 3) for value in values[:BARS_SHOWN].tolist())
    return (Bars(title, tuple(places[:BARS_SHOWN].tolist()), heights, mark, mark_label),) if heights else ()
