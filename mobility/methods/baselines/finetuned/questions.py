"""What a fine-tuned model reads: a case as a question, whose answer is the name of a place.

A name is in angle brackets, so none is the start of another.
"""

from collections.abc import Callable

import numpy as np

from mobility.core.clock import DAY, WEEKDAYS
from mobility.core.wording import one_line, time_of_day
from mobility.history import Visits
from mobility.history.case import Case

TOKENS_A_VISIT = 24  # roughly, in either kind of question
TOKENS_A_QUESTION = 50  # besides its visits
_LONGEST_CATEGORY = 40

Naming = Callable[[int], str]  # from a place to its name


def llm4poi_question(case: Case, visits: Visits, name: Naming) -> str:
    """The user's number, their earlier visits and those of the last day, each with its category."""
    earlier, latest = [], []
    for row, place in enumerate(visits.place.tolist()):
        category = one_line(case.places.category_name(place), _LONGEST_CATEGORY)
        line = f"{_time_of(visits, row)} {name(place)} {category}".rstrip()
        if case.query.time - visits.time[row] > DAY:
            earlier.append(line)
        else:
            latest.append(line)
    lines = [f"Earlier visits of user {visits.user[-1]}:", *earlier, "The last 24 hours:", *latest]
    return "\n".join([*lines, _asking(case)])


def gnpr_sid_question(case: Case, visits: Visits, name: Naming) -> str:
    """The user's number, and the time and name of each visit. A name already says what a place is like."""
    lines = [f"{_time_of(visits, row)} {name(place)}" for row, place in enumerate(visits.place.tolist())]
    return "\n".join([f"Visits of user {visits.user[-1]}:", *lines, _asking(case)])


def _asking(case: Case) -> str:
    """The last line, which the model completes. It has the form of a visit, unless the time is hidden."""
    when = "Next" if case.time_hidden else _time(case.now.day, case.now.weekday, case.now.hour)
    return f"Which place comes next?\n{when}"


def _time_of(visits: Visits, row: int) -> str:
    return _time(int(visits.day[row]), int(visits.weekday[row]), float(visits.hour[row]))


def _time(day: int, weekday: int, hour: float) -> str:
    """As in "Fri 11-09 16:54"."""
    month_and_day = str(np.datetime64(int(day), "D"))[-5:]
    return f"{WEEKDAYS[weekday][:3]} {month_and_day} {time_of_day(hour)}"
