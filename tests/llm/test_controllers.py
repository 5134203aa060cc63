"""Both agents' loops under a model."""

import json
from itertools import count

import pytest

from mobility.history.case import Query
from mobility.tracing.events import ModelCalled, Preferences, Started, Stopped
from mobility.tracing.forks import Action, Fork
from tests.llm.helpers import TOWN, answer, mends, problems, run, tools
from tests.methods.agents.stages import ranked
from tests.support.cities import at, city
from tests.support.endpoint import calls, in_order, offered, says, well_behaved

LIKES = calls(("preferences", {"categories": ["Gym"], "regions": ["Block 1-1"], "times": ["evening"]}))


def test_tool4poi_takes_its_preferences_tools_and_order_from_the_model(server):
    keep = ("filterByCategories", {"categories": ["gym", "Home"], "reason": "It is evening."})
    server.script = in_order(LIKES, calls("sortByDistance"), calls(keep), calls(answer("P2", "P1")))
    trace = run("tool4poi", server.model())
    assert trace.first(Preferences) == Preferences(("Gym",), ("Block 1-1",), ("evening",), "model")
    assert tools(trace) == [("sortByDistance", "model"), ("filterByCategories", "model")]
    assert trace.ranking == ranked(trace, "retrieval").ranking[::-1] and mends(trace) == []
    assert sorted(TOWN.ids(trace.ranking)) == ["gym", "home"]
    asked, result = server.requests[2]["messages"][-2:]
    assert result["tool_call_id"] == asked["tool_calls"][0]["id"] and "17 candidates" in result["content"]


def test_a_tool_that_tool4poi_repeats_is_refused_and_then_left_to_the_rules(server):
    server.script = in_order(LIKES, *[calls("findPotential")] * 3)
    trace = run("tool4poi", server.model())
    assert tools(trace) == [("findPotential", "model"), ("filterByCategories", "rules")]
    assert mends(trace) == ["asked_again", "fell_back"] and "already used" in problems(trace)
    assert "findPotential" not in offered(server.requests[2])


def test_the_rerankers_answer_is_repaired_into_a_permutation(server):
    server.script = in_order(LIKES, calls("findPotential"), calls("finish"), calls(answer("P3", "P77", "P3")))
    trace = run("tool4poi", server.model())
    given = ranked(trace, "retrieval").ranking
    assert trace.ranking == (given[2], *given[:2], *given[3:])
    assert all(word in problems(trace) for word in ("P77", "repeats", "1 of the 16"))


def test_tool4poi_stops_a_model_that_never_finishes(server):
    def restless(body):
        reply = well_behaved(body)
        return calls("getPOIinfo") if reply["tool_calls"][0]["function"]["name"] == "finish" else reply

    everything = calls(("filterByRegions", {"regions": [f"Block {n}-1" for n in range(1, 5)]}))
    server.script = in_order(LIKES, everything, then=restless)
    trace = run("tool4poi", server.model(mode="tools"))
    assert trace.ranking and len({name for name, _ in tools(trace)}) == len(tools(trace)) == 6
    assert tools(trace)[-1] == ("finish", "rules")


def test_agentmob_answers_in_the_same_conversation_and_may_overrule_the_score(server):
    evidence = calls("stay_move", ("geo_information", {"places": ["P2"]}))
    reason = {"ranking": ["P2", "P1", "P3", "P4", "P5"], "reason": "Time to leave."}
    server.script = in_order(evidence, calls(("answer", reason)))
    trace = run("agentmob", server.model())
    statistics, chosen = ranked(trace, "statistics").ranking, ranked(trace, "controller")
    assert tools(trace) == [("stay_move", "model"), ("geo_information", "model")]
    assert chosen.ranking == (statistics[1], statistics[0], *statistics[2:])
    assert (chosen.by, chosen.reason, len(server.requests)) == ("model", "Time to leave.", 2)
    assert "\nP2: 1.0 km " in server.requests[1]["messages"][-1]["content"]


def test_without_the_profiler_a_model_gets_distances_and_no_visits_or_descriptions(server):
    told = []
    for without in ((), {"profiler"}):
        server.script = in_order(calls("geo_information"), calls(answer("P1", "P2", "P3", "P4", "P5")))
        run("agentmob", server.model(), without=without)
        told.append(server.requests[-1]["messages"][-1]["content"])
    whole, ablated = told
    assert "visits by anyone, description" in whole and '"Gym"' in whole
    assert ablated.startswith("Columns: distance from the last place, part in the score\n")
    assert "\nP2: 1.0 km " in ablated and "Gym" not in ablated


def test_every_agentmob_request_starts_with_the_one_before(server):
    run("agentmob", server.model())
    first, *later = server.requests
    assert len(later) == 4
    for body in later:
        assert body["tools"] == first["tools"] and body["messages"][:2] == first["messages"]


def test_an_answer_given_before_the_evidence_it_asks_for_does_not_count(server):
    server.script = in_order(calls("stay_move", answer("P5")), calls(answer("P2", "P1", "P3", "P4", "P5")))
    trace = run("agentmob", server.model())
    assert ranked(trace, "controller").ranking[0] == ranked(trace, "statistics").ranking[1]


