"""What a loop asks of whoever decides for it: rules, a model, or a recorded trace."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from mobility.core.arrays import Floats, Ints, Ranking, best_first
from mobility.history.case import RANKING_LENGTH, Case
from mobility.llm import Model
from mobility.methods.agents.asker import Asker
from mobility.methods.agents.case_text import CaseText
from mobility.methods.agents.tool import Tool, leading_scores
from mobility.tracing.events import (
    BadReply,
    Decider,
    Event,
    ModelCalled,
    Noted,
    Preferences,
    Ranked,
    Scored,
    Stopped,
    ToolCalled,
)
from mobility.tracing.forks import Action, Fork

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


@dataclass
class State:
    """Where a loop stands. The loop writes it, and a controller only reads it."""

    case: Case
    tools: dict[str, Tool]  # those that may be called now
    candidates: Ints
    scored: Scored | None = None  # where the agent has a ranker behind it
    calls: list[ToolCalled] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tools_of_the_user = {name for name, tool in self.tools.items() if tool.checked}


S = TypeVar("S", bound=State, contravariant=True)


class Controller(Protocol[S]):
    def next_actions(self, state: S) -> Decision[tuple[Action, ...]]:
        """The tools to call this turn. None means that the evidence is enough."""

    def rank(self, state: S) -> Decision[Order]:
        """Order `state.candidates`, best first."""


class Recording:
    """An `Asker` for a controller. The loop makes its own steps, so the asker's become `Decision`s."""

    def __init__(self, case: Case, model: Model) -> None:
        self._events: list[Event] = []
        self.ask = Asker(case, model, words=CaseText(case, own_handles=True), record=self._events.append)

    @property
    def answered(self) -> bool:
        """Whether the model gave a valid answer to the latest question."""
        return any(isinstance(event, Noted | Ranked) and event.by == "model" for event in self._events)

    def notes(self) -> tuple[Event, ...]:
        """The calls and repairs since this was last asked for."""
        notes = tuple(event for event in self._events if isinstance(event, ModelCalled | BadReply))
        self._events.clear()
        return notes

    def decision(self, value: T, reason: str = "") -> Decision[T]:
        reasons = [event.reason for event in self._events if isinstance(event, Noted | Ranked)]
        return Decision(value, "model", reasons[-1] if reasons else reason, self.notes())


class Replay:
    """A controller that repeats a recorded trace up to a step, makes one change, and then hands over."""

    def __init__(self, fork: Fork, live: Any) -> None:
        self._live, self._change = live, fork.change
        self._recorded: deque[tuple[Event, tuple[Event, ...]]] = deque()
        notes: list[Event] = []
        for event in fork.replayed:
            if isinstance(event, ModelCalled | BadReply):
                notes.append(event)
            elif _is_decision(event):
                self._recorded.append((event, tuple(notes)))
                notes = []

    def preferences(self, state: State) -> Decision[Preferences]:
        if self._recorded and isinstance(event := self._recorded[0][0], Preferences):
            return Decision(event, event.by, event.reason, self._recorded.popleft()[1])
        if isinstance(self._change, Preferences):
            chosen, self._change = self._change, None
            return Decision(chosen, "user")
        return self._live.preferences(state)

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        if self._recorded:
            event, notes = self._recorded.popleft()
            if isinstance(event, ToolCalled):
                return Decision((Action(event.tool, event.arguments),), event.by, event.reason, notes)
            return Decision((), notes=notes)
        if isinstance(self._change, Action):
            chosen, self._change = self._change, None
            return Decision((chosen,), "user")
        return self._live.next_actions(state)

    def rank(self, state: State) -> Decision[Order]:
        for event, notes in self._recorded:
            if isinstance(event, Ranked):
                return Decision(Order(event.ranking, event.scores), event.by, event.reason, notes)
        return self._live.rank(state)


def _is_decision(event: Event) -> bool:
    if isinstance(event, Ranked):
        return event.role == "decision"
    return isinstance(event, Preferences | ToolCalled | Stopped)
