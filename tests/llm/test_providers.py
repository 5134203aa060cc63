"""Each provider's own errors and counts, in the shape that it sends them."""

import json
import time

import pytest

from mobility.llm import BudgetSpentError, EndpointError, cache
from mobility.llm.conversation import Conversation
from mobility.llm.functions import Choices, Function
from mobility.llm.messages import Call, Message, Request, count_tokens
from mobility.llm.model import Model
from mobility.tracing.events import Failed, ModelCalled
from tests.llm.helpers import TOWN, answer, by_the_model, direct, mends, run, tools
from tests.llm.test_servers import GYM_THEN_HOME, responses_only
from tests.support.endpoint import Http, calls, completion, error, in_order, says, well_behaved


def adapted(trace):
    return {call.adapted for call in trace.all(ModelCalled)}


def gemini_limit(period, delay="37s"):
    quota = {"quotaId": f"GenerateRequests{period}PerProjectPerModel-FreeTier", "quotaValue": "10"}
    details = [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = "You exceeded your current quota, please check your plan and billing details."
    return Http(429, json.dumps([{"error": {"code": 429, "message": message, "details": details}}]))


def openrouter(status, raw):
    wrapped = {"message": "Provider returned error", "code": status, "metadata": {"raw": raw}}
    return Http(status, {"error": wrapped})


def groq(text):
    message = "Failed to call a function. Please adjust your prompt."
    return Http(400, {"error": {"message": message, "code": "tool_use_failed", "failed_generation": text}})


def ollama(text):
    return error(500, f"error parsing tool call: raw='{text}', err=unexpected end of JSON input")


STOPS = {
    "Anthropic": (
        error(400, "Your credit balance is too low to access the Anthropic API."),
        "credit balance",
    ),
    "Gemini": (gemini_limit("PerDay"), r"daily quota .*\(HTTP 429: You exceeded your current quota"),
    "LM Studio": (
        Http(200, {"error": "Unexpected endpoint or method. (POST /chat/completions). Returning 200 anyway"}),
        "Unexpected endpoint.* ends in /v1",
    ),
    "OpenRouter": (error(429, "Rate limit exceeded: free-models-per-day."), "daily quota"),
    "behind OpenRouter": (openrouter(400, '{"error": {"message": "Insufficient Balance"}}'), "Insufficient"),
}


@pytest.mark.parametrize(("reply", "cause"), STOPS.values(), ids=STOPS)
def test_what_no_retry_mends_stops_at_once_in_the_servers_words(server, reply, cause):
    with pytest.raises(EndpointError, match=cause):
        direct(server, reply)
    assert len(server.requests) == 1


def test_geminis_limit_for_a_minute_is_waited_out_and_loses_no_case(server, waits):
    used = []

    def two_a_minute(body):
        minute, second = divmod(sum(waits), 60)
        if used.count(minute) == 2:
            return gemini_limit("PerMinute", f"{int(60 - second)}s")
        used.append(minute)
        return well_behaved(body)

    server.script = two_a_minute
    assert all(by_the_model(run("llm-direct", server.model(fresh=True))) for _ in range(24))
    assert max(used) == 11


def test_a_request_that_others_keep_beating_to_the_limit_waits_for_its_turn(server, waits):
    def beaten(body):
        assert run("llm-mob", server.model(fresh=True)).ranking  # another worker's request is answered
        return gemini_limit("PerMinute")

    assert by_the_model(direct(server, *[beaten, well_behaved] * 9))


def test_a_limit_that_lets_nothing_through_stops_the_run_after_more_than_a_minute(server, waits):
    server.script = lambda body: error(429, "Slow down")
    with pytest.raises(EndpointError, match=r"lets no request through .*Slow down"):
        run("llm-direct", server.model())
    assert 120 < sum(waits) < 160


@pytest.mark.parametrize("where", ["header", "body"])
def test_openrouters_limit_for_a_minute_is_waited_out(server, waits, where):
    reset = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(1000 * time.time()) + 45_000)}
    limit = {"code": 429, "message": "Rate limit exceeded", "metadata": {"headers": reset}}
    refusal = Http(429, {"error": limit}) if where == "body" else Http(429, "Rate limit exceeded", reset)
    assert by_the_model(direct(server, refusal)) and 35 < sum(waits) <= 45


