"""A night's run: replies that never end, a server that goes away, and one that returns as another model."""

import itertools
import threading
import time
import zlib

import pytest

from mobility import evaluate
from mobility.llm import BudgetSpentError, EndpointError, sending
from mobility.llm.batch import MixedModelsError
from mobility.tracing.events import ModelCalled
from tests.llm.helpers import by_the_model, direct, run
from tests.support.cities import random_city
from tests.support.endpoint import Http, completion, error, in_order, says, unless_greeted, well_behaved

CITY = random_city(2)
OPTIONS = {"protocol": "chronological", "limit": 30}


def one_in(count, body):
    return zlib.crc32(body["messages"][1]["content"].encode()) % count == 0


def writing(tokens, bill):
    """A model that would write `tokens(body)`, and is cut off at the limit."""

    def script(body):
        written = min(tokens(body), body["max_tokens"])
        bill.append(400 + written)
        usage = {"prompt_tokens": 400, "completion_tokens": written}
        if written < tokens(body):
            return Http(200, completion(says("and then " * 50), "length", usage=usage))
        return Http(200, completion(well_behaved(body), usage=usage))

    return script


@pytest.mark.slow
@pytest.mark.parametrize("length", [30, 3000, 15_000, 10**6])
@pytest.mark.parametrize("budget", [5000, 40_000])
def test_a_budget_holds_whatever_the_replies_length(server, length, budget):
    server.script, server.delay = writing(lambda body: length if one_in(2, body) else 30, bill := []), 0.01
    with pytest.raises((BudgetSpentError, EndpointError)):
        evaluate(CITY, "llm-direct", model=server.model(budget=budget), protocol="chronological")
    assert 0.6 * budget < sum(bill) <= budget


def test_a_reply_that_the_budget_cut_short_is_neither_scored_nor_kept(server):
    server.script = writing(lambda body: 5000, [])
    with pytest.raises(BudgetSpentError, match="in the middle of a reply"):
        evaluate(CITY, "llm-direct", model=server.model(budget=4000), limit=1)
    finished = evaluate(CITY, "llm-direct", model=server.model(), limit=1)
    assert not finished.outcomes[["cached_calls", "failed", "fell_back"]].any(axis=None)


def test_a_reply_that_met_the_limit_is_asked_for_again_only_under_a_higher_one(server):
    server.script = writing(lambda body: 5000, bill := [])
    assert not any(
        by_the_model(run("llm-mob", server.model(max_output=limit))) for limit in (2000, 2000, 900)
    )
    assert set(bill) == {2400} and by_the_model(run("llm-mob", server.model()))


@pytest.mark.slow
def test_prompts_that_never_get_their_reply_are_misses_counted_at_their_limit_and_paid_for_once(server):
    released = threading.Event()
    server.script = unless_greeted(
        lambda body: (one_in(10, body) and released.wait(60), well_behaved(body))[1]
    )
    model = server.model(timeout=1, max_output=1000)
    first = evaluate(CITY, "llm-direct", model=model, **OPTIONS)
    missed, asked = first.outcomes["failed"].sum(), len(server.requests)
    assert first.finished and first.to_retry == 0 and 0 < missed < 10
    assert model.meter.spent > first.summary()["tokens"] + missed * 2 * 1000
    assert (
        evaluate(CITY, "llm-direct", model=model, **OPTIONS).id == first.id and len(server.requests) == asked
    )
    released.set()


@pytest.mark.parametrize(
    ("refusal", "limits"),
    [
        ("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", [16_384, None, None]),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", [16_384, 8192, 8192]),
        (
            "The maximum context length is 9000, and you asked for 16384 in the completion",
            [16_384, 8192, 16_384],
        ),
    ],
)
def test_a_limit_that_is_refused_is_renamed_or_lowered(server, refusal, limits):
    assert by_the_model(direct(server, error(400, refusal))) and by_the_model(run("llm-mob", server.model()))
    assert [body.get("max_tokens") for body in server.requests] == limits
    assert all("max_tokens" in body or "max_completion_tokens" in body for body in server.requests)


def test_the_limit_is_dropped_only_for_a_server_that_takes_none(server):
    trace = direct(server, error(400, "Unrecognized request argument supplied: max_tokens"))
    assert trace.first(ModelCalled).adapted == "no length limit" and "max_tokens" not in server.requests[1]


@pytest.mark.slow
@pytest.mark.parametrize("outage", [30, 540])
def test_a_server_that_has_answered_is_waited_for_and_the_user_is_told(
    server, waits, monkeypatch, caplog, outage
):
    notices, pause = set(), sending.pause
    monkeypatch.setattr(sending, "pause", lambda m, s: (notices.add(sending.waiting_notice(m)), pause(m, s)))
    down = error(503, "Loading the model")
    server.script = in_order(
        well_behaved, then=lambda body: down if sum(waits) < outage else well_behaved(body)
    )
    finished = evaluate(CITY, "llm-direct", model=server.model(), limit=5, workers=1)
    assert not finished.outcomes["failed"].any() and finished.outcomes["seconds"].max() < 20
    assert any("Loading the model). Waiting up to ten minutes" in notice for notice in notices)
    assert caplog.text.count("Waiting up to ten minutes") == 1


def test_after_ten_minutes_the_run_stops(server, waits, monkeypatch):
    # The requests' real time would count towards the ten minutes too, and could leave the pauses just short.
    start, ticks = time.monotonic(), itertools.count()
    monkeypatch.setattr(sending, "monotonic", lambda: start + sum(waits) + next(ticks) * 1e-8)
    server.script = in_order(well_behaved, then=error(503, "Loading the model"))
    with pytest.raises(EndpointError, match="for ten minutes"):
        evaluate(CITY, "llm-direct", model=server.model(), limit=5, workers=1)
    assert 600 < sum(waits) < 640


def test_a_gateway_that_fails_on_one_prompt_is_not_waited_for(server):
    server.script = in_order(well_behaved, then=unless_greeted(lambda body: error(504, "Gateway timeout")))
    assert evaluate(CITY, "llm-direct", model=server.model(), limit=2, workers=1).to_retry == 1


def served_by(name):
    return lambda body: Http(200, completion(well_behaved(body), model=name, provider="Acme"))


def test_a_run_that_meets_a_second_model_stops_and_offers_both_ways_on(server):
    server.script = served_by("weak")
    assert run("llm-mob", server.model()).first(ModelCalled).provider == "Acme"
    evaluate(CITY, "llm-direct", model=server.model(), limit=4)
    server.script = served_by("strong")
    with pytest.raises(
        MixedModelsError, match=r"(weak and strong|strong and weak).*fresh=True.*accept_mix=True"
    ):
        evaluate(CITY, "llm-direct", model=server.model(), limit=8)
    assert evaluate(CITY, "llm-direct", model=server.model(), limit=8, fresh=True).finished
