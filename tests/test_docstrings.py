"""Every public name, and each public member of what the API returns, says what it is and what it takes."""

import dataclasses
import inspect
import re
import typing

import pytest

from docs.tools.python_page import HANDED_OVER, PUBLIC, is_made_by_users, members, parameters


def arguments(code):
    """Those of a function, with the keywords that `**options` stands for."""
    for parameter in parameters(code):
        name = parameter.name
        if typing.get_origin(parameter.annotation) is typing.Unpack and f"{name}: As for" not in code.__doc__:
            yield from typing.get_args(parameter.annotation)[0].__annotations__
        else:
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
    elif is_made_by_users(code):
        wanted = arguments(code)
    listed = re.findall(
        r"\w+", " ".join(re.findall(r"^ +([\w, ]+):|$", doc, re.M) + re.findall(r"`(\w+)`", doc))
    )
    yield from (f"{name} does not give {each}" for each in wanted if each not in listed)
    for member, value in members(code).items():
        yield from gaps(f"{name}.{member}", value)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    assert not list(gaps(name, PUBLIC[name]))


def test_a_gap_is_found():
    @dataclasses.dataclass
    class Thing:
        """A thing of some size."""

        __module__ = "mobility.things"
        size: int

        def grow(self, by):
            pass

    assert list(gaps("Thing", Thing)) == ["Thing does not give size", "Thing.grow has no docstring"]
