"""Requests and replies as plain data, with the reading of their JSON and a count of their tokens."""

import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]
Actions = Literal["tools", "json_schema", "json_object", "text"]

CHAT, RESPONSES = "chat/completions", "responses"
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
REASONING_FIELDS = ("reasoning_content", "reasoning")
DEEPEST_JSON = 50
SMALL_CONTEXT = 4096  # Ollama's default, past which it cuts a prompt without a word
WINDOW_SLACK = 2  # tokens that a server may add after it has cut a prompt
_WINDOWS = [2**power for power in range(9, 24)]  # the usual sizes of a context
TRUNCATED = (
    "The server counted far fewer tokens than were sent, so it probably cut the prompt. "
    "Raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama) or lower the context setting here, "
    "then ask for fresh replies, with the option fresh."
)
# What a chat template adds.
_TOKENS_AROUND_A_MESSAGE = 10
_TOKENS_AROUND_THE_TOOLS = 100
# Many tokenizers spend a token on each digit, on the space before it, and on each character outside ASCII.
_PIECE = re.compile(r"[A-Za-z]{1,6}|[!-/:-@\[-`{-~]{1,2}|[^ ]| (?![!-/:-~])")
_MOST_CHARACTERS_A_TOKEN = 6
_ACTIONS = {
    "tools": "tools",
    "json_schema": "a JSON schema",
    "json_object": "a JSON object",
    "text": "plain text",
}


@dataclass(frozen=True)
class Dialect:
    """The form in which requests are written. It starts plain, and changes only when a server refuses it."""

    api: Literal["chat", "responses"] = "chat"
    actions: Actions = "tools"
    thinking_off: bool = False
    strict: bool = True
    summary: bool = True
    echo: bool = True
    temperature: bool = True
    seed: bool = True
    stream: bool = False
    limit_field: Literal["max_tokens", "max_completion_tokens", ""] = "max_tokens"  # empty: no length limit
    highest_limit: int | None = None

    def sends(self, setting: str) -> bool:
        """Whether the temperature, or the seed, is sent. The Responses API has no seed."""
        return self.temperature if setting == "temperature" else self.seed and self.api == "chat"

    def changes(self, mode: str, sampling: Iterable[str] = ()) -> str:
        """How this differs from what the user chose, for people to read."""
        chosen = "json_schema" if mode == "json" else "tools"
        changed = {
            "the Responses API": self.api == "responses",
            f"{_ACTIONS[self.actions]} in place of {_ACTIONS[chosen]}": self.actions != chosen,
            "a schema that is not enforced": self.actions == "json_schema" and not self.strict,
            "thinking turned off": self.thinking_off,
            "no reasoning summary": not self.summary,
            "reasoning not sent back": not self.echo,
            "a streamed reply": self.stream,
            "no length limit": not self.limit_field,
            "a lower length limit": bool(self.limit_field and self.highest_limit),
            **{f"no {setting}": not self.sends(setting) for setting in sampling},
        }
        return ", ".join(phrase for phrase, holds in changed.items() if holds)


@dataclass(frozen=True)
class Call:
    """A model's call of a function."""

    name: str
    arguments: str  # as written, which need not be JSON
    id: str = ""
    echo: Json = field(default_factory=dict)  # fields that the provider wants back

    def as_json(self) -> Json:
        """The call as Chat Completions writes it."""
        function = {"name": self.name, "arguments": self.arguments}
        return {"id": self.id, "type": "function", "function": function, **self.echo}


@dataclass(frozen=True)
class Message:
    """One turn of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    call_id: str = ""  # the call that a tool message answers
    echo: Json = field(default_factory=dict)
    thoughts: tuple[Json, ...] = ()  # the Responses API's encrypted reasoning

    @property
    def reasoning(self) -> str:
        """The reasoning that is sent back as text, and so takes up context."""
        return next((str(self.echo[name]) for name in REASONING_FIELDS if self.echo.get(name)), "")

    def without_reasoning(self) -> "Message":
        """A copy with its reasoning blanked. The fields stay, since DeepSeek demands them."""
        return replace(self, echo={n: "" if n in REASONING_FIELDS else each for n, each in self.echo.items()})


@dataclass(frozen=True)
class Offer:
    """A function that the model may call, in each form that a server might need."""

    name: str
    description: str
    parameters: Json
    constrained: Json  # the same schema with every length bounded, for a server that enforces it
    signature: str  # for a model that is not shown schemas
    used: bool = False


@dataclass(frozen=True)
class Request:
    """One of our own requests, apart from how any one server wants it written."""

    messages: tuple[Message, ...]
    functions: tuple[Offer, ...]
    missed_call: bool = False  # the model was just offered these as native tools, and called none
    wants_schema: bool = False  # it has given a reply of no use in this conversation

    @cached_property
    def text(self) -> str:
        return "\n".join(m.text + "".join(c.name + c.arguments for c in m.calls) for m in self.messages)

    @cached_property
    def tools(self) -> list[Json]:
        return [
            {"name": f.name, "description": f.description, "parameters": f.parameters} for f in self.functions
        ]

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self._everything) + self._framing

    def fits(self, tokens: float) -> bool:
        """Whether it takes at most so many tokens. Counting is slow, and no token is under a byte."""
        return (
            len(self._everything.encode(errors="replace")) + self._framing <= tokens or self.tokens <= tokens
        )

    @cached_property
    def _everything(self) -> str:
        return self.text + json.dumps(self.tools) + "".join(message.reasoning for message in self.messages)

    @property
    def _framing(self) -> int:
        return _TOKENS_AROUND_THE_TOOLS + _TOKENS_AROUND_A_MESSAGE * len(self.messages)


@dataclass(frozen=True)
class ClientRequest:
    """A request that the user's own client wrote. It is sent as it is."""

    path: str  # such as "chat/completions"
    body: Json
    headers: dict[str, str] = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        return json.dumps(self.body, ensure_ascii=False)

    @cached_property
    def tokens(self) -> int:
        return count_tokens(self.text)

    @property
    def choices(self) -> int:
        """How many replies it asks for."""
        wanted = self.body.get("n")
        return wanted if isinstance(wanted, int) and wanted > 0 else 1

    @property
    def own_limit(self) -> tuple[str, int] | None:
        """The field in which it limits the reply's length, with that limit."""
        for name in LIMIT_FIELDS:
            limit = self.body.get(name)
            if isinstance(limit, int) and limit > 0:
                return name, limit
        return None


