"""Past visits as cases to learn from, each seen only through the history before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Floats, Ints
from mobility.history import History
from mobility.history.case import Case, Query
from mobility.methods.scorer.features.candidates import Candidates, Features

MOST_CASES = 32_000
_ENOUGH_TO_HALVE = 4000  # past this, every second visit teaches nearly as much, in half the time
_FROZEN_SHARE = 0.12  # so that one fit also serves evaluations whose statistics are frozen
_LONGEST_FREEZE = 0.3  # of the training split's length
# This many of the user's leading places, and of the new ones, are always kept. The rest are sampled.
_SURE_OWN, _SURE_NEW = 8, 5


class Example(NamedTuple):
    features: Features
    chance: Floats  # that each candidate had of being sampled
    truth: int  # the visited place's position among them, or -1 if it was not retrieved


def sample_rows(training: History, rng: np.random.Generator) -> Ints:
    """Rows in random order, leaning toward the recent end and away from the busiest users."""
    visits = training.everyone
    rows = training.past_cases
    weight = (0.1 + rows / visits.size) / np.bincount(visits.user)[visits.user[rows]] ** 0.3
    draw = rng.exponential(size=len(rows)) / weight
    wanted = min(MOST_CASES, max(_ENOUGH_TO_HALVE, len(rows) // 2))
    return rng.permutation(rows[np.argsort(draw, kind="stable")[:wanted]])


def examples(training: History, rows: Ints, rng: np.random.Generator) -> Iterator[Example]:
    visits = training.everyone
    start, end = int(visits.time[0]), int(visits.time[-1])
    for row in rows.tolist():
        time = int(visits.time[row])
        freeze = rng.random() * min(_LONGEST_FREEZE * (end - start), time - start)
        history = training.rewound(time, time - int(freeze) if rng.random() < _FROZEN_SHARE else None)
        search = Candidates(Case(Query(training.user_id(visits.user[row]), time), history))
        is_truth = search.candidates == visits.place[row]
        rank = np.arange(1, len(is_truth) + 1)
        chance = np.minimum(
            np.concatenate([_SURE_OWN / rank[: search.own], _SURE_NEW / rank[: -search.own]]), 1
        )
        chosen = ((rng.random(len(chance)) < chance) | is_truth).nonzero()[0]
        truth = int(is_truth[chosen].argmax()) if is_truth.any() else -1
        yield Example(search.features(chosen), chance[chosen], truth)
