"""Tool4POI with a ranker behind it: the ranker retrieves, and the rules follow its order."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mobility.core.arrays import Ints
from mobility.core.wording import counted
from mobility.history.case import Case
from mobility.history.habits import favourites
from mobility.methods.agents.control import Decision, Order, State, order_by
from mobility.methods.agents.tool import Finding, Tool
from mobility.methods.agents.tool4poi.rules import Tool4PoiRules
from mobility.methods.agents.tool4poi.tools import TOOLS, among, find_potential
from mobility.tracing.events import Evidence, Scored
from mobility.tracing.sentences import place_bars

_DESCRIPTION = "Keep the user's own places and promising new ones, likeliest first."
_NARROWING = {each.name for each in TOOLS if each.role in ("filter", "sort")}


def retrieving_from(scored: Scored, tools: Sequence[Tool]) -> list[Tool]:
    likely = replace(find_potential, description=_DESCRIPTION, run=partial(_find_likely, scored))
    return [likely if each == find_potential else each for each in tools]


def _find_likely(scored: Scored, case: Case, candidates: Ints) -> Finding:
    places = np.array(scored.places)
    own = len(set(scored.places).intersection(favourites(case).tolist()))
    text = f"The scorer retrieves {counted(own, 'place')} that the user knows and {len(places) - own} new."
    kept = among(case, places, candidates)
    charts = (
        place_bars("Probability", places[kept], np.array(scored.probabilities)[kept])
        if scored.probabilities
        else ()
    )
    return Finding(Evidence((text,), charts), places[kept])


class RankedRules(Tool4PoiRules):
    def usable(self, state: State) -> list[Tool]:
        # On validation each filter loses true places, and sorting by distance loses the order.
        return [each for each in super().usable(state) if not (_retrieves(state) and each.name in _NARROWING)]

    def reason(self, tool: Tool, state: State) -> str:
        if tool.name == find_potential.name:
            return "Start from the scorer's retrieval."
        if tool.role == "finish" and _retrieves(state):
            return "The scorer has put the candidates in order, so no filter is needed."
        return super().reason(tool, state)

    def rank(self, state: State) -> Decision[Order]:
        assert state.scored
        chances = state.scored.chances
        scores = chances or {place: 1 / rank for rank, place in enumerate(state.scored.places, 1)}
        order = order_by(
            state.candidates, np.array([scores.get(place, 0.0) for place in state.candidates.tolist()])
        )
        return Decision(order, reason=f"By the scorer's {'probability' if chances else 'order'}.")


def _retrieves(state: State) -> bool:
    """If an ablation took the retrieval away, the paper's filters must do."""
    return find_potential.name in {*state.tools, *(call.tool for call in state.calls)}
