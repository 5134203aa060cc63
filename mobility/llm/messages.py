"""Requests and replies, apart from how any one server wants them written."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from mobility.llm.functions import Function, Json
from mobility.llm.tokens import count_tokens

# What a chat template adds.
_TOKENS_AROUND_A_MESSAGE = 10
_TOKENS_AROUND_THE_TOOLS = 100


@dataclass(frozen=True)
class Dialect:
    """How to ask. It starts plain, and changes only when a server refuses it."""

    api: Literal["chat", "responses"] = "chat"
    actions: Literal["tools", "json_schema", "json_object", "text"] = "tools"
    thinking_off: bool = False


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # as written, which need not be JSON
    id: str = ""
    echo: Json = field(default_factory=dict)  # fields that the provider wants back


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    echo: Json = field(default_factory=dict)
    thoughts: tuple[Json, ...] = ()  # the Responses API's encrypted reasoning


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    functions: tuple[Function, ...]

    @cached_property
    def text(self) -> str:
        return "\n".join(m.text + "".join(c.name + c.arguments for c in m.calls) for m in self.messages)

    @cached_property
    def tools(self) -> list[Json]:
        return [
            {"name": f.name, "description": f.description, "parameters": f.schema()} for f in self.functions
        ]

    @cached_property
    def tokens(self) -> int:
        framing = _TOKENS_AROUND_THE_TOOLS + _TOKENS_AROUND_A_MESSAGE * len(self.messages)
        return count_tokens(self.text + json.dumps(self.tools)) + framing


@dataclass(frozen=True)
class Reply:
    """Replies are cached, so a field may be added only with a default."""

    message: Message
    reasoning: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cut_off: bool = False
    dialect: Dialect = field(default_factory=Dialect)
    seconds: float = 0.0

    @property
    def raw(self) -> str:
        calls = (f"{call.name}({call.arguments})" for call in self.message.calls)
        return "\n".join(filter(None, (self.message.text, *calls)))
