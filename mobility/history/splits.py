"""When training ends, for a prediction made outside any protocol."""

import numpy as np

from mobility.datasets.filters import stray_days
from mobility.history import Timeline

TRAINING_SHARE = 0.8


def row_split(timeline: Timeline) -> int:
    """The time of the first visit after the first 80% of rows."""
    times = timeline.visits.time
    row = int(TRAINING_SHARE * len(times))
    return int(np.partition(times, row)[row])


def day_split(timeline: Timeline) -> int:
    """The local midnight that ends the first 80% of calendar days. Stray dates count for nothing."""
    visits, clock = timeline.visits, timeline.clock
    days = visits.day[~stray_days(visits.day)]
    first, last = int(days.min()), int(days.max())
    first_test_day = first + int(TRAINING_SHARE * (last - first + 1))
    return clock.parse(str(np.datetime64(first_test_day, "D")))


def default_training_end(timeline: Timeline) -> int:
    """The default protocol's split without its filters, so that it depends on timestamps alone."""
    return row_split(timeline) if timeline.dataset.info.kind == "checkins" else day_split(timeline)
