"""What must be kept beside an experiment's tables to run it again. It holds no time, path or credential."""

import platform
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from mobility import __version__
from mobility.evaluation.experiments.design import Design
from mobility.evaluation.experiments.record import FORMAT, CellRecord, DatasetRecord, ExperimentRecord
from mobility.evaluation.runs.catalogue import open_run
from mobility.llm.addresses import public_address
from mobility.methods.config import written_parameters
from mobility.methods.predictor import Conditions

_LIBRARIES = ("numpy", "pandas", "scipy", "openai", "torch", "scikit-learn")
# The fields of a run's record that decide its answers.
_OF_THE_METHOD = ("method", "code", "revision", "parameters", "settings", "without", "seed")
_OF_THE_MODEL = ("model", "provenance", "descriptions", "attempt")
_OF_THE_CASES = ("fingerprint", "protocol", "split", "case_set", "size", "training_end")
_DECISIVE = (*_OF_THE_METHOD, *_OF_THE_MODEL, *_OF_THE_CASES, *Conditions().conditions)


def experiment_record(design: Design, title: str, cells: tuple[CellRecord, ...]) -> ExperimentRecord:
    """All that is needed to run the experiment again. It holds no time, path or credential."""
    datasets = {}
    for cell in design.cells:
        data, info = cell.plan.timeline.dataset, cell.plan.timeline.dataset.info
        datasets[cell.dataset] = DatasetRecord(info.name, data.fingerprint, info.synthetic, info.credit)
    stored = {run: asdict(open_run(run).record) for cell in cells for run in cell.runs}
    versions = {"mobility-lab": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return ExperimentRecord(
        version=FORMAT,
        title=title,
        metrics=tuple(design.experiment.metrics),
        datasets=datasets,
        cells=cells,
        experiment=_shareable(design.experiment.model_dump(exclude_unset=True)),
        runs={run: {name: record[name] for name in _DECISIVE} for run, record in stored.items()},
        versions=versions,
    )


def _shareable(value: Any, key: str = "") -> Any:
    """The file's keys as JSON values, with any secret hidden and any object replaced by its name."""
    if key in ("parameters", "sweep"):
        return written_parameters(value)
    if isinstance(value, dict):
        return {
            "from" if name == "predictions" else name: _shareable(each, name) for name, each in value.items()
        }
    if isinstance(value, list):
        return [_shareable(each) for each in value]
    if key == "endpoint":
        return public_address(value)
    if isinstance(value, str | int | float | None):
        return value
    return getattr(value, "__name__", type(value).__name__)
