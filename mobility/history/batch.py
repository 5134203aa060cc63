"""Many cases at once, as arrays, with everyone's latest visits by place, by person and by neighbourhood.

Each case sees only the history before its own time, and each look-up reads a bounded number of visits.
"""

from typing import Any, NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Ints, ranges
from mobility.core.geography import KM_PER_DEGREE
from mobility.history.index import VisitIndex
from mobility.history.places import PlaceColumns, Places
from mobility.history.visits import Grouping, Visits

SQUARE_SIDES_KM = (0.5, 2.0, 8.0)
_SCALES = len(SQUARE_SIDES_KM)


class Arrivals(NamedTuple):
    """The latest visits to some places: place by place, oldest first."""

    totals: Ints  # for each place, all the visits that it has had
    sizes: Ints  # and how many of them are here
    user: Ints
    time: Ints
    week_hour: Ints  # whole local hours since Monday began
    first: Bools  # the user had never been there before


class GroupedVisits(NamedTuple):
    """Some visits, grouped by what was asked about, oldest first."""

    sizes: Ints  # how many there are for each thing asked about
    place: Ints
    time: Ints


class CrowdIndex:
    """The indexes behind `Crowd`, made once for a dataset. An entry depends on earlier visits alone."""

    def __init__(self, timeline: VisitIndex) -> None:
        self.timeline = timeline
        visits, places = timeline.visits, timeline.place_columns
        first = np.zeros(visits.size, bool)
        first[np.unique(visits.user * len(places.ids) + visits.place, return_index=True)[1]] = True
        week_hour = visits.weekday * 24 + visits.hour.astype(np.int64)
        columns = visits.user, visits.time, week_hour, first
        self.arrivals: list[Any] = [column[timeline.by_place.order] for column in columns]
        self.moves = visits.place[timeline.by_previous.order], visits.time[timeline.by_previous.order]

        # A discovery is somebody's first visit to a place. Each is filed under its square at every scale.
        self.discoveries = np.flatnonzero(first)
        squares, square = np.unique(_squares(places, 0, 0).ravel(), return_inverse=True)
        self.by_square = Grouping(square.reshape(-1, _SCALES)[visits.place[self.discoveries]].ravel())
        found = self.discoveries[self.by_square.order // _SCALES]
        self.found = visits.place[found], visits.time[found]
        self.by_finder = Grouping(visits.user[self.discoveries])
        # A point moved half a square each way lands in the four squares that meet at its nearest corner.
        moves = [(east, north) for east in (-0.5, 0.5) for north in (-0.5, 0.5)]
        around = np.stack([_squares(places, *move) for move in moves], axis=-1)
        number = squares[:-1].searchsorted(around)
        self.squares_around = np.where(squares[number] == around, number, len(squares))


def _squares(places: PlaceColumns, east: float, north: float) -> Ints:
    """For each place and scale, a key for the square that it is in after a move measured in squares.

    The places with no coordinates share one square.
    """
    on_earth = places.surface == "earth"
    per_unit = (KM_PER_DEGREE if on_earth else 1) / np.array(SQUARE_SIDES_KM)
    row = np.floor(np.nan_to_num(places.y)[:, None] * per_unit + north)
    narrowing = np.cos(np.radians(row / per_unit)) if on_earth else 1
    column = np.floor(np.nan_to_num(places.x)[:, None] * per_unit * narrowing + east)
    return (row * 100_003 + column).astype(np.int64) % 2**32 * _SCALES + np.arange(_SCALES)


class Crowd:
    """Everyone's latest visits as some cases may see them. `case` says which asks about each thing."""

    def __init__(self, index: CrowdIndex, rows: Ints) -> None:
        self._index, self._timeline, self._rows = index, index.timeline, rows

    def at(self, case: Ints, places: Ints, count: int) -> Arrivals:
        """The last `count` visits to each place."""
        positions, sizes, totals = self._timeline.by_place.latest(places, self._rows[case], count)
        return Arrivals(totals, sizes, *(column.take(positions) for column in self._index.arrivals))

    def of(self, case: Ints, users: Ints, count: int) -> GroupedVisits:
        """The last `count` visits by each of these users, who are given by number."""
        positions, sizes, _ = self._timeline.by_user.latest(users, self._rows[case], count)
        visits = self._timeline.visits_by_user
        return GroupedVisits(sizes, visits.place.take(positions), visits.time.take(positions))

    def found_by(self, users: Ints, counts: Ints) -> GroupedVisits:
        """For each case, a user's last few first visits."""
        index, visits = self._index, self._timeline.visits
        positions, sizes, _ = index.by_finder.latest(
            users, index.discoveries.searchsorted(self._rows), counts
        )
        rows = index.discoveries[index.by_finder.order[positions]]
        return GroupedVisits(sizes, visits.place[rows], visits.time[rows])

    def latest(self, count: int) -> GroupedVisits:
        """For each case, the last few visits by anyone."""
        sizes = np.minimum(self._rows, count)
        rows, visits = ranges(self._rows, sizes), self._timeline.visits
        return GroupedVisits(sizes, visits.place.take(rows), visits.time.take(rows))

    def after(self, case: Ints, places: Ints, counts: Ints) -> GroupedVisits:
        """The last few visits that anyone made straight after each place."""
        positions, sizes, _ = self._timeline.by_previous.latest(places, self._rows[case], counts)
        return GroupedVisits(sizes, *(column.take(positions) for column in self._index.moves))

    def discoveries_near(self, case: Ints, places: Ints, scales: Ints, counts: Ints) -> GroupedVisits:
        """The last few first visits that people made in each of the four squares around each place.

        A scale is a position in `SQUARE_SIDES_KM`.
        """
        index = self._index
        known = (index.discoveries.searchsorted(self._rows) * _SCALES)[case].repeat(4)
        squares = index.squares_around[places, scales].ravel()
        positions, sizes, _ = index.by_square.latest(squares, known, counts.repeat(4))
        return GroupedVisits(
            sizes.reshape(-1, 4).sum(axis=1), *(each.take(positions) for each in index.found)
        )


class CaseBatch:
    """Many cases, made by `History.batch`. Arrays have an entry for each case, and the calendar is local.

    `row_limits` has three rows of the dataset for each case: where its long-term record stops, and where
    the visits that it sees after that start and stop.
    """

    def __init__(
        self,
        index: VisitIndex,
        *,
        user: Ints,
        time: Ints,
        horizon: Ints,
        places: Places,
        time_hidden: bool,
        crowd: Crowd,
        row_limits: Ints,
    ) -> None:
        self.user, self.time, self.horizon = user, time, horizon
        self.places, self.time_hidden, self.crowd = places, time_hidden, crowd
        moments = [index.clock.moment(each) for each in time.tolist()]
        self.day = np.array([moment.day for moment in moments])
        self.weekday = np.array([moment.weekday for moment in moments])
        self.hour = np.array([moment.hour for moment in moments])
        self._visits = index.visits_by_user
        self._start = index.by_user.stops(user, 0)
        self._long_term_stop, self._recent_start, self._stop = index.by_user.stops(user, row_limits)

    def __len__(self) -> int:
        return len(self.user)

    def own(self, most: int, recent: int) -> tuple[Visits, Ints]:
        """Each user's last `most` visits before the horizon and last `recent` after it, and their number."""
        stops = np.array([self._long_term_stop, self._stop])
        sizes = np.minimum(stops - (self._start, self._recent_start), [[most], [recent]])
        positions = ranges(stops.T.ravel(), sizes.T.ravel())
        visits, totals = self._visits.take(positions), sizes[0] + sizes[1]
        # Where visits between the horizon and a session are hidden, `previous` must skip them too.
        after_gap = (self._recent_start > self._long_term_stop) & (
            sizes[1] == self._stop - self._recent_start
        )
        after_gap &= sizes[1] > 0
        last_seen = np.where(
            self._long_term_stop > self._start, self._visits.place[self._long_term_stop - 1], -1
        )
        visits.previous[(totals.cumsum() - sizes[1])[after_gap]] = last_seen[after_gap]
        return visits, totals
