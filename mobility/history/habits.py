"""Simple statistics of a user's habits, which tools, baselines and strata share."""

from dataclasses import dataclass

import numpy as np

from mobility.core.arrays import Floats, Ints, Ranking, commonest, distinct
from mobility.core.clock import DAY
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.settings import Settings


def hours_apart(hours: Floats, hour: float) -> Floats:
    """The gap in time of day, round the clock: 23:00 is two hours from 01:00."""
    gap = np.abs(hours - hour)
    return np.minimum(gap, 24 - gap)


def days_ago(case: Case) -> Floats:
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
        return float(self.counts[0] / self.counts.sum()) if self.days else 0.0

    def is_strong(self, settings: Settings) -> bool:
        """AgentMob's fast-path test."""
        return self.days >= settings.fast_days and self.share >= settings.fast_share


def regularity(case: Case) -> Regularity:
    own, now = case.own, case.now
    alike = (own.weekday == now.weekday) & (own.hour.astype(int) == int(now.hour)) & (own.day < now.day)
    return Regularity(*commonest(own.place[alike]), days=len(set(own.day[alike].tolist())))


def own_moves(case: Case, within_hours: float | None = None) -> tuple[Ints, Ints]:
    """Where the user has gone from the last place, with counts; optionally only near this time of day."""
    moves = case.own.previous == case.last_place
    if within_hours is not None:
        moves &= hours_apart(case.own.hour, case.now.hour) <= within_hours
    return commonest(case.own.place[moves])
