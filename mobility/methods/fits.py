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
from mobility.methods.inputs import Input, Inputs, digest
from mobility.methods.recorder import Recorder

FORMAT = 2
UNKEPT = "unkept"  # as a config's `fresh`: fit again, and keep nothing
KEPT_IN_MEMORY = 16
_MANIFEST, _ARRAYS = "fit.json", "arrays.npz"
_UNCHANGING = (bool, int, float, str, bytes, frozenset, type(None))


class KeptFit(NamedTuple):
    """A fit that no file can hold, as a pickle. It passes only between a process and its own workers."""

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


class WorkerFits(NamedTuple):
    """What a worker needs in order to keep the fits of a user's code, and to find them again."""

    recorder: Recorder
    find: Callable[[str], KeptFit | None]  # these two reach the `FitMemory` of the worker's parent
    keep: Callable[[str, KeptFit], None]


@dataclass(frozen=True)
class Fitter:
    """Makes, or finds, the fits of one method.

    Attributes:
        finish: Waits for what `fit` returns, in case it is a coroutine.
        worker: Without it, nothing records what a user's code reads, so no fit of theirs is kept.
    """

    config: MethodConfig
    progress: Progress
    finish: Callable[[Any], Any] = lambda returned: returned
    worker: WorkerFits | None = None

    def fitted(self, learner: Any, training: History) -> Any:
        """Fit a new `learner` to `training`, or load a kept fit into a copy of it. Returns the fitted one."""
        ours = is_ours(type(learner).__module__)
        if self.config.fresh == UNKEPT or not (self.worker or ours):
            self._fit(learner, training, checkpoints=None)
            return learner
        folder = workspace.folder("fits") / self._key(learner, training)
        waiting = f"Waiting for {type(learner).__name__}, which is being fitted elsewhere"
        with workspace.locked(folder.with_suffix(".lock"), lambda: self.progress(waiting, 0, None)):
            # A fit that is missing or damaged is simply made again, whatever loading it raises.
            with suppress(Exception):
                if self._load(loaded := copy.copy(learner), training, folder):
                    return loaded
            checkpoints = folder.with_suffix(".checkpoints")
            if _saves_itself(learner):
                self._fit(learner, training, checkpoints)
                # One of ours reads nothing of the user's, even behind their agent.
                self._write(folder, learner.save_fit, {}, () if ours else self._inputs())
                return learner
            unfitted, before = dict(getattr(learner, "__dict__", {})), _state_outside(learner)
            self._fit(learner, training, checkpoints)
            if before and before == _state_outside(learner) and hasattr(learner, "__dict__"):
                self._keep_attributes(folder, vars(learner), unfitted)
        return learner

    def _fit(self, learner: Any, training: History, checkpoints: Path | None) -> None:
        """Call `fit`, with `progress` and `checkpoints` if it takes them."""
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
        """A fit's name. It comes from the learner, so that an agent shares its ranker's fit."""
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
        """Whether a kept fit can be used: its inputs are unchanged, and no fresh start has come since."""
        if self.config.fresh not in ("", fresh):
            return False
        return self.worker.recorder.adopt(inputs) if self.worker else True

    def _load(self, learner: Any, training: History, folder: Path) -> bool:
        """Put a kept fit in the `learner`, from memory or its `folder`. Returns whether there was one."""
        kept = self.worker.find(folder.name) if self.worker else None
        if kept and self._is_current(kept.inputs, kept.fresh):
            vars(learner).update(_Unpickler(kept.state, training).load())
            return True
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if not self._is_current(tuple(Input(*each) for each in manifest["inputs"]), manifest["fresh"]):
            return False
        if _saves_itself(learner):
            learner.load_fit(folder)
            return True
        with np.load(folder / _ARRAYS, allow_pickle=False) as arrays:
            # `[()]` gives a NumPy scalar back as one, and leaves an array as it is.
            vars(learner).update(manifest["attributes"], **{name: arrays[name][()] for name in arrays})
        return True

    def _keep_attributes(self, folder: Path, fitted: Mapping[str, Any], unfitted: Mapping[str, Any]) -> None:
        """Keep what `fit` put on the object: in the workspace if it is all numbers, or else in memory."""
        # What the constructor set may be an API key, so it is left out where `fit` cannot have changed it.
        learnt = {
            name: value
            for name, value in fitted.items()
            if not (name in unfitted and unfitted[name] is value and isinstance(value, _UNCHANGING))
        }
        arrays = {name: value for name, value in learnt.items() if _is_an_array(value)}
        numbers = {name: value for name, value in learnt.items() if type(value) in (bool, int, float)}
        if len(arrays) + len(numbers) == len(learnt):
            self._write(folder, lambda draft: np.savez(draft / _ARRAYS, **arrays), numbers, self._inputs())
        elif self.worker:
            with suppress(Exception):  # whatever an object that cannot be pickled raises
                self.worker.keep(folder.name, KeptFit(_pickled(learnt), self._inputs(), self.config.fresh))

    def _write(
        self, folder: Path, save: Callable[[Path], None], attributes: dict[str, Any], inputs: Inputs
    ) -> None:
        """Save a fit. Its manifest is written last, so one that was cut short is never read."""
        shutil.rmtree(folder, ignore_errors=True)
        with user_code("Saving the fit"), suppress(OSError):  # with no room for it, the run can still go on
            folder.mkdir()
            save(folder)
            manifest = {"inputs": inputs, "fresh": self.config.fresh, "attributes": attributes}
            (folder / _MANIFEST).write_text(json.dumps(manifest))

    def _inputs(self) -> Inputs:
        return self.worker.recorder.inputs() if self.worker else ()


def _saves_itself(learner: Any) -> bool:
    """Whether it has `save_fit` and `load_fit`. Those of a parent class may miss what a new `fit` learns."""
    class_then_parents = inspect.getmro(type(learner))
    for kind in class_then_parents:
        defined_here = vars(kind)  # and not inherited
        if "save_fit" in defined_here:
            return hasattr(learner, "load_fit")
        if "fit" in defined_here:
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
    """Pickle a fit. A `History` in it is written as its time alone, since it leads to the whole dataset."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> tuple[int, int] | None:
            return (value.time, value.horizon) if isinstance(value, History) else None

    Pickler(content := io.BytesIO()).dump(state)
    return content.getvalue()


class _Unpickler(pickle.Unpickler):
    """Reads what `_pickled` wrote, and makes each `History` again from the `training` one."""

    def __init__(self, content: bytes, training: History) -> None:
        super().__init__(io.BytesIO(content))
        self._training = training

    def persistent_load(self, times: tuple[int, int]) -> History:
        return self._training.rewound(*times)
