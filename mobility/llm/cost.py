"""What a batch will cost, found by a dry run of a few of its cases without calling the model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mobility.llm.model import Model
from mobility.llm.prices import money
from mobility.tracing.events import Event, ModelCalled


@dataclass(frozen=True)
class CostEstimate:
    """What a run is expected to take.

    Each range runs from a model that calls its tools in one turn to one that calls them one by one.

    Attributes:
        cases: How many are still to be answered.
        calls, tokens: The fewest and the most expected.
        cost: The same in money, with no input counted as cached. None with no prices.
    """

    cases: int
    calls: tuple[int, int]
    tokens: tuple[int, int]
    cost: tuple[float, float] | None = None

    @classmethod
    def total(cls, parts: Sequence["CostEstimate"]) -> "CostEstimate":
        """The sum of these `parts`."""

        def added(spans: list[Any]) -> Any:
            return None if None in spans else (sum(low for low, _ in spans), sum(high for _, high in spans))

        spans = (added([getattr(part, name) for part in parts]) for name in ("calls", "tokens", "cost"))
        return cls(sum(part.cases for part in parts), *spans)

    def sentence(self) -> str:
        """The estimate, in words."""
        if not self.calls[1]:
            return "No calls are expected: the sampled cases are cached or need no model."
        cost = f"costing {_span(self.cost, money)} at your prices, " if self.cost else ""
        return (
            f"About {_span(self.calls)} calls and {_span(self.tokens)} tokens, {cost}"
            "before any reasoning tokens or repeated questions."
        )


def estimate(model: Model, run: Callable[[Model], Iterable[Iterable[Event]]], cases: int) -> CostEstimate:
    """`run` gives the events of each sample case under the model it is handed. Cached replies are free."""
    calls, tokens, costs = [], [], []
    for stand_in in (replace(model, dry_run="together"), replace(model, dry_run="in turn")):
        traces = [list(events) for events in run(stand_in)]
        paid = [e for events in traces for e in events if isinstance(e, ModelCalled) and not e.cached]
        scale = cases / max(len(traces), 1)
        calls.append(round(scale * len(paid)))
        prompt = scale * sum(call.prompt_tokens or 0 for call in paid)
        output = scale * sum(call.completion_tokens or 0 for call in paid)
        tokens.append(round(prompt + output))
        costs += [model.prices.cost(prompt, output)] if model.prices else []
    cost = (min(costs), max(costs)) if costs else None
    return CostEstimate(cases, (min(calls), max(calls)), (min(tokens), max(tokens)), cost)


def _span(ends: tuple[float, float], written: Callable[[float], str] = "{:,.0f}".format) -> str:
    return " to ".join(dict.fromkeys(written(float(f"{end:.2g}")) for end in ends))
