"""A tool is a typed function. Its description and its parameters come from that one definition."""

import inspect
import math
import pkgutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, NewType, Union, get_args, get_origin, get_type_hints, overload

import numpy as np

from mobility.core.arrays import Floats, Ints, best_first
from mobility.core.errors import MobilityError
from mobility.core.plugins import is_ours
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.answers import OutputReader
from mobility.methods.work import work_of
from mobility.tracing.events import EVIDENCE_KINDS, Bars, Decider, Evidence, Sentence, ToolCalled, ToolRole

Category = NewType("Category", str)
Region = NewType("Region", str)
Place = NewType("Place", int)
Category.__doc__ = "For a tool's parameter: the name of one of the dataset's categories."
Region.__doc__ = "For a tool's parameter: the name of a region, such as a Plus Code."
Place.__doc__ = "For a tool's parameter: a place, which the tool gets as its number in `case.places`."
_KINDS = {Category: "category", Region: "region", Place: "place"}
_VALUES = (bool, int, float, str)
_NAMES = {"Category": Category, "Region": Region, "Place": Place, "Sequence": Sequence, "Literal": Literal}
BARS_SHOWN = 5


class Finding:
    """What a tool returns.

    Args:
        evidence: What it found, for the model and for people: text, or a tuple of text and place numbers.
        candidates: The candidates to go on with, in order. With none, they stay as they are.
        support: A score for each candidate. AgentMob adds it to its own, and `Asker` sorts by it.
    """

    def __init__(
        self,
        evidence: Evidence | Sentence | str,
        candidates: Ints | None = None,
        support: Floats | None = None,
    ) -> None:
        text = (evidence,) if isinstance(evidence, str) else evidence
        self.evidence = text if isinstance(text, Evidence) else Evidence(text)
        self.candidates, self.support = candidates, support
        if candidates is not None and not len(candidates):
            unchanged = " That would leave nothing, so the candidates stay as they were."
            self.evidence, self.candidates = Evidence((*self.evidence.text, unchanged)), None


class Report(NamedTuple):
    """What a model is told in place of a tool's evidence: some lines, and a row for each candidate."""

    lines: Sequence[Sentence]
    columns: str
    rows: Sequence[str]


@dataclass(frozen=True)
class Parameter:
    """A parameter of a tool, or a field of a value that a model is asked for."""

    name: str
    kind: str  # "category", "region", "place", or "value" for numbers, text and lists of them
    required: bool
    many: bool = True  # a list. A single category, region or place still travels as a list of one
    annotation: Any = None
    default: Any = None


