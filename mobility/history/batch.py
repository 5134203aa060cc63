"""Many cases at once, as arrays, with everyone's latest visits by place, by person and by neighbourhood.

Each case sees only the history before its own time, and each look-up reads a bounded number of visits.
"""

from typing import Any, NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Ints, ranges
from mobility.core.clock import Clock
from mobility.core.geography import KM_PER_DEGREE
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


class _LookUp:
    """Some `rows` of the visits, stored in the order of their `grouping`, so that they are quick to read."""

    def __init__(self, grouping: Grouping, visits: Visits, rows: Ints) -> None:
        self._grouping, self._place, self._time = grouping, visits.place[rows], visits.time[rows]

    def latest(self, keys: Ints, entries: Ints, count: int | Ints) -> GroupedVisits:
        """Each key's last `count` visits, among the first so many `entries` of the grouping."""
        positions, sizes, _ = self._grouping.latest(keys, entries, count)
        return GroupedVisits(sizes, self._place.take(positions), self._time.take(positions))


class BatchIndex:
    """The indexes behind `CaseBatch`, made once for a dataset. An entry depends on earlier visits alone."""

    def __init__(
        self,
        visits: Visits,
        places: PlaceColumns,
        clock: Clock,
        by_user: Grouping,
        by_place: Grouping,
        by_previous: Grouping,
    ) -> None:
        self.visits, self.clock, self.by_user, self.by_place = visits, clock, by_user, by_place
        self.visits_by_user = visits.take(by_user.order)
        self.moves = _LookUp(by_previous, visits, by_previous.order)

        # A discovery is somebody's first visit to a place.
        is_discovery = np.zeros(visits.size, bool)
        is_discovery[np.unique(visits.user * len(places.ids) + visits.place, return_index=True)[1]] = True
        week_hour = visits.weekday * 24 + visits.hour.astype(np.int64)
        columns = visits.user, visits.time, week_hour, is_discovery
        self.arrivals: list[Any] = [column[by_place.order] for column in columns]
        self.discoveries = np.flatnonzero(is_discovery)
        by_finder = Grouping(visits.user[self.discoveries])
        self.discoveries_by_user = _LookUp(by_finder, visits, self.discoveries[by_finder.order])

        # Each discovery is filed under its square at every scale.
        squares, square = np.unique(_squares(places, 0, 0).ravel(), return_inverse=True)
        by_square = Grouping(square.reshape(-1, _SCALES)[visits.place[self.discoveries]].ravel())
        self.discoveries_by_square = _LookUp(by_square, visits, self.discoveries[by_square.order // _SCALES])
        # A point moved half a square each way lands in the four squares that meet at its nearest corner.
        moves = [(east, north) for east in (-0.5, 0.5) for north in (-0.5, 0.5)]
        around = np.stack([_squares(places, *move) for move in moves], axis=-1)
        number = squares[:-1].searchsorted(around)
        self.squares_around = np.where(squares[number] == around, number, len(squares))


def _squares(places: PlaceColumns, east: float, north: float) -> Ints:
    """A key for each place's square of a grid, at each scale, shifted by `east` and `north` squares.

    The places with no coordinates share one square.
    """
    on_earth = places.surface == "earth"
    per_unit = (KM_PER_DEGREE if on_earth else 1) / np.array(SQUARE_SIDES_KM)
    row = np.floor(np.nan_to_num(places.y)[:, None] * per_unit + north)
    narrowing = np.cos(np.radians(row / per_unit)) if on_earth else 1
    column = np.floor(np.nan_to_num(places.x)[:, None] * per_unit * narrowing + east)
    squares_a_row = 100_003  # more than there are round the Earth
    return (row * squares_a_row + column).astype(np.int64) % 2**32 * _SCALES + np.arange(_SCALES)


class CaseBatch:
    """Many cases, made by `History.batch`. Arrays have an entry for each case, and the calendar is local.

    `row_limits` has three rows of the dataset for each case: where its long-term record stops, and where
    the visits that it sees after that start and stop. In the look-ups, `case` says which case asks about
    each place or user.
    """

    def __init__(
        self,
        index: BatchIndex,
        *,
        user: Ints,
        time: Ints,
        horizon: Ints,
        places: Places,
        time_hidden: bool,
        row_limits: tuple[Ints, Ints, Ints],
    ) -> None:
        self.user, self.time, self.horizon = user, time, horizon
        self.places, self.time_hidden = places, time_hidden
        moments = [index.clock.moment(each) for each in time.tolist()]
        _, self.day, self.weekday, self.hour = map(np.array, zip(*moments, strict=True))
        self._index, self._row_limits, self._rows = index, row_limits, row_limits[0]
        self._discoveries = index.discoveries.searchsorted(self._rows)  # how many each case may see

    def __len__(self) -> int:
        return len(self.user)

    def own(self, most: int, recent: int) -> tuple[Visits, Ints]:
        """Each user's last `most` visits before the horizon and last `recent` after it, and their number."""
        by_user, stored = self._index.by_user, self._index.visits_by_user
        start = by_user.stops(self.user, 0)
        old_stop, new_start, new_stop = (by_user.stops(self.user, rows) for rows in self._row_limits)
        old, new = np.minimum(old_stop - start, most), np.minimum(new_stop - new_start, recent)
        stops, sizes = np.column_stack([old_stop, new_stop]), np.column_stack([old, new])
        visits = stored.take(ranges(stops.ravel(), sizes.ravel()))

        # Where visits between the horizon and a session are hidden, `previous` must skip them too.
        has_gap = (new_start > old_stop) & (new > 0) & (new == new_stop - new_start)
        after_gap = (old + new).cumsum() - new
        before_gap = np.where(old_stop > start, stored.place[old_stop - 1], -1)
        visits.previous[after_gap[has_gap]] = before_gap[has_gap]
        return visits, old + new

    def visits_to(self, case: Ints, places: Ints, count: int) -> Arrivals:
        """The last `count` visits to each place."""
        positions, sizes, totals = self._index.by_place.latest(places, self._rows[case], count)
        return Arrivals(totals, sizes, *(column.take(positions) for column in self._index.arrivals))

    def visits_by(self, case: Ints, users: Ints, count: int) -> GroupedVisits:
        """The last `count` visits by each of these users, who are given by number."""
        positions, sizes, _ = self._index.by_user.latest(users, self._rows[case], count)
        visits = self._index.visits_by_user
        return GroupedVisits(sizes, visits.place.take(positions), visits.time.take(positions))

    def latest_visits(self, count: int) -> GroupedVisits:
        """For each case, the last `count` visits by anyone."""
        sizes = np.minimum(self._rows, count)
        rows, visits = ranges(self._rows, sizes), self._index.visits
        return GroupedVisits(sizes, visits.place.take(rows), visits.time.take(rows))

    def moves_from(self, case: Ints, places: Ints, count: int) -> GroupedVisits:
        """The last `count` visits that anyone made straight after each place."""
        return self._index.moves.latest(places, self._rows[case], count)

    def own_discoveries(self, counts: Ints) -> GroupedVisits:
        """For each case, the last few of its user's first visits to a place."""
        return self._index.discoveries_by_user.latest(self.user, self._discoveries, counts)

    def discoveries_near(self, case: Ints, places: Ints, scale: int, count: int) -> GroupedVisits:
        """The last `count` first visits that people made in each of the four squares around each place.

        The `scale` is a position in `SQUARE_SIDES_KM`.
        """
        squares = self._index.squares_around[places, scale].ravel()
        entries = (self._discoveries * _SCALES)[case].repeat(4)
        found = self._index.discoveries_by_square.latest(squares, entries, count)
        return found._replace(sizes=found.sizes.reshape(-1, 4).sum(axis=1))
