"""A count of the tokens that a run has paid for, which stops it at its budget."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mobility.errors import MobilityError

_LOCK = threading.Lock()  # outside the meter, so that a meter can be copied


class BudgetSpentError(MobilityError):
    """The next request would pass the token budget."""


@dataclass
class Meter:
    spent: int = 0  # as reported, or estimated where the server reports nothing
    in_flight: int = 0

    @contextmanager
    def reserving(self, tokens: int, budget: int | None) -> Iterator[None]:
        """Hold room for one request, so that concurrent ones cannot pass the budget together."""
        with _LOCK:
            if budget is not None and self.spent + self.in_flight + tokens > budget:
                raise BudgetSpentError(
                    f"The next request would pass the budget of {budget:,} tokens, so it was not sent. "
                    "Run again to go on, with a larger budget if need be. Replies so far are kept."
                )
            self.in_flight += tokens
        try:
            yield
        finally:
            with _LOCK:
                self.in_flight -= tokens

    def add(self, tokens: int) -> None:
        with _LOCK:
            self.spent += tokens
