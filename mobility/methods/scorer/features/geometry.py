"""Where each candidate lies from the last place, from the way that the user was going, and from home."""

import math

import numpy as np

from mobility.core.arrays import Ints
from mobility.methods.scorer.features.columns import Block, Float32Array, block
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.numeric import bell

_STEP_EDGES = np.geomspace(0.07, 50, 14, dtype=np.float32) ** 2


def geometry(record: WeightedVisits, east: Float32Array, north: Float32Array) -> Block:
    """`east` and `north` are the candidates' offsets from the last place, in kilometres."""
    second, home = record.slot[-2:][0], record.count.argmax()
    back_east, back_north = record.east[second], record.north[second]
    points = np.array(
        [(0, 0), (back_east, back_north), (-back_east, -back_north), (record.east[home], record.north[home])],
        np.float32,
    )
    squared = (east - points[:, :1]) ** 2 + (north - points[:, 1:]) ** 2
    km = np.sqrt(squared)
    from_last, from_second, from_ahead, from_home = np.log(km + 0.05)
    return block(
        {
            "distance:from last": from_last,
            "distance:beside last": bell(squared[0], 0.7),
            "distance:speed": np.log1p(km[0] * (0.1 / math.exp(record.wait))),
            "distance:from second": from_second,
            "distance:from ahead": from_ahead,
            "distance:heading": (km[1] - km[2]) / (km[0] + 0.3),
            "distance:from home": from_home,
            "distance:homeward": np.arcsinh(km[3] - math.sqrt(record.squared_km[home])),
            "distance:usual step": _usual_steps(record)[_band(squared[0])],
        }
    )


def _usual_steps(record: WeightedVisits) -> Float32Array:
    """The log share of the user's steps in each band of length, after a like wait at a like hour."""
    east, north = record.east[record.slot], record.north[record.slot]
    steps = (east[1:] - east[:-1]) ** 2 + (north[1:] - north[:-1]) ** 2
    like = record.likeness["wait"] * (record.likeness["hours"] + 0.2)
    usual = np.bincount(_band(steps), like[1:], len(_STEP_EDGES) + 1) + 0.1
    return np.log(usual / usual.sum())


def _band(squared_km: Float32Array) -> Ints:
    return _STEP_EDGES.searchsorted(squared_km)
