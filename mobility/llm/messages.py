"""Requests and replies, apart from how any one server wants them written."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from mobility.llm.functions import Function, Json
from mobility.llm.tokens import count_tokens

# What a chat template adds.
_TOKENS_AROUND_A_MESSAGE = 10
_TOKENS_AROUND_THE_TOOLS = 100
REASONING_FIELDS = ("reasoning_content", "reasoning")
_ACTIONS = {
    "tools": "tools",
    "json_schema": "a JSON schema",
    "json_object": "a JSON object",
    "text": "plain text",
}


@dataclass(frozen=True)
class Dialect:
    """How to ask. It starts plain, and changes only when a server refuses it."""

    api: Literal["chat", "responses"] = "chat"
    actions: Literal["tools", "json_schema", "json_object", "text"] = "tools"
    thinking_off: bool = False
    strict: bool = True
    summary: bool = True
    echo: bool = True
    temperature: bool = True
    seed: bool = True

    @classmethod
    def chosen(cls, mode: str) -> "Dialect":
        return cls(actions="json_schema" if mode == "json" else "tools")

    def sends(self, setting: str) -> bool:
        """Of the temperature or the seed. The Responses API has no seed."""
        return self.temperature if setting == "temperature" else self.seed and self.api == "chat"

    def changes(self, mode: str, sampling: Iterable[str] = ()) -> str:
        """How this differs from what the user chose, for people to read."""
        chosen = self.chosen(mode).actions
        changed = {
            "the Responses API": self.api == "responses",
            f"{_ACTIONS[self.actions]} in place of {_ACTIONS[chosen]}": self.actions != chosen,
            "a schema that is not enforced": self.actions == "json_schema" and not self.strict,
            "thinking turned off": self.thinking_off,
            "no reasoning summary": not self.summary,
            "reasoning not sent back": not self.echo,
            **{f"no {setting}": not self.sends(setting) for setting in sampling},
        }
        return ", ".join(phrase for phrase, holds in changed.items() if holds)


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

    @property
    def reasoning(self) -> str:
        """What is sent back as text, and so takes up context. Some servers give it under both names."""
        return next((str(self.echo[name]) for name in REASONING_FIELDS if self.echo.get(name)), "")

    def without_reasoning(self) -> "Message":
        """The fields stay, because DeepSeek refuses a turn that lacks its own."""
        return replace(self, echo={n: "" if n in REASONING_FIELDS else each for n, each in self.echo.items()})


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
        reasoning = "".join(message.reasoning for message in self.messages)
        return count_tokens(self.text + json.dumps(self.tools) + reasoning) + framing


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
    cached_prompt_tokens: int = 0

    @property
    def raw(self) -> str:
        calls = (f"{call.name}({call.arguments})" for call in self.message.calls)
        return "\n".join(filter(None, (self.message.text, *calls)))
