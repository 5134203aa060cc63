"""People who go where the user goes, and companions, who are there at the same time."""

import numpy as np

from mobility.core.arrays import Ints
from mobility.methods.scorer.features.columns import Float32Array
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.segments import Segments, grouped

_PLACES, _VISITS_EACH, _CLOSEST = 32, 36, 12
_TOGETHER_SECONDS = 900
# People are looked up by the low bits of their number, so that a case costs the same however many there are.
_TALLY_BITS = 13


class Peers:
    """`closest` has each case's closest people, divided by `cases`, and `closeness` is parallel to it."""

    def __init__(self, past: WeightedVisits) -> None:
        cases = past.cases
        leading, places = past.own.first(_PLACES)
        seen = cases.crowd.at(places.owner, past.places[leading], _VISITS_EACH)
        visits = Segments(seen.sizes)
        case, place = visits.each(places.owner), visits.owner
        mine, people = seen.user == cases.user[case], grouped(case, seen.user, len(cases))
        # Sharing a quiet place says more than sharing a station, and a first visit counts a person once.
        rarity = visits.each(1 / np.sqrt(visits.sums(seen.first.astype(float)) + 2))
        alike = np.bincount(people.slot, rarity * (0.1 + seen.first) * ~mine)
        close = np.abs(seen.time[1:] - seen.time[:-1]) < _TOGETHER_SECONDS
        other = (close & (mine[1:] != mine[:-1]) & (place[1:] == place[:-1])).nonzero()[0]
        other += mine[other]
        together = np.bincount(people.slot[other], rarity[other], len(alike))

        closeness = alike + 3 * together
        best, self.cases = people.cases.leaders(closeness, _CLOSEST)
        self.closest, self.closeness = people.value[best], closeness[best]
        self._ties = np.zeros((2, len(alike) + 1), np.float32)
        self._ties[:, 1:] = alike, together
        self._person = np.zeros(len(cases) << _TALLY_BITS, np.int32)
        self._person[_tally(people.cases.owner, people.value)] = np.arange(1, len(alike) + 1)

    def ties(self, case: Ints, users: Ints) -> Float32Array:
        """How many places each of these people shares with a case's user, and how many moments."""
        return self._ties.take(self._person.take(_tally(case, users)), axis=1)


def _tally(case: Ints, users: Ints) -> Ints:
    return case << _TALLY_BITS | users & ((1 << _TALLY_BITS) - 1)
