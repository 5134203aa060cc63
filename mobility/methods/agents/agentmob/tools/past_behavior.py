"""AgentMob's Historical Behavior Retriever."""

from collections.abc import Sequence

import numpy as np

from mobility.core.arrays import Ints, shares
from mobility.core.wording import counted, duration, time_of_day
from mobility.history.case import Case
from mobility.history.habits import hours_apart, own_moves
from mobility.methods.agents.agentmob.tools.stay_move import stay_starts
from mobility.methods.agents.tool import Finding, Place, tool
from mobility.tracing.events import Evidence, Sentence
from mobility.tracing.sentences import place_bars, with_counts

TRANSITION_WEIGHT = 1.0
FREQUENCY_WEIGHT = 0.1
NEARBY_KM = 0.75  # reaches the eight cells round a 500 m cell
NEARBY_WEIGHT = 0.15
PLACES_PROFILED = 5


@tool("historical_behavior", role="evidence", evidence=("moves",))
def historical_behavior(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """Where the user has gone from here, at this hour and at any; and how they use these places, if given."""
    own, here = case.own, case.last_place
    km = case.places.distance_km(here, candidates)
    nearby = np.isin(own.previous, candidates[km <= NEARBY_KM], kind="sort")
    closeness = np.where(own.previous == here, 1, NEARBY_WEIGHT * nearby)
    alike = closeness * (0.3 + np.exp(-(hours_apart(own.hour, case.now.hour) ** 2) / 6))
    support = TRANSITION_WEIGHT * shares(candidates, own.place, alike, doubt=1)
    support += FREQUENCY_WEIGHT * shares(candidates, own.place)

    at_any_hour, at_this_hour = own_moves(case), own_moves(case, within_hours=1)
    when = f"around {time_of_day(case.now.hour)}"
    text: Sentence = ("The user has never been seen after ", here, " before.")
    if len(at_any_hour[0]):
        text = ("Next after ", here, ": ", *with_counts(*at_any_hour), f". Only {when}: ")
        text += (*(with_counts(*at_this_hour) or ("no moves",)), ".")
    for place in (places or (here,))[:PLACES_PROFILED]:
        text += (" ", place, _use_of(case, place))
    charts = place_bars(f"Moves from here {when}", *at_this_hour) + place_bars(
        "Moves from here", *at_any_hour
    )
    return Finding(Evidence(text, charts), support=support)


def _use_of(case: Case, place: int) -> str:
    own = case.own
    there = own.place == place
    if not there.any():
        return ": no visits on record."
    left = np.flatnonzero((own.previous == place) & ~there)
    dwell = np.sort(own.time[left] - stay_starts(own)[left - 1])
    usual = f", usually for {duration(dwell[len(dwell) // 2])}" if len(dwell) else ""
    visits, days = int(there.sum()), len(set(own.day[there].tolist()))
    return f": {counted(visits, 'visit')} ({visits / own.size:.0%}) on {counted(days, 'day')}{usual}."
