"""AgentMob: settle routine cases at once, and gather evidence for the rest."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mobility.core.arrays import best_first
from mobility.history.case import Case
from mobility.methods.agents.agentmob.model import AgentMobModel
from mobility.methods.agents.agentmob.statistics import Weighing, calibrate, regularity_gate, weigh
from mobility.methods.agents.all_tools import EVIDENCE_TOOLS, Tool
from mobility.methods.agents.control import Controller, State
from mobility.methods.agents.scored import answer
from mobility.methods.agents.setup import Setup
from mobility.methods.agents.tool4poi.rules import AgentMobRules, order_by
from mobility.tracing.events import (
    Events,
    Evidence,
    Gated,
    Ranked,
    Ranking,
    Scored,
    Shortlisted,
    Stopped,
    ToolCalled,
)

TURN_LIMIT = 10


@dataclass(frozen=True)
class AgentMob:
    setup: Setup
    gate: Callable[[Case], tuple[Gated, Ranking]] = regularity_gate
    weigh: Callable[[Case, dict[str, Tool]], Weighing] = weigh
    calibrates: bool = True
    scorer: Callable[[Case], Scored] | None = None

    def __call__(self, case: Case) -> Events:
        if self.scorer:
            case.scored = self.scorer(case)
            yield case.scored
        if "fast-path" not in self.setup.without:
            gated, ranking = self.gate(case)
            yield gated
            if gated.fired:
                yield answer(case, ranking)
                return

        tools = self.setup.kept(EVIDENCE_TOOLS)
        weighing = self.weigh(case, tools)
        state = State(case, tools, weighing.candidates, composite=weighing.composite)
        yield Shortlisted(tuple(state.candidates.tolist()), Evidence((weighing.source,)))

        rules: Controller = AgentMobRules()
        controller = self.setup.controller(rules, AgentMobModel)
        yield from _gather(state, controller, weighing)
        statistics = order_by(state.candidates, weighing.composite)
        text = ("The composite score, with fixed weights, puts ", statistics.ranking[0], " first.")
        if case.scored:
            text = ("The scorer puts ", statistics.ranking[0], " first.")
        yield Ranked("statistics", statistics.ranking, statistics.scores, Evidence(text))

        chosen = controller.rank(state)
        yield from chosen.notes
        ranking = chosen.value.ranking
        yield Ranked("controller", ranking, chosen.value.scores, by=chosen.by, reason=chosen.reason)

        if self.calibrates and "calibration" not in self.setup.without:
            calibrated = calibrate(case, ranking)
            yield calibrated
            ranking = calibrated.ranking
        yield answer(case, ranking)


def _gather(state: State, controller: Controller, weighing: Weighing) -> Events:
    """The evidence loop. Each call records the order that the evidence so far would give."""
    size = len(state.candidates)
    gathered = np.zeros(size)
    for _ in range(TURN_LIMIT):
        turn = controller.next_actions(state)
        yield from turn.notes
        actions = [action for action in turn.value if action.tool in state.tools]
        if not actions:
            yield Stopped("finished")
            return
        for action in actions:
            found = weighing.findings[action.tool]
            if found.support is not None and all(call.tool != action.tool for call in state.calls):
                gathered = gathered + found.support
            if any(action.arguments.values()):
                found = state.tools[action.tool].run(state.case, state.candidates, **action.arguments)
            order = tuple(state.candidates[best_first(gathered)].tolist())
            call = ToolCalled(
                action.tool, action.arguments, size, size, order, found.evidence, turn.by, turn.reason
            )
            state.calls.append(call)
            yield call
    yield Stopped("call_limit")
