"""People who go where the user goes, and companions, who are there at the same time."""

import numpy as np

from mobility.core.arrays import Floats, Ints
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.numeric import leaders

_PLACES, _VISITS_EACH, _CLOSEST = 32, 36, 12
_TOGETHER_SECONDS = 900
# People are tallied by the low bits of their number, so that a case costs the same however many there are.
_TALLIES = 1 << 13


class Peers:
    def __init__(self, record: WeightedVisits) -> None:
        seen = record.case.history.crowd.at(record.places[:_PLACES], _VISITS_EACH)
        me = record.visits.user[-1]
        mine, tally = seen.user == me, _tally(seen.user)
        # Sharing a quiet place says more than sharing a station, and a first visit counts a person once.
        rarity = (1 / np.sqrt(np.bincount(seen.owner, seen.first) + 2))[seen.owner]
        self._alike = _tallied(tally, rarity * (0.1 + seen.first))
        close = np.abs(seen.time[1:] - seen.time[:-1]) < _TOGETHER_SECONDS
        other = (close & (mine[1:] != mine[:-1]) & (seen.owner[1:] == seen.owner[:-1])).nonzero()[0]
        other += mine[other]
        self._together = _tallied(tally[other], rarity[other])
        self._alike[_tally(me)] = 0

        users = np.sort(seen.user)
        users = users[users != np.concatenate([users[1:], [-1]])]
        alike, together = self.ties(users)
        closeness = alike + 3 * together
        best = leaders(closeness, _CLOSEST)
        self.closest, self.closeness = users[best], closeness[best]

    def ties(self, users: Ints) -> tuple[Floats, Floats]:
        """How many places each of these people shares with the user, and how many moments."""
        tally = _tally(users)
        return self._alike[tally], self._together[tally]


def _tally(users: Ints) -> Ints:
    return users & (_TALLIES - 1)


def _tallied(tally: Ints, weights: Floats) -> Floats:
    return np.bincount(tally, weights, _TALLIES).astype(float, copy=False)
