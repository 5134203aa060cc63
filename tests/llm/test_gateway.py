"""A method's own client goes through the door: cached, counted, held to the budget and traced."""

import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

import httpx2
import openai
import pytest

from mobility.core.errors import MobilityError, ModelError
from mobility.llm import BudgetSpentError, EndpointError, Model
from mobility.llm.chats import chat_of
from mobility.llm.gateway import Gateway
from mobility.tracing.events import ModelCalled
from tests.llm.helpers import by_the_model, run
from tests.support.endpoint import Http, calls, completion, error, in_order, says, streamed

HELLO = [{"role": "user", "content": "Where next?"}]


def calls_into(seen):
    return lambda event: seen.append(event) if isinstance(event, ModelCalled) else None


@contextmanager
def a_case(model):
    """The model that a method is handed, and the calls that its case records."""
    seen = []
    with Gateway(model) as gateway, gateway.line().case(model, calls_into(seen)) as handed:
        yield handed, seen


def ask(model, **options):
    reply = model.client().chat.completions.create(model=model.name, **{"messages": HELLO} | options)
    return reply.choices[0].message.content


def test_a_request_is_sent_as_written_with_the_real_key_and_a_limit(server):
    server.script = in_order(Http(200, completion(says("Home."), model="big-2", usage={"prompt_tokens": 7})))
    with a_case(server.model(key="sk-real-secret", seed=3)) as (model, seen):
        assert ask(model, top_p=0.5, extra_headers={"X-Title": "Mine"}) == "Home."
        assert b"sk-real-secret" not in pickle.dumps(model)
    assert server.requests == [{"model": "scripted", "messages": HELLO, "top_p": 0.5, "max_tokens": 16_384}]
    assert (server.headers[0]["authorization"], server.headers[0]["x-title"]) == (
        "Bearer sk-real-secret",
        "Mine",
    )
    assert [(c.reply, c.prompt_tokens, c.served, c.own_client) for c in seen] == [("Home.", 7, "big-2", True)]


def test_a_reply_is_cached_whatever_the_limit(server):
    for options in ({}, {"max_output": 500}, {"budget": 900}):
        with a_case(server.model(**options)) as (model, seen):
            assert ask(model) == "OK"
    assert len(server.requests) == 1 and seen[0].cached


@pytest.mark.parametrize(("options", "sent"), [({}, 3), ({"temperature": 0.8}, 3), ({"temperature": 0}, 1)])
def test_to_ask_again_within_a_case_gives_another_sample_which_is_cached_too(server, options, sent):
    server.script, answers = in_order(*map(says, "abc")), []
    for _ in range(2):
        with a_case(server.model()) as (model, _):
            answers.append([ask(model, **options) for _ in range(3)])
    assert answers[0] == answers[1] and len(set(answers[0])) == len(server.requests) == sent


def test_identical_requests_in_flight_are_sent_once(server):
    server.delay = 0.5
    for _ in range(2):
        with a_case(server.model()) as (model, seen), ThreadPoolExecutor(4) as threads:
            client = model.client().chat.completions
            list(threads.map(lambda _, c=client: c.create(model="scripted", messages=HELLO), range(4)))
    assert (len(server.requests), len(seen)) == (1, 4)


def test_a_stream_arrives_whole_and_its_tool_call_is_traced(server):
    server.script = in_order(streamed(calls(("look", {"at": "the gym"})), usage={"completion_tokens": 12}))
    tools = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
    for _ in ("asked", "from the cache"):
        with a_case(server.model()) as (model, seen):
            stream = model.client().chat.completions.create(
                model="m", messages=HELLO, tools=tools, stream=True
            )
            pieces = [
                c for chunk in stream for choice in chunk.choices for c in choice.delta.tool_calls or ()
            ]
        assert "".join(piece.function.arguments for piece in pieces) == '{"at": "the gym"}'
        assert (seen[0].reply, seen[0].completion_tokens) == ('look({"at": "the gym"})', 12)
    assert chat_of(seen[0])["messages"][-1]["tool_calls"][0]["function"]["name"] == "look"


def test_the_responses_api_is_passed_on(server):
    output = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Home."}]}]
    server.script = in_order(Http(200, {"output": output, "usage": {"input_tokens": 9, "output_tokens": 2}}))
    with a_case(server.model(max_output=99)) as (model, seen):
        assert model.client().responses.create(model="m", input="Where?").output_text == "Home."
    assert server.requests == [{"model": "m", "input": "Where?", "max_output_tokens": 99}]
    assert [message["content"] for message in chat_of(seen[0])["messages"]] == ["Where?", "Home."]


