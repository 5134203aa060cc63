"""Controllers, which decide for an agent's loop: what they are asked, and the two that any agent can use."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from mobility.core.arrays import Floats, Ints, Ranking, best_first, totals
from mobility.core.clock import SATURDAY
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import NEAR_HOURS, own_visits
from mobility.llm import Model
from mobility.methods.agents.asker import Asker
from mobility.methods.agents.case_text import CaseText, last_visits, near_this_hour
from mobility.methods.agents.tool import Tool, leading_scores
from mobility.methods.work import work_of
from mobility.tracing.events import (
    BadReply,
    Decider,
    Event,
    ModelCalled,
    Preferences,
    Ranked,
    Scored,
    Stopped,
    ToolCalled,
)
from mobility.tracing.forks import Action, Fork

# For `OneQuestion`.
CANDIDATES_SHOWN = 10
VISITS_SHOWN = 10
ANSWER_LENGTH = 5


class Decision(NamedTuple):
    """The tools to call in one turn. With none, the evidence is enough."""

    actions: tuple[Action, ...]
    by: Decider = "rules"
    reason: str = ""


@dataclass
class State:
    """Where a loop stands. The loop writes it, and a controller only reads it."""

    case: Case
    tools: dict[str, Tool]  # those that may be called now
    candidates: Ints
    scored: Scored | None = None  # where the agent has a ranker behind it
    calls: list[ToolCalled] = field(default_factory=list)


S = TypeVar("S", bound=State, contravariant=True)


class Controller(Protocol[S]):
    """Whoever decides for a loop: rules, a model, or a recorded trace."""

    def next_actions(self, state: S) -> Decision:
        """Choose the tools to call this turn."""

    def rank(self, state: S) -> Ranked:
        """Order `state.candidates`, best first. The loop gives the stage its name."""


def ranked_by_score(candidates: Ints, scores: Floats, reason: str = "") -> Ranked:
    """The rules' ranking of some candidates, highest score first."""
    leaders = best_first(scores)[:RANKING_LENGTH]
    return Ranked("", tuple(candidates[leaders].tolist()), leading_scores(scores, leaders), reason=reason)


class ControllerAsker(Asker):
    """An `Asker` with handles of its own. It records the model's calls, and the loop makes the steps."""

    def __init__(self, case: Case, model: Model) -> None:
        super().__init__(case, model, words=CaseText(case, own_handles=True), record=self._receive)
        self._answer: Ranked | None = None

    def models_ranking(self, rest: Ranking) -> Ranked | None:
        """The places that the model ranked, and then the `rest`. None if it gave no valid ranking."""
        if not self._answer:
            return None
        ranking = tuple(dict.fromkeys((*self._answer.ranking, *rest)))
        return Ranked("", ranking[:RANKING_LENGTH], by="model", reason=self._answer.reason)

    def _receive(self, event: Event) -> None:
        if isinstance(event, ModelCalled | BadReply):
            work_of(self.case).record(event)
        elif isinstance(event, Ranked) and event.by == "model":
            self._answer = event


