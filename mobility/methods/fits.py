"""Fitting: once for a method and its training visits, however many processes, pages and commands ask."""

import inspect
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mobility.core import workspace
from mobility.core.plugins import user_code
from mobility.core.progress import Progress
from mobility.history import History
from mobility.methods import fit_format
from mobility.methods.fit_format import UnstorableError
from mobility.methods.identity import fingerprint, has_changed_itself, in_use
from mobility.methods.interface import copied

Fit = Callable[[Any, History, Progress], Any]
KEPT_IN_MEMORY = 16

_memory: OrderedDict[Path, Any] = OrderedDict()
_lock = threading.Lock()


def fit_afresh(learner: Any, training: History, progress: Progress) -> Any:
    fitted, name = copied(learner), type(learner).__name__
    progress(f"Fitting {name}", 0, None)
    asked = {"progress": progress} if "progress" in inspect.signature(fitted.fit).parameters else {}
    with in_use(learner), user_code(f"Fitting {name}"):
        fitted.fit(training, **asked)
    return fitted


def fit_once(learner: Any, training: History, progress: Progress) -> Any:
    """A fitted copy. The key covers the learner's code and parameters, and the visits that it learns from."""
    path = workspace.folder("fits") / f"{fingerprint(learner)}-{training.fingerprint()}.npz"
    waiting = f"Waiting for {type(learner).__name__}, which is being fitted elsewhere"
    with workspace.locked(path.with_suffix(".lock"), lambda: progress(waiting, 0, None)):
        fitted = _memory.get(path)
        if fitted is None:
            fitted = _read(path, learner, training)
        if fitted is None:
            fitted = fit_afresh(learner, training, progress)
            _write(path, learner, fitted, training)
        with _lock:
            _memory[path] = fitted
            _memory.move_to_end(path)
            if len(_memory) > KEPT_IN_MEMORY:
                _memory.popitem(last=False)
    return copied(fitted)


def _read(path: Path, learner: Any, training: History) -> Any:
    with suppress(OSError, UnstorableError):
        return _restored(learner, path.read_bytes(), training)
    return None


def _restored(learner: Any, content: bytes, training: History) -> Any:
    fitted = copied(learner)
    vars(fitted).update(fit_format.loads(content, type(learner).__module__, training))
    return fitted


def _write(path: Path, learner: Any, fitted: Any, training: History) -> None:
    """Only a fit that reads back the same is stored. Any other lasts as long as this process."""
    if has_changed_itself(learner) or not hasattr(fitted, "__dict__"):
        return
    given = {name: fingerprint(value) for name, value in vars(learner).items()}
    state = {name: fingerprint(value) for name, value in vars(fitted).items()}
    learnt = {name: value for name, value in vars(fitted).items() if given.get(name) != state[name]}
    with suppress(UnstorableError):
        content = fit_format.dumps(learnt, type(learner).__module__)
        restored = _restored(learner, content, training)
        if {name: fingerprint(value) for name, value in vars(restored).items()} == state:
            workspace.write_whole(path, content)
