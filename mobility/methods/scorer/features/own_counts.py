"""Features from the user's own visits: weighted counts of each candidate, its surroundings and its kind."""

import numpy as np

from mobility.core.arrays import Bools, Ints
from mobility.methods.scorer.features.columns import FeatureBlock, Float32Array, block, joined
from mobility.methods.scorer.features.kernels import bell, column
from mobility.methods.scorer.features.weighted_visits import MOST_VISITS, WeightedVisits
from mobility.methods.scorer.segments import Segments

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


def _rows(form: str) -> Ints:
    return np.flatnonzero([form in forms.split() for forms in COUNTS.values()])


def _names(rows: Ints, *patterns: str) -> tuple[str, ...]:
    return tuple(pattern.format(list(COUNTS)[row]) for pattern in patterns for row in rows)


_COUNT, _SHARE, _NEAR, _KIND, _ODDS, _OVERALL = map(
    _rows, ("count", "share", "near", "kind", "odds", "overall")
)
_OWN_NAMES = _names(_COUNT, "{} count") + _names(_SHARE, "{} share")
_AROUND_NAMES = _names(_NEAR, *(f"distance+{{}} within {km} km" for km in _NEAR_KM))
_AROUND_NAMES += _names(_KIND, "taste+{} of this kind")
_STAY_NAMES = ("stay:last place", *_names(_ODDS, "stay+{} odds"))
_OVERALL_NAMES = _names(_OVERALL, "{} new", "{} total")


class OwnCounts:
    """A candidate's `own` is its position in `past.places`. New places share the one after the last."""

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
        new = known.cases.sums(weights.take(past.first, axis=1)[_OVERALL])
        overall = totals[_OVERALL]
        self.overall = FeatureBlock(_OVERALL_NAMES, np.concatenate([new / overall, np.log(overall)]))
        stays = past.segments.sums(weights[_ODDS] * (visits.place == visits.previous))
        odds = (stays + 0.1) / (np.abs(totals[_ODDS] - stays) + 0.2)
        self._staying = np.concatenate([np.ones_like(odds[:1]), np.log(odds)])

    def at(self, own: Ints) -> FeatureBlock:
        counts = np.concatenate([np.log(1 + 10 * self._counts[_COUNT]), np.sqrt(self._shares[_SHARE])])
        names, values = joined(FeatureBlock(_OWN_NAMES, counts), self._last_seen())
        values = np.concatenate([values, np.zeros((len(names), 1), np.float32)], axis=1)
        return FeatureBlock(names, values.take(own, axis=1))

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
