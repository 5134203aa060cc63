"""What a client may not assume of an OpenAI-compatible server. Each section is one assumption."""

import json

import pytest

from mobility.llm import EndpointError
from mobility.llm.door import complete
from mobility.llm.messages import Message, Reply, Request, was_truncated
from mobility.tracing.events import Failed, ModelCalled
from tests.llm.helpers import MODEL_METHODS, TOWN, answer, by_the_model, direct, mends, problems, run, tools
from tests.support.endpoint import (
    Http,
    calls,
    completion,
    error,
    in_order,
    offered,
    says,
    streamed,
    well_behaved,
)

# In llm-direct's prompt for this town, P1 is home, P2 the office and P3 the gym.
GYM_THEN_HOME = json.dumps({"ranking": ["P3", "P1"]})


# Tools, `tool_choice` or a schema are honoured.


def test_prose_from_a_server_that_forces_no_call_is_asked_about_once(server):
    trace = direct(server, says("Probably the gym."), calls(answer("P3")))
    assert (TOWN.ids(trace.ranking), mends(trace)) == (["gym"], ["asked_again"])
    assert "Error: the reply held no call" in server.requests[1]["messages"][-1]["content"]


def test_a_server_that_drops_tools_silently_is_soon_given_a_schema(server):
    server.script = lambda body: says("I have no tools.") if "tools" in body else well_behaved(body)
    first, second = run("agentmob", server.model()), run("tool4poi", server.model())
    assert by_the_model(first) and mends(first) == ["asked_again"] and by_the_model(second)
    assert mends(run("llm-mob", server.model())) == [] and "tools" not in server.requests[-1]


def test_a_model_keeps_its_tools_when_its_first_call_is_overtaken_by_prose(server):
    def overtaken(body):
        server.script = lambda body: says("Hm.")
        for _ in range(4):
            run("llm-mob", server.model(fresh=True))
        assert "tools" not in server.requests[-2]
        return well_behaved(body)

    server.script = overtaken
    assert by_the_model(run("llm-direct", server.model()))
    server.script = well_behaved
    assert by_the_model(run("agentmob", server.model())) and "tools" in server.requests[-1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "refusal",
    [
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        error(400, "registry.ollama.ai/library/gemma:latest does not support tools"),
        error(404, "No endpoints found that support tool use."),
        error(500, "tools param requires --jinja flag"),
    ],
    ids=["vllm", "ollama", "openrouter", "llama.cpp"],
)
def test_refused_tools_are_replaced_by_a_schema_and_not_tried_again(server, refusal):
    server.script = lambda body: refusal if "tools" in body else well_behaved(body)
    for method in ("tool4poi", "agentmob"):
        trace = run(method, server.model())
        assert by_the_model(trace) and mends(trace) == []
    assert sum("tools" in body for body in server.requests) == 1


def test_a_mode_that_the_user_fixed_is_not_changed(server):
    with pytest.raises(EndpointError, match="takes no native tools"):
        direct(server, error(400, "gemma does not support tools"), mode="tools")


def test_a_refused_schema_gives_way_to_a_json_object_and_then_to_text(server):
    refusal = error(400, "This response_format type is unavailable now")
    trace = direct(server, refusal, refusal, says(GYM_THEN_HOME), mode="json")
    formats = [body.get("response_format", {}).get("type") for body in server.requests]
    assert formats == ["json_schema", "json_object", None]
    assert (TOWN.ids(trace.ranking), mends(trace)) == (["gym", "home"], [])
    assert "JSON" in server.requests[1]["messages"][-1]["content"]  # json_object requires the word


def test_ids_that_repeat_under_an_enum_are_kept_once(server):
    trace = direct(server, says('{"ranking": ["P3", "P3", "P1", "P3"]}'), mode="json")
    assert (TOWN.ids(trace.ranking), mends(trace)) == (["gym", "home"], ["repaired"])


# One set of parameters works everywhere.


