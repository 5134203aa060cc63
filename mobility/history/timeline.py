"""`Timeline`, a dataset indexed once, and `History`, the view of it from just before some time."""

from functools import cached_property

import numpy as np

from mobility.core.arrays import Ints
from mobility.datasets.model import Dataset
from mobility.history.batch import BatchIndex, CaseBatch
from mobility.history.places import PlaceColumns, Places
from mobility.history.visits import Grouping, Visits, distinct_so_far, make_read_only


class Timeline:
    """A whole dataset, future included, for evaluation and display. Methods get `before(...)` only.

    A row is a visit's position in the dataset, which is sorted by when each visit became known.
    """

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.clock = dataset, dataset.info.clock
        self.place_columns = PlaceColumns(dataset)
        self.places_so_far = distinct_so_far(dataset.place)

        self.by_user = Grouping(dataset.user)
        rows, previous = self.by_user.order, np.empty(len(dataset), np.int64)
        previous[rows[1:]] = dataset.place.take(rows[:-1])
        previous[self.by_user.first_rows] = -1
        columns = dataset.user, dataset.place, previous, dataset.time, *self.clock.calendar(dataset.time)
        self.visits = Visits(*columns).read_only()
        self._visits_of: dict[str, tuple[Ints, Visits]] = {}

    def __reduce__(self) -> tuple[type["Timeline"], tuple[Dataset]]:
        return Timeline, (self.dataset,)  # indexing again is quicker than sending the indexes

    def before(
        self, time: int, frozen_at: int | None = None, time_hidden: bool = False, session_only: bool = False
    ) -> "History":
        """Everything known strictly before `time`. Long-term statistics stop earlier, at `frozen_at`.

        With `session_only`, all that is seen after `frozen_at` is the user's own current session.
        """
        horizon = time if frozen_at is None else min(time, frozen_at)
        return History(self, time, horizon, time_hidden, session_only)

    def whole(self) -> "History":
        """The view from after the last visit."""
        return self.before(int(self.dataset.known[-1]))

    @cached_property
    def by_place(self) -> Grouping:
        return Grouping(self.visits.place)

    @cached_property
    def by_previous(self) -> Grouping:
        return Grouping(self.visits.previous)

    @cached_property
    def batch_index(self) -> BatchIndex:
        groupings = self.by_user, self.by_place, self.by_previous
        return BatchIndex(self.visits, self.place_columns, self.clock, *groupings)

    @cached_property
    def answerable_rows(self) -> Ints:
        """The visits that can be cases, because an earlier visit by their user was known by then."""
        data = self.dataset
        return np.flatnonzero(data.known[self.by_user.first_rows][data.user] <= data.time)

    @cached_property
    def last_seen(self) -> Ints:
        """`last_seen_by` for the user and time of every visit."""
        data = self.dataset
        rows = data.known.searchsorted(data.time, side="right")
        positions, sizes, _ = self.by_user.latest(data.user, rows, 1)
        times = data.time.copy()
        times[sizes > 0] = data.known[self.by_user.order[positions]]
        make_read_only(times)
        return times

    def last_seen_by(self, user: str, time: int) -> int:
        """When the user's latest visit before `time` became known. It is `time` itself if there is none."""
        rows = self.rows_of(user)
        earlier = rows[: rows.searchsorted(self.rows_before(time))]
        return int(self.dataset.known[earlier[-1]]) if len(earlier) else time

    def rows_of(self, user: str) -> Ints:
        """The rows of all a user's visits."""
        number = self.dataset.user_numbers.get(user, -1)
        return self.by_user.order[self.by_user.span(number, len(self.dataset))]

    def visits_of(self, user: str, rows: int, count: int | None = None) -> Visits:
        """A user's visits among the first `rows`, or the last `count` of those."""
        if user not in self._visits_of:
            own = self.rows_of(user)
            self._visits_of[user] = own, self.visits.take(own).read_only()
        own, visits = self._visits_of[user]
        stop = int(own.searchsorted(rows))
        return visits.take(slice(0 if count is None else max(stop - count, 0), stop))

    def rows_at(self, user: str, time: int, place: str | None = None) -> list[int]:
        """A user's visits at one time, or those among them to one place."""
        data, rows = self.dataset, self.rows_of(user)
        found = rows[data.time[rows] == time].tolist()
        return [row for row in found if not place or data.place_ids[data.place[row]] == place]

    def rows_before(self, time: int) -> int:
        """How many visits were known before a time."""
        return int(self.dataset.known.searchsorted(time, side="right"))

    def rows_before_sessions(self, users: Ints, times: Ints) -> Ints:
        """For each user and time, how many visits were known before the session that is then open began."""
        if not (sessions := self.dataset.sessions):
            raise ValueError("The dataset has no sessions.")
        return self.dataset.known.searchsorted(sessions.start_at(users, times), side="right")


