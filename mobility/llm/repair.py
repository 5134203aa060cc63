"""Finding the calls in a reply, however they were written."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mobility.core.wording import one_line
from mobility.llm.functions import Choices, Function, InvalidReplyError, repaired_json
from mobility.llm.messages import Call, Json, loads

_OPENS_THINKING = r"<(?:\w+:)?(?:think|thinking|thought)>|\[THINK\]"
_CLOSES_THINKING = r"</(?:\w+:)?(?:think|thinking|thought)>|\[/THINK\]|<\|channel\|>final<\|message\|>"
_THINKING = re.compile(
    rf"^(?:\s*(?:{_OPENS_THINKING}))?(.*)(?:{_CLOSES_THINKING})|^\s*(?:{_OPENS_THINKING})(.*)", re.DOTALL
)
_FENCED_JSON = re.compile(r"```json\s*([{\[].*?)```", re.DOTALL)
_NAME_BEFORE_ARGUMENTS = re.compile(r"(\w+)\(\s*$|<function=([\w.]+)\W*$")  # as code, or as Llama writes it
_MADE_UP_RESULT = re.compile(r"<tool_(?:response|result|output)>|^Observation:", re.MULTILINE)


@dataclass(frozen=True)
class Choice:
    """A call that has passed every check."""

    name: str
    arguments: Json = field(default_factory=dict)
    reason: str = ""


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning between thinking tags, and the rest. Some templates write the opening tag themselves."""
    found = _THINKING.match(text)
    if not found:
        return "", text.strip()
    return (found[1] or found[2] or "").strip(), text[found.end() :].strip()


def without_made_up_results(text: str, repairs: list[str]) -> str:
    if found := _MADE_UP_RESULT.search(text):
        repairs.append("the reply made up a tool's result")
        return text[: found.start()].strip()
    return text


def calls_in_text(text: str, functions: Sequence[Function], repairs: list[str], cut_off: bool) -> list[Call]:
    """Calls written as JSON in the message, with a name or as one function's bare arguments."""
    if len(fenced := _FENCED_JSON.findall(text)) == 1:  # brackets in the prose around it are no calls
        text = fenced[0]
    text = re.sub(r"</?tool_call>|</function>|```(?:json)?", "\n", text)
    # Before an object, a number in brackets is a citation.
    start = re.search(r"\{|\[(?!\d+\])" if "{" in text else r"\[", text)
    if not start:
        return []
    if named := _NAME_BEFORE_ARGUMENTS.search(text[: start.start()][-80:]):
        return [Call(named[1] or named[2], text[start.start() :].rstrip(")> \n"))]
    found = _loads(text[start.start() :], repairs, cut_off)
    several = isinstance(found, list) and any(_named(item) for item in found)
    items = [item for item in found if _named(item)] if several else [found]
    return [call for item in items if (call := _named(item) or _bare(item, functions))]


def parse_call(call: Call, functions: Sequence[Function], repairs: list[str], cut_off: bool) -> Choice:
    """What a call means. Small slips are mended and added to `repairs`, and others raise."""
    by_name = {_plain(function.name): function for function in functions}
    function = by_name.get(_plain(call.name.rpartition(".")[2]))
    if not function:
        usable = ", ".join(each.name for each in functions if not each.used_with)
        raise InvalidReplyError(
            f"{one_line(call.name, 40)!r} is unknown or already used; choose from {usable}"
        )
    if function.name != call.name:
        repairs.append(f"{function.name} was misspelt")
    given = _loads(call.arguments, repairs, cut_off)
    if isinstance(given, str) and given:
        repairs.append("the arguments were encoded twice")
        given = _loads(given, repairs, cut_off)
    if isinstance(given, list) and given and function.fields:
        repairs.append("the arguments had no name")
        given = {function.fields[0].name: given}
    arguments = function.read(given if isinstance(given, dict) else {}, repairs)
    reason = arguments.pop("reason", "")
    return Choice(function.name, arguments, reason)


def _loads(text: str, repairs: list[str], cut_off: bool) -> Any:
    try:
        return loads(text)
    except (ValueError, RecursionError):
        if cut_off:  # closing the brackets would pass half a list off as the whole
            raise InvalidReplyError("the reply was cut off; keep it short") from None
    repairs.append("the JSON was malformed")
    return repaired_json(text)


def _named(item: Any) -> Call | None:
    """The call in an object that names its function."""
    if not isinstance(item, dict):
        return None
    for wrapper in ("action", "function"):
        if isinstance(item.get(wrapper), dict):
            return _named(item[wrapper])
    label = next(
        (key for key in ("name", "tool", "action", "function") if isinstance(item.get(key), str)), None
    )
    if not label:
        return None
    rest = {key: value for key, value in item.items() if key != label}
    return Call(item[label], json.dumps(rest.get("arguments", rest.get("parameters", rest))))


def _bare(item: Any, functions: Sequence[Function]) -> Call | None:
    """The call that bare arguments stand for, if only one function can be meant."""
    if not isinstance(item, dict | list):
        return None
    unused = [function for function in functions if not function.used_with]
    fitting = [
        function
        for function in unused
        if any(isinstance(f, Choices) and f.required and f.name in item for f in function.fields)
    ]
    meant = unused if len(unused) == 1 else fitting
    return Call(meant[0].name, json.dumps(item)) if len(meant) == 1 else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
