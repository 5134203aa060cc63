"""The bodies that go to Chat Completions and to the Responses API, and the bodies that come back."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from mobility.core.wording import one_line
from mobility.llm.errors import RefusalError
from mobility.llm.messages import (
    CHAT,
    REASONING_FIELDS,
    RESPONSES,
    Call,
    ClientRequest,
    Dialect,
    HttpReply,
    Json,
    Message,
    Offer,
    Reply,
    Request,
    parsed,
    with_texts,
)
from mobility.llm.model import Model

# DeepSeek and OpenRouter refuse a later turn without these, and Gemini one without a call's `extra_content`.
_ECHOED = (*REASONING_FIELDS, "reasoning_details", "extra_content")
_MALFORMED = (LookupError, TypeError, AttributeError, ValueError)


def write_request(model: Model, request: Request, dialect: Dialect) -> Json:
    """The body of one of our requests. It has no tool choice, which some servers refuse or ignore."""
    if not request.functions:
        dialect = replace(dialect, actions="tools")  # plain text is wanted, so there is nothing to work round
    messages = _alternating(request.messages if dialect.actions == "tools" else _without_tools(request))
    if not dialect.echo:
        messages = [replace(message, echo={}) for message in messages]
    write = _chat_body if dialect.api == "chat" else _responses_body
    body = write(model, request, messages, dialect)
    if dialect.thinking_off:
        body["enable_thinking"] = False
    if dialect.stream:
        body["stream"] = True
        if dialect.api == "chat":
            body["stream_options"] = {"include_usage": True}
    sampling = {name: value for name, value in model.sampling.items() if dialect.sends(name)}
    return body | sampling | (model.extra_body or {})


def _chat_body(model: Model, request: Request, messages: list[Message], dialect: Dialect) -> Json:
    body: Json = {"model": model.name, "messages": [chat_message(message) for message in messages]}
    if dialect.actions == "tools" and request.tools:
        body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
    elif dialect.actions == "json_schema":
        body["response_format"] = {"type": "json_schema", "json_schema": _named_schema(request, dialect)}
    elif dialect.actions == "json_object":
        body["response_format"] = {"type": "json_object"}
    if model.effort:
        body["reasoning_effort"] = model.effort
    return body


def _responses_body(model: Model, request: Request, messages: list[Message], dialect: Dialect) -> Json:
    # Nothing is left on the provider's side, so reasoning has to travel with the conversation.
    body: Json = {"model": model.name, "store": False, "include": ["reasoning.encrypted_content"]}
    body["input"] = [item for message in messages for item in _response_items(message)]
    if dialect.actions == "tools" and request.tools:
        body["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.tools]
    elif dialect.actions == "json_schema":
        body["text"] = {"format": {"type": "json_schema", **_named_schema(request, dialect)}}
    elif dialect.actions == "json_object":
        body["text"] = {"format": {"type": "json_object"}}
    if model.effort:
        body["reasoning"] = {"effort": model.effort}
    if dialect.summary:
        body.setdefault("reasoning", {})["summary"] = "auto"
    return body


def _named_schema(request: Request, dialect: Dialect) -> Json:
    schema = {"name": "action", "schema": _action_schema(_unused(request.functions))}
    return schema | {"strict": True} if dialect.strict else schema


def how_to_write_a_call(functions: Sequence[Offer]) -> str:
    """The instruction for a model that must write its call as text."""
    functions = _unused(functions)
    if len(functions) == 1:
        return f"Reply with one JSON object, the arguments of {functions[0].signature}"
    listed = "\n".join(function.signature for function in functions)
    return f'Reply with one JSON object, {{"action": {{"name": ..., "arguments": {{...}}}}}}, from:\n{listed}'


def with_limit(path: str, body: Json, dialect: Dialect, limit: int) -> Json:
    """The body with a limit on the reply's length. One that it has already is only ever lowered."""
    if own := ClientRequest(path, body).own_limit:
        return body | {own[0]: min(own[1], limit)}
    if not dialect.limit_field or path not in (CHAT, RESPONSES):
        return body
    return body | {dialect.limit_field if path == CHAT else "max_output_tokens": limit}


