"""Tool4POI's six tools. The loop holds the candidates and hands them to each."""

from collections.abc import Sequence

import numpy as np

from mobility.core.arrays import Ints, Texts, commonest
from mobility.core.wording import counted, first_few
from mobility.history.case import Case
from mobility.methods.agents.tool import Category, Finding, Place, Region, joined, place_bars, tool
from mobility.tracing.events import Evidence

PLACES_DESCRIBED = 10


@tool("findPotential", role="retrieve")
def find_potential(case: Case, candidates: Ints) -> Finding:
    """Keep the places that anyone has gone to straight after the user's last place, commonest first."""
    places, moves = commonest(case.history.moves_from(case.last_place))
    if not len(places):
        return Finding(("Nobody has yet gone anywhere from ", case.last_place, "."), places)
    kept = among(case, places, candidates)
    text = ("From ", case.last_place, f", people have gone on to {counted(len(places), 'place')}.")
    charts = place_bars("Moves from the last place, by anyone", places[kept], moves[kept])
    return Finding(Evidence(text, charts), places[kept])


@tool("filterByCategories")
def filter_by_categories(case: Case, candidates: Ints, categories: Sequence[Category]) -> Finding:
    """Keep the candidates in any of these categories. Their order stays as it was."""
    if not len(case.places.category_names):
        return Finding("These places have no categories, so the candidates stay as they were.")
    return _keep_named(candidates, case.places.category, case.places.category_names, categories)


@tool("filterByRegions")
def filter_by_regions(case: Case, candidates: Ints, regions: Sequence[Region]) -> Finding:
    """Keep the candidates in any of these regions. Their order stays as it was."""
    return _keep_named(candidates, case.regions.of_place, case.regions.names, regions)


@tool("sortByDistance", role="sort")
def sort_by_distance(case: Case, candidates: Ints) -> Finding:
    """Order the candidates by distance from the user's last place, nearest first."""
    km = case.places.distance_km(case.last_place, candidates)
    order, unknown = np.argsort(km, kind="stable"), int(np.isnan(km).sum())
    if unknown == len(km):
        return Finding("Distances are unknown for lack of coordinates, so the order stays.", candidates)
    rest = f" The {counted(unknown, 'place')} with no coordinates {'comes' if unknown == 1 else 'come'} last."
    span = f"Nearest first: {np.nanmin(km):.1f} to {np.nanmax(km):.1f} km from "
    text = (span, case.last_place, f".{rest}" if unknown else ".")
    nearest_first = candidates[order]
    charts = place_bars("Kilometres from the last place", nearest_first, km[order])
    return Finding(Evidence(text, charts), nearest_first)


@tool("getPOIinfo", role="inspect")
def get_poi_info(case: Case, candidates: Ints, places: Sequence[Place] = ()) -> Finding:
    """Look up the category, region and popularity of these places, or of the leading candidates."""
    chosen = np.array(places or candidates[:PLACES_DESCRIBED], dtype=np.int64)[:PLACES_DESCRIBED]
    visits = case.history.popularity(chosen)
    regions = case.regions.names[case.regions.of_place[chosen]]
    lines = (
        (place, f": {case.places.category_name(place) or 'no category'}, {region}, {counted(count, 'visit')}")
        for place, region, count in zip(chosen.tolist(), regions, visits.tolist(), strict=True)
    )
    return Finding(Evidence((*joined(lines, "; "), "."), place_bars("Visits by anyone", chosen, visits)))


@tool("finish", role="finish")
def finish(case: Case, candidates: Ints) -> Finding:
    """End retrieval, and send the candidates on to be ranked."""
    return Finding(f"Retrieval ends with {counted(len(candidates), 'candidate')}.")


TOOLS = (find_potential, filter_by_categories, filter_by_regions, sort_by_distance, get_poi_info, finish)


def among(case: Case, places: Ints, candidates: Ints) -> Ints:
    """The positions of the `places` that are still candidates."""
    if len(candidates) == len(case.history.all_places):  # nothing is removed yet, so skip a city-wide search
        return np.arange(len(places))
    return np.flatnonzero(np.isin(places, candidates))


def _keep_named(candidates: Ints, of_place: Ints, names: Texts, chosen: Sequence[str]) -> Finding:
    wanted = set(chosen)
    # The extra last entry is what a place with no category, numbered -1, reads.
    allowed = np.array([*(name in wanted for name in names.tolist()), False])
    return Finding(f"Keeps {first_few(chosen) or 'nothing'}.", candidates[allowed[of_place[candidates]]])
