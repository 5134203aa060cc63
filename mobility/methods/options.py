"""Setting up a method from what a user names and types, in the API, the commands and the dashboard alike."""

import json
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field, SkipValidation

from mobility.core.errors import MobilityError
from mobility.core.options import checked
from mobility.core.spelling import option
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.config import SEED_NAMES, SETTINGS, MethodConfig
from mobility.methods.interface import Method, MethodParameter
from mobility.methods.registry import can_be_copied, method_of
from mobility.tracing.forks import SKIP


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """How a method is set up."""

    model: Annotated[
        SkipValidation[str | Model | None],
        Field(description="A `Model`, or the name of one at `OPENAI_BASE_URL`. Without it, none is called."),
    ] = None
    without: Annotated[SkipValidation[Iterable[str]], Field(description="Tools or stages to leave out.")] = ()
    settings: Annotated[
        SkipValidation[Settings], Field(description="The `Settings` that the papers leave open.")
    ] = DEFAULT_SETTINGS
    parameters: Annotated[
        SkipValidation[Mapping[str, Any] | None],
        Field(description="Values for the method's own parameters, or for settings, by name."),
    ] = None
    seed: Annotated[
        int | None,
        Field(
            title="Seed",
            description="For the model, a parameter named seed or random_state, and your code's generators.",
        ),
    ] = None
    temperature: Annotated[
        SkipValidation[float | str | None],
        Field(description='The model\'s, from 0 (the default) to 2, or "server" to send none.'),
    ] = None
    fresh: Annotated[
        bool, Field(title="Fresh", description="Start anew: fit again, and reuse no cached reply.")
    ] = False
    in_process: Annotated[
        bool,
        Field(
            title="In this process", description="Run your method in this process, so that a debugger works."
        ),
    ] = False


class Typed(str):
    """A parameter as it was typed, which has yet to be read as whatever the method expects."""


def configure(method: Any, **given: Any) -> MethodConfig:
    """A method, named or given as code, with the `MethodOptions` that are given as keywords."""
    options = checked(MethodOptions, given)
    in_process = options.in_process or not can_be_copied(options.parameters)
    model = _model(options)
    found = method_of(method, in_process=in_process, model=model)
    settings, own = options.settings, {}
    for name, value in (options.parameters or {}).items():
        if name in found.parameters:
            own[name] = _read(value, found.parameters[name])
        elif "." in name:
            own[name] = _step_setting(found, name, value)
        elif name in SETTINGS:
            default = getattr(DEFAULT_SETTINGS, name)
            setting = MethodParameter(
                name, required=False, default=default, kind=type(default), takes_none=False
            )
            settings = replace(settings, **{name: _read(value, setting)})
        else:
            choices = ", ".join((*found.parameters, *SETTINGS))
            raise MobilityError(f"{found.name} has no parameter named {name!r}. Choose from: {choices}.")
    seed, named = options.seed, seed_parameter(found)
    if named and seed is not None and own.setdefault(named, seed) != seed:
        raise MobilityError(f"The seed was given as {seed} and as {own[named]}. Keep one.")
    if named and isinstance(own.get(named), int):
        seed = own[named]
    return MethodConfig(
        found,
        without=frozenset([options.without] if isinstance(options.without, str) else options.without),
        settings=settings,
        model=model,
        parameters={name: value for name, value in own.items() if not _is_default(value, found, name)},
        seed=seed if seed and found.origin == "user" else 0,
        fresh=uuid.uuid4().hex if options.fresh or (model and model.fresh) else "",
    )


def seed_parameter(method: Method) -> str | None:
    """The name under which a method takes a seed, if it does."""
    return next((name for name in SEED_NAMES if name in method.parameters), None)


def _model(options: MethodOptions) -> Model | None:
    """The chosen model, with the options that apply to it."""
    model = Model.from_environment(options.model) if isinstance(options.model, str) else options.model
    asked = {"fresh": options.fresh or None, "seed": options.seed, "temperature": options.temperature}
    changes: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
    return replace(model, **changes) if model and changes else model


def _step_setting(method: Method, name: str, value: Any) -> Any:
    """The value of a parameter that is named `TOOL.ARGUMENT`, or `STEP.skip`."""
    step, _, argument = name.rpartition(".")
    tools = {tool.name: tool for tool in method.tools}
    if method.origin != "user":
        is_unknown = step not in (*tools, *method.purposes)
        if method.can_fork and (is_unknown or (argument == SKIP and step in method.parts)):
            raise MobilityError(
                f"{method.name} takes no {name!r}. Name a tool's argument, or use {option('without')}."
            )
        if method.model == "never":
            raise MobilityError(f"{method.name} has no steps to change, so it takes no {name!r}.")
    if not isinstance(value, Typed):
        return value
    parameters = tools[step].parameters if step in tools else ()
    takes_a_list = any(each.many for each in parameters if each.name == argument)
    read = _parsed(str(value))
    is_relative = isinstance(read, str) and read[:1] in ("+", "-")
    if (takes_a_list or is_relative) and not isinstance(read, list):
        return [_parsed(each.strip()) for each in value.split(",")]
    return read


def _is_default(value: Any, method: Method, name: str) -> bool:
    """Whether a value only spells out its default, and so asks for the same run and the same fit."""
    default = method.parameters[name].default if name in method.parameters else None
    return default is not None and repr(value) == repr(default)


def _read(value: Any, parameter: MethodParameter) -> Any:
    """Read typed text as the kind of value that a parameter takes. Any other value is returned as it is."""
    if not isinstance(value, Typed):
        return value
    name, kind, text = parameter.name, parameter.kind, str(value)
    if kind is str:
        return text
    read = _parsed(text)
    if read is None and parameter.takes_none:
        return None
    if kind is list or kind is tuple:
        return kind(read if isinstance(read, list) else [_parsed(each) for each in text.split(",")])
    if kind is bool and read not in (True, False):
        raise MobilityError(f"{name} is true or false, not {text!r}.")
    is_number = kind in (int, float) or type(parameter.default) is int
    if is_number and not isinstance(read, int | float):
        raise MobilityError(f"{name} is a number, not {text!r}.")
    if kind is int and not float(read).is_integer():
        raise MobilityError(f"{name} is a whole number, not {text}.")
    return kind(read) if kind else read


def _parsed(text: str) -> Any:
    """Text as JSON or as a number, or else as it is."""
    with suppress(ValueError):
        return json.loads({"True": "true", "False": "false", "None": "null"}.get(text, text))
    with suppress(ValueError):
        return float(text) if "." in text else text  # such as .8, which JSON lacks. 007 stays text
    return text
