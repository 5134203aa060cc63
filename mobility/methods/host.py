"""The host: it runs any method on cases. Ours run in this process, and a user's code in a worker.

A worker is started afresh for each piece of work and each fit, and never goes back in time. So whatever the
user's code remembers, in a global or anywhere else, is the past of the case that it is asked.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from queue import SimpleQueue
from typing import Any, NamedTuple, Self

from mobility.core.errors import CaseError, MobilityError
from mobility.core.plugins import import_from_source, pickled_with_code
from mobility.core.progress import Progress, silent
from mobility.core.workers import Worker, WorkerState
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.history.timed_table import TimedTable
from mobility.llm import Model
from mobility.llm.forking import Script
from mobility.llm.gateway import Gateway
from mobility.methods.config import MethodConfig
from mobility.methods.fits import UNKEPT, FitMemory
from mobility.methods.inputs import Input, Inputs, Recorder, conflicting, merged, outside_files
from mobility.methods.predictor import Predictor, RunContext, failure, seed_generators
from mobility.tracing.events import Answered, Event, Events, Failed, ModelCalled, Ranked, Started, ToolCalled
from mobility.tracing.trace import Trace

_FITS = FitMemory()  # for as long as this process lives, as the workspace keeps those that a file can hold


class _Findings(NamedTuple):
    """What a worker has learnt about the code that it runs."""

    inputs: Inputs
    dropped: frozenset[int]


class Host:
    """Runs a method on one case at a time, until it is closed.

    Args:
        waiting: Called several times a second while the user's code is busy. It may raise, to cancel.
            By default it repeats the latest report to `progress`.

    Attributes:
        inputs: All that the user's code has read.
        dropped: The places that it named before anybody had visited them.
    """

    def __init__(
        self,
        context: RunContext,
        timeline: Timeline,
        progress: Progress = silent,
        waiting: Callable[[], None] | None = None,
    ) -> None:
        context.config.check()
        self._context, self._timeline, self._progress = context, timeline, progress
        self._waiting = waiting or (lambda: progress(*self._latest_report))
        self._latest_report: tuple[str, int, int | None] = (f"Running {context.config.name}", 0, None)
        method = context.config.method
        self.inputs, self.dropped = method.inputs, set[int]()
        self._predictor = None if method.source else Predictor(context, timeline, progress)
        self._worker: Worker | None = None
        self._reached = (0, 0)  # the worker's fit, and the time of its latest case
        self._calls: SimpleQueue[Event] = SimpleQueue()  # of the user's own client, which come next
        self._closed = False
        self._thread: threading.Thread | None = None  # that reads the worker's events
        self._endpoint = Input("variable", "OPENAI_BASE_URL", "").now()
        self._resources = ExitStack()
        if method.origin == "user":
            self._gateway = self._resources.enter_context(
                Gateway(context.config.model or _unnamed(context.config))
            )
            self._line = self._gateway.line()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the worker, whatever it is doing. Any thread may."""
        self._closed = True
        if self._worker:
            self._worker.close()
        self._resources.close()

    @property
    def outside_cases(self) -> list[ModelCalled]:
        """The calls that the user's own client made while its code was loaded or fitted."""
        return self._gateway.outside_cases if self._context.config.method.origin == "user" else []

    def use(self, timeline: Timeline) -> None:
        """Go on with other data that has the same past, as the audit does."""
        self._timeline = timeline
        if self._predictor:
            self._predictor.timeline = timeline
        elif self._worker:
            self._call(_use, timeline)

    def shuffle_tables(self, query: Query) -> None:
        """Give each `TimedTable` of the user's another future from this case on, as the audit does."""
        self.prepare(query)
        if self._worker:  # in this process, the user's own frames are not ours to spoil
            self._call(_shuffle_tables, query.time, self._timeline.clock.timezone)

    def prepare(self, query: Query) -> None:
        """Load and fit the method for a case, so that the case's own time includes neither."""
        if self._predictor:
            self._predictor.prepare(query)
            return
        context, timeline = self._context, self._timeline
        fit, time = context.fitted_rows(timeline, query), context.asked(timeline, query).time
        if not self._worker or fit != self._reached[0] or time < self._reached[1]:
            self._start(query)
        self._reached = fit, time

    def events(self, query: Query) -> Events:
        """A case's events as they happen. They end in `Answered` or `Failed`."""
        config, fork = self._context.config, self._context.fork
        model = config.model
        if fork and (scripted := model or (config.method.origin == "user" and _unnamed(config))):
            model = scripted.with_session(script=Script(fork, replays=not config.method.can_fork))
        if self._predictor and config.method.origin != "user":
            yield from self._predictor.events(query, model=model)
            return
        self.prepare(query)
        ending: Event | None = None
        places = 0
        try:
            with self._line.case(model, self._insert, config.amendments) as handed:
                for event in self._events_of_users_code(query, handed):
                    if isinstance(event, Started):
                        places = event.places
                    elif isinstance(event, ToolCalled) and not event.candidates_before:
                        event = replace(event, candidates_before=places, candidates_after=places)
                    elif isinstance(event, ModelCalled) and not config.model:
                        self._note_the_endpoint()
                    if isinstance(event, Answered | Failed):
                        ending = event  # held back, since a fault of the model's may yet replace it
                    else:
                        yield event
        except CaseError as error:
            ending = failure(error)
        assert ending
        if isinstance(ending, Answered) and (files := outside_files(self.inputs)):
            ending = replace(ending, outside_files=tuple(PurePath(path).name for path in files))
        yield ending

    def trace(self, query: Query) -> Trace:
        return Trace(tuple(self.events(query)))

    def _events_of_users_code(self, query: Query, model: Model | None) -> Events:
        for event in (
            self._in_this_process(query, model) if self._predictor else self._in_the_worker(query, model)
        ):
            if isinstance(event, Ranked | Answered | Failed):
                self._line.record_last_tools()
            while not self._calls.empty():
                yield self._calls.get()
            yield event

    def _in_this_process(self, query: Query, model: Model | None) -> Events:
        assert self._predictor
        with _environment(self._line.environment):
            yield from self._predictor.events(query, model=model)
        self.dropped |= self._predictor.dropped

    def _in_the_worker(self, query: Query, model: Model | None) -> Events:
        assert self._worker
        self._thread = threading.current_thread()
        for item in self._worker.run(_answer, query, model):
            if isinstance(item, _Findings):
                self._note(item)
            else:
                yield item

    def _insert(self, event: Event) -> None:
        """Put a step of the user's own client among the case's events. The gateway's threads call this."""
        if self._worker and threading.current_thread() is not self._thread:
            self._worker.insert(event)
        else:
            self._calls.put(event)

    def _note_the_endpoint(self) -> None:
        """With no model chosen, only the environment says who answered, so a run depends on it."""
        self.inputs = merged(self.inputs, [self._endpoint])

    def _start(self, query: Query) -> None:
        if self._worker:
            self._worker.close()
        environment = self._line.environment
        services: dict[str, Callable[..., Any]] = {
            "progress": self._report,
            "find_fit": _FITS.find,
            "keep_fit": _FITS.keep,
        }
        self._worker = Worker(environment, services, self._waiting)
        if self._closed:  # by another thread, which could not yet see this worker
            self._worker.close()
        # Each case brings its own model, which has no real key.
        model = self._context.config.model
        keyless = model and Model(model.name, environment["OPENAI_BASE_URL"])
        try:
            self._call(
                _load, self._context.with_config(model=keyless), list(environment), dumps=pickled_with_code
            )
            self._call(_use, self._timeline)
            self._call(_prepare, query)
        finally:
            self._gateway.raise_fault()
        self._latest_report = (f"Running {self._context.config.name}", 0, None)

    def _call(self, function: Callable[..., None], *arguments: Any, **sending: Any) -> None:
        assert self._worker
        list(self._worker.run(function, *arguments, **sending))

    def _note(self, findings: _Findings) -> None:
        if edited := [
            each.name for each in conflicting(self.inputs, findings.inputs) if each.kind == "module"
        ]:
            raise MobilityError(
                f"{edited[0]} was edited while it was in use. Start again to run the new code."
            )
        self.inputs = merged(self.inputs, findings.inputs)
        self.dropped |= findings.dropped

    def _report(self, label: str, done: int, total: int | None) -> None:
        self._latest_report = label, done, total
        self._progress(label, done, total)


