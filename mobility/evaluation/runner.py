"""Evaluations: choose the cases, answer those that have no answer yet, and store each as it finishes."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from mobility import __version__
from mobility.datasets.model import Dataset
from mobility.errors import MobilityError
from mobility.evaluation.batches import Batch, on_cores, on_threads
from mobility.evaluation.listed import Listing, SetAside, read_cases
from mobility.evaluation.outcomes import Answer, Result, case_at, judge
from mobility.evaluation.protocols import Selection, sampled, select
from mobility.evaluation.record import Record, code_hash
from mobility.evaluation.runs import Run, open_timeline
from mobility.evaluation.store import RunFile
from mobility.events import Events
from mobility.history import Timeline
from mobility.llm import Estimate, Model, estimate
from mobility.methods import METHODS, Predictor, Recipe
from mobility.progress import Progress, silent
from mobility.trace import Trace

MODEL_WORKERS = 8
MOST_WORKERS = 256
REHEARSED_CASES = 24


@dataclass(frozen=True)
class Plan:
    """The cases of an evaluation, which any number of methods can then be run on."""

    timeline: Timeline
    selection: Selection
    frozen: bool = False
    problems: tuple[SetAside, ...] = ()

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
        return cls(timeline, run.selection, run.record.frozen, run.record.problems)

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

    def record_of(self, recipe: Recipe, fresh: bool = False) -> Record:
        """The latest run of this recipe on these cases, or with `fresh` the next. It may not exist yet."""
        fresh = fresh or bool(recipe.model and recipe.model.fresh)
        record = replace(
            self.record(recipe.method),
            without=tuple(sorted(recipe.without)),
            settings=recipe.settings,
            model=recipe.model.name if recipe.model else None,
            provenance=recipe.model.provenance() if recipe.model else None,
        )
        while RunFile.of(later := replace(record, attempt=record.attempt + 1)).path.exists():
            record = later
        if not (file := RunFile.of(record)).path.exists():
            return replace(record, fresh=fresh)
        latest = Run(file)
        resumable = latest.record.fresh and not latest.finished
        if fresh and not resumable:
            return replace(later, fresh=True)
        return replace(record, fresh=latest.record.fresh)


@dataclass(frozen=True)
class Answering:
    """The task of an evaluation."""

    dataset: Dataset
    recipe: Recipe
    training_end: int
    frozen: bool
    last_row: int

    def prepare(self, progress: Progress, timeline: Timeline | None = None) -> Batch[Result]:
        data = timeline or Timeline(self.dataset)
        training, frozen_at = data.before(self.training_end), self.training_end if self.frozen else None

        def answer(predictor: Predictor, row: int) -> Answer:
            query, began = case_at(data, row)[0], time.perf_counter()
            trace = Trace(tuple(predictor(query, data.before(query.time, frozen_at))))
            return Answer(row, trace, time.perf_counter() - began)

        predictor = Predictor(self.recipe, training, progress)
        if METHODS[self.recipe.method].model != "required":
            # Fitting and indexing happen on a first case. Do that once, unpaid, and outside any case's time.
            unpaid = replace(self.recipe, model=None)
            answer(Predictor(unpaid, training, progress) if self.recipe.model else predictor, self.last_row)
        return lambda rows: judge(data, [answer(predictor, row) for row in rows])


def evaluate(
    dataset: str | Timeline,
    recipe: Recipe,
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
    return carry_out(plan, recipe, fresh=fresh, workers=workers, scheduler=scheduler, progress=progress)


def carry_out(
    plan: Plan,
    recipe: Recipe,
    *,
    fresh: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Run:
    recipe.check()
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise MobilityError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    if scheduler and recipe.model:
        raise MobilityError(
            "A cluster cannot speed up cases that wait on a model, and would be sent its key. "
            "Leave out --scheduler, and raise --workers."
        )
    record = plan.record_of(recipe, fresh)
    if recipe.model and record.fresh and not recipe.model.fresh:  # a fresh run stays so when it is resumed
        recipe = replace(recipe, model=replace(recipe.model, fresh=True))

    def answers(rows: list[int]) -> Generator[list[Result], None, None]:
        task = Answering(plan.timeline.dataset, recipe, record.training_end, plan.frozen, rows[-1])
        run = task.prepare(progress, plan.timeline)
        if recipe.model:
            return on_threads(run, rows, workers or MODEL_WORKERS)
        return on_cores(task, run, rows, workers, scheduler)

    return fill(plan, record, plan.timeline.dataset.place_ids.tolist(), answers, progress)


def estimate_cost(plan: Plan, recipe: Recipe, progress: Progress = silent) -> Estimate | None:
    """The calls and tokens that the cases still to answer will take, found without calling the model."""
    recipe.check()
    if not recipe.model:
        return None
    record, timeline = plan.record_of(recipe), plan.timeline
    file, end = RunFile.of(record), record.training_end
    rows = file.pending() if file.path.exists() else plan.selection.rows
    sample = [case_at(timeline, row)[0] for row in rows[:: len(rows) // REHEARSED_CASES + 1].tolist()]

    def rehearse(stand_in: Model) -> Iterator[Events]:
        predictor = Predictor(replace(recipe, model=stand_in), timeline.before(end), progress)
        return (predictor(q, timeline.before(q.time, end if plan.frozen else None)) for q in sample)

    return estimate(replace(recipe.model, fresh=record.fresh), rehearse, len(rows))


def fill(
    plan: Plan,
    record: Record,
    place_ids: list[str],
    answers: Callable[[list[int]], Generator[list[Result], None, None]],
    progress: Progress,
) -> Run:
    """Store `answers` to the cases that the run still lacks."""
    file = RunFile.of(record)
    with file.claimed(progress):
        if not file.path.exists():
            file.create(record, plan.selection.rows, place_ids)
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
