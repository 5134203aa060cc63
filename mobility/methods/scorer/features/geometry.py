"""Where each candidate lies from the last place, from the way that the user was going, and from home."""

import numpy as np

from mobility.core.arrays import Ints
from mobility.methods.scorer.features.columns import Block, Float32Array, block
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.numeric import Runs, bell

_BANDS = 15


def geometry(record: WeightedVisits, east: Float32Array, north: Float32Array, cases: Runs) -> Block:
    """`east` and `north` are the candidates' offsets from the last place, in kilometres."""
    known = record.known
    second, home = known.slot[record.before[record.last]], known.cases.leaders(known.members.sizes, 1)[0]
    points = np.array([second, second, second, home])
    signs = np.array([[0], [1], [-1], [1]], np.float32)
    squared = (east - cases.each(signs * record.east[points])) ** 2
    squared += (north - cases.each(signs * record.north[points])) ** 2
    km = np.sqrt(squared)
    from_last, from_second, from_ahead = np.log(km[:3] + 0.05)
    return block(
        {
            "distance:from last": from_last,
            "distance:beside last": bell(squared[0], 0.7),
            "distance:speed": np.log1p(km[0] * cases.each(0.1 / np.exp(record.wait))),
            "distance:from second": from_second,
            "distance:from ahead": from_ahead,
            "distance:heading": (km[1] - km[2]) / (km[0] + 0.3),
            "distance:homeward": np.arcsinh(km[3] - cases.each(np.sqrt(record.squared_km[home]))),
            "distance:usual step": _usual_steps(record)[cases.owner, _band(squared[0])],
        }
    )


def _usual_steps(record: WeightedVisits) -> Float32Array:
    """The log share of the user's steps in each band of length, after a like wait at a like hour."""
    east, north = record.east[record.known.slot], record.north[record.known.slot]
    steps = (east - east[record.before]) ** 2 + (north - north[record.before]) ** 2
    like = record.likeness["wait"] * (record.likeness["hours"] + 0.2)
    like[record.runs.starts] = 0
    counts = np.bincount(record.runs.owner * _BANDS + _band(steps), like, len(record.cases) * _BANDS)
    usual = counts.reshape(-1, _BANDS) + 0.1
    return np.log(usual / usual.sum(axis=1, keepdims=True))


def _band(squared_km: Float32Array) -> Ints:
    """The first ends at 80 m, and each of the others is about 1.65 times as far out."""
    return np.minimum(np.log(1 + squared_km * 270), _BANDS - 1).astype(np.int64)
