"""A controller that lets the rules gather the evidence, and then asks the model once, with one table."""

from dataclasses import replace
from typing import Any

import numpy as np

from mobility.core.arrays import Ints, Ranking, totals
from mobility.core.clock import SATURDAY
from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import NEAR_HOURS, own_visits
from mobility.llm import Model
from mobility.methods.agents.case_text import CaseText, last_visits, near_this_hour
from mobility.methods.agents.control import Controller, Decision, Order, Recording, State

PROMPT = "decide"
CANDIDATES_SHOWN = 10
VISITS_SHOWN = 10
ANSWER_LENGTH = 5


class OneQuestion:
    """The rules take every step but the ranking.

    Args:
        withheld: The kinds of evidence whose tools an ablation has left out.
    """

    def __init__(self, model: Model, rules: Controller[Any], withheld: frozenset[str]) -> None:
        self._model, self._rules, self._withheld = model, rules, withheld

    def preferences(self, state: State) -> Any:
        return self._rules.preferences(state)  # type: ignore[attr-defined]

    def next_actions(self, state: State) -> Any:
        return self._rules.next_actions(state)

    def rank(self, state: State) -> Decision[Order]:
        by_rules = self._rules.rank(state)
        order, recording = by_rules.value, Recording(state.case, self._model)
        if len(order.ranking) < 2:
            return by_rules
        words = recording.ask.words

        def write(rows: int) -> str:
            table = self._table(state, words, order)  # first, so that its rows are P1, P2 and so on
            # A user's own tool says what it found in its own words.
            found = [call for call in state.calls if call.tool in state.tools_of_the_user]
            lines = [f"{call.tool}: {words.sentence(call.evidence.text)}" for call in found]
            if "recency" not in self._withheld:
                lines.append(f"Latest visits:\n{words.visits(state.case.recent, rows)}")
            return "\n".join((words.situation(), *table, *lines))

        shown = order.ranking[:CANDIDATES_SHOWN]
        for place in shown:
            words.handle(place)
        chosen = recording.ask.ranking(PROMPT, write, rows=VISITS_SHOWN, least=1, most=ANSWER_LENGTH)
        if not recording.answered:
            return replace(by_rules, notes=recording.notes())
        ranking: Ranking = tuple(dict.fromkeys((*chosen, *order.ranking)))[:RANKING_LENGTH]
        return recording.decision(Order(ranking))

    def _table(self, state: State, words: CaseText, order: Order) -> list[str]:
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
        return [" | ".join(row) for row in (columns, *zip(*columns.values(), strict=True))]


def _counts(case: Case) -> list[tuple[str, str, Ints]]:
    """Each column of counts: its kind of evidence, its title, and the visits that it counts among."""
    own, hours_off, onward = own_visits(case)
    weekend, near = case.now.weekday >= SATURDAY, hours_off <= NEAR_HOURS
    like_days = near & ((own.weekday >= SATURDAY) == weekend)
    return [
        ("recency", "All visits", own.place),
        (
            "habit",
            f"{'Weekend' if weekend else 'Workday'} visits {near_this_hour(case)}",
            own.place[like_days],
        ),
        ("moves", "Next after the last place", own.place[onward]),
    ]
