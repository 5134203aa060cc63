"""Cities large enough to fit on."""

import numpy as np

from mobility import AgentMob
from mobility.core.clock import DAY
from mobility.core.progress import silent
from mobility.history.case import Case, Query
from mobility.methods.fits import Fitter
from mobility.methods.options import configure
from mobility.methods.scorer.scorer import Scorer
from tests.support.cities import MONDAY, random_city

TRAINING_END = MONDAY + 28 * DAY


def large_city(seed=0):
    return random_city(seed, users=12, places=200, visits=1600)


def scorer_of(town, progress=silent, without=()):
    """Scores a case with the fit if that precedes it. Otherwise the history is too short."""
    unfitted = blind_to(*without)
    fitted = Fitter(configure("scorer"), progress).fitted(blind_to(*without), town.before(TRAINING_END))
    return lambda case: (fitted if case.query.time >= TRAINING_END else unfitted).score(case)


def blind_to(*tools):
    return AgentMob(ranker=Scorer()).without(frozenset(tools)).ranker


def case_at(town, row, frozen_at=None):
    time = int(town.visits.time[row])
    return Case(Query(town.dataset.user_ids[town.visits.user[row]], time), town.before(time, frozen_at))


def later_rows(town):
    return np.flatnonzero(town.visits.time >= TRAINING_END)
