"""A private diary with real coordinates, whose maps could have street tiles."""

from mobility.api import open_finder
from mobility.explain.studies.model import Study
from tests.support.imports import write
from tests.support.scenes import scene_of


def diary(folder, north=0.0):
    rows = [
        f"{user},2024-01-{day:02} {8 + 3 * n:02}:00,p{n},{40.7 + north + n / 50},{-74 + n * n / 200}"
        for user in ("ann", "bob")
        for day in range(1, 15)
        for n in range(4)
    ]
    return write(folder, f"diary-{north}.csv", "\n".join(["user,time,place,lat,lon", *rows]))


def cases_of(name):
    timeline = open_finder(name).timeline
    return tuple(
        Study(scene_of(timeline, "tool4poi", user, "Fri 18:00"), f"Case {number}")
        for number, user in enumerate(("ann", "bob"), 1)
    )
