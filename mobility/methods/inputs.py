"""What a user's code read: its modules, files, environment variables and libraries.

A worker records these as a build tool does. A run or a fit is reused only while all of them are unchanged.
"""

import hashlib
import importlib.util
import inspect
import os
import re
import sys
import threading
import traceback
from collections.abc import Container, ItemsView, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from types import CodeType
from typing import Any, Literal, NamedTuple

from mobility.core import workspace
from mobility.core.plugins import PACKAGE, is_users, library_of
from mobility.history.timed_table import READING_A_TABLE

ABSENT = "absent"
_EVENTS = frozenset(
    ("open", "sqlite3.connect", "os.listdir", "os.scandir", "subprocess.Popen", READING_A_TABLE)
)
_FILES_OF_A_FOLDER = 2000
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/etc/", "/usr/share/", "/usr/lib/", "/System/", "/Library/")
_OUTPUT_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
# Libraries written in C or Rust open files without telling Python, so a name in the source counts as a read.
_QUOTED_DATA_FILE = re.compile(
    r"""["']([^"'\n{}*]*\w\.(?:arrow|bin|csv|db|duckdb|feather|geojson|gguf|gpkg|gz|h5|hdf5|index|json|"""
    r"""onnx|parquet|safetensors|shp|tsv|ubj))["']"""
)
InputKind = Literal["module", "file", "table", "listing", "variable", "library"]


class Input(NamedTuple):
    kind: InputKind
    name: str  # a path as the code gave it, or the name of a variable or of a distribution
    state: str  # a hash of what it held, or a library's version

    def now(self) -> "Input":
        return self._replace(state=_state_of(self.kind, self.name))


Inputs = tuple[Input, ...]


def merged(*groups: Iterable[Input]) -> Inputs:
    return tuple(sorted({each for group in groups for each in group}))


def changed(inputs: Iterable[Input]) -> list[Input]:
    """Those that are no longer as they were read, each as it is now."""
    return [now for each in inputs if (now := each.now()) != each]


def conflicting(one: Iterable[Input], other: Iterable[Input]) -> list[Input]:
    """Those of `other` that `one` read in another state."""
    states = {(each.kind, each.name): each.state for each in one}
    return [each for each in other if states.get((each.kind, each.name), each.state) != each.state]


def outside_files(inputs: Iterable[Input]) -> list[str]:
    """The data files among them. No audit can tell whether these hold the future."""
    return sorted({each.name for each in inputs if each.kind == "file" and each.state != ABSENT})


def digest(value: Any) -> str:
    """A short hash of bytes, or of any value with a stable `repr`."""
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()[:20]


