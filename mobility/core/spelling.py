"""An option in a message is named as the caller would write it: a keyword, a flag, or a page's control."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, object], str]  # given an option's name in the API, and a value or None
_FLAGS = {"columns": "column", "parameters": "set"}


def as_keyword(name: str, value: object) -> str:
    return f"{name}=" if value is None else f"{name}={value!r}"


def as_flag(name: str, value: object) -> str:
    flag = "--" + _FLAGS.get(name, name).replace("_", "-")
    if isinstance(value, Mapping):
        return " ".join(f"{flag} {key}={_quoted(each)}" for key, each in value.items())
    return flag if value is None or value is True else f"{flag} {_quoted(value)}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


def option(name: str, value: object = None) -> str:
    """`option("grid")` reads `grid=` in Python, and as its flag on the command line."""
    return _spelling.get()(name, value)


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Messages that this thread makes inside the block name options in this way."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def shell_command(*words: str, **options: object) -> str:
    """A whole command, which any caller can paste into a terminal."""
    return " ".join(["mobility", *map(shlex.quote, words), *(as_flag(*each) for each in options.items())])


def _quoted(value: object) -> str:
    return f'"{value}"' if " " in str(value) else str(value)
