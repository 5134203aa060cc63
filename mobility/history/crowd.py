"""Everyone's latest visits, by place, by person and by neighbourhood. Each look-up reads a bounded number."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mobility.arrays import Bools, Floats, Ints
from mobility.geo import KM_PER_DEGREE
from mobility.history.visits import Grouping

if TYPE_CHECKING:
    from mobility.history.timeline import Timeline

SQUARE_SIDES_KM = (0.5, 2.0, 8.0)
# A point moved half a square each way lands in the four squares that meet at its nearest corner.
_EAST, _NORTH = np.array([-0.5, 0.5, -0.5, 0.5]), np.array([-0.5, -0.5, 0.5, 0.5])


class Arrivals(NamedTuple):
    """Visits to some places: place by place, oldest first."""

    owner: Ints  # the position of the visit's place among those asked about
    user: Ints
    time: Ints
    week_hour: Ints  # whole local hours since Monday began
    first: Bools  # the user had never been there before


class Sightings(NamedTuple):
    """Where some people were: person by person, oldest first."""

    owner: Ints  # the position of the visit's user among those asked about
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
        self.arrivals = [
            column[timeline.by_place.order] for column in (visits.user, visits.time, week_hour, first)
        ]
        self.discovery_rows = np.flatnonzero(first)
        found = visits.place[self.discovery_rows]
        self.discoveries = Grouping(found)
        self.squares = {side: Grouping(self.square(found, side)) for side in SQUARE_SIDES_KM}
        self.found_by_square = {side: found[grouping.order] for side, grouping in self.squares.items()}

    def square(self, places: Ints, side: float, east: Floats | float = 0, north: Floats | float = 0) -> Ints:
        """A key for the square that holds each place, after a move measured in squares."""
        columns = self.timeline.place_columns
        on_earth = columns.surface == "earth"
        scale = (KM_PER_DEGREE if on_earth else 1) / side
        row = np.floor(columns.y[places] * scale + north)
        narrowing = np.cos(row * (np.pi / 180 / scale)) if on_earth else 1
        column = np.floor(columns.x[places] * scale * narrowing + east)
        return (row * 100_003 + column).astype(np.int64) % 2**32


class Crowd:
    """The index, cut off at a history's horizon."""

    def __init__(self, index: CrowdIndex, rows: int) -> None:
        self._index, self._timeline, self._rows = index, index.timeline, rows
        self._discoveries = int(index.discovery_rows.searchsorted(rows))

    def at(self, places: Ints, count: int) -> Arrivals:
        """The last `count` visits to each place."""
        positions, owner = self._timeline.by_place.latest(places, self._rows, count)
        return Arrivals(owner, *(column[positions] for column in self._index.arrivals))

    def of(self, users: Ints, count: int) -> Sightings:
        """The last `count` visits by each of these users, given by number."""
        positions, owner = self._timeline.by_user.latest(users, self._rows, count)
        visits = self._timeline.visits_by_user
        return Sightings(owner, visits.place[positions], visits.time[positions])

    def after(self, places: Ints, count: int) -> tuple[Ints, Ints]:
        """Where the last `count` moves from each place led, and which of `places` each began at."""
        moves = self._timeline.by_previous
        positions, owner = moves.latest(places, self._rows, count)
        return self._timeline.visits.place[moves.order[positions]], owner

    def visitors(self, places: Ints) -> Ints:
        """How many different people each place has had."""
        return self._index.discoveries.count(places, self._discoveries)

    def discovered_near(self, places: Ints, side_km: float, count: int) -> tuple[Ints, Ints]:
        """Where people last went for the first time, and which of `places` each is near.

        Each of the four squares around a place gives up to `count`. `side_km` is one of `SQUARE_SIDES_KM`.
        """
        keys = self._index.square(places[:, None], side_km, _EAST, _NORTH).ravel()
        positions, owner = self._index.squares[side_km].latest(keys, self._discoveries, count)
        return self._index.found_by_square[side_km][positions], owner // 4
