"""The kinds of case. They belong to the case and never to a method, so any two runs compare within one."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools
from mobility.core.errors import CaseError
from mobility.history import Timeline
from mobility.history.case import Case, Query
from mobility.history.habits import regularity
from mobility.history.settings import DEFAULT_SETTINGS

LABELS = {
    "all": "All",
    "ih": "IH",
    "ooh": "OOH",
    "fast": "Fast",
    "hard": "Hard",
    "stay": "Stay",
    "move": "Move",
    "weak": "Weak regularity",
    "close": "Close scores",
    "conflict": "Conflicting evidence",
}
DIFFICULTIES = ("weak", "close", "conflict")
_OPPOSITES = {"ih": "ooh", "fast": "hard", "stay": "move"}
_MOST_KNOWN = 50_000


class Strata(NamedTuple):
    """What kind of case one is. An `Outcome` has these fields, in this order."""

    ih: bool = False
    fast: bool = False
    stay: bool = False
    # The evidence behind `fast`, from which any other threshold can be tried.
    habit_days: int = 0
    habit_share: float = 0.0
    habit_right: bool = False
    # What else tells one kind of case from another.
    own_visits: int = 0
    truth_visits: int = 0
    last_place: int | None = None
    gap: int | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """Its strata by name, such as ("ooh", "hard", "move")."""
        return tuple(name if getattr(self, name) else other for name, other in _OPPOSITES.items())


_STRATA_CACHE: "WeakKeyDictionary[Timeline, dict[tuple[Query, int], Strata]]" = WeakKeyDictionary()


def strata_of(timeline: Timeline, query: Query, truth: int) -> Strata:
    """A case's strata. They always come from the whole history before it, at the default settings."""
    known = _STRATA_CACHE.setdefault(timeline, {})  # since one set of cases is given to method after method
    if (strata := known.get((query, truth))) is None:
        if len(known) >= _MOST_KNOWN:
            known.clear()
        strata = known[query, truth] = _worked_out(timeline, query, truth)
    return strata


def _worked_out(timeline: Timeline, query: Query, truth: int) -> Strata:
    try:
        case = Case(query, timeline.before(query.time))
    except CaseError:
        return Strata()
    habit, truth_visits = regularity(case), int(np.count_nonzero(case.own.place == truth))
    return Strata(
        ih=truth_visits > 0,
        fast=habit.is_strong(DEFAULT_SETTINGS),
        stay=case.last_place == truth,
        habit_days=habit.days,
        habit_share=habit.share,
        habit_right=bool(habit.days and habit.places[0] == truth),
        own_visits=case.own.size,
        truth_visits=truth_visits,
        last_place=case.last_place,
        gap=query.time - int(case.own.time[-1]),
    )


def members(cases: pd.DataFrame) -> dict[str, Bools]:
    """Which of a table's cases are in each stratum. The difficulty strata appear if the table has them."""
    masks = {"all": np.ones(len(cases), bool)}
    for name, other in _OPPOSITES.items():
        masks[name] = cases[name].to_numpy(bool)
        masks[other] = ~masks[name]
    return masks | {name: cases[name].to_numpy(bool) for name in DIFFICULTIES if name in cases}


def with_difficulty(cases: pd.DataFrame, grades: pd.DataFrame | None) -> pd.DataFrame:
    """The cases with their difficulty strata, if all of them have been graded."""
    if grades is None or not cases["row"].isin(grades["row"]).all():
        return cases
    return cases.merge(grades, on="row")