def test_agentmob_with_only_invented_ids_falls_back_and_says_so(server):
    server.script = lambda body: calls(answer("P404", "the moon"))
    trace = run("agentmob", server.model())
    assert trace.ranking == run("agentmob", None).ranking
    assert ranked(trace, "controller").by == "rules" and {by for _, by in tools(trace)} == {"rules"}
    assert mends(trace)[-2:] == ["asked_again", "fell_back"]


def test_agentmob_runs_a_repeated_tool_once(server):
    server.script = in_order(calls("stay_move"), calls("stay_move"), calls(answer(*"12345")))
    trace = run("agentmob", server.model())
    assert tools(trace) == [("stay_move", "model")] and mends(trace) == ["asked_again"]


@pytest.mark.parametrize("context", [4096, 2048])
def test_agentmob_stops_a_model_that_never_finishes_and_keeps_within_the_context(server, context):
    turn = count(1)

    def curious(body):
        places = {"places": [f"P{n}" for n in (next(turn) % 10 + 1, 1, 2, 3, 4)] + [f"P{next(turn) % 7 + 1}"]}
        return (
            calls(("geo_information", places)) if "geo_information" in offered(body) else well_behaved(body)
        )

    server.script = curious
    trace = run("agentmob", server.model(context=context))
    assert trace.first(Stopped).rule == "call_limit" and ranked(trace, "controller").by == "model"
    assert max(call.prompt_tokens for call in trace.all(ModelCalled)) < context
    assert ("Left out" in json.dumps(server.requests)) == (context < 4096)


def test_the_fast_path_asks_nothing(server):
    regular = city(ann="Mon 09:00 office, Mon+1 09:00 office, Mon+2 09:00 office")
    assert run("agentmob", server.model(), regular, Query("ann", at("Mon+3 09:00"))).ranking
    assert server.requests == []


def test_the_model_is_told_of_a_call_that_the_user_made(server):
    fork = Fork((run("agentmob", None).first(Started),), Action("stay_move"))
    server.script = in_order(calls(answer(*"12345")))
    trace = run("agentmob", server.model(), fork=fork)
    assert tools(trace) == [("stay_move", "user")]
    assert "Result of stay_move: Last seen at P" in server.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize("mode", ["auto", "json"])
@pytest.mark.parametrize(
    ("method", "without"),
    [
        ("tool4poi", {"retrieval"}),
        ("tool4poi", {"findPotential", "finish"}),
        ("agentmob", {"stay_move"}),
        ("agentmob", {"mobility_context", "stay_move", "historical_behavior", "geo_information"}),
    ],
)
def test_an_ablated_tool_is_never_offered(server, method, without, mode):
    trace = run(method, server.model(mode=mode), without=without)
    assert trace.ranking and mends(trace) == []
    assert not any(f'"{name}"' in json.dumps(server.requests) for name in without)


@pytest.mark.parametrize("mode", ["auto", "json"])
@pytest.mark.parametrize("method", ["tool4poi", "agentmob", "agentmove"])
def test_a_grid_without_categories_needs_no_repair(server, method, mode):
    cells = ",".join(f"Mon {hour}:00 5_5, Mon {hour}:30 6_{hour}" for hour in range(6, 20))
    grid = city(kind="cells", ann=f"{cells}, Tue 08:00 5_5")
    trace = run(method, server.model(mode=mode), grid)
    assert trace.ranking and mends(trace) == []
    assert "5_5" not in json.dumps(server.requests)


@pytest.mark.parametrize("method", ["tool4poi-plus", "agentmob-plus"])
def test_the_plus_agents_gather_by_rules_and_ask_once_with_one_table(server, method):
    server.script = in_order(calls(answer("P2", "P1")))
    trace = run(method, server.model(), without={"fast-path"} if method == "agentmob-plus" else ())
    by_rules = run(method, None, without={"fast-path"} if method == "agentmob-plus" else ()).ranking
    assert len(server.requests) == 1 and {by for _, by in tools(trace)} == {"rules"}
    assert trace.ranking == (by_rules[1], by_rules[0], *by_rules[2:])
    lines = server.requests[0]["messages"][1]["content"].splitlines()
    assert lines[1].startswith("Candidate | Probability | All visits | Workday visits within 1 h of 18:00")
    assert next(line for line in lines if " Gym (" in line).endswith("| 1/9 | 1/1 | 1/3 | 2 days ago")


def test_the_one_table_loses_the_columns_of_a_tool_that_is_left_out(server):
    run("agentmob-plus", server.model(), without={"fast-path", "historical_behavior"})
    assert "Next after" not in json.dumps(server.requests) and "All visits" in json.dumps(server.requests)


def test_a_list_of_one_place_is_not_reranked_by_the_model(server):
    server.script = in_order(LIKES, calls(("filterByCategories", {"categories": ["Gym"]})))
    assert TOWN.ids(run("tool4poi", server.model()).ranking) == ["gym"] and len(server.requests) == 2


def test_a_one_shot_answer_that_fell_back_is_marked_as_the_rules(server):
    server.script = lambda body: says("No idea.")
    trace = run("llm-mob", server.model())
    assert mends(trace) == ["asked_again", "fell_back"] and ranked(trace, "direct").by == "rules"
