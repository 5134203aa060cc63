"""A controller that lets the rules gather the evidence, and then asks the model once, with one table."""

from typing import Any

import numpy as np

from mobility.core.arrays import Ints, totals
from mobility.core.clock import SATURDAY
from mobility.history.case import Case
from mobility.history.habits import NEAR_HOURS, own_visits
from mobility.llm import Model
from mobility.methods.agents.case_text import CaseText, last_visits, near_this_hour
from mobility.methods.agents.control import ControllerAsker, Decision, State
from mobility.tracing.events import Preferences, Ranked

CANDIDATES_SHOWN = 10
VISITS_SHOWN = 10
ANSWER_LENGTH = 5


class OneQuestion:
    """Leaves every step to the rules except the ranking.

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
