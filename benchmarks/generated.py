"""Generated check-ins of any size, for timing only: people with favourites, in one large city."""

from pathlib import Path

import numpy as np
import pandas as pd

NEW_YORK_VISITS = 147_938
VISITS_A_USER = 137
DAYS = 315
START = 1_333_476_000


def write_checkins(path: Path, visits: int, places: int, seed: int = 0, busiest: int = 0) -> Path:
    """Users are as active as New York's, but for user 0, who can have `busiest` more visits."""
    rng = np.random.default_rng(seed)
    users = visits // VISITS_A_USER
    activity = rng.lognormal(sigma=0.8, size=users)
    user = rng.choice(users, visits, p=activity / activity.sum())
    user[:busiest] = 0
    # Nearby numbers are nearby places. Most visits go to the user's favourites, and a few to city-wide hubs.
    favourite = rng.integers(places, size=users)[user] + 7 * np.minimum(rng.zipf(1.5, visits), 300)
    hub, anywhere = 997 * np.minimum(rng.zipf(1.3, visits), 5000), rng.integers(places, size=visits)
    kind = rng.random(visits)
    place = np.select([kind < 0.6, kind < 0.7], [favourite, hub], anywhere) % places
    place[rng.permutation(visits)[:places]] = np.arange(places)  # every place is visited
    hour = (place * 5 + rng.normal(0, 2, visits)) % 24
    time = START + rng.integers(DAYS, size=visits) * 86_400 + (hour * 60).astype(int) * 60
    side = int(places**0.5) + 1
    table = {
        "user_id": user,
        "venue_id": place,
        "category": pd.Categorical.from_codes(place * 31 % 200, [f"Category {n}" for n in range(200)]),
        "lat": (40.55 + 0.4 * (place // side) / side).round(6),
        "lon": (-74.25 + 0.5 * (place % side) / side).round(6),
        "utc_time": pd.to_datetime(time, unit="s"),
    }
    pd.DataFrame(table).sort_values("utc_time").to_csv(path, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")
    return path
