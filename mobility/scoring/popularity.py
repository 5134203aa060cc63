"""Features from other people's visits to each candidate."""

import numpy as np

from mobility.arrays import Ints
from mobility.clock import DAY
from mobility.scoring.columns import Columns
from mobility.scoring.peers import Peers
from mobility.scoring.record import Record, bell

_VISITS_EACH = 24
_WEEK_HOURS = np.arange(168)


def crowd_features(record: Record, peers: Peers, candidates: Ints) -> Columns:
    history, now = record.case.history, record.case.now
    crowd = history.crowd
    seen = crowd.at(candidates, _VISITS_EACH)
    others = seen.user != record.visits.user[-1]
    days_ago = ((now.time - seen.time) / DAY).astype(np.float32)
    # Frozen statistics have no "just now", but what was popular when they stopped still counts.
    days_old = days_ago - np.float32((history.time - history.horizon) / DAY)
    squared_hours = (((_WEEK_HOURS + 12.5 - now.hour) % 24 - 12) ** 2).astype(np.float32)
    weekday = _WEEK_HOURS // 24
    hours = bell(squared_hours, 4)
    just_now, lately = bell(days_ago**2, 0.08) * others, bell(days_old**2, 30)
    alike, together = peers.alike(seen.user), peers.together(seen.user)

    def total(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(seen.owner, weights, len(candidates))

    counts = {
        "crowd:just now": total(just_now),
        "crowd:today": total(bell(days_ago**2, 0.7) * others),
        "crowd:this week": total(bell(days_old**2, 6) * others),
        "crowd:this month": total(lately),
        "crowd:newcomers this month": total(lately * seen.first),
        "peers:alike": total(alike * (0.2 + seen.first)),
        "peers:alike just now": total(alike * just_now),
        "peers:companions": total(together),
        "peers:companions just now": 10 * total(together * just_now),
    }
    shares = {
        "crowd:newcomers": total(seen.first),
        "crowd:others": total(others),
        "crowd+habit:this hour": total(bell(squared_hours, 1.5)[seen.week_hour]),
        "crowd+habit:these hours": total(hours[seen.week_hour]),
        "crowd+habit:day type": total((hours * ((weekday >= 5) == (now.weekday >= 5)))[seen.week_hour]),
        "crowd+habit:weekday": total((weekday == now.weekday)[seen.week_hour]),
    }
    latest = np.zeros(len(candidates))
    np.maximum.at(latest, seen.owner, 1 / (days_old.astype(float) + 0.01))
    category = record.case.places.category
    return {
        **dict(zip(counts, np.log1p(5 * np.array(list(counts.values()))), strict=True)),
        **dict(
            zip(shares, np.sqrt((np.array(list(shares.values())) + 0.2) / (total(None) + 1)), strict=True)
        ),
        "crowd:visits": np.log1p(history.popularity(candidates)),
        "crowd:visitors": np.log1p(crowd.visitors(candidates)),
        "crowd:last visit": np.log(latest + 1e-3),
        "taste:same kind as last": (category[candidates] == category[record.case.last_place])
        & (category[candidates] >= 0),
    }
