"""Which faults stop a run, which lose one case, and which only cost a wait."""

import random
import time
from email.utils import formatdate

import pytest

from mobility.api import evaluate
from mobility.core.errors import MobilityError
from mobility.llm import EndpointError, Model
from mobility.llm.conversation import check_connection
from mobility.llm.errors import retry_after
from mobility.llm.sending import health_of
from mobility.methods.options import configure
from mobility.tracing.events import Failed
from tests.llm.helpers import MODEL_METHODS, answer, late_queries, mends, run
from tests.llm.test_servers import NO_COMPLETIONS
from tests.support.browser import free_port
from tests.support.cities import random_city
from tests.support.command import refusal
from tests.support.endpoint import Http, calls, error, in_order, offered, says, well_behaved

CITY = random_city(1)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (error(401, "Incorrect API key provided"), "refused the key"),
        (error(400, "API key not valid. Please pass a valid API key."), "refused the key"),
        (error(403, "Forbidden"), "refused the key"),
        (error(404, "The model `gpt-9` does not exist", "model_not_found"), "no model named"),
        (error(400, "Model Not Exist"), "no model named"),
        (error(400, "gpt-9 is not a valid model ID"), "no model named"),
        (error(402, "Insufficient Balance"), "quota"),
        (Http(200, {"error": {"code": 402, "message": "Add credits"}}), "quota"),
        (Http(404, "404 page not found"), "ends in /v1"),
        (Http(307, "", {"Location": "/elsewhere"}), "ends in /v1"),
        (error(429, "Daily limit reached", Retry_After=7200), "wait of 7,200 seconds"),
    ],
)
def test_a_fault_that_dooms_every_case_stops_at_once_and_names_its_cause(server, reply, cause):
    server.script = in_order(reply)
    with pytest.raises(EndpointError, match=cause):
        run("agentmob", server.model(key="sk-wrong"))
    assert len(server.requests) == 1


@pytest.mark.slow
def test_an_unreachable_endpoint_gets_one_message(monkeypatch):
    address = f"http://127.0.0.1:{free_port()}/v1"
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    message = refusal("evaluate", "demo", "--method", "llm-mob", "--model", "any", "--limit", 5)
    assert f"Could not connect to {address}" in message


def test_a_server_that_accepts_and_never_answers_stops_the_run(server):
    server.delay = 5
    with pytest.raises(EndpointError, match="is not answering"):
        evaluate(CITY, configure("llm-mob", model=server.model(timeout=0.1)), limit=30)


def test_a_server_that_has_been_slow_is_given_longer(server):
    health_of(server.model()).slowest, server.delay = 10, 0.6
    assert run("llm-mob", server.model(timeout=0.5)).ranking


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (error(400, "This model's maximum context length is 512 tokens"), "Lower the context"),
        (error(403, "Your input was flagged"), "flagged"),
    ],
)
def test_a_refusal_of_one_prompt_loses_only_that_case(server, reply, reason):
    server.script = in_order(reply)
    assert reason in run("llm-mob", server.model()).first(Failed).reason
    assert len(server.requests) == 1


def test_retry_after_is_honoured(server, waits):
    server.script = in_order(error(429, "Slow down", Retry_After=30))
    trace = run("llm-mob", server.model())
    assert trace.ranking and mends(trace) == []
    assert 20 < max(waits) <= 30


def test_retry_after_may_be_a_date_or_nonsense():
    assert 50 < retry_after({"retry-after": formatdate(time.time() + 60, usegmt=True)}) <= 60
    assert retry_after({"retry-after": "soon"}) is None


def test_a_stopped_run_resumes_and_retries_the_case_that_a_passing_fault_lost(server):
    config, good = configure("llm-mob", model=server.model()), server.script
    server.script = in_order(good, *[error(500, "Oops")] * 4, good, then=error(401, "Key revoked"))
    with pytest.raises(EndpointError):
        evaluate(CITY, config, limit=6, workers=1)
    server.script, server.requests = good, []
    resumed = evaluate(CITY, config, limit=6, workers=1)
    assert len(server.requests) == 4
    assert (resumed.metrics["all"]["n"], resumed.to_retry) == (6, 0)


def misbehaving(seed):
    rng = random.Random(seed)
    junk = [None, 7, -1.5, True, "", "P0", "P9999", "p1", "../x", {}, {"id": []}, [[]], ["P1", "Q7", None]]

    def script(body):
        name = rng.choice([*offered(body), "answer", "teleport", ""])
        fields = ("ranking", "places", "categories", "regions", "times", "reason")
        arguments = {field: rng.choice(junk) for field in rng.sample(fields, 3)}
        return rng.choice(
            [
                rng.choice([*NO_COMPLETIONS.values()]),
                error(500, "Oops"),
                says(rng.choice(junk)),
                says("[" * 3000),
                says(None, tool_calls=rng.choice(junk)),
                calls(answer("P9999", "made-up")),
                calls((name, rng.choice(junk))),
                calls((name, arguments), (name, arguments)),
                says(str({"name": name, "arguments": arguments})),
            ]
        )

    return script


@pytest.mark.slow
@pytest.mark.parametrize("method", MODEL_METHODS)
def test_against_a_server_that_only_misbehaves_every_case_ends_with_no_invented_place(server, method):
    server.script = misbehaving(seed=method)
    for query in late_queries(CITY, 6):
        sent = len(server.requests)
        trace = run(method, server.model(fresh=True), CITY, query)
        assert trace.finished and len(server.requests) - sent < 100
        assert len(set(trace.ranking)) == len(trace.ranking)
        assert set(trace.ranking) <= set(CITY.before(query.time).all_places.tolist())
    server.script = in_order(*[well_behaved] * 2, then=server.script)  # with nothing usable, the run stops
    finished = evaluate(CITY, configure(method, model=server.model()), limit=8, workers=1)
    assert finished.metrics["all"]["n"] == 8 and finished.outcomes["fell_back"].sum() > 0


def test_the_connection_test_says_what_works_or_lists_the_models(server):
    assert "native tool calls" in check_connection(server.model())
    server.script = in_order(error(404, "model 'qwen' not found"))
    with pytest.raises(EndpointError, match="It lists scripted"):
        check_connection(server.model("qwen"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"endpoint": "localhost:8000"}, "not a web address"),
        ({"endpoint": "http://127.0.0.1:port/v1"}, "not a web address"),
        ({"key": "sk-\u200babc"}, "Copy it again"),
        ({"name": " "}, "no name"),
        ({"mode": "xml"}, "'auto', 'tools' or 'json'"),
        ({"context": 100}, "context cannot be 100.* 2048"),
        ({"budget": 0}, "budget cannot be 0"),
        ({"extra_body": "[1]"}, "extra_body cannot be"),
        ({"extra_body": {"max_tokens": 5}}, "set max_output"),
    ],
)
def test_a_mistaken_setting_is_named(options, message):
    with pytest.raises(MobilityError, match=message):
        Model(**{"name": "any", "endpoint": "http://127.0.0.1:9/v1"} | options)
