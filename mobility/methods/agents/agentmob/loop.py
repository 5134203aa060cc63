"""AgentMob: settle routine cases at once, and gather evidence for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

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
    calibrate,
    confidence_gate,
    regularity_gate,
    weigh,
    weigh_by_ranker,
)
from mobility.methods.agents.agentmob.tools import PROFILER, TOOLS, distances_alone, geo_information
from mobility.methods.agents.control import Controller, Decision
from mobility.methods.agents.tool import Tool, leading_scores
from mobility.tracing.events import FAST_PATH, Events, Evidence, Ranked, Shortlisted, Stopped, ToolCalled
from mobility.tracing.forks import Action, Fork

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
        tools = tuple(distances_alone if each == geo_information else each for each in rest.tools)
        return replace(rest, tools=tools)

    def rank(self, case: Case, model: Model | None = None, fork: Fork | None = None) -> Events:
        """The events that answer a `case`. The host gives the `model`, and the `fork` of a replayed trace."""
        if scored := self.scored(case):
            yield scored
        if FAST_PATH not in self.skipped:
            if scored and scored.probabilities:
                gated, ranking = confidence_gate(scored)
            else:
                gated, ranking = regularity_gate(case)
            yield gated
            if gated.fired:
                yield answer(ranking, scored)
                return

        if scored:
            state = weigh_by_ranker(case, self.tools, scored)
            source = "The scorer's likeliest places, among the user's own and new ones."
        else:
            state = weigh(case, self.tools)
            source = "The user's own places, and where others go from the last one."
        yield Shortlisted(tuple(state.candidates.tolist()), Evidence((source,)))

        controller: Controller[Gathering] = self.controller(AgentMobRules(), AgentMobModel, model, fork)
        yield from _gather(state, controller)
        order = state.by_score()
        who = "The scorer" if scored else "The composite score, with fixed weights,"
        leader = Evidence((f"{who} puts ", order.ranking[0], " first."))
        yield Ranked("statistics", order.ranking, order.scores, leader, role="score", title="Composite score")

        chosen = replace(controller.rank(state), stage="controller", role="decision", title="Controller")
        yield chosen

        # On validation, calibration by transitions loses more of the scorer's cases than it wins.
        if not scored and CALIBRATION not in self.skipped:
            chosen = calibrate(case, chosen.ranking)
            yield chosen
        yield answer(chosen.ranking, scored)


def _gather(state: Gathering, controller: Controller[Gathering]) -> Events:
    """The evidence loop. A tool can be called more than once."""
    for _ in range(TURN_LIMIT):
        turn = controller.next_actions(state)
        actions = [action for action in turn.actions if action.tool in state.tools]
        if not actions:
            yield Stopped("finished")
            return
        for action in actions:
            state.calls.append(_call(state, action, turn))
            yield state.calls[-1]
    yield Stopped("call_limit")


def _call(state: Gathering, action: Action, turn: Decision) -> ToolCalled:
    """Call a tool. The event has the order that the evidence gathered so far would give."""
    tool, size = state.tools[action.tool], len(state.candidates)
    arguments = action.arguments if turn.by == "user" else tool.amended(state.case, action.arguments)
    evidence = state.evidence.get(tool.name)
    if not evidence or any(map(is_given, arguments.values())):
        found = state.find(tool, **arguments)
        evidence = found.evidence
        counted_by_the_ranker = state.scored and tool.evidence
        if found.support is not None and not counted_by_the_ranker:
            state.set_part(tool.name, found.support)

    gathered = np.zeros(size)
    for name in dict.fromkeys((*(call.tool for call in state.calls), tool.name)):
        gathered += state.parts.get(name, 0)
    order = best_first(gathered)
    return ToolCalled(
        tool=tool.name,
        arguments=arguments,
        candidates_before=size,
        candidates_after=size,
        candidates=tuple(state.candidates[order].tolist()),
        evidence=evidence,
        by=turn.by,
        reason=turn.reason,
        role="evidence",
        kinds=tool.kinds,
        scores=leading_scores(gathered, order),
    )
