"""Either agent with the user's tools, prompts or ranker, and a user's own method that calls a model."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Literal

import numpy as np
import pytest

import mobility
from mobility import AgentMob, Finding, MobilityError, Place, Tool4Poi, tool
from mobility.methods.options import configure
from mobility.methods.predictor import RunContext
from mobility.tracing.events import BadReply, ToolCalled
from mobility.tracing.forks import Action, Fork
from mobility.tracing.verdicts import verdict
from tests.methods.agents.stages import ranked
from tests.support.endpoint import calls, endpoint, in_order, offered
from tests.support.traces import funnel_of, station_town, trace_of

TOWN = station_town()


def traced(method, **options):
    return trace_of(
        TOWN, RunContext(configure(method, **{"in_process": True} | options), 0), "ann", "Fri 18:00"
    )


@tool
def favour_bar5(case, candidates):
    return Finding(
        ("Try ", np.int64(TOWN.number("bar5")), "."), support=9 * (candidates == TOWN.number("bar5"))
    )


@tool
def within(case, candidates, km: float = 1.05):
    """Keep the candidates this near."""
    return Finding(f"Within {km} km.", candidates[case.places.distance_km(case.last_place, candidates) <= km])


@pytest.mark.parametrize("ranker", [None, "scorer", lambda case: case.own.place])
def test_a_new_tool_joins_agentmobs_score_and_can_be_left_out(ranker):
    ranker = mobility.Scorer() if ranker == "scorer" else ranker
    agent = AgentMob(tools=[*AgentMob.tools, favour_bar5], ranker=ranker)
    assert TOWN.ids(traced(agent, without="fast-path").ranking[:1]) == ["bar5"]
    plain = traced(AgentMob(ranker=ranker), without="fast-path").ranking
    assert traced(agent, without=["fast-path", "favour_bar5"]).ranking == plain
    assert TOWN.ids(plain[:1]) != ["bar5"]


@tool
def lift_bar5(case, candidates, weight: float = 0.0):
    """Favour one bar."""
    return Finding("Lifted.", support=weight * (candidates == TOWN.number("bar5")))


@pytest.mark.parametrize("ranker", [None, lambda case: case.own.place])
def test_a_tools_arguments_in_a_fork_decide_its_part_in_the_score(ranker):
    context = RunContext(
        configure(
            AgentMob(tools=[*AgentMob.tools, lift_bar5], ranker=ranker), without="fast-path", in_process=True
        ),
        0,
    )
    original = trace_of(TOWN, context, "ann", "Fri 18:00")
    at = original.events.index(original.all(ToolCalled)[-1])

    def forked(replayed, weight):
        fork = Fork(replayed, Action("lift_bar5", {"weight": weight}))
        return trace_of(TOWN, replace(context, fork=fork), "ann", "Fri 18:00")

    lifted = forked(original.events[:at], 5)
    assert TOWN.ids(original.ranking[:1]) != TOWN.ids(lifted.ranking[:1]) == ["bar5"]
    assert forked(lifted.events[: at + 1], 0).ranking == original.ranking  # a later call replaces it


def test_a_tools_arguments_from_a_model_decide_its_part_in_the_score():
    script = in_order(calls(("lift_bar5", {"weight": 5})), calls(("answer", {"ranking": ["P1"]})))
    with endpoint(script) as server:
        trace = traced(AgentMob(tools=[*AgentMob.tools, lift_bar5]), model=server.model())
    assert TOWN.ids(ranked(trace, "statistics").ranking[:1]) == ["bar5"]
    assert ": 5.00" in server.requests[1]["messages"][-1]["content"]


def test_a_new_filter_takes_its_turn_in_tool4poi_and_its_share_of_the_blame():
    agent = Tool4Poi(tools=[*Tool4Poi.tools, within])
    trace = traced(agent)
    assert funnel_of(trace)[2:] == [("filterByRegions", 25), ("within", 10)]
    assert verdict(trace, TOWN.number("bar15")).tool == "within"
    assert configure(agent).method.ablations == ("retrieval", "rerank", "within")


@pytest.mark.slow
@pytest.mark.parametrize("agent", [Tool4Poi, AgentMob])
def test_under_rules_an_agent_follows_its_ranker(agent):
    order = [TOWN.number(name) for name in ("gym2", "far1", "bar9")]
    assert traced(agent(ranker=lambda case: order), in_process=False).ranking == tuple(order)


@pytest.mark.slow
def test_a_copy_of_agentmob_in_a_worker_can_lose_its_profiler():
    def evidence(**options):
        calls = traced(AgentMob(), **options).all(ToolCalled)
        return next(call.evidence for call in calls if call.tool == "geo_information")

    assert evidence(without="profiler", in_process=False) == evidence(without="profiler") != evidence()


def test_a_model_gets_the_users_prompt_and_calls_a_tool_with_numbers_text_and_lists():
    given = []

    @tool
    def look(
        case: NotImported,  # noqa: F821
        candidates,
        at: Place,
        days: int,
        words: list[str],
        side: Literal["near", "far"] = "near",
        strict: bool | None = None,
        weight=1.0,
    ):
        """Look closely."""
        given.append((at, days, words, side, strict, weight))
        return Finding("Seen.")

    agent = AgentMob(tools=[look], prompts={"agentmob": "Be bold."})
    wrong = {"at": ["P1"], "days": "soon", "words": ["a"]}
    with endpoint(
        in_order(
            calls(("look", wrong)),
            calls(("look", wrong | {"days": "0", "strict": False})),
            calls(("answer", {"ranking": ["P1"]})),
        )
    ) as server:
        trace = traced(agent, model=server.model())
    first = server.requests[0]
    assert first["messages"][0]["content"] == "Be bold."
    kinds = {name: each["type"] for name, each in offered(first)["look"]["properties"].items()}
    assert (
        kinds.items()
        >= {
            "days": "integer",
            "words": "array",
            "side": "string",
            "strict": "boolean",
            "weight": "number",
        }.items()
    )
    assert given == [(trace.ranking[0], 0, ["a"], "near", False, 1.0)]
    assert [each.how for each in trace.all(BadReply)][:2] == ["asked_again", "repaired"]
    assert not traced(agent).all(ToolCalled)  # the rules have no arguments to give it


@pytest.mark.slow
def test_a_users_method_can_ask_the_model_itself(town):
    class Terse:
        prompts = {"terse": "Guess."}  # noqa: RUF012

        def rank(self, case, model):
            return mobility.ask_for_ranking(
                model, "terse", case, lambda text, rows: text.visits(case.recent, rows), 5
            )

    with endpoint() as server:
        run = mobility.evaluate("random", Terse, model=server.model(), limit=4)
    assert run.answered == len(server.requests) == 4
    assert "Guess." in json.dumps(server.requests[0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: AgentMob(tools=[len]), "Put @tool above"),
        (lambda: AgentMob(tools=[within, within]), "already has something named 'within'"),
        (lambda: AgentMob(prompts={"rerank": "x"}), "Choose from: agentmob"),
        (lambda: tool(lambda case, candidates, what: None), "cannot take what"),
        (lambda: traced(AgentMob(tools=[tool("t")(lambda case, c: "text")])), "Return a Finding"),
        (
            lambda: traced(AgentMob(tools=[tool("t")(lambda case, c: Finding("", support=[1]))])),
            "each of its",
        ),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(MobilityError, match=message):
        make()
