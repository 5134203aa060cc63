"""Running an experiment's cells under one budget, going on past any that fails, and recording what ran."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from mobility import __version__
from mobility.core.errors import CancelledError, MobilityError
from mobility.core.progress import Progress
from mobility.evaluation.audit import audit_own_cases
from mobility.evaluation.experiments.design import Cell, Design
from mobility.evaluation.experiments.results import FORMAT, CellRecord, DatasetRecord, ExperimentRecord
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.imported import evaluate_predictions
from mobility.evaluation.runs.record import AuditResult
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import estimate_cost, run_plan
from mobility.llm import BudgetSpentError, CostEstimate
from mobility.llm.addresses import public_address
from mobility.methods.config import MethodConfig, written_parameters
from mobility.methods.predictor import Conditions

_SPENT = "The experiment's budget ran out. Run it again to go on."
_LIBRARIES = ("numpy", "pandas", "scipy", "openai", "torch", "scikit-learn")
# The fields of a run's record that decide its answers.
_OF_THE_METHOD = ("method", "code", "revision", "parameters", "settings", "without", "seed")
_OF_THE_MODEL = ("model", "provenance", "descriptions", "attempt")
_OF_THE_CASES = ("fingerprint", "protocol", "split", "case_set", "size", "training_end")
_DECISIVE = (*_OF_THE_METHOD, *_OF_THE_MODEL, *_OF_THE_CASES, *Conditions().conditions)


@dataclass
class _Budget:
    """What is left to spend. Runs take turns, so each is allowed all that the earlier ones have left."""

    tokens: int | None
    money: float | None

    @contextmanager
    def allowing(self, config: MethodConfig) -> Iterator[MethodConfig]:
        if not config.model:
            yield config
            return
        model = replace(config.model, budget=self.tokens, money_budget=self.money)
        tokens_before, cost_before = model.meter.spent, model.meter.cost
        try:
            yield replace(config, model=model)
        finally:  # the least budget still lets a finished or a cached run through
            self.tokens = self.tokens and max(self.tokens - (model.meter.spent - tokens_before), 1)
            self.money = self.money and max(self.money - (model.meter.cost - cost_before), 1e-12)


def cost_of(design: Design, progress: Progress) -> CostEstimate | None:
    """The cost of every case that is still to be asked. None if no cell has a model."""
    parts = []
    for cell in design.cells:
        for config in cell.repeats:
            if config.model and (part := estimate_cost(cell.plan, config, progress)):
                parts.append(part)
    return CostEstimate.total(parts) if parts else None


def run_cells(design: Design, progress: Progress) -> Iterator[CellRecord]:
    """Run and audit each cell in turn. One that fails is recorded with its error."""

    def report(where: str, label: str, done: int, total: int | None) -> None:
        progress(f"{where}: {label}", done, total)

    budget = _Budget(design.experiment.budget, design.experiment.money_budget)
    for number, cell in enumerate(design.cells, 1):
        its_progress = partial(report, f"{number} of {len(design.cells)}, {cell.dataset}")
        try:
            runs = list(_runs(cell, budget, its_progress))
        except CancelledError:
            raise
        except MobilityError as error:
            why = _SPENT if isinstance(error, BudgetSpentError) else str(error)
            yield CellRecord(cell.dataset, cell.row, error=why)
            continue
        audit = _audit(cell, runs[0], budget, its_progress) if design.experiment.audit else "not audited"
        yield CellRecord(cell.dataset, cell.row, tuple(run.id for run in runs), audit)


def _runs(cell: Cell, budget: _Budget, progress: Progress) -> Iterator[Run]:
    if isinstance(cell.source, Run):
        yield cell.source
    elif cell.source:
        yield evaluate_predictions(cell.plan.timeline, cell.source, progress, **cell.options)
    for config in cell.repeats:
        with budget.allowing(config) as allowed:
            run = run_plan(cell.plan, allowed, progress=progress, **cell.options)
        yield run


def _audit(cell: Cell, run: Run, budget: _Budget, progress: Progress) -> AuditResult:
    """Audit a cell's first run, unless that has been done. A file or a stored run has no code to audit."""
    if cell.repeats and run.record.audit == "not audited":
        try:
            with budget.allowing(cell.repeats[0]) as allowed:
                audit_own_cases(cell.plan, allowed, progress)
        except CancelledError:
            raise
        except MobilityError:
            return "not audited"
    return run.file.header().record.audit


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
