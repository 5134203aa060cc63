"""What a loop asks of whoever decides for it: rules, a model, or a recorded trace."""

from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from mobility.core.arrays import Floats, Ints
from mobility.history.case import Case
from mobility.methods.agents.all_tools import Tool
from mobility.tracing.events import Decider, Event, Preferences, Ranking, ToolCalled

T = TypeVar("T")


@dataclass(frozen=True)
class Action:
    """A tool call. Each argument is a list of category names, region names or place numbers."""

    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Decision(Generic[T]):
    value: T
    by: Decider = "rules"
    reason: str = ""
    notes: tuple[Event, ...] = ()  # the model calls and repairs that it took


@dataclass(frozen=True)
class Order:
    ranking: Ranking
    scores: tuple[float, ...] = ()


@dataclass
class State:
    """Where a loop stands. The loop writes it, and a controller only reads it."""

    case: Case
    tools: dict[str, Tool]  # those that may be called now
    candidates: Ints
    calls: list[ToolCalled] = field(default_factory=list)
    preferences: Preferences | None = None  # Tool4POI only
    composite: Floats | None = None  # AgentMob only: a score for each of `candidates`


class Controller(Protocol):
    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        """The tools to call this turn. None means that the evidence is enough."""

    def rank(self, state: State) -> Decision[Order]:
        """Order `state.candidates`, best first."""


class RetrievalController(Controller, Protocol):
    def preferences(self, state: State) -> Decision[Preferences]:
        """Sum up the user's long-term tastes."""
