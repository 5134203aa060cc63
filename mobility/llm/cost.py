"""What a batch will cost, found by a dry run of a few of its cases without calling the model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from mobility.llm.model import Model
from mobility.tracing.events import Event, ModelCalled


@dataclass(frozen=True)
class CostEstimate:
    """Each range runs from a model that calls its tools in one turn to one that calls them one by one.

    Attributes:
        cases: How many are still to be answered.
        calls, tokens: The fewest and the most expected.
    """

    cases: int
    calls: tuple[int, int]
    tokens: tuple[int, int]

    def sentence(self) -> str:
        """The estimate, in words."""
        if not self.calls[1]:
            return "No calls are expected: the sampled cases are cached or need no model."
        return (
            f"About {_span(self.calls)} calls and {_span(self.tokens)} tokens, "
            "before any reasoning tokens or repeated questions."
        )


def estimate(model: Model, run: Callable[[Model], Iterable[Iterable[Event]]], cases: int) -> CostEstimate:
    """`run` gives the events of each sample case under the model it is handed. Cached replies are free."""
    calls, tokens = [], []
    for stand_in in (replace(model, dry_run="together"), replace(model, dry_run="in turn")):
        traces = [list(events) for events in run(stand_in)]
        paid = [e for events in traces for e in events if isinstance(e, ModelCalled) and not e.cached]
        scale = cases / max(len(traces), 1)
        calls.append(round(scale * len(paid)))
        tokens.append(round(scale * sum((e.prompt_tokens or 0) + (e.completion_tokens or 0) for e in paid)))
    return CostEstimate(cases, (min(calls), max(calls)), (min(tokens), max(tokens)))


def _span(ends: tuple[int, int]) -> str:
    return " to ".join(dict.fromkeys(f"{float(f'{end:.2g}'):,.0f}" for end in ends))
