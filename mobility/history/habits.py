"""Simple statistics of a user's habits, which tools, baselines and strata share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import NamedTuple, TypeVar

import numpy as np

from mobility.core.arrays import Floats, Ints, Ranking, commonest, distinct
from mobility.core.clock import DAY
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.settings import Settings
from mobility.history.visits import Visits

T = TypeVar("T")
VISITS_READ = 3600  # enough for the whole record of any user in YJMob
NEAR_HOURS = 1


def _once_a_case(function: Callable[[Case], T]) -> Callable[[Case], T]:
    """Keep a statistic on its case, since several tools ask for it."""
    attribute = f"_{function.__name__}"

    @wraps(function)
    def kept(case: Case) -> T:
        if not hasattr(case, attribute):
            setattr(case, attribute, function(case))
        return getattr(case, attribute)

    return kept


def hours_apart(hours: Floats, hour: float) -> Floats:
    """The gap in time of day, round the clock: 23:00 is two hours from 01:00."""
    gap = np.abs(hours - hour)
    return np.minimum(gap, 24 - gap)


def days_ago(case: Case) -> Floats:
    """How long before the target each of the user's visits was."""
    return (case.query.time - case.own.time) / DAY


def favourites(case: Case) -> Ints:
    """The user's places, most visited first. Under frozen statistics, newly found ones follow."""
    return distinct(commonest(case.own.place)[0], case.recent.place[::-1])


def filled(leaders: Ints, case: Case) -> Ranking:
    """A ranking that starts with `leaders` and goes on with the user's favourites."""
    return tuple(distinct(leaders, favourites(case))[:RANKING_LENGTH].tolist())


@dataclass(frozen=True)
class Regularity:
    """Where the user was at this weekday and hour on earlier days, commonest first."""

    places: Ints
    counts: Ints
    days: int

    @property
    def share(self) -> float:
        """The commonest place's share of those visits."""
        return float(self.counts[0] / self.counts.sum()) if self.days else 0.0

    def is_strong(self, settings: Settings) -> bool:
        """Whether the habit is regular enough for a fast path."""
        return self.days >= settings.fast_days and self.share >= settings.fast_share


@_once_a_case
def regularity(case: Case) -> Regularity:
    """Count the user's visits at the target's weekday and hour on earlier days."""
    own, now = case.own, case.now
    rows = (own.weekday == now.weekday).nonzero()[0]
    rows = rows[(own.hour[rows].astype(int) == int(now.hour)) & (own.day[rows] < now.day)]
    return Regularity(*commonest(own.place[rows]), days=len(set(own.day[rows].tolist())))


class LatestVisits(NamedTuple):
    """The user's latest visits, seen from the target. Their number is bounded, and so is a case's cost."""

    visits: Visits
    hours_off: Floats  # how far each is from the target's time of day
    onward: Ints  # the rows that came straight after the last place


@_once_a_case
def own_visits(case: Case) -> LatestVisits:
    """The user's latest visits, and how each relates to the target."""
    visits = case.own if case.own.size <= VISITS_READ else case.own.take(slice(-VISITS_READ, None))
    onward = (visits.previous == case.last_place).nonzero()[0]
    return LatestVisits(visits, hours_apart(visits.hour, case.now.hour), onward)


@_once_a_case
def moves_near_this_hour(case: Case) -> tuple[Ints, Ints]:
    """Where the user has gone from the last place at about this time of day, with counts."""
    visits, hours_off, onward = own_visits(case)
    return commonest(visits.place[onward[hours_off[onward] <= NEAR_HOURS]])
