"""What a user's code read: its modules, files, environment variables and libraries.

A run or a fit is reused only while all of them are unchanged. `recorder.py` finds out what they are.
"""

import hashlib
import os
from collections.abc import Iterable
from functools import lru_cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

ABSENT = "absent"
_FILES_OF_A_FOLDER = 2000
InputKind = Literal["module", "file", "table", "listing", "variable", "library"]


class Input(NamedTuple):
    """One thing that was read, and the state that it was in."""

    kind: InputKind
    name: str  # a path as the code gave it, or the name of a variable or of a distribution
    state: str  # a hash of what it held, or a library's version

    @classmethod
    def now(cls, kind: InputKind, name: str) -> "Input":
        """The input of this kind and name, in its present state."""
        return cls(kind, name, _state_of(kind, name))


Inputs = tuple[Input, ...]


def merged(*groups: Iterable[Input]) -> Inputs:
    """The inputs of all these groups, sorted, with each only once."""
    return tuple(sorted({each for group in groups for each in group}))


def changed(inputs: Iterable[Input]) -> list[Input]:
    """The inputs that have changed since they were read, each as it is now."""
    return [now for each in inputs if (now := Input.now(each.kind, each.name)) != each]


def conflicting(one: Iterable[Input], other: Iterable[Input]) -> list[Input]:
    """The inputs that both groups read, but with different contents."""
    states = {(each.kind, each.name): each.state for each in one}
    return [each for each in other if states.get((each.kind, each.name), each.state) != each.state]


def outside_files(inputs: Iterable[Input]) -> list[str]:
    """The data files among them. No audit can tell whether these hold the future."""
    return sorted({each.name for each in inputs if each.kind == "file" and each.state != ABSENT})


def digest(value: Any) -> str:
    """A short hash of bytes, or of any value with a stable `repr`."""
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()[:20]


def _state_of(kind: InputKind, name: str) -> str:
    try:
        if kind == "library":
            return metadata.version(name)
        if kind == "variable":
            return digest(os.environ.get(name))
        path = Path(name)
        if kind == "listing":
            return digest(sorted(each.name for each in path.iterdir()))
        if path.is_dir():
            inside = sorted(islice(path.rglob("*"), _FILES_OF_A_FOLDER))
            return digest([(each.relative_to(path).as_posix(), stamp(each)) for each in inside])
        return _content_hash(path.absolute(), stamp(path)) if path.is_file() else ABSENT
    except (OSError, ValueError, metadata.PackageNotFoundError):
        return ABSENT


@lru_cache(256)
def _content_hash(path: Path, its_stamp: object) -> str:
    """A hash of a file. It is cached by `its_stamp`, so that a large checkpoint is read only once."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def stamp(path: Path | str) -> tuple[int, int, int] | None:
    """A file's size and times, which change whenever it does. None if there is no such file."""
    try:
        found = Path(path).stat()
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
