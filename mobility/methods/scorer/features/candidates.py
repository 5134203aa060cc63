"""One case as numbers. Fitting, evaluation and live runs all come through `Candidates.features`."""

import math
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Ints
from mobility.core.clock import DAY
from mobility.history.case import Case
from mobility.methods.scorer.features.columns import Block, block, joined
from mobility.methods.scorer.features.geometry import geometry
from mobility.methods.scorer.features.own_counts import OwnCounts
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.popularity import popularity
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.retrieval import retrieve


class Features(NamedTuple):
    table: Block  # a number for each candidate
    context: Block  # what is the same for all of them
    category: Ints  # each candidate's, or -1
    last_category: int


class Candidates:
    """A case's candidates: `own` places of the user's, then new ones, each group most promising first."""

    def __init__(self, case: Case) -> None:
        self._record = WeightedVisits(case)
        self._peers = Peers(self._record)
        self.candidates, self._votes = retrieve(self._record, self._peers)
        self.own = len(self._record.places)

    def features(self, chosen: Ints) -> Features:
        """Describe the candidates at these positions. None is affected by which others are chosen."""
        record, case = self._record, self._record.case
        candidates, habits = self.candidates[chosen], OwnCounts(record)
        east, north = np.array(case.places.offsets_km(case.last_place, candidates), np.float32)
        category, last_category = case.places.category[candidates], int(case.places.category[case.last_place])
        table = joined(
            *habits.at(np.minimum(chosen, self.own)),
            habits.staying(candidates == case.last_place),
            habits.around(east, north, category),
            geometry(record, east, north),
            *popularity(record, self._peers, candidates),
            Block(self._votes.names, self._votes.values[:, chosen]),
            block({"taste:same kind as last": (category == last_category) & (last_category >= 0)}),
        )
        return Features(table, joined(habits.overall, _situation(record)), category, last_category)


def _situation(record: WeightedVisits) -> Block:
    now, history = record.case.now, record.case.history
    angle = now.hour * math.pi / 12
    second_ago, last_ago = record.days_ago[-2:][[0, -1]].tolist()
    return block(
        {
            "time:wait": record.wait,
            "time:moments later": math.exp(-abs(last_ago) * 200),
            "time:wait before": math.log(abs(second_ago - last_ago) * 24 + 0.1),
            "time:sine": math.sin(angle),
            "time:cosine": math.cos(angle),
            "time:half-day sine": math.sin(2 * angle),
            "time:half-day cosine": math.cos(2 * angle),
            "time:weekend": now.weekday >= 5,
            "time:frozen": history.horizon < history.time,
            "time:days frozen": math.log1p((history.time - history.horizon) / DAY),
            "stay:length": record.stay,
            "recency:places": math.log(len(record.known)),
            "recency:last was new": record.is_first[-1],
            "distance:last step": math.log(record.squared_km[record.slot[-2:][0]] + 0.01),
        }
    )
