"""The public parts with which a user writes an agent."""

import json
from dataclasses import dataclass, replace
from typing import Literal

import pytest

import mobility
from mobility import Asker, Category, Finding, MobilityError, Noted, Place, Ranked, ask_for_ranking, tool
from mobility.history.case import Query
from mobility.methods.host import Host
from mobility.methods.options import Typed, configure
from mobility.methods.predictor import RunContext
from mobility.tracing.events import Failed, ModelCalled, ToolCalled
from mobility.tracing.forks import Action, Fork, NewReply
from mobility.tracing.steps import steps_of
from mobility.tracing.verdicts import verdict
from tests.llm.helpers import ANN, TOWN, answer
from tests.methods.agents.stages import ranked
from tests.support.cities import at, random_city
from tests.support.endpoint import Http, calls, completion, endpoint, in_order, offered, says


@pytest.fixture
def server():
    with endpoint() as running:
        yield running


def run(method, model, fork=None, query=ANN, **options):
    config = configure(method, model=model, in_process=True, **options)
    with Host(RunContext(config, query.time, fork=fork), TOWN) as host:
        return host.trace(query)


def titles(trace):
    return [step.title for step in steps_of(trace)]


@tool
def of_kind(case, candidates, kinds: list[Category]):
    """Keep the candidates of these kinds."""
    kept = [place for place in candidates if case.places.category_name(place) in kinds]
    return Finding(f"Kept {len(kept)}.", kept)


class Reflect:
    """In its first prompt, P1 is home, P2 the office and P3 the gym."""

    prompts = {"draft": "Predict.", "critic": "Improve."}  # noqa: RUF012
    tools = (of_kind,)

    def rank(self, case, model):
        ask = Asker(case, model)
        draft = ask.ranking("draft", ask.words.history(20), tools=self.tools)
        return ask.ranking("critic", " ".join(map(ask.words.place, reversed(draft))))


REFLECTING = (
    calls(("of_kind", {"kinds": ["Gym", "Home"]})),
    calls(answer("P3", "P1")),
    calls(answer("P1", "P3")),
)


def test_each_question_and_tool_is_a_step_and_a_handle_means_one_place(server):
    server.script = in_order(*REFLECTING)
    trace = run(Reflect, server.model())
    assert titles(trace) == ["of_kind", "Draft", "Critic"]
    assert [TOWN.ids(step.candidates) for step in steps_of(trace)] == [
        ["home", "gym"],
        ["gym", "home"],
        ["home", "gym"],
    ]
    assert [message["content"] for message in server.requests[2]["messages"]] == [
        "Improve.",
        "P1 Home P3 Gym",
    ]
    assert (
        verdict(trace, TOWN.number("gym")).sentence
        == "Missed: the critic overruled a right answer at step 3."
    )


def test_a_second_ask_for_ranking_is_a_second_stage(server):
    def twice(case, model):
        events = list(
            ask_for_ranking(model, "draft", case, lambda text, rows: text.visits(case.own, rows), 40)
        )
        yield from events
        yield from ask_for_ranking(
            model, "critic", case, lambda text, rows: text.handle(events[-1].ranking[0]), 1
        )

    server.script = in_order(calls(answer("P3", "P1")), calls(answer("P3")))
    trace = run(twice, server.model())
    assert titles(trace) == ["Draft", "Critic"] and TOWN.ids(trace.ranking) == ["gym"]


@dataclass
class Plan:
    """Say what comes next."""

    going_out: bool
    mood: Literal["tired", "lively"]
    to: Place
    reason: str = ""


def test_text_and_typed_values_come_back_as_python_and_show_places_by_number(server):
    got = []

    def planner(case, model):
        ask = Asker(case, model)
        visits = ask.words.history(20)
        got.extend(
            [
                ask.text("thought", visits),
                ask.value("plan", visits, Plan),
                ask.value("hours", "How long?", int),
            ]
        )
        return [got[1].to]

    plan = {"going_out": True, "mood": "lively", "to": "P3", "reason": "It is evening."}
    server.script = in_order(
        says("<think>Hm</think>Surely P3."), calls(("plan", plan)), calls(("record", {"value": "2"}))
    )
    trace, gym = run(planner, server.model()), TOWN.number("gym")
    assert got == ["Surely P3.", Plan(True, "lively", gym, "It is evening."), 2]
    assert trace.first(Noted).evidence.text == ("Surely ", gym, ".") and "tools" not in server.requests[0]


def test_with_no_model_or_no_valid_reply_a_question_has_its_default(server):
    def optional(case, model=None):
        ask = Asker(case, model)
        assert ask.value("plan", "Well?", bool) is None
        return ask.ranking("draft", ask.words.history(20))

    server.script = lambda body: says("No idea.")
    assert (
        TOWN.ids(run(optional, None).ranking[:1])
        == TOWN.ids(run(optional, server.model()).ranking[:1])
        == ["office"]
    )


def test_a_prompt_with_no_place_to_rank_is_named(server):
    with pytest.raises(MobilityError, match="'draft' mentions no place"):
        run(lambda case, model: Asker(case, model).ranking("draft", "Where?"), server.model())


