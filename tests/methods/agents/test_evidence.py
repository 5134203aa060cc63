"""What the agents tell a model."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from mobility import Scorer, Tool4Poi
from mobility.datasets.model import Dataset
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.llm import Model
from mobility.llm.messages import count_tokens
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.agents.tool import Finding, tool
from mobility.tracing.events import ModelCalled, Ranked
from tests.llm.helpers import answer, late_queries, mends, problems, run
from tests.support.cities import at, city, random_city
from tests.support.endpoint import Http, calls, completion, endpoint, in_order, offered, well_behaved

REHEARSED = Model("none", "http://127.0.0.1/v1").with_run_state(dry_run="together")  # it sends nothing
COMMUTER = city(
    {"home": {"x": 0, "y": 0}, "station": {"x": 0, "y": 2}, "office": {"x": 3, "y": 5}},
    kind="cells",
    ann="Mon 07:00 home, Mon 08:00 station, Mon 09:00 office, Mon 19:00 home,"
    "Tue 07:30 home, Tue 08:30 station",
)
LONG_STORY = ",".join(f"Mon+{n} 08:00 hub, Mon+{n} 09:{n % 60:02} v{n % 30}" for n in range(200))
REGULAR, LATER = city(ann=f"{LONG_STORY}, Tue+200 08:00 hub"), Query("ann", at("Tue+200 12:00"))


def requests(trace):
    return [json.loads(call.prompt) for call in trace.all(ModelCalled)]


def texts(body, role):
    return [message["content"] for message in body["messages"] if message["role"] == role]


def handles(text):
    return set(re.findall(r"\bP\d+\b", text))


def choices(body):
    return set(offered(body)["answer"]["properties"]["ranking"]["items"]["enum"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["checkins", "cells", "polygons"])
@pytest.mark.parametrize("method", ["agentmob", AgentMob(ranker=Scorer)], ids=["paper", "with a ranker"])
def test_every_place_named_is_labelled_and_selectable_and_each_tool_speaks_of_all(method, kind):
    for seed in range(3):
        data = random_city(seed, visits=(40, 200, 600)[seed]).dataset
        town = Timeline(Dataset.from_frames(replace(data.info, kind=kind), data.visit_frame(), data.places))
        for query in late_queries(town, 6):
            body = requests(run(method, REHEARSED, town, query, without={"fast-path"}))[-1]
            [opening], results = texts(body, "user"), texts(body, "tool")
            label = r"Kind \d+ " if kind == "checkins" else ""
            where = r"\((?:the last place|\d+\.\d km ?[NSEW]*)\)"
            labelled = set(re.findall(rf"^(P\d+) {label}{where}: ", opening, re.MULTILINE))
            assert handles(" ".join((opening, *results))) == labelled == choices(body) != set()
            assert len(results) == 4
            for result in results:
                assert handles(" ".join(re.findall(r"^[P\d ]+:", result, re.MULTILINE))) == labelled


def test_a_commute_can_be_followed_and_the_parts_add_up_to_the_score():
    body = requests(run("agentmob", REHEARSED, COMMUTER, Query("ann", at("Tue 09:30"))))[-1]
    [opening], results = texts(body, "user"), texts(body, "tool")
    assert (
        "Mon, yesterday: 07:00 P3; 08:00 P2 (2.0 km N); 09:00 P1 (4.2 km NE); 19:00 P3 (5.8 km SW)"
        in results[0]
    )
    assert "\nP1: 1, 1, 0, 1, 24.5 h ago, " in results[0]  # never yet on a Tuesday
    score = float(re.search(r"^P1 \(4.2 km NE\): (.*)", opening, re.MULTILINE)[1])
    parts = [float(re.search(r"^P1\b.*, (\S+)$", result, re.MULTILINE)[1]) for result in results]
    assert sum(parts) == pytest.approx(score, abs=0.025) and score > 0.5


def test_a_place_that_a_users_tool_names_is_labelled_and_can_be_chosen():
    town = city({"fair": {"name": "Fair"}}, ann="Mon 08:00 home, Mon 09:00 office", bo="Mon 08:00 fair")

    @tool
    def events(case, candidates):
        return Finding(("There is a crowd at ", town.number("fair"), "."), support=np.ones(len(candidates)))

    with endpoint(in_order(calls("events"), calls(answer("P3")))) as server:
        trace = run(AgentMob(tools=[events]), server.model(), town, Query("ann", at("Mon 12:00")))
    assert texts(server.requests[1], "tool") == [
        "There is a crowd at P3 Fair (1.0 km E).\nColumns: part in the score\nP1 P2: 1.00"
    ]
    assert town.ids(trace.ranking)[0] == "fair" and "P3" in choices(server.requests[1])


def test_tool4poi_reads_the_whole_history_and_its_tools_give_visits_and_distances():
    preferences, retrieval, *later = requests(
        run("tool4poi", REHEARSED.with_run_state(dry_run="in turn"), REGULAR, LATER)
    )
    for body in (preferences, retrieval):
        assert len(re.findall(r"\d\d:\d\d P", texts(body, "user")[0])) == 401
    assert re.search(r"^P\d+ \(20.0 km E\): 7, 0, 8 days ago$", texts(later[0], "tool")[0], re.MULTILINE)


def test_only_with_a_ranker_can_the_model_choose_an_own_place_that_it_filtered_out():
    town = city({"gym": {"category": "Gym"}, "hub": {"name": "Hub"}}, ann=f"{LONG_STORY}, Tue+200 07:00 gym")

    def chosen(method):
        def script(body):
            if "filterByCategories" in offered(body):
                return calls(("filterByCategories", {"categories": ["Gym"]}))
            if "answer" in offered(body):
                return calls(answer(re.search(r"(P\d+) Hub", texts(body, "user")[0])[1], "P1"))
            return well_behaved(body)

        with endpoint(script) as server:
            return town.ids(run(method, server.model(), town, LATER).ranking)

    assert (chosen(Tool4Poi(ranker=Scorer)), chosen("tool4poi")) == (["hub", "gym"], ["gym"])


@pytest.mark.slow
@pytest.mark.parametrize("kept", [4096, 2050, 90])
def test_a_server_that_silently_cuts_prompts_is_sent_shorter_ones(kept):
    def small(body):
        sent = count_tokens(json.dumps(body))
        reply = well_behaved(body) if sent <= 4096 else calls("finish", answer("P9"))
        return Http(200, completion(reply, usage={"prompt_tokens": sent if sent <= 4096 else kept}))

    with endpoint(small) as server:
        trace, told = (run("tool4poi", server.model(**o), REGULAR, LATER) for o in ({}, {"context": 4096}))
    assert trace.ranking == told.ranking and trace.all(Ranked)[-1].by == "model"
    assert mends(trace) == ["asked_again"] * 2 and "OLLAMA_CONTEXT_LENGTH" in problems(trace)
    assert not any(call.truncated for call in trace.all(ModelCalled))
