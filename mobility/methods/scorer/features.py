"""Cases and their candidates as numbers. Fitting, evaluation and live runs all come through `features_of`.

A feature's name starts with the kinds of evidence that it uses, as in "moves+habit:wait*hour count".
It is explained under the first of them.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY, SATURDAY
from mobility.methods.scorer.own_visits import MOST_VISITS, WeightedVisits, bell, log_hours, offsets
from mobility.methods.scorer.retrieval import Candidates, Peers
from mobility.methods.scorer.segments import Float32Array, Segments

Columns = dict[str, NDArray[Any]]  # some features by name, with a value for each candidate or each case

_DISTANCE_BANDS = 15
_CROWD_VISITS = 28  # the latest to each candidate, by anyone
_WEEK_HOURS = 168
_NEAR_KM = (0.3, 1.0, 3.0)
_PROFILE_NAMES = tuple(f"crowd+habit:{name}" for name in ("hour", "hours", "day type", "weekly"))


class Features(NamedTuple):
    """What the network reads of some cases and of their candidates."""

    cases: Segments  # which candidates belong to each case
    names: tuple[str, ...]
    table: NDArray[Any]  # a row for each candidate, and a column for each of `names`
    category: Ints  # each candidate's, or -1
    context_names: tuple[str, ...]
    context: Float32Array  # a row for each case, and a column for each of `context_names`
    last_category: Ints

    def split(self) -> Iterator["Features"]:
        """Copy each case's features to arrays of its own, so that rounding does not depend on the batch."""
        for case, rows in enumerate(self.cases.slices()):
            one = slice(case, case + 1)
            yield self._replace(
                cases=Segments(self.cases.sizes[one]),
                table=self.table[rows].copy("F"),
                category=self.category[rows],
                context=self.context[one].copy(),
                last_category=self.last_category[one],
            )


def features_of(found: Candidates, chosen: Bools) -> Features:
    """Describe the `chosen` candidates. None is affected by which others, or which cases, are with it."""
    past, rows = found.past, np.flatnonzero(chosen)
    cases = Segments(rows.searchsorted(found.cases.stops) - rows.searchsorted(found.cases.starts))
    places, city = found.places[rows], past.cases.places
    own = np.where(found.is_new[rows], len(past.places), cases.each(past.own.starts) + found.rank[rows])
    last = cases.each(past.last_place)
    east, north = offsets(city, last, places)
    category = city.category[places]
    counts = _OwnCounts(past)
    table = {
        **counts.at(own),
        **counts.staying(places == last, cases),
        **counts.around(east, north, category, cases),
        **_geometry(past, east, north, cases),
        **_popularity(past, found.peers, places, cases),
        **found.support(rows),
        "taste:same kind as last": (category == city.category[last]) & (category >= 0),
    }
    context = counts.overall() | _situation(past)
    return Features(
        cases=cases,
        names=tuple(table),
        table=_stacked(table).T,
        category=category,
        context_names=tuple(context),
        context=_stacked(context).T,
        last_category=city.category[past.last_place],
    )


def _stacked(columns: Columns) -> Float32Array:
    """One array, with a row for each feature."""
    return np.array(list(columns.values()), np.float32)


# Each count weighs a visit by the product of up to three likenesses (see `WeightedVisits`). Beside it are the
# forms of it that helped on validation cases:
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


@cache
def _rows(form: str) -> Ints:
    """The positions in `COUNTS` of the counts that have a form."""
    return np.flatnonzero([form in forms.split() for forms in COUNTS.values()])


@cache
def _names(form: str, pattern: str) -> list[str]:
    """A `pattern`, filled in with the name of each count that has a form."""
    return [pattern.format(list(COUNTS)[row]) for row in _rows(form)]


def _named(form: str, pattern: str, values: NDArray[Any]) -> Columns:
    return dict(zip(_names(form, pattern), values, strict=True))


