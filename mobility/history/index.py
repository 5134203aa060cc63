"""A dataset's visits, indexed by user, by place and by the place before."""

from functools import cached_property

import numpy as np

from mobility.core.arrays import Ints
from mobility.datasets.model import Dataset
from mobility.history.places import PlaceColumns
from mobility.history.visits import Grouping, Visits


class VisitIndex:
    """The look-ups that `History` is built on. It holds the future too, so no method is given one."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.clock = dataset.info.clock
        self.place_columns = PlaceColumns(dataset)
        self.places_so_far = np.concatenate([[0], np.maximum.accumulate(dataset.place) + 1])

        self.by_user = Grouping(dataset.user)
        rows, previous = self.by_user.order, np.empty(len(dataset), np.int64)
        previous[rows[1:]] = dataset.place.take(rows[:-1])
        previous[self.by_user.first_rows] = -1
        columns = dataset.user, dataset.place, previous, dataset.time, *self.clock.calendar(dataset.time)
        self.visits = Visits(*columns).read_only()
        self._visits_of: dict[str, tuple[Ints, Visits]] = {}

    @cached_property
    def visits_by_user(self) -> Visits:
        return self.visits.take(self.by_user.order).read_only()

    @cached_property
    def by_place(self) -> Grouping:
        return Grouping(self.visits.place)

    @cached_property
    def by_previous(self) -> Grouping:
        return Grouping(self.visits.previous)

    @cached_property
    def answerable_rows(self) -> Ints:
        """The visits by whose time something was already known of their user."""
        data = self.dataset
        return np.flatnonzero(data.known[self.by_user.first_rows][data.user] <= data.time)

    @cached_property
    def last_seen(self) -> Ints:
        """For each visit, when the latest one that was by then known of its user became known."""
        data = self.dataset
        rows = data.known.searchsorted(data.time, side="right")
        positions, sizes, _ = self.by_user.latest(data.user, rows, 1)
        times = data.time.copy()
        times[sizes > 0] = data.known[self.by_user.order[positions]]
        times.flags.writeable = False
        return times

    def last_seen_by(self, user: str, time: int) -> int:
        """The same for any user and time. It is `time` itself if nothing was known of them."""
        rows = self.rows_of(user)
        earlier = rows[: rows.searchsorted(self.rows_before(time))]
        return int(self.dataset.known[earlier[-1]]) if len(earlier) else time

    def rows_of(self, user: str) -> Ints:
        return self.by_user.order[
            self.by_user.span(self.dataset.user_numbers.get(user, -1), len(self.dataset))
        ]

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
