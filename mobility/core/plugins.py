"""The user's own code: loading it by name, copying it to another process, and reporting its errors."""

import contextlib
import importlib
import io
import linecache
import marshal
import os
import sys
import sysconfig
import threading
import traceback
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import machinery
from itertools import pairwise
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, ClassVar

from mobility.core.errors import MobilityError, PluginError

PACKAGE = Path(__file__).parents[1]
_PYTHONS_OWN = ("<frozen", sysconfig.get_path("stdlib") + os.sep)
_PLUMBING = (contextlib.__file__, importlib.__file__)
_LOADING = threading.RLock()  # the import system, and cloudpickle's settings, belong to the whole process


def split_reference(reference: str) -> tuple[str, str] | None:
    """The file or module, and the name, of `FILE.py:NAME` or `package.module:NAME`."""
    where, _, name = reference.rpartition(":")
    return (where, name) if where and name.isidentifier() else None


def load_object(where: str, name: str) -> Any:
    """What a file or a module calls `name`."""
    module = load_file(where) if where.endswith(".py") else _load_module(where)
    if not hasattr(module, name):
        names = ", ".join(defined_in(module)) or "nothing"
        raise MobilityError(f"{where} has nothing named {name!r}. It defines {names}.")
    return getattr(module, name)


def load_file(path: Path | str) -> ModuleType:
    """Run a file as a module, in this process. It can import the modules that lie beside it."""
    path = Path(path).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError:
        raise MobilityError(f"Could not read {path}. Check the path.") from None
    with _LOADING:
        for module in local_modules():  # so that an edit to one of them counts
            if _lies_beside(module, path):
                del sys.modules[module.__name__]
        name = f"{path.stem}_plugin" if path.stem in sys.modules else path.stem
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = str(path)
        linecache.checkcache()
        with _importing_from(path.parent), user_code(f"Loading {path.name}"):
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    return module


def defined_in(module: ModuleType) -> dict[str, Any]:
    """A module's `__all__`, or else its public names, less the modules, functions and classes it imported."""

    def imported(value: Any) -> bool:
        named = hasattr(value, "__qualname__") and getattr(value, "__module__", None) != module.__name__
        return named or isinstance(value, ModuleType)

    own = [name for name, value in vars(module).items() if not name.startswith("_") and not imported(value)]
    return {name: getattr(module, name) for name in getattr(module, "__all__", own)}


def announced(group: str) -> dict[str, tuple[str, str]]:
    """The module and name of each entry point that installed packages have in a group. None is loaded."""
    from importlib.metadata import entry_points

    return {each.name: (each.module, each.attr) for each in entry_points(group=group) if each.attr}


def is_ours(module: str | None) -> bool:
    """Whether the module of this name is part of this package."""
    return (module or "").partition(".")[0] == "mobility"


@cache
def is_users(file: str) -> bool:
    """Whether a file is the user's own, and not Python's, a library's or ours."""
    return not (file.startswith(_PYTHONS_OWN) or library_of(file) or Path(file).is_relative_to(PACKAGE))


@cache
def library_of(file: str) -> str | None:
    """The top-level name of the installed package that a file belongs to, if it does."""
    for inner, folder in pairwise([Path(file), *Path(file).parents]):
        if _holds_libraries(folder):
            return inner.name.partition(".")[0]
    return None


def local_modules() -> list[ModuleType]:
    """The user's own modules that this process has imported, other than its main script."""
    found = []
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_source = isinstance(file, str) and file.endswith(".py")
        if is_source and name != "__main__" and module.__name__ == name and is_users(file):
            found.append(module)
    return found


def pickled_with_code(value: Any) -> bytes:
    """A pickle that holds the user's code and the globals that it uses, as they stand now."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        # Left to itself it drops each function's file name, which the user's traceback needs, and only names
        # a cached function, which another process could not look up.
        dispatch_table: ClassVar = ChainMap(
            {CodeType: _whole_code, type(is_users): _cached_function}, cloudpickle.Pickler.dispatch_table
        )

    with _LOADING:
        already = cloudpickle.list_registry_pickle_by_value()
        modules = [each for each in local_modules() if each.__name__ not in already]
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            Pickler(content := io.BytesIO()).dump(value)
            return content.getvalue()
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def user_code(doing: str) -> Iterator[None]:
    """Report what the block raises with the traceback of the user's code, and none of our frames above it."""
    try:
        yield
    except MobilityError:
        raise
    except (Exception, SystemExit) as error:
        report = traceback.TracebackException.from_exception(error)
        theirs = (at for at, frame in enumerate(report.stack) if not _is_machinery(frame.filename))
        del report.stack[: next(theirs, len(report.stack))]
        message = f"{doing} raised {type(error).__name__}.\n{''.join(report.format()).rstrip()}"
        raise PluginError(message) from error


def import_from_source() -> None:
    """From now on, compile the user's own modules whenever they are imported. Libraries keep their bytecode.

    Bytecode is dated to the second, so it would hide a quick edit of the same length.
    """
    if _find_users_modules not in sys.path_hooks:
        sys.path_hooks.insert(0, _find_users_modules)
        sys.path_importer_cache.clear()


class _SourceLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def _find_users_modules(folder: str) -> machinery.FileFinder:
    if not Path(folder).is_dir() or not is_users(str(Path(folder, "module.py").absolute())):
        raise ImportError(f"{folder} is left to Python's own finders.")
    return machinery.FileFinder(
        folder,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


def _load_module(name: str) -> ModuleType:
    with _LOADING, _importing_from(Path.cwd()), user_code(f"Importing {name}"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    raise MobilityError(f"There is no module {name!r}. Install it, or name a file, as in mine.py:NAME.")


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Put a folder first on the import path meanwhile, and last afterwards, for imports inside functions."""
    import_from_source()
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def _lies_beside(module: ModuleType, file: Path) -> bool:
    """Whether the file's folder has a module or a package of this one's name."""
    top = file.parent / module.__name__.partition(".")[0]
    return top.is_dir() or top.with_suffix(".py").is_file()


def _whole_code(code: CodeType) -> tuple[Any, ...]:
    # Later versions of the format depend on how often each object happens to be referred to.
    return marshal.loads, (marshal.dumps(code, 2),)


def _cached_function(function: Any) -> Any:
    """How to pickle a function under `functools.cache`: by name, unless it is the user's."""
    if not is_users(function.__wrapped__.__code__.co_filename):
        return function.__reduce__()
    return _cached_again, (function.__wrapped__, function.cache_parameters())


def _cached_again(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


@cache
def _holds_libraries(folder: Path) -> bool:
    installed_into = str(folder) in sys.path and any(folder.glob("*.dist-info"))
    return installed_into or folder.name in ("site-packages", "dist-packages")


def _is_machinery(file: str) -> bool:
    """Whether a frame of a traceback is only part of how we call the user's code."""
    ours = Path(file).is_relative_to(PACKAGE)
    return ours or file.startswith("<frozen") or file in _PLUMBING or Path(file).parent.name == "asyncio"
