"""Past visits as cases to learn from, each seen only through the history before it."""

from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Floats, Ints
from mobility.history import History
from mobility.methods.scorer.features.candidates import CandidateBatch, Features

MOST_CASES = 150_000  # which bounds a fit's time and memory
_FROZEN_SHARE = 0.1  # so that one fit also serves evaluations whose statistics are frozen
_LONGEST_FREEZE = 0.3  # of the training split's length
# This many of the user's leading places, and of the new ones, are always kept. The rest are sampled.
_SURE_OWN, _SURE_NEW = 6, 2.5


class Examples(NamedTuple):
    features: Features
    chance: Floats  # that each candidate had of being sampled
    truth: Ints  # the positions of the candidates that were visited. A case may have none


def sample_rows(training: History, rng: np.random.Generator) -> Ints:
    """Every past case, in random order. Where there are too many, the recent ones are likelier to be kept."""
    rows = training.past_cases
    draw = rng.exponential(size=len(rows)) / (0.1 + rows / len(training))
    return rng.permutation(rows[np.argsort(draw, kind="stable")[:MOST_CASES]])


def examples(training: History, rows: Ints, rng: np.random.Generator) -> Examples:
    visits, times = training.everyone, training.asked_at[rows]
    start, end = visits.time[0], visits.time[-1]
    freeze = rng.random(len(rows)) * np.minimum(_LONGEST_FREEZE * (end - start), times - start)
    horizons = times - np.maximum(freeze, 0).astype(np.int64) * (rng.random(len(rows)) < _FROZEN_SHARE)
    found = CandidateBatch(training.batch(visits.user[rows], times, horizons))
    is_truth = found.places == found.cases.each(visits.place[rows])
    chance = np.minimum(np.where(found.is_new, _SURE_NEW, _SURE_OWN) / (found.rank + 1), 1)
    chosen = (rng.random(len(chance)) < chance) | is_truth
    return Examples(found.features(chosen), chance[chosen], is_truth[chosen].nonzero()[0])
