"""The functions that a model may call: their schemas, and the checking of their arguments."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from mobility.core.wording import one_line
from mobility.llm.messages import Json, Offer, with_texts, without_surrogates

LONGEST_REPAIRED = 8000
LONGEST_TEXT = 200
LONGEST_ENUM = 250  # OpenAI allows 1,000 values in a whole schema


class InvalidReplyError(Exception):
    """A reply that cannot be repaired. The message is sent back to the model."""


@dataclass(frozen=True)
class Text:
    """An argument that is a line of text."""

    name: str
    required: bool = False

    def schema(self, constrained: bool) -> Json:
        return {"type": "string"} | ({"maxLength": LONGEST_TEXT} if constrained else {})

    def read(self, given: Any, repairs: list[str]) -> str:
        return one_line(given, 3 * LONGEST_TEXT) if isinstance(given, str) else ""


@dataclass(frozen=True)
class Choices:
    """A list drawn from a vocabulary, which maps what the model writes to what it means."""

    name: str
    vocabulary: Mapping[str, Any]
    offered: tuple[str, ...] = ()  # the part of the vocabulary that the schema lists
    required: bool = True
    least: int = 0  # a shorter list counts as repaired, because the caller completes it
    most: int = 20

    def schema(self, constrained: bool) -> Json:
        listed = (self.offered or (tuple(self.vocabulary) if constrained else ()))[:LONGEST_ENUM]
        items: Json = {"type": "string"} | ({"enum": list(listed)} if listed else {})
        bounds = {"minItems": max(self.least, int(self.required)), "maxItems": min(self.most, len(listed))}
        return {"type": "array", "items": items} | (bounds if constrained else {})

    def read(self, given: Any, repairs: list[str]) -> list[Any]:
        known = {word.casefold(): word for word in self.vocabulary}
        if not isinstance(given, list):
            repairs.append(f"`{self.name}` was not a list")
            given = _as_list(given, known)
        words = [_match(item, self.vocabulary, known) for item in given]
        kept = list(dict.fromkeys(word for word in words if word))
        if unknown := [item for item, word in zip(given, words, strict=True) if not word]:
            repairs.append(f"`{self.name}` held what was not on offer: {one_line(str(unknown)[1:-1], 80)}")
        if len(kept) < len(given) - len(unknown):
            repairs.append(f"`{self.name}` had repeats")
        if 0 < len(kept) < self.least:
            repairs.append(f"`{self.name}` had {len(kept)} of the {self.least} asked for")
        return [self.vocabulary[word] for word in kept]


@dataclass(frozen=True)
class Argument:
    """A number, a truth value, text, or a list of one of those, as a tool's signature describes it."""

    name: str
    annotation: Any
    required: bool = False

    def schema(self, constrained: bool) -> Json:
        return _adapter(self.annotation).json_schema()

    def read(self, given: Any, repairs: list[str]) -> Any:
        adapter = _adapter(self.annotation)
        try:
            value = adapter.dump_python(adapter.validate_python(given), mode="json")
        except ValueError:
            raise InvalidReplyError(f"`{self.name}` must fit {json.dumps(self.schema(False))}") from None
        if value != given:
            repairs.append(f"`{self.name}` was of another type")
        return value


@cache
def _adapter(annotation: Any) -> Any:
    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False, str_max_length=10 * LONGEST_TEXT))


def is_given(value: Any) -> bool:
    """Whether an argument has a value. Zero and false are values, but empty text or an empty list is not."""
    return value not in (None, "", [], ())


@dataclass(frozen=True)
class Function:
    """A function that a model may call."""

    name: str
    description: str
    fields: tuple[Text | Choices | Argument, ...] = ()
    # Arguments that it has already run with. Native tools stay listed, so that the prompt's prefix holds.
    used_with: tuple[Json, ...] = ()
    handles: Iterable[int] = field(default=(), compare=False)  # the places behind P1, P2... as they accrue

    def schema(self, constrained: bool = False) -> Json:
        """Its arguments' JSON schema. A constrained one, which a server enforces, bounds each length."""
        fields = [each for each in self.fields if not isinstance(each, Choices) or each.vocabulary]
        schema: Json = {"type": "object", "properties": {f.name: f.schema(constrained) for f in fields}}
        if constrained:
            return schema | {"required": [each.name for each in fields], "additionalProperties": False}
        required = [each.name for each in fields if each.required]
        return schema | {"required": required} if required else schema

    def offer(self) -> Offer:
        """This function as a request holds it."""
        return Offer(
            name=self.name,
            description=self.description,
            parameters=self.schema(),
            constrained=self.schema(constrained=True),
            signature=self.signature(),
            used=bool(self.used_with),
        )

    def signature(self) -> str:
        """Its name, arguments and description in one line, for a model that is not shown schemas."""
        fields = (f'"{f.name}": {_sketch(f)}' for f in self.fields)
        return f"{self.name} {{{', '.join(fields)}}}: {self.description}"

    def read(self, given: Json, repairs: list[str]) -> Json:
        """The arguments as the caller means them, without the empty ones."""
        given = dict(given)
        needed = [each.name for each in self.fields if each.required and each.name not in given]
        strays = [name for name in given if all(each.name != name for each in self.fields)]
        lists = [name for name in strays if isinstance(given[name], list)]
        if len(needed) == 1 and len(lists) == 1:
            repairs.append(f"`{needed[0]}` was named `{one_line(lists[0], 30)}`")
            given[needed[0]] = given[lists[0]]
        elif strays:
            repairs.append(f"{self.name} takes no `{one_line(strays[0], 30)}`")
        arguments = {}
        for each in self.fields:
            value = None if given.get(each.name) is None else each.read(given[each.name], repairs)
            if is_given(value):
                arguments[each.name] = value
            elif each.required:
                offered = each.offered if isinstance(each, Choices) else ()
                wanted = f"a list drawn from: {', '.join(offered[:20])}" if offered else "a value"
                raise InvalidReplyError(f"{self.name} needs `{each.name}`, {wanted}")
        if arguments in self.used_with:
            raise InvalidReplyError(f"{self.name} has already been called")
        return arguments


def repaired_json(text: str) -> Any:
    """The nearest JSON value to some broken text, or None."""
    import json_repair

    try:
        return with_texts(json_repair.loads(text[:LONGEST_REPAIRED]), without_surrogates)
    except (ValueError, RecursionError):
        return None


def _sketch(each: Text | Choices | Argument) -> str:
    if isinstance(each, Argument):
        return json.dumps(each.schema(False))
    return "text" if isinstance(each, Text) else "[...]"


def _as_list(given: Any, known: dict[str, str]) -> list[Any]:
    if not isinstance(given, str) or given.casefold() in known:
        return [given]
    inner = repaired_json(given[given.index("[") :]) if "[" in given else None
    return inner if isinstance(inner, list) else re.split(r"[,;>\n]", given)


def _match(item: Any, vocabulary: Mapping[str, Any], known: dict[str, str]) -> str | None:
    """The word that a list's item stands for: "P3", "p3", 3, "P3 (Cafe)" and {"id": "P3"} are all P3."""
    if isinstance(item, dict):
        texts = [value for value in item.values() if isinstance(value, str)]
        named = (_match(value, vocabulary, known) for value in (*texts, item.get("id", "")))
        return next(filter(None, named), None)
    if isinstance(item, str) and item in vocabulary:
        return item
    written = str(item).strip(" '\"").casefold()
    handle = re.match(r"p?(\d+)$|p(\d+)\b", written)
    return known.get(written) or (known.get(f"p{handle[1] or handle[2]}") if handle else None)
