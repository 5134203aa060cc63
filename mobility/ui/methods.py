"""The methods that pages offer: ours, installed ones, and those of `mobility app --plugin`.

Pages look a name up here, and hand the `Method` on. They never pass text from a link, a run or a case study
to `method_of`, `configure` or `mobility.api`, which would load whatever code it names.
"""

import json
import os
import threading

from mobility.core.errors import MobilityError, PluginError
from mobility.methods.interface import Method
from mobility.methods.registry import METHODS, announced_methods, method_of, methods_in, stored_method

PLUGINS_VARIABLE = "MOBILITY_APP_PLUGINS"  # how `mobility app` tells the dashboard: a JSON list
_ORIGINS = {"paper": "paper", "ours": "ours, fitted", "baseline": "baseline", "user": "yours"}

_loaded: dict[str, dict[str, Method]] = {}  # by source. A broken edit leaves the last good ones listed
_errors: dict[str, MobilityError] = {}
_FIRST_LOAD = threading.Lock()


def offered() -> dict[str, Method]:
    """By name, the user's first. It reads no file once they have been loaded."""
    with _FIRST_LOAD:
        for source in (*plugin_files(), *announced_methods()):
            if source not in _loaded and source not in _errors:
                _load(source)
    return {name: method for found in list(_loaded.values()) for name, method in found.items()} | METHODS


def reload() -> None:
    """Pick up edits. It costs next to nothing where there are none. Look the method up again afterwards."""
    for source in (*plugin_files(), *announced_methods()):
        _load(source)


def load_errors() -> list[MobilityError]:
    """Why a plug-in could not be loaded, the last time that it was tried."""
    offered()
    return list(_errors.values())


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
    for source, error in list(_errors.items()):
        if name in _loaded.get(source, ()):
            raise error.with_traceback(None)
    return offered()[name]


def of_origin(origin: str) -> list[str]:
    return [name for name, method in offered().items() if method.origin == origin]


def label(name: str) -> str:
    return f"{name} · {_ORIGINS[offered()[name].origin]}" if name in offered() else f"{name} · not loaded"


def plugin_files() -> list[str]:
    return json.loads(os.environ.get(PLUGINS_VARIABLE, "[]"))


def _load(source: str) -> None:
    try:
        if source.endswith(".py"):
            _loaded[source] = methods_in(source)
        else:
            found, held = method_of(source), next(iter(_loaded.get(source, {}).values()), None)
            _loaded[source] = {found.name: held if held and held.version == found.version else found}
        _errors.pop(source, None)
    except MobilityError as error:
        from mobility.datasets.readers.custom import readers_in

        _errors[source] = error
        if (
            not _loaded.get(source) and not isinstance(error, PluginError) and readers_in(source)
        ):  # it is there for the Data page alone
            _loaded[source] = {}
            del _errors[source]
