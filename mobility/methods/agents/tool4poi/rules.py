"""Tool4POI under rules. They need no model, and are what a model's failed step falls back to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

from mobility.core.arrays import Ints, commonest, totals
from mobility.core.wording import counted
from mobility.history.case import Case
from mobility.history.habits import days_ago, favourites, hours_apart
from mobility.methods.agents.control import Controller, Decision, State, ranked_by_score
from mobility.methods.agents.tool import Finding, Tool, place_bars
from mobility.methods.agents.tool4poi import tools
from mobility.tracing.events import Evidence, Preferences, Ranked, Scored
from mobility.tracing.forks import Action

PREFERRED_CATEGORIES = 15
PREFERRED_REGIONS = 5
TIMES_OF_DAY = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight
_ROLES = ("retrieve", "filter", "evidence", "sort", "finish")  # the order in which the rules call tools
_REASONS = {
    tools.find_potential.name: "Start from where people go next.",
    tools.filter_by_categories.name: "More than 10 remain, so keep to the user's usual categories.",
    tools.filter_by_regions.name: "More than 10 remain, so keep to the user's usual regions.",
    tools.sort_by_distance.name: "Only the first 20 are ranked, so put the nearest first.",
    tools.finish.name: "No filter is left to try.",
}
_LIKELY = "Keep the user's own places and promising new ones, likeliest first."
_NARROWING = {each.name for each in tools.TOOLS if each.role in ("filter", "sort")}


@dataclass
class Retrieval(State):
    """Where Tool4POI's loop stands."""

    preferences: Preferences = Preferences((), (), ())  # noqa: RUF009 - it is frozen


class RetrievalController(Controller[Retrieval], Protocol):
    """Whoever decides for Tool4POI's loop."""

    def preferences(self, state: Retrieval) -> Preferences:
        """Sum up the user's long-term tastes."""


class Tool4PoiRules:
    """Calls each tool in turn with the user's usual categories and regions, and ranks by their visits."""

    def preferences(self, state: Retrieval) -> Preferences:
        case = state.case
        visits = case.own if case.own.size else case.recent
        category = case.places.category[visits.place]
        categories = commonest(category[category >= 0])[0][:PREFERRED_CATEGORIES]
        regions = commonest(case.regions.of_place[visits.place])[0][:PREFERRED_REGIONS]
        times = commonest(visits.hour.astype(np.int64) // 6)[0][:2]
        return Preferences(
            tuple(case.places.category_names[categories]),
            tuple(case.regions.names[regions]),
            tuple(TIMES_OF_DAY[time] for time in times),
            reason="The commonest in the user's history.",
        )

    def next_actions(self, state: Retrieval) -> Decision:
        liked = state.preferences
        usual = {"category": liked.categories, "region": liked.regions}
        for tool in sorted(self.usable(state), key=lambda tool: _ROLES.index(tool.role)):
            needed = [each for each in tool.parameters if each.required]
            if all(each.kind in usual for each in needed):
                action = Action(tool.name, {each.name: list(usual[each.kind]) for each in needed})
                return Decision((action,), reason=self.reason(tool, state))
        return Decision(())

    def usable(self, state: Retrieval) -> list[Tool]:
        return [tool for tool in state.tools.values() if tool.role != "inspect"]

    def reason(self, tool: Tool, state: Retrieval) -> str:
        return _REASONS.get(tool.name, "It is the next tool that has not been tried.")

    def rank(self, state: Retrieval) -> Ranked:
        case = state.case
        gap = hours_apart(case.own.hour, case.now.hour)
        weights = np.exp(-days_ago(case) / 30) * (0.1 + np.exp(-(gap**2) / 6))
        reason = "By the user's visits, counting recent ones near this hour most."
        return ranked_by_score(state.candidates, totals(state.candidates, case.own.place, weights), reason)


def retrieving_from(scored: Scored, given: Sequence[Tool]) -> list[Tool]:
    """The `given` tools, with a `findPotential` that retrieves the ranker's places."""
    likely = replace(tools.find_potential, description=_LIKELY, run=partial(_find_likely, scored))
    return [likely if each == tools.find_potential else each for each in given]


def _find_likely(scored: Scored, case: Case, candidates: Ints) -> Finding:
    places = np.array(scored.places)
    own = len(set(scored.places).intersection(favourites(case).tolist()))
    text = f"The scorer retrieves {counted(own, 'place')} that the user knows and {len(places) - own} new."
    kept = tools.among(case, places, candidates)
    if not scored.probabilities:
        return Finding(text, places[kept])
    charts = place_bars("Probability", places[kept], np.array(scored.probabilities)[kept])
    return Finding(Evidence((text,), charts), places[kept])


class RankedRules(Tool4PoiRules):
    """The rules with a ranker behind the agent: it retrieves, and they follow its order."""

    def usable(self, state: Retrieval) -> list[Tool]:
        # On validation each filter loses true places, and sorting by distance loses the order.
        return [each for each in super().usable(state) if not (_retrieves(state) and each.name in _NARROWING)]

    def reason(self, tool: Tool, state: Retrieval) -> str:
        if tool.name == tools.find_potential.name:
            return "Start from the scorer's retrieval."
        if tool.role == "finish" and _retrieves(state):
            return "The scorer has put the candidates in order, so no filter is needed."
        return super().reason(tool, state)

    def rank(self, state: Retrieval) -> Ranked:
        assert state.scored
        chances = state.scored.chances
        score_of = chances or {place: 1 / rank for rank, place in enumerate(state.scored.places, 1)}
        scores = np.array([score_of.get(place, 0.0) for place in state.candidates.tolist()])
        reason = f"By the scorer's {'probability' if chances else 'order'}."
        return ranked_by_score(state.candidates, scores, reason)


def _retrieves(state: Retrieval) -> bool:
    """Whether the agent has `findPotential`. If an ablation left it out, the filters are needed."""
    return tools.find_potential.name in {*state.tools, *(call.tool for call in state.calls)}
