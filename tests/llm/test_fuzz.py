"""Whatever a server or a model writes, the result is data or an error of ours."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from mobility.core.errors import MobilityError
from mobility.llm import sending
from mobility.llm.chats import transcript
from mobility.llm.conversation import Conversation
from mobility.llm.errors import retry_after
from mobility.llm.functions import Choices, Function, InvalidReplyError, Text
from mobility.llm.messages import Call, Dialect
from mobility.llm.repair import calls_in_text, parse_call, split_thinking
from mobility.tracing.events import ModelCalled
from mobility.tracing.trace import Trace
from tests.llm.test_providers import gemini_limit, groq, ollama, openrouter
from tests.support.endpoint import Http, completion, in_order

FUNCTIONS = (
    Function("look", "Look."),
    Function("answer", "Say.", (Choices("ranking", {"P1": 1, "P2": 2}, ("P1", "P2")), Text("reason"))),
)
PIECES = [
    *"{}[]():,\"'\\\n -.#/*`“”\0\ud83d²",
    *("answer", "look", '"name": ', '"action": ', '"arguments": ', '"ranking": ', '"id": ', '"P1"', "P2"),
    *('{"name": "answer", "arguments": ', '{"ranking": [', '{"action": ', "answer(", "<function=answer>"),
    *("<think>", "</think>", "```json", "<tool_call>", "\\ud83d", "\\u", "null", "true", "NaN", "1e999"),
    *("9" * 5000, "[" * 400, '{"action":' * 400),
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)
names = st.sampled_from(["name", "arguments", "ranking", "reason", "id", "text", "error", "message", "type"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts | st.sampled_from(["answer", "P1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@pytest.mark.slow
@seeded(400)
@given(texts | values.map(json.dumps), st.booleans(), st.sampled_from([FUNCTIONS, FUNCTIONS[1:]]))
@example('{"ranking": [' + '{"id": ' * 600 + "1" + "}" * 600 + "]}", False, FUNCTIONS)
def test_any_text_is_repaired_into_what_was_on_offer_or_refused(text, cut_off, functions):
    found = [Call("answer", text)]
    with suppress(InvalidReplyError):
        found += calls_in_text(split_thinking(text)[1], functions, [], cut_off)
    for call in found:
        with suppress(InvalidReplyError):
            choice = parse_call(call, functions, [], cut_off)
            assert choice.name == "look" or choice.arguments["ranking"] in ([1], [2], [1, 2], [2, 1])


@pytest.mark.slow
@seeded(100)
@given(st.text() | st.from_regex(r"\d{1,25} Jan \d{1,25} \d{1,25}:00 [+-]\d{1,25}", fullmatch=True))
def test_any_retry_after_is_a_wait_or_nothing(header):
    assert (retry_after({"retry-after": header}) or 0) >= 0


USAGE = {"prompt_tokens": 90, "completion_tokens": 9, "total_tokens": 120}
ANSWER = {"name": "answer", "arguments": '{"ranking": ["P1"]}'}
SAID = {"content": "So.", "reasoning": "Hm.", "reasoning_details": [], "tool_calls": [{"function": ANSWER}]}
OUTPUT = [
    {"type": "reasoning", "summary": [{"text": "Hm."}], "encrypted_content": "sealed"},
    {"type": "message", "content": [{"text": "So."}]},
    {"type": "function_call", "call_id": "c1", **ANSWER},
]
SOUND = [
    (200, completion(SAID, usage=USAGE)),
    (200, completion({"content": "So."})),
    (200, {"output": OUTPUT, "usage": USAGE}),
    (429, json.loads(gemini_limit("PerMinute").body)),
    *((each.status, each.body) for each in (groq("{}"), ollama("{}"), openrouter(400, {"error": "No"}))),
]


def damaged(data, value):
    """The same JSON, with one part replaced."""
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 5)) == 5:
        return data.draw(values)
    value = value.copy()
    part = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[part] = damaged(data, value[part])
    return value


@pytest.mark.slow
@seeded(200)
@given(st.data(), st.sampled_from(SOUND), st.sampled_from([None, None, None, 200, 302, 400, 429, 500]))
def test_any_reply_or_error_gives_a_trace_that_can_be_stored_or_a_clear_error(
    server, waits, data, sound, other_status
):
    status, body = sound
    text = json.dumps(damaged(data, body))
    text = data.draw(st.sampled_from([text, text, text, text[: len(text) // 2]]))
    server.script = in_order(then=Http(other_status or status, text))
    model = server.model(f"model{len(server.requests)}", key="sk-test")
    sending.quirks_of(model).dialect = Dialect("responses" if "output" in body else "chat", "json_schema")
    conversation = Conversation(model, "llm-direct")
    conversation.tell("Where next?")
    try:
        notes = conversation.ask(FUNCTIONS).notes + conversation.ask(FUNCTIONS).notes
    except MobilityError as error:
        assert str(error).isprintable() and len(str(error)) < 800
        return
    trace = Trace(notes)
    assert Trace.from_json(trace.to_json()) == trace
    assert all("Where next?" in transcript(json.loads(call.prompt)) for call in trace.all(ModelCalled))