@pytest.mark.slow
@pytest.mark.parametrize("method", MODEL_METHODS)
@pytest.mark.parametrize(("mode", "extra"), [("auto", "tools"), ("json", "response_format")])
def test_only_what_is_needed_is_sent(server, method, mode, extra):
    assert by_the_model(run(method, server.model(mode=mode)))
    for body in server.requests:
        assert set(body) == {"model", "messages", "temperature", "max_tokens", extra}
        assert "uniqueItems" not in json.dumps(body) and None not in body.values()


def test_qwen3_is_told_not_to_think_only_where_the_service_demands_it(server):
    refusal = error(400, "parameter.enable_thinking must be set to false for non-streaming calls")
    server.script = lambda body: well_behaved(body) if body.get("enable_thinking") is False else refusal
    assert by_the_model(run("agentmob", server.model("qwen3-8b")))


# Chat Completions covers every OpenAI model.


def responses_only(body):
    if "input" not in body:
        return error(
            400, "Function tools with reasoning_effort are not supported. Use /v1/responses instead."
        )
    made = well_behaved(body)["tool_calls"][0]
    summary = [{"type": "summary_text", "text": "Weighing it up."}]
    output = [
        {"type": "reasoning", "id": f"rs_{made['id']}", "summary": summary, "encrypted_content": "sealed"},
        {"type": "function_call", "id": "fc_1", "call_id": made["id"], **made["function"]},
    ]
    return Http(200, {"output": output, "error": None, "usage": {"input_tokens": 700, "output_tokens": 30}})


@pytest.mark.parametrize("effort", [None, "low"])
def test_the_responses_api_is_used_where_a_model_needs_it(server, effort):
    server.script = responses_only
    trace = run("agentmob", server.model("gpt-5.4", effort=effort))
    assert by_the_model(trace) and len(tools(trace)) == 4
    assert [path.rpartition("/")[2] for path in server.paths] == ["completions"] + ["responses"] * 5
    second = server.requests[2]
    assert second["store"] is False and second["reasoning"].get("effort") == effort
    thought, call, result = second["input"][2:]
    assert thought["encrypted_content"] == "sealed" and call["call_id"] == result["call_id"]
    first = trace.first(ModelCalled)
    assert (first.reasoning, first.prompt_tokens) == ("Weighing it up.", 700)
    run("agentmob", server.model("gpt-5.4", effort=effort))
    assert len(server.requests) == 6


# The whole prompt was read.


def test_a_prompt_that_the_server_cut_is_marked(server):
    cut = Http(200, completion(calls(answer("P3")), usage={"prompt_tokens": 30, "completion_tokens": 9}))
    assert direct(server, cut).first(ModelCalled).truncated
    assert not direct(server, fresh=True).first(ModelCalled).truncated


def test_a_count_that_stops_at_the_window_is_a_cut_only_if_the_prompt_is_longer():
    reply = Reply(Message("assistant", ""), prompt_tokens=2048)
    assert was_truncated("08:30 P12; " * 400, reply)
    assert not was_truncated("08:30 P12; " * 200, reply)


@pytest.mark.parametrize(("counts", "cut"), [((2048, 2048), True), ((2048, 2065), False)])
def test_a_round_count_is_a_cut_only_if_a_longer_prompt_is_counted_no_higher(server, counts, cut):
    request = Request((Message("user", "08:30 P12; " * 400),), ())
    server.script = in_order(*(Http(200, completion(says("P1"), usage={"prompt_tokens": n})) for n in counts))
    for from_the_cache in (False, True):
        reply, cached = complete(server.model(), request)
        assert (cached, was_truncated(request.text, reply)) == (from_the_cache, cut)
    assert [body["max_tokens"] for body in server.requests] == [16_384, 16]


# HTTP 200 means an answer.

