"""Fitting a method, and keeping the fit so that other workers, pages and commands need not make it again.

A fit goes to the workspace if it can be written without pickle. Any other stays in the memory of the process
that started the work. Either is reused only while all that its code read is unchanged.
"""

import copy
import inspect
import io
import json
import pickle
import shutil
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mobility.core import workspace
from mobility.core.plugins import is_ours, local_modules, pickled_with_code, user_code
from mobility.core.progress import Progress
from mobility.history import History
from mobility.methods.config import MethodConfig
from mobility.methods.inputs import Input, Inputs, Recorder, digest

FORMAT = 2
UNKEPT = "unkept"  # as a config's `fresh`: fit again, and keep nothing
KEPT_IN_MEMORY = 16
_MANIFEST, _ARRAYS = "fit.json", "arrays.npz"
_UNCHANGING = (bool, int, float, str, bytes, frozenset, type(None))


class KeptFit(NamedTuple):
    """A fit that no file can hold. Only the process that it came from ever offers it, and only to workers."""

    state: bytes
    inputs: Inputs
    fresh: str


class FitMemory:
    """The latest of those fits, by key."""

    def __init__(self) -> None:
        self._fits: dict[str, KeptFit] = {}
        self._lock = threading.Lock()

    def find(self, key: str) -> KeptFit | None:
        return self._fits.get(key)

    def keep(self, key: str, fit: KeptFit) -> None:
        with self._lock:
            self._fits.pop(key, None)
            self._fits[key] = fit
            if len(self._fits) > KEPT_IN_MEMORY:
                del self._fits[next(iter(self._fits))]


