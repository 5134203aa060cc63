"""Features from the latest visits by anyone to each candidate."""

import numpy as np

from mobility.core.arrays import Ints
from mobility.core.clock import SATURDAY
from mobility.methods.scorer.features.columns import FeatureBlock, Float32Array, block
from mobility.methods.scorer.features.kernels import bell
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.segments import Segments

_VISITS_EACH = 28
_WEEK_HOURS = 168
_PROFILE_NAMES = tuple(f"crowd+habit:{name}" for name in ("hour", "hours", "day type", "weekly"))


def _profile_weights() -> Float32Array:
    """For each hour of the week, how much a visit at any other counts toward each of `_PROFILE_NAMES`."""
    day, hour = np.divmod(np.arange(_WEEK_HOURS), 24)
    squared = ((hour[:, None] - hour + 12) % 24 - 12.0) ** 2
    hours, weekday = bell(squared, 4), day[:, None] == day
    day_type = (day[:, None] >= SATURDAY) == (day >= SATURDAY)
    weights = np.stack([bell(squared, 1.5), hours, hours * day_type, hours * weekday], dtype=np.float32)
    return weights.reshape(len(_PROFILE_NAMES), -1)


_PROFILE_WEIGHTS = _profile_weights()


def popularity(past: WeightedVisits, peers: Peers, places: Ints, candidates: Segments) -> list[FeatureBlock]:
    cases, case = past.cases, candidates.owner
    seen = cases.crowd.at(case, places, _VISITS_EACH)
    visits = Segments(seen.sizes)
    others = seen.user != visits.each(cases.user[case])
    seconds = (visits.each(cases.time[case]) - seen.time).astype(np.float32)
    squared = seconds**2
    alike, together = peers.ties(visits.each(case), seen.user)
    names, weights = block(
        {
            "crowd:newcomers": seen.first,
            "crowd:others": others,
            "crowd:newcomers lately": bell(squared, 3e6) * seen.first,
            "crowd:others today": bell(squared, 80_000) * others,
            "crowd:peers": alike * (np.float32(0.2) + seen.first),
            "crowd:companions": together,
            "crowd:companions just now": 10 * together * bell(squared, 5400),
        }
    )
    counts, read = visits.sums(weights), (seen.sizes + 1).astype(np.float32)
    counts[:2] /= read
    week_hour = (cases.weekday * 24 + cases.hour.astype(np.int64)) * _WEEK_HOURS
    profile = visits.sums(_PROFILE_WEIGHTS.take(visits.each(week_hour[case]) + seen.week_hour, axis=1))
    counts = np.concatenate([counts, [seen.totals]], dtype=np.float32)
    return [
        FeatureBlock((*names, "crowd:visits"), np.log(1 + 5 * counts)),
        FeatureBlock(_PROFILE_NAMES, np.log((profile + 0.2) / read)),
    ]