NO_COMPLETIONS = {
    "no choices": Http(200, {"choices": None}),
    "empty choices": Http(200, {"choices": []}),
    "no message": Http(200, {"choices": [{"message": None}]}),
    "html": Http(200, "<html>Sign in to the wifi</html>", {"Content-Type": "text/html"}),
    "broken json": Http(200, '{"choices": [{"mess'),
    "error in the body": Http(200, {"error": {"code": 500, "message": "Provider returned error"}}),
    "error in a choice": Http(200, {"choices": [{"message": says(""), "error": {"code": 500}}]}),
    "dropped": Http(200, None),
}


@pytest.mark.slow
@pytest.mark.parametrize("reply", NO_COMPLETIONS.values(), ids=NO_COMPLETIONS)
def test_a_reply_that_is_no_completion_is_retried_and_then_loses_only_its_case(server, reply):
    lost = direct(server, *[reply] * 4)
    assert lost.ranking == () and lost.first(Failed).transient
    assert by_the_model(direct(server, reply))


def test_half_a_call_is_not_passed_off_as_the_whole(server):
    half = Http(200, completion(calls(("answer", '{"ranking": ["P2", "P')), "length"))
    trace = direct(server, half, calls(answer("P3")), mode="tools")
    assert TOWN.ids(trace.ranking) == ["gym"] and "cut off" in problems(trace)
    assert server.requests[1]["messages"][2]["tool_calls"][0]["function"]["arguments"] == "{}"


# A call is well formed.

MALFORMED = {
    "a string for a list": calls(("answer", {"ranking": "P3, P1"})),
    "objects for ids": calls(("answer", {"ranking": [{"id": "P3"}, 1], "why": "habit"})),
    "an invented id": calls(answer("P3", "P99", "P1")),
    "encoded twice": calls(("answer", json.dumps(GYM_THEN_HOME))),
    "no last brace": calls(("answer", GYM_THEN_HOME[:-1])),
    "another name for the list": calls(("answer", {"places": ["P3", "P1"]})),
    "a misspelt name": calls(("functions.Answer", GYM_THEN_HOME)),
    "called twice": calls(answer("P3", "P1"), answer("P2")),
    "in the content": says(f'<tool_call>{{"name": "answer", "arguments": {GYM_THEN_HOME}}}</tool_call>'),
    "fenced": says(f"Here you are:\n```json\n{GYM_THEN_HOME}\n```"),
    "as code": says(f"answer({GYM_THEN_HOME})"),
    "a bare list": says('["P3", "P1"]'),
    "after thinking": says(f'<think>Perhaps {{"ranking": ["P2"]}}?</think>{GYM_THEN_HOME}'),
    "a made-up result": says(f'{GYM_THEN_HOME}<tool_response>{{"ranking": ["P2"]}}</tool_response>'),
}


