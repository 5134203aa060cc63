"""AgentMob's Geographical Information Retriever, with its Location Profiler."""

from collections.abc import Sequence

import numpy as np

from mobility.core.arrays import Ints, best_first, totals
from mobility.core.clock import HOUR
from mobility.core.wording import counted
from mobility.history.case import Case
from mobility.history.descriptions import describe
from mobility.methods.agents.tool import Finding, Place, tool
from mobility.tracing.events import Evidence
from mobility.tracing.sentences import joined, place_bars

NEARNESS_WEIGHT = 0.2
USUAL_KM_AN_HOUR = 3.0
PLACES_PROFILED = 5


@tool("geo_information", role="evidence", evidence=("distance", "taste", "crowd"))
def geo_information(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """The distance, description and visit count of these places, or of the leading candidates."""
    hours = (case.query.time - int(case.recent.time[-1])) / HOUR
    reach_km = USUAL_KM_AN_HOUR * (hours + 0.25)
    support = NEARNESS_WEIGHT * np.exp(-case.places.distance_km(case.last_place, candidates) / reach_km)

    chosen = np.array(list(dict.fromkeys(places or candidates[:PLACES_PROFILED].tolist()))[:PLACES_PROFILED])
    km, visits = case.places.distance_km(case.last_place, chosen), totals(chosen, case.own.place)
    lines = (
        (place, f": {away:.1f} km, {counted(int(count), 'visit')}. {describe(case.places, place)}".rstrip())
        for place, away, count in zip(chosen.tolist(), km.tolist(), visits.tolist(), strict=True)
    )
    nearest = best_first(-km)
    charts = place_bars("Kilometres from the last place", chosen[nearest], km[nearest])
    return Finding(Evidence(joined(lines, " "), charts), support=support)
