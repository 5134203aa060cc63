"""Cases as numbers. Fitting, evaluation and live runs all come through `CandidateBatch.features`."""

import math
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY, SATURDAY
from mobility.history.batch import CaseBatch
from mobility.methods.scorer.columns import (
    FeatureBlock,
    Float32Array,
    bell,
    block,
    joined,
    log_hours,
    offsets,
)
from mobility.methods.scorer.own_visits import OwnCounts, WeightedVisits
from mobility.methods.scorer.retrieval import Peers, Retrieved
from mobility.methods.scorer.segments import Segments

_DISTANCE_BANDS = 15
_CROWD_VISITS = 28  # the latest to each candidate, by anyone
_WEEK_HOURS = 168
_PROFILE_NAMES = tuple(f"crowd+habit:{name}" for name in ("hour", "hours", "day type", "weekly"))


class Features(NamedTuple):
    """What is known of some cases and of their candidates."""

    cases: Segments  # which candidates belong to each case
    table: FeatureBlock  # a number for each candidate
    category: Ints  # each candidate's, or -1
    context: FeatureBlock  # a number for each case
    last_category: Ints


class CandidateBatch(Retrieved):
    """The candidates of some cases, which it can describe."""

    def __init__(self, cases: CaseBatch) -> None:
        self._past = WeightedVisits(cases)
        self._peers = Peers(self._past)
        super().__init__(self._past, self._peers)

    def features(self, chosen: Bools) -> Features:
        """Describe the `chosen` candidates. None is affected by which others, or which cases, are with it."""
        past, rows = self._past, np.flatnonzero(chosen)
        cases = Segments(rows.searchsorted(self.cases.stops) - rows.searchsorted(self.cases.starts))
        places, city = self.places[rows], past.cases.places
        own = np.where(self.is_new[rows], len(past.places), cases.each(past.own.starts) + self.rank[rows])
        last = cases.each(past.last_place)
        east, north = offsets(city, last, places)
        category = city.category[places]
        counts = OwnCounts(past)
        table = joined(
            counts.at(own),
            counts.staying(places == last, cases),
            counts.around(east, north, category, cases),
            _geometry(past, east, north, cases),
            _popularity(past, self._peers, places, cases),
            self.support(rows),
            block({"taste:same kind as last": (category == city.category[last]) & (category >= 0)}),
        )
        return Features(
            cases=cases,
            table=table,
            category=category,
            context=joined(counts.overall, _situation(past)),
            last_category=city.category[past.last_place],
        )


def _situation(past: WeightedVisits) -> FeatureBlock:
    """The features of the case itself: its time, and how long the user has been where they are."""
    cases, second = past.cases, past.before[past.last]
    angle, last_ago = cases.hour * (math.pi / 12), past.days_ago[past.last]
    return block(
        {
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
    )


def _geometry(past: WeightedVisits, east: Float32Array, north: Float32Array, cases: Segments) -> FeatureBlock:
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
    return block(
        {
            "distance:from last": np.log(from_last + 0.05),
            "distance:beside last": bell(squared, 0.7),
            "distance:speed": np.log1p(from_last * cases.each(0.1 / np.exp(past.wait))),
            "distance:from second": np.log(from_second + 0.05),
            "distance:from ahead": np.log(from_ahead + 0.05),
            "distance:heading": (from_second - from_ahead) / (from_last + 0.3),
            "distance:homeward": np.arcsinh(from_home - cases.each(np.sqrt(past.squared_km[home]))),
            "distance:usual step": _usual_steps(past)[cases.owner, _band(squared)],
        }
    )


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


def _profile_weights() -> Float32Array:
    """For each hour of the week, how much a visit at any other counts toward each of `_PROFILE_NAMES`."""
    day, hour = np.divmod(np.arange(_WEEK_HOURS), 24)
    squared = ((hour[:, None] - hour + 12) % 24 - 12.0) ** 2
    hours, weekday = bell(squared, 4), day[:, None] == day
    day_type = (day[:, None] >= SATURDAY) == (day >= SATURDAY)
    weights = np.stack([bell(squared, 1.5), hours, hours * day_type, hours * weekday], dtype=np.float32)
    return weights.reshape(len(_PROFILE_NAMES), -1)


_PROFILE_WEIGHTS = _profile_weights()


def _popularity(past: WeightedVisits, peers: Peers, places: Ints, candidates: Segments) -> FeatureBlock:
    """Who has lately been to each candidate, and at what hours."""
    cases, case = past.cases, candidates.owner
    seen = cases.crowd.at(case, places, _CROWD_VISITS)
    visits = Segments(seen.sizes)
    by_others = seen.user != visits.each(cases.user[case])
    squared_seconds = (visits.each(cases.time[case]) - seen.time).astype(np.float32) ** 2
    alike, together = peers.ties(visits.each(case), seen.user)
    names, weights = block(
        {
            "crowd:newcomers": seen.first,
            "crowd:others": by_others,
            "crowd:newcomers lately": bell(squared_seconds, 3e6) * seen.first,
            "crowd:others today": bell(squared_seconds, 80_000) * by_others,
            "crowd:peers": alike * (np.float32(0.2) + seen.first),
            "crowd:companions": together,
            "crowd:companions just now": 10 * together * bell(squared_seconds, 5400),
        }
    )
    counts, read = visits.sums(weights), (seen.sizes + 1).astype(np.float32)
    counts[:2] /= read  # the first two are shares of the visits that were read
    counts = np.concatenate([counts, [seen.totals]], dtype=np.float32)

    week_hour = cases.weekday * 24 + cases.hour.astype(np.int64)
    pairs = visits.each(week_hour[case] * _WEEK_HOURS) + seen.week_hour
    profile = visits.sums(_PROFILE_WEIGHTS.take(pairs, axis=1))
    return joined(
        FeatureBlock((*names, "crowd:visits"), np.log(1 + 5 * counts)),
        FeatureBlock(_PROFILE_NAMES, np.log((profile + 0.2) / read)),
    )
