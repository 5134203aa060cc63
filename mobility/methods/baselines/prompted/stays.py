"""A user's stays, as LLM-Mob and AgentMove list them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mobility.core.clock import WEEKDAYS
from mobility.core.wording import time_of_day
from mobility.history import Visits
from mobility.history.case import Case

RECENT_STAYS = 5
VISITS_BEHIND_RECENT_STAYS = 200


class Stay(NamedTuple):
    place: int
    start: int
    minutes: int | None
    weekday: int
    hour: float


def earlier_and_recent_stays(case: Case, count: int) -> tuple[list[Stay], list[Stay]]:
    latest = case.history.recent(case.query.user, VISITS_BEHIND_RECENT_STAYS)
    recent = _stays(case, latest, case.query.time, RECENT_STAYS)
    before = case.own.take(case.own.time < recent[0].start)
    return _stays(case, before, min(recent[0].start, case.history.horizon), count), recent


def _stays(case: Case, visits: Visits, until: int, count: int) -> list[Stay]:
    """The last few runs of visits to one place, each lasting until the next. A check-in has no length."""
    timed = case.places.kind != "checkins"
    starts = np.flatnonzero(np.diff(visits.place, prepend=-1)) if timed else np.arange(visits.size)
    first = visits.take(starts[-count:])
    minutes = np.diff(first.time, append=until) // 60 if timed else np.full(first.size, None)
    columns = first.place, first.time, minutes, first.weekday, first.hour
    return [Stay(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def listed(earlier: Sequence[Stay], recent: Sequence[Stay], name: Callable[[int], str]) -> str:
    def lines(stays: Sequence[Stay]) -> str:
        rows = ((time_of_day(s.hour), WEEKDAYS[s.weekday][:3], s.minutes, name(s.place)) for s in stays)
        return "\n".join(" ".join(str(cell) for cell in row if cell is not None) for row in rows) or "none"

    minutes, unfinished = ("", "") if recent[-1].minutes is None else ("minutes, ", " (so far)")
    columns = f"(start, weekday, {minutes}place)"
    return f"Earlier stays {columns}:\n{lines(earlier)}\nRecent stays:\n{lines(recent)}{unfinished}"
