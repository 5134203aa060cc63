"""What must be kept beside an experiment's tables to run it again. It holds no time, path or credential."""

import platform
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
    datasets = {}
    for cell in design.cells:
        data = cell.plan.timeline.dataset
        datasets[cell.dataset] = DatasetRecord(
            data.info.name, data.fingerprint, data.info.synthetic, data.info.credit
        )
    stored = {run: asdict(open_run(run).record) for cell in cells for run in cell.runs}
    runs = {run: {name: record[name] for name in _DECISIVE} for run, record in stored.items()}
    given = _shareable(design.experiment.model_dump(exclude_unset=True))
    versions = {"mobility-lab": __version__, "python": platform.python_version()}
    versions |= {name: found for name in _LIBRARIES if (found := _version(name))}
    return ExperimentRecord(
        FORMAT, title, tuple(design.experiment.metrics), datasets, cells, given, runs, versions
    )


def _shareable(value: Any, key: str = "") -> Any:
    if key in ("parameters", "sweep"):
        return written_parameters(value)
    if isinstance(value, dict):
        return {
            "from" if name == "predictions" else name: _shareable(each, name) for name, each in value.items()
        }
    if isinstance(value, list):
        return list(map(_shareable, value))
    if key == "endpoint":
        return public_address(value)
    return (
        value
        if isinstance(value, str | int | float | None)
        else getattr(value, "__name__", type(value).__name__)
    )


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None
