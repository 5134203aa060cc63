"""Finding the methods in a user's file or module. A worker runs this, so it imports as little as it can."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mobility.core import plugins
from mobility.core.workers import WorkerState
from mobility.methods.inputs import Recorder
from mobility.methods.interface import Method, NamedSource, describe, looks_like_a_method


def describe_users(name: str, code: Any) -> Method:
    """A user's method, which its docstring sums up."""
    documented = not plugins.is_ours(getattr(code, "__module__", "")) and not isinstance(code, partial)
    summary = inspect.cleandoc(code.__doc__ or "").partition("\n")[0] if documented else ""
    return describe(name, code, "user", f"Yours: {summary}" if summary else "A method of your own.")


def describe_source(
    state: WorkerState, where: str, name: str | None, our_variables: Iterable[str]
) -> Iterator[Method]:
    """Load a file or a module, and describe the method of this `name`, or with None every one in the file."""
    recorder = Recorder(our_variables)
    if name:
        found = {name: plugins.load_object(where, name)}
    else:
        defined = plugins.defined_in(plugins.load_file(where))
        found = {each: code for each, code in defined.items() if looks_like_a_method(code)}
    methods = {each: describe_users(f"{Path(where).name}:{each}", code) for each, code in found.items()}
    recorder.note_module_of(where)
    for each, method in methods.items():
        yield replace(method, code=None, source=NamedSource(where, each), inputs=recorder.inputs())


def copy_source(state: WorkerState, source: NamedSource) -> Iterator[bytes]:
    """Load a method, and pickle it together with its code."""
    code = source.load()
    with plugins.user_code(f"Copying {source.name} for the cluster"):
        yield plugins.pickled_with_code(code)
