"""Where places lie from the last one, as numbers that features can always be made of."""

import numpy as np

from mobility.core.arrays import Ints
from mobility.history import Places
from mobility.methods.scorer.features.columns import Float32Array

_STAND_IN_KM = 3


def offsets(places: Places, origins: Ints, targets: Ints) -> Float32Array:
    """East and north, in km. A place with no coordinates is an ordinary trip away.

    From such a place all are equally far, so distance favours none.
    """
    found = np.array(places.offsets_km(origins, targets), np.float32)
    if (unknown := np.isnan(found[0])).any():
        found[:, unknown] = [[_STAND_IN_KM], [0]]
    return found
