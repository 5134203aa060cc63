"""Tool4POI: extract preferences, narrow the city with tools, and rerank what is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import favourites
from mobility.llm import Model
from mobility.methods.agents.agent import Agent, answer, controller_of
from mobility.methods.agents.control import Decision, RetrievalController, State
from mobility.methods.agents.tool import Tool
from mobility.methods.agents.tool4poi.model import Tool4PoiModel
from mobility.methods.agents.tool4poi.ranked import RankedRules, retrieving_from
from mobility.methods.agents.tool4poi.rules import Tool4PoiRules
from mobility.methods.agents.tool4poi.tools import TOOLS
from mobility.tracing.events import Events, Evidence, Ranked, Shortlisted, Stopped, ToolCalled
from mobility.tracing.forks import Action, Fork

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
        skipped: The stages that `without` has left out.
    """

    STAGES: ClassVar = (RETRIEVAL, RERANK)
    PROMPTS: ClassVar = ("preferences", "retrieval", "rerank")

    tools: Sequence[Tool] = TOOLS

    @property
    def ablations(self) -> tuple[str, ...]:
        """The paper leaves out its two modules. A tool that it lacks is worth a row too."""
        return (*self.STAGES, *(each.name for each in self.tools if each not in TOOLS))

    def rank(self, case: Case, model: Model | None = None, fork: Fork | None = None) -> Events:
        """The events that answer a `case`. The host gives the `model`, and the `fork` of a replayed trace."""
        scored = self.scored(case)
        rules: RetrievalController = RankedRules() if scored else Tool4PoiRules()
        controller = controller_of(rules, Tool4PoiModel, model, fork)
        tools = retrieving_from(scored, self.tools) if scored else self.tools
        state = State(case, {each.name: each for each in tools}, case.history.all_places, scored=scored)
        if scored:
            yield scored

        if RETRIEVAL in self.skipped:
            state.candidates = favourites(case)
            source = Evidence(("With no retrieval, the user's own places, most visited first.",))
            yield Shortlisted(tuple(state.candidates.tolist()), source)
        else:
            liked = controller.preferences(state)
            yield from liked.notes
            state.preferences = replace(liked.value, by=liked.by, reason=liked.reason)
            yield state.preferences
            yield from _retrieve(state, controller)

        state.candidates = state.candidates[:RANKING_LENGTH]
        ranking = tuple(state.candidates.tolist())
        cut = Evidence((f"The first {len(ranking)} go on.",))
        yield Ranked(RETRIEVAL, ranking, evidence=cut, role="cut", title="Cut to 20")

        if RERANK not in self.skipped:
            chosen = controller.rank(state)
            yield from chosen.notes
            ranking = chosen.value.ranking
            yield Ranked(
                RERANK,
                ranking,
                chosen.value.scores,
                by=chosen.by,
                reason=chosen.reason,
                role="decision",
                title="Rerank",
            )
        yield answer(ranking, scored)


def _retrieve(state: State, controller: RetrievalController) -> Events:
    while not (stop := _stopping_rule(state)):
        turn = controller.next_actions(state)
        yield from turn.notes
        calls_before = len(state.calls)
        for action in turn.value:
            if action.tool in state.tools and not _stopping_rule(state):
                yield _call(state, action, turn)
        if len(state.calls) == calls_before:
            break
    yield stop or Stopped("finished")


def _stopping_rule(state: State) -> Stopped | None:
    if state.calls and state.calls[-1].role == "finish":
        return Stopped("finished")
    if len(state.candidates) <= FEW_CANDIDATES:
        return Stopped("few_candidates")
    return Stopped("call_limit") if len(state.calls) >= CALL_LIMIT or not state.tools else None


def _call(state: State, action: Action, turn: Decision[tuple[Action, ...]]) -> ToolCalled:
    before = len(state.candidates)
    tool = state.tools.pop(action.tool)
    found = tool(state.case, state.candidates, **action.arguments)
    kept = None
    if found.candidates is not None:
        state.candidates, kept = found.candidates, tuple(found.candidates.tolist())
    after = len(state.candidates)
    call = ToolCalled(
        action.tool,
        action.arguments,
        before,
        after,
        kept,
        found.evidence,
        turn.by,
        turn.reason,
        tool.role,
        tool.kinds,
    )
    state.calls.append(call)
    return call
