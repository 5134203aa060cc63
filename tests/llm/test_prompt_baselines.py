"""The baselines that put the history in a prompt."""

import numpy as np
import pytest

from mobility.history.case import Query
from mobility.methods.baselines.prompted.personas import by_gravity, example_day
from mobility.tracing.events import ModelCalled
from tests.llm.helpers import TOWN, by_the_model, mends, run
from tests.support.cities import at, city, random_city
from tests.support.endpoint import calls, in_order, offered, says

STORY = (
    "Mon 07:00 a, Mon 08:00 a, Mon 09:00 b, Mon 10:00 c, Mon 10:30 a, Mon 12:00 b, Mon 13:00 c, Mon 15:00 d"
)


def prompt(server, number):
    return server.requests[number]["messages"][1]["content"]


def test_llm_mob_lists_stays_and_counts_the_last_only_up_to_the_target_time(server):
    run("llm-mob", server.model(), city(kind="cells", ann=STORY), Query("ann", at("Mon 13:45")))
    assert prompt(server, 0).splitlines() == [
        "Earlier stays (start, weekday, minutes, place):",
        "07:00 Mon 120 P1",
        "Recent stays:",
        "09:00 Mon 60 P2",
        "10:00 Mon 30 P3",
        "10:30 Mon 90 P1",
        "12:00 Mon 60 P2",
        "13:00 Mon 45 P3 (so far)",
        "Target time: Monday 13:45.",
    ]


def test_llm_mob_gives_check_ins_no_length(server):
    run("llm-mob", server.model(), city(ann=STORY), Query("ann", at("Mon 13:45")))
    assert prompt(server, 0).startswith(
        "Earlier stays (start, weekday, place):\n07:00 Mon P1\n08:00 Mon P1\n"
    )


def test_agentmove_joins_a_memory_new_proposals_and_undirected_neighbours(server):
    kinds = {"home": "Home", "office": "Office", "kiosk": "Kiosk", "park": "Park"}
    town = city(
        {name: {"category": kind} for name, kind in kinds.items()},
        ann="Mon 07:00 home, Mon 09:00 office",
        bo="Mon 08:00 kiosk, Mon 09:00 office",
        cy="Mon 08:00 park, Mon 09:00 park",
    )
    server.script = in_order(
        calls(("propose", {"regions": ["Block 1-1"]})), calls(("propose", {"places": ["P3"]}))
    )
    trace = run("agentmove", server.model(), town)
    assert len(server.requests) == 3 and mends(trace) == []
    lines = prompt(server, 2).splitlines()
    assert "09:00 Mon P1 Office" in lines and "Proposed places: P3 Park in Block 1-1" in lines
    assert lines[-2].endswith("latest places: P4 Kiosk in Block 1-1")
    assert any(line.startswith("Profile: most active around 07:00") for line in lines)
    assert any(
        line.endswith("By hour: 07:00 Home, 09:00 Office. Moves: Home > Office (1).") for line in lines
    )


def test_trajllm_ranks_within_the_kinds_that_the_model_chose(server):
    server.script = in_order(
        calls(("record", {"persona": "A clerk.", "memories": "Gym on Mondays."})),
        calls(("choose", {"kinds": ["Gym", "Home"]})),
    )
    assert TOWN.ids(run("trajllm", server.model()).ranking) == ["gym", "home"]
    assert prompt(server, 1).startswith("Persona: A clerk.\nMemories: Gym on Mondays.")


def test_gravity_weighs_density_against_distance():
    spots = {"here": 0, "lone": 1, "a": 1.6, "b": 1.7, "c": 1.8, "far": 9}
    town = city(
        {name: {"x": x} for name, x in spots.items()},
        ann="Mon 08:00 far, Mon 09:00 here",
        bo="Mon 08:00 lone, Mon 09:00 a, Mon 10:00 b, Mon 11:00 c",
    )
    places = np.array([town.number(name) for name in ("lone", "a", "b", "c", "far")])
    assert town.ids(by_gravity(town.case("ann", "Tue 09:00"), places)) == ["a", "b", "c", "lone", "far"]


def test_the_example_day_has_ended_and_is_of_the_same_weekday_unless_that_is_long_ago():
    town = city(ann="Mon 09:00 monday, Fri 09:00 friday, Mon+1 08:00 today, Fri+5 09:00 lately")
    assert town.ids(example_day(town.case("ann", "Mon+1 12:00")).place) == ["monday"]
    assert town.ids(example_day(town.case("ann", "Mon+6 12:00")).place) == ["lately"]


@pytest.mark.parametrize(("method", "once", "each"), [("trajllm", 1, 1), ("urban-residents", 2, 2)])
def test_a_persona_is_paid_for_once_and_comes_only_from_that_users_past(server, method, once, each):
    town = random_city(0)
    for moment in ("Mon+4 12:00", "Thu+4 09:00"):
        trace = run(method, server.model(), town, Query("u1", at(moment)))
    assert (
        by_the_model(trace) and [c.cached for c in trace.all(ModelCalled)] == [True] * once + [False] * each
    )

    visits = town.dataset.visit_frame()
    alone = type(town)(
        town.dataset.from_frames(town.dataset.info, visits[visits["user"] == "u1"], town.dataset.places)
    )
    trace = run(method, server.model(), alone, Query("u1", at("Fri+4 09:00")))
    assert all(call.cached for call in trace.all(ModelCalled)[:once])


@pytest.mark.parametrize("method", ["agentmove", "trajllm", "urban-residents"])
def test_they_answer_with_no_categories_no_earlier_day_or_no_usable_reply(server, method):
    bare, query = city(kind="cells", ann="Mon 08:00 5_5"), Query("ann", at("Mon 09:00"))
    assert mends(trace := run(method, server.model(), bare, query)) == [] and by_the_model(trace)
    server.script = lambda body: says(f"I cannot call {[*offered(body)]}.")
    assert not by_the_model(trace := run(method, server.model(fresh=True))) and trace.ranking
