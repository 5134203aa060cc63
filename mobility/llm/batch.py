"""Many cases put to a model at once, and when to stop. However it stops, what was paid for is kept."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Literal, NamedTuple

from mobility.core.errors import CancelledError, MobilityError
from mobility.core.spelling import option
from mobility.core.wording import one_line
from mobility.llm import cache
from mobility.llm.budget import Bill, BudgetSpentError
from mobility.llm.door import one_case
from mobility.llm.errors import EndpointError
from mobility.llm.model import Model
from mobility.llm.sending import waiting_notice
from mobility.tracing.events import BadReply, Event, Failed, ModelCalled

LONGEST_STREAK = 10
_LONGEST_QUOTE = 200
_REPORT_SECONDS = 0.2

# What the model did for a case. An "unasked" case neither adds to a streak of lost ones nor breaks it.
ModelResult = Literal["answered", "lost", "unasked"]
EventsOf = Callable[[int, int], Iterable[Event]]


class NotAnsweringError(EndpointError):
    """Case after case has failed, or got no usable reply."""


class MixedModelsError(MobilityError):
    """The replies to one run come from more than one model."""


class Asked(NamedTuple):
    """A case that has ended."""

    position: int
    events: tuple[Event, ...]
    seconds: float
    provisional: bool = False  # lost just before a stop, so it is to be asked again
    cache_keys: Sequence[str] = ()


class _Share(NamedTuple):
    """Cases that some threads take in turn."""

    number: int
    positions: Iterator[int]
    turn: threading.Lock


class ModelBatch:
    """Cases numbered from 0 to `size`. Whatever answers them must use this batch's own copy, `model`.

    Args:
        settled: The result of each case that an earlier try has stored.
        served: For each model that those cases asked for, the names that its replies carried.
    """

    def __init__(
        self,
        model: Model,
        size: int,
        settled: Mapping[int, ModelResult] | None = None,
        served: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self.model, self._outer = model.with_run_state(stop=threading.Event()), model.run_state
        self._results = [(settled or {}).get(position) for position in range(size)]
        self._served = defaultdict(set, {asked: set(names) for asked, names in (served or {}).items()})
        self._arrivals: SimpleQueue[Asked | None] = SimpleQueue()  # None: a worker has ended
        # A lost case is handed over only once it is clear that the run does not stop on it.
        self._lost: dict[int, Asked] = {}
        self._fault: BaseException | None = None
        self._workers = 0
        self._lock = threading.RLock()

    def run(
        self,
        shares: Sequence[Iterable[int]],
        threads_each: int,
        events_of: EventsOf,
        keep: Callable[[list[Asked], str], None],
    ) -> None:
        """Answer cases until there are none left, or the run must stop.

        Args:
            shares: The cases' positions, in groups that are each taken in order.
            threads_each: How many cases of each share are answered at once.
            events_of: Runs a case, given its share's number and its position.
            keep: Called often on this thread, with the cases that have ended and any word for the user.
                It may raise, to cancel.
        """
        # A pool's threads are joined at exit, so one hung request would outlast a second Ctrl+C.
        threads = []
        for number, positions in enumerate(shares):
            share = _Share(number, iter(positions), threading.Lock())
            for _ in range(threads_each):
                work = (self._work, share, events_of)
                threads.append(threading.Thread(target=copy_context().run, args=work, daemon=True))
        try:
            for thread in threads:
                thread.start()
                self._workers += 1
            while self._workers:
                try:
                    if self._outer.stop.is_set() or self._outer.cancel.is_set():
                        raise CancelledError("Cancelled.")
                    keep(self._collect(threads), self._status())
                except KeyboardInterrupt as interrupt:
                    if self._fault:
                        raise
                    self._stop_for(interrupt)
            self._end(keep)
        finally:
            # After a cancel, replies still in flight reach the cache for as long as this process lives.
            self.model.run_state.stop.set()
            # Replies of no use would spoil those cases again after the server is mended.
            with self._lock:
                useless = [asked for asked in self._lost.values() if not had_a_usable_reply(asked.events)]
            for asked in useless:
                cache.forget(asked.cache_keys)

    def _work(self, share: _Share, events_of: EventsOf) -> None:
        try:
            while not self._is_over():
                with ExitStack() as case:
                    with share.turn:  # so that cases join the budget's queue in the order they are taken
                        position = next(share.positions, None)
                        if position is None:
                            return
                        bill = case.enter_context(one_case(self.model))
                    asked = self._ask(share, position, bill, events_of)
                if _fell_back_on_old_replies(asked.events):
                    cache.forget(asked.cache_keys)  # they may be from before the server was fixed
                    with one_case(self.model) as bill:
                        asked = self._ask(share, position, bill, events_of)
                self._arrive(asked)
        except BaseException as error:  # noqa: BLE001 - raised again by `run`
            self._stop_for(error)
        finally:
            self._arrivals.put(None)

    def _is_over(self) -> bool:
        return bool(self._fault) or self.model.run_state.stop.is_set()

    def _arrive(self, asked: Asked) -> None:
        """Note how a case went before its worker takes another, so that a stop costs no further request."""
        with self._lock:
            self._check_served(asked)
            result = self._results[asked.position] = model_result_of(asked.events)
            if result == "lost":
                self._lost[asked.position] = asked
            else:
                self._arrivals.put(asked)
            for position in sorted(self._lost, reverse=True):
                length, over = streak_at(self._results, position)
                if length >= LONGEST_STREAK:
                    self._stop_for(self._not_answering(f"{length} cases in a row", self._lost[position]))
                elif over:
                    self._arrivals.put(self._lost.pop(position))

    def _ask(self, share: _Share, position: int, bill: Bill, events_of: EventsOf) -> Asked:
        events: list[Event] = []
        began = perf_counter()
        try:
            for event in events_of(share.number, position):
                events.append(event)  # one by one, since those before a stop are needed
        except BaseException:
            if isinstance(self._fault, NotAnsweringError) and not had_a_usable_reply(events):
                cache.forget(bill.keys)
            raise
        seconds = max(perf_counter() - began - bill.waited, 0)
        return Asked(position, tuple(events), seconds, cache_keys=bill.keys)

    def _check_served(self, asked: Asked) -> None:
        """Raise if a reply names another model than the earlier replies did."""
        for call in asked.events:
            if not isinstance(call, ModelCalled) or not call.served:
                continue
            known = self._served[call.model]
            if known and call.served not in known and not self.model.accept_mix:
                raise MixedModelsError(
                    f"Replies for {call.model} have come from two models: {min(known)} and {call.served}. "
                    f"To ask again for every case, run with {option('fresh', True)}. To go on, and have "
                    f"the run labelled as a mix, run with {option('accept_mix', True)}."
                )
            known.add(call.served)

    def _collect(self, threads: list[threading.Thread]) -> list[Asked]:
        """The cases that have ended since the last call, after a short wait for the first."""
        arrived = []
        with suppress(Empty):
            arrived.append(self._arrivals.get(timeout=_REPORT_SECONDS))
            while True:
                arrived.append(self._arrivals.get_nowait())
        self._workers -= arrived.count(None)
        if not arrived and not any(thread.is_alive() for thread in threads) and self._arrivals.empty():
            self._workers = 0  # Ctrl+C struck while a worker's end was being collected
        return [each for each in arrived if isinstance(each, Asked)]

    def _stop_for(self, fault: BaseException) -> None:
        with self._lock:
            outranks = isinstance(self._fault, BudgetSpentError) and isinstance(fault, EndpointError)
            if not self._fault or outranks:
                self._fault = fault
        if not isinstance(fault, BudgetSpentError):  # there, begun cases may spend what is left
            self.model.run_state.stop.set()

    def _end(self, keep: Callable[[list[Asked], str], None]) -> None:
        """Hand over the lost cases that were held back, unless they are why the run stops."""
        lost = list(self._lost.values())
        if self._fault is None or isinstance(self._fault, BudgetSpentError):
            if self._fault:  # or each try would spend the budget on the same lost cases
                keep([asked._replace(provisional=True) for asked in lost], "")
            if lost and "answered" not in self._results:
                raise self._not_answering("every case that asked it", self._lost[max(self._lost)])
            if not self._fault:
                keep(lost, "")
            self._lost.clear()
        if self._fault:
            raise self._fault

    def _status(self) -> str:
        if self._fault and self._workers:
            return "Stopping once the replies in flight are in. Ctrl+C or Cancel stops now"
        return waiting_notice(self.model)

    def _not_answering(self, which: str, last: Asked) -> EndpointError:
        return NotAnsweringError(
            f"{self.model.name} at {self.model.address} is not answering: {which} failed or got no usable "
            f"reply. {_cause_of(last.events).rstrip('.')}. Fix the server, or choose another model or mode. "
            "Run again, and those cases are asked again."
        )


def model_result_of(events: Sequence[Event]) -> ModelResult:
    """Whether the model answered this case, lost it, or was never asked."""
    if any(isinstance(event, Failed) and event.by_model for event in events):
        return "lost"
    if had_a_usable_reply(events):
        return "answered"
    return "lost" if any(isinstance(event, BadReply) for event in events) else "unasked"


def _fell_back_on_old_replies(events: Sequence[Event]) -> bool:
    """Whether all of a case's replies were cached, and of no use. One that ran on is never paid for twice."""
    calls = [event for event in events if isinstance(event, ModelCalled)]
    if not calls or any(isinstance(event, Failed) for event in events):
        return False
    return all(call.cached for call in calls) and not had_a_usable_reply(events)


