"""Positions that nobody's track could hold: a stray fix, or plane units taken for degrees."""

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR
from mobility.core.geography import distance_km
from mobility.datasets.parsing.positions import PLANE_ANSWERS
from mobility.datasets.questions import Question, Resolution

AIRLINER_KMH = 1200
_NEAR_KM, _FAR_KM = 1, 50  # between these, a fix is off its track if it is out of reach
_LEAP_KM = 150  # more than an hour's drive, and less than a walk of 1.4 km that is read as degrees
_OPEN_SEA = 4  # there is no land within this many degrees of 0, 0


def stray_fixes(rows: pd.DataFrame) -> Bools:
    """Rows far off the track on both sides, that have a coordinate of 0 or that no aircraft could reach."""
    order, user, time, x, y = _tracks(rows)
    suspect, stray = (x == 0) | (y == 0), np.zeros(len(rows), bool)
    rounding = np.gcd.reduce(np.diff(time), initial=0) or DAY  # times are only as exact as they are written

    def reach_km(seconds: Ints | Floats) -> Floats:
        return np.maximum(np.abs(seconds), rounding) / HOUR * AIRLINER_KMH

    if "place" not in rows:  # a venue's position has a check of its own
        leap = _steps_km(user, x, y) > np.maximum(_FAR_KM, reach_km(np.diff(time)))
        spikes = np.flatnonzero(leap[:-1] & leap[1:]) + 1
        suspect[spikes] |= len(spikes) <= max(1, len(x) / 20)  # more are a sign of merged people
    if suspect.any():
        sound = pd.DataFrame({"time": time, "x": x, "y": y}).mask(pd.Series(suspect), axis=0).groupby(user)
        before, after = (
            distance_km("earth", x[suspect], y[suspect], *position)
            / np.clip(reach_km(when - time[suspect]), _NEAR_KM, _FAR_KM)
            for when, *position in (side.to_numpy()[suspect].T for side in (sound.ffill(), sound.bfill()))
        )
        stray[order[suspect]] = np.fmin(before, after) > 1
    return stray


def check_degrees(rows: pd.DataFrame, titles: str) -> None:
    """A kilometre read as a degree is 111, so that most days with a move hold a leap."""
    _, user, time, x, y = _tracks(rows)
    if not len(x):
        return
    if np.median(np.hypot(x, y)) < _OPEN_SEA:
        doubt = "the points lie in the open sea, round 0, 0"
    else:
        hourly = np.append(True, (np.diff(user) != 0) | (np.diff(time // HOUR) != 0))
        hourly[np.append(np.diff(user) != 0, True)] = True
        km = _steps_km(user[hourly], x[hourly], y[hourly])
        longest = pd.Series(km).groupby([user[hourly][1:], time[hourly][1:] // DAY]).max()
        if (km > _LEAP_KM).sum() < 2 or not (usual := longest[longest > 0].median()) > _LEAP_KM:
            return
        doubt = f"people leap {usual:,.0f} km on a usual day"
    raise Question(
        f"The coordinates in {titles} may not be degrees: read so, {doubt}.",
        [*PLANE_ANSWERS, Resolution("they are degrees", {"units": "degrees"})],
    )


def _tracks(rows: pd.DataFrame) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The rows that have a position, by user and then time: their numbers, and those four columns."""
    user, time = rows["user"].cat.codes.to_numpy(np.int64), rows["time"].to_numpy()
    order = np.argsort((user << 34) + time, kind="stable")
    order = order[rows["x"].notna().to_numpy()[order]]
    return order, user[order], time[order], rows["x"].to_numpy()[order], rows["y"].to_numpy()[order]


def _steps_km(user: Ints, x: Floats, y: Floats) -> Floats:
    return distance_km("earth", x[:-1], y[:-1], x[1:], y[1:]) * (np.diff(user) == 0)