@dataclass(frozen=True)
class HttpReply:
    status: int
    text: str
    content_type: str = "application/json"


@dataclass(frozen=True)
class Reply:
    """A model's reply. Replies are cached, so a field may be added only with a default."""

    message: Message
    reasoning: str = ""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cut_off: bool = False
    dialect: Dialect = field(default_factory=Dialect)
    seconds: float = 0.0
    cached_prompt_tokens: int = 0
    cache_write_tokens: int = 0
    served: str = ""  # the model that the reply names
    provider: str = ""
    fingerprint: str = ""
    ran_to: int = 0  # the `max_output` that it ran on until, if it did
    timed_out_after: float = 0.0  # the `timeout` in which it never came, although the server was answering
    read_whole: bool = False  # `prompt_tokens` looks like a context's size, and the server reads more
    unfinished: bool = False  # it broke off, or is still being written, so it is not cached
    asked: str = ""  # the request as JSON, where a fork or a rewording made it another than the method wrote
    reworded: bool = False  # a rewording found its text in the request
    as_sent: HttpReply | None = None  # kept for the user's own client

    @property
    def raw(self) -> str:
        """The reply as a trace shows it: its text, and then a line for each call."""
        calls = (f"{call.name}({call.arguments})" for call in self.message.calls)
        return "\n".join(filter(None, (self.message.text, *calls)))

    @property
    def output_tokens(self) -> int:
        """The server's count, or ours where it gave none."""
        return self.completion_tokens or count_tokens(self.raw + self.reasoning)


def count_tokens(text: str) -> int:
    """Estimate a text's tokens. The result is near a small model's count, and above a large one's."""
    return len(_PIECE.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 2


def was_truncated(text: str, reply: Reply) -> bool:
    """Whether a server's count is too low for any tokenizer, or stops at a window that the text overflows."""
    counted = reply.prompt_tokens
    if not counted or reply.read_whole:
        return False
    if counted < len(text) / _MOST_CHARACTERS_A_TOKEN:
        return True
    return _is_round(counted) and count_tokens(text) > 1.3 * counted


def overflowed(request: Request, reply: Reply) -> bool:
    """Whether a prompt seems to have met a small window, so that a shorter one should be sent."""
    if not reply.prompt_tokens or reply.prompt_tokens > SMALL_CONTEXT + WINDOW_SLACK:
        return False
    return was_truncated(request.text, reply) or at_a_window(request, reply)


def at_a_window(request: Request, reply: Reply) -> bool:
    """Whether the server's count is the size of a usual context, and less than our own count."""
    counted = reply.prompt_tokens or 0
    return not reply.read_whole and _is_round(counted) and request.tokens > counted


def _is_round(counted: int) -> bool:
    return any(-1 <= counted - window <= WINDOW_SLACK for window in _WINDOWS)


def loads(text: str) -> Any:
    """Read JSON into values that can be stored and sent back. Raises ValueError or RecursionError."""
    return with_texts(json.loads(text), without_surrogates)


def parsed(text: str) -> Any:
    """As `loads`, but None if the text is not JSON."""
    try:
        return loads(text)
    except (ValueError, RecursionError):
        return None


def with_texts(value: Any, change: Callable[[str], str], depth: int = 0) -> Any:
    """JSON with each of its texts changed, and no number that JSON lacks."""
    if depth > DEEPEST_JSON:
        raise ValueError("nested too deeply")
    if isinstance(value, dict):
        return {change(name): with_texts(each, change, depth + 1) for name, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, change, depth + 1) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return change(value) if isinstance(value, str) else value


def without_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()
