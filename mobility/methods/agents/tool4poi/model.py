"""Tool4POI under a model: one question for preferences, a conversation for retrieval, and one to rerank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from mobility.core.arrays import totals
from mobility.history.case import RANKING_LENGTH, RECENT_VISITS
from mobility.history.habits import favourites
from mobility.llm import Model
from mobility.methods.agents.asker import Chat
from mobility.methods.agents.case_text import (
    CaseText,
    last_visits,
    near_this_hour,
    rows_of,
    tally,
    visits_near_this_hour,
)
from mobility.methods.agents.control import Decision, Order, Recording
from mobility.methods.agents.tool import Category, Region
from mobility.methods.agents.tool4poi.rules import (
    PREFERRED_CATEGORIES,
    TIMES_OF_DAY,
    Retrieval,
    RetrievalController,
)
from mobility.tracing import events
from mobility.tracing.forks import Action

TOKENS_A_VISIT = 8  # at the least
ROOM_FOR_RETRIEVAL = 2000  # tokens, for its tools and their results
OWN_PLACES_OFFERED = 200
LEADERS_SHOWN = 6
KINDS_SHOWN = 6


@dataclass
class Preferences:
    """Record the long-term preferences."""

    categories: list[Category]
    regions: list[Region]
    times: Sequence[Literal["night", "morning", "afternoon", "evening"]] = ()
    reason: str = ""


class Tool4PoiModel:
    def __init__(self, model: Model, rules: RetrievalController) -> None:
        self._model, self._rules = model, rules
        self._retrieval: tuple[Recording, Chat] | None = None
        self._reported = 0

    def preferences(self, state: Retrieval) -> Decision[events.Preferences]:
        case, recording = state.case, Recording(state.case, self._model)
        words, visits = recording.ask.words, case.own if case.own.size else case.recent
        by_time = np.bincount(visits.hour.astype(np.int64) // 6, minlength=len(TIMES_OF_DAY)).tolist()
        summary = {
            "Categories": words.usual("category"),
            "Regions": words.usual("region"),
            "Times of day": dict(zip(TIMES_OF_DAY, by_time, strict=True)),
        }

        def write(rows: int) -> str:
            lines = [f"A person's {visits.size:,} visits, counted."]
            lines += [
                f"{title}: {tally(dict([*each.items()][:rows]))}" for title, each in summary.items() if each
            ]
            lines += ["Their visits, as many of the latest as there is room for:", words.history(rows)]
            return "\n".join(lines)

        rows = max(self._rows(state), *map(len, summary.values()))
        liked = recording.ask.value("preferences", write, Preferences, rows=rows, most=PREFERRED_CATEGORIES)
        if not liked:
            return replace(self._rules.preferences(state), notes=recording.notes())
        return recording.decision(
            events.Preferences(tuple(liked.categories), tuple(liked.regions), tuple(liked.times))
        )

    def next_actions(self, state: Retrieval) -> Decision[tuple[Action, ...]]:
        case = state.case
        if not self._retrieval:
            recording = Recording(case, self._model)
            opening = partial(_opening, state, recording.ask.words)
            chat = recording.ask.chat("retrieval", opening, rows=self._rows(state), spare=ROOM_FOR_RETRIEVAL)
            self._retrieval = recording, chat
        recording, chat = self._retrieval
        for call in state.calls[self._reported :]:
            chat.report(call, _result(state, call, recording.ask.words))
        self._reported = len(state.calls)
        here = case.regions.names[case.regions.of_place[case.last_place]]
        likely = (*state.preferences.categories, *state.preferences.regions, here)
        if actions := chat.next_calls(state.tools.values(), may_answer=False, offer=likely):
            return recording.decision(actions, chat.reason)
        return replace(self._rules.next_actions(state), notes=recording.notes())

    def rank(self, state: Retrieval) -> Decision[Order]:
        case, candidates, others = state.case, state.candidates.tolist(), _own_places_left_out(state)
        if len(candidates) + len(others) == 1:
            return Decision(Order(tuple(candidates)), reason="Only one candidate is left.")
        recording = Recording(case, self._model)
        words = recording.ask.words

        def write(rows: int) -> str:
            """The other places give way to a small context first, and then the oldest visits."""
            extra = others[: max(rows - RECENT_VISITS, 0)]
            columns, table = _table(state, words, [*candidates, *extra])
            if extra:
                table.insert(len(candidates), "The person's other places, which you may choose too:")
            lately = ("Recent visits:", words.visits(case.recent, rows))
            return "\n".join((*lately, f"Candidates {columns}:", *table, words.situation()))

        chosen = recording.ask.ranking(
            "rerank",
            write,
            rows=RECENT_VISITS + len(others),
            among=[*candidates, *others],
            least=len(candidates),
            most=RANKING_LENGTH,
        )
        if not recording.answered:
            return replace(self._rules.rank(state), notes=recording.notes())
        return recording.decision(Order(tuple(dict.fromkeys((*chosen, *candidates)))[:RANKING_LENGTH]))

    def _rows(self, state: Retrieval) -> int:
        """The whole history, or more of it than can fit."""
        return min(state.case.own.size + RECENT_VISITS, self._model.context // TOKENS_A_VISIT)


def _own_places_left_out(state: Retrieval) -> list[int]:
    """With a ranker, no filter puts the user's own places out of reach. The paper's loop has no such net."""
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
    rows = rows_of(
        totals(numbers, case.own.place), visits_near_this_hour(case, numbers), last_visits(case, numbers)
    )
    if state.scored and (chance := state.scored.chances):
        columns += ", a fitted model's probability"
        rows = rows_of(rows, [f"{chance.get(place, 0):.0%}" for place in places])
    return columns, [f"{words.located(place)}: {row}" for place, row in zip(places, rows, strict=True)]


def _liked(state: Retrieval, words: CaseText) -> dict[str, list[str]]:
    liked = state.preferences
    return {
        "category": [words.word(name) for name in liked.categories],
        "region": [words.region(name) for name in liked.regions],
        "time of day": list(liked.times),
    }


def _opening(state: Retrieval, words: CaseText, rows: int) -> str:
    case = state.case
    liked = (
        f"Preferred by {kind}: {', '.join(names)}" for kind, names in _liked(state, words).items() if names
    )
    lately = ("Visits:", words.history(rows))
    size = state.calls[0].candidates_before if state.calls else len(state.candidates)
    where = f"The last place is in region {words.region_of(case.last_place)}."
    return "\n".join((*liked, *lately, f"{words.target()} {where} There are {size:,} candidates."))


def _result(state: Retrieval, call: events.ToolCalled, words: CaseText) -> str:
    """A summary of the candidates, which can number thousands."""
    evidence = words.sentence(call.evidence.text, spelt_out=True)
    text = f"{evidence} {call.candidates_after:,} candidates remain"
    if call.candidates is None:
        return f"{text}."
    candidates, own = np.array(call.candidates), favourites(state.case)
    columns, rows = _table(state, words, call.candidates[:LEADERS_SHOWN])
    lines = [f"{text}, with {np.isin(own, candidates).sum()} of the person's {len(own)} places."]
    lines += [f"The first {len(rows)} {columns}:", *rows]
    for kind in ("category", "region"):
        if commonest := [*words.usual(kind, candidates).items()][:KINDS_SHOWN]:
            lines.append(f"By {kind}: {tally(dict(commonest))}.")
    return "\n".join(lines)