def test_geminis_thinking_is_counted_and_the_budget_holds(server):
    usage = {"prompt_tokens": 400, "completion_tokens": 20, "total_tokens": 3420}
    server.script = lambda body: Http(200, completion(well_behaved(body), usage=usage))
    model = server.model(budget=20_000, fresh=True)
    assert run("llm-direct", model).first(ModelCalled).completion_tokens == 3020
    with pytest.raises(BudgetSpentError):
        for _ in range(10):
            run("llm-direct", model)
    assert model.meter.spent == 3420 * len(server.requests) < 22_000


def test_azure_is_asked_through_the_responses_api_where_it_serves_no_other(server):
    refusal = error(
        400, "The chatCompletion operation does not work with the model.", "OperationNotSupported"
    )
    server.script = lambda body: responses_only(body) if "input" in body else refusal
    trace = run("agentmob", server.model())
    assert by_the_model(trace) and adapted(trace) == {"the Responses API"}


def test_azure_serves_responses_for_no_single_deployment(server):
    server.script = responses_only
    assert by_the_model(run("llm-mob", Model("any", f"{server.url}/openai/deployments/mine?api-version=1")))
    assert server.paths[0].endswith("/openai/deployments/mine/chat/completions?api-version=1")
    assert server.paths[1].endswith("/openai/v1/responses")


def test_azures_moderation_is_never_tried_again(server):
    failure = direct(server, error(400, "The tool call was filtered.", "content_filter")).first(Failed)
    assert "was filtered" in failure.reason and not failure.transient and len(server.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        groq(f"<function=answer>{GYM_THEN_HOME}</function>"),
        groq(f"<function=answer{GYM_THEN_HOME}></function>"),
        groq(f'{{"name": "answer", "arguments": {GYM_THEN_HOME}'),
        ollama(GYM_THEN_HOME[:-1]),
        ollama(f"We'll answer now.{GYM_THEN_HOME}"),
        openrouter(400, json.dumps(groq(GYM_THEN_HOME).body)),
    ],
)
def test_a_call_that_the_server_could_not_parse_is_repaired_like_any_other(server, reply):
    trace = direct(server, reply)
    assert (TOWN.ids(trace.ranking), mends(trace), adapted(trace)) == (["gym", "home"], ["repaired"], {""})
    assert len(server.requests) == 1 and trace.first(ModelCalled).completion_tokens is None


def test_a_call_in_llamas_form_names_its_tool(server):
    server.script = in_order(groq("<function=stay_move>{}</function>"))
    assert tools(run("agentmob", server.model()))[0] == ("stay_move", "model")


@pytest.mark.parametrize("rejected", [groq, ollama])
@pytest.mark.parametrize("text", ["Probably the gym.", ""])
def test_one_that_is_past_repair_is_asked_about(server, rejected, text):
    trace = direct(server, rejected(text), calls(answer("P3")))
    assert (TOWN.ids(trace.ranking), mends(trace)) == (["gym"], ["asked_again"])
    assert "Error: the reply held no call" in server.requests[1]["messages"][-1]["content"]


def test_openrouters_inner_error_is_acted_on_and_shown(server):
    no_tools = openrouter(400, json.dumps({"error": {"message": "This model does not support tools"}}))
    server.script = lambda body: no_tools if "tools" in body else well_behaved(body)
    assert adapted(run("llm-mob", server.model())) == {"a JSON schema in place of tools"}
    assert "at capacity" in direct(server, *[openrouter(500, "Acme is at capacity")] * 4).first(Failed).reason


WRONG_ORDER = Http(400, {"object": "error", "message": "Unexpected role 'user' after role 'tool'"})


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tool4poi", "agentmob"])
@pytest.mark.parametrize("good_turns", [0, 1, 2])
def test_mistral_is_never_sent_a_user_message_after_a_tools(server, method, good_turns):
    server.script = in_order(*[well_behaved] * good_turns, calls("teleport"), calls("teleport"))
    assert "fell_back" in mends(run(method, server.model()))
    assert not any("tool user" in " ".join(m["role"] for m in body["messages"]) for body in server.requests)


