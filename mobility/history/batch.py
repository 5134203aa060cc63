"""Many cases at once, as arrays. Each sees only the history before its own time."""

from typing import TYPE_CHECKING

import numpy as np

from mobility.core.arrays import Ints, ranges
from mobility.history.crowd import Crowd
from mobility.history.visits import Visits

if TYPE_CHECKING:
    from mobility.history.timeline import Timeline
    from mobility.history.view import History


class CaseBatch:
    """Made by `History.batch`. Arrays have an entry for each case, and the calendar is local."""

    def __init__(
        self,
        history: "History",
        timeline: "Timeline",
        user: Ints,
        time: Ints,
        horizon: Ints,
        rows: Ints,
        recent_rows: Ints,
    ) -> None:
        self.places, self.time_hidden = history.places, history.time_hidden
        self.user, self.time, self.horizon = user, time, horizon
        _, self.day, self.weekday, self.hour = map(
            np.array, zip(*map(history.clock.moment, time.tolist()), strict=True)
        )
        self.crowd = Crowd(timeline, rows)
        self._visits = timeline.visits_by_user
        self._start, self._long_term_stop, self._stop = timeline.by_user.stops(
            user, np.array([0 * rows, rows, recent_rows])
        )

    def __len__(self) -> int:
        return len(self.user)

    def own(self, most: int, recent: int) -> tuple[Visits, Ints]:
        """Each user's last `most` visits before the horizon and last `recent` after it, and their number."""
        stops = np.array([self._long_term_stop, self._stop])
        sizes = np.minimum(stops - (self._start, self._long_term_stop), [[most], [recent]])
        return self._visits.take(ranges(stops.T.ravel(), sizes.T.ravel())), sizes[0] + sizes[1]
