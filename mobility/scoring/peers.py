"""People who go where the user goes, and companions, who are there at the same time."""

import numpy as np

from mobility.arrays import Floats, Ints, best_first
from mobility.clock import HOUR
from mobility.scoring.record import Record

_PLACES, _VISITS_EACH = 40, 40
# People are tallied by their number modulo this, so that a case costs the same however many there are.
_TALLIES = 8192


class Peers:
    def __init__(self, record: Record) -> None:
        seen = record.case.history.crowd.at(record.places[:_PLACES], _VISITS_EACH)
        mine = seen.user == record.visits.user[-1]
        tally = seen.user % _TALLIES
        # Sharing a quiet place says more than sharing a station, and a first visit counts a person once.
        rarity = 1 / np.sqrt(np.bincount(seen.owner, seen.first) + 2)[seen.owner]
        self._alike = np.bincount(tally, rarity * (0.1 + seen.first) * ~mine, _TALLIES)
        together = (
            (np.abs(np.diff(seen.time)) < HOUR / 2) & (np.diff(seen.owner) == 0) & (mine[1:] != mine[:-1])
        )
        other = together.nonzero()[0]
        other += mine[other]
        self._together = np.bincount(tally[other], rarity[other], _TALLIES)
        others = np.unique(seen.user[~mine])
        self.closest: Ints = others[best_first(self.alike(others) + 3 * self.together(others))[:12]]

    def alike(self, users: Ints) -> Floats:
        return self._alike[users % _TALLIES]

    def together(self, users: Ints) -> Floats:
        return self._together[users % _TALLIES]
