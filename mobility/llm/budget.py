"""A count of what a run has paid, in tokens and money, which holds workers back and stops it at a budget."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

from mobility.core.errors import CancelledError, MobilityError
from mobility.llm.prices import MILLION, Prices, money

USUAL_REPLY_TOKENS = 100
UNSEEN_REPLY_TOKENS = 32_000  # what a reasoning model might write, for all that is known at first

_CHANGED = threading.Condition()  # outside the meter, so that a meter can be copied


class BudgetSpentError(MobilityError):
    """The next request would pass a budget."""


@dataclass(eq=False)
class Bill:
    """One case's requests."""

    spent: int = 0
    cost: float = 0.0
    prompt: int = 0  # our count of its latest
    in_flight: bool = False
    waited: float = 0.0  # seconds held back, which are no part of the case's time


class _Limit(NamedTuple):
    """One budget as it stands now, in its own unit."""

    left: float
    prompt_token: float  # the most that one can take of it
    reply_token: float
    to_finish: Callable[[Bill], float]
    told: str

    def request(self, bill: Bill, reply: int) -> float:
        return bill.prompt * self.prompt_token + reply * self.reply_token


@dataclass
class Meter:
    """The oldest case has first claim on the budget. Another sends only if there is room to finish both."""

    budget: int | None = None
    money_budget: float | None = None
    prices: Prices | None = None
    spent: int = 0  # as reported, or estimated where the server reports nothing
    cost: float = 0.0  # of those tokens, if there are prices
    # The most tokens that a request has taken, beyond our count of its prompt.
    longest_reply: int = USUAL_REPLY_TOKENS
    longest_case: int = 0
    dearest_case: float = 0.0
    cases: int = 0  # those that were paid for to their end
    exhausted: str = ""  # the budget that has run out, in words
    begun: list[Bill] = field(default_factory=list)  # oldest first

    @property
    def terms(self) -> tuple[object, ...]:
        """Copies of a model share a meter for as long as these stay the same."""
        return self.budget, self.money_budget, self.prices

    @contextmanager
    def case(self) -> Iterator[Bill]:
        bill, ended = Bill(), False
        try:
            yield bill
            ended = True
        finally:
            with _CHANGED:
                self.begun = [other for other in self.begun if other is not bill]
                self.longest_case = max(self.longest_case, bill.spent)
                self.dearest_case = max(self.dearest_case, bill.cost)
                self.cases += ended and bill.spent > 0
                _CHANGED.notify_all()

    @contextmanager
    def reserving(self, bill: Bill, prompt: int, stop: threading.Event) -> Iterator[None]:
        """Wait until there is room for one request, and hold it."""
        began = monotonic()
        with _CHANGED:
            bill.prompt = prompt
            if bill not in self.begun:
                self.begun.append(bill)
            while not all(self._admits(bill, limit) for limit in self._limits()):
                if stop.is_set():
                    raise CancelledError("Stopped before the model was asked.")
                _CHANGED.wait(0.2)
            bill.in_flight = True
        bill.waited += monotonic() - began
        try:
            yield
        finally:
            with _CHANGED:
                bill.in_flight = False
                _CHANGED.notify_all()

    def add(self, bill: Bill, prompt: int, output: int, cached: int = 0) -> None:
        cost = self.prices.cost(prompt, output, cached) if self.prices else 0.0
        with _CHANGED:
            self.spent, self.cost = self.spent + prompt + output, self.cost + cost
            bill.spent, bill.cost = bill.spent + prompt + output, bill.cost + cost
            # A prompt shorter than our count makes up for none of the output, which is dearer.
            self.longest_reply = max(self.longest_reply, output + max(prompt - bill.prompt, 0))

    def _limits(self) -> Iterator[_Limit]:
        if self.budget is not None:
            told = f"{self.budget:,} tokens ({self.spent:,} are spent)"
            yield _Limit(self.budget - self.spent, 1, 1, lambda bill: self.longest_case - bill.spent, told)
        if self.money_budget is not None and (prices := self.prices):
            told = f"{money(self.money_budget)} in money ({money(self.cost)} is spent)"
            prompt = max(prices.input, prices.cached) / MILLION
            left, reply = self.money_budget - self.cost, max(prompt, prices.output / MILLION)
            yield _Limit(left, prompt, reply, lambda bill: self.dearest_case - bill.cost, told)

    def _admits(self, bill: Bill, limit: _Limit) -> bool:
        """Raises where waiting cannot help."""
        # Requests that are sent together overshoot together, so each is allowed more than has been seen.
        reply = max(2 * self.longest_reply, UNSEEN_REPLY_TOKENS // (self.cases + 1) ** 2)
        turn = self.begun.index(bill) + 1
        later = sum(limit.request(other, reply) for other in self.begun[turn:] if other.in_flight)
        if turn == 1:
            needed = limit.request(bill, self.longest_reply)
        else:
            needed = sum(max(limit.request(each, reply), limit.to_finish(each)) for each in self.begun[:turn])
        fits = later + needed <= limit.left
        if (self.exhausted and not bill.spent) or (turn == 1 and not later and not fits):
            self.exhausted = self.exhausted or limit.told
            raise BudgetSpentError(
                f"The next request would pass the budget of {self.exhausted}, so it was not sent. "
                "Run again to go on, with a larger budget if need be. Replies so far are kept."
            )
        return fits
