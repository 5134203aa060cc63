"""AgentMob's Mobility Context Retriever."""

from itertools import groupby

import numpy as np

from mobility.core.arrays import Ints, shares
from mobility.core.wording import counted, duration, weekday_and_hour
from mobility.history.case import Case
from mobility.history.habits import days_ago, hours_apart, regularity
from mobility.methods.agents.tool import Finding, tool
from mobility.tracing.events import Evidence, Sentence
from mobility.tracing.sentences import joined, place_bars, with_counts

RECENT_SHOWN = 6
HABIT_WEIGHT = 1.0
RECENCY_WEIGHT = 0.2
SATURDAY = 5


@tool("mobility_context", role="evidence", evidence=("habit", "recency"))
def mobility_context(case: Case, candidates: Ints) -> Finding:
    """The user's last few places, and where they usually are at this weekday and hour."""
    own, now, habit = case.own, case.now, regularity(case)
    same_kind_of_day = (own.weekday >= SATURDAY) == (now.weekday >= SATURDAY)
    alike = np.exp(-(hours_apart(own.hour, now.hour) ** 2) / 2 - days_ago(case) / 30) * (
        0.3 + same_kind_of_day
    )
    lately = 0.8 ** np.arange(case.recent.size, dtype=float)[::-1]
    support = HABIT_WEIGHT * shares(candidates, own.place, alike, doubt=0.5)
    support += RECENCY_WEIGHT * shares(candidates, case.recent.place, lately)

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
    runs = ((place, len(list(run))) for place, run in groupby(case.recent.place[-RECENT_SHOWN:].tolist()))
    path = joined(((place, f" ×{times}") if times > 1 else (place,) for place, times in runs), " → ")
    return ("Lately: ", *path, f", last seen {duration(case.query.time - case.recent.time[-1])} ago.")
