"""Everyone's latest visits, by place, by person and by neighbourhood. Each look-up reads a bounded number."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Ints
from mobility.core.geography import KM_PER_DEGREE
from mobility.history.places import PlaceColumns
from mobility.history.visits import Grouping

if TYPE_CHECKING:
    from mobility.history.timeline import Timeline

SQUARE_SIDES_KM = (0.5, 2.0, 8.0)
_SCALES = len(SQUARE_SIDES_KM)


class Arrivals(NamedTuple):
    """The latest visits to some places: place by place, oldest first."""

    totals: Ints  # for each place, all the visits that it has had
    owner: Ints  # for each visit, which of the places it went to
    user: Ints
    time: Ints
    week_hour: Ints  # whole local hours since Monday began
    first: Bools  # the user had never been there before


class Sightings(NamedTuple):
    """Some visits, grouped by what was asked about, oldest first."""

    owner: Ints  # for each visit, which of the things asked about it answers
    place: Ints
    time: Ints


class CrowdIndex:
    """Made once for a dataset. What it says of a visit depends on earlier visits alone."""

    def __init__(self, timeline: "Timeline") -> None:
        self.timeline = timeline
        visits, places = timeline.visits, timeline.place_columns
        first = np.zeros(visits.size, bool)
        first[np.unique(visits.user * len(places.ids) + visits.place, return_index=True)[1]] = True
        week_hour = visits.weekday * 24 + visits.hour.astype(np.int64)
        columns = visits.user, visits.time, week_hour, first
        self.arrivals: list[Any] = [column[timeline.by_place.order] for column in columns]

        # A discovery is somebody's first visit to a place. Each is filed under its square at every scale.
        self.discoveries = np.flatnonzero(first)
        self.by_square = Grouping(_squares(places, 0, 0)[visits.place[self.discoveries]].ravel())
        self.discoveries_by_square = self.discoveries[self.by_square.order // _SCALES]
        # A point moved half a square each way lands in the four squares that meet at its nearest corner.
        moves = [(east, north) for east in (-0.5, 0.5) for north in (-0.5, 0.5)]
        self.squares_around = np.stack([_squares(places, *move) for move in moves], axis=-1)


def _squares(places: PlaceColumns, east: float, north: float) -> Ints:
    """For each place and scale, a key for the square that it is in after a move measured in squares."""
    on_earth = places.surface == "earth"
    per_unit = (KM_PER_DEGREE if on_earth else 1) / np.array(SQUARE_SIDES_KM)
    row = np.floor(places.y[:, None] * per_unit + north)
    narrowing = np.cos(np.radians(row / per_unit)) if on_earth else 1
    column = np.floor(places.x[:, None] * per_unit * narrowing + east)
    return (row * 100_003 + column).astype(np.int64) % 2**32 * _SCALES + np.arange(_SCALES)


class Crowd:
    """The index, cut off at a history's horizon."""

    def __init__(self, index: CrowdIndex, rows: int) -> None:
        self._index, self._timeline, self._rows = index, index.timeline, rows

    def at(self, places: Ints, count: int) -> Arrivals:
        """The last `count` visits to each place."""
        positions, owner, totals = self._timeline.by_place.latest(places, self._rows, count)
        return Arrivals(totals, owner, *(column[positions] for column in self._index.arrivals))

    def of(self, users: Ints, count: int) -> Sightings:
        """The last `count` visits by each of these users, who are given by number."""
        positions, owner, _ = self._timeline.by_user.latest(users, self._rows, count)
        visits = self._timeline.visits_by_user
        return Sightings(owner, visits.place[positions], visits.time[positions])

    def after(self, places: Ints, counts: Ints) -> Sightings:
        """The last few visits that anyone made straight after each place."""
        moves = self._timeline.by_previous
        positions, owner, _ = moves.latest(places, self._rows, counts)
        return self._sightings(owner, moves.order[positions])

    def discoveries_near(self, places: Ints, scales: Ints, counts: Ints) -> Sightings:
        """The last few first visits that people made in each of the four squares around each place.

        A scale is a position in `SQUARE_SIDES_KM`.
        """
        index = self._index
        known = int(index.discoveries.searchsorted(self._rows)) * _SCALES
        squares = index.squares_around[places, scales].ravel()
        positions, owner, _ = index.by_square.latest(squares, known, counts.repeat(4))
        return self._sightings(owner >> 2, index.discoveries_by_square[positions])

    def _sightings(self, owner: Ints, rows: Ints) -> Sightings:
        return Sightings(owner, self._timeline.visits.place[rows], self._timeline.visits.time[rows])
