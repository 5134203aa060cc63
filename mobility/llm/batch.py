"""Many cases put to a model at once. However that stops, what was paid for is kept."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import NamedTuple

from mobility.core.errors import CancelledError
from mobility.llm import cache
from mobility.llm.budget import BudgetSpentError
from mobility.llm.client import one_case
from mobility.llm.faults import EndpointError
from mobility.llm.model import Model
from mobility.llm.streak import LONGEST_STREAK, Standing, cause_of, gave_something, standing_of, streak_at
from mobility.tracing.events import Event, ModelCalled

_REPORT_SECONDS = 0.2


class Asked(NamedTuple):
    position: int
    events: tuple[Event, ...]
    seconds: float
    provisional: bool = False  # lost just before a stop, so it is to be asked again


class ModelBatch:
    """Cases are numbered from 0. Whatever answers them must use this batch's own copy, `model`."""

    def __init__(self, model: Model, size: int, settled: Mapping[int, Standing] | None = None) -> None:
        self.model, self._cancelled = replace(model), model.stop  # the copy has a stop of its own
        self._standings = [(settled or {}).get(position) for position in range(size)]
        self._arrivals: SimpleQueue[tuple[int, Asked | BaseException]] = SimpleQueue()
        self._running: dict[int, threading.Thread] = {}
        # A lost case is handed over only once it is clear that the run does not stop on it.
        self._lost: dict[int, Asked] = {}
        self._fault: BaseException | None = None

    def run(
        self,
        positions: Sequence[int],
        events_of: Callable[[int], Iterable[Event]],
        workers: int,
        keep: Callable[[list[Asked], str], None],
    ) -> None:
        """`keep` is called often, with the cases that have ended and any word for the user. It may cancel."""
        waiting = deque(positions)
        try:
            while self._running or (waiting and not self._fault):
                try:
                    self._start(waiting, events_of, workers)
                    keep(self._collect(), self._status())
                except KeyboardInterrupt as interrupt:
                    if self._fault or not self._running:
                        raise
                    self._fault = interrupt
                    self.model.stop.set()
        finally:
            # After a cancel, replies still in flight reach the cache for as long as this process lives.
            self.model.stop.set()
        if isinstance(self._fault, BudgetSpentError):  # or each try would spend it on the same lost cases
            keep([asked._replace(provisional=True) for asked in self._lost.values()], "")
        unexplained = self._fault is None or isinstance(self._fault, BudgetSpentError)
        if unexplained and self._lost and "answered" not in self._standings:
            raise self._not_answering("every case that asked it", self._lost[max(self._lost)])
        if self._fault:
            raise self._fault

    def _start(self, waiting: deque[int], events_of: Callable[[int], Iterable[Event]], workers: int) -> None:
        def work(position: int) -> None:
            try:
                self._arrivals.put((position, self._ask(position, events_of)))
            except BaseException as error:  # noqa: BLE001 - raised again by `run`
                self._arrivals.put((position, error))

        if self._cancelled.is_set():
            raise CancelledError("Cancelled.")
        while waiting and not self._fault and len(self._running) < workers:
            # A pool's threads are joined at exit, so one hung request would outlast a second Ctrl+C.
            thread = threading.Thread(target=work, args=(position := waiting.popleft(),), daemon=True)
            self._running[position] = thread
            thread.start()

    def _ask(self, position: int, events_of: Callable[[int], Iterable[Event]], again: bool = False) -> Asked:
        events: list[Event] = []
        began = perf_counter()
        with one_case(self.model) as receipts:
            try:
                for event in events_of(position):
                    events.append(event)  # one by one, since those before a stop are needed
            finally:
                # Replies of no use would spoil the case again after the server is mended. Within a budget,
                # though, they may be the only way to the case's next request.
                if not gave_something(events) and (standing_of(events) == "lost" or self.model.stop.is_set()):
                    cache.forget(receipts.keys)
        calls = [event for event in events if isinstance(event, ModelCalled)]
        if calls and all(call.cached for call in calls) and not gave_something(events) and not again:
            return self._ask(position, events_of, again=True)
        return Asked(position, tuple(events), perf_counter() - began - receipts.bill.waited)

    def _collect(self) -> list[Asked]:
        arrived, ended = [], []
        with suppress(Empty):
            arrived.append(self._arrivals.get(timeout=_REPORT_SECONDS))
            while True:
                arrived.append(self._arrivals.get_nowait())
        if not arrived and not any(t.is_alive() for t in self._running.values()) and self._arrivals.empty():
            self._running.clear()  # Ctrl+C struck while a case was being started or collected
        for position, result in arrived:
            self._running.pop(position, None)
            if isinstance(result, BaseException):
                self._stop_for(result)
                continue
            self._standings[position] = standing_of(result.events)
            if self._standings[position] == "lost":
                self._lost[position] = result
            else:
                ended.append(result)
        for position in sorted(self._lost, reverse=True) if arrived else ():
            length, over = streak_at(self._standings, position)
            if length >= LONGEST_STREAK:
                self._stop_for(self._not_answering(f"{length} cases in a row", self._lost[position]))
            elif over:
                ended.append(self._lost.pop(position))
        return ended

    def _stop_for(self, fault: BaseException) -> None:
        if not self._fault or (
            isinstance(self._fault, BudgetSpentError) and isinstance(fault, EndpointError)
        ):
            self._fault = fault
        if not isinstance(fault, BudgetSpentError):  # there, begun cases may spend what is left
            self.model.stop.set()

    def _status(self) -> str:
        waiting = self._fault and self._running
        return "Stopping once the replies in flight are in. Ctrl+C or Cancel stops now" if waiting else ""

    def _not_answering(self, which: str, last: Asked) -> EndpointError:
        return EndpointError(
            f"{self.model.name} at {self.model.address} is not answering: {which} failed or got no usable "
            f"reply. {cause_of(last.events).rstrip('.')}. Mend the server, or choose another model or mode. "
            "The same command then asks those cases again."
        )
