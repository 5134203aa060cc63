"""What makes a method the same method: a hash of the code and the values that can decide its answers.

Our own code is read from its source, with all that it imports. The user's is read from the live objects,
with all that they refer to, since a notebook's cell has no file and a file can change after it was run.
"""

import ast
import dis
import hashlib
import importlib
import importlib.util
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from mobility.core.plugins import is_local, is_ours, syntax_tree
from mobility.history import History

_ROOT = Path(__file__).parents[2]
# What Python notes of a class for its own use. None of it decides an answer.
_INCIDENTAL = {"_abc_impl", "__module__", "__dict__", "__weakref__", "__firstlineno__", "__slotnames__"}
_INCIDENTAL |= {"__annotations__", "__dataclass_fields__", "__dataclass_params__", "__doc__"}
_LIBRARIES = {"numpy", "pandas", "scipy", "sklearn", "torch"}  # whose objects are passed as parameters
_was: dict[str, str] = {}  # for a method that has changed its own globals, the fingerprint that it had


def fingerprint(value: Any) -> str:
    found = _fingerprint(value)
    return _was.get(found, found)


@contextmanager
def in_use(value: Any) -> Iterator[None]:
    """What a method does to its own globals, such as filling a cache, does not make it another method."""
    before = fingerprint(value)
    try:
        yield
    finally:
        _was[_fingerprint(value)] = before


def has_changed_itself(value: Any) -> bool:
    return _fingerprint(value) != fingerprint(value)


def local_modules(value: Any) -> list[ModuleType]:
    """The user's modules that a value uses, which another process may lack or hold in another state."""
    reader = _Reader()
    with suppress(RecursionError):
        reader.read(value)
    return [sys.modules[name] for name in reader.modules if name in sys.modules and is_local(name)]


def source_fingerprint(module: str, unless: str = "") -> str:
    """Of a module of ours and all that it imports, less one package. Comments and layout do not count."""
    waiting, found = [module], {}
    while waiting:
        name = waiting.pop()
        if name not in found and not (unless and name.startswith(unless)) and (source := _source(name)):
            found[name] = source[0]
            waiting += source[1]
    return _hash(sorted(found.values()))


@cache
def _source(module: str) -> tuple[str, list[str]] | None:
    """A module's hash, and the names of ours that it imports. The top of the package only forwards names."""
    base = _ROOT.joinpath(*module.split("."))
    path = next((each for each in (base.with_suffix(".py"), base / "__init__.py") if each.is_file()), None)
    if not path or "." not in module:
        return None
    tree = syntax_tree(path)
    imported, content = [], []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and is_ours(node.module):
            imported += [str(node.module), *(f"{node.module}.{each.name}" for each in node.names)]
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
        # In this order, each node's kind and fields are enough to tell any two trees apart.
        content.append(
            [type(node).__name__, *map(_shape, (getattr(node, name, None) for name in node._fields))]
        )
    return _hash(content), imported


def _shape(field: Any) -> Any:
    return [*map(_shape, field)] if isinstance(field, list) else ... if isinstance(field, ast.AST) else field


def _hash(parts: Iterable[Any]) -> str:
    return hashlib.sha256(repr(list(parts)).encode(errors="replace")).hexdigest()[:20]


def _fingerprint(value: Any) -> str:
    try:
        return _hash([_Reader().read(value)])
    except RecursionError:
        return uuid.uuid4().hex[:20]  # too deep to read, so it is never taken for an earlier one


