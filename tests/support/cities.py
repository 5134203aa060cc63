"""Builders that make a test's trajectory readable."""

import numpy as np
import pandas as pd

from mobility.core.clock import DAY, HOUR, WEEKDAYS
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.history import Timeline
from mobility.history.case import Case, Query

MONDAY = 1_704_067_200  # 2024-01-01T00:00:00Z


def at(moment):
    """Seconds for "Tue 08:30". "Tue+2 08:30" is two weeks later."""
    day, clock = moment.split()
    weekday, _, weeks = day.partition("+")
    hour, minute = map(int, clock.split(":"))
    days = [name[:3] for name in WEEKDAYS].index(weekday) + 7 * int(weeks or 0)
    return MONDAY + days * DAY + hour * HOUR + minute * 60


class City(Timeline):
    def case(self, user, moment):
        return Case(Query(user, at(moment)), self.before(at(moment)))

    def ids(self, places):
        return [self.dataset.place_ids[place] for place in places]

    def number(self, place_id):
        return self.dataset.place_numbers[place_id]


def city(places=None, kind="checkins", name="town", **users):
    """`city(ann="Mon 08:00 home, Mon 09:00 office")`, on a plane, in UTC.

    Places lie 1 km apart in order of mention, unless `places={"home": {"x": 3}}` says more.
    """
    rows = [
        (user, place, at(f"{day} {clock}"))
        for user, story in users.items()
        for day, clock, place in (visit.split() for visit in story.split(","))
    ]
    visits = pd.DataFrame(rows, columns=["user", "place", "time"])
    table = [
        {"id": place, "name": place, "x": float(position), "y": 0.0, **(places or {}).get(place, {})}
        for position, place in enumerate(visits["place"].unique())
    ]
    info = DatasetInfo(name, "UTC", kind=kind, surface="plane")
    return City(Dataset.from_frames(info, visits, pd.DataFrame(table)))


def random_city(seed, users=8, places=60, visits=900, days=35):
    """People with a few favourite places, on a coarse clock so that equal times occur."""
    rng = np.random.default_rng(seed)
    user = rng.integers(users, size=visits)
    place = (user * 7 + rng.zipf(1.5, size=visits)) % places
    time = MONDAY + rng.integers(days, size=visits) * DAY + rng.integers(7, 15, size=visits) * HOUR
    table = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(places)],
            "x": rng.uniform(-74.1, -73.8, places),
            "y": rng.uniform(40.6, 40.9, places),
            "category": [f"Kind {number}" for number in rng.integers(20, size=places)],
        }
    )
    frame = pd.DataFrame({"user": [f"u{u}" for u in user], "place": [f"p{p}" for p in place], "time": time})
    return City(Dataset.from_frames(DatasetInfo("random", "America/New_York"), frame, table))
