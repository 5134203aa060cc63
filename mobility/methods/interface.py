"""What a method is: a function of a case, or an object with `rank` and perhaps `fit`."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

from mobility.core.errors import MobilityError
from mobility.core.plugins import user_code

Origin = Literal["paper", "ours", "baseline", "user", "stored"]
ModelUse = Literal["never", "optional", "required"]

# `rank` is handed each of these if it has a parameter of that name, with no default or a default of None.
HOST_ARGUMENTS = ("model", "fork")


class HasRanker:
    """A method with another one behind it, which the host fits and configures on its behalf."""

    ranker: Any


@dataclass(frozen=True, eq=False)
class Method:
    """Some code under a name. An edited file gives a new one."""

    name: str
    code: Any  # a function, a class or an object. None for a stored run's method that is not loaded
    origin: Origin = "user"
    summary: str = ""

    @cached_property
    def model(self) -> ModelUse:
        if self.code is None:
            return "optional"
        asked = host_arguments(self.code).get("model")
        return "never" if not asked else "optional" if asked.default is None else "required"

    @cached_property
    def can_fork(self) -> bool:
        return self.code is not None and "fork" in host_arguments(self.code)

    @property
    def removable(self) -> tuple[str, ...]:
        """The tools and stages that an ablation may leave out."""
        return tuple(self.declared("parts", ()))

    @property
    def ablations(self) -> tuple[str, ...]:
        """Those of them that an ablation study leaves out, one at a time."""
        return tuple(self.declared("ablations", self.removable))

    def declared(self, name: str, default: Any) -> Any:
        """An optional attribute of the method."""
        found = getattr(self.code, name, default)
        return getattr(built(self.code, {}), name) if isinstance(found, property) else found


def looks_like_a_method(value: Any) -> bool:
    """To tell a file's methods from its helpers: it has `rank(case)`, or is a function of `case` alone."""
    if not callable(getattr(value, "rank", None)) and not _is_function(value):
        return False
    try:
        first, *others = _parameters(value)
    except (TypeError, ValueError):
        return False
    needed = {each.name for each in _named(others) if each.default is each.empty}
    takes_a_case = first.name == "case" if _is_function(value) else first.default is first.empty
    return takes_a_case and needed <= set(HOST_ARGUMENTS)


def require_method(name: str, code: Any) -> None:
    ranks = hasattr(code, "rank") or ("__call__" in dir(code) if isinstance(code, type) else callable(code))
    if not ranks or not callable(rank_of(code)) or not _parameters(code):
        raise MobilityError(
            f"{name} is no method. Give a function of a case, or a class with `rank(self, case)`."
        )


def rank_of(code: Any) -> Callable[..., Any]:
    return getattr(code, "rank", code)


def host_arguments(code: Any) -> dict[str, inspect.Parameter]:
    asked = (each for each in _parameters(code)[1:] if each.default is None or each.default is each.empty)
    return {each.name: each for each in asked if each.name in HOST_ARGUMENTS}


def settable(code: Any) -> dict[str, inspect.Parameter]:
    """What can be set on a method: its constructor's parameters, or a function's after the case."""
    behind = settable(code.ranker) if ranker_of(code) is not None else {}
    if _is_function(code):
        return {
            each.name: each for each in _named(_parameters(code)[1:]) if each.name not in host_arguments(code)
        }
    own = inspect.signature(code if isinstance(code, type) else type(code)).parameters.values()
    hidden = getattr(code, "STRUCTURE", ())
    return behind | {each.name: each for each in _named(list(own)) if each.name not in hidden}


def built(code: Any, parameters: Mapping[str, Any]) -> Any:
    """A new, unfitted object that can rank. The user's own is never changed."""
    if _is_function(code):
        return partial(code, **parameters) if parameters else code
    name = getattr(code, "__name__", type(code).__name__)
    behind = settable(code.ranker) if ranker_of(code) is not None else {}
    own = {key: value for key, value in parameters.items() if key not in behind}
    with user_code(f"Making {name}"):
        made = code(**own) if isinstance(code, type) else _changed(code, own)
    if ranker_of(made) is not None:
        return with_ranker(made, built(made.ranker, {k: v for k, v in parameters.items() if k in behind}))
    return made


def ranker_of(method: Any) -> Any:
    return method.ranker if isinstance(method, HasRanker) else None


def with_ranker(method: HasRanker, ranker: Any) -> Any:
    twin = copy.copy(method)
    object.__setattr__(twin, "ranker", ranker)  # it may be frozen
    return twin


def copied(method: Any) -> Any:
    """So that nothing which a method remembers of one use can reach an earlier case in the next."""
    try:
        return copy.deepcopy(method)
    except (TypeError, RuntimeError):  # it holds a lock, a connection or the like
        return copy.copy(method)


def _changed(method: Any, parameters: Mapping[str, Any]) -> Any:
    if not parameters:
        return copied(method)
    if is_dataclass(method) and not isinstance(method, type) and fields(method):
        return replace(copied(method), **parameters)
    kept = settable(method).keys() - parameters.keys()
    if unknown := sorted(name for name in kept if not hasattr(method, name)):
        raise MobilityError(
            f"This {type(method).__name__} does not keep its parameter {unknown[0]!r} under that name, so it "
            "cannot be made again with others. Give the class in place of the object."
        )
    return type(method)(**{name: copied(getattr(method, name)) for name in kept}, **parameters)


def _is_function(code: Any) -> bool:
    plain = inspect.isroutine(code) or isinstance(code, partial) or hasattr(code, "__wrapped__")
    return plain and not isinstance(code, type)


def _parameters(code: Any) -> list[inspect.Parameter]:
    """Those of the function that ranks, from the case on."""
    if not isinstance(code, type):
        return list(inspect.signature(rank_of(code)).parameters.values())
    name = "rank" if hasattr(code, "rank") else "__call__"
    found = list(inspect.signature(getattr(code, name)).parameters.values())
    return found[inspect.isfunction(inspect.getattr_static(code, name)) :]


def _named(parameters: list[inspect.Parameter]) -> list[inspect.Parameter]:
    return [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
