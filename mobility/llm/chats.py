"""A recorded call, read back: as one chat for fine-tuning tools, or as a transcript for people."""

import json
import re
from dataclasses import replace
from typing import Any

from mobility.llm.messages import Call, Json, Message
from mobility.llm.wire import chat_message
from mobility.tracing.events import ModelCalled

_CALL = re.compile(r"^([\w.-]+)\((?=\s*\{)", re.MULTILINE)  # as `Reply.raw` writes one


def chat_of(call: ModelCalled) -> Json:
    """The `messages` that were sent followed by the reply, and the `tools` on offer if there were any."""
    body = json.loads(call.prompt)
    messages = messages_of(body)
    reply: Json = {"role": "assistant", "content": call.reply}
    message = message_of(call.reply)
    if body.get("tools") and message.calls:
        calls = [replace(each, id=f"call_{len(messages)}_{at}") for at, each in enumerate(message.calls)]
        reply = chat_message(replace(message, calls=tuple(calls))) | {"content": message.text}
    if call.reasoning:
        reply["reasoning_content"] = call.reasoning
    chat: Json = {"messages": [*messages, reply]}
    for tool in body.get("tools") or ():
        function = tool.get("function") or {k: v for k, v in tool.items() if k not in ("type", "strict")}
        chat.setdefault("tools", []).append({"type": "function", "function": function})
    return chat


def message_of(reply: str) -> Message:
    """A reply as a trace shows it, read back into its text and its calls."""
    reply = reply.strip()
    text, *parts = _CALL.split(reply) if reply.endswith(")") else [reply]
    written = zip(parts[::2], parts[1::2], strict=True)
    calls = tuple(Call(name, rest.rstrip().removesuffix(")")) for name, rest in written)
    return Message("assistant", text.removesuffix("\n"), calls)


def transcript(body: Json) -> str:
    """A request's messages, for people to read."""
    turns = []
    for message in messages_of(body):
        text = text_of(message.get("content"))
        lines = [text] if text else []
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            lines.append(f"{function.get('name')}({function.get('arguments')})")
        if lines:
            turns.append("\n".join([f"[{message.get('role')}]", *lines]))
    return "\n\n".join(turns)


def messages_of(body: Json) -> list[Json]:
    """A request's messages, in the form of Chat Completions. Encrypted reasoning is left out."""
    if "messages" in body:
        return body["messages"]
    given = body.get("input") or body.get("prompt") or []
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in given if isinstance(given, list) else [given]:
        if not isinstance(item, dict):
            messages.append({"role": "user", "content": str(item)})
        elif "role" in item:
            messages.append({"role": item["role"], "content": text_of(item.get("content"))})
        elif item.get("type") == "function_call_output":
            result = text_of(item["output"])
            messages.append({"role": "tool", "content": result, "tool_call_id": item["call_id"]})
        elif item.get("type") == "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            messages[-1]["content"] = messages[-1]["content"] or None
            made = Call(item["name"], item["arguments"], item["call_id"])
            messages[-1].setdefault("tool_calls", []).append(made.as_json())
    return messages


def text_of(content: Any) -> str:
    """The words in a message's content, which is text or a list of parts."""
    if isinstance(content, list):
        return "\n".join(text_of(part.get("text") if isinstance(part, dict) else part) for part in content)
    return content if isinstance(content, str) else ""
