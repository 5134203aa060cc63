"""The user's own code: loading it by name, and reporting its errors as its own."""

import ast
import contextlib
import hashlib
import importlib
import linecache
import site
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from mobility.core.errors import MobilityError, PluginError

_PACKAGE = Path(__file__).parents[1]
_PLUMBING = (contextlib.__file__, importlib.__file__)
_LOADING = threading.RLock()
_PARSING = threading.Lock()  # some releases of Python 3.11 raise SystemError if two threads parse at once


class _Loaded(NamedTuple):
    module: ModuleType
    sources: dict[Path, bytes | None]  # its own, and that of each module beside it which it imported


_loaded: dict[Path, _Loaded] = {}


def split_reference(reference: str) -> tuple[str, str] | None:
    """The file or module, and the name, of `FILE.py:NAME` or `package.module:NAME`."""
    where, _, name = reference.rpartition(":")
    return (where, name) if where and name.isidentifier() else None


def load_object(where: str, name: str) -> Any:
    module = load_file(where) if where.endswith(".py") else _load_module(where)
    if not hasattr(module, name):
        names = ", ".join(defined_in(module)) or "nothing"
        raise MobilityError(f"{where} has nothing named {name!r}. It defines {names}.")
    return getattr(module, name)


def load_file(path: Path | str) -> ModuleType:
    """Run a file as a module. It is run again once it, or a module beside it that it uses, has changed."""
    path = Path(path).expanduser().resolve()
    with _LOADING:
        held = _loaded.get(path)
        if held and all(_content(file) == content for file, content in held.sources.items()):
            return held.module
        if (source := _content(path)) is None:
            raise MobilityError(f"Could not read {path}. Check the path.")
        # Each file gets the modules that lie beside it, as they are now, and never another folder's.
        for name in _modules_beside(path, *_loaded):
            del sys.modules[name]
        module = ModuleType(f"{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        linecache.checkcache()
        with _importing_from(path.parent), user_code(f"Loading {path.name}"):
            exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
            _import_siblings(path, path.parent, set())
        beside = {file: _content(file) for file in _modules_beside(path).values()}
        _loaded[path] = _Loaded(module, {**beside, path: source})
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
    return (module or "").partition(".")[0] == "mobility"


def is_local(module: str | None) -> bool:
    """Whether a module is the user's to edit: a file of theirs or a notebook, and nothing installed."""
    if is_ours(module) or (module or "").partition(".")[0] in sys.stdlib_module_names:
        return False
    found = sys.modules.get(module or "")
    file = getattr(found, "__file__", None) or next(iter(getattr(found, "__path__", ())), None)
    if not file:
        return getattr(found, "__spec__", None) is None or module == "__main__"
    return module == "__main__" or not _is_installed(file)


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
    """The folder comes first for now, and last afterwards, for imports inside functions."""
    # Bytecode is dated to the second, so a quick edit of the same length would go unnoticed.
    was, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.dont_write_bytecode = was
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def syntax_tree(file: Path) -> ast.Module:
    with _PARSING:
        return ast.parse(file.read_bytes())


def _import_siblings(file: Path, folder: Path, done: set[str]) -> None:
    """Those that are imported only inside a function are loaded now too, so that their edits are noticed."""
    for node in ast.walk(syntax_tree(file)):
        names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module or ""] if isinstance(node, ast.ImportFrom) else names:
            base = folder.joinpath(*name.split("."))
            for source in (base.parent / f"{base.name}.py", base / "__init__.py"):
                if name and name not in done and source.is_file() and source != file:
                    done.add(name)
                    with contextlib.suppress(Exception):  # the method reports it, if it gets that far
                        importlib.import_module(name)
                        _import_siblings(source, folder, done)


def _modules_beside(*files: Path) -> dict[str, Path]:
    """The user's imported modules that were found in these files' folders."""
    folders, found = {file.parent for file in files}, {}
    for name, module in list(sys.modules.items()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if isinstance(file, str) and file.endswith(".py") and not is_ours(name) and not _is_installed(file):
            top = name.partition(".")[0]
            if any(Path(file).is_relative_to(d / top) or Path(file) == d / f"{top}.py" for d in folders):
                found[name] = Path(file)
    return found


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


@cache
def _is_installed(file: str) -> bool:
    return file.startswith(_library_folders()) or "site-packages" in file


@cache
def _library_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    return (*(paths[name] for name in ("stdlib", "purelib", "platlib")), site.getusersitepackages())


def _is_machinery(file: str) -> bool:
    return Path(file).is_relative_to(_PACKAGE) or file.startswith("<frozen") or file in _PLUMBING