class _OwnCounts:
    """The features that `COUNTS` lists. `overall` gives those of the case, and the rest a candidate's."""

    def __init__(self, past: WeightedVisits) -> None:
        self._past = past
        self._weights = np.ones((len(COUNTS), past.visits.size), np.float32)
        for row, name in zip(self._weights, COUNTS, strict=True):
            for factor in name.partition(":")[2].split("*"):
                row *= past.likeness[factor]
        counts = past.known.members.sums(self._weights.take(past.known.order, axis=1))
        self._totals = past.known.cases.sums(counts) + 0.1
        self._counts = counts.take(past.kept, axis=1)
        self._shares = self._counts / past.own.each(self._totals)

    def overall(self) -> Columns:
        """How many like visits each user has made, and the share of them that went somewhere new."""
        past, totals = self._past, self._totals[_rows("overall")]
        first_visits = past.known.cases.sums(self._weights.take(past.first, axis=1)[_rows("overall")])
        return {
            **_named("overall", "{} new", first_visits / totals),
            **_named("overall", "{} total", np.log(totals)),
        }

    def at(self, positions: Ints) -> Columns:
        """The counts at these `positions` in `past.places`. One past the end gives a new place's zeros."""
        own = {
            **_named("count", "{} count", np.log(1 + 10 * self._counts[_rows("count")])),
            **_named("share", "{} share", np.sqrt(self._shares[_rows("share")])),
            **_last_seen(self._past),
        }
        values = np.hstack([_stacked(own), np.zeros((len(own), 1), np.float32)])
        return dict(zip(own, values.take(positions, axis=1), strict=True))

    def staying(self, is_last: Bools, cases: Segments) -> Columns:
        """The user's log odds of staying put in like circumstances, which bear on the last place alone."""
        visits, rows = self._past.visits, _rows("odds")
        stays = self._past.segments.sums(self._weights[rows] * (visits.place == visits.previous))
        odds = (stays + 0.1) / (np.abs(self._totals[rows] - stays) + 0.2)
        log_odds = cases.each(np.log(odds)) * is_last
        return {"stay:last place": is_last, **_named("odds", "stay+{} odds", log_odds)}

    def around(self, east: Float32Array, north: Float32Array, category: Ints, cases: Segments) -> Columns:
        """The share of the user's visits that went near each candidate, and to places of its kind."""
        past = self._past
        own_east, own_north = past.east[past.kept, None], past.north[past.kept, None]
        own_category = past.cases.places.category[past.places, None]
        category = np.where(category < 0, -2, category)  # two places that have none are not alike
        by_distance, by_kind = self._shares[_rows("near")], self._shares[_rows("kind")]
        widths = np.array(_NEAR_KM, np.float32)[:, None, None]
        near, alike = [], []
        # A small product for each case is quicker than one array of every pair of places.
        for own, these in zip(past.own.slices(), cases.slices(), strict=True):
            squared_km = (own_east[own] - east[these]) ** 2 + (own_north[own] - north[these]) ** 2
            near.append(by_distance[:, own].copy() @ bell(squared_km, widths))
            alike.append(by_kind[:, own].copy() @ (own_category[own] == category[these]))

        columns: Columns = {}
        for km, shares in zip(_NEAR_KM, np.concatenate(near, axis=-1), strict=True):
            columns |= _named("near", f"distance+{{}} within {km} km", np.log(1 + 300 * shares))
        return columns | _named("kind", "taste+{} of this kind", np.log(1 + 300 * np.hstack(alike)))


def _last_seen(past: WeightedVisits) -> Columns:
    """When, and how often, the user has been to each of their own candidates."""
    latest, count = past.latest[past.kept], past.known.members.sizes[past.kept]
    days, since = np.abs(past.days_ago[latest]), past.own.each(past.segments.stops) - latest
    known_for = np.abs(past.days_ago[past.first[past.kept]])
    return {
        "recency:visited": count > 0,
        "recency:days since": np.log(400 / (days + 0.005)),
        "recency:visits since": np.log(MOST_VISITS / since),
        "recency:days since first": np.log1p(known_for),
        "recency:overdue": np.log((days * count + 0.1) / (known_for + 0.1)),
        "habit:hour last time": past.likeness["hour"][latest],
    }


def _situation(past: WeightedVisits) -> Columns:
    """The features of the case itself: its time, and how long the user has been where they are."""
    cases, second = past.cases, past.before[past.last]
    angle, last_ago = cases.hour * (math.pi / 12), past.days_ago[past.last]
    return {
        "time:wait": past.wait,
        "time:moments later": np.exp(np.abs(last_ago) * -200),
        "time:wait before": log_hours(past.days_ago[second] - last_ago),
        "time:sine": np.sin(angle),
        "time:cosine": np.cos(angle),
        "time:half-day sine": np.sin(2 * angle),
        "time:half-day cosine": np.cos(2 * angle),
        "time:weekend": cases.weekday >= SATURDAY,
        "time:frozen": cases.horizon < cases.time,
        "time:days frozen": np.log1p((cases.time - cases.horizon) / DAY),
        "stay:length": past.stay,
        "recency:places": np.log(past.known.cases.sizes),
    }


