"""What a loop asks of whoever decides for it: rules, a model, or a recorded trace."""

from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from mobility.core.arrays import Floats, Ints, Ranking, best_first
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.agents.tool import Tool
from mobility.tracing.events import Decider, Event, Preferences, Scored, ToolCalled
from mobility.tracing.forks import Action

T = TypeVar("T")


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


def order_by(candidates: Ints, scores: Floats) -> Order:
    leaders = best_first(scores)[:RANKING_LENGTH]
    return Order(tuple(candidates[leaders].tolist()), leading_scores(scores, leaders))


def leading_scores(scores: Floats, order: Ints) -> tuple[float, ...]:
    return tuple(scores[order[:RANKING_LENGTH]].round(4).tolist())


@dataclass
class State:
    """Where a loop stands. The loop writes it, and a controller only reads it."""

    case: Case
    tools: dict[str, Tool]  # those that may be called now
    candidates: Ints
    calls: list[ToolCalled] = field(default_factory=list)
    scored: Scored | None = None  # where the agent has a ranker behind it
    preferences: Preferences | None = None  # Tool4POI only
    composite: Floats | None = None  # AgentMob only: a score for each of `candidates`
    parts: dict[str, Floats] = field(default_factory=dict)  # AgentMob only: each tool's part in those scores


class Controller(Protocol):
    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        """The tools to call this turn. None means that the evidence is enough."""

    def rank(self, state: State) -> Decision[Order]:
        """Order `state.candidates`, best first."""


class RetrievalController(Controller, Protocol):
    def preferences(self, state: State) -> Decision[Preferences]:
        """Sum up the user's long-term tastes."""
