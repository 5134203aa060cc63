"""What a fit learnt, as arrays and JSON. Unlike a pickle, a file can name only a few known classes."""

import copyreg
import importlib
import io
import json
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from functools import reduce
from typing import Any

import numpy as np

from mobility.history import History

FORMAT = 1
_PLAIN = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_NEW = vars(copyreg)["__newobj__"]
_MAKERS = (
    *_PLAIN.values(),
    dict,
    int,
    float,
    str,
    slice,
    range,
    object,
    Counter,
    OrderedDict,
    defaultdict,
    deque,
)
_HARMLESS = {f"{each.__module__}:{each.__qualname__}": each for each in (*_MAKERS, np.dtype, _NEW)}
# Besides those and the method's own classes, a file may name the classes of these modules,
_MODULES = ("mobility.methods.", "mobility.history.visits", "sklearn.", "scipy.sparse.", "numpy.random.")
# and the functions with which they rebuild their own objects.
_REBUILDERS = ("__pyx_unpickle", "newObj", "__generator_ctor", "__bit_generator_ctor", "__randomstate_ctor")


class UnstorableError(Exception):
    """A value that has no form in a file, or a file that is no fit."""


def dumps(state: dict[str, Any], own_module: str) -> bytes:
    arrays: list[Any] = []

    def write(value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if kind in _PLAIN.values():
            return [kind.__name__, *map(write, value)]
        if kind is dict:
            return ["dict", *([write(key), write(each)] for key, each in value.items())]
        if isinstance(value, np.integer | np.floating | np.bool_ | np.str_):
            return ["scalar", value.dtype.str, value.item()]
        if kind is np.ndarray and value.dtype == object:
            return ["objects", value.shape, *map(write, value.ravel())]
        if kind is np.ndarray and not value.dtype.hasobject:
            arrays.append(value)
            return ["array", len(arrays) - 1]
        if isinstance(value, History):
            return ["history", value.time]
        if hasattr(value, "__qualname__"):
            module = "" if value.__module__ == own_module else value.__module__
            if _code(name := f"{module}:{value.__qualname__}", own_module) is not value:
                raise UnstorableError(name)
            return ["code", name]
        make, arguments, held, items, pairs = (*value.__reduce_ex__(4), None, None, None)[:5]
        return ["object", *map(write, (make, arguments, held, list(items or ()), list(pairs or ())))]

    try:
        tree = json.dumps({"version": FORMAT, "state": write(state)})
    except Exception as error:  # whatever an object's own __reduce__ raises
        raise UnstorableError(error) from error
    content = io.BytesIO()
    np.savez(content, *arrays, tree=np.frombuffer(tree.encode(), np.uint8))
    return content.getvalue()


def loads(content: bytes, own_module: str, training: History) -> dict[str, Any]:
    def read(node: Any) -> Any:
        match node:
            case ["dict", *pairs]:
                return {read(key): read(each) for key, each in pairs}
            case ["scalar", dtype, value]:
                return np.dtype(dtype).type(value)
            case ["objects", shape, *values]:
                return np.fromiter(map(read, values), object, len(values)).reshape(shape)
            case ["array", number]:
                return stored[f"arr_{number}"]
            case ["history", time]:
                return training.rewound(time)
            case ["code", name]:
                return _code(name, own_module)
            case ["object", *parts]:
                return _rebuilt(*map(read, parts))
            case [kind, *values]:
                return _PLAIN[kind](map(read, values))
        return node

    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            tree = json.loads(stored["tree"].tobytes())
            if tree["version"] != FORMAT:
                raise ValueError("another format")
            return read(tree["state"])
    except Exception as error:  # a damaged file can fail in any way, and is then fitted again
        raise UnstorableError(error) from error


def _code(name: str, own_module: str) -> Any:
    module, _, path = name.partition(":")
    if name in _HARMLESS:
        return _HARMLESS[name]
    if (module and not module.startswith(_MODULES)) or "__main__" in module:
        raise UnstorableError(name)
    found: Any = reduce(
        getattr, path.split("."), importlib.import_module(module) if module else sys.modules[own_module]
    )
    if found.__module__ != (module or own_module) or not (
        isinstance(found, type) or path.startswith(_REBUILDERS)
    ):
        raise UnstorableError(name)
    return found


def _rebuilt(make: Any, arguments: tuple[Any, ...], held: Any, items: list[Any], pairs: list[Any]) -> Any:
    if make is not _NEW and getattr(make, "__module__", "").startswith("mobility."):
        raise UnstorableError(make)  # ours are only ever filled in, never called
    value = make(*arguments)
    if held is not None and hasattr(value, "__setstate__"):
        value.__setstate__(held)
    elif held is not None:
        vars(value).update(held)
    if items:
        value.extend(items)
    for key, each in pairs:
        value[key] = each
    return value
