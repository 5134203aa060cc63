"""What a method is: a function of a case, or an object with `rank` and perhaps `fit`.

`describe` turns one into plain data, which is all that the rest of the package needs. So a user's file need
never be loaded outside a worker process.
"""

import copy
import inspect
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from mobility.core.errors import MobilityError
from mobility.core.plugins import defined_in, is_ours, load_file, load_object, user_code
from mobility.core.workers import WorkerState
from mobility.methods.inputs import Inputs, digest
from mobility.methods.recorder import Recorder

Origin = Literal["paper", "ours", "baseline", "user", "stored"]
ModelNeed = Literal["never", "optional", "required"]

# `rank` is handed each of these if it has a parameter of that name, with no default or a default of None.
HOST_ARGUMENTS = ("model", "fork")
_PLAIN = (bool, int, float, str)


class HasRanker:
    """An agent: it has tools, and perhaps a ranker behind it, which the host fits and configures for it."""

    ranker: Any
    tools: Sequence[Any]


@dataclass(frozen=True)
class NamedSource:
    """A method that a worker loads by its name, from a file or a module."""

    where: str
    name: str

    def load(self) -> Any:
        return load_object(self.where, self.name)


@dataclass(frozen=True)
class CopiedSource:
    """A notebook's function, class or object, as it stood when it was handed over."""

    content: bytes = field(repr=False)

    @property
    def where(self) -> str:
        return digest(self.content)

    def load(self) -> Any:
        with user_code("Copying the method to a worker, which in_process=True avoids,"):
            return pickle.loads(self.content)


@dataclass(frozen=True)
class MethodParameter:
    """A parameter that the user can set, as plain data."""

    name: str
    required: bool
    default: Any  # None where it has no plain one
    kind: type | None  # what typed text is read as: bool, int, float, str, list or tuple. None if unknown
    takes_none: bool


@dataclass(frozen=True, eq=False)
class Method:
    """A method under a name, described as plain data. An edited file gives a new one.

    It has `code` if it runs in this process, as ours do, and a `source` if a worker loads it. With neither,
    it only stands for a name in a stored run.
    """

    name: str
    origin: Origin
    summary: str = ""
    code: Any = None
    source: NamedSource | CopiedSource | None = None
    version: str = ""  # changes whenever its answers may
    inputs: Inputs = ()  # what loading it read
    model: ModelNeed = "optional"
    can_fork: bool = False
    learns: bool = False
    parameters: Mapping[str, MethodParameter] = field(default_factory=dict)
    parts: tuple[str, ...] = ()  # the tools and stages that can be left out
    ablations: tuple[str, ...] = ()  # those that an ablation study leaves out, one at a time
    prompts: Mapping[str, str] = field(default_factory=dict)  # its own, by purpose
    tools: tuple[Any, ...] = ()  # those that a fork can call, without their code
    depth: int | None = None  # how many places it answers with, if that is fewer than a ranking holds
    max_workers: int | None = None
    purposes: tuple[str, ...] = ()  # of the prompts that it sends, where it says
    decider: str = ""  # what decides its answers, if that is neither rules nor the user's model
    caveat: str = ""  # what a table must say of it
    costly: bool = False  # it may download or work for hours, so a page starts it only at a click

    @property
    def is_loaded(self) -> bool:
        return self.code is not None or self.source is not None


def describe(name: str, code: Any, origin: Origin, summary: str) -> Method:
    """Describe a function, a class or an object as a `Method`."""
    require_method(name, code)

    def declared(attribute: str, default: Any) -> Any:
        found = getattr(code, attribute, default)
        return getattr(built(code, {}), attribute) if isinstance(found, property) else found

    asked, ranker = host_arguments(code), ranker_of(code)
    need: ModelNeed = "never"
    if "model" in asked:
        need = "optional" if asked["model"].default is None else "required"
    with user_code(f"Reading {name}"):
        depth, prompts, tools = declared("answers_with", None), declared("prompts", {}), declared("tools", ())
        # A user's class may have attributes of these names that mean something else.
        prompts = dict(prompts) if isinstance(prompts, Mapping) else {}
        tools = tools if isinstance(tools, list | tuple) else ()
        tools = [each.outline() for each in tools if hasattr(each, "outline")]
        # An `Asker` can leave out any of its questions and tools by name.
        parts = tuple(declared("parts", (*prompts, *(each.name for each in tools))))
        return Method(
            name,
            origin,
            summary,
            code,
            version=".".join(str(each.version) for each in (code, ranker) if hasattr(each, "version")),
            model=need,
            can_fork="fork" in asked,
            learns=hasattr(code, "fit") or hasattr(ranker, "fit"),
            parameters=_described_parameters(code),
            parts=parts,
            ablations=tuple(declared("ablations", parts)),
            prompts=prompts,
            tools=tuple(tools),
            depth=None if depth is None else int(depth),
            max_workers=getattr(code, "max_workers", None),
            purposes=tuple(dict.fromkeys((*declared("PROMPTS", ()), *prompts))),
            decider=str(declared("decider", "")),
            caveat=str(declared("caveat", "")),
            costly=bool(declared("costly", False)),
        )


