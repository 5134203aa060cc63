"""A dataset indexed once, from which a `History` at any time is cut in microseconds."""

from functools import cached_property

import numpy as np

from mobility.core.arrays import Ints
from mobility.core.clock import DAY, HOUR
from mobility.datasets.model import Dataset
from mobility.history.crowd import CrowdIndex
from mobility.history.places import PlaceColumns
from mobility.history.view import History
from mobility.history.visits import Grouping, Visits

_WEEKDAY_OF_DAY_ZERO = 3  # 1 January 1970 was a Thursday


class Timeline:
    """Holds the future too, so it is for evaluation and display. Predictors get `before(...)` only."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.clock = dataset.info.clock
        self.place_columns = PlaceColumns(dataset)
        self.places_so_far = np.concatenate([[0], np.maximum.accumulate(dataset.place) + 1])

        self.by_user = Grouping(dataset.user)
        rows = self.by_user.order
        follows = dataset.user[rows[1:]] == dataset.user[rows[:-1]]
        previous = np.full(len(dataset), -1)
        previous[rows[1:][follows]] = dataset.place[rows[:-1][follows]]
        day, second = np.divmod(self.clock.wall_seconds(dataset.time), DAY)
        weekday = (day + _WEEKDAY_OF_DAY_ZERO) % 7
        columns = dataset.user, dataset.place, previous, dataset.time, day, weekday, second / HOUR
        self.visits = Visits(*columns).read_only()
        self.visits_by_user = self.visits.take(rows).read_only()

    def __reduce__(self) -> tuple[type["Timeline"], tuple[Dataset]]:
        return Timeline, (self.dataset,)  # indexing again is quicker than sending the indexes

    @cached_property
    def by_place(self) -> Grouping:
        return Grouping(self.visits.place)

    @cached_property
    def by_previous(self) -> Grouping:
        return Grouping(self.visits.previous)

    @cached_property
    def crowd_index(self) -> CrowdIndex:
        return CrowdIndex(self)

    @cached_property
    def answerable_rows(self) -> Ints:
        """The visits by whose time something was already known of their user."""
        data = self.dataset
        first_rows = np.unique(data.user, return_index=True)[1]
        return np.flatnonzero(data.known[first_rows][data.user] <= data.time)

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

    def rows_at(self, user: str, time: int, place: str | None = None) -> list[int]:
        """A user's visits at one time, or those among them to one place."""
        data, rows = self.dataset, self.rows_of(user)
        found = rows[data.time[rows] == time].tolist()
        return [row for row in found if not place or data.place_ids[data.place[row]] == place]

    def rows_before(self, time: int) -> int:
        return int(self.dataset.known.searchsorted(time, side="right"))

    def before(self, time: int, frozen_at: int | None = None, time_hidden: bool = False) -> History:
        """Everything known strictly before `time`. Long-term statistics stop earlier, at `frozen_at`."""
        return History(self, time, time if frozen_at is None else min(time, frozen_at), time_hidden)

    def whole(self) -> History:
        """The view from after the last visit."""
        return self.before(int(self.dataset.known[-1]))
