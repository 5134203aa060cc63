"""`History`: the data as it stood just before some time."""

from typing import TYPE_CHECKING

import numpy as np

from mobility.core.arrays import Ints
from mobility.history.batch import CaseBatch
from mobility.history.places import Places
from mobility.history.visits import Visits

if TYPE_CHECKING:
    from mobility.history.timeline import Timeline


class History:
    """Everyone's visits, as they were known just before some time. A `fit` gets one, and so does a case.

    Attributes:
        time: Where `recent` stops, in seconds since 1970.
        horizon: Where every other look-up stops. It is `time`, unless the statistics are frozen.
        places: The places that somebody had visited by then.
        time_hidden: Cases are asked as of the second after the user's previous visit, so a `fit` must not
            learn from when a visit took place. It takes `asked_at` as the time of each past case, and
            `rewound` to that time as its history. Each task has a fit of its own.
    """

    def __init__(self, timeline: "Timeline", time: int, horizon: int, time_hidden: bool = False) -> None:
        self._timeline = timeline
        self.time, self.horizon, self.time_hidden = time, horizon, time_hidden
        self.clock = timeline.clock
        self._recent_rows = timeline.rows_before(time)
        self._rows = self._recent_rows if horizon == time else timeline.rows_before(horizon)
        self.places = Places(timeline.place_columns, int(timeline.places_so_far[self._recent_rows]))

    def __deepcopy__(self, memo: object) -> "History":
        return self  # it never changes

    def __len__(self) -> int:
        return self._rows

    @property
    def all_places(self) -> Ints:
        """Every place that somebody has visited."""
        return self._timeline.place_columns.numbers[: self._timeline.places_so_far[self._rows]]

    @property
    def everyone(self) -> Visits:
        """Every user's visits."""
        return self._timeline.visits.take(slice(self._rows))

    @property
    def past_cases(self) -> Ints:
        """The rows of `everyone` that could have been cases, since their user had some history by then."""
        rows = self._timeline.answerable_rows
        return rows[: rows.searchsorted(self._rows)]

    @property
    def asked_at(self) -> Ints:
        """For each row of `everyone`, the `query.time` that it would have had as a case of this task."""
        timeline = self._timeline
        return (timeline.last_seen if self.time_hidden else timeline.visits.time)[: self._rows]

    def batch(self, users: Ints, times: Ints, horizons: Ints) -> CaseBatch:
        """Many cases at once: `users` by number, their `times`, and the `horizons` of their statistics."""
        known = self._timeline.dataset.known
        rows = np.minimum(known.searchsorted(horizons, side="right"), self._rows)
        recent_rows = np.minimum(known.searchsorted(times, side="right"), self._recent_rows)
        return CaseBatch(self, self._timeline, users, times, horizons, rows, recent_rows)

    def latest(self, count: int) -> Visits:
        """The last `count` visits by anyone."""
        return self._timeline.visits.take(slice(max(self._rows - count, 0), self._rows))

    def of(self, user: str) -> Visits:
        """The long-term record of a `user`, given by id."""
        return self._timeline.visits_of(user, self._rows)

    def recent(self, user: str, count: int) -> Visits:
        """The last `count` visits of a `user`, given by id."""
        return self._timeline.visits_of(user, self._recent_rows, count)

    def moves_from(self, place: int) -> Ints:
        """Where anyone went straight after this `place`: one entry for each move, oldest first."""
        moves = self._timeline.by_previous
        return self._timeline.visits.place[moves.order[moves.span(place, self._rows)]]

    def moves_to(self, place: int) -> Ints:
        """Where anyone was straight before this `place`: one entry for each move, oldest first."""
        arrivals = self._timeline.by_place
        before = self._timeline.visits.previous[arrivals.order[arrivals.span(place, self._rows)]]
        return before[before >= 0]

    def popularity(self, places: Ints) -> Ints:
        """How many visits each of these `places` has had."""
        return self._timeline.by_place.count(places, self._rows)

    def user_id(self, number: int) -> str:
        """The id behind a `number` in `Visits.user`."""
        return self._timeline.dataset.user_ids[number]

    def rewound(self, time: int, frozen_at: int | None = None) -> "History":
        """The view from an earlier `time`, for fitting on past cases. It can never move forward.

        Long-term statistics stop at `frozen_at`, if that is given. Both are seconds since 1970.
        """
        return self._timeline.before(min(time, self.horizon), frozen_at, self.time_hidden)

    def fingerprint(self) -> str:
        """A hash of what this view holds, and its task, to key whatever is derived from it."""
        return self._timeline.dataset.digest(self._rows) + "-hidden" * self.time_hidden