@dataclass(frozen=True)
class Tool:
    """A function under `@tool`. Call it with a case, the candidates, and its own arguments."""

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    run: Callable[..., Finding]
    role: ToolRole = "filter"
    evidence: tuple[str, ...] = ()
    is_users: bool = True  # False for our own, whose findings need no checking
    report: Callable[[Case, Ints], Report] | None = None  # what a model is told in place of the evidence
    support: Callable[[Case, Ints], Floats] | None = None  # its support, without the cost of its evidence

    @property
    def kinds(self) -> dict[str, str]:
        return {each.name: each.kind for each in self.parameters if each.kind != "value"}

    @property
    def needs_arguments(self) -> bool:
        return any(each.required for each in self.parameters)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """One of ours is pickled by its name, so that in a worker it is still the very same tool."""
        module, name = getattr(self.run, "__module__", ""), getattr(self.run, "__name__", "")
        if is_ours(module) and getattr(sys.modules[module], name, None) is self:
            return pkgutil.resolve_name, (f"{module}:{name}",)
        return super().__reduce_ex__(protocol)

    def outline(self) -> "Tool":
        """Its name, description and parameters, without its code, for a process that has not loaded it."""
        return replace(self, run=_not_loaded, report=None, support=None)

    def __call__(self, case: Case, candidates: Ints, **arguments: Any) -> Finding:
        if not self.is_users:
            return self.run(case, candidates, **arguments)
        for each in self.parameters:
            given = arguments.get(each.name)
            if each.kind != "value" and not each.many and isinstance(given, list):
                arguments[each.name] = given[0] if given else each.default
        found = self.run(case, candidates.copy(), **arguments)
        if not isinstance(found, Finding):
            raise MobilityError(f"The tool {self.name} returned {type(found).__name__}. Return a Finding.")
        reader = OutputReader(f"The tool {self.name}", case)
        kept = None if found.candidates is None else np.array(reader.ranking(found.candidates), np.int64)
        support = None if found.support is None else np.asarray(found.support, float)
        if support is not None and (support.shape != candidates.shape or not np.isfinite(support).all()):
            raise MobilityError(
                f"The tool {self.name} must give one finite support for each of its candidates."
            )
        return Finding(reader.evidence(found.evidence), kept, support)

    def step(
        self,
        case: Case,
        candidates: Ints,
        arguments: dict[str, Any],
        *,
        by: Decider,
        reason: str,
        sorts_by_support: bool = False,
    ) -> ToolCalled:
        """Call it, and give the call as an event. A list that is required and was not given is empty."""
        lists = [each.name for each in self.parameters if each.required and each.kind != "value"]
        arguments = {name: [] for name in lists} | arguments
        if by != "user":
            arguments = self.amended(case, arguments)
        found = self(case, candidates, **arguments)
        kept, scores = found.candidates, tuple[float, ...]()
        if sorts_by_support and kept is None and found.support is not None:
            order = best_first(found.support)
            kept, scores = candidates[order], leading_scores(found.support, order)
        return ToolCalled(
            tool=self.name,
            arguments=arguments,
            candidates_before=len(candidates),
            candidates_after=len(candidates if kept is None else kept),
            candidates=None if kept is None else tuple(kept.tolist()),
            evidence=found.evidence,
            by=by,
            reason=reason,
            role=self.role,
            kinds=self.kinds,
            scores=scores,
        )

    def amended(self, case: Case, arguments: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments, with those that the user has set for every call of this tool."""
        amended = work_of(case).amendments.applied(self.name, arguments)
        names = [each.name for each in self.parameters]
        if unknown := sorted(amended.keys() - names):
            raise MobilityError(
                f"{self.name} has no argument {unknown[0]!r}. It has: {', '.join(names) or 'none'}."
            )
        return amended


def leading_scores(scores: Floats, order: Ints) -> tuple[float, ...]:
    """The scores that an event keeps: those of the first places in this order."""
    return tuple(scores[order[:RANKING_LENGTH]].round(4).tolist())


def joined(pieces: Iterable[Sentence], separator: str = ", ") -> Sentence:
    """Like `str.join`, for pieces of evidence."""
    return tuple(part for piece in pieces for part in (separator, *piece))[1:]


def place_bars(
    title: str, places: Ints, values: Ints | Floats, mark: float | None = None, mark_label: str = ""
) -> tuple[Bars, ...]:
    """A chart of the leading places, less any whose value is unknown, or no chart if there are none."""
    leaders = zip(places[:BARS_SHOWN].tolist(), values[:BARS_SHOWN].tolist(), strict=True)
    known = [(place, round(float(value), 3)) for place, value in leaders if not math.isnan(value)]
    if not known:
        return ()
    labels, heights = zip(*known, strict=True)
    return (Bars(title, labels, heights, mark, mark_label),)


def _not_loaded(*_: Any, **__: Any) -> Finding:
    raise MobilityError("This is only the outline of a tool, which cannot be called.")


@overload
def tool(name: Callable[..., Finding]) -> Tool: ...
@overload
def tool(
    name: str = "", *, role: ToolRole = "filter", evidence: Sequence[str] = ()
) -> Callable[[Callable[..., Finding]], Tool]: ...
def tool(name: Any = "", *, role: ToolRole = "filter", evidence: Sequence[str] = ()) -> Any:
    """Make a tool of `function(case, candidates, ...)`, which returns a `Finding`.

    Its docstring is what a model is told. Further parameters are numbers, text, `Literal`s, `Place`,
    `Region` or `Category`, or lists of those.

    Args:
        name: What models and traces call it. The default is the function's name.
        role: For Tool4POI: "retrieve", "filter", "sort", "inspect" or "finish". The rules call tools in that
            order, and never one that inspects.
        evidence: For AgentMob with a ranker: the kinds of the ranker's evidence that this tool stands for.
    """
    if role not in get_args(ToolRole) or not set(evidence) <= EVIDENCE_KINDS.keys():
        raise MobilityError(
            f"A tool's role is one of {', '.join(get_args(ToolRole))}, "
            f"and its evidence is among {', '.join(EVIDENCE_KINDS)}."
        )

    def define(function: Callable[..., Finding]) -> Tool:
        title = name if name and isinstance(name, str) else function.__name__
        given = list(inspect.signature(function).parameters.values())
        if len(given) < 2:
            raise MobilityError(f"The tool {title} must take a case and the candidates first.")
        if any(each.name == "reason" for each in given):
            raise MobilityError(f"The tool {title} cannot take `reason`, which is the model's. Rename it.")
        names = inspect.unwrap(function).__globals__
        parameters = tuple(parameter_of(f"The tool {title}", each, names) for each in given[2:])
        description = " ".join((function.__doc__ or "").split())
        is_users = not is_ours(function.__module__)
        return Tool(
            name=title,
            description=description,
            parameters=parameters,
            run=function,
            role=role,
            evidence=tuple(evidence),
            is_users=is_users,
        )

    return define(name) if callable(name) else define


def parameter_of(owner: str, given: inspect.Parameter, names: dict[str, Any]) -> Parameter:
    """Read a parameter's annotation, in which these `names` may be used."""
    required = given.default is given.empty
    hint = type(given.default) if given.annotation is given.empty and not required else given.annotation
    # Each is resolved alone, since the case's annotation may have been imported only for a type checker.
    holder = type("Holder", (), {"__annotations__": {"hint": hint}})
    hint = get_type_hints(holder, _NAMES | names)["hint"]
    if get_origin(hint) in (Union, UnionType) and len(others := set(get_args(hint)) - {NoneType}) == 1:
        hint = others.pop()
    many = get_origin(hint) in (list, tuple, Sequence)
    item = get_args(hint)[0] if many and get_args(hint) else hint
    if not (item in _KINDS or item in _VALUES or get_origin(item) is Literal):
        raise MobilityError(
            f"{owner} cannot take {given}. Annotate it as a number, text, a Literal, Place, "
            "Region or Category, or as a list of one of those."
        )
    annotation = list[item] if many else item  # type: ignore[valid-type]
    default = None if required else given.default
    kind = _KINDS.get(item, "value")
    return Parameter(given.name, kind, required=required, many=many, annotation=annotation, default=default)
