"""One case as numbers. Fitting, evaluation and live runs all come through `describe`."""

import math
from typing import NamedTuple

import numpy as np

from mobility.arrays import Ints
from mobility.case import Case
from mobility.clock import DAY
from mobility.scoring.columns import Singles
from mobility.scoring.habits import habit_features
from mobility.scoring.peers import Peers
from mobility.scoring.popularity import crowd_features
from mobility.scoring.record import Record
from mobility.scoring.retrieval import retrieve


class Features(NamedTuple):
    candidates: Ints  # the user's own places, then new ones, each group with the most promising first
    own: int
    names: tuple[str, ...]
    table: Singles  # a row for each candidate and a column for each name
    context_names: tuple[str, ...]
    context: Singles  # what is the same for every candidate


def describe(case: Case) -> Features:
    record = Record(case)
    peers = Peers(record)
    candidates, votes = retrieve(record, peers)
    habits, totals = habit_features(record, candidates)
    columns = habits | votes | crowd_features(record, peers, candidates)
    context = totals | _situation(record)
    return Features(
        candidates,
        len(record.places),
        tuple(columns),
        np.array(list(columns.values()), np.float32).T,
        tuple(context),
        np.array(list(context.values()), np.float32),
    )


def _situation(record: Record) -> dict[str, float]:
    now, history = record.case.now, record.case.history
    angle = now.hour * math.pi / 12
    second = max(record.visits.size - 2, 0)
    return {
        "time:wait": record.wait,
        "time:moments later": math.exp(-max(record.days_ago[-1], 0) * 200),
        "time:wait before": math.log(max(record.days_ago[second] - record.days_ago[-1], 0) * 24 + 0.25),
        "time:sine": math.sin(angle),
        "time:cosine": math.cos(angle),
        "time:half-day sine": math.sin(2 * angle),
        "time:half-day cosine": math.cos(2 * angle),
        "time:weekend": now.weekday >= 5,
        "time:frozen": history.horizon < history.time,
        "time:days frozen": math.log1p((history.time - history.horizon) / DAY),
        "recency:places": math.log(len(record.known)),
        "recency:last was new": record.is_first[-1],
        "distance:last step": math.log(record.squared_km[record.slot[second]] + 0.01),
    }