def test_a_memory_is_written_once_for_a_users_cases_and_holds_nothing_later(server):
    def remembering(case, model):
        assert Asker(case, model).memory("profile") == "OK"
        return [case.last_place]

    for moment in ("Wed 18:00", "Thu 09:00"):
        run(remembering, server.model(), query=Query("ann", at(moment)))
    assert len(server.requests) == 1 and "Wed" not in json.dumps(server.requests)


def test_a_reply_that_runs_to_its_limit_is_a_miss_with_its_tokens_counted(server):
    server.script = lambda body: Http(
        200, completion(says("and then"), "length", usage={"completion_tokens": 500})
    )
    for method in (Reflect, "agentmob"):
        trace = run(method, server.model(max_output=500))
        assert not trace.first(Failed).transient and [
            c.completion_tokens for c in trace.all(ModelCalled)
        ] == [500]


@pytest.mark.parametrize("change", [{"without": "critic"}, {"parameters": {"critic.skip": Typed("true")}}])
def test_a_stage_can_be_left_out(server, change):
    server.script = in_order(*REFLECTING)
    trace = run(Reflect, server.model(), **change)
    assert TOWN.ids(trace.ranking) == ["gym", "home"] and len(server.requests) == 2


def test_a_tools_argument_can_be_set_for_every_call(server):
    server.script = in_order(*REFLECTING)
    trace = run(Reflect, server.model(), parameters={"of_kind.kinds": Typed("+Office,-Home")})
    assert trace.first(ToolCalled).arguments == {"kinds": ["Gym", "Office"]}
    by_rules = run("tool4poi", None, parameters={"filterByCategories.categories": Typed("Gym")})
    assert TOWN.ids(by_rules.ranking) == ["gym"]
    with pytest.raises(MobilityError, match="no argument 'kind'"):
        run("tool4poi", None, parameters={"filterByCategories.kind": "Gym"})


def test_a_fork_replays_earlier_replies_and_changes_a_reply_a_prompt_or_a_call(server):
    server.script = in_order(*REFLECTING)
    original = run(Reflect, server.model())
    called, _, critic = steps_of(original)
    elsewhere = server.model("with no cached replies")
    before_the_critic = original.events[: critic.start]

    edited = run(Reflect, elsewhere, Fork(before_the_critic, NewReply('answer({"ranking": ["P3"]})')))
    assert TOWN.ids(edited.ranking) == ["gym"] and len(server.requests) == 3

    reworded = run(Reflect, replace(elsewhere, reword={"Improve.": "Keep it."}), Fork(before_the_critic))
    assert len(server.requests) == 4 and server.requests[3]["messages"][0]["content"] == "Keep it."
    assert "Keep it." in reworded.all(ModelCalled)[-1].prompt

    with_its_reply = original.events[: called.start + len(called.notes)]
    other = run(Reflect, elsewhere, Fork(with_its_reply, Action("of_kind", {"kinds": ["Office"]})))
    assert (other.first(ToolCalled).by, TOWN.ids(other.first(ToolCalled).candidates)) == ("user", ["office"])


def own_loop(case, model):
    client, messages = model.client(), [{"role": "user", "content": "Where next?"}]
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in ("look", "guess")]
    while (
        reply := client.chat.completions.create(model=model.name, messages=messages, tools=tools)
        .choices[0]
        .message
    ).tool_calls:
        messages.append(reply)
        messages += [
            {"role": "tool", "tool_call_id": c.id, "content": f"Saw {c.function.arguments}"}
            for c in reply.tool_calls
        ]
    yield Ranked("draft", [int(reply.content)])
    yield Ranked("critic", [0])


def test_an_own_clients_calls_tools_and_results_are_steps_that_can_be_forked(server):
    server.script = in_order(calls(("look", {"km": 1})), then=says("2"))
    original = run(own_loop, server.model())
    looked, replied, *_ = steps_of(original)
    assert titles(original) == ["look", "Reply", "Draft", "Critic"]
    assert (looked.text, looked.event.arguments, len(looked.notes)) == (('Saw {"km": 1}',), {"km": 1}, 1)

    edited = run(own_loop, server.model("other"), Fork(original.events[: replied.start], NewReply("1")))
    assert ranked(edited, "draft").ranking == (1,) and len(server.requests) == 2

    amended = run(own_loop, server.model(), parameters={"look.km": 5, "critic.skip": True})
    assert steps_of(amended)[0].text == ('Saw {"km": 5}',) and amended.ranking == (2,)
    run(own_loop, server.model(), parameters={"look.skip": True})
    assert [*offered(server.requests[-1])] == ["guess"]


def test_a_run_says_what_each_stage_fixed_and_spoiled_and_lists_those_cases():
    def contrary(case):
        yield Ranked("draft", case.recent.place[::-1])
        yield Ranked("critic", case.recent.place)

    done = mobility.evaluate(random_city(2), contrary, protocol="chronological", in_process=True)
    cases = done.cases
    spoiled = cases[(cases["rank_draft"] == 1) & (cases["rank"] != 1)]
    fixed = ((cases["rank_draft"] != 1) & (cases["rank"] == 1)).sum()
    critic = {
        "stage": "critic",
        "acc@1": done.metrics["all"]["acc@1"],
        "fixed": fixed,
        "spoiled": len(spoiled),
    }
    assert done.summary()["stages"][1] == critic and len(spoiled) > 0
    assert mobility.failures(done).cases("spoiled:critic").equals(spoiled)
    assert set(spoiled["verdict"]) == {"overruled"}