class OneQuestion:
    """A controller that lets the rules gather the evidence, and then asks the model once, with one table.

    Args:
        withheld: The kinds of evidence whose tools an ablation has left out.
        users_tools: The names of the user's own tools, whose findings the table has no column for.
    """

    def __init__(self, model: Model, rules: Any, withheld: frozenset[str], users_tools: set[str]) -> None:
        self._model, self._rules, self._withheld, self._users_tools = model, rules, withheld, users_tools

    def preferences(self, state: State) -> Preferences:
        return self._rules.preferences(state)

    def next_actions(self, state: State) -> Decision:
        return self._rules.next_actions(state)

    def rank(self, state: State) -> Ranked:
        by_rules: Ranked = self._rules.rank(state)
        if len(by_rules.ranking) < 2:
            return by_rules
        ask = ControllerAsker(state.case, self._model)
        words = ask.words
        for place in by_rules.ranking[:CANDIDATES_SHOWN]:  # so that the table's rows are P1, P2 and so on
            words.handle(place)

        def write(rows: int) -> str:
            table = self._table(state, words, by_rules)
            calls = [call for call in state.calls if call.tool in self._users_tools]
            lines = [f"{call.tool}: {words.sentence(call.evidence.text)}" for call in calls]
            if "recency" not in self._withheld:
                lines.append(f"Latest visits:\n{words.visits(state.case.recent, rows)}")
            return "\n".join((words.situation(), *table, *lines))

        ask.ranking("decide", write, rows=VISITS_SHOWN, least=1, most=ANSWER_LENGTH)
        return ask.models_ranking(by_rules.ranking) or by_rules

    def _table(self, state: State, words: CaseText, order: Ranked) -> list[str]:
        shown = np.array(order.ranking[:CANDIDATES_SHOWN])
        label = words.place if "distance" in self._withheld else words.located
        columns = {"Candidate": [label(place) for place in shown.tolist()]}
        if state.scored and state.scored.probabilities:
            columns["Probability"] = [f"{score:.0%}" for score in order.scores[: len(shown)]]
        for kind, title, places in _counts(state.case):
            if kind not in self._withheld:
                columns[title] = [f"{count:.0f}/{len(places)}" for count in totals(shown, places)]
        if "recency" not in self._withheld:
            columns["Last visit"] = last_visits(state.case, shown)
        rows = zip(*columns.values(), strict=True)
        return [" | ".join(columns), *(" | ".join(row) for row in rows)]


def _counts(case: Case) -> list[tuple[str, str, Ints]]:
    """Each column of counts: its kind of evidence, its title, and the visits that it counts among."""
    own, hours_off, onward = own_visits(case)
    weekend = case.now.weekday >= SATURDAY
    alike = (hours_off <= NEAR_HOURS) & ((own.weekday >= SATURDAY) == weekend)
    kind_of_day = "Weekend" if weekend else "Workday"
    return [
        ("recency", "All visits", own.place),
        ("habit", f"{kind_of_day} visits {near_this_hour(case)}", own.place[alike]),
        ("moves", "Next after the last place", own.place[onward]),
    ]


class Replay:
    """A controller that repeats a recorded trace up to a step, makes one change, and then hands over."""

    def __init__(self, fork: Fork, live: Any) -> None:
        self._live, self._change = live, fork.change
        # Each recorded decision, with the model's calls that led to it.
        self._recorded: deque[tuple[Event, list[Event]]] = deque()
        calls: list[Event] = []
        for event in fork.replayed:
            if isinstance(event, ModelCalled | BadReply):
                calls.append(event)
            elif _is_decision(event):
                self._recorded.append((event, calls))
                calls = []

    def preferences(self, state: State) -> Preferences:
        if self._recorded and isinstance(recorded := self._recorded[0][0], Preferences):
            self._next(state)
            return recorded
        if isinstance(self._change, Preferences):
            chosen, self._change = self._change, None
            return Preferences(chosen.categories, chosen.regions, chosen.times, by="user")
        return self._live.preferences(state)

    def next_actions(self, state: State) -> Decision:
        if recorded := self._next(state):
            if isinstance(recorded, ToolCalled):
                return Decision((Action(recorded.tool, recorded.arguments),), recorded.by, recorded.reason)
            return Decision(())
        if isinstance(self._change, Action):
            chosen, self._change = self._change, None
            return Decision((chosen,), "user")
        return self._live.next_actions(state)

    def rank(self, state: State) -> Ranked:
        while recorded := self._next(state):
            if isinstance(recorded, Ranked):
                return recorded
        return self._live.rank(state)

    def _next(self, state: State) -> Event | None:
        """Take the next recorded decision, and put the model's calls for it in the new trace."""
        if not self._recorded:
            return None
        decision, calls = self._recorded.popleft()
        for call in calls:
            work_of(state.case).record(call)
        return decision


def _is_decision(event: Event) -> bool:
    if isinstance(event, Ranked):
        return event.role == "decision"
    return isinstance(event, Preferences | ToolCalled | Stopped)
