"""Past visits as cases to learn from, each seen only through the history before it."""

from collections.abc import Iterator

import numpy as np

from mobility.history.case import Case, Query
from mobility.history.timeline import History


def past_cases(training: History, limit: int | None = None, seed: int = 0) -> Iterator[tuple[Case, int]]:
    """Each training visit as the case that it once was, with its true place, oldest first.

    Args:
        training: The history that `fit` was given.
        limit: The size of a random sample. The default is every visit whose user had an earlier one.
        seed: Chooses that sample.
    """
    visits, rows = training.everyone, training.past_cases
    for row in np.sort(np.random.default_rng(seed).permutation(rows)[:limit]).tolist():
        time = int(training.asked_at[row])
        case = Case(Query(training.user_id(visits.user[row]), time), training.rewound(time))
        yield case, int(visits.place[row])
