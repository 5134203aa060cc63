"""Runs that belong together: a result's baselines, and its ablations."""

from collections.abc import Sequence
from dataclasses import replace

from mobility.core.progress import Progress
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import run_plan
from mobility.llm import Model
from mobility.methods.config import MethodConfig
from mobility.methods.interface import Method
from mobility.methods.options import configure
from mobility.methods.registry import SIMPLE_BASELINES, stored_method

GRADED_UNASKED_CASES = 5000


def with_baselines(
    plan: Plan, configs: Sequence[MethodConfig], workers: int | None, progress: Progress
) -> None:
    """Run the methods, then whatever is shown beside them. `workers` is for those with a model."""
    for config in (*configs, *map(configure, SIMPLE_BASELINES)):
        run_plan(plan, config, workers=workers if config.model else None, progress=progress)
    if len(plan.selection.rows) <= GRADED_UNASKED_CASES:
        grade_difficulty(plan, progress)


def baselines_of(run: Run, stored: Sequence[Run]) -> list[Run]:
    """The newest finished run of each simple baseline on this run's cases. `stored` is newest first."""
    alike = [other for other in reversed(stored) if _cases(other) == _cases(run) and other.finished]
    by_method = {other.record.method: other for other in alike}
    return [by_method[name] for name in SIMPLE_BASELINES if name in by_method]


def config_of(record: Record, method: Method | None = None, model: Model | None = None) -> MethodConfig:
    """What a run was made with. Unless its method is ours or is given, that only describes it."""
    method = method or stored_method(record.method)
    return MethodConfig(method, frozenset(record.without), record.settings, model, record.parameters)


def ablated_parts(record: Record, method: Method) -> list[str]:
    return [part for part in method.ablations if part not in record.without]


def ablations(config: MethodConfig, parts: Sequence[str]) -> list[MethodConfig]:
    return [replace(config, without=config.without | {part}) for part in parts]


def ablations_of(run: Run, stored: Sequence[Run]) -> dict[str, Run]:
    """The finished runs that differ from this one only in one more part left out, by that part."""
    found = {}
    for other in reversed(stored):
        record = other.record
        if other.finished and len(more := set(record.without) - set(run.record.without)) == 1:
            # Ids are worked out again, since an earlier release filed its runs under others.
            parts = tuple(sorted({*run.record.without, *more}))
            if replace(run.record, without=parts, attempt=0).id == record.id:
                found[more.pop()] = other
    return found


def _cases(run: Run) -> tuple[str, str, bool, bool]:
    return *run.record.cases, run.record.frozen, run.record.hide_time
