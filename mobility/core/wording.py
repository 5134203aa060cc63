"""Counts, durations and lists, as people write them."""

import math
from collections.abc import Sequence

from mobility.core.clock import DAY, HOUR, WEEKDAYS, Moment


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def id_order(written: str) -> tuple[float, str]:
    """A sort key that puts numbers first, in numerical order."""
    return len(written) if written.isdecimal() else float("inf"), written


def duration(seconds: float) -> str:
    if seconds < HOUR:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / HOUR:.1f} h" if seconds < 2 * DAY else f"{seconds / DAY:.0f} days"


def distance(km: float, decimals: int = 1) -> str:
    """NaN is the distance to or from a place with no coordinates."""
    return "unknown distance" if math.isnan(km) else f"{km:.{decimals}f} km"


def time_of_day(hour: float) -> str:
    return "{:02}:{:02}".format(*divmod(int(hour * 60 + 1e-6), 60))


def weekday_and_hour(now: Moment) -> str:
    return f"{WEEKDAYS[now.weekday]}s at {int(now.hour):02}:00"


def first_few(names: Sequence[str], shown: int = 4) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def one_line(text: str, longest: int) -> str:
    """Text from data or from a model, made safe to store and unable to pose as a line of a prompt."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text[: 4 * longest]).split())
    return text if len(text) <= longest else text[: longest - 1] + "…"
