"""The users' own visits, each weighted by how much its circumstances resemble the case's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobility.core.clock import DAY, SATURDAY
from mobility.history.batch import CaseBatch
from mobility.history.case import RECENT_VISITS
from mobility.methods.scorer.features.kernels import bell, column, log_hours
from mobility.methods.scorer.offsets import offsets
from mobility.methods.scorer.segments import Segments, grouped

MOST_VISITS = 1500
MOST_OWN_CANDIDATES = 100
_CLOCK = ("minutes", "hour", "hours", "earlier", "later")
_CLOCK_CENTRES, _CLOCK_WIDTHS = column(0, 0, 0, -2, 2), column(0.35, 1.3, 4, 2, 2)


class WeightedVisits:
    """Arrays run over the visits, case by case and oldest first, unless a comment says otherwise."""

    def __init__(self, cases: CaseBatch) -> None:
        self.cases = cases
        self.visits, sizes = cases.own(MOST_VISITS, RECENT_VISITS)
        self.segments = segments = Segments(sizes)
        self.order = np.arange(self.visits.size)
        self.before = self.order - 1
        self.before[segments.starts] = segments.starts
        self.days_ago = (segments.each(cases.time) - self.visits.time).astype(np.float32) / DAY

        # For each case:
        self.last = segments.stops - 1
        self.last_place, self.wait = self.visits.place[self.last], log_hours(self.days_ago[self.last])

        # For each place that a case's user knows:
        self.known = known = grouped(segments.owner, self.visits.place, len(cases))
        self.first, self.latest = known.order[known.members.starts], known.order[known.members.stops - 1]
        self.east, self.north = offsets(cases.places, known.cases.each(self.last_place), known.value)
        self.squared_km = self.east**2 + self.north**2

        # A past visit is likened to the case as it would have been asked about itself.
        self._asked = self.before if cases.time_hidden else slice(None)
        self.likeness = like = self._by_time() | self._by_route()
        weight = (like["month"] + 0.1) * (like["hours"] + 0.2) * (like["from near"] + 0.3) + like["day"]
        priority = np.bincount(known.slot, weight) * (1 + 4 * bell(self.squared_km, 2))
        # The known places that become candidates, best first:
        self.kept, self.own = known.cases.leaders(priority, MOST_OWN_CANDIDATES)
        self.places, self.priority = known.value[self.kept], priority[self.kept]

    def _by_time(self) -> dict[str, NDArray[Any]]:
        """For each way of resembling the case, a weight from 0 to 1 for each visit."""
        visits, cases, each, known = self.visits, self.cases, self.segments.each, self.known
        later = visits.hour[self._asked].astype(np.float32) - each(cases.hour.astype(np.float32))
        later -= 24 * np.rint(later / 24)
        steps_ago = (each(self.last) - self.order).astype(np.float32)
        weekday = visits.weekday[self._asked]
        away = np.zeros(visits.size, np.float32)  # days since the visit before, to the same place
        by_place = self.days_ago[known.order]
        away[known.order[1:]] = by_place[:-1] - by_place[1:]
        away[self.first] = np.inf
        overdue = log_hours(away) - log_hours(self.days_ago[self.latest])[known.slot]
        return {
            **dict(zip(_CLOCK, bell((later - _CLOCK_CENTRES) ** 2, _CLOCK_WIDTHS), strict=True)),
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

    def _by_route(self) -> dict[str, NDArray[Any]]:
        """The same, for what led up to each visit."""
        order, before, last, each = self.order, self.before, self.last, self.segments.each
        slot, days_ago, cases = self.known.slot, self.days_ago, self.known.cases
        asked_ago, wait = days_ago[self._asked], each(self.wait)
        origin = slot[before]
        here = each(slot[last])
        opens = before == order
        at_here = slot == here
        from_here = (origin == here) & ~opens
        waits = (log_hours(days_ago[before] - asked_ago) - wait) ** 2
        # How long before each visit the user had last been where they are now.
        left = np.maximum.accumulate(order * at_here)[before]
        away = np.where(order > each(self.first[slot[last]]), days_ago[left] - asked_ago, 1000)
        arrival = np.maximum.reduceat(order * ((slot != origin) | opens), self.segments.starts)
        self.stay = log_hours(days_ago[arrival])
        back = cases.each(origin[last])
        around_second = (self.east - self.east[back]) ** 2 + (self.north - self.north[back]) ** 2
        so_far = from_here.cumsum()
        # How lately the user has been to each of the four places that came before a visit.
        route = np.square(3 / (cases.each(last) - self.latest + 3)).astype(np.float32)[origin]
        route += route[before]
        route += route[before[before]]
        return {
            "wait": bell(waits, 1.1),
            "same wait": bell(waits, 0.35),
            "from here": from_here,
            "lately from here": from_here / (1 + (each(so_far[last]) - so_far + 1).astype(np.float32) ** 2),
            "to here": np.append(slot[1:] == here[:-1], False),
            "as long after": bell((log_hours(away) - wait) ** 2, 0.7),
            "from near": bell(self.squared_km, 1.5)[origin],
            "same heading": bell(around_second, 2)[origin[before]],
            "same route": np.square(route / 4),
        }
