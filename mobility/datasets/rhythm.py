"""Most people are still at night. That shows whether times with no offset are local or UTC."""

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.clock import HOUR, Clock
from mobility.core.geography import Surface, distance_km
from mobility.datasets.options import TimesIn

# How likely a move is in each hour. The day is flat, so that no daytime habit counts as evidence.
_LOG_LIKELIHOOD = np.log([0.45, 0.25, 0.12, 0.12, 0.12, 0.3, 0.6, *[1.0] * 16, 0.7])
_MOVE_KM = 0.3
_FEWEST_MOVES = 20
_PLAIN_GAIN, _PLAIN_ERRORS = 0.1, 4  # for each move, and in standard errors


def evident_basis(
    rows: pd.DataFrame, written: Ints, clock: Clock, surface: Surface = "earth"
) -> TimesIn | None:
    """The reading of the `written` times that plainly puts fewer moves at night, if one does."""
    moves = written[_moves(rows, written, surface)]
    if len(moves) < _FEWEST_MOVES:
        return None
    gain = _LOG_LIKELIHOOD[clock.wall_seconds(moves) // HOUR % 24] - _LOG_LIKELIHOOD[moves // HOUR % 24]
    if abs(gain.mean()) < max(_PLAIN_GAIN, _PLAIN_ERRORS * gain.std() / len(gain) ** 0.5):
        return None
    return "utc" if gain.mean() > 0 else "local"


def _moves(rows: pd.DataFrame, time: Ints, surface: Surface) -> Ints:
    """The last row of each hour that a user ends somewhere else than their hour before."""
    user = rows["user"].cat.codes.to_numpy()
    order = np.argsort((user.astype(np.int64) << 34) + time, kind="stable")
    ends = order[np.append((np.diff(user[order]) != 0) | (np.diff(time[order] // HOUR) != 0), True)]
    x, y = rows["x"].to_numpy()[ends], rows["y"].to_numpy()[ends]
    km = distance_km(surface, x[:-1], y[:-1], x[1:], y[1:])
    moved = km > _MOVE_KM
    if "place" in rows:
        moved |= np.isnan(km) & (np.diff(rows["place"].cat.codes.to_numpy()[ends]) != 0)
    return ends[1:][moved & (np.diff(user[ends]) == 0)]
