"""Cases as numbers. Fitting, evaluation and live runs all come through `Candidates.features`."""

import math
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY
from mobility.history.batch import CaseBatch
from mobility.methods.scorer.features.columns import Block, block, joined
from mobility.methods.scorer.features.geometry import geometry
from mobility.methods.scorer.features.own_counts import OwnCounts
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.popularity import popularity
from mobility.methods.scorer.features.weighted_visits import WeightedVisits, log_hours
from mobility.methods.scorer.numeric import Runs
from mobility.methods.scorer.offsets import offsets
from mobility.methods.scorer.retrieval import Retrieval


class Features(NamedTuple):
    cases: Runs  # of candidates
    table: Block  # a number for each candidate
    category: Ints  # each candidate's, or -1
    context: Block  # a number for each case
    last_category: Ints


class Candidates:
    """The `places` to be ranked, in a run for each of the `cases`: the user's own, then new ones."""

    def __init__(self, cases: CaseBatch) -> None:
        self._record = record = WeightedVisits(cases)
        self._peers = Peers(record)
        self._retrieval = Retrieval(record, self._peers)
        self.places, self.cases = self._retrieval.places, self._retrieval.cases
        rank, own = self.cases.rank, self.cases.each(record.own.sizes)
        self.is_new = rank >= own
        self.rank = rank - own * self.is_new  # by promise, among the case's own places or its new ones

    def features(self, chosen: Bools) -> Features:
        """Describe some of the candidates. None is affected by which others, or which cases, are with it."""
        record, rows = self._record, chosen.nonzero()[0]
        cases = Runs(rows.searchsorted(self.cases.stops) - rows.searchsorted(self.cases.starts))
        places, counts, every = self.places[rows], OwnCounts(record), record.cases.places
        own = np.where(self.is_new[rows], len(record.places), cases.each(record.own.starts) + self.rank[rows])
        last = cases.each(record.last_place)
        east, north = offsets(every, last, places)
        category = every.category[places]
        table = joined(
            counts.at(own),
            counts.staying(places == last, cases),
            counts.around(east, north, category, cases),
            geometry(record, east, north, cases),
            *popularity(record, self._peers, places, cases),
            self._retrieval.support(rows),
            block({"taste:same kind as last": (category == every.category[last]) & (category >= 0)}),
        )
        context = joined(counts.overall, _situation(record))
        return Features(cases, table, category, context, every.category[record.last_place])


def _situation(record: WeightedVisits) -> Block:
    cases, second = record.cases, record.before[record.last]
    angle, last_ago = cases.hour * (math.pi / 12), record.days_ago[record.last]
    return block(
        {
            "time:wait": record.wait,
            "time:moments later": np.exp(np.abs(last_ago) * -200),
            "time:wait before": log_hours(record.days_ago[second] - last_ago),
            "time:sine": np.sin(angle),
            "time:cosine": np.cos(angle),
            "time:half-day sine": np.sin(2 * angle),
            "time:half-day cosine": np.cos(2 * angle),
            "time:weekend": cases.weekday >= 5,
            "time:frozen": cases.horizon < cases.time,
            "time:days frozen": np.log1p((cases.time - cases.horizon) / DAY),
            "stay:length": record.stay,
            "recency:places": np.log(record.known.cases.sizes),
        }
    )