@pytest.mark.slow
def test_a_subprocess_with_no_model_chosen_is_charged_to_the_case_or_to_none(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-real-secret")
    code = f"import openai; openai.OpenAI().chat.completions.create(model='mine', messages={HELLO})"
    seen = []
    with Gateway() as gateway:
        line = gateway.line()
        with line.case(None, calls_into(seen)) as handed:
            subprocess.run([sys.executable, "-c", code], env=os.environ | line.environment, check=True)
        ask(Model("other", line.environment["OPENAI_BASE_URL"]))
    assert handed is None and "sk-real-secret" not in str(line.environment)
    assert [call.model for call in (*seen, *gateway.outside_cases)] == ["mine", "other"] and len(seen) == 1
    assert server.headers[0]["authorization"] == "Bearer sk-real-secret"


def test_only_its_own_addresses_are_served_and_only_while_it_lasts(server):
    with httpx2.Client(trust_env=False) as http:
        with a_case(server.model()) as (model, _):
            guessed = model.endpoint[:-6] + "xyz/v1"
            refused = http.post(f"{guessed}/chat/completions", json={})
            assert (refused.status_code, refused.headers["Connection"]) == (404, "close")
            assert http.post(f"{model.endpoint}/files", json={}).status_code == 404
            assert http.get(f"{model.endpoint}/models").json()["data"] == [{"id": "scripted"}]
        assert http.get(f"{model.endpoint}/models").status_code == 404  # on the connection that was open
    with pytest.raises(openai.APIConnectionError):
        model.client().with_options(max_retries=0).models.list()
    assert server.requests == []


def test_a_fault_stops_the_run_even_if_the_method_hides_it_and_the_key_is_not_echoed(server):
    server.script = lambda body: error(401, "Wrong key sk-real-secret")
    with (
        pytest.raises(EndpointError, match="refused the key"),
        a_case(server.model(key="sk-real-secret")) as (model, _),
    ):
        with pytest.raises(openai.AuthenticationError, match=r"Wrong key \[hidden\]"):
            ask(model)
        with suppress(openai.APIError):
            ask(model)
    assert len(server.requests) == 1


def test_a_request_that_fails_loses_its_case_unless_the_method_copes(server):
    server.script = lambda body: error(400, "No such role")
    with pytest.raises(ModelError, match="No such role"), a_case(server.model()) as (model, _):
        ask(model)
    with a_case(server.model()) as (model, _), pytest.raises(openai.BadRequestError, match="No such role"):
        ask(model)


def test_the_budget_lowers_even_the_clients_own_limit_and_then_stops_it(server):
    def bills_its_limit(body):
        usage = {"prompt_tokens": 20, "completion_tokens": min(body["max_completion_tokens"], 600)}
        return Http(
            200,
            completion(says("Hm"), "stop" if usage["completion_tokens"] == 600 else "length", usage=usage),
        )

    server.script, chosen = bills_its_limit, server.model(budget=1500)
    with pytest.raises(BudgetSpentError), a_case(chosen) as (model, _):
        for _ in range(9):
            ask(model, max_completion_tokens=1000)
    assert server.requests[0]["max_completion_tokens"] == 1000 and chosen.meter.spent == 1240


def test_a_dry_run_sends_nothing(server):
    with Gateway(stand_in := server.model().with_run_state(dry_run="together")) as gateway:
        line, seen = gateway.line(), []
        with pytest.raises(ModelError, match="estimate"), line.case(stand_in, calls_into(seen)) as model:
            ask(model)
        with pytest.raises(openai.BadRequestError):
            ask(model)
        with pytest.raises(MobilityError, match="while it is loaded or fitted"):
            gateway.raise_fault()
    assert server.requests == [] and seen[0].prompt_tokens > 5


def test_our_own_parts_share_the_hosts_cache_and_are_counted_once(server):
    chosen = server.model()
    with a_case(chosen) as (model, seen):
        trace = run("agentmob", model)
        run("llm-mob", replace(model, name="critic", temperature=1))
    assert by_the_model(trace) and seen == [] and chosen.meter.spent > 0
    assert len(server.requests) == len(trace.all(ModelCalled)) + 1
    assert (server.requests[-1]["model"], server.requests[-1]["temperature"]) == ("critic", 1)
    assert all(call.cached for call in run("agentmob", server.model()).all(ModelCalled))
    assert json.loads(trace.first(ModelCalled).prompt)["messages"] == server.requests[0]["messages"]


def test_a_stream_that_breaks_off_is_passed_on_and_counted_but_not_kept(server):
    broken = (
        streamed(says("Home, or perhaps")).body.split("\n\n")[0]
        + '\n\ndata: {"error": {"message": "Oops"}}\n\n'
    )
    server.script, chosen = lambda body: Http(200, broken), server.model(max_output=500)
    for _ in range(2):
        with a_case(chosen) as (model, seen), pytest.raises(openai.APIError, match="Oops"):
            list(model.client().chat.completions.create(model="m", messages=HELLO, stream=True))
    assert (len(server.requests), seen[0].reply) == (2, "Home") and chosen.meter.spent > 2 * 500
