"""The rule controllers. They need no model, and are what a failed model step falls back to."""

import numpy as np

from mobility.core.arrays import Floats, Ints, best_first, commonest, totals
from mobility.history.case import RANKING_LENGTH
from mobility.history.habits import days_ago, hours_apart
from mobility.methods.agents.control import Action, Decision, Order, State
from mobility.tracing.events import Preferences

PREFERRED_CATEGORIES = 15
PREFERRED_REGIONS = 5
TIMES_OF_DAY = ("night", "morning", "afternoon", "evening")  # six hours each, from midnight


def order_by(candidates: Ints, scores: Floats) -> Order:
    leaders = best_first(scores)[:RANKING_LENGTH]
    return Order(tuple(candidates[leaders].tolist()), tuple(scores[leaders].round(4).tolist()))


class Tool4PoiRules:
    def preferences(self, state: State) -> Decision[Preferences]:
        case = state.case
        visits = case.own if case.own.size else case.recent
        category = case.places.category[visits.place]
        categories = commonest(category[category >= 0])[0][:PREFERRED_CATEGORIES]
        regions = commonest(case.regions.of_place[visits.place])[0][:PREFERRED_REGIONS]
        times = commonest(visits.hour.astype(np.int64) // 6)[0][:2]
        found = Preferences(
            tuple(case.places.category_names[categories]),
            tuple(case.regions.names[regions]),
            tuple(TIMES_OF_DAY[time] for time in times),
        )
        return Decision(found, reason="The commonest in the user's history.")

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        for action, reason in self.plan(state):
            if action.tool in state.tools:
                return Decision((action,), reason=reason)
        return Decision(())

    def plan(self, state: State) -> list[tuple[Action, str]]:
        """The calls to make, in order, each with its reason."""
        liked = state.preferences or Preferences((), (), ())
        too_many = "More than 10 remain, so keep to the user's usual "
        return [
            (Action("findPotential"), "Start from where people go next."),
            (Action("filterByCategories", {"categories": list(liked.categories)}), too_many + "categories."),
            (Action("filterByRegions", {"regions": list(liked.regions)}), too_many + "regions."),
            (Action("sortByDistance"), "Only the first 20 are ranked, so put the nearest first."),
            (Action("finish"), "No filter is left to try."),
        ]

    def rank(self, state: State) -> Decision[Order]:
        case = state.case
        gap = hours_apart(case.own.hour, case.now.hour)
        weights = np.exp(-days_ago(case) / 30) * (0.1 + np.exp(-(gap**2) / 6))
        order = order_by(state.candidates, totals(state.candidates, case.own.place, weights))
        return Decision(order, reason="By the user's visits, counting recent ones near this hour most.")


class AgentMobRules:
    """The paper's AgentMob-Statistics: gather all the evidence, and follow the composite score."""

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        called = {call.tool for call in state.calls}
        return Decision(tuple(Action(name) for name in state.tools if name not in called))

    def rank(self, state: State) -> Decision[Order]:
        scores = np.zeros(len(state.candidates)) if state.composite is None else state.composite
        return Decision(order_by(state.candidates, scores), reason="The rules follow the composite score.")