@pytest.mark.slow
@pytest.mark.parametrize("reply", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_call_is_repaired_and_the_repair_recorded(server, reply):
    trace = direct(server, reply)
    assert (TOWN.ids(trace.ranking), mends(trace)) == (["gym", "home"], ["repaired"])


def test_a_made_up_tool_result_never_becomes_evidence(server):
    server.script = in_order(says("<tool_response>She is certainly at P2.</tool_response>"))
    assert mends(run("agentmob", server.model())) == ["asked_again"]
    assert "certainly" not in json.dumps(server.requests)


def test_thinking_is_shown_as_reasoning_and_not_sent_back(server):
    server.script = in_order(calls("stay_move", content="<think>Let me ponder.</think>"))
    assert run("agentmob", server.model()).first(ModelCalled).reasoning == "Let me ponder."
    assert "ponder" not in json.dumps(server.requests)


def test_calls_without_ids_are_each_answered(server):
    reply = calls("stay_move", "mobility_context", "teleport")
    for call in reply["tool_calls"]:
        del call["id"]
    server.script = in_order(reply)
    run("agentmob", server.model())
    asked, *results = server.requests[1]["messages"][2:]
    ids = {call["id"] for call in asked["tool_calls"]}
    assert len(ids) == 3 and ids == {result["tool_call_id"] for result in results}


def test_half_a_surrogate_pair_can_still_be_stored(server):
    trace = direct(server, calls(("answer", '{"ranking": ["P3"], "reason": "a\\ud83db"}'), content="\ud83d"))
    assert type(trace).from_json(trace.to_json()) == trace


# Usage is reported.


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": "many"}])
def test_unreported_usage_is_unknown_and_still_counts_against_the_budget(server, usage):
    server.script, model = in_order(Http(200, completion(calls(answer("P3")), usage=usage))), server.model()
    call = run("llm-direct", model).first(ModelCalled)
    assert (call.prompt_tokens, call.completion_tokens, call.truncated) == (None, None, False)
    assert model.meter.spent > 100


# An assistant message is its content and calls.


def test_reasoning_content_is_sent_back(server):
    def deepseek(body):
        if any(m.get("tool_calls") and "reasoning_content" not in m for m in body["messages"]):
            return error(400, "The reasoning_content in the thinking mode must be passed back to the API.")
        return well_behaved(body) | {"reasoning_content": "" if "finish" in offered(body) else "Hmm."}

    server.script = deepseek
    assert by_the_model(run("agentmob", server.model())) and by_the_model(run("tool4poi", server.model()))


# The SDK's defaults suit a batch.


def test_a_server_that_answers_nothing_at_all_stops_the_run(server):
    server.delay = 5
    with pytest.raises(EndpointError, match=r"no reply within 0\.1 seconds"):
        direct(server, timeout=0.1)
    assert len(server.requests) <= 2


def test_an_exhausted_quota_is_not_retried(server):
    with pytest.raises(EndpointError, match="quota"):
        direct(server, error(429, "You exceeded your current quota.", "insufficient_quota"))
    assert len(server.requests) == 1


def test_a_local_server_needs_no_key(server):
    assert by_the_model(direct(server, key=""))


# The answer is the message's content, and comes in one piece.

DRAFT = 'Perhaps {"ranking": ["P2"]}? No.'
SHAPES = {
    "Mistral's tags": says(f"[THINK]{DRAFT}[/THINK]{GYM_THEN_HOME}"),
    "other tags": says(f"<seed:think>{DRAFT}</seed:think>{GYM_THEN_HOME}"),
    "a citation first": says(f"Visit [1] counts most. {GYM_THEN_HOME}"),
    "a draft before the fence": says(f"{DRAFT}\n```json\n{GYM_THEN_HOME}\n```"),
    "only in the reasoning": says(None, reasoning_content=GYM_THEN_HOME),
    "streamed unasked": streamed(says(GYM_THEN_HOME)),
}


@pytest.mark.parametrize("reply", SHAPES.values(), ids=SHAPES)
def test_an_answer_is_found_wherever_the_server_puts_it(server, reply):
    assert (
        TOWN.ids(direct(server, reply, mode="json").ranking) == ["gym", "home"] and len(server.requests) == 1
    )


def test_a_server_that_only_streams_is_asked_to(server):
    refusal = error(400, "This model only supports stream mode.")
    server.script = lambda body: streamed(well_behaved(body)) if body.get("stream") else refusal
    trace = run("agentmob", server.model())
    assert (
        by_the_model(trace) and mends(trace) == [] and trace.first(ModelCalled).adapted == "a streamed reply"
    )


def test_an_empty_reply_to_a_tools_result_is_asked_for_again_under_a_schema(server):
    server.script = in_order(
        calls("stay_move"), says(""), says(json.dumps({"name": "answer", "ranking": ["P2"]}))
    )
    assert by_the_model(run("agentmob", server.model())) and "response_format" in server.requests[2]
    assert server.requests[1]["messages"][2]["content"] is None  # some gateways refuse "" beside a call


def test_an_extra_body_is_sent_and_tells_replies_apart(server):
    for extra in (None, '{"top_p": 0.9}', {"top_p": 0.9}):
        run("llm-mob", server.model(extra_body=extra))
    assert [body.get("top_p") for body in server.requests] == [None, 0.9]
