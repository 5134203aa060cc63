from dataclasses import replace

from mobility.methods.agents.control import Decision
from mobility.methods.agents.tool4poi.loop import Tool4Poi
from mobility.methods.agents.tool4poi.rules import Tool4PoiRules
from mobility.methods.agents.tool4poi.tools import get_poi_info
from mobility.tracing.events import Preferences, Stopped
from mobility.tracing.forks import Action
from mobility.tracing.trace import Trace
from tests.methods.agents.stages import ranked
from tests.support.cities import city
from tests.support.traces import context_of, funnel_of, station_town, trace_of

TOWN = station_town()


def run(*without):
    return trace_of(TOWN, context_of("tool4poi", *without), "ann", "Fri 18:00")


def test_the_rules_narrow_the_city_and_rank_by_visits_at_this_hour():
    trace = run()
    liked = trace.first(Preferences)
    assert (liked.categories, liked.regions) == (("Bar", "Station"), ("Block 1-1",))
    counts = [
        ("findPotential", 30),
        ("filterByCategories", 27),
        ("filterByRegions", 25),
        ("sortByDistance", 25),
    ]
    assert funnel_of(trace) == [*counts, ("finish", 25)]
    assert trace.first(Stopped).rule == "finished"
    assert TOWN.ids(ranked(trace, "retrieval").ranking) == [f"bar{n}" for n in range(1, 21)]
    assert TOWN.ids(trace.ranking[:3]) == ["bar3", "bar5", "bar1"]


def test_retrieval_stops_at_ten_candidates_or_fewer():
    trace = trace_of(TOWN, "tool4poi", "ann", "Thu 06:00")
    assert funnel_of(trace) == [("findPotential", 1)]
    assert trace.first(Stopped).rule == "few_candidates"


def test_retrieval_stops_after_six_calls_and_calls_no_tool_twice(monkeypatch):
    class Endless(Tool4PoiRules):
        def next_actions(self, state):
            return Decision((Action("look0"), *(Action(name) for name in state.tools)))

    many = tuple(replace(get_poi_info, name=f"look{n}") for n in range(9))
    monkeypatch.setattr("mobility.methods.agents.tool4poi.loop.Tool4PoiRules", Endless)
    trace = Trace(tuple(Tool4Poi(many).rank(TOWN.case("ann", "Fri 18:00"))))
    assert [tool for tool, _ in funnel_of(trace)] == [f"look{n}" for n in range(6)]
    assert trace.first(Stopped).rule == "call_limit"


def test_ablations():
    assert TOWN.ids(run("retrieval").ranking) == ["bar3", "station", "bar5"]
    assert TOWN.ids(run("rerank").ranking[:2]) == ["bar1", "bar2"]
    assert ("filterByRegions", 28) in funnel_of(run("filterByCategories"))


def test_a_user_with_one_visit_in_an_empty_city_gets_an_answer():
    town = city(ann="Mon 08:00 home")
    assert town.ids(trace_of(town, "tool4poi", "ann", "Mon 09:00").ranking) == ["home"]
