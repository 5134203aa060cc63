"""Running a user's method in a worker process: the parent's side, and then the worker's.

A worker is started afresh for each piece of work and each fit, and never goes back in time. So whatever the
user's code remembers, in a global or anywhere else, is the past of the case that it is asked.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mobility.core.errors import MobilityError
from mobility.core.plugins import import_from_source, pickled_with_code
from mobility.core.progress import Progress
from mobility.core.workers import Worker, WorkerState
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.history.timed_table import TimedTable
from mobility.llm import Model
from mobility.methods.fits import FitMemory, WorkerFits
from mobility.methods.inputs import Inputs, conflicting, merged
from mobility.methods.predictor import Predictor, RunContext, seed_generators
from mobility.methods.recorder import Recorder
from mobility.tracing.events import Event, Events

_FITS = FitMemory()  # for as long as this process lives, as the workspace keeps those that a file can hold


class _Findings(NamedTuple):
    """What a worker reports after each case."""

    inputs: Inputs
    dropped: set[int]


class WorkerPredictor:
    """Does what a `Predictor` does, by having one in a worker.

    Args:
        environment: The variables that lead a model client in the worker to the gateway.
        waiting: As for a `Host`.

    Attributes:
        inputs: All that the user's code has read, in any of the workers.
    """

    def __init__(
        self,
        context: RunContext,
        timeline: Timeline,
        environment: dict[str, str],
        progress: Progress,
        waiting: Callable[[], None] | None,
    ) -> None:
        self.timeline = self._workers_timeline = timeline
        self.inputs = context.config.method.inputs
        self.dropped: set[int] = set()
        self._context, self._environment, self._progress = context, environment, progress
        self._waiting = waiting or (lambda: progress(*self._latest_report))
        self._latest_report: tuple[str, int, int | None] = (f"Running {context.config.name}", 0, None)
        self._worker: Worker | None = None
        self._reached = (0, 0)  # the worker's fit, and the time of its latest case
        self._closed = False

    def close(self) -> None:
        self._closed = True
        if self._worker:
            self._worker.close()

    def prepare(self, query: Query) -> None:
        """Start a new worker, unless the present one has the case's fit and has seen nothing later."""
        context, timeline = self._context, self.timeline
        fit, time = context.fitted_rows(timeline, query), context.asked(timeline, query).time
        if not self._worker or fit != self._reached[0] or time < self._reached[1]:
            self._start(query)
        elif timeline is not self._workers_timeline:
            self._call(_use, timeline)
        self._reached, self._workers_timeline = (fit, time), timeline

    def events(self, query: Query, model: Model | None) -> Events:
        """The events of the case that was last prepared."""
        assert self._worker
        for item in self._worker.run(_answer, query, model):
            if isinstance(item, _Findings):
                self._note(item)
            else:
                yield item

    def insert(self, event: Event) -> None:
        assert self._worker
        self._worker.insert(event)

    def shuffle_tables(self, time: int) -> None:
        self._call(_shuffle_tables, time, self.timeline.clock.timezone)

    def _start(self, query: Query) -> None:
        if self._worker:
            self._worker.close()
        self._worker = Worker(self._environment, (self.report, _FITS.find, _FITS.keep), self._waiting)
        if self._closed:  # by another thread, which could not yet see this worker
            self._worker.close()
        # Each case brings its own model, which has no real key.
        model = self._context.config.model
        keyless = model and Model(model.name, self._environment["OPENAI_BASE_URL"])
        context = self._context.with_config(model=keyless)
        self._call(_load, context, list(self._environment), self.timeline, query)
        self._latest_report = (f"Running {self._context.config.name}", 0, None)

    def _call(self, function: Callable[..., None], *arguments: Any) -> None:
        assert self._worker
        list(self._worker.run(function, *arguments, dumps=pickled_with_code))

    def _note(self, findings: _Findings) -> None:
        for each in conflicting(self.inputs, findings.inputs):
            if each.kind == "module":
                raise MobilityError(
                    f"{each.name} was edited while it was in use. Start again to run the new code."
                )
        self.inputs = merged(self.inputs, findings.inputs)
        self.dropped |= findings.dropped

    def report(self, label: str, done: int, total: int | None) -> None:
        self._latest_report = label, done, total
        self._progress(label, done, total)


# The rest runs in the worker, which keeps a `Predictor` and its `Recorder`.


def _load(
    state: WorkerState, context: RunContext, our_variables: list[str], timeline: Timeline, query: Query
) -> None:
    """Load the user's code, and fit it for its first case."""
    config, method = context.config, context.config.method
    assert method.source
    import_from_source()
    recorder = Recorder(our_variables)
    seed_generators(config.seed, "load")
    context = context.with_config(method=replace(method, code=method.source.load()))
    recorder.note_module_of(method.source.where)
    recorder.note_named(list(config.parameters.values()))
    overridden = [each.default for name, each in method.parameters.items() if name in config.parameters]
    recorder.note_quoted_files(unused=overridden)

    fits = WorkerFits(recorder, find=partial(state.ask, "find"), keep=partial(state.ask, "keep"))
    predictor = Predictor(context, timeline, partial(state.ask, "report"), fits)
    state.kept = predictor, recorder
    predictor.prepare(query)


def _use(state: WorkerState, timeline: Timeline) -> None:
    predictor, _ = state.kept
    predictor.timeline = timeline


def _shuffle_tables(state: WorkerState, time: int, timezone: str) -> None:
    TimedTable.shuffle_futures(time, timezone)


def _answer(state: WorkerState, query: Query, model: Model | None) -> Iterator[Event | _Findings]:
    predictor, recorder = state.kept
    yield from predictor.events(query, model=model, emit=state.emit)
    # Not sooner, since a file that the code names may turn out to be an output.
    yield _Findings(recorder.inputs(), predictor.dropped)
    predictor.dropped.clear()
