"""The user's own visits: how much each resembles the case, and the features that count them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY, SATURDAY
from mobility.history.batch import CaseBatch
from mobility.history.case import RECENT_VISITS
from mobility.methods.scorer.columns import (
    FeatureBlock,
    Float32Array,
    bell,
    block,
    column,
    joined,
    log_hours,
    offsets,
)
from mobility.methods.scorer.segments import Segments, grouped

MOST_VISITS = 1500
MOST_OWN_CANDIDATES = 100
# Likenesses in the time of day. Each is a bell, with its centre and width in hours.
_CLOCK = ("minutes", "hour", "hours", "earlier", "later")
_CLOCK_CENTRES, _CLOCK_WIDTHS = column(0, 0, 0, -2, 2), column(0.35, 1.3, 4, 2, 2)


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

        arrives = (known.slot != known.slot[self.before]) | (self.before == self._order)
        arrival = np.maximum.reduceat(self._order * arrives, segments.starts)
        self.stay = log_hours(self.days_ago[arrival])

        # With the time hidden, a past visit would have been asked about as of the visit before it.
        self._asked = self.before if cases.time_hidden else slice(None)
        self.likeness = like = self._likeness_in_time() | self._likeness_in_route()
        weight = (like["month"] + 0.1) * (like["hours"] + 0.2) * (like["from near"] + 0.3) + like["day"]
        priority = np.bincount(known.slot, weight) * (1 + 4 * bell(self.squared_km, 2))
        self.kept, self.own = known.cases.highest(priority, MOST_OWN_CANDIDATES)
        self.places, self.priority = known.value[self.kept], priority[self.kept]

    def _likeness_in_time(self) -> dict[str, NDArray[Any]]:
        """How much each visit resembles the case in its hour, day and age."""
        visits, cases, each, known = self.visits, self.cases, self.segments.each, self.known
        hours_later = visits.hour[self._asked].astype(np.float32) - each(cases.hour.astype(np.float32))
        hours_later -= 24 * np.rint(hours_later / 24)
        by_clock = bell((hours_later - _CLOCK_CENTRES) ** 2, _CLOCK_WIDTHS)
        steps_ago = (each(self.last) - self._order).astype(np.float32)
        weekday = visits.weekday[self._asked]

        days_away = np.zeros(visits.size, np.float32)  # since the visit before, to the same place
        by_place = self.days_ago[known.order]
        days_away[known.order[1:]] = by_place[:-1] - by_place[1:]
        days_away[self.first] = np.inf
        overdue = log_hours(days_away) - log_hours(self.days_ago[self.latest])[known.slot]
        return {
            **dict(zip(_CLOCK, by_clock, strict=True)),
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


# Each count weighs a visit by the product of up to three likenesses (see `WeightedVisits`). Beside it are the
# forms in which it earned its place on validation:
#   count, share: of the visits that went to the candidate
#   near, kind: the share that went near it, or to places of its kind
#   odds: that such a visit was a stay
#   overall: how many such visits there were, and the share that went somewhere new
COUNTS = {
    "recency:any": "count share near kind",
    "recency:month": "near overall",
    "recency:last few": "count near overall",
    "recency:today": "count share near kind",
    "recency:day": "count",
    "recency:as overdue*month": "count share",
    "habit+recency:as overdue*hours": "share",
    "habit:minutes": "count",
    "habit:minutes*day type*month": "count share near kind overall",
    "habit:hour*month": "count kind",
    "habit:hour*day": "count share overall",
    "habit:hour*weekday": "count share near overall",
    "habit:hour*day type*last dozens": "share",
    "habit:hours*day type": "near kind",
    "habit:hours*weekday*month": "share overall",
    "habit:earlier*month": "share overall",
    "habit:later*month": "share overall",
    "moves:wait*month": "count odds",
    "moves:to here": "count share",
    "moves:lately from here": "count",
    "moves:from here*same wait": "count",
    "moves+habit:wait*hour": "count share odds overall",
    "moves+habit:from here*hour*last dozens": "count overall",
    "moves+habit:as long after*hours": "count near overall",
    "moves+habit:same route*hour": "count overall",
    "moves+distance:from near*wait": "overall",
    "moves+distance:from near*same heading*wait": "near",
    "moves+habit+distance:from near*hour": "near kind overall",
    "moves+habit+distance:from near*minutes*day type": "near overall",
    "moves+habit+distance:from near*same heading*hour": "near overall",
}
_NEAR_KM = (0.3, 1.0, 3.0)
_NEAR_WIDTHS = column(*_NEAR_KM)[:, None]
_FACTORS = [name.partition(":")[2].split("*") for name in COUNTS]


def _rows_with(form: str) -> Ints:
    """The positions in `COUNTS` of those that have a form."""
    return np.flatnonzero([form in forms.split() for forms in COUNTS.values()])


def _names(rows: Ints, *patterns: str) -> tuple[str, ...]:
    """The features' names: each pattern, filled in with each of these counts."""
    return tuple(pattern.format(list(COUNTS)[row]) for pattern in patterns for row in rows)


