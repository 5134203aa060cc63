"""AgentMob's Geographical Information Retriever, with its Location Profiler."""

from collections.abc import Sequence

import numpy as np

from mobility.core.arrays import Floats, Ints, best_first
from mobility.core.clock import HOUR
from mobility.core.wording import counted, distance, one_line
from mobility.history.case import Case
from mobility.history.descriptions import describe
from mobility.history.habits import own_visits
from mobility.methods.agents.place_facts import bearing
from mobility.methods.agents.tool import Finding, Place, Report, tool
from mobility.tracing.events import Evidence
from mobility.tracing.sentences import joined, place_bars

NEARNESS_WEIGHT = 0.2
USUAL_KM_AN_HOUR = 3.0
PLACES_PROFILED = 5
LONGEST_DESCRIPTION = 240
LONGEST_OF_A_VENUE = 60  # its template only repeats the category, with the area


def nearness(case: Case, candidates: Ints) -> Floats:
    km = case.places.distance_km(case.last_place, candidates)
    hours = (case.query.time - int(case.recent.time[-1])) / HOUR
    return np.fmax(NEARNESS_WEIGHT * np.exp(km / -(USUAL_KM_AN_HOUR * (hours + 0.25))), 0)  # none if unknown


@tool("geo_information", role="evidence", evidence=("distance", "taste", "crowd"))
def geo_information(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """Where each candidate lies, what is there and how popular it is. `places` is seldom needed."""
    return _finding(case, candidates, places, profiled=True)


@tool("geo_information", role="evidence", evidence=geo_information.evidence)
def distances_alone(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """Where each candidate lies. `places` is seldom needed."""
    return _finding(case, candidates, places, profiled=False)


def _finding(case: Case, candidates: Ints, places: Sequence[int], profiled: bool) -> Finding:
    """The distances of `places`, or of the leaders. A profile adds a place's visits and its description."""
    chosen = np.array(list(dict.fromkeys(places))) if places else candidates
    chosen = chosen[:PLACES_PROFILED]
    km = case.places.distance_km(case.last_place, chosen)
    visits = (own_visits(case).visits.place == chosen[:, None]).sum(axis=1)
    lines = []
    for place, away, count in zip(chosen.tolist(), km.tolist(), visits.tolist(), strict=True):
        profile = f", {counted(count, 'visit')}. {describe(case.places, place)}" if profiled else "."
        lines.append((place, f": {distance(away)}{profile}".rstrip()))
    nearest = best_first(-km)
    charts = place_bars("Kilometres from the last place", chosen[nearest], km[nearest])
    return Finding(Evidence(joined(lines, " "), charts), support=nearness(case, candidates))


def distances_report(case: Case, shown: Ints) -> Report:
    rows = [bearing(case, case.last_place, place) for place in shown.tolist()]
    return Report((), "distance from the last place", rows)


def report(case: Case, shown: Ints) -> Report:
    rows = []
    for place, visits in zip(shown.tolist(), case.history.popularity(shown).tolist(), strict=True):
        brief = case.places.kind == "checkins" and not case.places.description(place)
        longest = LONGEST_OF_A_VENUE if brief else LONGEST_DESCRIPTION
        about = one_line(describe(case.places, place), longest).removesuffix(".") or "none"
        rows.append(f'{bearing(case, case.last_place, place)}, {visits}, "{about}"')
    return Report((), "distance from the last place, visits by anyone, description", rows)
