"""Which visits to keep, as masks over numbered users and places."""

import numpy as np

from mobility.core.arrays import Bools, Ints, best_first

LITERATURE_MIN_VISITS = 10


def frequent_visits(user: Ints, place: Ints, minimum: int = LITERATURE_MIN_VISITS) -> Bools:
    """The literature's filter: places with `minimum` visits or more, then users with as many, in one pass."""
    kept = np.bincount(place)[place] >= minimum
    return kept & (np.bincount(user, weights=kept)[user] >= minimum)


def of_most_active(user: Ints, users: int) -> Bools:
    """The rows of the `users` people who have most rows. Ties go to the lower number."""
    return np.isin(user, best_first(np.bincount(user))[:users])
