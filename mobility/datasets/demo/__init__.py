"""The `demo` dataset: simulated check-ins in a fictional island city.

Stored runs are tied to its fingerprint, so a change to any draw or table here makes it another dataset.
"""

from functools import cache

import pandas as pd

from mobility.datasets.demo.backdrop import draw_backdrop
from mobility.datasets.demo.chance import Chance
from mobility.datasets.demo.days import live
from mobility.datasets.demo.geography import CITY, degrees, draw_geography
from mobility.datasets.demo.people import Guide, settle_people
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
    geography = draw_geography(Chance(1))
    chance = Chance(2)
    venues = open_venues(geography, chance)
    guide = Guide(venues, chance)
    diaries = live(settle_people(PEOPLE, guide, chance), guide, chance)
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
        [(ids[v.name], *degrees(v.point, 5), v.name, v.category, v.area) for v in venues],
        columns=["id", "x", "y", "name", "category", "area"],
    )
    return Dataset.from_frames(INFO, visits, places, draw_backdrop(geography, Chance(3)))
