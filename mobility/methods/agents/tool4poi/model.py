"""Tool4POI under a model. Its three modules are three conversations."""

from dataclasses import replace

import numpy as np

from mobility.core.arrays import totals
from mobility.history.case import RECENT_VISITS
from mobility.llm import Model
from mobility.llm.conversation import Conversation, ask_once
from mobility.llm.functions import Choices, Function, Text
from mobility.methods.agents.case_text import CaseText, tally
from mobility.methods.agents.control import Decision, Order, RetrievalController, State
from mobility.methods.agents.tool import Parameter, Tool
from mobility.methods.agents.tool4poi.rules import PREFERRED_CATEGORIES, PREFERRED_REGIONS, TIMES_OF_DAY
from mobility.tracing.events import Preferences, ToolCalled
from mobility.tracing.forks import Action

VISITS_SHOWN_TO_RETRIEVAL = 6
LEADERS_SHOWN = 5
KINDS_SHOWN = 6


class Tool4PoiModel:
    def __init__(self, model: Model, rules: RetrievalController) -> None:
        self._model, self._rules = model, rules
        self._retrieval = Conversation(model, "retrieval")
        self._case_text: CaseText | None = None
        self._reported = 0

    def preferences(self, state: State) -> Decision[Preferences]:
        case, case_text = state.case, CaseText(state.case)
        visits = case.own if case.own.size else case.recent
        by_time = np.bincount(visits.hour.astype(np.int64) // 6, minlength=len(TIMES_OF_DAY)).tolist()
        summary = {
            "Categories": case_text.usual("category"),
            "Regions": case_text.usual("region"),
            "Times of day": dict(zip(TIMES_OF_DAY, by_time, strict=True)),
        }

        def write(rows: int) -> str:
            lines = (
                f"{title}: {tally(dict([*each.items()][:rows]))}" for title, each in summary.items() if each
            )
            return "\n".join((f"A person's {visits.size:,} visits, counted.", *lines))

        lists = (
            replace(case_text.choices(Parameter("categories", "category", True)), most=PREFERRED_CATEGORIES),
            replace(case_text.choices(Parameter("regions", "region", True)), most=PREFERRED_REGIONS),
            Choices("times", {time: time for time in TIMES_OF_DAY}, TIMES_OF_DAY, required=False),
        )
        usable = [each for each in lists if each.offered]
        function = Function("preferences", "Record the long-term preferences.", (*usable, Text("reason")))
        outcome = ask_once(
            self._model, "preferences", lambda rows: (write(rows), function), max(map(len, summary.values()))
        )
        if not outcome.choices:
            return replace(self._rules.preferences(state), notes=outcome.notes)
        categories, regions, times = (
            tuple(outcome.choices[0].arguments.get(each.name, ())) for each in lists
        )
        return Decision(Preferences(categories, regions, times), "model", outcome.reason, outcome.notes)

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        if not self._case_text:
            self._case_text = CaseText(state.case)
            self._retrieval.tell(_opening(state, self._case_text))
        for call in state.calls[self._reported :]:
            self._retrieval.report(call.tool, _result(call, self._case_text))
        self._reported = len(state.calls)
        outcome = self._retrieval.ask(
            [_function(tool, state, self._case_text) for tool in state.tools.values()]
        )
        if not outcome.choices:
            return replace(self._rules.next_actions(state), notes=outcome.notes)
        actions = tuple(
            Action(
                each.name,
                {p.name: [] for p in state.tools[each.name].parameters if p.required and p.kind != "value"}
                | each.arguments,
            )
            for each in outcome.choices
        )
        return Decision(actions, "model", outcome.reason, outcome.notes)

    def rank(self, state: State) -> Decision[Order]:
        case, candidates = state.case, state.candidates.tolist()
        case_text = CaseText(case, candidates)
        km = case.places.distance_km(case.last_place, state.candidates).tolist()
        visits = totals(state.candidates, case.own.place).tolist()
        columns = "km from the last place, the person's visits"
        rows = [
            f"{case_text.place(p)}: {away:.1f}, {n:.0f}"
            for p, away, n in zip(candidates, km, visits, strict=True)
        ]
        if state.scored and (chance := state.scored.chances):
            columns += ", a fitted model's probability"
            rows = [f"{row}, {chance.get(place, 0):.0%}" for row, place in zip(rows, candidates, strict=True)]

        def write(recent: int) -> str:
            lately = ("Recent visits:", case_text.visits(case.recent, recent))
            return "\n".join((*lately, f"Candidates ({columns}):", *rows, case_text.target()))

        function = case_text.answer(candidates, len(candidates), len(candidates))
        outcome = ask_once(self._model, "rerank", lambda recent: (write(recent), function), RECENT_VISITS)
        if not outcome.choices:
            return replace(self._rules.rank(state), notes=outcome.notes)
        ranking = tuple(dict.fromkeys((*outcome.choices[0].arguments["ranking"], *candidates)))
        return Decision(Order(ranking), "model", outcome.reason, outcome.notes)


def _liked(state: State, case_text: CaseText) -> dict[str, list[str]]:
    liked = state.preferences or Preferences((), (), ())
    return {
        "category": [case_text.word(name) for name in liked.categories],
        "region": [case_text.region(name) for name in liked.regions],
        "time of day": list(liked.times),
    }


def _opening(state: State, case_text: CaseText) -> str:
    case = state.case
    liked = (
        f"Preferred by {kind}: {', '.join(names)}"
        for kind, names in _liked(state, case_text).items()
        if names
    )
    lately = ("Latest visits:", case_text.visits(case.recent, VISITS_SHOWN_TO_RETRIEVAL))
    size = state.calls[0].candidates_before if state.calls else len(state.candidates)
    where = f"The last place is in region {case_text.region_of(case.last_place)}."
    return "\n".join((*liked, *lately, f"{case_text.target()} {where} There are {size:,} candidates."))


def _function(tool: Tool, state: State, case_text: CaseText) -> Function:
    likely = _liked(state, case_text)
    likely["region"].append(case_text.region_of(state.case.last_place))
    fields = (case_text.field(parameter, likely.get(parameter.kind, ())) for parameter in tool.parameters)
    usable = (each for each in fields if not isinstance(each, Choices) or each.vocabulary)
    return Function(tool.name, tool.description, (*usable, Text("reason")))


def _result(call: ToolCalled, case_text: CaseText) -> str:
    """A summary of the candidates, which can number thousands."""
    text = f"{case_text.sentence(call.evidence.text)} {call.candidates_after:,} candidates remain."
    if call.candidates is None:
        return text
    text += f" First: {'; '.join(map(case_text.place, call.candidates[:LEADERS_SHOWN]))}."
    for kind in ("category", "region"):
        if commonest := [*case_text.usual(kind, np.array(call.candidates)).items()][:KINDS_SHOWN]:
            text += f" By {kind}: {tally(dict(commonest))}."
    return text
