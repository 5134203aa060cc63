"""Answering cases in this process: cut each one's history, fit on nothing later, and read the answer."""

import asyncio
import inspect
import random
import sys
import zlib
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from mobility.core.errors import CaseError, ModelError
from mobility.core.plugins import user_code
from mobility.core.progress import Progress, silent
from mobility.history import History, Timeline
from mobility.history.case import Case, Query
from mobility.llm import Model
from mobility.methods.answers import OutputReader
from mobility.methods.config import MethodConfig
from mobility.methods.fits import Fitter, WorkerFits
from mobility.methods.interface import host_arguments, rank_of, ranker_of, with_ranker
from mobility.methods.work import Work
from mobility.tracing.events import Answered, Event, Events, Failed, Started
from mobility.tracing.forks import Fork
from mobility.tracing.trace import Trace


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What a method is told about each case. A task, a plan and a run's record all have these fields."""

    frozen: Annotated[
        bool, Field(title="Frozen statistics", description="Stop long-term statistics where training ends.")
    ] = False
    hide_time: Annotated[
        bool,
        Field(
            title="Hide the target time",
            description="Ask, and fit, as of the second after the user's previous visit: the harder task.",
        ),
    ] = False
    history: Annotated[
        Literal["all", "session"],
        Field(
            title="History",
            description="Every earlier visit, or the training rows and the case's own session. "
            "The default is what the protocol's paper used.",
        ),
    ] = "all"

    @property
    def conditions(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(Conditions)}

    @property
    def changed_conditions(self) -> dict[str, Any]:
        """The conditions that differ from their defaults. Keys use these, so a new field changes none."""
        usual = Conditions().conditions
        return {name: value for name, value in self.conditions.items() if value != usual[name]}


@dataclass(frozen=True)
class RunContext(Conditions):
    """A method, with the conditions that a protocol or a fork puts on it."""

    config: MethodConfig
    training_end: int
    fork: Fork | None = None
    # For cases that are scattered over time: where the dataset's training usually ends. Their own ends
    # before the earliest of them, so a much later case is given a later fit, up to this time.
    usual_split: int | None = None

    def asked(self, timeline: Timeline, query: Query) -> Query:
        """The question as the method gets it."""
        return Query(query.user, timeline.last_seen_by(query.user, query.time)) if self.hide_time else query

    def history_of(self, timeline: Timeline, query: Query) -> History:
        """What the method may see of the past."""
        time, session_only = self.asked(timeline, query).time, self.history == "session"
        frozen_at = self.training_end if self.frozen or session_only else None
        return timeline.before(time, frozen_at, time_hidden=self.hide_time, session_only=session_only)

    def fitted_rows(self, timeline: Timeline, query: Query) -> int:
        """How many visits a case's fit learns from. None of them is later than the case.

        Inside the training split, it is the first 1, 2, 4, 8... visits, so that a few fits serve every case.
        """
        if not self.config.method.learns:
            return 0
        time, training_rows = self.asked(timeline, query).time, timeline.rows_before(self.training_end)
        power_of_two_rows = 2 ** max(timeline.rows_before(time).bit_length() - 1, 0)
        if time < self.training_end:
            return power_of_two_rows
        if self.usual_split is not None:
            later_rows = (
                timeline.rows_before(self.usual_split) if time >= self.usual_split else power_of_two_rows
            )
            if later_rows and later_rows >= 2 * training_rows:  # with less, a new fit is not worth making
                return later_rows
        return training_rows or power_of_two_rows

    def with_config(self, **changes: Any) -> "RunContext":
        return replace(self, config=replace(self.config, **changes))


