"""LLM Urban Residents, adapted: a persona, a motivation from an earlier day, and a ranking for a plan."""

from collections.abc import Generator

import numpy as np

from mobility.history import Visits
from mobility.history.case import Case
from mobility.history.habits import favourites, own_visits
from mobility.llm import Model
from mobility.llm.conversation import ask_once
from mobility.llm.functions import Choices, Function
from mobility.methods.agents.case_text import CaseText
from mobility.methods.baselines.prompted.asking import ask_for_ranking, ask_for_texts
from mobility.methods.baselines.prompted.diary import DIARY_VISITS, diary
from mobility.tracing.events import Event, Events

DRAFTS = ("first", "second", "third")
VISITS_A_DAY = 48
USUAL_PLACES = 15
SAME_WEEKDAY_IS_WORTH = 14  # days of age


def urban_residents(case: Case, model: Model) -> Events:
    persona = yield from _persona(case, model)
    example = example_day(case)
    latest = case.history.recent(case.query.user, VISITS_A_DAY)
    today = latest.take(latest.day == case.now.day)

    def background(case_text: CaseText, rows: int) -> str:
        day = case_text.visits(example, rows) or "none"
        return f"Persona: {persona or 'unknown'}\nA day like this one:\n{day}"

    def ask_why(rows: int) -> str:
        case_text = CaseText(case)
        return f"{background(case_text, rows)}\n{case_text.target()}"

    why = yield from ask_for_texts(model, "urban-residents-motivation", ask_why, VISITS_A_DAY, "motivation")

    def write(case_text: CaseText, rows: int) -> str:
        usual = favourites(case)[: min(rows, USUAL_PLACES)].tolist()
        lines = (
            f"Usual places, most visited first: {'; '.join(map(case_text.place, usual))}",
            background(case_text, rows),
            f"Motivation: {why.get('motivation', 'unknown')}",
            f"Today so far:\n{case_text.visits(today, rows) or 'no visits'}",
        )
        return "\n".join((*lines, case_text.target()))

    yield from ask_for_ranking(model, "urban-residents", case, write, VISITS_A_DAY)


def example_day(case: Case) -> Visits:
    """Of the days that have ended, the latest, with a head start for the target's weekday."""
    own = own_visits(case).visits
    ended = own.take(own.day < case.now.day)
    if not ended.size:
        return ended
    recency = ended.day + SAME_WEEKDAY_IS_WORTH * (ended.weekday == case.now.weekday)
    return ended.take(ended.day == ended.day[np.argmax(recency)])


def _persona(case: Case, model: Model) -> Generator[Event, None, str]:
    """The draft that the model finds to fit the user's own days best."""
    drafts = yield from ask_for_texts(
        model, "urban-residents-personas", lambda rows: diary(case, rows), DIARY_VISITS, *DRAFTS
    )
    if not drafts:
        return ""
    listed = "\n".join(f"{name}: {text}" for name, text in drafts.items())
    rate = Function("rate", "Order the personas, best fit first.", (Choices("personas", drafts, DRAFTS),))
    turn = ask_once(
        model,
        "urban-residents-rating",
        lambda rows: (f"{diary(case, rows)}\nPersonas:\n{listed}", rate),
        DIARY_VISITS,
    )
    yield from turn.notes
    return str(turn.choices[0].arguments["personas"][0] if turn.choices else drafts[DRAFTS[0]])
