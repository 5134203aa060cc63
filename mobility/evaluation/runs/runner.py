"""Evaluations: choose the cases, answer those that have no answer yet, and store each as it finishes."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TypedDict

from mobility.core.errors import MobilityError, PluginError
from mobility.core.progress import Progress, silent
from mobility.evaluation.outcomes import Answer, case_at
from mobility.evaluation.runs.batches import batched, on_cores
from mobility.evaluation.runs.packing import PackedCase, packed
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import RunFile
from mobility.llm import CostEstimate, Model, estimate
from mobility.llm.batch import Asked, ModelBatch, Standing, in_order
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import Predictor
from mobility.tracing.events import Events
from mobility.tracing.trace import Trace

MODEL_WORKERS = 8
MOST_WORKERS = 256
DRY_RUN_CASES = 24
CASES_AT_ONCE = 48


class RunOptions(TypedDict, total=False):
    """The keywords of `run_plan` that say where the cases run."""

    workers: int | None
    scheduler: str | None


def _model_for(record: Record, model: Model) -> Model:
    """The time is part of a section's name, since a deleted repeat's id is given out again."""
    section = f"{record.id}@{record.created}" if record.fresh else ""
    return replace(model, fresh=record.fresh).with_session(section=section, repeat=record.attempt > 0)


@dataclass(frozen=True)
class Answering:
    """The task of an evaluation."""

    predictor: Predictor

    def __call__(self, rows: list[int]) -> list[PackedCase]:
        timeline, answers = self.predictor.timeline, []
        for some in batched(rows, CASES_AT_ONCE):
            began, queries = time.perf_counter(), [case_at(timeline, row)[0] for row in some]
            histories = self.predictor.histories(queries)
            shared = (time.perf_counter() - began) / len(some)
            for row, query, history in zip(some, queries, histories, strict=True):
                began = time.perf_counter()
                trace = self.predictor.trace(query, history)
                answers.append(Answer(row, trace, shared + time.perf_counter() - began))
        return packed(timeline, answers, self.predictor.context.config.settings)


def _prepared(plan: Plan, config: MethodConfig, rows: list[int], progress: Progress) -> Predictor:
    """Fitted here and now, so that every worker gets the same fit."""
    predictor = Predictor(plan.context(config), plan.timeline, progress)
    predictor.prepare(case_at(plan.timeline, row)[0] for row in rows)
    return predictor


def check_where(workers: int | None, scheduler: str | None, model: Model | None) -> None:
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise MobilityError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    if scheduler and model:
        raise MobilityError(
            "A cluster cannot speed up cases that wait on a model, and would be sent its key. "
            "Leave out the scheduler, and raise the number of workers."
        )


def run_plan(
    plan: Plan,
    config: MethodConfig,
    *,
    fresh: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Run:
    config.check()
    check_where(workers, scheduler, config.model)
    if not config.model:
        return _compute(plan, config, plan.record_of(config, fresh), workers, scheduler, progress)
    rules = replace(config, model=None)
    pair = plan.record_of(rules) if config.method.model == "optional" else None
    record = replace(plan.record_of(config, fresh), rules_run=pair.id if pair else "")
    with config.in_use(), _claimed(plan, record, plan.timeline.dataset.place_ids.tolist(), progress) as file:
        if config.model.prices:
            file.set_prices(config.model.prices)
        model = _model_for(file.header().record, config.model)
        _ask_model(plan, config, model, file, workers or MODEL_WORKERS, progress)
    if pair:
        with suppress(PluginError):  # the paid run stands, and says that its pair is missing
            # Dated just before, so that the run that was asked for is listed as the newest.
            _compute(plan, rules, replace(pair, created=record.created - 0.001), None, None, progress)
    return Run(file)


def _compute(
    plan: Plan,
    config: MethodConfig,
    record: Record,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Run:
    def answers(rows: list[int]) -> Generator[list[PackedCase], None, None]:
        # In order of time, so that whatever a method remembers of one case is in the next one's past.
        times = plan.timeline.last_seen if plan.hide_time else plan.timeline.dataset.time
        rows = sorted(rows, key=times.__getitem__)
        task = Answering(_prepared(plan, config, rows, progress))
        return on_cores(task, rows, workers, scheduler, config.local_modules)

    with config.in_use():
        return fill(plan, record, plan.timeline.dataset.place_ids.tolist(), answers, progress)


def _ask_model(
    plan: Plan, config: MethodConfig, model: Model, file: RunFile, workers: int, progress: Progress
) -> None:
    rows, stored, record = file.rows().tolist(), file.outcomes().set_index("row"), file.header().record
    calls = stored.loc[~stored["transient"], "model_calls"].to_dict()
    settled: dict[int, Standing] = {
        at: "answered" if calls[row] else "unasked" for at, row in enumerate(rows) if row in calls
    }
    # New cases go first, so that a few which always fail cannot use up each try's budget.
    pending = sorted(set(range(len(rows))) - set(settled), key=lambda at: (rows[at] in stored.index, at))
    if not pending:
        return
    batch, done = ModelBatch(model, len(rows), settled), len(settled)

    def keep(ended: list[Asked], status: str) -> None:
        nonlocal done
        answers = [Answer(rows[each.position], Trace(each.events), each.seconds) for each in ended]
        results = [
            result._replace(outcome=result.outcome._replace(transient=True)) if each.provisional else result
            for each, result in zip(ended, packed(plan.timeline, answers, config.settings), strict=True)
        ]
        if results:
            file.add(results)
        done += len(results)
        progress(status or record.description, done, record.size)

    keep([], "")
    predictor = _prepared(plan, replace(config, model=batch.model), [rows[at] for at in pending], progress)
    batch.run(in_order(pending), lambda _, at: predictor(case_at(plan.timeline, rows[at])[0]), workers, keep)


def estimate_cost(plan: Plan, config: MethodConfig, progress: Progress = silent) -> CostEstimate | None:
    """The calls and tokens that the cases still to answer will take, found without calling the model."""
    config.check()
    if not config.model:
        return None
    record, timeline = plan.record_of(config), plan.timeline
    file = RunFile.of(record)
    rows = file.pending() if file.path.exists() else plan.selection.rows
    sample = [case_at(timeline, row)[0] for row in rows[:: len(rows) // DRY_RUN_CASES + 1].tolist()]

    def dry_run(stand_in: Model) -> Iterator[Events]:
        return map(Predictor(plan.context(replace(config, model=stand_in)), timeline, progress), sample)

    with config.in_use():
        return estimate(_model_for(record, config.model), dry_run, len(rows))


@contextmanager
def _claimed(plan: Plan, record: Record, place_ids: list[str], progress: Progress) -> Iterator[RunFile]:
    file = RunFile.of(record)
    with file.claimed(progress):
        if not file.path.exists():
            file.create(record, plan.selection.rows, place_ids)
        yield file
        file.copy_into_columns()


def fill(
    plan: Plan,
    record: Record,
    place_ids: list[str],
    answers: Callable[[list[int]], Generator[list[PackedCase], None, None]],
    progress: Progress,
) -> Run:
    """Store `answers` to the cases that the run still lacks."""
    with _claimed(plan, record, place_ids, progress) as file:
        if rows := file.pending().tolist():
            done = record.size - len(rows)
            progress(record.description, done, record.size)
            with closing(answers(rows)) as batches:
                for results in batches:
                    if results:
                        file.add(results)
                    done += len(results)
                    progress(record.description, done, record.size)
        return Run(file)
