"""Features from the user's own visits: weighted counts of each candidate, its surroundings and its kind."""

import numpy as np

from mobility.arrays import Ints
from mobility.scoring.columns import Columns, Singles
from mobility.scoring.record import Record, bell

# Each count weighs a visit by the product of these likenesses (see `Record`).
COUNTS = (
    "recency:any",
    "recency:month",
    "habit:hour*month",
    "habit:hours*day type",
    "moves:from near*wait",
    "moves+habit:from near*hour",
    "moves+habit:day like today*hour",
    "moves:from near*same heading",
    "recency:last few",
    "recency:day",
    "recency:week",
    "recency:last dozens",
    "recency:today",
    "habit:minutes",
    "habit:minutes*day type*month",
    "habit:hour",
    "habit:hour*day type*last dozens",
    "habit:hour*weekday",
    "habit:hours*week",
    "habit:hours*weekday*month",
    "habit:weekday",
    "habit:day type*month",
    "habit:earlier*month",
    "habit:later*month",
    "habit:opens day*hours*month",
    "moves:wait*month",
    "moves+habit:wait*hour",
    "moves:from here",
    "moves:from here*last dozens",
    "moves:from here*wait*month",
    "moves+habit:from here*hours*day type",
    "moves:from both",
    "moves:from second*month",
    "moves:two after*month",
    "moves:to here",
    "moves:soon after*month",
    "moves:as long after*month",
    "moves+habit:as long after*hour",
    "moves+taste:from kind*wait",
    "moves:day with these*month",
    "moves+habit:day with these*hours",
)
SPREAD = 8  # this many of the first counts are also spread over nearby places and places of the same kind
_SPREAD_KM = (0.3, 1.0, 3.0)

_KINDS, _PRODUCTS = zip(*(name.split(":") for name in COUNTS), strict=True)
_FACTORS = [[*product.split("*"), "any", "any"][:3] for product in _PRODUCTS]
_LIKENESSES = sorted({factor for factors in _FACTORS for factor in factors})
_PICKS = np.array([[_LIKENESSES.index(factor) for factor in factors] for factors in _FACTORS]).T
_COUNT_NAMES = [f"{name} {form}" for form in ("count", "share") for name in COUNTS]
_SPREAD_NAMES = [
    f"{kind}+{name} {form}"
    for kind, form in [*(("distance", f"within {km} km") for km in _SPREAD_KM), ("taste", "of this kind")]
    for name in COUNTS[:SPREAD]
]
_TOTAL_NAMES = [f"{name} {form}" for form in ("new", "stays", "total") for name in COUNTS]


def habit_features(record: Record, candidates: Ints) -> tuple[Columns, dict[str, float]]:
    """Columns for the candidates, which begin with `record.places`, and figures for the case as a whole."""
    visits, own = record.visits, len(record.places)
    likeness = np.array([record.likeness[name] for name in _LIKENESSES], np.float32)
    weights = likeness[_PICKS[0]] * likeness[_PICKS[1]] * likeness[_PICKS[2]]
    # One product sums every weight for each kept place, the other places, first visits, stays and all visits.
    groups = np.zeros((visits.size, own + 4), np.float32)
    groups[np.arange(visits.size), record.rank[record.slot]] = 1
    groups[:, -3], groups[:, -2], groups[:, -1] = record.is_first, visits.place == visits.previous, 1
    sums = weights @ groups
    counts = np.zeros((len(COUNTS), len(candidates)), np.float32)
    counts[:, :own] = sums[:, :own]
    totals = sums[:, -1:] + 0.1
    shares = counts / totals

    east, north = (
        km.astype(np.float32) for km in record.case.places.offsets_km(visits.place[-1], candidates)
    )
    columns = dict(zip(_COUNT_NAMES, (*np.log(1 + 10 * counts), *np.sqrt(shares)), strict=True))
    spread = _spread(shares[:SPREAD, :own], east, north, record.case.places.category[candidates])
    columns.update(zip(_SPREAD_NAMES, spread, strict=True))
    columns |= _last_seen(record, len(candidates)) | _geometry(record, east, north)
    overall = np.concatenate([sums[:, -3:-1] / totals, np.log(totals)], axis=1)
    return columns, dict(zip(_TOTAL_NAMES, overall.T.ravel().tolist(), strict=True))


