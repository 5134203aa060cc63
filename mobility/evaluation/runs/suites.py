"""Runs that belong together: a result's baselines, and its ablations."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import IMPORTED, Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import run_plan
from mobility.evaluation.runs.store import RunFile
from mobility.llm import Model
from mobility.llm.addresses import public_address
from mobility.methods.config import MethodConfig
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure
from mobility.methods.registry import SIMPLE_BASELINES, stored_method

GRADED_UNASKED_CASES = 5000
_UNWRITTEN = re.compile(r'^\[hidden\]$|^<\w+>$|"<\w+>"')


def with_baselines(
    plan: Plan, configs: Sequence[MethodConfig], workers: int | None, progress: Progress
) -> None:
    """Run the methods, then whatever is shown beside them. `workers` is for those with a model."""
    for config in (*configs, *map(configure, SIMPLE_BASELINES)):
        run_plan(plan, config, workers=workers if config.model else None, progress=progress)
    if len(plan.selection.rows) <= GRADED_UNASKED_CASES:
        grade_difficulty(plan, progress)


def reserve(plan: Plan, config: MethodConfig) -> str:
    """Store a run before its turn comes, so that it can be resumed if those before it stop. Gives its id."""
    config.check()
    record = plan.record_of(config)
    if not (file := RunFile.of(record)).path.exists():
        with file.claimed(silent):
            if not file.path.exists():
                file.create(record, plan.selection.rows, plan.timeline.dataset.place_ids.tolist())
    return record.id


def stopped_with(run: Run, stored: Sequence[Run]) -> list[Run]:
    """If it has cases to go, the run, and the others on its cases that have too and need no other model."""

    def is_stopped(each: Run) -> bool:
        return bool(each.to_retry or not each.finished) and each.record.method != IMPORTED

    alike = [o for o in reversed(stored) if o.id != run.id and _cases(o) == _cases(run) and is_stopped(o)]
    # A repeat resumes only by its own id.
    runs = [run, *(other for other in alike if other.record.attempt == 0)]
    model = next((_model(each) for each in runs if each.record.model), None)
    return (
        [each for each in runs if not each.record.model or _model(each) == model] if is_stopped(run) else []
    )


def baselines_of(run: Run, stored: Sequence[Run]) -> list[Run]:
    """The newest finished run of each simple baseline on this run's cases. `stored` is newest first."""
    alike = [other for other in reversed(stored) if _cases(other) == _cases(run) and other.finished]
    by_method = {other.record.method: other for other in alike}
    return [by_method[name] for name in SIMPLE_BASELINES if name in by_method]


def config_of(record: Record, method: Method | None = None, model: Model | None = None) -> MethodConfig:
    """What a run was made with. Unless its method is ours or is given, that only describes it."""
    method = method or stored_method(record.method)
    return MethodConfig(method, frozenset(record.without), record.settings, model, record.parameters)


def config_again(record: Record, method: Method, model: Model | None) -> MethodConfig:
    """What a run was made with, ready to run. `model` must be the run's, if it had one."""
    was = _model_of(record.provenance or {})
    # What was stored as JSON is read as if typed, which gives a tuple back as a tuple.
    typed = {
        name: value if isinstance(value, str) else Typed(json.dumps(value))
        for name, value in record.parameters.items()
    }
    if lost := [name for name, value in typed.items() if _UNWRITTEN.search(value)]:
        raise MobilityError(
            f"A run does not store a key or an object, such as this one's parameter {lost[0]!r}. "
            "To go on, start it again in the way that it was started."
        )
    model = replace(model, fresh=False) if model and record.model else None
    config = configure(method, record.without, record.settings, model, typed)
    if record.model and not (config.model and was.items() <= config.model.provenance().items()):
        raise MobilityError(
            f"To go on, choose this run's model: {record.model} at {was.get('endpoint')}, with the prompts "
            f"{was.get('variant')!r}, mode {was.get('mode')}, a context of {was.get('context')} tokens, "
            f"temperature {was.get('temperature', 'unset')} and seed {was.get('seed')}."
        )
    return config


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


def _model(run: Run) -> dict[str, object]:
    return _model_of(run.record.provenance or {})


def _model_of(provenance: Mapping[str, object]) -> dict[str, object]:
    """What the user chooses. The prompts' text is the method's, and an edit to it only makes a new run."""
    return {
        name: public_address(str(value)) if name == "endpoint" else value  # format 1 kept the whole path
        for name, value in provenance.items()
        if not name.startswith("prompt")
    }


def _cases(run: Run) -> tuple[str, str, bool, bool]:
    return *run.record.cases, run.record.frozen, run.record.hide_time
