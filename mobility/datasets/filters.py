"""Which visits to keep, as masks over numbered users and places."""

import numpy as np

from mobility.core.arrays import Bools, Ints, best_first

LITERATURE_MIN_VISITS = 10
_STRAY_GAP_DAYS = 365


def frequent_visits(user: Ints, place: Ints, minimum: int = LITERATURE_MIN_VISITS) -> Bools:
    """The literature's filter: places with `minimum` visits or more, then users with as many, in one pass."""
    kept = np.bincount(place)[place] >= minimum
    return kept & (np.bincount(user, weights=kept)[user] >= minimum)


def of_most_active(user: Ints, users: int) -> Bools:
    """The rows of the `users` people who have most rows. Ties go to the lower number."""
    return np.isin(user, best_first(np.bincount(user))[:users])


def stray_days(day: Ints) -> Bools:
    """A few rows, on a few days, that lie a year or more from all the rest. A wrong clock makes them."""
    first = day.min()
    rows_on = np.bincount(day - first)
    days = np.flatnonzero(rows_on)
    runs = np.split(days, np.flatnonzero(np.diff(days) >= _STRAY_GAP_DAYS) + 1)
    sizes = np.array([rows_on[run].sum() for run in runs])
    few = max(len(day) // 20, min(3, len(day) // 5))
    small = (sizes <= few) & ((sizes <= 10) | np.array([len(run) <= 7 for run in runs]))
    if small.all() or sizes[small].sum() > few:
        return np.zeros(len(day), bool)
    body = np.concatenate([run for run, is_small in zip(runs, small, strict=True) if not is_small])
    margin = (body[-1] - body[0]) / 2  # years of sparse data have long gaps of their own
    return (day - first < body[0] - margin) | (day - first > body[-1] + margin)
