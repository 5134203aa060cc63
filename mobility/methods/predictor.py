"""The host: it cuts each case's history, fits the method on nothing later than that, and reads its answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mobility.core.errors import CaseError, ModelError
from mobility.core.plugins import user_code
from mobility.core.progress import Progress, silent
from mobility.history import History, Timeline
from mobility.history.case import Case, Query
from mobility.methods.answers import Answers
from mobility.methods.config import MethodConfig
from mobility.methods.fits import Fit, fit_once
from mobility.methods.interface import host_arguments, rank_of, ranker_of, with_ranker
from mobility.tracing.events import Events, Failed, Started
from mobility.tracing.forks import Fork
from mobility.tracing.trace import Trace


@dataclass(frozen=True)
class RunContext:
    """A method, with the conditions that a protocol or a fork puts on it."""

    config: MethodConfig
    training_end: int
    frozen: bool = False
    fork: Fork | None = None
    hide_time: bool = False

    def asked(self, timeline: Timeline, query: Query) -> Query:
        """The question as the method gets it."""
        return Query(query.user, timeline.last_seen_by(query.user, query.time)) if self.hide_time else query

    def history(self, timeline: Timeline, query: Query) -> History:
        frozen_at = self.training_end if self.frozen else None
        return timeline.before(self.asked(timeline, query).time, frozen_at, self.hide_time)

    def run(self, timeline: Timeline, queries: Iterable[Query], progress: Progress = silent) -> Events:
        predictor = Predictor(self, timeline, progress)
        with self.config.in_use():
            for query in queries:
                yield from predictor(query)

    def with_config(self, **changes: Any) -> "RunContext":
        return replace(self, config=replace(self.config, **changes))


class Predictor:
    """A method made ready for one dataset. It can be sent to another process, with its fits."""

    def __init__(
        self, context: RunContext, timeline: Timeline, progress: Progress = silent, fit: Fit = fit_once
    ) -> None:
        context.config.check()
        self.context, self.timeline, self._progress, self._fit = context, timeline, progress, fit
        self._training_rows = timeline.rows_before(context.training_end)
        self._unfitted = context.config.build()
        supplied = {"model": context.config.model, "fork": context.fork}
        self._arguments = {name: supplied[name] for name in host_arguments(self._unfitted)}
        self._ready: dict[tuple[int, bool], Any] = {}
        self.dropped: set[int] = set()  # places that the method named before anybody had visited them

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_progress": silent}

    def prepare(self, queries: Iterable[Query]) -> None:
        """Fit now for these cases, so that no worker has to, and no case's time includes it."""
        for query in queries:
            self._method_at(self.context.asked(self.timeline, query).time)

    def trace(self, query: Query) -> Trace:
        return Trace(tuple(self(query)))

    def __call__(self, query: Query, history: History | None = None) -> Events:
        """The case's events, ending in `Answered` or `Failed`. Only a fault that dooms every case raises."""
        config, asked = self.context.config, self.context.asked(self.timeline, query)
        history = self.context.history(self.timeline, query) if history is None else history
        try:
            case = Case(asked, history, config.settings)
            yield Started(
                method=config.name,
                model=config.model.name if config.model else None,
                user=query.user,
                time=query.time,
                history_start=int((case.own if case.own.size else case.recent).time[0]),
                history_end=int(case.recent.time[-1]),
                statistics_end=history.horizon,
                user_visits=case.own.size,
                places=len(history.all_places),
                asked_at=asked.time if self.context.hide_time else None,
            )
            rank = partial(rank_of(self._method_at(asked.time)), case, **self._arguments)
            if config.method.origin != "user":  # our events need no reading, and `check_method` proves it
                yield from rank()
                return
            answers = Answers(config.name, case)
            with user_code(f"For user {query.user} at {history.clock.iso(query.time)}, {config.name}"):
                yield from answers.events(rank())
            self.dropped.update(answers.dropped)
        except CaseError as error:
            yield Failed(str(error), error.transient, isinstance(error, ModelError))

    def _method_at(self, time: int) -> Any:
        """A case inside the training split gets a fit on the first 1, 2, 4, 8... visits that precede it."""
        early = time < self.context.training_end or not self._training_rows
        rows = 2 ** max(self.timeline.rows_before(time).bit_length() - 1, 0) if early else self._training_rows
        if (rows, early) not in self._ready:
            end = int(self.timeline.dataset.known[rows - 1])
            training = self.timeline.before(end, time_hidden=self.context.hide_time)
            self._ready[rows, early] = self._fitted(self._unfitted, training, early)
        return self._ready[rows, early]

    def _fitted(self, method: Any, training: History, early: bool) -> Any:
        if hasattr(method, "fit") and not (early and getattr(method, "ranks_without_a_fit", False)):
            method = self._fit(method, training, self._progress)
        if ranker_of(method) is not None:
            return with_ranker(method, self._fitted(method.ranker, training, early))
        return method
