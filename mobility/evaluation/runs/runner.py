"""Evaluations: choose the cases, answer those that have no answer yet, and store each as it finishes."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mobility import __version__
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.datasets.model import Dataset
from mobility.evaluation.listed import LineProblem, Listing, read_cases
from mobility.evaluation.outcomes import Answer, Result, case_at, judge
from mobility.evaluation.protocols import Selection, sampled, select
from mobility.evaluation.runs.batches import Batch, on_cores
from mobility.evaluation.runs.record import Record, code_hash
from mobility.evaluation.runs.run import Run, open_timeline
from mobility.evaluation.runs.store import RunFile
from mobility.history import Timeline
from mobility.llm import CostEstimate, Model, estimate
from mobility.llm.batch import Asked, ModelBatch
from mobility.llm.streak import Standing
from mobility.methods.registry import METHODS, MethodConfig, Predictor
from mobility.tracing.events import Events
from mobility.tracing.trace import Trace

MODEL_WORKERS = 8
MOST_WORKERS = 256
DRY_RUN_CASES = 24


@dataclass(frozen=True)
class Plan:
    """The cases of an evaluation, which any number of methods can then be run on."""

    timeline: Timeline
    selection: Selection
    frozen: bool = False
    problems: tuple[LineProblem, ...] = ()
    source: Record | None = None  # the stored run that they were taken from

    @classmethod
    def of(
        cls,
        dataset: str | Timeline,
        protocol: str | None = None,
        cases: Path | str | None = None,
        limit: int | None = None,
        frozen: bool = False,
    ) -> "Plan":
        if protocol and cases:
            raise MobilityError("A protocol and a cases file both choose the cases. Give only one.")
        timeline = open_timeline(dataset) if isinstance(dataset, str) else dataset
        listing = read_cases(timeline, Path(cases)) if cases else Listing(select(timeline, protocol), (), {})
        return cls(timeline, sampled(timeline, listing.selection, limit), frozen, listing.problems)

    @classmethod
    def like(cls, run: Run, timeline: Timeline) -> "Plan":
        """The same cases as a stored run."""
        run.require_data(timeline)
        return cls(timeline, run.selection, run.record.frozen, run.record.problems, run.record)

    def record(self, method: str) -> Record:
        dataset, chosen = self.timeline.dataset, self.selection
        return Record(
            dataset=dataset.info.name,
            fingerprint=dataset.fingerprint,
            timezone=dataset.info.timezone,
            protocol=chosen.protocol,
            case_set=chosen.key,
            size=len(chosen.rows),
            training_end=chosen.training_end,
            filters=chosen.filters,
            notes=chosen.notes,
            problems=self.problems,
            method=method,
            version=__version__,
            code=code_hash(),
            created=time.time(),
            frozen=self.frozen,
        )

    def record_of(self, config: MethodConfig, fresh: bool = False) -> Record:
        """This config's original run on these cases, or with `fresh` the unfinished repeat or the next.

        It may not exist yet. On the cases of a stored repeat, that repeat's own config means the repeat.
        """
        fresh = fresh or bool(config.model and config.model.fresh)
        record = replace(
            self.record(config.method),
            without=tuple(sorted(config.without)),
            settings=config.settings,
            model=config.model.name if config.model else None,
            provenance=config.model.provenance() if config.model else None,
        )
        if not fresh:
            again = replace(record, attempt=self.source.attempt if self.source else 0)
            return _as_stored(again if self.source and again.id == self.source.id else record)
        record = replace(record, fresh=True)
        while (file := RunFile.of(record)).path.exists():
            if (run := Run(file)).record.fresh and not run.finished:
                break
            record = replace(record, attempt=record.attempt + 1)
        return _as_stored(record)


def _as_stored(record: Record) -> Record:
    """A fresh run stays so when it is resumed."""
    if not (file := RunFile.of(record)).path.exists():
        return replace(record, fresh=record.fresh or record.attempt > 0)
    stored = file.header().record
    return replace(record, fresh=stored.fresh, created=stored.created)


def _model_for(record: Record, model: Model) -> Model:
    """The time is part of a section's name, since a deleted repeat's id is given out again."""
    section = f"{record.id}@{record.created}" if record.fresh else ""
    return replace(model, fresh=record.fresh, section=section, repeat=record.attempt > 0)


@dataclass(frozen=True)
class Answering:
    """The task of an evaluation."""

    dataset: Dataset
    config: MethodConfig
    training_end: int
    frozen: bool
    last_row: int

    def prepare(self, progress: Progress, timeline: Timeline | None = None) -> Batch[Result]:
        data = timeline or Timeline(self.dataset)
        events_of = self.predictor(progress, data)

        def answer(row: int) -> Answer:
            began = time.perf_counter()
            return Answer(row, Trace(tuple(events_of(row))), time.perf_counter() - began)

        return lambda rows: judge(data, [answer(row) for row in rows])

    def predictor(self, progress: Progress, data: Timeline) -> Callable[[int], Events]:
        """From a case's row to its events."""
        training, frozen_at = data.before(self.training_end), self.training_end if self.frozen else None

        def events_of(predictor: Predictor, row: int) -> Events:
            query = case_at(data, row)[0]
            return predictor(query, data.before(query.time, frozen_at))

        predictor = Predictor(self.config, training, progress)
        if METHODS[self.config.method].model != "required":
            # Fitting and indexing happen on a first case. Do that once, unpaid, and outside any case's time.
            unpaid = replace(self.config, model=None)
            first = Predictor(unpaid, training, progress) if self.config.model else predictor
            list(events_of(first, self.last_row))
        return partial(events_of, predictor)


