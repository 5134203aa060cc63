"""Many cases at once, as arrays. Each sees only the history before its own time."""

import numpy as np

from mobility.core.arrays import Ints, ranges
from mobility.history.crowd import Crowd
from mobility.history.index import VisitIndex
from mobility.history.places import Places
from mobility.history.visits import Visits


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