class History:
    """Everyone's visits, as they were known just before some time. A `fit` gets one, and so does a case.

    Attributes:
        time: Where `recent` stops, in seconds since 1970.
        horizon: Where every other look-up stops. It is `time`, unless the statistics are frozen.
        places: The places that somebody had visited by then.
        time_hidden: Cases are asked as of the second after the user's previous visit, so a `fit` must not
            learn from when a visit took place. It takes `asked_at` as the time of each past case, and
            `rewound` to that time as its history. Each task has a fit of its own.
        session_only: After `horizon`, a case sees only the earlier visits of its own session. `rewound`
            and `batch` give past cases the same kind of history.
    """

    def __init__(
        self,
        timeline: Timeline,
        time: int,
        horizon: int,
        time_hidden: bool = False,
        session_only: bool = False,
    ) -> None:
        self._timeline = timeline
        self.time, self.horizon = time, horizon
        self.time_hidden, self.session_only = time_hidden, session_only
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
        timeline, known = self._timeline, self._timeline.dataset.known
        rows = np.minimum(known.searchsorted(horizons, side="right"), self._rows)
        recent_stop = np.minimum(known.searchsorted(times, side="right"), self._recent_rows)
        recent_start = rows
        if self.session_only:
            recent_start = np.clip(timeline.rows_before_sessions(users, times), rows, recent_stop)
        return CaseBatch(
            timeline.batch_index,
            user=users,
            time=times,
            horizon=horizons,
            places=self.places,
            time_hidden=self.time_hidden,
            row_limits=(rows, recent_start, recent_stop),
        )

    def latest(self, count: int) -> Visits:
        """The last `count` visits by anyone."""
        return self._timeline.visits.take(slice(max(self._rows - count, 0), self._rows))

    def of(self, user: str) -> Visits:
        """The long-term record of a `user`, given by id."""
        return self._timeline.visits_of(user, self._rows)

    def recent(self, user: str, count: int) -> Visits:
        """The last `count` visits of a `user`, given by id."""
        timeline = self._timeline
        if not self.session_only or user not in timeline.dataset.user_numbers:
            return timeline.visits_of(user, self._recent_rows, count)
        number = np.array([timeline.dataset.user_numbers[user]])
        session_start = timeline.rows_before_sessions(number, np.array([self.time]))[0]
        rows = timeline.rows_of(user)
        rows = rows[(rows < self._rows) | ((rows >= session_start) & (rows < self._recent_rows))]
        visits = timeline.visits.take(rows)
        # The place before a session's first visit is one that this history may not show.
        visits = visits._replace(previous=np.append(-1, visits.place)[:-1])
        return visits.take(slice(max(visits.size - count, 0), None)).read_only()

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
        return self._timeline.before(min(time, self.horizon), frozen_at, self.time_hidden, self.session_only)

    def fingerprint(self) -> str:
        """A hash of what this view holds, and its task, to key whatever is derived from it."""
        parts = [self._timeline.dataset.digest(self._rows)]
        if self.time_hidden:
            parts.append("hidden")
        if self.session_only:
            parts.append("session")
        return "-".join(parts)
