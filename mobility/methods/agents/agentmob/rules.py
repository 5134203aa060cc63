"""AgentMob under rules: the paper's AgentMob-Statistics, and what a model's failed step falls back to."""

import numpy as np

from mobility.methods.agents.control import Decision, Order, State, order_by
from mobility.tracing.forks import Action


class AgentMobRules:
    """Gather all the evidence that needs no argument, and follow the composite score."""

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        called = {call.tool for call in state.calls}
        waiting = (
            name for name, tool in state.tools.items() if name not in called and not tool.needs_arguments
        )
        return Decision(tuple(map(Action, waiting)))

    def rank(self, state: State) -> Decision[Order]:
        return Decision(by_score(state), reason="The rules follow the composite score.")


def by_score(state: State) -> Order:
    scores = np.zeros(len(state.candidates)) if state.composite is None else state.composite
    return order_by(state.candidates, scores)
