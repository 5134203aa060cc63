"""The `demo` dataset: simulated check-ins in a fictional island city.

Stored runs are tied to its fingerprint, so a change to any draw or table here makes it another dataset.
"""

from functools import cache

import pandas as pd

from mobility.datasets.demo.people import Guide, live, settle_people
from mobility.datasets.demo.plan import CITY, Draws, draw_backdrop, draw_plan, lon_lat
from mobility.datasets.demo.venues import open_venues
from mobility.datasets.model import Dataset, DatasetInfo

PEOPLE = 70
INFO = DatasetInfo(
    name="demo",
    timezone="UTC",
    synthetic=True,
    credit=f"Simulated by Mobility Lab. {CITY}, its places and its people are fictional.",
)


@cache
def demo_city() -> Dataset:
    plan = draw_plan(Draws(1))
    draws = Draws(2)
    venues = open_venues(plan, draws)
    guide = Guide(venues, draws)
    diaries = live(settle_people(PEOPLE, guide, draws), guide, draws)
    ids = {venue.name: f"p{number:03}" for number, venue in enumerate(venues, 1)}
    users = [f"u{number:02}" for number in range(1, PEOPLE + 1)]
    visits = pd.DataFrame(
        [
            (user, ids[venue.name], time)
            for user, diary in zip(users, diaries, strict=True)
            for time, venue in diary
        ],
        columns=["user", "place", "time"],
    )
    places = pd.DataFrame(
        [(ids[v.name], *lon_lat(v.point, 5), v.name, v.category, v.area) for v in venues],
        columns=["id", "x", "y", "name", "category", "area"],
    )
    return Dataset.from_frames(INFO, visits, places, draw_backdrop(plan, Draws(3)))
