"""A count of what has been paid, in tokens and money, which holds requests back and stops them at a budget.

Each request in flight holds room for its prompt and for a reply as long as its length limit. So the budget
holds however long the replies are.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.llm.prices import CACHE_WRITE_FACTOR, MILLION, Prices, money

USUAL_REPLY_TOKENS = 100
# How long an older case may hold the others back while nothing is sent. Its code may be waiting for one of
# them, as for a lock.
TURN_SECONDS = 5

_CHANGED = threading.Condition()  # outside the meter, so that a meter can be copied


class BudgetSpentError(MobilityError):
    """The next request would pass a budget."""


@dataclass(eq=False)
class Bill:
    """One case's account with the meter."""

    spent: int = 0
    waited: float = 0.0  # seconds held back, which are no part of the case's time
    ended: bool = False  # a thread of the user's may yet ask
    waits_for: list["Bill"] = field(default_factory=list)  # cases that are making a request that it needs too
    keys: list[str] = field(default_factory=list)  # where its replies are cached
    repeats: Counter[str] = field(default_factory=Counter)  # how often it has made each request


class Reservation(NamedTuple):
    """The tokens that are set aside for one request in flight."""

    bill: Bill
    prompt: int
    reply: int


@dataclass
class Meter:
    """What has been spent. When the budget runs low, cases finish in the order in which they began."""

    budget: int | None = None
    money_budget: float | None = None
    prices: Prices | None = None
    spent: int = 0  # as reported, or estimated where the server reports nothing
    cost: float = 0.0  # of those tokens, if there are prices
    longest_reply: int = USUAL_REPLY_TOKENS  # of those that ended by themselves
    exhausted: str = ""  # the budget that has run out, in words
    last_reply_at: float = 0.0  # on the monotonic clock
    queue: list[Bill] = field(default_factory=list)  # the cases in progress, oldest first
    in_flight: list[Reservation] = field(default_factory=list)

    @property
    def terms(self) -> tuple[object, ...]:
        """Copies of a model share a meter for as long as these stay the same."""
        return self.budget, self.money_budget, self.prices

    @property
    def is_limited(self) -> bool:
        return self.budget is not None or self.money_budget is not None

    def begin_case(self) -> Bill:
        """Put a new case at the back of the queue."""
        bill = Bill()
        with _CHANGED:
            self.queue.append(bill)
        return bill

    def end_case(self, bill: Bill) -> None:
        with _CHANGED:
            bill.ended = True
            if bill in self.queue:
                self.queue.remove(bill)
            _CHANGED.notify_all()

    @contextmanager
    def lending_turn(self, bill: Bill, other: Bill) -> Iterator[None]:
        """Give a case's place in the queue to the `other` case, while it waits for that one's reply."""
        with _CHANGED:
            bill.waits_for.append(other)
            _CHANGED.notify_all()
        try:
            yield
        finally:
            with _CHANGED:
                bill.waits_for.remove(other)

    @contextmanager
    def reserving(
        self, bill: Bill, prompt: int, wanted: int, raise_if_stopped: Callable[[], None]
    ) -> Iterator[int]:
        """Wait for room for one request, and hold it. Gives the reply's limit: `wanted`, or what is left."""
        if not self.is_limited:
            yield wanted
            return
        began = monotonic()
        with _CHANGED:
            while (limit := self._admitted(bill, prompt, wanted, since=began)) is None:
                raise_if_stopped()
                _CHANGED.wait(0.2)
            reservation = Reservation(bill, prompt, max(limit, self.longest_reply))
            self.in_flight.append(reservation)
        bill.waited += monotonic() - began
        try:
            yield limit
        finally:
            with _CHANGED:
                self.in_flight.remove(reservation)
                self.last_reply_at = monotonic()
                _CHANGED.notify_all()

    def add(
        self, bill: Bill, prompt: int, output: int, *, cached: int = 0, written: int = 0, whole: bool = True
    ) -> None:
        """Count one request. `cached` and `written` are as for `Prices.cost`."""
        with _CHANGED:
            self.spent += prompt + output
            self.cost += self.prices.cost(prompt, output, cached, written) if self.prices else 0.0
            bill.spent += prompt + output
            if whole:
                self.longest_reply = max(self.longest_reply, output)

    def cut_short(self) -> BudgetSpentError:
        """The error for a reply that ran into what was left of the budget."""
        self.exhausted = self.exhausted or self._room(0, 0)[1]
        return BudgetSpentError(
            f"The budget of {self.exhausted} ran out in the middle of a reply, which was not kept. Run again "
            f"to go on. If it stops here again, raise the budget or lower {option('max_output')}."
        )

    def _admitted(self, bill: Bill, prompt: int, wanted: int, since: float) -> int | None:
        """The limit with which a request may go now, or None if it must wait. Raises if waiting is no use."""
        if bill not in self.queue:
            # It has no place of its own, as when a method's thread asks, and a case may be waiting for it.
            self.queue.insert(0, bill)
        # Each case that is ahead is left room for its next request, which is taken to be like this one.
        stalled = not self.in_flight and monotonic() - max(since, self.last_reply_at) > TURN_SECONDS
        ahead = 0 if stalled else self._cases_ahead_of(bill)
        prompts = sum(each.prompt for each in self.in_flight) + (ahead + 1) * prompt
        replies = sum(each.reply for each in self.in_flight) + ahead * wanted
        room, budget = self._room(prompts, replies)
        alone = not ahead and not self.in_flight

        cannot_fit = alone and room < min(wanted, self.longest_reply)
        if cannot_fit:
            self.exhausted = self.exhausted or budget
        if cannot_fit or (self.exhausted and not bill.spent):
            raise BudgetSpentError(
                f"The next request would pass the budget of {self.exhausted}, so it was not sent. "
                "Run again to go on, with a larger budget if need be. Replies so far are kept."
            )
        if alone or room >= max(wanted, self.longest_reply):
            return min(room, wanted)
        return None

    def _cases_ahead_of(self, bill: Bill) -> int:
        """How many older cases have no request in flight, and may soon make one."""
        busy = {each.bill for each in self.in_flight}
        ahead = 0
        for older in self.queue:
            if older is bill or bill in older.waits_for:
                break
            if older not in busy and not older.ended:
                ahead += 1
        return ahead

    def _room(self, prompts: int, replies: int) -> tuple[int, str]:
        """The output tokens that would be left after these, under the tighter budget, with that in words."""
        rooms = []
        if self.budget is not None:
            left = self.budget - self.spent - prompts - replies
            rooms.append((left, f"{self.budget:,} tokens ({self.spent:,} are spent)"))
        if self.money_budget is not None and (prices := self.prices):
            dearest_input = max(prices.input * CACHE_WRITE_FACTOR, prices.cached)
            funds = (self.money_budget - self.cost) * MILLION - prompts * dearest_input
            left = math.floor(funds / max(prices.output, 1e-9)) - replies
            rooms.append((left, f"{money(self.money_budget)} in money ({money(self.cost)} is spent)"))
        return min(rooms)
