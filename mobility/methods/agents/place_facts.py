"""Where a place lies and how the user has used it, in the few words that a model's table has room for."""

import math

import numpy as np

from mobility.core.arrays import Floats, Ints, totals
from mobility.core.clock import WEEKDAYS
from mobility.core.wording import duration, time_of_day
from mobility.history.case import Case
from mobility.history.habits import NEAR_HOURS, hours_apart

_COMPASS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")


def bearing(case: Case, origin: int, place: int) -> str:
    """Such as "1.5 km NE"."""
    where = np.array([place])
    km, (east, north) = case.places.distance_km(origin, where)[0], case.places.offsets_km(origin, where)
    if math.isnan(km):
        return "unknown"
    point = _COMPASS[round(math.atan2(north[0], east[0]) / (math.pi / 4)) % len(_COMPASS)]
    return "0.0 km" if km < 0.05 else f"{km:.1f} km {point}"


def day_name(case: Case, day: int, weekday: int) -> str:
    ago = case.now.day - day
    return f"{WEEKDAYS[weekday][:3]}, {({0: 'today', 1: 'yesterday'}).get(ago, f'{ago} days ago')}"


def near_this_hour(case: Case) -> str:
    return f"within {NEAR_HOURS} h of {time_of_day(case.now.hour)}"


def visits_near_this_hour(case: Case, places: Ints) -> Floats:
    return totals(places, case.own.place[hours_apart(case.own.hour, case.now.hour) <= NEAR_HOURS])


def last_visits(case: Case, places: Ints) -> list[str]:
    """How long ago the user was last at each place. Days are the calendar's, as in `day_name`."""
    latest: dict[int, tuple[int, int]] = {}
    for visits in (case.own, case.recent):
        there = visits.take(np.isin(visits.place, places))
        ago = zip((case.now.day - there.day).tolist(), (case.query.time - there.time).tolist(), strict=True)
        latest.update(zip(there.place.tolist(), ago, strict=True))

    def written(days: int, seconds: int) -> str:
        return f"{days} days ago" if days > 1 else f"{duration(seconds)} ago"

    return [written(*latest[place]) if place in latest else "never" for place in places.tolist()]


def rows_of(*columns: Floats | Ints | list[str]) -> list[str]:
    """A table's rows. Its numbers are counts."""
    cells = (column if isinstance(column, list) else [f"{n:.0f}" for n in column] for column in columns)
    return [", ".join(row) for row in zip(*cells, strict=True)]
