"""A recorded call as one chat, in the Chat Completions form that fine-tuning tools read."""

import json
import re

from mobility.llm.functions import Json
from mobility.tracing.events import ModelCalled

_CALL = re.compile(r"^([\w.-]+)\((?=\s*\{)", re.MULTILINE)  # as `Reply.raw` writes one


def chat_of(call: ModelCalled) -> Json:
    """The `messages` that were sent followed by the reply, and the `tools` on offer if there were any."""
    body = json.loads(call.prompt)
    messages = body.get("messages") or _as_messages(body["input"])
    reply: Json = {"role": "assistant", "content": call.reply}
    if body.get("tools") and call.reply.endswith(")"):
        text, *parts = _CALL.split(call.reply)
        reply["content"] = text.removesuffix("\n")
        for at, (name, rest) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
            made = _tool_call(f"call_{len(messages)}_{at}", name, rest.rstrip().removesuffix(")"))
            reply.setdefault("tool_calls", []).append(made)
    if call.reasoning:
        reply["reasoning_content"] = call.reasoning
    chat: Json = {"messages": [*messages, reply]}
    for tool in body.get("tools", ()):
        function = tool.get("function") or {k: v for k, v in tool.items() if k not in ("type", "strict")}
        chat.setdefault("tools", []).append({"type": "function", "function": function})
    return chat


def _as_messages(items: list[Json]) -> list[Json]:
    """The Responses API's input. Its encrypted reasoning means nothing to any other reader."""
    messages: list[Json] = []
    for item in items:
        if "role" in item:
            messages.append({"role": item["role"], "content": item["content"]})
        elif item["type"] == "function_call_output":
            messages.append({"role": "tool", "content": item["output"], "tool_call_id": item["call_id"]})
        elif item["type"] == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": ""})
            made = _tool_call(item["call_id"], item["name"], item["arguments"])
            messages[-1].setdefault("tool_calls", []).append(made)
    return messages


def _tool_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
