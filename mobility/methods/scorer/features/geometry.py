"""Where each candidate lies from the last place, from the way that the user was going, and from home."""

import numpy as np

from mobility.core.arrays import Ints
from mobility.methods.scorer.features.columns import FeatureBlock, Float32Array, block
from mobility.methods.scorer.features.kernels import bell
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.segments import Segments

_BANDS = 15


def geometry(past: WeightedVisits, east: Float32Array, north: Float32Array, cases: Segments) -> FeatureBlock:
    """`east` and `north` are the candidates' offsets from the last place, in kilometres."""
    known = past.known
    second, home = known.slot[past.before[past.last]], known.cases.leaders(known.members.sizes, 1)[0]
    points = np.array([second, second, second, home])
    signs = np.array([[0], [1], [-1], [1]], np.float32)
    squared = (east - cases.each(signs * past.east[points])) ** 2
    squared += (north - cases.each(signs * past.north[points])) ** 2
    km = np.sqrt(squared)
    from_last, from_second, from_ahead = np.log(km[:3] + 0.05)
    return block(
        {
            "distance:from last": from_last,
            "distance:beside last": bell(squared[0], 0.7),
            "distance:speed": np.log1p(km[0] * cases.each(0.1 / np.exp(past.wait))),
            "distance:from second": from_second,
            "distance:from ahead": from_ahead,
            "distance:heading": (km[1] - km[2]) / (km[0] + 0.3),
            "distance:homeward": np.arcsinh(km[3] - cases.each(np.sqrt(past.squared_km[home]))),
            "distance:usual step": _usual_steps(past)[cases.owner, _band(squared[0])],
        }
    )


def _usual_steps(past: WeightedVisits) -> Float32Array:
    """The log share of the user's steps in each band of length, after a like wait at a like hour."""
    east, north = past.east[past.known.slot], past.north[past.known.slot]
    steps = (east - east[past.before]) ** 2 + (north - north[past.before]) ** 2
    like = past.likeness["wait"] * (past.likeness["hours"] + 0.2)
    like[past.segments.starts] = 0
    counts = np.bincount(past.segments.owner * _BANDS + _band(steps), like, len(past.cases) * _BANDS)
    usual = counts.reshape(-1, _BANDS) + 0.1
    return np.log(usual / usual.sum(axis=1, keepdims=True))


def _band(squared_km: Float32Array) -> Ints:
    """The first ends at 80 m, and each of the others is about 1.65 times as far out."""
    return np.minimum(np.log(1 + squared_km * 270), _BANDS - 1).astype(np.int64)