class _Reader:
    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._packages: set[str] = set()  # installed, and yet the method's own
        self._seen: dict[int, tuple[Any, str]] = {}
        self._in_code = 0

    def read(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "itself"
            self._seen[id(value)] = value, _hash(self._parts(value))
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (tuple, list):
            return [kind.__name__, *map(self.read, value)]
        if kind is dict:
            return [(self.read(key), self.read(each)) for key, each in list(value.items())]
        if isinstance(value, set | frozenset):
            return sorted(map(self.read, value))
        if kind is np.ndarray and value.dtype.names:  # the padding between fields holds anything
            return [(name, self.read(value[name])) for name in value.dtype.names]
        if kind is bytes or (kind is np.ndarray and not value.dtype.hasobject):
            array = np.frombuffer(value, np.uint8) if kind is bytes else value
            return [str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest()]
        if isinstance(value, History):
            return [value.fingerprint(), value.time]
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_argcount, value.co_kwonlyargcount
            return [value.co_code, value.co_exceptiontable, names, self.read(value.co_consts)]
        if isinstance(value, ModuleType):
            return self._named(value.__name__, "")
        if isinstance(value, FunctionType | type):
            return self._code(value)
        if isinstance(value, property):
            return [self.read((value.fget, value.fset))]
        return self._instance(value)

    def _instance(self, value: Any) -> list[Any]:
        for inner in ("__wrapped__", "__func__", "func"):  # decorated functions, which pickle by name
            if isinstance(function := _attribute(value, inner), FunctionType):
                held = [_attribute(value, name) for name in ("__self__", "args", "keywords")]
                return [self.read((function, *held))]
        try:
            reduced = value.__reduce_ex__(4)
            parts = (
                [reduced]
                if isinstance(reduced, str)
                else [*reduced[:3], *(list(each or ()) for each in reduced[3:5])]
            )
        except Exception:  # noqa: BLE001 - a lock, a connection or the like, whose state decides nothing
            parts = [getattr(value, "__dict__", None)]
        # What an object holds is library code, unless it is one of our agents with the user's parts in it.
        kind, depth = self.read(type(value)), not is_ours(type(value).__module__)
        self._in_code += depth
        try:
            return [kind, *map(self.read, parts)]
        finally:
            self._in_code -= depth

    def _code(self, code: FunctionType | type) -> list[Any]:
        module = code.__globals__.get("__name__") if isinstance(code, FunctionType) else code.__module__
        if not self._is_own(module):
            closure = map(self.read, _closure(code)) if isinstance(code, FunctionType) else ()
            return [*self._named(str(module), code.__qualname__), *closure]
        self.modules.add(str(module))
        self._in_code += 1
        try:
            if isinstance(code, type):
                members = {name: each for name, each in vars(code).items() if name not in _INCIDENTAL}
                return [self.read((code.__bases__, members))]
            held = code.__code__, code.__defaults__, code.__kwdefaults__, _closure(code)
            return [self.read(held), *self._globals(code)]
        finally:
            self._in_code -= 1

    def _is_own(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if is_ours(module) or package in sys.stdlib_module_names:
            return False
        # An installed package is a library if the user's code calls it, and theirs if it is the method.
        if not is_local(module) and not self._in_code and package not in _LIBRARIES:
            self._packages.add(package)
        return is_local(module) or package in self._packages

    def _named(self, module: str, name: str) -> list[Any]:
        """Code that is not read: ours goes by its source, and a library's by its version."""
        if is_ours(module):
            return [name, source_fingerprint(module)]
        package = sys.modules.get(module.partition(".")[0])
        return [module, name, str(vars(package).get("__version__")) if package else ""]

    def _globals(self, function: FunctionType) -> Iterator[str]:
        """The globals that a function names, and what it names in the modules among them."""
        names, imported = _names(function.__code__, function.__globals__.get("__package__"))
        values = [function.__globals__[name] for name in names if name in function.__globals__]
        values += [module for name in imported if (module := _imported(name))]
        opened: set[str] = set()
        for value in values:  # it grows as modules are opened
            if not isinstance(value, ModuleType) or not (
                is_ours(value.__name__) or self._is_own(value.__name__)
            ):
                yield self.read(value)
            elif value.__name__ not in opened:
                opened.add(value.__name__)
                self.modules.add(value.__name__)
                values += [
                    getattr(value, name) for name in names if name[:2] != "__" and hasattr(value, name)
                ]


def _attribute(value: Any, name: str) -> Any:
    """Without running any `__getattr__`, which on a lazy or a mock object answers to every name."""
    try:
        return object.__getattribute__(value, name)
    except Exception:  # noqa: BLE001 - a property may raise anything
        return None


def _closure(function: FunctionType) -> list[Any]:
    held = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            held.append(cell.cell_contents)
    return held


def _names(code: CodeType, package: str | None) -> tuple[list[str], list[str]]:
    """Every name in some code and in the functions nested in it, and the modules that they import."""
    names, imported, steps = list(code.co_names), [], list(dis.get_instructions(code))
    for at, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            dots = steps[at - 2].argval if isinstance(steps[at - 2].argval, int) else 0
            with suppress(ImportError):
                imported.append(importlib.util.resolve_name("." * dots + step.argval, package))
    for inner in (each for each in code.co_consts if isinstance(each, CodeType)):
        more, more_imported = _names(inner, package)
        names, imported = names + more, imported + more_imported
    return list(dict.fromkeys(names)), imported


def _imported(name: str) -> ModuleType | None:
    with suppress(Exception):  # the method will report it, if it ever gets that far
        return importlib.import_module(name)
    return None
