"""Tool4POI under a model: one question for preferences, a conversation for retrieval, and one to rerank."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from mobility.core.arrays import totals
from mobility.history.case import RANKING_LENGTH, RECENT_VISITS
from mobility.history.habits import NEAR_HOURS, favourites, hours_apart
from mobility.llm import Model
from mobility.methods.agents.asker import Chat
from mobility.methods.agents.case_text import CaseText, last_visits, near_this_hour, rows_of, tally
from mobility.methods.agents.control import ControllerAsker, Decision
from mobility.methods.agents.tool import Category, Region
from mobility.methods.agents.tool4poi.rules import (
    PREFERRED_CATEGORIES,
    TIMES_OF_DAY,
    Retrieval,
    RetrievalController,
)
from mobility.tracing.events import Preferences, Ranked, ToolCalled

TOKENS_A_VISIT = 8  # at the least
ROOM_FOR_RETRIEVAL = 2000  # tokens, for its tools and their results
OWN_PLACES_OFFERED = 200
LEADERS_SHOWN = 6
KINDS_SHOWN = 6


# What the model fills in. The class's name and docstring are part of the prompt.
@dataclass
class _Preferences:
    """Record the long-term preferences."""

    categories: list[Category]
    regions: list[Region]
    times: Sequence[Literal["night", "morning", "afternoon", "evening"]] = ()
    reason: str = ""


class Tool4PoiModel:
    """Asks a model for each decision. The `rules` take any step for which it gives no valid reply."""

    def __init__(self, model: Model, rules: RetrievalController) -> None:
        self._model, self._rules = model, rules
        self._chat: Chat | None = None  # about retrieval

    def preferences(self, state: Retrieval) -> Preferences:
        case, ask = state.case, ControllerAsker(state.case, self._model)
        visits = case.own if case.own.size else case.recent
        by_time = np.bincount(visits.hour.astype(np.int64) // 6, minlength=len(TIMES_OF_DAY)).tolist()
        summary = {
            "Categories": ask.words.usual("category"),
            "Regions": ask.words.usual("region"),
            "Times of day": dict(zip(TIMES_OF_DAY, by_time, strict=True)),
        }

        def write(rows: int) -> str:
            lines = [f"A person's {visits.size:,} visits, counted."]
            lines += [f"{title}: {tally(counts, rows)}" for title, counts in summary.items() if counts]
            lines += ["Their visits, as many of the latest as there is room for:", ask.words.history(rows)]
            return "\n".join(lines)

        rows = max(self._rows(state), *map(len, summary.values()))
        liked = ask.value("preferences", write, _Preferences, rows=rows, most=PREFERRED_CATEGORIES)
        if not liked:
            return self._rules.preferences(state)
        return Preferences(
            tuple(liked.categories), tuple(liked.regions), tuple(liked.times), by="model", reason=liked.reason
        )

    def next_actions(self, state: Retrieval) -> Decision:
        case = state.case
        if not self._chat:
            ask = ControllerAsker(case, self._model)
            opening = partial(_opening, state, ask.words)
            self._chat = ask.chat("retrieval", opening, rows=self._rows(state), spare=ROOM_FOR_RETRIEVAL)
        chat = self._chat
        for call in state.calls[len(chat.reported) :]:
            chat.report(call, _result(state, call, chat.words))
        here = case.regions.names[case.regions.of_place[case.last_place]]
        likely = (*state.preferences.categories, *state.preferences.regions, here)
        if actions := chat.next_calls(state.tools.values(), may_answer=False, offer=likely):
            return Decision(actions, "model", chat.reason)
        return self._rules.next_actions(state)

    def rank(self, state: Retrieval) -> Ranked:
        case, candidates, others = state.case, tuple(state.candidates.tolist()), _own_places_left_out(state)
        if len(candidates) + len(others) == 1:
            return Ranked("", candidates, reason="Only one candidate is left.")
        ask = ControllerAsker(case, self._model)

        def write(rows: int) -> str:
            # To fit a small context, the other places are dropped first, and then the oldest visits.
            extra = others[: max(rows - RECENT_VISITS, 0)]
            columns, table = _table(state, ask.words, [*candidates, *extra])
            if extra:
                table.insert(len(candidates), "The person's other places, which you may choose too:")
            lately = ("Recent visits:", ask.words.visits(case.recent, rows))
            return "\n".join((*lately, f"Candidates {columns}:", *table, ask.words.situation()))

        rows, among = RECENT_VISITS + len(others), [*candidates, *others]
        ask.ranking("rerank", write, rows=rows, among=among, least=len(candidates), most=RANKING_LENGTH)
        return ask.models_ranking(candidates) or self._rules.rank(state)

    def _rows(self, state: Retrieval) -> int:
        """How many visits a first draft of a prompt lists: all of them, unless they cannot possibly fit."""
        return min(state.case.own.size + RECENT_VISITS, self._model.context // TOKENS_A_VISIT)


def _own_places_left_out(state: Retrieval) -> list[int]:
    """The user's own places that retrieval dropped. With a ranker, the model may still choose them."""
    if not state.scored:
        return []
    own = favourites(state.case).tolist()
    left_out = set(own) - set(state.candidates.tolist())
    likeliest_first = dict.fromkeys((*state.scored.places, *own))
    return [place for place in likeliest_first if place in left_out][:OWN_PLACES_OFFERED]


