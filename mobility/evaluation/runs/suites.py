"""Runs that belong together: a result's baselines, its ablations, and those that resume with it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import run_plan
from mobility.llm import Model
from mobility.llm.addresses import public_address
from mobility.methods.config import MethodConfig
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure
from mobility.methods.registry import IMPORTED, SIMPLE_BASELINES, stored_method

GRADED_UNASKED_CASES = 5000  # with more, the difficulty strata wait for a click
# What a record holds in place of a key or an object.
_UNWRITTEN = re.compile(r'^\[hidden\]$|^<\w+>$|"<\w+>"')


def with_baselines(
    plan: Plan, configs: Sequence[MethodConfig], workers: int | None, progress: Progress
) -> None:
    """Run the methods, then whatever is shown beside them. `workers` is for those with a model."""
    for config in (*configs, *map(configure, SIMPLE_BASELINES)):
        run_plan(plan, config, workers=workers if config.model else None, progress=progress)
    if len(plan.selection.rows) <= GRADED_UNASKED_CASES:
        grade_difficulty(plan, progress)


def resumed_together(run: Run, stored: Sequence[Run]) -> list[Run]:
    """The unfinished runs that Resume continues, `run` first: those on its task that need no other model."""

    def is_stopped(each: Run) -> bool:
        return bool(each.to_retry or not each.finished) and each.record.method != IMPORTED

    if not is_stopped(run):
        return []
    runs = [run]
    for other in reversed(stored):
        is_original = other.record.attempt == 0  # a repeat resumes only by its own id
        if other.id != run.id and other.record.task == run.record.task and is_stopped(other) and is_original:
            runs.append(other)
    # The user is asked for one model, so only the runs with the first that is needed can go on.
    first = next((_model_choices(each.record) for each in runs if each.record.model), None)
    return [each for each in runs if not each.record.model or _model_choices(each.record) == first]


def baselines_of(run: Run, stored: Sequence[Run]) -> list[Run]:
    """The newest finished run of each simple baseline on this run's task. `stored` is newest first."""
    alike = [other for other in reversed(stored) if other.record.task == run.record.task and other.finished]
    by_method = {other.record.method: other for other in alike}
    return [by_method[name] for name in SIMPLE_BASELINES if name in by_method]


def accompanying(stored: Sequence[Run]) -> set[str]:
    """The ids of the unnamed runs that stand beside another: its simple baselines, and its rules' run."""
    main = [run for run in stored if run.record.method not in SIMPLE_BASELINES]
    beside = {each.id for run in main for each in baselines_of(run, stored)}
    beside |= {run.record.rules_run for run in main}
    return {run.id for run in stored if run.id in beside and not run.name and run.finished}


def config_of(record: Record, method: Method | None = None, model: Model | None = None) -> MethodConfig:
    """The method and options of a stored run. It can be run only if the method is ours, or is given."""
    return MethodConfig(
        method or stored_method(record.method),
        without=frozenset(record.without),
        settings=record.settings,
        model=model,
        parameters=record.parameters,
        seed=record.seed,
    )


def config_again(record: Record, method: Method, model: Model | None) -> MethodConfig:
    """The method and options of a stored run, ready to run. `model` must be the run's, if it had one."""
    was = _model_choices(record)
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
    config = configure(
        method, without=record.without, settings=record.settings, model=model, parameters=typed
    )
    if record.model and not (config.model and was.items() <= config.model.provenance().items()):
        seed = "no seed" if was.get("seed") is None else f"seed {was['seed']}"
        raise MobilityError(
            f"To go on, choose this run's model: {record.model} at {was.get('endpoint')}, with the prompts "
            f"{was.get('variant')!r}, mode {was.get('mode')}, a context of {was.get('context')} tokens, "
            f"temperature {was.get('temperature', 'unset')} and {seed}."
        )
    return replace(config, seed=record.seed)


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
            parts = tuple(sorted({*run.record.without, *more}))
            if replace(run.record, without=parts).is_same_request(record):
                found[more.pop()] = other
    return found


def _model_choices(record: Record) -> dict[str, object]:
    """What the user chose about a run's model. That leaves out the prompts, which are the method's."""
    return {
        name: public_address(str(value)) if name == "endpoint" else value  # format 1 kept the whole path
        for name, value in (record.provenance or {}).items()
        if not name.startswith("prompt")
    }