def _geometry(past: WeightedVisits, east: Float32Array, north: Float32Array, cases: Segments) -> Columns:
    """Where each candidate lies from the last place, from the way that the user was going, and from home.

    `east` and `north` are the candidates' offsets from the last place, in km.
    """
    known = past.known
    second = known.slot[past.before[past.last]]
    home, _ = known.cases.highest(known.members.sizes, 1)

    def km_from(point_east: Float32Array, point_north: Float32Array) -> Float32Array:
        return np.sqrt((east - cases.each(point_east)) ** 2 + (north - cases.each(point_north)) ** 2)

    squared = east**2 + north**2
    from_last = np.sqrt(squared)
    from_second = km_from(past.east[second], past.north[second])
    from_ahead = km_from(-past.east[second], -past.north[second])  # the last step, taken once more
    from_home = km_from(past.east[home], past.north[home])
    return {
        "distance:from last": np.log(from_last + 0.05),
        "distance:beside last": bell(squared, 0.7),
        "distance:speed": np.log1p(from_last * cases.each(0.1 / np.exp(past.wait))),
        "distance:from second": np.log(from_second + 0.05),
        "distance:from ahead": np.log(from_ahead + 0.05),
        "distance:heading": (from_second - from_ahead) / (from_last + 0.3),
        "distance:homeward": np.arcsinh(from_home - cases.each(np.sqrt(past.squared_km[home]))),
        "distance:usual step": _usual_steps(past)[cases.owner, _band(squared)],
    }


def _usual_steps(past: WeightedVisits) -> Float32Array:
    """The log share of the user's steps in each band of length, after a like wait at a like hour."""
    east, north = past.east[past.known.slot], past.north[past.known.slot]
    steps = (east - east[past.before]) ** 2 + (north - north[past.before]) ** 2
    like = past.likeness["wait"] * (past.likeness["hours"] + 0.2)
    like[past.segments.starts] = 0
    bands = past.segments.owner * _DISTANCE_BANDS + _band(steps)
    usual = np.bincount(bands, like, len(past.cases) * _DISTANCE_BANDS).reshape(-1, _DISTANCE_BANDS) + 0.1
    return np.log(usual / usual.sum(axis=1, keepdims=True))


def _band(squared_km: Float32Array) -> Ints:
    """The band that each distance is in. The first ends at 80 m, and each other about 1.65 times as far."""
    return np.minimum(np.log(1 + squared_km * 270), _DISTANCE_BANDS - 1).astype(np.int64)


@cache
def _profile_weights() -> Float32Array:
    """For each hour of the week, how much a visit at any other counts toward each of `_PROFILE_NAMES`."""
    day, hour = np.divmod(np.arange(_WEEK_HOURS), 24)
    squared = ((hour[:, None] - hour + 12) % 24 - 12.0) ** 2
    hours, weekday = bell(squared, 4), day[:, None] == day
    day_type = (day[:, None] >= SATURDAY) == (day >= SATURDAY)
    weights = np.stack([bell(squared, 1.5), hours, hours * day_type, hours * weekday], dtype=np.float32)
    return weights.reshape(len(_PROFILE_NAMES), -1)


def _popularity(past: WeightedVisits, peers: Peers, places: Ints, candidates: Segments) -> Columns:
    """Who has lately been to each candidate, and at what hours."""
    cases, case = past.cases, candidates.owner
    seen = cases.visits_to(case, places, _CROWD_VISITS)
    visits = Segments(seen.sizes)
    by_others = seen.user != visits.each(cases.user[case])
    squared_seconds = (visits.each(cases.time[case]) - seen.time).astype(np.float32) ** 2
    alike, together = peers.ties(visits.each(case), seen.user)
    weights = {
        "crowd:newcomers": seen.first,
        "crowd:others": by_others,
        "crowd:newcomers lately": bell(squared_seconds, 3e6) * seen.first,
        "crowd:others today": bell(squared_seconds, 80_000) * by_others,
        "crowd:peers": alike * (np.float32(0.2) + seen.first),
        "crowd:companions": together,
        "crowd:companions just now": 10 * together * bell(squared_seconds, 5400),
    }
    counts = dict(zip(weights, visits.sums(_stacked(weights)), strict=True))
    read = (seen.sizes + 1).astype(np.float32)
    counts["crowd:newcomers"] /= read
    counts["crowd:others"] /= read
    counts["crowd:visits"] = seen.totals.astype(np.float32)

    week_hour = cases.weekday * 24 + cases.hour.astype(np.int64)
    pairs = visits.each(week_hour[case] * _WEEK_HOURS) + seen.week_hour
    profile = visits.sums(_profile_weights().take(pairs, axis=1))
    columns = {name: np.log(1 + 5 * count) for name, count in counts.items()}
    return columns | dict(zip(_PROFILE_NAMES, np.log((profile + 0.2) / read), strict=True))
