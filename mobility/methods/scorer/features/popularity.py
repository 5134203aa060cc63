"""Features from the latest visits by anyone to each candidate."""

import numpy as np

from mobility.core.arrays import Ints
from mobility.methods.scorer.features.columns import Block, Float32Array, block
from mobility.methods.scorer.features.peers import Peers
from mobility.methods.scorer.features.weighted_visits import WeightedVisits
from mobility.methods.scorer.numeric import bell, column

_VISITS_EACH = 28
# A visit's age is counted in doublings of a second. Each window is a weight for every such age.
_AGES = 32
_WINDOWS = {
    "minutes": 600,
    "hour": 3600,
    "hours": 14_400,
    "day": 80_000,
    "days": 4e5,
    "weeks": 2e6,
    "months": 8e6,
}
_WINDOW_WEIGHTS = bell(4.0 ** np.arange(_AGES) / 2, column(*_WINDOWS.values()))
_WINDOW_NAMES = tuple(f"crowd:last {name}" for name in _WINDOWS)
_WEEK_HOURS = 168
_PROFILE_NAMES = tuple(f"crowd+habit:{name}" for name in ("hour", "hours", "day type", "weekday", "weekly"))


def _profile_weights() -> Float32Array:
    """For each hour of the week, how much a visit at any other counts toward each of `_PROFILE_NAMES`."""
    day, hour = np.divmod(np.arange(_WEEK_HOURS), 24)
    squared = ((hour[:, None] - hour + 12) % 24 - 12.0) ** 2
    hours, weekday = bell(squared, 4), day[:, None] == day
    day_type = (day[:, None] >= 5) == (day >= 5)
    return np.stack(
        [bell(squared, 1.5), hours, hours * day_type, weekday, hours * weekday], axis=1, dtype=np.float32
    )


_PROFILE_WEIGHTS = _profile_weights()


def popularity(record: WeightedVisits, peers: Peers, candidates: Ints) -> list[Block]:
    history, now, size = record.case.history, record.case.now, len(candidates)
    seen = history.crowd.at(candidates, _VISITS_EACH)
    others = seen.user != record.visits.user[-1]
    seconds = (now.time - seen.time).astype(np.float32)
    age = np.minimum(np.frexp(seconds)[1], _AGES - 1)
    by_age = np.bincount(seen.owner * _AGES + age, others, size * _AGES).reshape(size, _AGES)
    squared = seconds**2
    just_now = bell(squared, 5400)
    alike, together = peers.ties(seen.user)

    def total(weights: np.ndarray) -> np.ndarray:
        return np.bincount(seen.owner, weights, size)

    read = np.minimum(seen.totals, _VISITS_EACH) + 1
    profile = _PROFILE_WEIGHTS[now.weekday * 24 + int(now.hour)]
    names, counts = block(
        {
            "crowd:visits": seen.totals,
            "crowd:newcomers lately": total(bell(squared, 3e6) * seen.first),
            "crowd:newcomers": total(seen.first) / read,
            "crowd:others": by_age.sum(axis=1) / read,
            "crowd:peers": total(alike * (0.2 + seen.first)),
            "crowd:peers just now": total(alike * just_now),
            "crowd:companions": total(together),
            "crowd:companions just now": 10 * total(together * just_now),
        }
    )
    by_hour = np.zeros((size, _WEEK_HOURS), np.float32)
    np.add.at(by_hour.ravel(), seen.owner * _WEEK_HOURS + seen.week_hour, np.float32(1))
    shares = (profile @ by_hour.T + 0.2) / read
    return [
        Block(names + _WINDOW_NAMES, np.log(1 + 5 * np.concatenate([counts, _WINDOW_WEIGHTS @ by_age.T]))),
        Block(_PROFILE_NAMES, np.log(shares)),
    ]
