"""Every public name, and each public member of what the API returns, says what it is and what it takes."""

import dataclasses
import inspect
import re
import typing
from functools import cached_property

import pytest

import mobility
from mobility.datasets.importing import Import
from mobility.datasets.store import DatasetSummary
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.audit import Audit
from mobility.evaluation.runs.run import Run
from mobility.explain.dataset import OpenDataset
from mobility.explain.prediction import Prediction
from mobility.history import History, Places, Visits
from mobility.llm import CostEstimate

# Users are handed these and never make them, so what their constructors take is not public.
HANDED_OVER = (Audit, Comparison, CostEstimate, DatasetSummary, Import, OpenDataset, Prediction, Run)
HANDED_OVER += (mobility.Case, History, Places, Visits)


def arguments(code):
    """Those of a function, with the keywords that `**options` stands for."""
    for name, parameter in inspect.signature(code).parameters.items():
        if typing.get_origin(parameter.annotation) is typing.Unpack and f"{name}: As for" not in code.__doc__:
            yield from typing.get_args(parameter.annotation)[0].__annotations__
        elif name not in ("self", "cls", "type"):  # an event's `type` is its tag
            yield name


def gaps(name, code):
    doc = (
        getattr(code, "__dict__", {}).get("__doc__")
        if isinstance(code, type | typing.NewType)
        else code.__doc__
    )
    if not doc or doc.startswith(f"{name}("):  # a dataclass makes up its own
        yield f"{name} has no docstring"
        return
    wanted = []
    if inspect.isfunction(code):
        wanted = arguments(code)
    elif code in HANDED_OVER:
        fields = dataclasses.fields(code) if dataclasses.is_dataclass(code) else ()
        wanted = getattr(code, "_fields", [field.name for field in fields])
    elif inspect.isclass(code) and "__init__" in vars(code):
        wanted = arguments(code.__init__)
    listed = re.findall(
        r"\w+", " ".join(re.findall(r"^ +([\w, ]+):|$", doc, re.M) + re.findall(r"`(\w+)`", doc))
    )
    yield from (f"{name} does not give {each}" for each in wanted if each not in listed)
    for member, value in vars(code).items() if inspect.isclass(code) else ():
        value = getattr(value, "__func__", value)
        if member[0] != "_" and (inspect.isfunction(value) or isinstance(value, property | cached_property)):
            yield from gaps(f"{name}.{member}", value)


@pytest.mark.parametrize("name", mobility.__all__)
def test_a_public_name_is_documented(name):
    assert not list(gaps(name, getattr(mobility, name)))


@pytest.mark.parametrize("kind", HANDED_OVER)
def test_what_users_are_handed_is_documented(kind):
    assert not list(gaps(kind.__name__, kind))


def test_a_gap_is_found():
    @dataclasses.dataclass
    class Thing:
        """A thing of some size."""

        size: int

        def grow(self, by):
            pass

    assert list(gaps("Thing", Thing)) == ["Thing does not give size", "Thing.grow has no docstring"]