def evaluate(
    dataset: str | Timeline,
    config: MethodConfig,
    *,
    protocol: str | None = None,
    cases: Path | str | None = None,
    limit: int | None = None,
    frozen: bool = False,
    fresh: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Run:
    """Run a method on a protocol's cases, or a file's. The same call again resumes, or returns the run."""
    plan = Plan.of(dataset, protocol, cases, limit, frozen)
    return run_plan(plan, config, fresh=fresh, workers=workers, scheduler=scheduler, progress=progress)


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
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise MobilityError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    if scheduler and config.model:
        raise MobilityError(
            "A cluster cannot speed up cases that wait on a model, and would be sent its key. "
            "Leave out --scheduler, and raise --workers."
        )
    record = plan.record_of(config, fresh)
    place_ids = plan.timeline.dataset.place_ids.tolist()
    if config.model:
        with _claimed(plan, record, place_ids, progress) as file:
            model = _model_for(file.header().record, config.model)
            _ask_model(plan, config, model, file, workers or MODEL_WORKERS, progress)
            return Run(file)

    def answers(rows: list[int]) -> Generator[list[Result], None, None]:
        task = Answering(plan.timeline.dataset, config, record.training_end, plan.frozen, rows[-1])
        return on_cores(task, task.prepare(progress, plan.timeline), rows, workers, scheduler)

    return fill(plan, record, place_ids, answers, progress)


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
            for each, result in zip(ended, judge(plan.timeline, answers), strict=True)
        ]
        if results:
            file.add(results)
        done += len(results)
        progress(status or record.description, done, record.size)

    keep([], "")
    config = replace(config, model=batch.model)
    task = Answering(plan.timeline.dataset, config, record.training_end, plan.frozen, rows[max(pending)])
    events_of = task.predictor(progress, plan.timeline)
    batch.run(pending, lambda position: events_of(rows[position]), workers, keep)


def estimate_cost(plan: Plan, config: MethodConfig, progress: Progress = silent) -> CostEstimate | None:
    """The calls and tokens that the cases still to answer will take, found without calling the model."""
    config.check()
    if not config.model:
        return None
    record, timeline = plan.record_of(config), plan.timeline
    file, end = RunFile.of(record), record.training_end
    rows = file.pending() if file.path.exists() else plan.selection.rows
    sample = [case_at(timeline, row)[0] for row in rows[:: len(rows) // DRY_RUN_CASES + 1].tolist()]

    def dry_run(stand_in: Model) -> Iterator[Events]:
        predictor = Predictor(replace(config, model=stand_in), timeline.before(end), progress)
        return (predictor(q, timeline.before(q.time, end if plan.frozen else None)) for q in sample)

    return estimate(_model_for(record, config.model), dry_run, len(rows))


@contextmanager
def _claimed(plan: Plan, record: Record, place_ids: list[str], progress: Progress) -> Iterator[RunFile]:
    file = RunFile.of(record)
    with file.claimed(progress):
        if not file.path.exists():
            file.create(record, plan.selection.rows, place_ids)
        yield file


def fill(
    plan: Plan,
    record: Record,
    place_ids: list[str],
    answers: Callable[[list[int]], Generator[list[Result], None, None]],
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
