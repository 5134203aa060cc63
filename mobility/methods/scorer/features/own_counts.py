"""Features from the user's own visits: weighted counts of each candidate, its surroundings and its kind."""

import math

import numpy as np

from mobility.core.arrays import Bools, Ints
from mobility.methods.scorer.features.columns import Block, Float32Array, block
from mobility.methods.scorer.features.weighted_visits import MOST_VISITS, WeightedVisits
from mobility.methods.scorer.numeric import bell, column

# Each count weighs a visit by the product of up to three likenesses (see `WeightedVisits`).
COUNTS = (
    "recency:any",
    "recency:month",
    "recency:last few",
    "habit:hour*month",
    "habit:hours*day type",
    "moves+distance:from near*wait",
    "moves+habit+distance:from near*hour",
    "moves+distance:from near*same heading*wait",
    "recency:today",
    "moves+habit:as long after*hours",
    "recency:day",
    "recency:week",
    "recency:last dozens",
    "recency:as overdue*month",
    "habit+recency:as overdue*hours",
    "habit:minutes",
    "habit:minutes*day type*month",
    "habit:hour",
    "habit:hour*day type*last dozens",
    "habit:hour*weekday",
    "habit:hours*week",
    "habit:hours*weekday*month",
    "habit:weekday",
    "habit:day type*month",
    "habit:earlier*month",
    "habit:later*month",
    "habit:opens day*hours*month",
    "moves:wait*month",
    "moves+habit:wait*hour",
    "moves:from here",
    "moves:lately from here",
    "moves:from here*wait*month",
    "moves:from here*same wait",
    "moves+habit:from here*hours*day type",
    "moves:from both",
    "moves:from second*month",
    "moves:two after*month",
    "moves:to here",
    "moves:soon after*month",
    "moves:as long after*month",
    "moves+taste:from kind*wait",
    "stay:as long here*wait",
)
_SPREAD = 10  # this many of the first counts are also spread over nearby places and places of the same kind
_SPREAD_KM = (0.3, 1.0, 3.0)
_SPREAD_WIDTHS = column(*_SPREAD_KM)[:, None]

_FACTORS = [[*name.partition(":")[2].split("*"), "any", "any"][:3] for name in COUNTS]
_LIKENESSES = sorted({factor for factors in _FACTORS for factor in factors})
_PICKS = np.array([[_LIKENESSES.index(factor) for factor in factors] for factors in _FACTORS]).T
_COUNT_NAMES = tuple(f"{name} count" for name in COUNTS)
_SHARE_NAMES = tuple(f"{name} share" for name in COUNTS)
_SPREAD_NAMES = tuple(
    f"{kind}+{name} {form}"
    for kind, form in [*(("distance", f"within {km} km") for km in _SPREAD_KM), ("taste", "of this kind")]
    for name in COUNTS[:_SPREAD]
)
_OVERALL_NAMES = tuple(
    form.format(name) for form in ("{} new", "stay+{} stays", "{} total") for name in COUNTS
)
# The counts among which the share of stays is evidence for or against the last place.
_STAY_COUNTS = (
    "moves:wait*month",
    "moves+habit:wait*hour",
    "moves:from here*wait*month",
    "stay:as long here*wait",
)
_STAY_PICKS = [COUNTS.index(name) for name in _STAY_COUNTS]
_STAY_NAMES = ("stay:last place", *(f"stay+{name} odds" for name in _STAY_COUNTS))


class OwnCounts:
    """A candidate's `rank` is its position in `record.places`. New places share the one after the last."""

    def __init__(self, record: WeightedVisits) -> None:
        self._record = record
        visits, own = record.visits, len(record.places)
        likeness = np.array([record.likeness[name] for name in _LIKENESSES], np.float32)
        weights = likeness[_PICKS[0]]
        weights *= likeness[_PICKS[1]]
        weights *= likeness[_PICKS[2]]
        # One product sums each weight over every kept place, and over first visits, stays and all visits.
        rank = np.full(len(record.known), own + 3)
        rank[record.kept] = np.arange(own)
        groups = np.zeros((visits.size, own + 4), np.float32)
        groups[np.arange(visits.size), rank[record.slot]] = 1
        groups[:, -3], groups[:, -2], groups[:, -1] = record.is_first, visits.place == visits.previous, 1
        sums = weights @ groups
        self._counts, self._totals = sums[:, : own + 1], sums[:, -1:] + 0.1
        stays = sums[_STAY_PICKS, -2]
        self._staying = np.log([math.e, *(stays + 0.1) / (self._totals[_STAY_PICKS, 0] - stays + 0.2)])
        self.overall = Block(
            _OVERALL_NAMES, np.concatenate([sums[:, -3:-1] / self._totals, np.log(self._totals)], 1).T.ravel()
        )

    def at(self, rank: Ints) -> list[Block]:
        counts = self._counts[:, rank]
        return [
            Block(_COUNT_NAMES, np.log(1 + 10 * counts)),
            Block(_SHARE_NAMES, np.sqrt(counts / self._totals)),
            self._last_seen(rank),
        ]

    def staying(self, is_last: Bools) -> Block:
        """The user's log odds of staying put in like circumstances, which bear on the last place alone."""
        return Block(_STAY_NAMES, self._staying[:, None] * is_last)

    def around(self, east: Float32Array, north: Float32Array, category: Ints) -> Block:
        """The share of the user's visits that went near each candidate, and to places of its kind."""
        record = self._record
        shares = self._counts[:_SPREAD, :-1] * (300 / self._totals[:_SPREAD])
        squared_km = (record.east[record.kept, None] - east) ** 2 + (
            record.north[record.kept, None] - north
        ) ** 2
        near = (shares @ bell(squared_km, _SPREAD_WIDTHS)).reshape(-1, len(east))
        same_kind = record.case.places.category[record.places, None] == np.where(category < 0, -2, category)
        return Block(_SPREAD_NAMES, np.log(1 + np.concatenate([near, shares @ same_kind])))

    def _last_seen(self, rank: Ints) -> Block:
        record = self._record
        latest, count = record.latest[record.kept], record.count[record.kept]
        days, since = np.abs(record.days_ago[latest]), record.visits.size - latest
        known_for = np.abs(record.days_ago[record.first[record.kept]])
        names, seen = block(
            {
                "recency:visited": count > 0,
                "recency:days since": np.log(400 / (days + 0.005)),
                "recency:visits since": np.log(MOST_VISITS / since),
                "recency:days since first": np.log1p(known_for),
                "recency:overdue": np.log((days * count + 0.1) / (known_for + 0.1)),
                "habit:hour last time": record.likeness["hour"][latest],
                "moves:place before": since == 2,
            }
        )
        return Block(names, np.concatenate([seen, np.zeros((len(names), 1), np.float32)], 1)[:, rank])
