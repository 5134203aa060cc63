"""Places and visits as DataFrames, for people: ids, names, coordinates and local times."""

import pandas as pd

from mobility.history.places import Places
from mobility.history.timeline import Timeline


def place_frame(places: Places) -> pd.DataFrame:
    """A row for each place, indexed by its number. A plane has `x` and `y` in km, for `lat` and `lon`."""
    numbers = range(len(places))
    on_earth = places.surface == "earth"
    where = {"lat": places.y, "lon": places.x} if on_earth else {"x": places.x, "y": places.y}
    names = {"name": list(map(places.label, numbers)), "category": list(map(places.category_name, numbers))}
    return pd.DataFrame({"place": places.ids, **names, **where})


def visit_frame(timeline: Timeline) -> pd.DataFrame:
    """A row for each visit, with its user, its local time and the columns of `place_frame`."""
    data = timeline.dataset
    times = pd.to_datetime(data.time, unit="s", utc=True).tz_convert(data.info.timezone)
    places = place_frame(timeline.whole().places).take(data.place).reset_index(drop=True)
    return pd.DataFrame({"user": data.user_ids[data.user], "time": times}).join(places)
