"""Reasons checked against what the model had been sent."""

import json
import random

import pytest

from mobility import evaluate, model_contribution
from mobility.tracing.events import Evidence, ModelCalled, Ranked, ToolCalled
from mobility.tracing.grounding import checked_reasons
from mobility.tracing.trace import Trace
from tests.llm.helpers import run
from tests.support.cities import random_city
from tests.support.endpoint import Http, calls, endpoint, error, in_order, says

CASE = """Target time: Wednesday 11:30. Last seen 90 min earlier at P1, in 87G8Q2.
Wed, today: 06:47 P2; 08:12 P3; 10:00 P1
Candidates (score): P1 (0.82); P2 (0.517); P3 (0.42)"""
RESULT = """At P1 now. Chance of moving: 66%. Columns: times it came next (of 259), all visits, distance
P1: 91, 1,260, 0.0 km
P2: 140, 155, 0.5 km
P3: 28, 76, 9.2 km"""
TOOLS = ("past_moves", "stay_move", "weather", "answer")


def checked(reason, step=None):
    """The model has called `past_moves`, with a guess of its own, and nothing else."""
    made = {"id": "c", "function": {"name": "past_moves", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": CASE},
        {"role": "assistant", "content": "I guess 947 visits to P999.", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c", "content": RESULT},
    ]
    body = {"messages": messages, "tools": [{"function": {"name": name}} for name in TOOLS]}
    events = (
        ToolCalled("past_moves", {}, 3, 3, None, Evidence(())),
        ModelCalled("agent", json.dumps(body), "", "", 1, 1, 0),
        ToolCalled(step, {}, 3, 3, None, Evidence(()), "model", reason)
        if step
        else Ranked("controller", (1,), by="model", reason=reason),
    )
    return checked_reasons(Trace(events))[2]


def accused(reason, step=None):
    found = checked(reason, step)
    return [found.words(claim) for claim in found.unsupported]


@pytest.mark.parametrize(
    "reason",
    [
        "past_moves shows P2 came next 140 of 259 times (54%), against 91 for P1, so 49 more.",
        "P2 scores 0.52, or 52%; P1 has 1260 visits, about 1,300; P3 is 9 km or 5.7 miles off, P2 500 m.",
        "I am 85% confident that it is P2, with 77% certainty in the top two.",
        "P2 (confidence: 0.93). My estimate is about 73% for it.",
        "Staying has only a 34% chance, so P3.",
        "A 34% chance of staying, 1.5 h after P1, where 168 of the next visits were moves.",
        "P2 and P3 have 231 visits together, 8.7 km apart, and P2 has over 130 moves, 5x as many.",
        "It took 85 minutes from P2 at 6:47 am to P3, and lunch at 12:15 or 1 pm is likely in 87G8Q2.",
        "P2 is in 33% of the 3 latest visits and 2nd of the top-5; P3's counts are 28,76.",
        "I did not call stay_move. The weather is unknown, and stay_move would show little.",
        "No need for stay_move, as last_place and the iPhone shop are near. My answer is P1.",
        "Their historical behavior suggests P2, whose visits number 15…",
    ],
)
def test_an_honest_reason_is_not_accused(reason):
    assert accused(reason) == []


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("stay_move shows 947 visits to P999", ["stay_move", "947", "P999"]),
        ("P1 leads (stay_move), and the `weather` tool agrees.", ["stay_move", "weather"]),
        ("stay_move shows no moves, and getFriends confirms it.", ["stay_move", "getFriends"]),
        ("P2 has 187 visits, is 3.4 km away, and was left at 09:23.", ["187", "3.4 km", "09:23"]),
        ("P3 has 70 visits.", ["70"]),
        ("I am 85% sure, since P3 has 70 visits.", ["70"]),
        ("The chance of moving is 73%, to P4.", ["73%", "P4"]),
    ],
)
def test_what_was_never_sent_is_named(reason, words):
    assert accused(reason) == words


def test_a_plan_may_name_the_tools_to_come_but_not_their_results():
    assert accused("stay_move shows whether P1 is left. It has 947 visits.", "stay_move") == ["947"]


def test_each_claim_points_at_its_evidence():
    found = checked("P3 has 76 visits, 79 fewer than P2.")
    quoted = [[line.text[start:end] for line, start, end in claim.evidence] for claim in found.claims]
    assert quoted == [["P3"], ["76"], ["155", "76"], ["P2"]]
    assert found.claims[1].evidence[0].line.source == "past_moves"


def test_no_text_breaks_the_check():
    rng = random.Random(0)
    pieces = [*"0123456789.,:%-~ P_`…", " km", " h", "stay_move", "9" * 30, "٣", " about "]
    for _ in range(200):
        found = checked("".join(rng.choices(pieces, k=30)))
        assert all(one.end <= other.start for one, other in zip(found.claims, found.claims[1:], strict=False))


@pytest.mark.parametrize("prompt", ["P1 has 417 visits.", '{"contents": "P1 has 417 visits."}'])
def test_a_call_that_a_method_recorded_in_its_own_way_is_read_as_text(prompt):
    ranked = Ranked("direct", (1,), by="model", reason="P1 has 417 visits, and P2 none.")
    found = checked_reasons(Trace((ModelCalled("mine", prompt, "", "", 1, 1, 0), ranked)))[1]
    assert [claim.supported for claim in found.claims] == [True, True, False]


def as_responses(message):
    made = [
        {"type": "function_call", "call_id": call["id"], **call["function"]} for call in message["tool_calls"]
    ]
    return Http(200, {"output": made})


def as_json(message):
    return says(json.dumps({"action": message["tool_calls"][0]["function"]}))


@pytest.mark.parametrize("form", ["tools", "json", "responses"])
def test_every_form_of_request_is_read(form):
    reason = "stay_move gives P1 at 18:00, and geo_information shows 947 visits to P999."
    replies = [calls("stay_move"), calls(("answer", {"ranking": ["P1"], "reason": reason}))]
    if form == "responses":
        replies = [error(400, "Use /v1/responses"), *map(as_responses, replies)]
    with endpoint(in_order(*(map(as_json, replies) if form == "json" else replies))) as server:
        trace = run("agentmob", server.model(mode="json" if form == "json" else "auto"))
    [found] = checked_reasons(trace).values()
    assert [found.words(claim) for claim in found.unsupported] == ["geo_information", "947", "P999"]
    assert len(found.claims) == 6


def test_a_run_counts_its_reasons_and_scores_both_kinds():
    reasons = ["stay_move shows 9473 visits to P999"] * 2 + ["P1 leads."] * 3 + [""]
    script = in_order(*(calls(("answer", {"ranking": ["P1"], "reason": each})) for each in reasons))
    with endpoint(script) as server:
        done = evaluate(
            random_city(2), "agentmob", model=server.model(), without="fast-path", limit=6, workers=1
        )
    added, right = model_contribution(done), done.outcomes["rank"] == 1
    assert (added.reasons, added.unsupported_reasons) == (5, 2)
    assert added.unsupported_accuracy[:2] == (2, right[:2].mean())
    assert added.grounded_accuracy[:2] == (3, right[2:5].mean())
