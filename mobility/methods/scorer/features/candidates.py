"""Cases as numbers. Fitting, evaluation and live runs all come through `CandidateBatch.features`."""

import math
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY, SATURDAY
from mobility.history.batch import CaseBatch
from mobility.methods.scorer.features.columns import FeatureBlock, block, joined
from mobility.methods.scorer.features.geometry import geometry
from mobility.methods.scorer.features.kernels import log_hours
from mobility.methods.scorer.features.own_counts import OwnCounts
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.popularity import popularity
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.offsets import offsets
from mobility.methods.scorer.retrieval import Retrieval
from mobility.methods.scorer.segments import Segments


class Features(NamedTuple):
    cases: Segments  # of candidates
    table: FeatureBlock  # a number for each candidate
    category: Ints  # each candidate's, or -1
    context: FeatureBlock  # a number for each case
    last_category: Ints


class CandidateBatch:
    """The `places` to be ranked, in a segment for each of the `cases`: the user's own, then new ones."""

    def __init__(self, cases: CaseBatch) -> None:
        self._past = past = WeightedVisits(cases)
        self._peers = Peers(past)
        self._retrieval = Retrieval(past, self._peers)
        self.places, self.cases = self._retrieval.places, self._retrieval.cases
        rank, own = self.cases.rank, self.cases.each(past.own.sizes)
        self.is_new = rank >= own
        self.rank = rank - own * self.is_new  # by priority, among the case's own places or its new ones

    def features(self, chosen: Bools) -> Features:
        """Describe some of the candidates. None is affected by which others, or which cases, are with it."""
        past, rows = self._past, chosen.nonzero()[0]
        cases = Segments(rows.searchsorted(self.cases.stops) - rows.searchsorted(self.cases.starts))
        places, counts, every = self.places[rows], OwnCounts(past), past.cases.places
        own = np.where(self.is_new[rows], len(past.places), cases.each(past.own.starts) + self.rank[rows])
        last = cases.each(past.last_place)
        east, north = offsets(every, last, places)
        category = every.category[places]
        table = joined(
            counts.at(own),
            counts.staying(places == last, cases),
            counts.around(east, north, category, cases),
            geometry(past, east, north, cases),
            *popularity(past, self._peers, places, cases),
            self._retrieval.support(rows),
            block({"taste:same kind as last": (category == every.category[last]) & (category >= 0)}),
        )
        context = joined(counts.overall, _situation(past))
        return Features(cases, table, category, context, every.category[past.last_place])


def _situation(past: WeightedVisits) -> FeatureBlock:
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
