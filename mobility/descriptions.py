"""A sentence for each place: from a template, or as a model once wrote it."""

import json
from functools import lru_cache
from typing import NamedTuple

from mobility.history import Places
from mobility.llm import written

KINDS_NAMED = 3
LEADING_SHARE = 0.4
# The fewest points of interest that earn each word.
_DENSITIES = ((200, "Very busy"), (50, "Busy"), (10, "Modest"), (1, "Quiet"))


class Facts(NamedTuple):
    """All that a description rests on. A written one is stored under these, and lapses if they change."""

    name: str
    area: str
    category: str
    pois: str


def facts_of(places: Places, place: int) -> Facts:
    return Facts(
        places.names[place], places.areas[place], places.category_name(place), places._columns.pois[place]
    )


def describe(places: Places, place: int) -> str:
    """Empty where the dataset says nothing of the place. A model's sentence is signed with its name."""
    facts, entries = facts_of(places, place), written.stored().entries
    if entries and (entry := entries.get(written.key_of(facts))):
        return f"{entry[0]} (Written by {entry[1]}.)"
    return template(facts, places.kind == "checkins")


@lru_cache(50_000)
def template(facts: Facts, is_venue: bool) -> str:
    if is_venue:
        what = " in ".join(filter(None, (facts.category or (facts.area and "A place"), facts.area)))
        return what and f"{what}."
    where = ", ".join(dict.fromkeys(filter(None, (facts.name, facts.area))))
    mix = poi_mix(facts)
    total = sum(count for _, count in mix)
    if not total:
        what = ": ".join(filter(None, (where, facts.category)))
        return what and f"{what}."
    density = next(word for least, word in _DENSITIES if total >= least)
    lead = "led by" if mix[0][1] >= LEADING_SHARE * total else "mixed:"
    kinds = ", ".join(f"{name} {count / total:.0%}" for name, count in mix[:KINDS_NAMED])
    what = f"{density} area of {total:,} POI{'s' * (total > 1)}, {lead} {kinds}."
    return f"{where}: {what[0].lower()}{what[1:]}" if where else what


def poi_mix(facts: Facts) -> list[tuple[str, int]]:
    return [(name, count) for name, count in json.loads(facts.pois or "[]")]
