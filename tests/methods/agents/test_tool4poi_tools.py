from dataclasses import astuple

import numpy as np

from mobility.methods.agents.tool4poi import tools as retrieval
from mobility.methods.agents.tool4poi.tools import TOOLS
from mobility.tracing.events import say
from tests.support.cities import city

TOWN = city(
    {"cafe": {"category": "Cafe", "x": 9}, "gym": {"category": "Gym"}, "pub": {"category": "Pub"}},
    bob="Mon 08:00 home, Mon 09:00 gym, Mon 10:00 home, Mon 11:00 cafe, Mon 12:00 home, Mon 13:00 cafe",
    cat="Mon 08:30 pub, Tue 09:00 home, Tue 10:00 pub",
    ann="Tue 08:00 home",
)
CASE = TOWN.case("ann", "Tue 10:00")


def call(tool, candidates=None, **arguments):
    numbers = (
        CASE.history.all_places if candidates is None else np.array([TOWN.number(c) for c in candidates])
    )
    found = tool.run(CASE, numbers, **arguments)
    kept = None if found.candidates is None else TOWN.ids(found.candidates)
    return kept, say(found.evidence.text, CASE.places.label)


def test_find_potential_orders_by_count_and_misses_a_move_made_at_the_target_time():
    assert call(retrieval.find_potential)[0] == ["cafe", "gym"]


def test_find_potential_never_brings_back_what_a_filter_removed():
    assert call(retrieval.find_potential, ["gym", "pub"])[0] == ["gym"]


def test_filters_keep_the_order():
    assert call(retrieval.filter_by_categories, ["pub", "home", "gym"], categories=["Gym", "Pub"])[0] == [
        "pub",
        "gym",
    ]
    assert call(retrieval.filter_by_regions, ["pub", "cafe", "gym"], regions=["Block 1-1"])[0] == [
        "pub",
        "gym",
    ]


def test_a_tool_that_would_leave_nothing_changes_nothing_and_says_so():
    kept, text = call(retrieval.filter_by_categories, categories=["Zoo"])
    assert kept is None
    assert "stay as they were" in text


def test_a_dataset_without_categories_says_so():
    case = city(ann="Mon 08:00 home").case("ann", "Mon 09:00")
    found = retrieval.filter_by_categories.run(case, case.history.all_places, categories=["Bar"])
    assert "no categories" in found.evidence.text[0]


def test_sort_by_distance_starts_from_the_last_place():
    assert call(retrieval.sort_by_distance, ["cafe", "pub", "gym"])[0] == ["gym", "pub", "cafe"]


def test_poi_info_counts_earlier_visits_only():
    assert call(retrieval.get_poi_info, places=[TOWN.number("pub")])[1] == "pub: Pub, Block 1-1, 1 visit."


def test_parameters_come_from_the_signature():
    tools = {tool.name: tool for tool in TOOLS}
    assert [astuple(each)[:3] for each in tools["filterByRegions"].parameters] == [
        ("regions", "region", True)
    ]
    assert [astuple(each)[:3] for each in tools["getPOIinfo"].parameters] == [("places", "place", False)]
