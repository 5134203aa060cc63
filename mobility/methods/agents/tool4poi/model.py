"""Tool4POI under a model. Its three modules are three conversations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mobility.core.arrays import totals
from mobility.history.case import RANKING_LENGTH, RECENT_VISITS
from mobility.history.habits import favourites
from mobility.llm import Model
from mobility.llm.conversation import Conversation, ask_once
from mobility.llm.functions import Choices, Function, Text
from mobility.methods.agents.case_text import CaseText, tally
from mobility.methods.agents.control import Decision, Order, RetrievalController, State
from mobility.methods.agents.place_facts import last_visits, near_this_hour, rows_of, visits_near_this_hour
from mobility.methods.agents.tool import Parameter, Tool
from mobility.methods.agents.tool4poi.rules import PREFERRED_CATEGORIES, PREFERRED_REGIONS, TIMES_OF_DAY
from mobility.tracing.events import Preferences, ToolCalled
from mobility.tracing.forks import Action

TOKENS_A_VISIT = 8  # at the least
ROOM_FOR_RETRIEVAL = 2000  # tokens, for its tools and their results
OWN_PLACES_OFFERED = 200
LEADERS_SHOWN = 6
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
            history = (
                "Their visits, as many of the latest as there is room for:",
                CaseText(case).history(rows),
            )
            return "\n".join((f"A person's {visits.size:,} visits, counted.", *lines, *history))

        lists = (
            replace(case_text.choices(Parameter("categories", "category", True)), most=PREFERRED_CATEGORIES),
            replace(case_text.choices(Parameter("regions", "region", True)), most=PREFERRED_REGIONS),
            Choices("times", {time: time for time in TIMES_OF_DAY}, TIMES_OF_DAY, required=False),
        )
        usable = [each for each in lists if each.offered]
        function = Function("preferences", "Record the long-term preferences.", (*usable, Text("reason")))
        rows = max(self._rows(state), *map(len, summary.values()))
        turn = ask_once(self._model, "preferences", lambda count: (write(count), function), rows)
        if not turn.choices:
            return replace(self._rules.preferences(state), notes=turn.notes)
        categories, regions, times = (tuple(turn.choices[0].arguments.get(each.name, ())) for each in lists)
        return Decision(Preferences(categories, regions, times), "model", turn.reason, turn.notes)

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        if not self._case_text:
            self._case_text = case_text = CaseText(state.case)
            self._retrieval.begin(
                lambda rows: (_opening(state, case_text, rows), ()), self._rows(state), ROOM_FOR_RETRIEVAL
            )
        for call in state.calls[self._reported :]:
            self._retrieval.report(call.tool, _result(state, call, self._case_text))
        self._reported = len(state.calls)
        turn = self._retrieval.ask([_function(tool, state, self._case_text) for tool in state.tools.values()])
        if not turn.choices:
            return replace(self._rules.next_actions(state), notes=turn.notes)
        actions = tuple(
            Action(
                each.name,
                {p.name: [] for p in state.tools[each.name].parameters if p.required and p.kind != "value"}
                | each.arguments,
            )
            for each in turn.choices
        )
        return Decision(actions, "model", turn.reason, turn.notes)

    def rank(self, state: State) -> Decision[Order]:
        case, candidates = state.case, state.candidates.tolist()
        others = _own_places_left_out(state)

        def draft(rows: int) -> tuple[str, Function]:
            """The other places give way to a small context first, and then the oldest visits."""
            extra = others[: max(rows - RECENT_VISITS, 0)]
            case_text = CaseText(case, (*candidates, *extra))
            columns, table = _table(state, case_text, [*candidates, *extra])
            if extra:
                table.insert(len(candidates), "The person's other places, which you may choose too:")
            lately = ("Recent visits:", case_text.visits(case.recent, rows))
            text = "\n".join((*lately, f"Candidates {columns}:", *table, case_text.situation()))
            return text, case_text.answer([*candidates, *extra], len(candidates), RANKING_LENGTH)

        turn = ask_once(self._model, "rerank", draft, RECENT_VISITS + len(others))
        if not turn.choices:
            return replace(self._rules.rank(state), notes=turn.notes)
        ranking = tuple(dict.fromkeys((*turn.choices[0].arguments["ranking"], *candidates)))
        return Decision(Order(ranking[:RANKING_LENGTH]), "model", turn.reason, turn.notes)

    def _rows(self, state: State) -> int:
        """The whole history, or more of it than can fit."""
        return min(state.case.own.size + RECENT_VISITS, self._model.context // TOKENS_A_VISIT)


def _own_places_left_out(state: State) -> list[int]:
    """With a ranker, no filter puts the user's own places out of reach. The paper's loop has no such net."""
    if not state.scored:
        return []
    own = favourites(state.case).tolist()
    left_out = set(own) - set(state.candidates.tolist())
    likeliest_first = dict.fromkeys((*state.scored.places, *own))
    return [place for place in likeliest_first if place in left_out][:OWN_PLACES_OFFERED]


def _table(state: State, case_text: CaseText, places: Sequence[int]) -> tuple[str, list[str]]:
    """The columns, and a row for each place."""
    case, numbers = state.case, np.array(places)
    columns = f"(where from the last place): the person's visits, those {near_this_hour(case)}, last visit"
    rows = rows_of(
        totals(numbers, case.own.place), visits_near_this_hour(case, numbers), last_visits(case, numbers)
    )
    if state.scored and (chance := state.scored.chances):
        columns += ", a fitted model's probability"
        rows = rows_of(rows, [f"{chance.get(place, 0):.0%}" for place in places])
    return columns, [f"{case_text.located(place)}: {row}" for place, row in zip(places, rows, strict=True)]


def _liked(state: State, case_text: CaseText) -> dict[str, list[str]]:
    liked = state.preferences or Preferences((), (), ())
    return {
        "category": [case_text.word(name) for name in liked.categories],
        "region": [case_text.region(name) for name in liked.regions],
        "time of day": list(liked.times),
    }


def _opening(state: State, case_text: CaseText, rows: int) -> str:
    case = state.case
    liked = (
        f"Preferred by {kind}: {', '.join(names)}"
        for kind, names in _liked(state, case_text).items()
        if names
    )
    lately = ("Visits:", case_text.history(rows))
    size = state.calls[0].candidates_before if state.calls else len(state.candidates)
    where = f"The last place is in region {case_text.region_of(case.last_place)}."
    return "\n".join((*liked, *lately, f"{case_text.target()} {where} There are {size:,} candidates."))


def _function(tool: Tool, state: State, case_text: CaseText) -> Function:
    likely = _liked(state, case_text)
    likely["region"].append(case_text.region_of(state.case.last_place))
    fields = (case_text.field(parameter, likely.get(parameter.kind, ())) for parameter in tool.parameters)
    usable = (each for each in fields if not isinstance(each, Choices) or each.vocabulary)
    return Function(tool.name, tool.description, (*usable, Text("reason")))


def _result(state: State, call: ToolCalled, case_text: CaseText) -> str:
    """A summary of the candidates, which can number thousands."""
    evidence = case_text.sentence(call.evidence.text, spelt_out=True)
    text = f"{evidence} {call.candidates_after:,} candidates remain"
    if call.candidates is None:
        return f"{text}."
    candidates, own = np.array(call.candidates), favourites(state.case)
    columns, rows = _table(state, case_text, call.candidates[:LEADERS_SHOWN])
    lines = [f"{text}, with {np.isin(own, candidates).sum()} of the person's {len(own)} places."]
    lines += [f"The first {len(rows)} {columns}:", *rows]
    for kind in ("category", "region"):
        if commonest := [*case_text.usual(kind, candidates).items()][:KINDS_SHOWN]:
            lines.append(f"By {kind}: {tally(dict(commonest))}.")
    return "\n".join(lines)