def _spread(shares: Singles, east: Singles, north: Singles, category: Ints) -> Singles:
    """The share of the user's visits that went near each candidate, and to places of its kind."""
    own = shares.shape[1]
    squared_km = (east[:own, None] - east) ** 2 + (north[:own, None] - north) ** 2
    same_kind = (category[:own, None] == category) & (category >= 0)
    links = [*(bell(squared_km, km) for km in _SPREAD_KM), same_kind.astype(np.float32)]
    return np.log(1 + 300 * np.concatenate([shares @ link for link in links]))


def _last_seen(record: Record, candidates: int) -> Columns:
    visits, own = record.visits, len(record.places)
    rank = record.rank[record.slot]
    latest = np.zeros(own + 1, np.int64)
    np.maximum.at(latest, rank, np.arange(visits.size))
    latest = latest[:own]
    days, since = record.days_ago[latest].clip(0), visits.size - latest
    count = np.bincount(rank)[:own]
    interval = (record.first_days_ago - days).clip(0) / np.maximum(count - 1, 1)
    seen = {
        "recency:visited": 1,
        "recency:days since": np.log(400 / (days + 0.02)),
        "recency:visits since": np.log(MOST_STEPS / since),
        "recency:days since first": np.log1p(record.first_days_ago.clip(0)),
        "recency:overdue": np.log((days + 0.1) / (interval + 0.1)) * (count > 1),
        "recency:visits between": np.log1p(since * count / visits.size),
        "habit:hour last time": bell(record.hours_later[latest] ** 2, 1.3),
        "moves:last place": since == 1,
        "moves:place before": since == 2,
    }
    table = np.zeros((len(seen), candidates), np.float32)
    for row, values in zip(table, seen.values(), strict=True):
        row[:own] = values
    return dict(zip(seen, table, strict=True))


MOST_STEPS = 2000


def _geometry(record: Record, east: Singles, north: Singles) -> Columns:
    """Where each candidate lies from the last place, from the way that the user was going and from home."""
    second = record.slot[max(record.visits.size - 2, 0)]
    back_east, back_north = record.east[second], record.north[second]
    home = np.bincount(record.slot).argmax()
    km = np.hypot(east, north)
    log_km = np.log(km + 0.05)
    from_home = np.hypot(east - record.east[home], north - record.north[home])
    steps = np.log(np.hypot(np.diff(record.east[record.slot]), np.diff(record.north[record.slot])) + 0.05)
    like = (record.likeness["wait"] * (record.likeness["hours"] + 0.2))[1:]
    usual = np.bincount(((steps + 3) * 2).astype(np.int64).clip(0, 15), like, 16) + 0.1
    return {
        "distance:from last": log_km,
        "distance:beside last": bell(km**2, 0.7),
        "distance:speed": np.log1p(km / np.exp(record.wait) / 10),
        "distance:from second": np.log(np.hypot(east - back_east, north - back_north) + 0.05),
        "distance:from ahead": np.log(np.hypot(east + back_east, north + back_north) + 0.2),
        "distance:heading": (east * back_east + north * back_north)
        / ((km + 0.3) * (np.hypot(back_east, back_north) + 0.3)),
        "distance:from home": np.log(from_home + 0.2),
        "distance:homeward": np.arcsinh(from_home - np.sqrt(record.squared_km[home])),
        "distance:usual step": np.log(usual / usual.sum())[((log_km + 3) * 2).astype(np.int64).clip(0, 15)],
    }
