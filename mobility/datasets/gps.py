"""From GPS fixes to visits: time slots or stays. Neither looks at a fix later than the visit's `known`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import Clock
from mobility.core.geography import KM_PER_DEGREE, distance_km
from mobility.datasets.model import user_time_key


def slot_visits(user: Ints, time: Ints, place: Ints, minutes: int, clock: Clock) -> pd.DataFrame:
    """One visit for each user and local slot that has fixes, to the place with most; a tie goes to the last.

    The fixes are in time order. The columns are `row` (a fix at that place), `time` and `known`.
    """
    start = time - clock.wall_seconds(time) % (minutes * 60)
    fixes = pd.DataFrame({"user": user, "time": start, "place": place, "row": np.arange(len(time))})
    tally = fixes.groupby(["user", "time", "place"], sort=False)["row"].agg(fixes="size", row="max")
    slots = tally.reset_index().sort_values(["fixes", "row"]).drop_duplicates(["user", "time"], keep="last")
    return slots.sort_values("row")[["row", "time"]].assign(known=lambda visit: visit["time"] + minutes * 60)


@dataclass(frozen=True)
class StayRule:
    metres: float = 200
    minutes: float = 10
    gap_minutes: float = 60  # a longer silence says nothing of where the person was


def find_stays(user: Ints, time: Ints, x: Floats, y: Floats, rule: StayRule) -> pd.DataFrame:
    """Where somebody remained within `metres` of a fix for `minutes`. The fixes are in time order.

    A stay is known at the fix that completes those minutes, and lies at the median of the fixes up to
    that one. The columns are `row` (its first fix), `time`, `known`, `x` and `y`.
    """
    order = np.argsort(user, kind="stable")
    track = _Track(user[order], time[order], x[order], y[order], rule)
    starts, stays = track.possible_starts(), list[tuple[int, int, float, float]]()
    at, last_end, last_x, last_y = 0, -1, 0.0, 0.0
    while at < len(starts):
        first = int(starts[at])
        proof, end = int(track.proof[first]), track.first_away(first)
        if end <= proof:
            at += 1
            continue
        centre = _middle(track.x[first : proof + 1]), _middle(track.y[first : proof + 1])
        # A stray fix, or a first fix at the edge of the place, ends a stay that then goes straight on.
        goes_on = last_end > 0 and track.unbroken_end[last_end - 1] > first
        goes_on = goes_on and track.time[first] - track.time[min(last_end, first)] < rule.minutes * 60
        if not (goes_on and distance_km("earth", last_x, last_y, *centre) * 1000 <= rule.metres):
            stays.append((first, proof, *centre))
            last_x, last_y = centre
        at, last_end = int(starts.searchsorted(end)), end
    found = np.array(stays).reshape(-1, 4)
    firsts, proofs = found[:, :2].astype(np.int64).T
    columns = {"row": order[firsts], "time": track.time[firsts], "known": track.time[proofs] + 1}
    return pd.DataFrame({**columns, "x": found[:, 2], "y": found[:, 3]}).sort_values("row")


class _Track:
    """Fixes in order of user, then time."""

    def __init__(self, user: Ints, time: Ints, x: Floats, y: Floats, rule: StayRule) -> None:
        self.time, self.x, self.y = time, x, y
        self._degrees = rule.metres / 1000 / KM_PER_DEGREE
        self._narrowing = np.cos(np.radians(y, dtype=np.float32))
        breaks = np.flatnonzero((np.diff(user) != 0) | (np.diff(time) > rule.gap_minutes * 60)) + 1
        edges = np.concatenate([[0], breaks, [len(time)]])
        self.unbroken_end = np.repeat(edges[1:], np.diff(edges))
        running = user_time_key(user, time)
        self.proof = running.searchsorted(running + round(rule.minutes * 60))  # the first fix late enough

    def near(self, fix: Ints | int, x: Floats, y: Floats) -> Bools:
        """Which points are within the radius of a fix. So near, the Earth is flat, which is far quicker."""
        across = np.abs(x - self.x[fix])
        across = np.minimum(across, 360 - across) * self._narrowing[fix]  # the short way over the date line
        return across**2 + (y - self.y[fix]) ** 2 <= self._degrees**2

    def possible_starts(self) -> Ints:
        """The fixes that may start a stay. Two later fixes rule out nearly every one that is moving."""
        starts = np.flatnonzero(self.proof < self.unbroken_end)
        for divisor in (1, 2):
            probe = starts + (self.proof[starts] - starts) // divisor
            starts = starts[self.near(starts, self.x[probe], self.y[probe])]
        return starts

    def first_away(self, first: int) -> int:
        """The first fix that is too far from this one, or that follows a gap."""
        start, stop, reach = first, int(self.unbroken_end[first]), 512
        while start < stop:
            part = slice(start, min(start + reach, stop))
            near = self.near(first, self.x[part], self.y[part])
            if not near.all():
                return start + int(near.argmin())
            start, reach = part.stop, reach * 2
        return stop


def _middle(values: Floats) -> Any:
    """The upper median, which for a few values is far quicker than numpy's."""
    return np.sort(values)[len(values) // 2]
