"""Tool4POI: extract preferences, narrow the city with tools, and rerank what is left."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import favourites
from mobility.methods.agents.all_tools import RETRIEVAL_TOOLS, Tool
from mobility.methods.agents.control import Action, Decision, RetrievalController, State
from mobility.methods.agents.scored import answer
from mobility.methods.agents.setup import Setup
from mobility.methods.agents.tool4poi.model import Tool4PoiModel
from mobility.methods.agents.tool4poi.rules import Tool4PoiRules
from mobility.tracing.events import Events, Evidence, Ranked, Scored, Shortlisted, Stopped, ToolCalled

FEW_CANDIDATES = 10
CALL_LIMIT = 6


@dataclass(frozen=True)
class Tool4Poi:
    setup: Setup
    rules: RetrievalController = field(default_factory=Tool4PoiRules)
    tools: tuple[Tool, ...] = RETRIEVAL_TOOLS
    scorer: Callable[[Case], Scored] | None = None

    def __call__(self, case: Case) -> Events:
        controller: RetrievalController = self.setup.controller(self.rules, Tool4PoiModel)
        state = State(case, self.setup.kept(self.tools), case.history.all_places)
        if self.scorer:
            case.scored = self.scorer(case)
            yield case.scored

        if "retrieval" in self.setup.without:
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
        yield Ranked("retrieval", ranking, evidence=Evidence((f"The first {len(ranking)} go on.",)))

        if "rerank" not in self.setup.without:
            chosen = controller.rank(state)
            yield from chosen.notes
            ranking = chosen.value.ranking
            yield Ranked("rerank", ranking, chosen.value.scores, by=chosen.by, reason=chosen.reason)
        yield answer(case, ranking)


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
    if state.calls and state.calls[-1].tool == "finish":
        return Stopped("finished")
    if len(state.candidates) <= FEW_CANDIDATES:
        return Stopped("few_candidates")
    return Stopped("call_limit") if len(state.calls) >= CALL_LIMIT or not state.tools else None


def _call(state: State, action: Action, turn: Decision[tuple[Action, ...]]) -> ToolCalled:
    before = len(state.candidates)
    found = state.tools.pop(action.tool).run(state.case, state.candidates, **action.arguments)
    kept = None
    if found.candidates is not None:
        state.candidates, kept = found.candidates, tuple(found.candidates.tolist())
    after = len(state.candidates)
    call = ToolCalled(
        action.tool, action.arguments, before, after, kept, found.evidence, turn.by, turn.reason
    )
    state.calls.append(call)
    return call
