"""The user's own readers: each is a function from a path to a DataFrame."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pandas as pd

from mobility.core import plugins
from mobility.core.errors import MobilityError
from mobility.core.workers import Worker, WorkerState
from mobility.datasets.options import PathLike
from mobility.datasets.parsing.files import named_paths
from mobility.datasets.parsing.geodata import InputFrame

READER_ENTRY_POINTS = "mobility.readers"
OwnReader = Callable[[Path], pd.DataFrame]


def reader_of(given: str | OwnReader) -> OwnReader:
    """Load the reader that `FILE.py:NAME`, `package.module:NAME` or an installed reader's name stands for."""
    read: object = given
    if isinstance(given, str):
        installed = plugins.announced(READER_ENTRY_POINTS)
        if not (reference := plugins.split_reference(given) or installed.get(given)):
            raise MobilityError(
                f"There is no reader named {given!r}. One of your own is named like mine.py:NAME."
                + (f" Those installed are {', '.join(installed)}." if installed else "")
            )
        read = plugins.load_object(*reference)
    if not callable(read):
        raise MobilityError(f"{_name_of(given)} is no reader. Write a function from a path to a DataFrame.")
    return read


def readers_in(source: str) -> list[str]:
    """The functions of `path` that a file defines, or that `FILE.py:NAME` is. Broken code has none."""
    file = Path((plugins.split_reference(source) or [source])[0])
    return _readers_found(source, file.read_bytes() if file.is_file() else b"")


@lru_cache(16)
def _readers_found(source: str, content: bytes) -> list[str]:
    """Look in a worker, since the file may load a model. `content` is there to key the cache."""
    with suppress(MobilityError), Worker() as worker:
        return list(worker.run(_find_readers, source))
    return []


def _find_readers(state: WorkerState, source: str) -> Iterator[str]:
    if source.endswith(".py"):
        defined = plugins.defined_in(plugins.load_file(source))
        found = {f"{source}:{name}": code for name, code in defined.items()}
    else:
        found = {source: reader_of(source)}
    for name, code in found.items():
        if inspect.isfunction(code) and list(inspect.signature(code).parameters)[:1] == ["path"]:
            yield name


def read_with(reader: str | OwnReader, paths: Sequence[PathLike]) -> list[InputFrame]:
    """Call a user's reader on each path."""
    read, frames = reader_of(reader), []
    for path, name in named_paths(paths).items():
        with plugins.user_code(f"Reading {path.name} with {_name_of(reader)}"):
            rows = read(path)
        if not isinstance(rows, pd.DataFrame):
            raise MobilityError(
                f"{_name_of(reader)} returned {type(rows).__name__} for {path.name}. Return a DataFrame."
            )
        frames.append(InputFrame(rows, f"{name} (as read)"))
    return frames


def _name_of(reader: object) -> str:
    if isinstance(reader, str):
        return Path(reader).name
    return getattr(reader, "__name__", type(reader).__name__)
