"""A user's earlier days in words, from which a model writes a persona once for many of their cases."""

from mobility.core.clock import WEEKDAYS
from mobility.core.wording import time_of_day
from mobility.history import Visits
from mobility.history.case import Case
from mobility.methods.agents.case_text import CaseText, tally

DIARY_VISITS = 200


def settled_past(case: Case) -> Visits:
    """The user's first 1, 2, 4, 8... visits.

    A prompt about them is the same until the history doubles, so the reply cache answers it, and no case
    can be handed something that was derived from a later one's visits.
    """
    return case.own.take(slice(2 ** case.own.size.bit_length() // 2))


def diary(case: Case, rows: int) -> str:
    """The settled past, in words that hold no handle and do not depend on the target."""
    past, case_text = settled_past(case), CaseText(case)
    if not past.size:
        return "No earlier visits are on record."

    days: dict[tuple[int, int], list[str]] = {}
    columns = (column[-rows:].tolist() for column in (past.day, past.weekday, past.hour, past.place))
    for day, weekday, hour, place in zip(*columns, strict=True):
        what = case_text.word(case.places.category_name(place)) or f"region {case_text.region_of(place)}"
        days.setdefault((day, weekday), []).append(f"{time_of_day(hour)} {what}")
    lines = (f"{WEEKDAYS[weekday][:3]}: {'; '.join(visits)}" for (_, weekday), visits in days.items())
    counts = tally(dict([*case_text.usual("category", past.place).items()][:rows]))
    return "\n".join((f"Visits by category: {counts or 'unknown'}", "Days, oldest first:", *lines))