class Predictor:
    """A method whose code is in this process, made ready for one dataset.

    Args:
        worker: In a worker, what lets it keep the fits of a user's code.
    """

    def __init__(
        self,
        context: RunContext,
        timeline: Timeline,
        progress: Progress = silent,
        worker: WorkerFits | None = None,
    ) -> None:
        context.config.check()
        self.context, self.timeline = context, timeline
        self._progress, self._worker = progress, worker
        self._is_users = context.config.method.origin == "user"
        self._ready: dict[int, Any] = {}  # the method, by how many visits it has learnt from
        self.dropped: set[int] = set()  # places that the method named before anybody had visited them

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the progress callback, so that our methods can go to other processes with their fits."""
        return vars(self) | {"_progress": silent}

    def prepare(self, query: Query) -> Any:
        """Make the fit for a case, if it has not been made, and return the object that ranks."""
        context = self.context
        if (rows := context.fitted_rows(self.timeline, query)) not in self._ready:
            if self._is_users:  # a fit of theirs may live in globals, where the next replaces it
                self._ready.clear()
            self._seed("fit")
            method = context.config.build()
            if rows:
                end = int(self.timeline.dataset.known[rows - 1])
                session_only = context.history == "session"
                training = self.timeline.before(end, time_hidden=context.hide_time, session_only=session_only)
                method = self._fitted(method, training)
            self._ready[rows] = method
        return self._ready[rows]

    def events(
        self,
        query: Query,
        history: History | None = None,
        model: Model | None = None,
        emit: Callable[[Event], None] | None = None,
    ) -> Events:
        """A case's events, which end in `Answered` or `Failed`. Only a fault that dooms every case raises.

        Args:
            history: In place of the case's own.
            model: In place of the config's.
            emit: Takes at once each event that the method's parts record. Otherwise they are yielded when
                the method next yields or returns.
        """
        recorded: deque[Event] = deque()
        try:
            for event in self._events(query, history, model, emit or recorded.append):
                while recorded:
                    yield recorded.popleft()
                yield event
        except CaseError as error:
            yield from recorded
            yield failure(error)

    def _events(
        self, query: Query, history: History | None, model: Model | None, record: Callable[[Event], None]
    ) -> Events:
        config = self.context.config
        case = self._case(query, history)
        yield self._started(query, case)
        method = self.prepare(query)
        model, fork = model or config.model, self.context.fork
        offered = {"model": None if model and model.is_unnamed else model, "fork": fork}
        case.work = Work(record, config.amendments, None if config.method.can_fork else fork)
        arguments = {name: offered[name] for name in self._host_arguments}
        if not self._is_users:  # our events are known to be valid, since `check_method` tests them
            for event in rank_of(method)(case, **arguments):
                yield event
                if isinstance(event, Answered | Failed):
                    return
            return
        answers = OutputReader(config.name, case, skipped=config.amendments.skipped)
        case.work.record = lambda event: record(answers.recorded(event))
        self._seed(case.query.user, case.query.time)
        with user_code(f"For user {query.user} at {self.timeline.clock.iso(query.time)}, {config.name}"):
            for event in answers.events(self._finish(rank_of(method)(case, **arguments))):
                self.dropped.update(answers.dropped)
                yield event

    def trace(self, query: Query, history: History | None = None) -> Trace:
        return Trace(tuple(self.events(query, history)))

    def traces(self, queries: Sequence[Query]) -> Iterable[Trace]:
        """The traces of some cases. A ranker of ours that is quicker on many gets them together.

        The user's code never does, since one case's history can hold another's answer.
        """
        if self._is_users or not hasattr(self.context.config.method.code, "rank_many"):
            return map(self.trace, queries)
        cases = {}
        for query in queries:
            with suppress(CaseError):  # it gets its `Failed` below
                cases[query] = self._case(query, None)
        found = {}
        for method, group in groupby(cases, self.prepare):
            together = list(group)
            for query, events in zip(together, method.rank_many([cases[q] for q in together]), strict=True):
                found[query] = Trace((self._started(query, cases[query]), *events))
        return [found.get(query) or self.trace(query) for query in queries]

    def _case(self, query: Query, history: History | None) -> Case:
        context = self.context
        history = context.history_of(self.timeline, query) if history is None else history
        return Case(context.asked(self.timeline, query), history, context.config.settings)

    def _started(self, query: Query, case: Case) -> Started:
        config = self.context.config
        return Started(
            method=config.name,
            model=config.model.name if config.model else None,
            user=query.user,
            time=query.time,
            history_start=int((case.own if case.own.size else case.recent).time[0]),
            history_end=int(case.recent.time[-1]),
            statistics_end=case.history.horizon,
            user_visits=case.own.size,
            places=len(case.history.all_places),
            asked_at=case.query.time if self.context.hide_time else None,
            training_end=self.context.training_end,
            session_only=self.context.history == "session",
        )

    @cached_property
    def _host_arguments(self) -> list[str]:
        return list(host_arguments(self.context.config.method.code))

    def _fitted(self, method: Any, training: History) -> Any:
        """Fit a method, and the ranker behind it if it is an agent."""
        if hasattr(method, "fit"):
            fitter = Fitter(self.context.config, self._progress, self._finish, self._worker)
            method = fitter.fitted(method, training)
        if ranker_of(method) is not None:
            return with_ranker(method, self._fitted(method.ranker, training))
        return method

    def _seed(self, *occasion: object) -> None:
        if self._is_users:
            seed_generators(self.context.config.seed, *occasion)

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        """One event loop for all the cases, since an async client belongs to the loop that first used it."""
        return asyncio.new_event_loop()

    def _finish(self, returned: Any) -> Any:
        """Wait for the result of an `async def`. Anything else is returned as it is."""
        if inspect.isasyncgen(returned):
            return self._items(returned)
        return self._loop.run_until_complete(returned) if inspect.isawaitable(returned) else returned

    def _items(self, stream: AsyncIterator[Any]) -> Iterator[Any]:
        with suppress(StopAsyncIteration):
            while True:
                yield self._loop.run_until_complete(anext(stream))


def failure(error: CaseError) -> Failed:
    """The event that ends a case which has no answer."""
    return Failed(str(error), error.transient, isinstance(error, ModelError))


def seed_generators(*occasion: object) -> None:
    """Seed Python's, NumPy's and PyTorch's global generators, so that no draw depends on an earlier one."""
    seed = zlib.crc32(repr(occasion).encode())
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
