"""Recording what a user's code reads, as a build tool does. It listens to Python's audit events."""

import importlib.util
import inspect
import os
import re
import sys
import threading
import traceback
from collections.abc import Container, ItemsView, Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from types import CodeType
from typing import Any

from mobility.core import workspace
from mobility.core.plugins import PACKAGE, is_users, library_of
from mobility.history.timed_table import READING_A_TABLE
from mobility.methods.inputs import ABSENT, Input, InputKind, Inputs, changed, merged, stamp

_EVENTS = frozenset(
    ("open", "sqlite3.connect", "os.listdir", "os.scandir", "subprocess.Popen", READING_A_TABLE)
)
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/etc/", "/usr/share/", "/usr/lib/", "/System/", "/Library/")
_ALREADY_LOADED = ("numpy", "pandas", "pyarrow")  # by us, so the user's import of them opens no file
_OUTPUT_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_EXCL
# Libraries written in C or Rust open files without telling Python, so a name in the source counts as a read.
_QUOTED_DATA_FILE = re.compile(
    r"""["']([^"'\n{}*]*\w\.(?:arrow|bin|csv|db|duckdb|feather|geojson|gguf|gpkg|gz|h5|hdf5|index|json|"""
    r"""onnx|parquet|safetensors|shp|tsv|ubj))["']"""
)


class Recorder:
    """Notes what this process reads from now on. It cannot be switched off, so it is for workers only.

    Args:
        ignored_variables: Those that we set ourselves, which differ from one worker to the next.
    """

    def __init__(self, ignored_variables: Iterable[str]) -> None:
        self._ignored_folders = (*_SYSTEM_FOLDERS, str(workspace.home().absolute() / "fits"))
        self._folder = Path.cwd()
        self._inputs = {Input.now("library", name) for name in _ALREADY_LOADED}
        self._seen: set[tuple[InputKind, str]] = {("variable", name) for name in ignored_variables}
        # The libraries whose versions are yet to be looked up, since that is unsafe during an import.
        self._new_libraries: list[tuple[str, str]] = []
        self._only_named: dict[str, str] = {}  # the real path of each file that was named, and not yet opened
        self._written: set[str] = set()  # real paths
        self._tables: set[str] = set()  # the real paths of the files that a `TimedTable` holds
        self._next_table = ""  # the one that it is about to open
        self._this_thread = threading.local()
        sys.addaudithook(self._on_audit_event)
        os.environ = _WatchedEnvironment(os.environ, self)  # type: ignore[assignment]  # noqa: B003

    def inputs(self) -> Inputs:
        """All that has been read so far. A file that was only named, and then written, was an output."""
        while self._new_libraries:
            self._note_library(*self._new_libraries.pop())
        accounted_for = self._written | self._tables
        outputs = {name for name, path in self._only_named.copy().items() if path in accounted_for}
        return merged(each for each in self._inputs.copy() if each.kind != "file" or each.name not in outputs)

    def adopt(self, inputs: Inputs) -> bool:
        """Count what a stored fit read as read here, if it is all unchanged. Returns whether it is."""
        with self._paused():
            if changed(inputs):
                return False
        self._inputs.update(inputs)
        return True

    def note(self, kind: InputKind, name: str) -> None:
        """Note an input in its present state, unless it has been read before."""
        if (kind, name) not in self._seen:
            self._seen.add((kind, name))
            with self._paused():
                self._inputs.add(Input.now(kind, name))

    def note_module_of(self, where: str) -> None:
        """Note the method's own module, which counts by its content even if it is installed."""
        if file := getattr(sys.modules.get(where), "__file__", None):
            self.note("module", file)

    def note_variable(self, name: str, value: str | None) -> None:
        """Note an environment variable, and the file that its `value` names, if any."""
        if ("variable", name) not in self._seen:
            self.note("variable", name)
            if value and stamp(value) and Path(value).is_file():
                self._note_unopened(value)

    def ignore_variable(self, name: str) -> None:
        self._seen.add(("variable", name))

    def note_named(self, value: Any) -> None:
        """Note the files or folders that a parameter names."""
        if isinstance(value, list | tuple):
            for each in value:
                self.note_named(each)
        elif isinstance(value, str | os.PathLike) and str(value).strip("./") and stamp(str(value)):
            self._note_unopened(str(value))

    def note_quoted_files(self, unused: Container[object]) -> None:
        """Note the data files that the user's modules name in quotes, other than these `unused` defaults."""
        for module in [Path(each.name) for each in self.inputs() if each.kind == "module"]:
            with suppress(OSError):
                source = module.read_text("utf-8", "replace").partition("\nif __name__ ==")[0]
                for name in _QUOTED_DATA_FILE.findall(source):
                    if name not in unused:
                        is_beside = not stamp(name) and stamp(module.parent / name)
                        self._note_unopened(str(module.parent / name) if is_beside else name)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Ignore this thread's events meanwhile, since what the recorder opens is none of the user's."""
        was_paused = getattr(self._this_thread, "paused", False)
        self._this_thread.paused = True
        try:
            yield
        finally:
            self._this_thread.paused = was_paused

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or getattr(self._this_thread, "paused", False):
            return
        with self._paused():
            if event == "subprocess.Popen":
                if _called_by_the_user() and isinstance(arguments[1], list | tuple):
                    self.note_named(arguments[1][1:])
            elif isinstance(arguments[0], str | bytes | os.PathLike):  # and not a file that is already open
                writes = event == "open" and bool(arguments[2] & _OUTPUT_FLAGS)
                self._on_path(event, os.fsdecode(arguments[0]), writes)

    def _on_path(self, event: str, name: str, writes: bool) -> None:
        if Path.cwd() != self._folder:
            name = str(Path(name).absolute())
        if event == "open" and not writes and name.endswith((".py", ".pyc")):
            self._note_module(name)
            return
        real_path = os.path.realpath(name)
        if event == READING_A_TABLE:
            self._next_table = real_path
            self._tables.add(real_path)
            self.note("table", name)
        elif event in ("os.listdir", "os.scandir"):
            if _called_by_the_user():
                self.note("listing", name)
        elif writes:
            self._written.add(real_path)
        elif real_path == self._next_table:
            self._next_table = ""
        elif self._is_data(name) and real_path not in self._written and not _setting_up_a_library():
            self._only_named.pop(name, None)
            self.note("file", name)

    def _note_unopened(self, name: str) -> None:
        if ("file", name) not in self._seen and not name.endswith(".py") and self._is_data(name):
            self._only_named[name] = os.path.realpath(name)
            self.note("file", name)

    def _note_module(self, file: str) -> None:
        with suppress(ValueError):
            file = importlib.util.source_from_cache(file)
        package = library_of(file)
        if is_users(file):
            self.note("module", file)
        elif package and package != "mobility" and ("library", package) not in self._seen:
            self._seen.add(("library", package))
            self._new_libraries.append((package, file))

    def _note_library(self, package: str, file: str) -> None:
        """Note the version of each distribution that provides a package."""
        with self._paused():
            found = [Input.now("library", package)]
            if found[0].state == ABSENT:
                found = [Input.now("library", name) for name in _distributions().get(package, [])]
            self._inputs.update(found or [Input.now("module", file)])  # with no version, its code must do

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
