"""A tool is a typed function. Its description and its parameters come from that one definition."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import NewType, get_args

from mobility.core.arrays import Floats, Ints
from mobility.tracing.events import Evidence

Category = NewType("Category", str)
Region = NewType("Region", str)
Place = NewType("Place", int)


@dataclass(frozen=True)
class Finding:
    evidence: Evidence
    candidates: Ints | None = None  # a retrieval tool's new candidates, in order
    support: Floats | None = None  # what an evidence tool adds to each candidate's composite score


@dataclass(frozen=True)
class Parameter:
    """A list of categories, regions or places."""

    name: str
    kind: str  # "category", "region" or "place"
    required: bool


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: tuple[Parameter, ...]
    run: Callable[..., Finding]  # (case, candidates, **arguments)


def tool(name: str) -> Callable[[Callable[..., Finding]], Tool]:
    def define(function: Callable[..., Finding]) -> Tool:
        _case, _candidates, *arguments = inspect.signature(function).parameters.values()
        parameters = tuple(
            Parameter(each.name, get_args(each.annotation)[0].__name__.lower(), each.default is each.empty)
            for each in arguments
        )
        return Tool(name, " ".join((function.__doc__ or "").split()), parameters, function)

    return define