def _table(state: Retrieval, words: CaseText, places: Sequence[int]) -> tuple[str, list[str]]:
    """The columns, and a row for each place."""
    case, numbers = state.case, np.array(places)
    columns = f"(where from the last place): the person's visits, those {near_this_hour(case)}, last visit"
    at_this_hour = case.own.place[hours_apart(case.own.hour, case.now.hour) <= NEAR_HOURS]
    rows = rows_of(totals(numbers, case.own.place), totals(numbers, at_this_hour), last_visits(case, numbers))
    if state.scored and (chance := state.scored.chances):
        columns += ", a fitted model's probability"
        rows = rows_of(rows, [f"{chance.get(place, 0):.0%}" for place in places])
    return columns, [f"{words.located(place)}: {row}" for place, row in zip(places, rows, strict=True)]


def _opening(state: Retrieval, words: CaseText, rows: int) -> str:
    """The first message of the conversation about retrieval."""
    liked = {
        "category": [words.word(name) for name in state.preferences.categories],
        "region": [words.region(name) for name in state.preferences.regions],
        "time of day": list(state.preferences.times),
    }
    lines = [f"Preferred by {kind}: {', '.join(names)}" for kind, names in liked.items() if names]
    lines += ["Visits:", words.history(rows)]
    size = state.calls[0].candidates_before if state.calls else len(state.candidates)
    where = f"The last place is in region {words.region_of(state.case.last_place)}."
    return "\n".join((*lines, f"{words.target()} {where} There are {size:,} candidates."))


def _result(state: Retrieval, call: ToolCalled, words: CaseText) -> str:
    """What the model is told of a call: a summary of the candidates, which can number thousands."""
    evidence = words.sentence(call.evidence.text, spelt_out=True)
    text = f"{evidence} {call.candidates_after:,} candidates remain"
    if call.candidates is None:
        return f"{text}."
    candidates, own = np.array(call.candidates), favourites(state.case)
    columns, rows = _table(state, words, call.candidates[:LEADERS_SHOWN])
    lines = [f"{text}, with {np.isin(own, candidates).sum()} of the person's {len(own)} places."]
    lines += [f"The first {len(rows)} {columns}:", *rows]
    for kind in ("category", "region"):
        if counts := words.usual(kind, candidates):
            lines.append(f"By {kind}: {tally(counts, KINDS_SHOWN)}.")
    return "\n".join(lines)
