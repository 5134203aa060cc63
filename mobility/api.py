"""The command line's operations, for notebooks. They are all available at the top of `mobility`."""

import warnings
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from mobility.core import workspace
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.datasets.store import (
    DatasetSummary,
    dataset_listing,
    dataset_stamp,
    load_dataset,
)
from mobility.explain.finder import Finder
from mobility.explain.forks import RunContext
from mobility.explain.prediction import Prediction
from mobility.history import Timeline
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.registry import MethodConfig
from mobility.tracing.events import Failed
from mobility.tracing.trace import Trace

if TYPE_CHECKING:
    from mobility.evaluation.audit import Audit
    from mobility.evaluation.runs.run import Run


def list_datasets() -> list[DatasetSummary]:
    """The datasets that can be opened. Each of the others is a warning."""
    listing = dataset_listing().values()
    for entry in listing:
        if isinstance(entry, MobilityError):
            warnings.warn(str(entry), stacklevel=2)
    return [entry for entry in listing if isinstance(entry, DatasetSummary)]


def predict(
    dataset: str,
    user: str,
    at: str | datetime,
    method: str,
    *,
    model: str | Model | None = None,
    without: Iterable[str] = (),
    settings: Settings = DEFAULT_SETTINGS,
    progress: Progress = silent,
) -> Prediction:
    """Predict where a user is at a time, from what was known before it."""
    config, finder = _recipe(method, model, without, settings), open_finder(dataset)
    target = finder.target(str(user), at)
    trace = Trace(
        tuple(RunContext(config, finder.training_end).run(finder.timeline, [target.query], progress))
    )
    if failed := trace.first(Failed):
        raise MobilityError(failed.reason)
    return Prediction(finder, target, config, trace)


def evaluate(
    dataset: str,
    method: str,
    *,
    model: str | Model | None = None,
    without: Iterable[str] = (),
    settings: Settings = DEFAULT_SETTINGS,
    protocol: str | None = None,
    cases: Path | str | None = None,
    limit: int | None = None,
    frozen: bool = False,
    fresh: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> "Run":
    """Run a method on a protocol's cases, or a file's. The same call again resumes, or returns the run."""
    from mobility.evaluation.runs import runner

    return runner.evaluate(
        open_finder(dataset).timeline,
        _recipe(method, model, without, settings),
        protocol=protocol,
        cases=cases,
        limit=limit,
        frozen=frozen,
        fresh=fresh,
        workers=workers,
        scheduler=scheduler,
        progress=progress,
    )


def audit(
    dataset: str, method: str, *, model: str | Model | None = None, progress: Progress = silent
) -> "Audit":
    """Rerun a sample of cases with the future shuffled, and report any step that changed."""
    from mobility.evaluation.audit import audit as run_audit

    return run_audit(open_finder(dataset).timeline, _recipe(method, model), progress=progress)


def export(
    prediction: Prediction, path: Path | str, *, keep_user_id: bool = False, wide: bool = False
) -> None:
    """Write a prediction as .html, .svg, .pdf, .png or .json."""
    from mobility.figures.exports import export_scene

    export_scene(prediction.scene, Path(path), keep_user_id=keep_user_id, wide=wide)


def open_finder(dataset: str) -> Finder:
    """A dataset, loaded and indexed once for as long as it stays the same."""
    return _finder(workspace.home(), dataset, dataset_stamp(dataset))


@lru_cache(maxsize=4)
def _finder(home: Path, dataset: str, stamp: str) -> Finder:
    return Finder(Timeline(load_dataset(dataset)))


def _recipe(
    method: str, model: str | Model | None, without: Iterable[str] = (), settings: Settings = DEFAULT_SETTINGS
) -> MethodConfig:
    parts = frozenset([without] if isinstance(without, str) else without)
    config = MethodConfig(
        method, parts, settings, Model.from_environment(model) if isinstance(model, str) else model
    )
    config.check()
    return config
