"""The methods that pages offer: ours, installed ones, and those of `mobility app --plugin`.

Pages look a name up here, and hand the `Method` on. They never pass text from a link, a run or a case study
to `method_of`, `configure` or `mobility.api`, which would load whatever code it names.
"""

import json
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from mobility.core.errors import MobilityError, PluginError
from mobility.core.geography import PLUS_CODE_LENGTHS
from mobility.figures.text import markdown
from mobility.history.settings import Settings
from mobility.methods.config import is_secret
from mobility.methods.interface import Method, MethodParameter
from mobility.methods.registry import METHODS, announced_methods, method_of, methods_in, stored_method

PLUGINS_VARIABLE = "MOBILITY_APP_PLUGINS"  # how `mobility app` tells the dashboard: a JSON list
_ORIGINS = {"paper": "paper", "ours": "ours, fitted", "baseline": "baseline", "user": "yours"}


class _Plugins:
    """The methods of some files and installed packages. A broken edit leaves the last good ones listed."""

    def __init__(self, sources: tuple[str, ...]) -> None:
        self._sources = sources
        self.methods: dict[str, dict[str, Method]] = {}  # by source, like `errors`
        self.errors: dict[str, MobilityError] = {}
        self.reload()

    def reload(self) -> None:
        for source in self._sources:
            self._load(source)

    def _load(self, source: str) -> None:
        try:
            self.methods[source] = methods_in(source) if source.endswith(".py") else self._one_method(source)
            self.errors.pop(source, None)
        except MobilityError as error:
            from mobility.datasets.readers.custom import readers_in

            self.errors[source] = error
            if not self.methods.get(source) and not isinstance(error, PluginError) and readers_in(source):
                self.methods[source] = {}  # the file is there for the Data page alone
                del self.errors[source]

    def _one_method(self, source: str) -> dict[str, Method]:
        """The method that `source` names. While it is unchanged it stays the same object, for its jobs."""
        found = method_of(source)
        earlier = self.methods.get(source, {}).get(found.name)
        return {found.name: earlier if earlier and earlier.version == found.version else found}


_plugins_of = cache(_Plugins)
_FIRST_LOAD = threading.Lock()  # the server starts to load them, and the first page waits for it


def _plugins() -> _Plugins:
    with _FIRST_LOAD:
        return _plugins_of((*plugin_files(), *announced_methods()))


def offered() -> dict[str, Method]:
    """The methods on offer, by name, with the user's first."""
    own = list(_plugins().methods.values())
    return {name: method for found in own for name, method in found.items()} | METHODS


def reload() -> None:
    """Load the plug-ins again, which is quick if none was edited. Look a method up again afterwards."""
    _plugins().reload()


def load_errors() -> list[MobilityError]:
    """Why a plug-in could not be loaded, the last time that it was tried."""
    return list(_plugins().errors.values())


def named(name: str) -> Method:
    """The method on offer, or else one without code, which describes what was stored under that name."""
    return offered().get(name) or stored_method(name)


def runnable(name: str) -> Method:
    """The method on offer. If its file no longer loads, that error is raised, so no stale code answers."""
    if name not in offered():
        raise MobilityError(
            f"There is no method named {name!r} here. For one of your own, start the dashboard with "
            "`mobility app --plugin FILE`."
        )
    for source, error in list(_plugins().errors.items()):
        if name in _plugins().methods.get(source, ()):
            raise error.with_traceback(None)
    return offered()[name]


def of_origin(origin: str) -> list[str]:
    return [name for name, method in offered().items() if method.origin == origin]


def label(name: str) -> str:
    return f"{name} · {_ORIGINS[offered()[name].origin]}" if name in offered() else f"{name} · not loaded"


def plugin_files() -> list[str]:
    return json.loads(os.environ.get(PLUGINS_VARIABLE, "[]"))


def option_field(option: FieldInfo, value: Any, **options: Any) -> Any:
    """The widget for a declared option: a box to tick, a choice, text or a number."""
    label = option.title or ""
    options["help"] = option.description
    if option.annotation is bool:
        return st.checkbox(label, value, **options)
    if get_origin(option.annotation) is Literal:
        choices = get_args(option.annotation)
        return st.selectbox(label, choices, choices.index(value), **options)
    if str in (option.annotation, *get_args(option.annotation)):
        return st.text_input(label, value, **options) or value
    least = next((rule.ge for rule in option.metadata if hasattr(rule, "ge")), None)
    most = next((rule.le for rule in option.metadata if hasattr(rule, "le")), None)
    return st.number_input(label, min_value=least, max_value=most, value=value, **options)


def parameter_field(parameter: MethodParameter, **options: Any) -> str:
    """The field for a method's own parameter, which is typed as after `--set`. Empty means the default."""
    secret, default = is_secret(parameter.name), parameter.default
    default = list(default) if isinstance(default, tuple) else default  # as it would be typed
    hint = "" if secret or default is None else str(default)
    if parameter.required:
        hint = "Needed"
    kind: Any = "password" if secret else "default"
    return st.text_input(markdown(parameter.name), placeholder=hint, type=kind, **options).strip()


def settings_fields(options: Callable[[str], dict[str, Any]]) -> Settings:
    """Draw a field for each setting. `options` gives the arguments that bind one to its value."""
    length = st.select_slider("Region size: Plus Code length", PLUS_CODE_LENGTHS, **options("region_length"))
    days = st.number_input("Fast path: earlier days", min_value=1, **options("fast_days"))
    share = st.number_input("Fast path: share", 0.0001, 1.0, step=0.05, **options("fast_share"))
    return Settings(length, days, round(share, 4))
