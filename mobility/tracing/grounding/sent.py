"""What a model had been sent, read back from the requests in a trace."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mobility.tracing.events import ModelCalled

INSTRUCTIONS, PROMPT, FUNCTIONS = "the instructions", "the prompt", "the functions on offer"
_SIGNATURE = re.compile(r"([\w.-]+) \{.*\}: ")  # how a function is offered to a model with no native tools


class Line(NamedTuple):
    """A line of text that a model was sent."""

    source: str  # a tool's name, or one of the three above
    message: int
    text: str

    @property
    def is_about_the_case(self) -> bool:
        return self.source not in (INSTRUCTIONS, FUNCTIONS)


@dataclass(frozen=True)
class Sent:
    """All that a model had been sent in one conversation."""

    lines: tuple[Line, ...]  # those about the case come first
    offered: frozenset[str]  # the names of the functions

    @classmethod
    def in_calls(cls, calls: Sequence[ModelCalled]) -> "Sent":
        """Read all of a conversation's requests, since a later one may have lost turns to fit the context."""
        messages: dict[str, str] = {}
        offered: set[str] = set()
        for call in reversed(calls):
            try:
                texts, names = _request(json.loads(call.prompt))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                texts, names = [(PROMPT, call.prompt)], []  # a method may record a call in its own way
            for source, text in texts:
                messages.setdefault(text, source)
            offered.update(names)
        lines = []
        for number, (text, source) in enumerate(messages.items()):
            for line in text.splitlines():
                if signature := _SIGNATURE.match(line):
                    offered.add(signature[1])
                if not line.startswith("Error: "):  # it can quote the model's own mistake
                    lines.append(Line(FUNCTIONS if signature else source, number, line))
        lines.sort(key=lambda line: not line.is_about_the_case)
        return cls(tuple(lines), frozenset(offered))


def _request(body: dict[str, Any]) -> tuple[list[tuple[str, str]], list[str]]:
    """A request's texts, each after its source, and the names of its native tools."""
    functions = [tool.get("function", tool) for tool in body.get("tools", ())]
    schemas = json.dumps(functions or body.get("response_format") or body.get("text"), ensure_ascii=False)
    return [*_messages(body), (FUNCTIONS, schemas)], [str(function["name"]) for function in functions]


def _messages(body: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """A request's messages, in either API's form, less the model's own, which are no evidence."""
    names: dict[str, str] = {}
    for item in body.get("messages") or body["input"]:
        names |= {call["id"]: call["function"]["name"] for call in item.get("tool_calls", ())}
        if item.get("type") == "function_call":
            names[item["call_id"]] = item["name"]
        text = item.get("content") or item.get("output")
        if isinstance(text, str) and item.get("role") != "assistant":
            tool = names.get(item.get("tool_call_id") or item.get("call_id"))
            yield str(tool or "") or (INSTRUCTIONS if item.get("role") == "system" else PROMPT), text
