"""The host, which runs any method on cases: ours in this process, and a user's code in a worker.

For a user's code it also opens the gateway, and adds the calls of their own model client to each trace.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import PurePath
from queue import SimpleQueue
from typing import Self

from mobility.core.errors import CaseError, MobilityError
from mobility.core.progress import Progress, silent
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.llm import Model
from mobility.llm.forking import Script
from mobility.llm.gateway import Gateway
from mobility.methods.config import MethodConfig
from mobility.methods.fits import UNKEPT
from mobility.methods.in_worker import WorkerPredictor
from mobility.methods.inputs import Input, Inputs, merged, outside_files
from mobility.methods.predictor import Predictor, RunContext, failure
from mobility.tracing.events import Answered, Event, Events, Failed, ModelCalled, Ranked, Started, ToolCalled
from mobility.tracing.trace import Trace


class Host:
    """Runs a method on one case at a time, until it is closed.

    Args:
        waiting: Called several times a second while the user's code is busy. It may raise, to cancel.
            By default it repeats the latest report to `progress`.

    Attributes:
        inputs: All that the user's code has read.
    """

    def __init__(
        self,
        context: RunContext,
        timeline: Timeline,
        progress: Progress = silent,
        waiting: Callable[[], None] | None = None,
    ) -> None:
        config = self._config = context.config
        config.check()
        self._fork, self._is_users = context.fork, config.method.origin == "user"
        self.inputs: Inputs = config.method.inputs
        self._resources = ExitStack()
        if self._is_users:
            self._gateway = self._resources.enter_context(Gateway(config.model or _unnamed(config)))
            self._line = self._gateway.line()
            self._endpoint = Input.now("variable", "OPENAI_BASE_URL")
            self._calls: SimpleQueue[Event] = SimpleQueue()  # of the user's own client, which come next
        self._predictor: Predictor | WorkerPredictor
        if config.method.source:
            self._predictor = WorkerPredictor(context, timeline, self._line.environment, progress, waiting)
            self._resources.callback(self._predictor.close)
        else:
            self._predictor = Predictor(context, timeline, progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the worker, whatever it is doing. Any thread may call this."""
        self._resources.close()

    @property
    def dropped(self) -> set[int]:
        """The places that the user's code has named before anybody had visited them."""
        return self._predictor.dropped

    @property
    def outside_cases(self) -> list[ModelCalled]:
        """The calls that the user's own client made while its code was loaded or fitted."""
        return self._gateway.outside_cases if self._is_users else []

    def use(self, timeline: Timeline) -> None:
        """Go on with other data that has the same past, as the audit does."""
        self._predictor.timeline = timeline

    def shuffle_tables(self, query: Query) -> None:
        """Give each `TimedTable` of the user's another future from this case on, as the audit does."""
        self.prepare(query)
        if isinstance(self._predictor, WorkerPredictor):  # in this process, it would spoil the user's frames
            self._predictor.shuffle_tables(query.time)

    def prepare(self, query: Query) -> None:
        """Load and fit the method for a case, so that the case's own time includes neither."""
        try:
            self._predictor.prepare(query)
        finally:
            if self._config.method.source:
                self._gateway.raise_fault()

    def events(self, query: Query) -> Events:
        """A case's events as they happen. They end in `Answered` or `Failed`."""
        model = self._config.model
        if self._fork and not model and self._is_users:
            model = _unnamed(self._config)
        if self._fork and model:
            model = model.with_run_state(script=Script(self._fork, replays=not self._config.method.can_fork))
        if self._is_users:
            yield from self._users_events(query, model)
        else:
            yield from self._predictor.events(query, model=model)

    def trace(self, query: Query) -> Trace:
        return Trace(tuple(self.events(query)))

    def _users_events(self, query: Query, model: Model | None) -> Events:
        self.prepare(query)
        self._thread = threading.current_thread()
        ending: Event | None = None  # held back, since a fault of the model's may yet replace it
        places = 0
        try:
            with self._line.case(model, self._insert, self._config.amendments) as handed:
                for event in self._with_own_clients_calls(query, handed):
                    if isinstance(event, Started):
                        places = event.places
                    elif isinstance(event, ToolCalled) and not event.candidates_before:
                        event = replace(event, candidates_before=places, candidates_after=places)
                    elif isinstance(event, ModelCalled) and not self._config.model:
                        # With no model chosen, only the environment says who answered.
                        self.inputs = merged(self.inputs, [self._endpoint])
                    if isinstance(event, Answered | Failed):
                        ending = event
                    else:
                        yield event
        except CaseError as error:
            ending = failure(error)
        assert ending
        if isinstance(self._predictor, WorkerPredictor):
            self.inputs = merged(self.inputs, self._predictor.inputs)
        if isinstance(ending, Answered) and (files := outside_files(self.inputs)):
            ending = replace(ending, outside_files=tuple(PurePath(path).name for path in files))
        yield ending

    def _with_own_clients_calls(self, query: Query, model: Model | None) -> Events:
        with _environment({} if self._config.method.source else self._line.environment):
            for event in self._predictor.events(query, model=model):
                if isinstance(event, Ranked | Answered | Failed):
                    self._line.record_last_tools()
                while not self._calls.empty():
                    yield self._calls.get()
                yield event

    def _insert(self, event: Event) -> None:
        """Put a step of the user's own client among the case's events. The gateway's threads call this."""
        if isinstance(self._predictor, WorkerPredictor) and threading.current_thread() is not self._thread:
            self._predictor.insert(event)  # behind the events that the worker has already sent
        else:
            self._calls.put(event)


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
        return Model.unnamed().with_run_state(section=section, repeat=True)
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
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