def test_what_is_told_after_a_tools_result_still_reaches_the_model(server):
    conversation, functions = Conversation(server.model(), "llm-direct"), [Function("look", "Look.")]
    conversation.tell("Begin.")
    conversation.ask(functions)
    conversation.report("look", "A gym.")
    conversation.tell("Now finish.")
    conversation.ask(functions)
    assert [(m["role"], m["content"]) for m in server.requests[1]["messages"][3:]] == [
        ("tool", "A gym.\nNow finish.")
    ]


def test_mistrals_complaint_about_order_is_no_refusal_of_tools(server):
    assert "Unexpected role" in direct(server, WRONG_ORDER).first(Failed).reason
    assert adapted(direct(server)) == {""} and all("tools" in body for body in server.requests)


@pytest.mark.parametrize("name", ["reasoning", "reasoning_content"])
def test_reasoning_goes_back_under_its_own_name_and_the_oldest_gives_way_to_the_context(server, name):
    thought = "Let me see. " * 300
    server.script = lambda body: well_behaved(body) | {name: thought}
    assert by_the_model(run("agentmob", server.model(context=4096)))
    echoed = [m[name] for m in server.requests[-1]["messages"] if m["role"] == "assistant"]
    assert (echoed[0], echoed[-1]) == ("", thought)
    assert max(count_tokens(json.dumps(body)) for body in server.requests) < 4096


def test_reasoning_is_kept_from_a_server_that_refuses_its_own(server):
    def strict(body):
        if any("reasoning" in message for message in body["messages"]):
            return error(400, "'messages.2' : for 'role:assistant' property 'reasoning' is unsupported")
        return well_behaved(body) | {"reasoning": "Hmm."}

    server.script = strict
    trace = run("agentmob", server.model(effort="low"))
    assert by_the_model(trace) and adapted(trace) == {"", "reasoning not sent back"}


def test_a_schema_is_strict_until_a_server_refuses_that(server):
    assert adapted(direct(server, mode="json")) == {""}
    refusal = error(400, "Invalid schema for response_format 'action': 'maxLength' is not permitted.")
    assert adapted(direct(server, refusal, mode="json", fresh=True)) == {"a schema that is not enforced"}
    formats = [body["response_format"]["json_schema"] for body in server.requests]
    assert [each.get("strict") for each in formats] == [True, True, None]


def test_a_reasoning_summary_is_asked_for_until_it_is_refused(server):
    refusal = error(400, "Your organization must be verified to generate reasoning summaries.")
    server.script = in_order(responses_only, refusal, then=responses_only)
    trace = run("llm-direct", server.model(effort="low"))
    asked = [body["reasoning"] for body in server.requests[1:]]
    assert asked == [{"effort": "low", "summary": "auto"}, {"effort": "low"}]
    assert adapted(trace) == {"the Responses API, no reasoning summary"}


def test_a_cached_reply_still_says_how_it_was_asked_for(server):
    refusal = error(400, "This response_format type is unavailable now")
    direct(server, refusal, says(GYM_THEN_HOME), mode="json")
    call = direct(server, mode="json").first(ModelCalled)
    assert (call.cached, call.adapted) == (True, "a JSON object in place of a JSON schema")


def test_a_request_keeps_the_key_that_version_1_of_the_cache_gave_it():
    messages = (
        Message("assistant", "", (Call("look", "{}", "c1"),), echo={"reasoning": "Hmm."}),
        Message("tool", "A gym.", call_id="c1"),
        Message("user", "Now finish."),
    )
    functions = (Function("look", "Look."), Function("answer", "Say.", (Choices("ranking", {"P1": 1}),)))
    as_then = Model("any", "http://127.0.0.1:9/v1", temperature="server")
    key = cache.key_of(as_then, Request(messages, tuple(each.offer() for each in functions)))
    assert key == "ee2b60ceac361bb891456193bbc96c8c887a9e3888862045477b82678d089a7f"
