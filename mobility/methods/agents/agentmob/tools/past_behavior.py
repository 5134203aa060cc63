"""AgentMob's Historical Behavior Retriever."""

from collections.abc import Sequence

import numpy as np

from mobility.core.arrays import Bools, Ints, commonest, totals
from mobility.core.wording import counted, duration, time_of_day
from mobility.history.case import Case
from mobility.history.habits import moves_near_this_hour, own_visits
from mobility.methods.agents.agentmob.tools.stay_move import stay_starts
from mobility.methods.agents.place_facts import near_this_hour, rows_of
from mobility.methods.agents.tool import Finding, Place, Report, tool
from mobility.tracing.events import Evidence, Sentence
from mobility.tracing.sentences import place_bars, with_counts

TRANSITION_WEIGHT = 1.0
FREQUENCY_WEIGHT = 0.1
NEARBY_KM = 0.75  # reaches the eight cells round a 500 m cell
NEARBY_WEIGHT = 0.15
PLACES_PROFILED = 5


@tool("historical_behavior", role="evidence", evidence=("moves",))
def historical_behavior(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """How often the user has gone to each candidate from here, and in all. `places` is seldom needed."""
    (own, hours_off, onward), here = own_visits(case), case.last_place
    closeness = NEARBY_WEIGHT * _from_nearby(case)
    closeness[onward] = 1
    alike = closeness * (0.3 + np.exp(hours_off**2 / -6))
    weights = alike * (TRANSITION_WEIGHT / (alike.sum() + 1)) + FREQUENCY_WEIGHT / (own.size + 1e-9)
    support = totals(candidates, own.place, weights)

    at_any_hour, at_this_hour = commonest(own.place[onward]), moves_near_this_hour(case)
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


def report(case: Case, shown: Ints) -> Report:
    own, _, onward = own_visits(case)
    places, counts = moves_near_this_hour(case)
    nearby = _from_nearby(case) & (own.previous != case.last_place)
    before = case.recent.previous[-1]
    same_way = onward[(onward > 0) & (own.previous[onward - 1] == before)]
    groups = {
        "times it came next after the last place": own.place[onward],
        f"those {near_this_hour(case)}": places.repeat(counts),
        "times after the same last two places": own.place[same_way],
        f"times after other places within {NEARBY_KM} km": own.place[nearby],
        "all visits": own.place,
    }
    columns = ", ".join(f"{name} (of {len(group)})" for name, group in groups.items())
    return Report((), columns, rows_of(*(totals(shown, group) for group in groups.values())))


def _from_nearby(case: Case) -> Bools:
    """Which of the user's visits came straight after a place near the last one."""
    previous = own_visits(case).visits.previous
    return (case.places.distance_km(case.last_place, previous) <= NEARBY_KM) & (previous >= 0)


def _use_of(case: Case, place: int) -> str:
    own = own_visits(case).visits
    there = own.place == place
    days = own.day[there].tolist()
    if not days:
        return ": no visits on record."
    usual = ""
    if case.places.kind != "checkins":
        left = ((own.previous[1:] == place) & ~there[1:]).nonzero()[0]
        dwell = np.sort(own.time[left + 1] - stay_starts(own)[left])
        usual = f", usually for {duration(dwell[len(dwell) // 2])}" if len(dwell) else ""
    share = len(days) / own.size
    return f": {counted(len(days), 'visit')} ({share:.0%}) on {counted(len(set(days)), 'day')}{usual}."