_COUNT, _SHARE = _rows_with("count"), _rows_with("share")
_NEAR, _KIND = _rows_with("near"), _rows_with("kind")
_ODDS, _OVERALL = _rows_with("odds"), _rows_with("overall")
_OWN_NAMES = _names(_COUNT, "{} count") + _names(_SHARE, "{} share")
_AROUND_NAMES = _names(_NEAR, *(f"distance+{{}} within {km} km" for km in _NEAR_KM))
_AROUND_NAMES += _names(_KIND, "taste+{} of this kind")
_STAY_NAMES = ("stay:last place", *_names(_ODDS, "stay+{} odds"))
_OVERALL_NAMES = _names(_OVERALL, "{} new", "{} total")


class OwnCounts:
    """The features that `COUNTS` lists. `overall` has those of the case, and the methods a candidate's."""

    def __init__(self, past: WeightedVisits) -> None:
        self._past = past
        known, visits = past.known, past.visits
        weights = np.empty((len(COUNTS), visits.size), np.float32)
        for row, (first, *others) in zip(weights, _FACTORS, strict=True):
            row[:] = past.likeness[first]
            for name in others:
                row *= past.likeness[name]
        counts = known.members.sums(weights.take(known.order, axis=1))
        totals = known.cases.sums(counts) + 0.1
        self._counts = counts.take(past.kept, axis=1)
        self._shares = self._counts / past.own.each(totals)

        first_visits = known.cases.sums(weights.take(past.first, axis=1)[_OVERALL])
        overall = totals[_OVERALL]
        self.overall = FeatureBlock(_OVERALL_NAMES, np.concatenate([first_visits / overall, np.log(overall)]))

        stays = past.segments.sums(weights[_ODDS] * (visits.place == visits.previous))
        odds = (stays + 0.1) / (np.abs(totals[_ODDS] - stays) + 0.2)
        self._staying = np.concatenate([np.ones_like(odds[:1]), np.log(odds)])

    def at(self, positions: Ints) -> FeatureBlock:
        """The counts at these `positions` in `past.places`. One past the end gives a new place's zeros."""
        counts = np.concatenate([np.log(1 + 10 * self._counts[_COUNT]), np.sqrt(self._shares[_SHARE])])
        names, values = joined(FeatureBlock(_OWN_NAMES, counts), self._last_seen())
        values = np.concatenate([values, np.zeros((len(names), 1), np.float32)], axis=1)
        return FeatureBlock(names, values.take(positions, axis=1))

    def staying(self, is_last: Bools, cases: Segments) -> FeatureBlock:
        """The user's log odds of staying put in like circumstances, which bear on the last place alone."""
        return FeatureBlock(_STAY_NAMES, cases.each(self._staying) * is_last)

    def around(
        self, east: Float32Array, north: Float32Array, category: Ints, cases: Segments
    ) -> FeatureBlock:
        """The share of the user's visits that went near each candidate, and to places of its kind."""
        past = self._past
        own_east, own_north = past.east[past.kept, None], past.north[past.kept, None]
        own_category = past.cases.places.category[past.places, None]
        category = np.where(category < 0, -2, category)
        by_distance, by_kind = self._shares[_NEAR], self._shares[_KIND]
        near, alike = [], []
        # A small product for each case is quicker than one array of every pair of places.
        for own, these in zip(past.own.slices(), cases.slices(), strict=True):
            squared_km = (own_east[own] - east[these]) ** 2 + (own_north[own] - north[these]) ** 2
            near.append(by_distance[:, own].copy() @ bell(squared_km, _NEAR_WIDTHS))
            alike.append(by_kind[:, own].copy() @ (own_category[own] == category[these]))
        shares = np.concatenate(near, axis=-1).reshape(-1, len(east)), np.concatenate(alike, axis=-1)
        return FeatureBlock(_AROUND_NAMES, np.log(1 + 300 * np.concatenate(shares)))

    def _last_seen(self) -> FeatureBlock:
        """When, and how often, the user has been to each of their own candidates."""
        past = self._past
        latest, count = past.latest[past.kept], past.known.members.sizes[past.kept]
        days, since = np.abs(past.days_ago[latest]), past.own.each(past.segments.stops) - latest
        known_for = np.abs(past.days_ago[past.first[past.kept]])
        return block(
            {
                "recency:visited": count > 0,
                "recency:days since": np.log(400 / (days + 0.005)),
                "recency:visits since": np.log(MOST_VISITS / since),
                "recency:days since first": np.log1p(known_for),
                "recency:overdue": np.log((days * count + 0.1) / (known_for + 0.1)),
                "habit:hour last time": past.likeness["hour"][latest],
            }
        )
