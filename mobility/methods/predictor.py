"""The host: it cuts each case's history, fits the method on nothing later than that, and reads its answer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mobility.core.errors import CaseError, ModelError
from mobility.core.plugins import is_ours, user_code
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
    # Where a list's earliest case ends the training, a much later one gets the fit that `predict` would give
    # it, which ends here at the latest.
    usual_split: int | None = None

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


def _work_ahead(method: Any) -> Any:
    return getattr(method if ranker_of(method) is None else method.ranker, "work_ahead", None)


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
        self._ready: dict[int, Any] = {}
        self.dropped: set[int] = set()  # places that the method named before anybody had visited them

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_progress": silent}

    def prepare(self, queries: Iterable[Query]) -> None:
        """Fit now for these cases, so that no worker has to, and no case's time includes it."""
        for query in queries:
            self._method_at(self.context.asked(self.timeline, query).time)

    def histories(self, queries: Sequence[Query]) -> list[History]:
        """Those to answer some cases with. A ranker of ours that is quicker on many works them out now.

        The user's code is never offered this, since one case's history can hold another's answer.
        """
        histories = [self.context.history(self.timeline, query) for query in queries]
        if not is_ours(getattr(_work_ahead(self._unfitted), "__module__", "")):
            return histories
        waiting = defaultdict(list)
        for query, history in zip(queries, histories, strict=True):
            with suppress(CaseError):
                case = Case(Query(query.user, history.time), history)
                waiting[_work_ahead(self._method_at(history.time))].append(case)
        for work_ahead, cases in waiting.items():
            work_ahead(cases)
        return histories

    def trace(self, query: Query, history: History | None = None) -> Trace:
        return Trace(tuple(self(query, history)))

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
        if (rows := self._fitted_rows(time)) not in self._ready:
            end = int(self.timeline.dataset.known[rows - 1])
            training = self.timeline.before(end, time_hidden=self.context.hide_time)
            self._ready[rows] = self._fitted(self._unfitted, training)
        return self._ready[rows]

    def _fitted_rows(self, time: int) -> int:
        """How many visits a case's fit learns from. None of them is later than the case.

        Inside the training split, it is the first 1, 2, 4, 8... visits, so that a few fits serve every case.
        """
        split, rows_before = self.context.usual_split, self.timeline.rows_before
        doubled = 2 ** max(rows_before(time).bit_length() - 1, 0)
        if time < self.context.training_end:
            return doubled
        usual = 0 if split is None else rows_before(split) if time >= split else doubled
        return (usual if usual >= 2 * self._training_rows else self._training_rows) or doubled

    def _fitted(self, method: Any, training: History) -> Any:
        if hasattr(method, "fit"):
            method = self._fit(method, training, self._progress)
        if ranker_of(method) is not None:
            return with_ranker(method, self._fitted(method.ranker, training))
        return method
