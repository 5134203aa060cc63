"""From what a user names and types to a method that is ready to run. Every way in comes through here."""

import inspect
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from mobility.core.errors import MobilityError
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.llm.model import Temperature
from mobility.methods.config import SETTINGS, MethodConfig
from mobility.methods.interface import settable
from mobility.methods.registry import method_of


class MethodOptions(TypedDict, total=False):
    """The keywords of `configure`, which every call that takes a method passes on."""

    model: str | Model | None
    without: Iterable[str]
    settings: Settings
    parameters: Mapping[str, Any]
    seed: int | None
    temperature: Temperature | None
    fresh: bool


class Typed(str):
    """A parameter as it was typed, which has yet to be read as whatever the method expects."""


def configure(
    method: Any,
    without: Iterable[str] = (),
    settings: Settings = DEFAULT_SETTINGS,
    model: str | Model | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: int | None = None,
    fresh: bool = False,
    temperature: Temperature | None = None,
) -> MethodConfig:
    found = method_of(method)
    known, own = settable(found.code), dict[str, Any]()
    for name, value in (parameters or {}).items():
        if name in known:
            own[name] = _read(name, value, known[name])
        elif name in SETTINGS:
            settings = replace(
                settings, **{name: _read(name, value, inspect.signature(Settings).parameters[name])}
            )
        else:
            choices = ", ".join((*known, *SETTINGS))
            raise MobilityError(f"{found.name} has no parameter named {name!r}. Choose from: {choices}.")
    if seed is not None and "seed" in known and own.setdefault("seed", seed) != seed:
        raise MobilityError(f"The seed was given as {seed} and as {own['seed']}. Keep one.")
    if isinstance(found.code, type) or inspect.isfunction(found.code):
        # Spelling out a default asks for the same run, and the same fit.
        own = {name: value for name, value in own.items() if repr(value) != repr(known[name].default)}
    chosen = Model.from_environment(model) if isinstance(model, str) else model
    asking: dict[str, Any] = {"fresh": fresh or None, "seed": seed, "temperature": temperature}
    if chosen and (given := {name: value for name, value in asking.items() if value is not None}):
        chosen = replace(chosen, **given)
    return MethodConfig(
        found, frozenset([without] if isinstance(without, str) else without), settings, chosen, own
    )


def _read(name: str, value: Any, parameter: inspect.Parameter) -> Any:
    """Typed text is read as JSON, unless the parameter is text, and must be of the default's kind."""
    if not isinstance(value, Typed):
        return value
    default, text = parameter.default, str(value)
    if isinstance(default, str) or parameter.annotation in (str, "str", str | None, "str | None"):
        return text
    try:
        read = json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    except ValueError:
        read = text
    if isinstance(default, list | tuple):
        items = (
            read if isinstance(read, list) else [_read(name, Typed(each), _ANY) for each in text.split(",")]
        )
        return type(default)(items)
    if isinstance(default, bool) and read not in (True, False, None):
        raise MobilityError(f"{name} is true or false, not {text!r}.")
    if isinstance(default, int | float) and not isinstance(read, int | float | None):
        raise MobilityError(f"{name} is a number, not {text!r}.")
    if parameter.annotation in (int, "int") and isinstance(read, float):
        if not read.is_integer():
            raise MobilityError(f"{name} is a whole number, not {text}.")
        return int(read)
    return type(default)(read) if isinstance(default, bool | float) and read is not None else read


_ANY = inspect.Parameter("value", inspect.Parameter.KEYWORD_ONLY)