def read_reply(received: HttpReply, path: str, hide: Callable[[str], str]) -> Reply:
    """Read a body, streamed or not, and `hide` its secrets. Raises `RefusalError` if it is no completion."""
    try:
        body = parsed(received.text) or _joined(received.text, path)
        for part in body[:1] if isinstance(body, list) else (body, *(body.get("choices") or ())):
            if isinstance(part, dict) and part.get("error"):
                raise RefusalError.of(received, body=part)
        return _read(with_texts(body, hide), path)
    except _MALFORMED:
        raise RefusalError(0, f"a reply that is no completion: {received.text}", reply=received) from None


def read_for_a_client(received: HttpReply, path: str, hide: Callable[[str], str]) -> Reply:
    """Read a reply, and keep its body for the user's client. One that broke off is marked `unfinished`."""
    try:
        reply = read_reply(received, path, hide)
    except RefusalError as refusal:
        try:
            reply = replace(_read(with_texts(_joined(received.text, path), hide), path), unfinished=True)
        except _MALFORMED:
            raise refusal from None
    return replace(reply, as_sent=replace(received, text=hide(received.text)))


def _read(body: Json, path: str) -> Reply:
    """The reply in a body, with its token counts and who served it."""
    reply = _read_response(body) if path == RESPONSES else _read_chat(body, path)
    usage = body.get("usage") or _inner(body, "x_groq", "usage")
    sent = _count(usage, "prompt_tokens", "input_tokens")
    output = _count(usage, "completion_tokens", "output_tokens")
    if sent and (total := _count(usage, "total_tokens")):  # Gemini counts thinking only in the total
        output = max(output or 0, total - sent)
        if not output and path != "embeddings":
            output = None  # a reply cannot be free, so the server has not counted it
    details = _inner(usage, "prompt_tokens_details") or _inner(usage, "input_tokens_details")
    cached = _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")  # DeepSeek's
    return replace(
        reply,
        prompt_tokens=sent,
        completion_tokens=output,
        cached_prompt_tokens=min(cached or 0, sent or 0),
        cache_write_tokens=min(_count(details, "cache_write_tokens") or 0, sent or 0),
        served=_name(body.get("model")),
        provider=_name(body.get("provider")),
        fingerprint=_name(body.get("system_fingerprint")),
    )


def _read_chat(body: Json, path: str) -> Reply:
    if path == "embeddings":
        return Reply(Message("assistant", f"({len(body['data'])} embeddings)"))
    choice = body["choices"][0]
    said = choice["message"] if path == CHAT else {"content": choice["text"]}
    made = said.get("tool_calls") or ()
    calls = [_call(call.get("function") or {}, call.get("id"), _echo(call)) for call in made]
    text = _text(said.get("content") or said.get("refusal"))
    return Reply(
        Message("assistant", text, tuple(calls), echo=_echo(said)),
        reasoning=_text(said.get("reasoning_content") or said.get("reasoning")),
        cut_off=any(each.get("finish_reason") == "length" for each in body["choices"]),
    )


def _read_response(body: Json) -> Reply:
    def items(kind: str) -> list[Json]:
        return [item for item in body["output"] if item["type"] == kind]

    message = Message(
        "assistant",
        "".join(_text(item["content"]) for item in items("message")),
        tuple(_call(item, item.get("call_id"), {}) for item in items("function_call")),
        thoughts=tuple(item for item in items("reasoning") if item.get("encrypted_content")),
    )
    reasoning = "\n".join(_text(item.get("summary") or item.get("content")) for item in items("reasoning"))
    status = body.get("status")
    return Reply(
        message, reasoning, cut_off=status == "incomplete", unfinished=status in ("queued", "in_progress")
    )


