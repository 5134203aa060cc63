"""What a batch will cost, found by a dry run of a few of its cases without calling the model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mobility.llm.model import Model
from mobility.llm.prices import money
from mobility.tracing.events import Event, ModelCalled

_OWN_CLIENT = (
    "The method uses its own client, so only each case's first prompt is counted: "
    "the replies, and what it asks after them, cannot be told without sending."
)
_NONE_SEEN = (
    "No call was seen in the sampled cases. "
    "If the method calls a model at an address of its own, those calls are unknown."
)


@dataclass(frozen=True)
class CostEstimate:
    """What a run is expected to take.

    Each range runs from a model that calls its tools in one turn to one that calls them one by one.

    Attributes:
        cases: How many are still to be answered.
        calls, tokens: The fewest and the most expected.
        cost: The same in money, with no input counted as cached. None with no prices.
        unforeseen: Why the run may take more, if the dry run could not tell all that the method will ask.
    """

    cases: int
    calls: tuple[int, int]
    tokens: tuple[int, int]
    cost: tuple[float, float] | None = None
    unforeseen: str = ""

    @classmethod
    def total(cls, parts: Sequence["CostEstimate"]) -> "CostEstimate":
        """The sum of these `parts`."""
        costs = [part.cost for part in parts if part.cost is not None]
        return cls(
            cases=sum(part.cases for part in parts),
            calls=_added([part.calls for part in parts]),
            tokens=_added([part.tokens for part in parts]),
            cost=_added(costs) if len(costs) == len(parts) else None,
            unforeseen=" ".join(dict.fromkeys(part.unforeseen for part in parts if part.unforeseen)),
        )

    def sentence(self) -> str:
        """The estimate, in words."""
        if not self.calls[1]:
            return self.unforeseen or "No calls are expected: the sampled cases are cached or need no model."
        cost = f", costing {_span(self.cost, money)} at your prices" if self.cost else ""
        amount = f"{_span(self.calls)} calls and {_span(self.tokens)} tokens{cost}"
        if self.unforeseen:
            return f"At least {amount}. {self.unforeseen}"
        return f"About {amount}, before any reasoning tokens or repeated questions."


def estimate(model: Model, run: Callable[[Model], Iterable[Iterable[Event]]], cases: int) -> CostEstimate:
    """Estimate so many cases. `run` gives the events of each sample case under the model it is handed."""
    calls, tokens, costs = [], [], []
    for stand_in in (model.with_run_state(dry_run="together"), model.with_run_state(dry_run="in turn")):
        traces = [list(events) for events in run(stand_in)]
        seen = [event for events in traces for event in events if isinstance(event, ModelCalled)]
        paid = [call for call in seen if not call.cached]
        scale = cases / max(len(traces), 1)
        calls.append(round(scale * len(paid)))
        prompt = scale * sum(call.prompt_tokens or 0 for call in paid)
        output = scale * sum(call.completion_tokens or 0 for call in paid)
        tokens.append(round(prompt + output))
        if model.prices:
            costs.append(model.prices.cost(prompt, output))
    cost = (min(costs), max(costs)) if costs else None
    unforeseen = ""
    if any(call.own_client for call in paid):
        unforeseen = _OWN_CLIENT
    elif traces and not seen:
        unforeseen = _NONE_SEEN
    return CostEstimate(cases, (min(calls), max(calls)), (min(tokens), max(tokens)), cost, unforeseen)


def _added(ranges: Sequence[tuple[Any, Any]]) -> tuple[Any, Any]:
    return sum(low for low, _ in ranges), sum(high for _, high in ranges)


def _span(ends: tuple[float, float], written: Callable[[float], str] = "{:,.0f}".format) -> str:
    """A range to two significant figures, or one figure if its ends are then the same."""
    return " to ".join(dict.fromkeys(written(float(f"{end:.2g}")) for end in ends))
