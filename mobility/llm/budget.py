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

from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.llm.prices import CACHE_WRITE_FACTOR, MILLION, Prices, money

USUAL_REPLY_TOKENS = 100

_CHANGED = threading.Condition()  # outside the meter, so that a meter can be copied


class BudgetSpentError(MobilityError):
    """The next request would pass a budget."""


@dataclass(eq=False)
class Bill:
    """One case's requests."""

    spent: int = 0
    waited: float = 0.0  # seconds held back, which are no part of the case's time
    ended: bool = False  # a thread of the user's may yet ask
    keys: list[str] = field(default_factory=list)  # where its replies are cached
    repeats: Counter[str] = field(default_factory=Counter)  # how often it has made each request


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
    begun: list[Bill] = field(default_factory=list)  # oldest first
    in_flight: list[tuple[Bill, int, int]] = field(default_factory=list)  # each with its prompt and limit

    @property
    def terms(self) -> tuple[object, ...]:
        """Copies of a model share a meter for as long as these stay the same."""
        return self.budget, self.money_budget, self.prices

    @property
    def is_limited(self) -> bool:
        return self.budget is not None or self.money_budget is not None

    @contextmanager
    def reserving(
        self, bill: Bill, prompt: int, wanted: int, raise_if_stopped: Callable[[], None]
    ) -> Iterator[int]:
        """Wait for room for one request, and hold it. Gives the reply's limit: `wanted`, or what is left."""
        began = monotonic()
        with _CHANGED:
            while (limit := self._admitted(bill, prompt, wanted)) is None:
                raise_if_stopped()
                _CHANGED.wait(0.2)
            self.in_flight.append(request := (bill, prompt, max(limit, self.longest_reply)))
        bill.waited += monotonic() - began
        try:
            yield limit
        finally:
            with _CHANGED:
                self.in_flight.remove(request)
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

    def release(self, bill: Bill) -> None:
        """Take a case out of the queue: it has ended, or waits for another case's reply."""
        with _CHANGED:
            if bill in self.begun:
                self.begun.remove(bill)
                _CHANGED.notify_all()

    def cut_short(self) -> BudgetSpentError:
        """The error for a reply that ran into what was left of the budget."""
        self.exhausted = self.exhausted or self._room(0, 0)[1]
        return BudgetSpentError(
            f"The budget of {self.exhausted} ran out in the middle of a reply, which was not kept. Run again "
            f"to go on. If it stops here again, raise the budget or lower {option('max_output')}."
        )

    def _admitted(self, bill: Bill, prompt: int, wanted: int) -> int | None:
        """The limit with which a request may go now, or None if it must wait. Raises if waiting is no use."""
        if bill not in self.begun:
            self.begun.append(bill)
        busy = {other for other, _, _ in self.in_flight}
        # An older case that is between two requests is left room for its next, taken to be like this one.
        before = self.begun[: self.begun.index(bill)]
        older = sum(other not in busy and not other.ended for other in before)
        prompts = sum(each for _, each, _ in self.in_flight) + (older + 1) * prompt
        replies = sum(each for _, _, each in self.in_flight) + older * wanted
        room, budget = self._room(prompts, replies)
        alone = not older and not self.in_flight
        if alone and room < min(wanted, self.longest_reply):
            self.exhausted = self.exhausted or budget
        elif not self.exhausted or bill.spent:
            return min(room, wanted) if alone or room >= max(wanted, self.longest_reply) else None
        raise BudgetSpentError(
            f"The next request would pass the budget of {self.exhausted}, so it was not sent. "
            "Run again to go on, with a larger budget if need be. Replies so far are kept."
        )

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