def _joined(stream: str, path: str) -> Json:
    """A stream of server-sent events, as the body that would have come in one piece."""
    lines = (line[5:] for line in stream.split("\n") if line.startswith("data:"))
    events = [event for event in map(parsed, lines) if isinstance(event, dict)]
    if path == RESPONSES:
        states = [event["response"] for event in events if event.get("response")]
        errors = [event for event in events if event.get("type") == "error"]
        return states[-1] | ({"error": errors[0]} if errors else {})

    body: Json = {}
    choices: dict[int, Json] = {}
    for event in events:
        body |= {name: value for name, value in event.items() if value}
        for piece in event.get("choices") or ():
            choice = choices.setdefault(piece.get("index") or 0, {"message": {}, "text": ""})
            choice["text"] += piece.get("text") or ""
            choice |= {name: piece[name] for name in ("finish_reason", "error") if piece.get(name)}
            _extend(choice["message"], piece.get("delta") or {})
    if choices and "[DONE]" not in stream[-200:] and not any("finish_reason" in c for c in choices.values()):
        body.setdefault("error", "the stream broke off")
    return body | {"choices": list(choices.values())}


def _extend(message: Json, delta: Json) -> None:
    """Add one piece of a streamed message."""
    for name in ("content", "refusal", *REASONING_FIELDS):
        if delta.get(name):
            message[name] = message.get(name, "") + _text(delta[name])
    for piece in delta.get("tool_calls") or ():
        calls = message.setdefault("tool_calls", [])
        index, call_id = piece.get("index"), piece.get("id")
        # Some servers give every call the same index, and only a new id shows that another has begun.
        begun = [call for call in calls if call["index"] == index and call_id in (None, "", call["id"])]
        if not begun:
            begun = [piece | {"index": index, "id": call_id, "function": {"name": None, "arguments": ""}}]
            calls += begun
        so_far, more = begun[-1]["function"], piece.get("function") or {}
        so_far["name"] = so_far["name"] or more.get("name")
        so_far["arguments"] += _text(more.get("arguments"))


def _unused(functions: Sequence[Offer]) -> list[Offer]:
    return [function for function in functions if not function.used]


def _action_schema(functions: Sequence[Offer]) -> Json:
    if len(functions) == 1:
        return functions[0].constrained
    actions = [
        _exactly(name={"type": "string", "enum": [each.name]}, arguments=each.constrained)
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
    """Join each user message to a user's or a tool's just before it, as some chat templates demand."""
    joined: list[Message] = []
    for message in messages:
        if joined and message.role == "user" and joined[-1].role in ("user", "tool"):
            before = joined.pop()
            message = replace(before, text=f"{before.text}\n{message.text}")
        joined.append(message)
    return joined


def chat_message(message: Message) -> Json:
    """A message as Chat Completions writes it."""
    written: Json = {"role": message.role, "content": message.text, **message.echo}
    if message.calls:
        written["content"] = message.text or None  # some gateways refuse empty text beside calls
        written["tool_calls"] = [call.as_json() for call in message.calls]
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
    """The fields that must be sent back in later turns."""
    return {name: fields[name] for name in _ECHOED if fields.get(name) is not None}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text") if isinstance(part, dict) else part) for part in content)
    return content if isinstance(content, str) else json.dumps(content) if content else ""


def _inner(value: Any, *names: str) -> Any:
    """A value inside nested objects, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _name(value: Any) -> str:
    return one_line(value, 200) if isinstance(value, str) else ""


def _count(usage: Any, *names: str) -> int | None:
    """The first count under one of these names. Some servers write 0 for a count that they don't keep."""
    counts = (usage.get(name) for name in names) if isinstance(usage, dict) else ()
    return next((count for count in counts if type(count) is int and 0 < count < 2**31), None)
