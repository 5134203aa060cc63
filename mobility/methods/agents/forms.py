"""What a model is asked to fill in: a tool's arguments, a typed value, or a ranking."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from mobility.llm.functions import Argument, Choices, Function, Text, is_given
from mobility.methods.agents.case_text import CaseText
from mobility.methods.agents.tool import Parameter, Tool, joined, parameter_of
from mobility.tracing.events import Sentence, ToolCalled

ANSWER = "answer"
PLACES_AN_ARGUMENT = 5
_REASON = Text("reason")
_RECORD = "Record your answer."


def answer_function(words: CaseText, offered: Sequence[int], least: int, most: int) -> Function:
    """The function that takes a ranking of the `offered` places."""
    vocabulary = {words.handle(place): place for place in offered}
    ranking = Choices("ranking", vocabulary, tuple(vocabulary), least=min(least, len(vocabulary)), most=most)
    return Function(ANSWER, "Give the places, likeliest first.", (ranking, _REASON), handles=words.handles)


def tool_function(
    words: CaseText, tool: Tool, calls: Sequence[ToolCalled], offer: Sequence[str], reasons: bool
) -> Function:
    """A tool as a model is offered it. It is refused the arguments of any of the earlier `calls`."""
    fields = [_field(words, parameter, offer) for parameter in tool.parameters]
    usable = [each for each in fields if not isinstance(each, Choices) or each.vocabulary]
    used_with = tuple(
        {name: value for name, value in call.arguments.items() if is_given(value)}
        for call in calls
        if call.tool == tool.name
    )
    return Function(tool.name, tool.description, (*usable, _REASON) if reasons else tuple(usable), used_with)


@dataclass(frozen=True)
class Form:
    """A type, as a function for a model to call. A class gives its name, its docstring and its fields."""

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    build: Any  # the class, or None for a single value
    has_reason: bool

    @classmethod
    def of(cls, kind: Any) -> "Form":
        is_class = isinstance(kind, type) and get_origin(kind) is None
        if not is_class or not (is_dataclass(kind) or issubclass(kind, BaseModel | tuple)):
            value = inspect.Parameter("value", inspect.Parameter.KEYWORD_ONLY, annotation=kind)
            return cls(
                "record", _RECORD, (parameter_of("The answer", value, {}),), build=None, has_reason=True
            )
        given = dict(inspect.signature(kind).parameters)
        has_reason = given.pop("reason", None) is not None
        names = vars(inspect.getmodule(kind) or inspect)
        parameters = tuple(parameter_of(kind.__name__, each, names) for each in given.values())
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.__name__).strip("_").lower()
        description = " ".join((kind.__doc__ or _RECORD).split())
        return cls(name, description, parameters, build=kind, has_reason=has_reason)

    def function(self, words: CaseText, prompt: str, offer: Sequence[str], most: int) -> Function:
        """The function to offer beside this `prompt`, whose places are those that can be chosen."""
        fields: list[Text | Choices | Argument] = []
        for parameter in self.parameters:
            field: Text | Choices | Argument
            if parameter.annotation is str:
                field = Text(parameter.name, parameter.required)
            elif parameter.kind != "place":
                field = _field(words, parameter, offer)
            else:
                mentioned = {words.handle(place): place for place in words.mentioned(prompt)}
                field = Choices(parameter.name, mentioned, tuple(mentioned), parameter.required)
            if not isinstance(field, Choices):
                fields.append(field)
            elif field.offered:
                fields.append(replace(field, most=most if parameter.many else 1))
        handles = words.handles if any(p.kind == "place" for p in self.parameters) else ()
        if self.has_reason:
            fields.append(_REASON)
        return Function(self.name, self.description, tuple(fields), handles=handles)

    def filled(self, given: dict[str, Any], reason: str, most: int) -> Any:
        """The value that a call's arguments stand for."""
        values = {}
        for parameter in self.parameters:
            if parameter.name in given or parameter.required:
                value = given.get(parameter.name, [] if parameter.many else None)
                if isinstance(value, list):
                    value = value[:most] if parameter.many else value[0]
                values[parameter.name] = value
        if not self.build:
            return values["value"]
        return self.build(**values, reason=reason) if self.has_reason else self.build(**values)

    def sentence(self, given: dict[str, Any], words: CaseText) -> Sentence:
        """A call's arguments, for people to read."""
        places = {parameter.name for parameter in self.parameters if parameter.kind == "place"}
        parts = []
        for name, value in given.items():
            items = value if isinstance(value, list) else [value]
            listed = [(item,) if name in places else words.read(str(item).rstrip(".")) for item in items]
            label = f"{name.replace('_', ' ').capitalize()}: " if self.build else ""
            parts.append((label, *joined(listed), "."))
        return joined(parts, " ")


def _field(words: CaseText, parameter: Parameter, offer: Sequence[str]) -> Choices | Argument:
    """A parameter as a model is offered it. It lists the usual categories or regions, and accepts any."""
    name, required, kind = parameter.name, parameter.required, parameter.kind
    if kind == "value":
        item = get_args(parameter.annotation)[0] if parameter.many else None
        options = get_args(item) if get_origin(item) is Literal else ()
        if options and all(isinstance(each, str) for each in options):
            return Choices(name, {each: each for each in options}, options, required)
        return Argument(name, parameter.annotation, required)
    if kind == "place":
        choices = Choices(name, words.places, required=required, most=PLACES_AN_ARGUMENT)
    else:
        names = set(words.names_of(kind))
        wanted = [words.name(kind, each) for each in offer if each in names]
        offered = tuple(dict.fromkeys((*wanted, *words.usual(kind))))
        choices = Choices(name, words.vocabulary(kind), offered, required and bool(offered))
    return choices if parameter.many else replace(choices, most=1)
