"""The bodies that go to Chat Completions and to the Responses API, and the bodies that come back."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mobility.llm.functions import Function, Json
from mobility.llm.messages import REASONING_FIELDS, Call, Dialect, Message, Reply, Request
from mobility.llm.model import Model

# DeepSeek and OpenRouter refuse a later turn without these, and Gemini one without a call's `extra_content`.
_ECHOED = (*REASONING_FIELDS, "reasoning_details", "extra_content")


def write_request(model: Model, request: Request, dialect: Dialect) -> Json:
    """No length limit or tool choice is sent: each is refused or ignored by some server."""
    native = dialect.actions == "tools"
    messages = _alternating(request.messages if native else _without_tools(request))
    if not dialect.echo:
        messages = [replace(message, echo={}) for message in messages]
    shape: Json = {"type": dialect.actions}
    if dialect.actions == "json_schema":
        shape["json_schema"] = {"name": "action", "schema": _action_schema(_unused(request.functions))}
        if dialect.strict:
            shape["json_schema"]["strict"] = True
    shaped = dialect.actions in ("json_schema", "json_object")
    if dialect.api == "chat":
        optional: Json = {
            "tools": native and [{"type": "function", "function": tool} for tool in request.tools],
            "response_format": shaped and shape,
            "reasoning_effort": model.effort,
        }
        body: Json = {"model": model.name, "messages": [_chat_message(message) for message in messages]}
    else:
        optional = {
            "tools": native and [{"type": "function", **tool, "strict": False} for tool in request.tools],
            "text": shaped and {"format": {"type": shape["type"], **shape.get("json_schema", {})}},
            "reasoning": _given({"effort": model.effort, "summary": dialect.summary and "auto"}),
        }
        # Nothing is left on the provider's side, so reasoning has to travel with the conversation.
        body = {"model": model.name, "store": False, "include": ["reasoning.encrypted_content"]}
        body["input"] = [item for message in messages for item in _response_items(message)]
    if dialect.thinking_off:
        body["enable_thinking"] = False
    sampling = {name: value for name, value in model.sampling.items() if dialect.sends(name)}
    return body | _given(optional) | sampling


def how_to_write_a_call(functions: Sequence[Function]) -> str:
    functions = _unused(functions)
    if len(functions) == 1:
        return f"Reply with one JSON object, the arguments of {functions[0].signature()}"
    listed = "\n".join(function.signature() for function in functions)
    return f'Reply with one JSON object, {{"action": {{"name": ..., "arguments": {{...}}}}}}, from:\n{listed}'


def read_reply(body: Json, dialect: Dialect) -> Reply:
    """Raises LookupError, TypeError or AttributeError where the body is no completion."""
    if dialect.api == "chat":
        choice = body["choices"][0]
        said = choice["message"]
        calls = [_call(c.get("function") or {}, c.get("id"), _echo(c)) for c in said.get("tool_calls") or ()]
        message = Message("assistant", _text(said.get("content") or said.get("refusal")), echo=_echo(said))
        reasoning = _text(next(filter(None, map(said.get, REASONING_FIELDS)), ""))
        cut_off = choice.get("finish_reason") == "length"
    else:
        items = {
            kind: [item for item in body["output"] if item["type"] == kind]
            for kind in ("function_call", "message", "reasoning")
        }
        calls = [_call(item, item.get("call_id"), {}) for item in items["function_call"]]
        thoughts = tuple(item for item in items["reasoning"] if item.get("encrypted_content"))
        message = Message(
            "assistant", "".join(_text(m["content"]) for m in items["message"]), thoughts=thoughts
        )
        reasoning = "\n".join(
            _text(item.get("summary") or item.get("content")) for item in items["reasoning"]
        )
        cut_off = body.get("status") == "incomplete"
    sent = _count(body.get("usage"), "prompt_tokens", "input_tokens")
    received = _count(body.get("usage"), "completion_tokens", "output_tokens")
    if sent and (total := _count(body["usage"], "total_tokens")):  # Gemini counts thinking only in the total
        received = max(received or 0, total - sent) or None
    cached = min(_cached(body["usage"]), sent) if sent else 0
    message = replace(message, calls=tuple(calls))
    return Reply(message, reasoning, sent, received, cut_off, dialect, cached_prompt_tokens=cached)


def transcript(body: Json) -> str:
    """A request's messages, for people to read."""
    turns = []
    for item in body.get("messages") or body["input"]:
        calls = [call["function"] for call in item.get("tool_calls", ())] + [item] * ("arguments" in item)
        lines = (
            item.get("content") or item.get("output"),
            *(f"{c['name']}({c['arguments']})" for c in calls),
        )
        if text := "\n".join(line for line in lines if line and isinstance(line, str)):
            turns.append(f"[{item.get('role') or ('assistant' if calls else 'tool')}]\n{text}")
    return "\n\n".join(turns)


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _unused(functions: Sequence[Function]) -> list[Function]:
    return [function for function in functions if not function.used_with]


def _action_schema(functions: Sequence[Function]) -> Json:
    if len(functions) == 1:
        return functions[0].schema(constrained=True)
    actions = [
        _exactly(name={"type": "string", "enum": [each.name]}, arguments=each.schema(constrained=True))
        for each in functions
    ]
    return _exactly(action={"anyOf": actions})  # OpenAI allows no anyOf at the root


def _exactly(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _without_tools(request: Request) -> list[Message]:
    """The conversation as plain text, ending with how to reply."""
    plain = []
    for message in request.messages:
        calls = (f'{{"action": {{"name": "{c.name}", "arguments": {c.arguments}}}}}' for c in message.calls)
        role = "user" if message.role == "tool" else message.role
        plain.append(Message(role, "\n".join(filter(None, (message.text, *calls)))))
    return [*plain, Message("user", how_to_write_a_call(request.functions))]


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Some chat templates refuse two user messages in a row, and Mistral one that follows a tool's."""
    joined: list[Message] = []
    for message in messages:
        if joined and message.role == "user" and joined[-1].role in ("user", "tool"):
            before = joined.pop()
            message = replace(before, text=f"{before.text}\n{message.text}")
        joined.append(message)
    return joined


def _chat_message(message: Message) -> Json:
    written: Json = {"role": message.role, "content": message.text, **message.echo}
    if message.calls:
        written["tool_calls"] = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}, **c.echo}
            for c in message.calls
        ]
    return written | ({"tool_call_id": message.call_id} if message.role == "tool" else {})


def _response_items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
        return
    if message.calls:  # reasoning is refused unless what it led to follows it
        yield from message.thoughts
    if message.text:
        yield {"role": message.role, "content": message.text}
    for call in message.calls:
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _call(function: Json, call_id: Any, echo: Json) -> Call:
    arguments = function.get("arguments") or "{}"
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return Call(str(function.get("name") or ""), written, str(call_id or ""), echo)


def _echo(fields: Json) -> Json:
    return {name: fields[name] for name in _ECHOED if fields.get(name) is not None}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    return content if isinstance(content, str) else json.dumps(content) if content else ""


def _cached(usage: Json) -> int:
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    return _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens") or 0  # DeepSeek's


def _count(usage: Any, *names: str) -> int | None:
    """Some servers write 0 for a count that they don't keep."""
    counts = (usage.get(name) for name in names) if isinstance(usage, dict) else ()
    return next((count for count in counts if type(count) is int and 0 < count < 2**31), None)
