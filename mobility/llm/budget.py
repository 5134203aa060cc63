"""A count of the tokens that a run has paid for, which holds workers back and then stops it at its budget."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic

from mobility.core.errors import CancelledError, MobilityError

USUAL_REPLY_TOKENS = 100
UNSEEN_REPLY_TOKENS = 32_000  # what a reasoning model might write, for all that is known at first

_CHANGED = threading.Condition()  # outside the meter, so that a meter can be copied


class BudgetSpentError(MobilityError):
    """The next request would pass the token budget."""


@dataclass(eq=False)
class Bill:
    """One case's requests."""

    spent: int = 0
    prompt: int = 0  # our count of its latest
    in_flight: bool = False
    waited: float = 0.0  # seconds held back, which are no part of the case's time


@dataclass
class Meter:
    """The oldest case has first claim on the budget. Another sends only if there is room to finish both."""

    budget: int | None = None
    spent: int = 0  # as reported, or estimated where the server reports nothing
    longest_reply: int = (
        USUAL_REPLY_TOKENS  # the most that a request has cost, beyond our count of its prompt
    )
    dearest_case: int = 0
    cases: int = 0  # those that were paid for to their end
    exhausted: bool = False
    begun: list[Bill] = field(default_factory=list)  # oldest first

    @contextmanager
    def case(self) -> Iterator[Bill]:
        bill, ended = Bill(), False
        try:
            yield bill
            ended = True
        finally:
            with _CHANGED:
                self.begun = [other for other in self.begun if other is not bill]
                self.dearest_case = max(self.dearest_case, bill.spent)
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
            while self.budget is not None and not self._admits(bill, self.budget):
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

    def add(self, bill: Bill, tokens: int) -> None:
        with _CHANGED:
            self.spent += tokens
            bill.spent += tokens
            self.longest_reply = max(self.longest_reply, tokens - bill.prompt)

    def _admits(self, bill: Bill, budget: int) -> bool:
        """Raises where waiting cannot help."""
        # Requests that are sent together overshoot together, so each is allowed more than has been seen.
        reply = max(2 * self.longest_reply, UNSEEN_REPLY_TOKENS // (self.cases + 1) ** 2)
        turn = self.begun.index(bill) + 1
        later = sum(other.prompt + reply for other in self.begun[turn:] if other.in_flight)
        if turn == 1:
            needed = bill.prompt + self.longest_reply
        else:
            needed = sum(
                max(each.prompt + reply, self.dearest_case - each.spent) for each in self.begun[:turn]
            )
        fits = self.spent + later + needed <= budget
        if (self.exhausted and not bill.spent) or (turn == 1 and not later and not fits):
            self.exhausted = True
            raise BudgetSpentError(
                f"The next request would pass the budget of {budget:,} tokens ({self.spent:,} are spent), "
                "so it was not sent. Run again to go on, with a larger budget if need be. "
                "Replies so far are kept."
            )
        return fits
