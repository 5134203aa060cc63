"""The user's own visits, each weighted by how much its circumstances resemble the case's."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobility.core.clock import DAY
from mobility.history import Visits
from mobility.history.case import Case
from mobility.methods.scorer.numeric import bell, column, grouped, leaders

MOST_VISITS = 1500
MOST_PLACES = 80
_SATURDAY = 5
_CLOCK = ("minutes", "hour", "hours", "earlier", "later")
_CLOCK_CENTRES, _CLOCK_WIDTHS = column(0, 0, 0, -2, 2), column(0.35, 1.3, 4, 2, 2)


def _visits(case: Case) -> Visits:
    """The long-term record and, under frozen statistics, the recent visits that came after it."""
    own = case.own.take(slice(-MOST_VISITS, None)) if case.own.size > MOST_VISITS else case.own
    if case.history.horizon == case.history.time:
        return own
    later = case.recent.take(case.recent.time > own.time[-1]) if own.size else case.recent
    return Visits._make(map(np.concatenate, zip(own, later, strict=True)))


def log_hours(days: NDArray[Any]) -> NDArray[Any]:
    return np.log(np.abs(days) * 24 + 0.1)


class WeightedVisits:
    """Arrays run over the visits, oldest first, unless a comment says otherwise."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.visits = visits = _visits(case)
        self.known, self.slot, by_place, opens = grouped(visits.place)  # `known` is every place visited
        self.days_ago = ((case.now.time - visits.time) / DAY).astype(np.float32)
        self.wait = math.log(abs(self.days_ago[-1]) * 24 + 0.1)
        self.is_first = np.empty(visits.size, bool)
        self.is_first[by_place] = opens

        # For each known place:
        self.count = np.bincount(self.slot)
        self.first, self.latest = by_place[opens], by_place[self.count.cumsum() - 1]
        self.east, self.north = np.array(case.places.offsets_km(case.last_place, self.known), np.float32)
        self.squared_km = self.east**2 + self.north**2

        away = np.zeros(visits.size, np.float32)  # days since the visit before, to the same place
        away[by_place[1:]] = self.days_ago[by_place[:-1]] - self.days_ago[by_place[1:]]
        overdue = log_hours(away) - log_hours(self.days_ago[self.latest])[self.slot]
        self.likeness = like = self._by_time() | self._by_route()
        like["as overdue"] = bell(overdue**2, 0.6) * ~self.is_first

        weight = (like["month"] + 0.1) * (like["hours"] + 0.2) * (like["from near"] + 0.3) + like["day"]
        promise = np.bincount(self.slot, weight) * (1 + 4 * bell(self.squared_km, 2))
        self.kept = leaders(promise, MOST_PLACES)  # the known places that become candidates, best first
        self.places, self.promise = self.known[self.kept], promise[self.kept]

    def _by_time(self) -> dict[str, NDArray[Any]]:
        """For each way of resembling the case, a weight from 0 to 1 for each visit."""
        visits, now = self.visits, self.case.now
        later = (visits.hour - now.hour).astype(np.float32)
        later -= 24 * np.rint(later / 24)
        steps_ago = np.arange(visits.size - 1, -1, -1, dtype=np.float32)
        return {
            **dict(zip(_CLOCK, bell((later - _CLOCK_CENTRES) ** 2, _CLOCK_WIDTHS), strict=True)),
            "any": np.ones(visits.size, np.float32),
            "day": bell(self.days_ago**2, 2),
            "week": bell(self.days_ago**2, 9),
            "month": np.square(20 / (np.abs(self.days_ago) + 20)),
            "last few": np.square(5 / (steps_ago + 5)),
            "last dozens": np.square(40 / (steps_ago + 40)),
            "today": visits.day == now.day,
            "weekday": visits.weekday == now.weekday,
            "day type": visits.weekday >= _SATURDAY
            if now.weekday >= _SATURDAY
            else visits.weekday < _SATURDAY,
        }

    def _by_route(self) -> dict[str, NDArray[Any]]:
        """The same, for what led up to each visit."""
        visits, slot, days_ago = self.visits, self.slot, self.days_ago
        order = np.arange(visits.size)
        before = np.maximum(order - 1, 0)
        origin = slot[before]
        here, second = slot[-1], origin[-1]
        at_here = slot == here
        from_here, from_second = origin == here, origin == second
        from_here[0] = False
        waits = (log_hours(days_ago[before] - days_ago) - self.wait) ** 2
        # How long before each visit the user had last been where they are now.
        left = np.maximum.accumulate(order * at_here)[before]
        away = np.where(order > self.first[here], days_ago[left] - days_ago, 1000)
        # How long the stay before each visit had lasted by then.
        arrival = np.maximum.accumulate(order * (slot != origin))
        stays = log_hours(days_ago[arrival[before]] - days_ago)
        self.stay = float(log_hours(days_ago[arrival[-1]]))
        category = self.case.places.category[self.known]
        around_second = (self.east - self.east[second]) ** 2 + (self.north - self.north[second]) ** 2
        return {
            "opens day": (visits.day != visits.day[before]) == (visits.day[-1] != self.case.now.day),
            "wait": bell(waits, 1.1),
            "same wait": bell(waits, 0.35),
            "from here": from_here,
            "lately from here": from_here / (1 + from_here[::-1].cumsum(dtype=np.float32)[::-1] ** 2),
            "from both": from_here & from_second[before],
            "from second": from_second,
            "two after": from_here[before],
            "to here": np.concatenate([at_here[1:], [False]]),
            "soon after": bell(away**2, 0.17),
            "as long after": bell((log_hours(away) - self.wait) ** 2, 0.7),
            "as long here": bell((stays - self.stay) ** 2, 0.7) * (from_here + np.float32(0.1)),
            "from near": bell(self.squared_km, 1.5)[origin],
            "same heading": bell(around_second, 2)[origin[before]],
            "from kind": ((category == category[here]) & (category >= 0))[origin],
        }
