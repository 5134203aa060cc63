"""What a method is given: a question with no answer in it, and the past. Past visits are cases too."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from mobility.core.errors import CaseError
from mobility.history.places import Regions
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.history.timeline import History

RECENT_VISITS = 20
RANKING_LENGTH = 20
NEW_PLACES = 10  # how many places that are new to the user an answer may offer beside its ranking


@dataclass(frozen=True)
class Query:
    """Where is this user at this time?"""

    user: str
    time: int


class Case:
    """A question with no answer in it, and the past. A place is its number in `places`.

    Attributes:
        query: The `user`, and the target `time` in seconds since 1970.
        now: The target time's local `weekday` (Monday is 0), `hour` (19:30 is 19.5) and `day`.
        own: The user's earlier visits, oldest first.
        recent: Their last 20.
        last_place: Where the user was last seen.
        places: The places that somebody had visited by then.
        history: Everyone's earlier visits.
        time_hidden: The target time is withheld. `query.time`, `now` and `history` are then those of the
            second after the user's previous visit, or of the moment when that stay became known.
    """

    def __init__(self, query: Query, history: History, settings: Settings = DEFAULT_SETTINGS) -> None:
        if history.time > query.time:
            raise ValueError("A case's history must end at or before its target time.")
        self.query, self.history, self.places = query, history, history.places
        self.settings, self.time_hidden = settings, history.time_hidden
        self.now = history.clock.moment(query.time)
        self.own = history.of(query.user)
        self.recent = history.recent(query.user, RECENT_VISITS)
        if not self.recent.size:
            raise CaseError("The user has no visit before this time, so there is nothing to predict from.")
        self.last_place = int(self.recent.place[-1])
        self.work: Any = None  # what the parts of a method share while it answers: see `methods/work.py`

    @property
    def regions(self) -> Regions:
        """The region `of_place`, and each region's `names` and `bounds`."""
        return self.places.regions(self.settings.region_length)


def past_cases(training: History, limit: int | None = None, seed: int = 0) -> Iterator[tuple[Case, int]]:
    """Each training visit as the case that it once was, with its true place, oldest first.

    Args:
        training: The history that `fit` was given.
        limit: The size of a random sample. The default is every visit whose user had an earlier one.
        seed: Chooses that sample.
    """
    visits, rows = training.everyone, training.past_cases
    for row in np.sort(np.random.default_rng(seed).permutation(rows)[:limit]).tolist():
        time = int(training.asked_at[row])
        case = Case(Query(training.user_id(visits.user[row]), time), training.rewound(time))
        yield case, int(visits.place[row])