def describe_users(name: str, code: Any) -> Method:
    """Describe a user's method. The first line of its docstring is its summary."""
    documented = not is_ours(getattr(code, "__module__", "")) and not isinstance(code, partial)
    summary = inspect.cleandoc(code.__doc__ or "").partition("\n")[0] if documented else ""
    return describe(name, code, "user", f"Yours: {summary}" if summary else "A method of your own.")


def describe_source(
    state: WorkerState, where: str, name: str | None, our_variables: Iterable[str]
) -> Iterator[Method]:
    """In a worker: load a file or a module, and describe the method of this `name`, or with None them all."""
    recorder = Recorder(our_variables)
    if name:
        found = {name: load_object(where, name)}
    else:
        defined = defined_in(load_file(where))
        found = {each: code for each, code in defined.items() if _looks_like_a_method(code)}
    methods = {each: describe_users(f"{Path(where).name}:{each}", code) for each, code in found.items()}
    recorder.note_module_of(where)
    for each, method in methods.items():
        yield replace(method, code=None, source=NamedSource(where, each), inputs=recorder.inputs())


def _looks_like_a_method(value: Any) -> bool:
    """Whether something in a file is a method and no helper: it has `rank`, or is a function of `case`."""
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
    """Raise `MobilityError` unless the code can be asked to rank a case."""
    ranks = hasattr(code, "rank") or ("__call__" in dir(code) if isinstance(code, type) else callable(code))
    if not ranks or not callable(rank_of(code)) or not _parameters(code):
        raise MobilityError(
            f"{name} is no method. Give a function of a case, or a class with `rank(self, case)`."
        )


def rank_of(code: Any) -> Callable[..., Any]:
    """The function that answers a case."""
    return getattr(code, "rank", code)


def host_arguments(code: Any) -> dict[str, inspect.Parameter]:
    """Those of `HOST_ARGUMENTS` that a method takes."""
    asked = (each for each in _parameters(code)[1:] if each.default is None or each.default is each.empty)
    return {each.name: each for each in asked if each.name in HOST_ARGUMENTS}


def _described_parameters(code: Any) -> dict[str, MethodParameter]:
    described = {}
    for name, parameter in _settable(code).items():
        required, default = parameter.default is parameter.empty, parameter.default
        if not _is_function(code) and not isinstance(code, type):  # an object has its own values
            holder = ranker_of(code) if name in _settable(ranker_of(code)) else code
            required, default = False, getattr(holder, name, default)
        items = default if type(default) in (list, tuple) else [default]
        is_plain = all(type(each) in _PLAIN for each in items)
        annotation = parameter.annotation
        written = annotation.__name__ if isinstance(annotation, type) else str(annotation)
        annotated = {"str": str, "str | None": str, "int": int, "int | None": int}.get(written)
        # A default of 1 does not say that 0.5 would be wrong.
        usual = None if not is_plain or type(default) is int else type(default)
        described[name] = MethodParameter(
            name,
            required,
            default if is_plain else None,
            kind=annotated or usual,
            takes_none=default is None or written not in ("bool", "int", "float"),
        )
    return described


def _settable(code: Any) -> dict[str, inspect.Parameter]:
    """What can be set: a function's parameters after the case, or a constructor's and its ranker's."""
    if code is None:
        return {}
    if _is_function(code):
        own, hidden = _parameters(code)[1:], tuple(host_arguments(code))
    else:
        own = list(inspect.signature(code if isinstance(code, type) else type(code)).parameters.values())
        hidden = getattr(code, "STRUCTURE", ())
    return _settable(ranker_of(code)) | {each.name: each for each in _named(own) if each.name not in hidden}


def built(code: Any, parameters: Mapping[str, Any]) -> Any:
    """A new, unfitted object that can rank."""
    if _is_function(code):
        return partial(code, **parameters) if parameters else code
    name = getattr(code, "__name__", type(code).__name__)
    behind = _settable(ranker_of(code))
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


def _changed(method: Any, parameters: Mapping[str, Any]) -> Any:
    """A copy of an object, made with other values for some of its constructor's parameters."""
    if not parameters:
        return copy.copy(method)
    if is_dataclass(method) and not isinstance(method, type) and fields(method):
        return replace(method, **parameters)
    kept = _settable(method).keys() - parameters.keys()
    if unknown := sorted(name for name in kept if not hasattr(method, name)):
        raise MobilityError(
            f"This {type(method).__name__} does not keep its parameter {unknown[0]!r} under that name, so it "
            "cannot be made again with others. Give the class in place of the object."
        )
    return type(method)(**{name: getattr(method, name) for name in kept}, **parameters)


def _is_function(code: Any) -> bool:
    plain = inspect.isroutine(code) or isinstance(code, partial) or hasattr(code, "__wrapped__")
    return plain and not isinstance(code, type)


def _parameters(code: Any) -> list[inspect.Parameter]:
    """Those of the function that ranks, from the case on."""
    if not isinstance(code, type):
        return list(inspect.signature(rank_of(code)).parameters.values())
    name = "rank" if hasattr(code, "rank") else "__call__"
    found = list(inspect.signature(getattr(code, name)).parameters.values())
    takes_self = inspect.isfunction(inspect.getattr_static(code, name))  # unlike a static or class method
    return found[1:] if takes_self else found


def _named(parameters: list[inspect.Parameter]) -> list[inspect.Parameter]:
    """Those that can be given by keyword."""
    return [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
