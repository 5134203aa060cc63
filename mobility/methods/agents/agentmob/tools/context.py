"""AgentMob's Mobility Context Retriever."""

from itertools import groupby

import numpy as np

from mobility.core.arrays import Ints, shares, totals
from mobility.core.clock import DAY, SATURDAY, WEEKDAYS
from mobility.core.wording import counted, duration, time_of_day, weekday_and_hour
from mobility.history import Visits
from mobility.history.case import RECENT_VISITS, Case
from mobility.history.habits import NEAR_HOURS, own_visits, regularity
from mobility.methods.agents.place_facts import (
    bearing,
    day_name,
    last_visits,
    near_this_hour,
    rows_of,
)
from mobility.methods.agents.tool import Finding, Report, tool
from mobility.tracing.events import Evidence, Sentence
from mobility.tracing.sentences import joined, place_bars, with_counts

RECENT_SHOWN = 4
TRAJECTORY_VISITS = 12
TRAJECTORY_PLACES = 7
HABIT_WEIGHT = 1.0
RECENCY_WEIGHT = 0.2
_FADING = 0.8 ** np.arange(RECENT_VISITS, dtype=float)[::-1]


@tool("mobility_context", role="evidence", evidence=("habit", "recency"))
def mobility_context(case: Case, candidates: Ints) -> Finding:
    """The user's timed trajectory, and each candidate's visits at about this hour."""
    (own, hours_off, _), now, habit = own_visits(case), case.now, regularity(case)
    same_kind_of_day = own.weekday >= SATURDAY if now.weekday >= SATURDAY else own.weekday < SATURDAY
    alike = np.exp(hours_off**2 / -2 - (case.query.time - own.time) / DAY / 30) * (0.3 + same_kind_of_day)
    support = HABIT_WEIGHT * shares(candidates, own.place, alike, smoothing=0.5)
    support += RECENCY_WEIGHT * shares(candidates, case.recent.place, _FADING[-case.recent.size :])

    when = weekday_and_hour(now)
    usual: Sentence = (f" Never seen on {when}.",)
    if habit.days:
        usual = (
            f" On {when} ({counted(habit.days, 'day')}): ",
            *with_counts(habit.places, habit.counts),
            ".",
        )
    charts = place_bars(f"Visits on {when}", habit.places, habit.counts)
    return Finding(Evidence((*_recent_path(case), *usual), charts), support=support)


def _recent_path(case: Case) -> Sentence:
    latest = zip(
        *(column[-RECENT_SHOWN:].tolist() for column in (case.recent.place, case.recent.hour)), strict=True
    )
    runs = ((place, list(run)) for place, run in groupby(latest, lambda visit: visit[0]))
    steps = (
        (place, f"{f' ×{len(run)}' if run[1:] else ''} at {time_of_day(run[-1][1])}") for place, run in runs
    )
    ago = duration(case.query.time - int(case.recent.time[-1]))
    return ("Lately: ", *joined(steps, " → "), f", last seen {ago} ago.")


def trajectory(case: Case) -> Visits:
    """The latest visits. They stop short where their places would crowd the list of candidates."""
    places = case.recent.place[-TRAJECTORY_VISITS:].tolist()
    while len(set(places)) > TRAJECTORY_PLACES:
        del places[0]
    return case.recent.take(slice(-len(places), None))


def report(case: Case, shown: Ints) -> Report:
    path, days, before = trajectory(case), dict[str, list[Sentence]](), -1
    for place, day, weekday, hour in zip(
        *(c.tolist() for c in (path.place, path.day, path.weekday, path.hour)), strict=True
    ):
        step = "" if before in (-1, place) else f" ({bearing(case, before, place)})"
        days.setdefault(day_name(case, day, weekday), []).append((f"{time_of_day(hour)} ", place, step))
        before = place
    lines: list[Sentence] = [("Latest visits, with each step from the visit before:",)]
    lines += [(f"{day}: ", *joined(visits, "; ")) for day, visits in days.items()]

    (own, hours_off, _), now = own_visits(case), case.now
    weekend, near = now.weekday >= SATURDAY, hours_off <= NEAR_HOURS
    groups = {
        "on any day": near,
        f"on {'weekends' if weekend else 'workdays'}": near & ((own.weekday >= SATURDAY) == weekend),
        f"on {WEEKDAYS[now.weekday]}s": near & (own.weekday == now.weekday),
        "in the last 7 days": near & (own.day >= now.day - 7),
    }
    kinds = ", ".join(f"{name} (of {rows.sum()})" for name, rows in groups.items())
    counts = (totals(shown, own.place[rows]) for rows in groups.values())
    columns = f"visits {near_this_hour(case)} {kinds}, last visit"
    return Report(lines, columns, rows_of(*counts, last_visits(case, shown)))
