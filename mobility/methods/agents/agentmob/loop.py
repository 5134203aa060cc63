"""AgentMob: settle routine cases at once, and gather evidence for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from mobility.core.arrays import best_first
from mobility.history.case import Case
from mobility.llm import Model
from mobility.llm.functions import is_given
from mobility.methods.agents.agent import Agent, answer
from mobility.methods.agents.agentmob.model import AgentMobModel
from mobility.methods.agents.agentmob.statistics import (
    CALIBRATION,
    AgentMobRules,
    Gathering,
    Weighing,
    calibrate,
    confidence_gate,
    regularity_gate,
    weigh,
    weigh_by_ranker,
)
from mobility.methods.agents.agentmob.tools import GEO_INFORMATION, PROFILER, TOOLS, WITHOUT_PROFILER
from mobility.methods.agents.control import Controller
from mobility.methods.agents.tool import Finding, Tool, leading_scores
from mobility.tracing.events import (
    FAST_PATH,
    Events,
    Evidence,
    Ranked,
    Shortlisted,
    Stopped,
    ToolCalled,
)
from mobility.tracing.forks import Fork

TURN_LIMIT = 10


@dataclass(frozen=True)
class AgentMob(Agent):
    """AgentMob's loop, with the paper's parts or your own.

    Args:
        tools: Functions under `@tool`. `[*AgentMob.tools, mine]` adds one to the paper's four.
        prompts: Instructions in place of the built-in "agentmob".
        ranker: A method, whose answer then gives the candidates and their scores. If it gives probabilities,
            they also decide the fast path. There is no calibration.
        skipped, withheld: The parts and the kinds of evidence that `without` has left out.
        ask_once: The rules call the tools, and a model is asked only to rank, under the prompt "decide".
    """

    STAGES: ClassVar = (PROFILER, FAST_PATH, CALIBRATION)
    PROMPTS: ClassVar = ("agentmob", "decide")

    tools: Sequence[Tool] = TOOLS

    @property
    def parts(self) -> tuple[str, ...]:
        """The tools and stages that `without` can leave out."""
        return (*(each.name for each in self.tools), *self.STAGES)

    def without(self, parts: frozenset[str]) -> Self:
        """A copy that lacks these `parts`. With no "profiler", `geo_information` gives distances alone."""
        rest = super().without(parts)
        if PROFILER not in parts:
            return rest
        tools = tuple(WITHOUT_PROFILER if each == GEO_INFORMATION else each for each in rest.tools)
        return replace(rest, tools=tools)

    def rank(self, case: Case, model: Model | None = None, fork: Fork | None = None) -> Events:
        """The events that answer a `case`. The host gives the `model`, and the `fork` of a replayed trace."""
        if scored := self.scored(case):
            yield scored
        if FAST_PATH not in self.skipped:
            gated, ranking = (
                confidence_gate(scored) if scored and scored.probabilities else regularity_gate(case)
            )
            yield gated
            if gated.fired:
                yield answer(ranking, scored)
                return

        weighing = weigh_by_ranker(case, self.tools, scored) if scored else weigh(case, self.tools)
        tools = {each.name: each for each in self.tools}
        parts = {
            name: found.support for name, found in weighing.findings.items() if found.support is not None
        }
        state = Gathering(case, tools, weighing.candidates, scored, composite=weighing.composite, parts=parts)
        yield Shortlisted(tuple(state.candidates.tolist()), Evidence((weighing.source,)))

        rules: Controller[Gathering] = AgentMobRules()
        controller = self.controller(rules, AgentMobModel, model, fork)
        yield from _gather(state, controller, weighing)
        order = state.by_score()
        who = "The scorer" if scored else "The composite score, with fixed weights,"
        leader = Evidence((f"{who} puts ", order.ranking[0], " first."))
        yield Ranked("statistics", order.ranking, order.scores, leader, role="score", title="Composite score")

        chosen = controller.rank(state)
        yield from chosen.notes
        ranking = chosen.value.ranking
        yield Ranked(
            "controller",
            ranking,
            chosen.value.scores,
            by=chosen.by,
            reason=chosen.reason,
            role="decision",
            title="Controller",
        )

        # On validation, calibration by transitions loses more of the scorer's cases than it wins.
        if not scored and CALIBRATION not in self.skipped:
            calibrated = calibrate(case, ranking)
            yield calibrated
            ranking = calibrated.ranking
        yield answer(ranking, scored)


def _gather(state: Gathering, controller: Controller[Gathering], weighing: Weighing) -> Events:
    """The evidence loop. Each call records the order that the evidence so far would give."""
    size = len(state.candidates)
    for _ in range(TURN_LIMIT):
        turn = controller.next_actions(state)
        yield from turn.notes
        actions = [action for action in turn.value if action.tool in state.tools]
        if not actions:
            yield Stopped("finished")
            return
        for action in actions:
            tool, found = state.tools[action.tool], weighing.findings.get(action.tool)
            arguments = action.arguments if turn.by == "user" else tool.amended(state.case, action.arguments)
            if not found or any(map(is_given, arguments.values())):
                found = _call_with_arguments(state, tool, arguments)
            called = dict.fromkeys((*(call.tool for call in state.calls), tool.name))
            gathered = sum((state.parts[name] for name in called if name in state.parts), np.zeros(size))
            order = best_first(gathered)
            call = ToolCalled(
                tool=tool.name,
                arguments=arguments,
                candidates_before=size,
                candidates_after=size,
                candidates=tuple(state.candidates[order].tolist()),
                evidence=found.evidence,
                by=turn.by,
                reason=turn.reason,
                role="evidence",
                kinds=tool.kinds,
                scores=leading_scores(gathered, order),
            )
            state.calls.append(call)
            yield call
    yield Stopped("call_limit")


def _call_with_arguments(state: Gathering, tool: Tool, arguments: dict[str, Any]) -> Finding:
    """Call a tool, and put the support that it now gives in place of its earlier part in the score."""
    leaders_first = best_first(state.composite)
    found = tool(state.case, state.candidates[leaders_first], **arguments)
    if found.support is None or (state.scored and tool.evidence):  # the ranker has counted that evidence
        return found
    part = np.empty(len(leaders_first))
    part[leaders_first] = found.support
    state.composite = state.composite + (part - state.parts.get(tool.name, 0))
    state.parts[tool.name] = part
    return found
