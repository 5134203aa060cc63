"""Tool4POI: extract preferences, narrow the city with tools, and rerank what is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import favourites
from mobility.llm import Model
from mobility.methods.agents.agent import Agent, answer
from mobility.methods.agents.tool import Tool
from mobility.methods.agents.tool4poi.model import Tool4PoiModel
from mobility.methods.agents.tool4poi.rules import (
    RankedRules,
    Retrieval,
    RetrievalController,
    Tool4PoiRules,
    retrieving_from,
)
from mobility.methods.agents.tool4poi.tools import TOOLS
from mobility.methods.work import work_of
from mobility.tracing.events import Events, Evidence, Preferences, Ranked, Shortlisted, Stopped
from mobility.tracing.forks import Fork

FEW_CANDIDATES = 10
CALL_LIMIT = 6
RETRIEVAL, RERANK = "retrieval", "rerank"


@dataclass(frozen=True)
class Tool4Poi(Agent):
    """Tool4POI's loop, with the paper's parts or your own.

    Args:
        tools: Functions under `@tool`. `[*Tool4Poi.tools, mine]` adds one to the paper's six.
        prompts: Instructions in place of the built-in "preferences", "retrieval" or "rerank".
        ranker: A method, whose answer `findPotential` then retrieves and the rules follow.
        skipped, withheld: The parts and the kinds of evidence that `without` has left out.
        ask_once: The rules call the tools, and a model is asked only to rank, under the prompt "decide".
    """

    STAGES: ClassVar = (RETRIEVAL, RERANK)
    PROMPTS: ClassVar = ("preferences", "retrieval", "rerank", "decide")

    tools: Sequence[Tool] = TOOLS

    @property
    def ablations(self) -> tuple[str, ...]:
        """What an ablation study leaves out: the paper's two modules, and any tool that was added."""
        return (*self.STAGES, *(each.name for each in self.tools if each not in TOOLS))

    def rank(self, case: Case, model: Model | None = None, fork: Fork | None = None) -> Events:
        """The events that answer a `case`. The host gives the `model`, and the `fork` of a replayed trace."""
        scored = self.scored(case)
        rules = RankedRules() if scored else Tool4PoiRules()
        controller: RetrievalController = self.controller(rules, Tool4PoiModel, model, fork)
        tools = retrieving_from(scored, self.tools) if scored else self.tools
        state = Retrieval(case, {each.name: each for each in tools}, case.history.all_places, scored=scored)
        if scored:
            yield scored

        if RETRIEVAL in self.skipped:
            state.candidates = favourites(case)
            source = Evidence(("With no retrieval, the user's own places, most visited first.",))
            yield Shortlisted(tuple(state.candidates.tolist()), source)
        else:
            state.preferences = _amended(case, controller.preferences(state))
            yield state.preferences
            yield from _retrieve(state, controller)

        state.candidates = state.candidates[:RANKING_LENGTH]
        ranking = tuple(state.candidates.tolist())
        cut = Evidence((f"The first {len(ranking)} go on.",))
        yield Ranked(RETRIEVAL, ranking, evidence=cut, role="cut", title="Cut to 20")

        if RERANK not in self.skipped:
            chosen = replace(controller.rank(state), stage=RERANK, role="decision", title="Rerank")
            yield chosen
            ranking = chosen.ranking
        yield answer(ranking, scored)


def _retrieve(state: Retrieval, controller: RetrievalController) -> Events:
    """The retrieval loop. Each tool can be called once."""
    while not (stop := _stopping_rule(state)):
        turn = controller.next_actions(state)
        calls_before = len(state.calls)
        for action in turn.actions:
            if action.tool not in state.tools or _stopping_rule(state):
                continue
            tool = state.tools.pop(action.tool)
            call = tool.step(state.case, state.candidates, action.arguments, by=turn.by, reason=turn.reason)
            if call.candidates is not None:
                state.candidates = np.array(call.candidates)
            state.calls.append(call)
            yield call
        if len(state.calls) == calls_before:
            break
    yield stop or Stopped("finished")


def _stopping_rule(state: Retrieval) -> Stopped | None:
    if state.calls and state.calls[-1].role == "finish":
        return Stopped("finished")
    if len(state.candidates) <= FEW_CANDIDATES:
        return Stopped("few_candidates")
    return Stopped("call_limit") if len(state.calls) >= CALL_LIMIT or not state.tools else None


def _amended(case: Case, liked: Preferences) -> Preferences:
    """The preferences, with any that the user has set for every case."""
    lists = {"categories": liked.categories, "regions": liked.regions}
    if liked.by != "user":
        lists = work_of(case).amendments.applied("preferences", lists)
    return replace(liked, categories=tuple(lists["categories"]), regions=tuple(lists["regions"]))
