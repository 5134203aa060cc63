"""Changing what passes through the door: a fork's replayed and edited replies, and changes to every case."""

import json
import threading
from collections.abc import Mapping
from dataclasses import replace

from mobility.llm.chats import message_of
from mobility.llm.messages import (
    RESPONSES,
    Call,
    ClientRequest,
    Dialect,
    HttpReply,
    Json,
    Reply,
    Request,
    parsed,
    with_texts,
)
from mobility.tracing.events import ModelCalled
from mobility.tracing.forks import Amendments, Fork, NewReply

EDITED = "an edit in a fork"  # what such a reply says that it was served by
_PROMPT_FIELDS = ("messages", "input", "instructions", "prompt", "tools")


class Script:
    """The replies that a fork gives in place of the model: those before its step, and then any new one.

    Args:
        replays: False where the method replays its earlier steps itself, and so asks only from that step on.
    """

    def __init__(self, fork: Fork, replays: bool) -> None:
        self._calls = [event for event in fork.replayed if isinstance(event, ModelCalled) and replays]
        self._new = fork.change if isinstance(fork.change, NewReply) else None
        self._lock = threading.Lock()

    def reply_to(self, request: Request | ClientRequest, cached: Reply | None) -> Reply | None:
        """The next reply, or None once the model takes over. `cached` is the cache's for this request."""
        with self._lock:
            if self._calls:
                # Threads may ask in another order than they did.
                call = next((each for each in self._calls if each.prompt == request.text), self._calls[0])
                self._calls.remove(call)
                # The cache's has what a provider wants sent back, which a trace does not keep.
                same = cached and cached.raw == call.reply
                return replace(cached if cached and same else _replayed(call, request), asked=call.prompt)
            new, self._new = self._new, None
        if not new:
            return None
        return _made_up(
            request, Reply(message_of(new.text), prompt_tokens=0, completion_tokens=0, served=EDITED)
        )


def reworded(request: Request | ClientRequest, changes: Mapping[str, str]) -> Request | ClientRequest:
    """A request in which each old text has become its new one."""

    def reword(text: str) -> str:
        for old, new in changes.items():
            text = text.replace(old, new)
        return text

    if isinstance(request, Request):
        messages = tuple(replace(message, text=reword(message.text)) for message in request.messages)
        return replace(request, messages=messages)
    prompts = {
        name: with_texts(request.body[name], reword) for name in _PROMPT_FIELDS if name in request.body
    }
    return replace(request, body=request.body | prompts)


def without_skipped_tools(request: ClientRequest, amendments: Amendments) -> ClientRequest:
    """A request that no longer offers the tools which the user has left out."""
    if not amendments.skipped or not isinstance(tools := request.body.get("tools"), list):
        return request
    kept = [tool for tool in tools if tool.get("function", tool).get("name") not in amendments.skipped]
    body = request.body | {"tools": kept}
    if not kept:
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            body.pop(name, None)
    return replace(request, body=body)


def with_amended_calls(request: ClientRequest, reply: Reply, amendments: Amendments) -> Reply:
    """A reply whose calls have the arguments that the user has set for those tools."""

    def amended(call: Call) -> Call:
        if call.name not in amendments.arguments or not isinstance(given := parsed(call.arguments), dict):
            return call
        return replace(call, arguments=json.dumps(amendments.applied(call.name, given), ensure_ascii=False))

    calls = tuple(map(amended, reply.message.calls))
    if calls == reply.message.calls:
        return reply
    return _made_up(request, replace(reply, message=replace(reply.message, calls=calls)))


def _replayed(call: ModelCalled, request: Request | ClientRequest) -> Reply:
    reply = Reply(
        message_of(call.reply),
        reasoning=call.reasoning,
        prompt_tokens=call.prompt_tokens,
        completion_tokens=call.completion_tokens,
        seconds=call.seconds,
        served=call.served,
    )
    return _made_up(request, reply)


def _made_up(request: Request | ClientRequest, reply: Reply) -> Reply:
    """A reply that no server sent, complete with the body that a client expects."""
    message = reply.message
    if isinstance(request, Request):
        is_plain = message.calls or not request.functions
        return replace(reply, dialect=Dialect(actions="tools" if is_plain else "json_schema"))
    turn = len(request.body.get("messages") or request.body.get("input") or ())
    calls = (replace(call, id=call.id or f"c{turn:04}{at:04}") for at, call in enumerate(message.calls))
    reply = replace(reply, message=replace(message, calls=tuple(calls)))
    write = _response if request.path == RESPONSES else _completion
    body, events = write(reply, {"id": "fork", "model": request.body.get("model")})
    if not request.body.get("stream"):
        return replace(reply, as_sent=HttpReply(200, json.dumps(body)))
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return replace(reply, as_sent=HttpReply(200, f"{stream}data: [DONE]\n\n", "text/event-stream"))


def _completion(reply: Reply, head: Json) -> tuple[Json, list[Json]]:
    """A body for Chat Completions, and the same as a stream's events."""
    message: Json = {"role": "assistant", "content": reply.message.text or None}
    if reply.message.calls:
        message["tool_calls"] = [
            call.as_json() | {"index": at} for at, call in enumerate(reply.message.calls)
        ]
    end = {"index": 0, "finish_reason": "tool_calls" if reply.message.calls else "stop"}
    usage = _usage(reply, "prompt_tokens", "completion_tokens")
    body = dict(head, object="chat.completion", created=0, choices=[end | {"message": message}], usage=usage)
    return body, [body | {"object": "chat.completion.chunk", "choices": [end | {"delta": message}]}]


def _response(reply: Reply, head: Json) -> tuple[Json, list[Json]]:
    """A body for the Responses API, and the same as a stream's events."""
    message, output = reply.message, list[Json]()
    if message.text:
        content = [{"type": "output_text", "text": message.text, "annotations": []}]
        output.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
    for call in message.calls:
        output.append(
            {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}
        )
    usage = _usage(reply, "input_tokens", "output_tokens")
    body = dict(head, object="response", created_at=0, status="completed", output=output, usage=usage)
    events: list[Json] = [{"type": "response.created", "response": body | {"output": []}}]
    for at, item in enumerate(output):
        events.append({"type": "response.output_item.added", "output_index": at, "item": item})
        if item["type"] == "message":
            delta = {"output_index": at, "content_index": 0, "delta": message.text}
            events.append({"type": "response.output_text.delta", **delta})
        events.append({"type": "response.output_item.done", "output_index": at, "item": item})
    return body, [*events, {"type": "response.completed", "response": body}]


def _usage(reply: Reply, prompt: str, output: str) -> Json:
    sent, received = reply.prompt_tokens or 0, reply.completion_tokens or 0
    return {prompt: sent, output: received, "total_tokens": sent + received}
