"""The user's own visits, and how much each resembles the case."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Ints
from mobility.core.clock import DAY, SATURDAY
from mobility.history import Places
from mobility.history.batch import CaseBatch
from mobility.history.case import RECENT_VISITS
from mobility.methods.scorer.segments import Float32Array, Segments, grouped

MOST_VISITS = 1500
MOST_OWN_CANDIDATES = 100
_UNKNOWN_DISTANCE_KM = 3


class WeightedVisits:
    """The earlier visits of each case's user, weighted by how much their circumstances resemble the case's.

    Attributes:
        visits, segments: The visits, case by case and oldest first, and which belong to each case.
        before, days_ago: For each visit, the position of the one before it, and its age.
        likeness: For each way of resembling the case, a weight from 0 to 1 for each visit.
        last, last_place: For each case, the position and the place of the latest visit.
        wait, stay: For each case, the log hours since that visit, and since the user arrived there.
        known: The visits grouped by place, which gives the places that each user knows.
        first, latest: For each known place, the positions of its first and latest visits.
        east, north, squared_km: For each known place, where it lies from the last place.
        kept, own: The known places that become candidates, best first, and which belong to each case.
        places, priority: For each of those, its number and how promising it is.
    """

    def __init__(self, cases: CaseBatch) -> None:
        self.cases = cases
        self.visits, sizes = cases.own(MOST_VISITS, RECENT_VISITS)
        self.segments = segments = Segments(sizes)
        self._order = np.arange(self.visits.size)
        self.before = self._order - 1
        self.before[segments.starts] = segments.starts
        self.days_ago = (segments.each(cases.time) - self.visits.time).astype(np.float32) / DAY

        self.last = segments.stops - 1
        self.last_place = self.visits.place[self.last]
        self.wait = log_hours(self.days_ago[self.last])

        self.known = known = grouped(segments.owner, self.visits.place, len(cases))
        self.first = known.order[known.members.starts]
        self.latest = known.order[known.members.stops - 1]
        self.east, self.north = offsets(cases.places, known.cases.each(self.last_place), known.value)
        self.squared_km = self.east**2 + self.north**2

        # The current stay began at the latest visit that was to another place than the one before it.
        arrives = (known.slot != known.slot[self.before]) | (self.before == self._order)
        arrival = np.maximum.reduceat(self._order * arrives, segments.starts)
        self.stay = log_hours(self.days_ago[arrival])

        # With the time hidden, a past visit would have been asked about as of the visit before it.
        self._asked = self.before if cases.time_hidden else slice(None)
        self.likeness = like = self._likeness_in_time() | self._likeness_in_route()

        # A known place is promising if its visits resemble the case, and if it is near.
        weight = (like["month"] + 0.1) * (like["hours"] + 0.2) * (like["from near"] + 0.3) + like["day"]
        priority = np.bincount(known.slot, weight) * (1 + 4 * bell(self.squared_km, 2))
        self.kept, self.own = known.cases.highest(priority, MOST_OWN_CANDIDATES)
        self.places, self.priority = known.value[self.kept], priority[self.kept]

    def _likeness_in_time(self) -> dict[str, NDArray[Any]]:
        """How much each visit resembles the case in its hour, day and age."""
        visits, cases, each, known = self.visits, self.cases, self.segments.each, self.known
        hours_later = visits.hour[self._asked].astype(np.float32) - each(cases.hour.astype(np.float32))
        hours_later -= 24 * np.rint(hours_later / 24)
        steps_ago = (each(self.last) - self._order).astype(np.float32)
        weekday = visits.weekday[self._asked]

        days_away = np.zeros(visits.size, np.float32)  # since the visit before, to the same place
        by_place = self.days_ago[known.order]
        days_away[known.order[1:]] = by_place[:-1] - by_place[1:]
        days_away[self.first] = np.inf
        overdue = log_hours(days_away) - log_hours(self.days_ago[self.latest])[known.slot]
        return {
            "minutes": bell(hours_later**2, np.float32(0.35)),
            "hour": bell(hours_later**2, np.float32(1.3)),
            "hours": bell(hours_later**2, 4),
            "earlier": bell((hours_later + 2) ** 2, 2),
            "later": bell((hours_later - 2) ** 2, 2),
            "any": np.ones(visits.size, np.float32),
            "day": bell(self.days_ago**2, 2),
            "month": np.square(20 / (np.abs(self.days_ago) + 20)),
            "last few": np.square(5 / (steps_ago + 5)),
            "last dozens": np.square(40 / (steps_ago + 40)),
            "today": visits.day == each(cases.day),
            "weekday": weekday == each(cases.weekday),
            "day type": (weekday >= SATURDAY) == each(cases.weekday >= SATURDAY),
            "as overdue": bell(overdue**2, 0.6),
        }

    def _likeness_in_route(self) -> dict[str, NDArray[Any]]:
        """How much what led up to each visit resembles what has led up to the case."""
        order, before, last, each = self._order, self.before, self.last, self.segments.each
        place, days_ago, known_by_case = self.known.slot, self.days_ago, self.known.cases
        asked_ago, wait = days_ago[self._asked], each(self.wait)
        origin, here = place[before], each(place[last])
        wait_gap = (log_hours(days_ago[before] - asked_ago) - wait) ** 2

        from_here = (origin == here) & (before != order)
        moves_so_far = from_here.cumsum()
        moves_ago = (each(moves_so_far[last]) - moves_so_far + 1).astype(np.float32)

        # How long before each visit the user had last been where they are now.
        left_here = np.maximum.accumulate(order * (place == here))[before]
        knew_here = order > each(self.first[place[last]])
        days_after = np.where(knew_here, days_ago[left_here] - asked_ago, 1000)

        second_last = known_by_case.each(origin[last])
        from_second = (self.east - self.east[second_last]) ** 2 + (self.north - self.north[second_last]) ** 2

        # How lately the user has been to each of the four places that came before a visit.
        route = np.square(3 / (known_by_case.each(last) - self.latest + 3)).astype(np.float32)[origin]
        route += route[before]
        route += route[before[before]]
        return {
            "wait": bell(wait_gap, 1.1),
            "same wait": bell(wait_gap, 0.35),
            "from here": from_here,
            "lately from here": from_here / (1 + moves_ago**2),
            "to here": np.append(place[1:] == here[:-1], False),
            "as long after": bell((log_hours(days_after) - wait) ** 2, 0.7),
            "from near": bell(self.squared_km, 1.5)[origin],
            "same heading": bell(from_second, 2)[origin[before]],
            "same route": np.square(route / 4),
        }


def bell(squared: NDArray[Any], width: float | np.float32 | Float32Array) -> Float32Array:
    """A weight for each squared gap: 1 at zero and a quarter at `width`, with a long tail."""
    area = width * width
    values = squared + area
    np.divide(area, values, out=values)
    values *= values
    return values


def log_hours(days: NDArray[Any]) -> NDArray[Any]:
    """The logarithm of a gap in hours. It is finite for a gap of zero."""
    return np.log(np.abs(days) * 24 + 0.1)


def offsets(places: Places, origins: Ints, targets: Ints) -> Float32Array:
    """How far east and north of its origin each target lies, in km.

    A place with no coordinates is an ordinary trip away from every other, so distance favours none.
    """
    found = np.array(places.offsets_km(origins, targets), np.float32)
    found[:, np.isnan(found[0])] = [[_UNKNOWN_DISTANCE_KM], [0]]
    return found
