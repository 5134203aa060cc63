"""Running an experiment's cells, under one budget, and going on past any that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from mobility.core.errors import CancelledError, MobilityError
from mobility.core.progress import Progress
from mobility.evaluation.audit import audit_own_cases
from mobility.evaluation.experiments.design import Cell, Design
from mobility.evaluation.experiments.record import CellRecord
from mobility.evaluation.runs.imported import evaluate_predictions
from mobility.evaluation.runs.record import AuditResult
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import estimate_cost, run_plan
from mobility.llm import BudgetSpentError, CostEstimate
from mobility.methods.config import MethodConfig

_SPENT = "The experiment's budget ran out. Run it again to go on."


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
