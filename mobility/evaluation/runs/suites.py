"""Runs that belong together: a result's baselines, and its ablations."""

from collections.abc import Sequence
from dataclasses import replace

from mobility.core.progress import Progress
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import Plan, run_plan
from mobility.llm import Model
from mobility.methods.agents.all_tools import RETRIEVAL_TOOLS
from mobility.methods.registry import METHODS, SIMPLE_BASELINES, MethodConfig

GRADED_UNASKED_CASES = 5000


def with_baselines(
    plan: Plan, configs: Sequence[MethodConfig], workers: int | None, progress: Progress
) -> None:
    """Carry out the configs, then whatever is shown beside them. `workers` is for those with a model."""
    for config in (*configs, *map(MethodConfig, SIMPLE_BASELINES)):
        run_plan(plan, config, workers=workers if config.model else None, progress=progress)
    if len(plan.selection.rows) <= GRADED_UNASKED_CASES:
        grade_difficulty(plan, progress)


def baselines_of(run: Run, stored: Sequence[Run]) -> list[Run]:
    """The newest finished run of each simple baseline on this run's cases. `stored` is newest first."""
    alike = [other for other in reversed(stored) if _cases(other) == _cases(run) and other.finished]
    by_method = {other.record.method: other for other in alike}
    return [by_method[name] for name in SIMPLE_BASELINES if name in by_method]


def config_of(record: Record, model: Model | None = None) -> MethodConfig:
    return MethodConfig(record.method, frozenset(record.without), record.settings, model)


def ablated_parts(record: Record) -> list[str]:
    """What the papers leave out, one at a time: Tool4POI's two modules, and AgentMob's tools and stages."""
    removable = METHODS[record.method].removable if record.method in METHODS else ()
    skipped = {*record.without, *(tool.name for tool in RETRIEVAL_TOOLS)}
    return [part for part in removable if part not in skipped]


def ablations(config: MethodConfig, parts: Sequence[str]) -> list[MethodConfig]:
    return [replace(config, without=config.without | {part}) for part in parts]


def ablations_of(run: Run, stored: Sequence[Run]) -> dict[str, Run]:
    """The finished ablations of a run, by the part that each leaves out."""
    record = run.record

    wanted = {
        replace(record, without=tuple(sorted((*record.without, part))), attempt=0).id: part
        for part in ablated_parts(record)
    }
    # Ids are worked out again, since an earlier release's runs were filed under others.
    found = {other.record.id: other for other in stored if other.finished and other.record.without}
    return {part: found[run_id] for run_id, part in wanted.items() if run_id in found}


def _cases(run: Run) -> tuple[str, str, bool]:
    return *run.record.cases, run.record.frozen
