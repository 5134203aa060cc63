"""Tool4POI under rules. They need no model, and are what a model's failed step falls back to."""

import numpy as np

from mobility.core.arrays import commonest, totals
from mobility.history.habits import days_ago, hours_apart
from mobility.methods.agents.control import Decision, Order, State, order_by
from mobility.methods.agents.tool import Tool
from mobility.methods.agents.tool4poi import tools
from mobility.tracing.events import Preferences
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
        liked = state.preferences or Preferences((), (), ())
        usual = {"category": liked.categories, "region": liked.regions}
        for tool in sorted(self.usable(state), key=lambda tool: _ROLES.index(tool.role)):
            needed = [each for each in tool.parameters if each.required]
            if all(each.kind in usual for each in needed):
                action = Action(tool.name, {each.name: list(usual[each.kind]) for each in needed})
                return Decision((action,), reason=self.reason(tool, state))
        return Decision(())

    def usable(self, state: State) -> list[Tool]:
        return [tool for tool in state.tools.values() if tool.role != "inspect"]

    def reason(self, tool: Tool, state: State) -> str:
        return _REASONS.get(tool.name, "It is the next tool that has not been tried.")

    def rank(self, state: State) -> Decision[Order]:
        case = state.case
        gap = hours_apart(case.own.hour, case.now.hour)
        weights = np.exp(-days_ago(case) / 30) * (0.1 + np.exp(-(gap**2) / 6))
        order = order_by(state.candidates, totals(state.candidates, case.own.place, weights))
        return Decision(order, reason="By the user's visits, counting recent ones near this hour most.")
