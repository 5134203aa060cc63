"""The user's own visits, each weighted by how much its circumstances resemble the case's."""

import numpy as np

from mobility.arrays import best_first
from mobility.case import Case
from mobility.clock import DAY, HOUR
from mobility.history import Visits
from mobility.scoring.columns import Columns, Singles

MOST_VISITS = 1500
MOST_PLACES = 80


def bell(squared: Singles, width: float) -> Singles:
    """1 at zero, a quarter at `width`, with a long tail. It takes squared distances."""
    return np.square(1 / (1 + squared * np.float32(width**-2)))


def _visits(case: Case) -> Visits:
    """The long-term record, and under frozen statistics the recent visits that came after it."""
    own = case.own.take(slice(-MOST_VISITS, None))
    if case.history.horizon == case.history.time:
        return own
    later = case.recent.take(case.recent.time > own.time[-1]) if own.size else case.recent
    return Visits._make(map(np.concatenate, zip(own, later, strict=True))) if later.size else own


class Record:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.visits = visits = _visits(case)
        self.known, first, self.slot = np.unique(visits.place, return_index=True, return_inverse=True)
        self.is_first = np.zeros(visits.size, np.float32)
        self.is_first[first] = 1
        self.days_ago = ((case.now.time - visits.time) / DAY).astype(np.float32)
        self.hours_later = ((visits.hour - case.now.hour + 12) % 24 - 12).astype(np.float32)
        east, north = case.places.offsets_km(case.last_place, self.known)
        self.east, self.north = east.astype(np.float32), north.astype(np.float32)
        self.squared_km = self.east**2 + self.north**2
        self.likeness = self._likeness()

        like = self.likeness
        weight = (like["month"] + 0.1) * (like["hours"] + 0.2) * (like["from near"] + 0.3) + like["day"]
        promise = np.bincount(self.slot, weight) * (1 + 4 * bell(self.squared_km, 2))
        self.kept = best_first(promise)[:MOST_PLACES]  # positions in `known`
        self.places, self.promise = self.known[self.kept], promise[self.kept]
        self.rank = np.full(len(self.known), len(self.kept))  # places that weren't kept share the last rank
        self.rank[self.kept] = np.arange(len(self.kept))
        self.first_days_ago = self.days_ago[first[self.kept]]

    def _likeness(self) -> Columns:
        """For each way of resembling the case, a weight from 0 to 1 for each visit."""
        visits, now, slot, days_ago = self.visits, self.case.now, self.slot, self.days_ago
        order = np.arange(visits.size)
        before = np.maximum(order - 1, 0)
        at_last = visits.place == self.case.last_place
        follows = at_last[before] & (order > 0)
        squared_hours, squared_km = self.hours_later**2, self.squared_km[slot]
        waits = np.log(((visits.time - visits.time[before]).clip(0) / HOUR + 0.25).astype(np.float32))
        self.wait = np.log(max(days_ago[-1], 0) * 24 + 0.25)
        category = self.case.places.category[visits.place]

        # The time since the user was last where they are now, as each earlier visit would have counted it.
        left = np.maximum.accumulate(np.where(at_last, order, -1))[before]
        hours_away = np.where((left >= 0) & (order > 0), (days_ago[left] - days_ago).clip(0) * 24, 1e4)

        # An earlier day is like today if the user was then, at the same hour, near where they last were.
        day = (now.day - visits.day).clip(0, 400)
        same_hour = bell((self.hours_later - self.hours_later[-1]) ** 2, 1.5)
        agreement = np.bincount(day, same_hour * bell(squared_km, 1.5)) / (np.bincount(day, same_hour) + 0.2)
        lately = np.zeros(len(self.known), np.float32)
        lately[slot[-6:]] = np.exp(-2 * (days_ago[-6:] - days_ago[-1]).clip(0))
        overlap = np.bincount(day, (lately / np.sqrt(np.bincount(slot)))[slot]) / np.sqrt(
            np.bincount(day) + 1
        )
        overlap[0] = agreement[0] = 0

        second = slot[before[-1]]
        from_second = (self.east - self.east[second]) ** 2 + (self.north - self.north[second]) ** 2
        return {
            "any": np.ones(visits.size, np.float32),
            "day": np.exp(-days_ago.clip(0, 60) / 1.5),
            "week": np.exp(-days_ago.clip(0, 200) / 7),
            "month": 1 / (1 + days_ago / 20) ** 2,
            "last few": 1 / (1 + order[::-1].astype(np.float32) / 5) ** 2,
            "last dozens": 1 / (1 + order[::-1].astype(np.float32) / 40) ** 2,
            "today": day == 0,
            "minutes": bell(squared_hours, 0.4),
            "hour": bell(squared_hours, 1.3),
            "hours": bell(squared_hours, 4),
            "earlier": bell((self.hours_later + 2) ** 2, 2),
            "later": bell((self.hours_later - 2) ** 2, 2),
            "weekday": visits.weekday == now.weekday,
            "day type": (visits.weekday >= 5) == (now.weekday >= 5),
            "opens day": (visits.day != visits.day[before]) == (day[-1] > 0),
            "wait": bell((waits - self.wait) ** 2, 1),
            "from here": follows,
            "from both": follows & (slot[before[before]] == second),
            "from second": slot[before] == second,
            "two after": follows[before],
            "to here": at_last[np.minimum(order + 1, order[-1])] & (order < order[-1]),
            "soon after": bell(hours_away.astype(np.float32) ** 2, 4),
            "as long after": bell((np.log(hours_away.astype(np.float32) + 0.25) - self.wait) ** 2, 0.7),
            "from near": bell(squared_km, 1.5)[before],
            "same heading": bell(from_second, 2)[slot[before[before]]],
            "from kind": (category[before] == category[-1]) & (category[-1] >= 0),
            "day like today": agreement[day],
            "day with these": overlap[day],
        }