@dataclass(frozen=True)
class Fitter:
    """Makes, or finds, the fits of one method.

    Attributes:
        recorder: In a worker, what the user's code has read. Without one, no fit of theirs is kept.
        find, keep: Those of the `FitMemory` of the worker's parent.
        finish: Waits for what `fit` returns, in case it is a coroutine.
    """

    config: MethodConfig
    progress: Progress
    finish: Callable[[Any], Any] = lambda returned: returned
    recorder: Recorder | None = None
    find: Callable[[str], KeptFit | None] = lambda key: None
    keep: Callable[[str, KeptFit], None] = lambda key, fit: None

    def fitted(self, learner: Any, training: History) -> Any:
        """The `learner`, which is new and is changed, once it has learnt from `training`."""
        if self.config.fresh == UNKEPT or not (self.recorder or is_ours(type(learner).__module__)):
            self._fit(learner, training, None)
            return learner
        folder = workspace.folder("fits") / self._key(learner, training)
        waiting = f"Waiting for {type(learner).__name__}, which is being fitted elsewhere"
        with workspace.locked(folder.with_suffix(".lock"), lambda: self.progress(waiting, 0, None)):
            if (found := self._found(copy.copy(learner), training, folder)) is not None:
                return found
            unfitted = dict(getattr(learner, "__dict__", {}))
            before = None if _saves_itself(learner) else _state_outside(learner)
            self._fit(learner, training, folder.with_suffix(".checkpoints"))
            if _saves_itself(learner):
                ours = is_ours(type(learner).__module__)  # it reads nothing of the user's, whoever uses it
                self._write(folder, learner.save_fit, {}, () if ours else self._inputs())
            elif before and before == _state_outside(learner) and hasattr(learner, "__dict__"):
                self._keep_attributes(folder, vars(learner), unfitted)
        return learner

    def _fit(self, learner: Any, training: History, checkpoints: Path | None) -> None:
        name, wanted = type(learner).__name__, inspect.signature(learner.fit).parameters
        self.progress(f"Fitting {name}", 0, None)
        offered = {"progress": self.progress, "checkpoints": checkpoints}
        if checkpoints and "checkpoints" in wanted:
            if self.config.fresh:
                shutil.rmtree(checkpoints, ignore_errors=True)
            checkpoints.mkdir(exist_ok=True)
        with user_code(f"Fitting {name}"):
            self.finish(learner.fit(training, **{key: offered[key] for key in offered.keys() & wanted}))
        if checkpoints:
            shutil.rmtree(checkpoints, ignore_errors=True)

    def _key(self, learner: Any, training: History) -> str:
        """The same for one class with the same attributes, so that an agent shares its ranker's fit."""
        config, kind, source = self.config, type(learner), self.config.method.source

        def plain(value: Any) -> Any:
            if isinstance(value, set | frozenset):
                return sorted(value, key=repr)
            if is_dataclass(value) and is_ours(type(value).__module__):
                return asdict(value)  # type: ignore[arg-type]
            return config.name, sorted(config.without)  # these, with the rest of the key, decide the value

        attributes = json.dumps(getattr(learner, "__dict__", plain(learner)), default=plain, skipkeys=True)
        made_from: tuple[Any, ...] = (FORMAT, kind.__qualname__, getattr(learner, "version", ""), attributes)
        if source and not is_ours(kind.__module__):
            made_from += (config.method.version, config.parameters_hash(), config.seed)
        return f"{digest(made_from)}-{training.fingerprint()}"

    def _is_current(self, inputs: Inputs, fresh: str) -> bool:
        if self.config.fresh not in ("", fresh):
            return False
        return self.recorder.adopt(inputs) if self.recorder else True

    def _found(self, learner: Any, training: History, folder: Path) -> Any:
        """The learner with a kept fit in it, or None. A damaged fit is simply made again."""
        with suppress(Exception):
            if (kept := self.find(folder.name)) and self._is_current(kept.inputs, kept.fresh):
                vars(learner).update(_Unpickler(kept.state, training).load())
                return learner
            manifest = json.loads((folder / _MANIFEST).read_bytes())
            if not self._is_current(tuple(Input(*each) for each in manifest["inputs"]), manifest["fresh"]):
                return None
            if _saves_itself(learner):
                learner.load_fit(folder)
                return learner
            with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
                # `[()]` gives a NumPy scalar back as one, and leaves an array as it is.
                vars(learner).update(manifest["attributes"], **{name: arrays[name][()] for name in arrays})
            return learner
        return None

    def _keep_attributes(self, folder: Path, fitted: Mapping[str, Any], unfitted: Mapping[str, Any]) -> None:
        # What the constructor set is left out where `fit` cannot have changed it. It may be a key.
        learnt = {
            name: value
            for name, value in fitted.items()
            if not (name in unfitted and unfitted[name] is value and isinstance(value, _UNCHANGING))
        }
        arrays = {name: value for name, value in learnt.items() if _is_an_array(value)}
        numbers = {name: value for name, value in learnt.items() if type(value) in (bool, int, float)}
        if len(arrays) + len(numbers) == len(learnt):
            self._write(folder, lambda draft: np.savez(draft / _ARRAYS, **arrays), numbers, self._inputs())
            return
        with suppress(Exception):  # whatever an object that cannot be pickled raises
            self.keep(folder.name, KeptFit(_pickled(learnt), self._inputs(), self.config.fresh))

    def _write(
        self, folder: Path, save: Callable[[Path], None], attributes: dict[str, Any], inputs: Inputs
    ) -> None:
        """The manifest is written last, so a fit that was cut short is never read."""
        shutil.rmtree(folder, ignore_errors=True)
        with user_code("Saving the fit"), suppress(OSError):  # with no room for it, the run can still go on
            folder.mkdir()
            save(folder)
            manifest = {"inputs": inputs, "fresh": self.config.fresh, "attributes": attributes}
            (folder / _MANIFEST).write_text(json.dumps(manifest))

    def _inputs(self) -> Inputs:
        return self.recorder.inputs() if self.recorder else ()


def _saves_itself(learner: Any) -> bool:
    """Whether it has `save_fit` and `load_fit`. Those of a parent class may miss what a new `fit` learns."""
    for kind in type(learner).__mro__:  # its own class, and then each parent
        if "save_fit" in vars(kind):
            return hasattr(learner, "load_fit")
        if "fit" in vars(kind):
            return False
    return False


def _state_outside(learner: Any) -> str | None:
    """A hash of the user's globals and class attributes, or None if they cannot all be read.

    A fit that changes them is not all on the object, so another worker must make it again.
    """
    modules = [
        {name: value for name, value in vars(module).items() if not name.startswith("__")}
        for module in local_modules()
    ]
    with suppress(Exception):  # whatever an object that cannot be pickled raises
        return digest(pickled_with_code((type(learner), modules)))
    return None


def _is_an_array(value: Any) -> bool:
    return (type(value) is np.ndarray or isinstance(value, np.number)) and not value.dtype.hasobject


def _pickled(state: dict[str, Any]) -> bytes:
    """A `History` is written as its time alone, since it leads to the whole dataset."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> tuple[int, int] | None:
            return (value.time, value.horizon) if isinstance(value, History) else None

    Pickler(content := io.BytesIO()).dump(state)
    return content.getvalue()


class _Unpickler(pickle.Unpickler):
    def __init__(self, content: bytes, training: History) -> None:
        super().__init__(io.BytesIO(content))
        self._training = training

    def persistent_load(self, times: tuple[int, int]) -> History:
        return self._training.rewound(*times)
