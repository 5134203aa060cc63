"""What a predictor is given: a question with no answer in it, and the past."""

from collections.abc import Callable
from dataclasses import dataclass

from mobility.core.errors import CaseError
from mobility.history import History, Regions
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.tracing.events import Events, Scored

RECENT_VISITS = 20
RANKING_LENGTH = 20


@dataclass(frozen=True)
class Query:
    """Where is this user at this time?"""

    user: str
    time: int


class Case:
    """A query with its history, and the look-ups that every method starts from."""

    def __init__(self, query: Query, history: History, settings: Settings = DEFAULT_SETTINGS) -> None:
        if history.time > query.time:
            raise ValueError("A case's history must end at or before its target time.")
        self.query, self.history, self.places = query, history, history.places
        self.settings = settings
        self.scored: Scored | None = None  # set by the methods that consult the scorer
        self.now = history.clock.moment(query.time)
        self.own = history.of(query.user)
        self.recent = history.recent(query.user, RECENT_VISITS)
        if not self.recent.size:
            raise CaseError("The user has no visit before this time, so there is nothing to predict from.")
        self.last_place = int(self.recent.place[-1])

    @property
    def regions(self) -> Regions:
        return self.places.regions(self.settings.region_length)


Strategy = Callable[[Case], Events]
