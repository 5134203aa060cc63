"""What tokens cost, at prices that the user gives. None are built in, because providers change them."""

from dataclasses import dataclass
from math import isfinite
from typing import Any

from mobility.core.errors import MobilityError

MILLION = 1_000_000
CACHE_WRITE_FACTOR = 1.25  # times the input price, where a provider reports writing to its cache


@dataclass(frozen=True)
class Prices:
    """The prices of a million tokens, in any one currency. `cached` is for input that the provider cached."""

    input: float
    cached: float
    output: float

    @classmethod
    def of(cls, input: float | None, cached: float | None, output: float | None) -> "Prices | None":
        """Check the prices that a user gave, if any. By default, cached input costs as other input does."""
        given = [price for price in (input, cached, output) if price is not None]
        if wrong := [price for price in given if not is_number(price) or price < 0]:
            raise MobilityError(f"A price is a number of 0 or more, for a million tokens, not {wrong[0]!r}.")
        if input is None or output is None:
            if given:
                raise MobilityError("A cost needs both the input price and the output price. Give both.")
            return None
        return cls(float(input), float(input if cached is None else cached), float(output))

    def cost(self, prompt: Any, output: Any, cached: Any = 0, written: Any = 0) -> Any:
        """The cost of counts, or of columns of them.

        `cached` and `written` are the prompt's tokens that came from, or went to, a provider's cache.
        """
        at_input_price = prompt - cached + (CACHE_WRITE_FACTOR - 1) * written
        return (at_input_price * self.input + cached * self.cached + output * self.output) / MILLION


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value)


def money(amount: float) -> str:
    """An amount with two decimals, or as many as show a small amount's first two digits."""
    decimals = 1 - int(f"{amount:.1e}".partition("e")[2])
    return f"{amount:,.2f}" if decimals <= 2 else f"{amount:.{decimals}f}".rstrip("0")