def had_a_usable_reply(events: Sequence[Event]) -> bool:
    """Whether any reply was usable: that is, was not followed by a second try or a fall back."""
    notes = [event for event in events if isinstance(event, ModelCalled | BadReply)]
    for note, following in zip(notes, [*notes[1:], None], strict=False):
        refused = isinstance(following, BadReply) and following.how != "repaired"
        if isinstance(note, ModelCalled) and not refused:
            return True
    return False


def _cause_of(events: Sequence[Event]) -> str:
    """Why a case was lost, in the server's or the model's own words."""
    if failures := [event.reason for event in events if isinstance(event, Failed) and event.by_model]:
        return failures[-1]
    problems = [event.problem for event in events if isinstance(event, BadReply)]
    replies = [one_line(event.reply, _LONGEST_QUOTE) for event in events if isinstance(event, ModelCalled)]
    return f'It replied "{replies[-1]}". {problems[-1]}' if replies else problems[-1]


def streak_at(results: Sequence[ModelResult | None], position: int) -> tuple[int, bool]:
    """How many cases in a row were lost around this one, and whether answers have ended that row for good.

    A row is in the cases' order. In the order of arrival, quick refusals would bunch ahead of slow answers.
    """
    length, ends = 1, []
    for side in (range(position - 1, -1, -1), range(position + 1, len(results))):
        for other in side:
            if results[other] == "lost":
                length += 1
            elif results[other] != "unasked":
                ends.append(results[other])  # None: that case is still open, so the row may grow
                break
    return length, "answered" in ends and None not in ends
