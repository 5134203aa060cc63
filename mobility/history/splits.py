"""When training ends, for a prediction made outside any protocol."""

import numpy as np

from mobility.datasets.filters import stray_days
from mobility.datasets.model import NO_SPLIT, SPLITS
from mobility.history.timeline import Timeline

TRAINING_SHARE = 0.8
# A split that keeps sessions whole is still by time, though a few training rows run past its first case.
_LATE_TRAINING_SHARE = 0.01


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


def own_split_end(timeline: Timeline) -> int | None:
    """When the dataset's own training rows end. None if it has no split, or one that is not by time."""
    split, times = timeline.dataset.split, timeline.visits.time
    if split is None:
        return None
    training = split == SPLITS.index("train")
    held_out = ~training & (split != NO_SPLIT)
    if not training.any() or not held_out.any():
        return None
    end = int(times[held_out].min())
    return end if (times[training] > end).mean() <= _LATE_TRAINING_SHARE else None


def default_training_end(timeline: Timeline) -> int:
    """When training ends under the default protocol, without its filters, so that only timestamps decide."""
    if end := own_split_end(timeline):
        return end
    return row_split(timeline) if timeline.dataset.info.kind == "checkins" else day_split(timeline)
