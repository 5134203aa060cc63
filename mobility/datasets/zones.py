"""A dataset's time zone: finding it from coordinates, and turning local clock times into instants."""

from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from tzfpy import get_tz

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR

_SAMPLE = 500
# The best-known name of each much-used clock that changes in summer, or is off the whole hour.
_USUAL = [
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Halifax",
    "America/Santiago",
    "America/Sao_Paulo",
    "America/Mexico_City",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Asia/Tehran",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
]


def zone_shares(lon: Floats, lat: Floats) -> dict[str, float]:
    """The share of the points in each zone, largest first, from a sample that no order of rows can skew."""
    rows = np.flatnonzero(~np.isnan(lon))
    if len(rows) > _SAMPLE:
        rows = rows[np.random.RandomState(0).randint(len(rows), size=_SAMPLE)]
    zones = Counter(sorted(get_tz(lon[row], lat[row]) or "UTC" for row in rows))
    return {zone: count / len(rows) for zone, count in zones.most_common()}


def main_zone(lon: Floats, lat: Floats) -> str:
    return next(iter(zone_shares(lon, lat)), "UTC")


def zone_of_offsets(stated: list[tuple[int, int]]) -> tuple[str, float]:
    """A zone whose clock fits the most of these instants and their offsets, and the share that it fits."""

    def share(name: str) -> float:
        zone = ZoneInfo(name)
        fits = (datetime.fromtimestamp(at, zone).utcoffset() == timedelta(seconds=by) for at, by in stated)
        return sum(fits) / len(stated)

    # Of several that fit alike, one of a fixed offset comes first, since it claims no place.
    names = sorted(
        (name for name in available_timezones() if "/" in name),
        key=lambda it: (not it.startswith("Etc/"), it not in _USUAL, it),
    )
    best = max(names, key=share)
    return best, share(best)


def is_remote(zone: str) -> bool:
    """The open sea or Antarctica."""
    return zone.startswith(("Etc/", "Antarctica/", "UTC"))


def abbreviations(zone: str) -> dict[str, float]:
    """What a zone calls its winter and summer time, in lower case, with their hours from UTC."""
    days = (datetime(2020, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7))
    hours = {str(day.tzname()).lower(): (day.utcoffset() or timedelta()) / timedelta(hours=1) for day in days}
    # Australians leave out the A of AEST.
    return hours | {name[1:]: offset for name, offset in hours.items() if zone.startswith("Australia/")}


def to_instants(time: Ints, local: Bools, user: Ints, zone: str) -> tuple[Ints, int]:
    """The rows' times in UTC, and how many fall in a repeated hour without a sign of which pass they are in.

    When clocks go back an hour occurs twice. In a file kept in time order, as a whole or user by user,
    the second pass starts where the times step backwards. Otherwise the first pass is assumed.
    """
    wall = pd.DatetimeIndex(time[local].astype("datetime64[s]"))
    passes = [
        wall.tz_localize(zone, ambiguous=np.full(len(wall), summer), nonexistent=pd.Timedelta(HOUR, "s"))
        for summer in (True, False)
    ]
    early, late = time.copy(), time.copy()
    early[local], late[local] = np.sort([times.as_unit("s").asi8 for times in passes], axis=0)
    repeated = early != late
    if not repeated.any():
        return early, 0
    everyone = np.arange(len(time))
    by_user = pd.Series(everyone).groupby(user).indices
    whole = (np.diff(user) != 0).sum() >= len(by_user) and _direction(early[~repeated])
    unsettled = int(repeated.sum())
    for rows in [everyone] if whole else [by_user[number] for number in np.unique(user[repeated])]:
        if direction := _direction(early[rows[~repeated[rows]]]):
            doubtful = rows[repeated[rows]][::direction]
            for day in np.unique(time[doubtful] // DAY):
                night = doubtful[time[doubtful] // DAY == day]
                steps = np.diff(time[night])
                turns = np.flatnonzero(steps < 0 if (steps < 0).any() else steps == 0)
                if len(turns) == 1:
                    early[night[turns[0] + 1 :]] = late[night[turns[0] + 1 :]]
                    unsettled -= len(night)
    return early, unsettled


def _direction(times: Ints) -> int:
    """1 for oldest first, -1 for newest first, 0 for no order."""
    steps = np.diff(times)
    return 1 if (steps >= 0).all() else -1 if (steps <= 0).all() else 0