def events_of(
    context: RunContext, timeline: Timeline, queries: Iterable[Query], progress: Progress = silent
) -> Events:
    """The events of some cases, one case after another."""
    with Host(context, timeline, progress) as host:
        for query in queries:
            yield from host.events(query)


def _unnamed(config: MethodConfig) -> Model | None:
    """The environment's endpoint, for a client of the user's. A fresh run keeps its replies apart."""
    section = "" if config.fresh == UNKEPT else config.fresh
    with suppress(MobilityError):  # a wrong address matters only to a method that asks
        return Model.unnamed().with_session(section=section, repeat=True)
    return None


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set these variables meanwhile, so that a client which is made in this process finds the gateway."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


# The rest runs in the worker.


class _Loaded:
    """The user's code, and what it has read."""

    def __init__(self, context: RunContext, our_variables: list[str]) -> None:
        config, source = context.config, context.config.method.source
        assert source
        import_from_source()
        self.recorder = Recorder(our_variables)
        seed_generators(config.seed, "load")
        self.context = context.with_config(method=replace(config.method, code=source.load()))
        self.recorder.note_module_of(source.where)
        self.recorder.note_named(list(config.parameters.values()))
        self.predictor: Predictor | None = None
        self._reported: _Findings | None = None

    def news(self) -> Iterator[_Findings]:
        assert self.predictor
        findings = _Findings(self.recorder.inputs(), frozenset(self.predictor.dropped))
        if findings != self._reported:
            self._reported = findings
            yield findings


def _load(state: WorkerState, context: RunContext, our_variables: list[str]) -> None:
    state.kept = _Loaded(context, our_variables)


def _use(state: WorkerState, timeline: Timeline) -> None:
    loaded: _Loaded = state.kept
    loaded.predictor = loaded.predictor or Predictor(
        loaded.context,
        timeline,
        partial(state.ask, "progress"),
        recorder=loaded.recorder,
        find=partial(state.ask, "find_fit"),
        keep=partial(state.ask, "keep_fit"),
    )
    loaded.predictor.timeline = timeline


def _shuffle_tables(state: object, time: int, timezone: str) -> None:
    TimedTable.shuffle_futures(time, timezone)


def _prepare(state: WorkerState, query: Query) -> None:
    config = state.kept.context.config
    state.kept.recorder.note_quoted_files(
        [each.default for name, each in config.method.parameters.items() if name in config.parameters]
    )
    state.kept.predictor.prepare(query)


def _answer(state: WorkerState, query: Query, model: Model | None) -> Iterator[Event | _Findings]:
    yield from state.kept.predictor.events(query, model=model, emit=state.emit)
    yield from state.kept.news()  # not sooner, since a file that it names may turn out to be an output
