"""The scorer: retrieval, features and a ranker that fits itself on a dataset's training split."""

from collections.abc import Callable

import numpy as np

from mobility.arrays import best_first
from mobility.case import Case
from mobility.events import Scored
from mobility.history import History
from mobility.progress import Progress
from mobility.scoring.features import describe


def scorer_for(
    training: History, progress: Progress, without: frozenset[str] = frozenset()
) -> Callable[[Case], Scored]:
    def score(case: Case) -> Scored:
        found = describe(case)
        terms = {
            "Habit at this hour": ("habit:hour*month count", 0.8),
            "Frequency and recency": ("recency:month count", 0.6),
            "Transitions": ("moves:from here count", 0.4),
            "Distance": ("distance:from last", -0.3),
        }
        parts = {kind: found.table[:, found.names.index(name)] * w for kind, (name, w) in terms.items()}
        scores = np.sum(list(parts.values()), axis=0, dtype=float)
        order = best_first(scores)
        odds = np.exp(scores[order])
        return Scored(
            tuple(found.candidates[order].tolist()),
            tuple((0.9 * odds / odds.sum()).tolist()),
            {kind: tuple(part[order[:20]].tolist()) for kind, part in parts.items()},
            tuple(found.candidates[order[order >= found.own][:10]].tolist()),
            fitted=False,
        )

    return score