class Recorder:
    """Notes what this process reads from now on. It cannot be switched off, so it is for workers only.

    Args:
        ignored_variables: Those that we set ourselves, which differ from one worker to the next.
    """

    def __init__(self, ignored_variables: Iterable[str]) -> None:
        self._ignored_folders = (*_SYSTEM_FOLDERS, str(workspace.home().absolute() / "fits"))
        self._folder = Path.cwd()
        # Hashing waits until it is asked for, so each file's stamp is kept from when it was first read.
        self._unhashed: list[tuple[InputKind, str, object]] = []
        self._seen: set[tuple[InputKind, str]] = {("variable", name) for name in ignored_variables}
        self._written: set[str] = set()
        self._only_named: dict[str, str] = {}  # the real path of each file that was named, and not yet opened
        self._tables: set[str] = set()  # the real paths of the files that a `TimedTable` holds
        self._next_table = ""  # the one that it is about to open
        self._inputs: set[Input] = set()
        self._this_thread = threading.local()
        sys.addaudithook(self._heard)
        os.environ = _WatchedEnvironment(os.environ, self)  # type: ignore[assignment]  # noqa: B003

    def inputs(self) -> Inputs:
        """All that has been read so far."""
        with self._unheard():
            while self._unhashed:
                self._hash(*self._unhashed.pop())
        outputs = {name for name, path in self._only_named.items() if path in self._written | self._tables}
        return merged(each for each in self._inputs if each.kind != "file" or each.name not in outputs)

    def adopt(self, inputs: Inputs) -> bool:
        """Count what a stored fit read as read here, if it is all unchanged. Returns whether it is."""
        with self._unheard():
            if changed(inputs):
                return False
        self._inputs.update(inputs)
        return True

    def note(self, kind: InputKind, name: str) -> None:
        if (kind, name) not in self._seen:
            self._seen.add((kind, name))
            self._unhashed.append((kind, name, _stamp(name)))

    def note_module_of(self, where: str) -> None:
        """Note the method's own module, which counts by its content even if it is installed."""
        if file := getattr(sys.modules.get(where), "__file__", None):
            self.note("module", file)

    def note_variable(self, name: str, value: str | None) -> None:
        if ("variable", name) not in self._seen:
            self.ignore_variable(name)
            self._inputs.add(Input("variable", name, digest(value)))
            if value and _stamp(value) and Path(value).is_file():
                self._note_unopened(value)

    def ignore_variable(self, name: str) -> None:
        self._seen.add(("variable", name))

    def note_named(self, value: Any) -> None:
        """Note the files or folders that a parameter names."""
        if isinstance(value, list | tuple):
            for each in value:
                self.note_named(each)
        elif isinstance(value, str | os.PathLike) and str(value).strip("./") and _stamp(str(value)):
            self._note_unopened(str(value))

    def note_quoted_files(self, unused: Container[object]) -> None:
        """Note the data files that the user's modules name in quotes, other than these `unused` defaults."""
        for module in [Path(each.name) for each in self.inputs() if each.kind == "module"]:
            with suppress(OSError):
                source = module.read_text("utf-8", "replace").partition("\nif __name__ ==")[0]
                for name in _QUOTED_DATA_FILE.findall(source):
                    if name in unused:
                        continue
                    beside = module.parent / name
                    self._note_unopened(name if _stamp(name) or not _stamp(str(beside)) else str(beside))

    def _note_unopened(self, name: str) -> None:
        if ("file", name) not in self._seen and not name.endswith(".py") and self._is_data(name):
            self._only_named[name] = os.path.realpath(name)
            self.note("file", name)

    def _heard(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and not getattr(self._this_thread, "unheard", False):
            with self._unheard():
                self._look_into(event, arguments)

    @contextmanager
    def _unheard(self) -> Iterator[None]:
        """What the recorder itself opens is none of the user's."""
        self._this_thread.unheard = True
        try:
            yield
        finally:
            self._this_thread.unheard = False

    def _hash(self, kind: InputKind, name: str, stamp: object) -> None:
        if kind == "library":
            self._add_library(name, str(stamp))
        elif kind != "listing" and stamp != _stamp(name):
            self._inputs.add(Input(kind, name, "changed while in use"))
        else:
            self._inputs.add(Input(kind, name, "").now())

    def _look_into(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "subprocess.Popen":
            if _called_by_the_user() and isinstance(arguments[1], list | tuple):
                self.note_named(arguments[1][1:])
            return
        if not isinstance(arguments[0], str | bytes | os.PathLike):
            return  # a file that is already open
        name = os.fsdecode(arguments[0])
        if Path.cwd() != self._folder:
            name = str(Path(name).absolute())
        if event == READING_A_TABLE:
            self._next_table = os.path.realpath(name)
            self._tables.add(self._next_table)
            self.note("table", name)
        elif event.startswith("os."):
            if _called_by_the_user():
                self.note("listing", name)
        elif event == "open" and arguments[2] & _OUTPUT_FLAGS:
            self._written.add(os.path.realpath(name))
        elif self._next_table and os.path.realpath(name) == self._next_table:
            self._next_table = ""
        elif name.endswith((".py", ".pyc")):
            self._note_module(name)
        elif (
            self._is_data(name)
            and os.path.realpath(name) not in self._written
            and not _setting_up_a_library()
        ):
            self._only_named.pop(name, None)
            self.note("file", name)

    def _note_module(self, name: str) -> None:
        with suppress(ValueError):
            name = importlib.util.source_from_cache(name)
        if is_users(name):
            self.note("module", name)
        elif (package := library_of(name)) not in (None, "mobility") and (
            "library",
            package,
        ) not in self._seen:
            self._seen.add(("library", str(package)))
            self._unhashed.append(("library", str(package), name))

    def _add_library(self, package: str, file: str) -> None:
        names = [package] if _state_of("library", package) != ABSENT else _distributions().get(package, [])
        self._inputs.update(Input("library", name, "").now() for name in names)
        if not names:  # it has no version, so its code must stand for it
            self._inputs.add(Input("module", file, "").now())

    def _is_data(self, name: str) -> bool:
        path = str(Path(name).absolute())
        return is_users(path) and not path.startswith(self._ignored_folders) and name not in sys.path


class _WatchedEnvironment(MutableMapping[str, str]):
    """`os.environ`, with a note of each variable that the user's own code looks up."""

    def __init__(self, variables: MutableMapping[str, str], recorder: Recorder) -> None:
        self._variables, self._recorder = variables, recorder

    def __getitem__(self, name: str) -> str:
        if _called_by_the_user():
            self._recorder.note_variable(name, self._variables.get(name))
        return self._variables[name]

    def __setitem__(self, name: str, value: str) -> None:
        self._recorder.ignore_variable(name)  # from here on it holds the code's own value
        self._variables[name] = value

    def __delitem__(self, name: str) -> None:
        del self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)

    def items(self) -> ItemsView[str, str]:
        return self._variables.items()

    def copy(self) -> dict[str, str]:
        return dict(self._variables)

    def __or__(self, other: dict[str, str]) -> dict[str, str]:
        return self.copy() | other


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
            return digest([(each.relative_to(path).as_posix(), _stamp(str(each))) for each in inside])
        return _content_hash(path.absolute(), _stamp(name)) if path.is_file() else ABSENT
    except (OSError, ValueError, metadata.PackageNotFoundError):
        return ABSENT


@lru_cache(256)
def _content_hash(path: Path, stamp: object) -> str:
    """The `stamp` saves reading a large checkpoint again and again."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]


def _stamp(name: str) -> tuple[int, int, int] | None:
    """What changes whenever a file does, and costs nothing to read. None if there is no such file."""
    try:
        found = Path(name).stat()
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()


def _callers() -> Iterator[CodeType]:
    """The functions on the stack, innermost first, from beyond this module."""
    frames = traceback.walk_stack(inspect.currentframe())
    return (frame.f_code for frame, _ in frames if frame.f_code.co_filename != __file__)


def _called_by_the_user() -> bool:
    """Whether the user's code is asking, directly or through Python's own library, and not by an import."""
    for code in _callers():
        file = code.co_filename
        if "importlib" in file or library_of(file) or Path(file).is_relative_to(PACKAGE):
            return False
        if is_users(file):
            return True
    return False


def _setting_up_a_library() -> bool:
    """Whether a library is setting itself up, as when Matplotlib reads its list of fonts."""
    innermost = next((code for code in _callers() if code.co_name == "<module>"), None)
    return innermost is not None and not is_users(innermost.co_filename)
