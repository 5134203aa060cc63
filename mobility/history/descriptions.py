"""A sentence for each place: from a template, or as a model once wrote it."""

import json
from functools import lru_cache

from mobility.core.wording import counted, one_line
from mobility.datasets.descriptions import PlaceFacts, facts
from mobility.history.places import Places

KINDS_NAMED = 3
LEADING_SHARE = 0.4
# The fewest points of interest that earn each word.
_DENSITIES = ((200, "Very busy"), (50, "Busy"), (10, "Modest"), (1, "Quiet"))


def facts_of(places: Places, place: int) -> PlaceFacts:
    """All that a description of the place may draw on."""
    known = places.names[place], places.areas[place], places.category_name(place), places.pois[place]
    return facts(places.ids[place], *known)


def describe(places: Places, place: int) -> str:
    """A sentence about a place, or empty text if nothing is known. A model's is signed with its name."""
    if written := places.description(place):
        return f"{written.text} (Written by {written.model}.)"
    known = facts_of(places, place)
    words = _about_venue(known) if places.kind == "checkins" else _about_area(known)
    return f"{words}." if words else ""


def _about_venue(facts: PlaceFacts) -> str:
    return f"{facts.category or 'A place'} in {facts.area}" if facts.area else facts.category


@lru_cache(50_000)  # parsing the points of interest is slow, and many cases name the same areas
def _about_area(facts: PlaceFacts) -> str:
    where = ", ".join(dict.fromkeys(filter(None, (facts.name, facts.area))))
    mix = poi_mix(facts)
    total = sum(count for _, count in mix)
    if not total:
        return ": ".join(filter(None, (where, facts.category)))
    density = next(word for least, word in _DENSITIES if total >= least)
    lead = "led by" if mix[0][1] >= LEADING_SHARE * total else "mixed:"
    what = f"area of {counted(total, 'POI')}, {lead} {poi_shares(mix, KINDS_NAMED)}"
    return f"{where}: {density.lower()} {what}" if where else f"{density} {what}"


def poi_mix(facts: PlaceFacts) -> list[tuple[str, int]]:
    """The points of interest inside an area, by category, commonest first."""
    return json.loads(facts.pois or "[]")


def poi_shares(mix: list[tuple[str, int]], shown: int) -> str:
    """The first few categories with their shares, as in "Cafe 60%, Bar 40%"."""
    total = sum(count for _, count in mix)
    return ", ".join(f"{one_line(name, 40)} {count / total:.0%}" for name, count in mix[:shown])
