"""A controller that repeats a recorded trace up to a step, makes one change, and then hands over."""

from collections import deque
from typing import cast

from mobility.methods.agents.control import Controller, Decision, Order, RetrievalController, State
from mobility.tracing.events import Event, Mended, ModelCalled, Preferences, Ranked, Stopped, ToolCalled
from mobility.tracing.forks import Action, Fork


class Replay:
    def __init__(self, fork: Fork, live: Controller) -> None:
        self._live, self._change = live, fork.change
        self._recorded: deque[tuple[Event, tuple[Event, ...]]] = deque()
        notes: list[Event] = []
        for event in fork.replayed:
            if isinstance(event, ModelCalled | Mended):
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
        return cast(RetrievalController, self._live).preferences(state)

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
