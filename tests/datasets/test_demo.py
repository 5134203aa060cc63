import json
import subprocess
import sys
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely.geometry import shape

from mobility.core.clock import DAY, HOUR
from mobility.core.geography import RegionGrid, distance_km
from mobility.datasets.demo import demo_city
from mobility.datasets.filters import frequent_visits


@pytest.fixture(scope="module")
def city():
    return demo_city()


@pytest.fixture(scope="module")
def visits(city):
    """Each visit, with what was true of it given the visits before."""
    seen, at_this_hour, moves, last, rows = defaultdict(set), defaultdict(list), defaultdict(set), {}, []
    for user, place, time in zip(city.user.tolist(), city.place.tolist(), city.time.tolist(), strict=True):
        day, previous = time // DAY, last.get(user)
        slot = at_this_hour[user, time // HOUR % (7 * 24)]
        earlier = {visit for visit in slot if visit[0] // DAY < day}
        commonest = max(Counter(where for _, where in earlier).values(), default=0)
        fast = len({when // DAY for when, _ in earlier}) >= 3 and commonest >= 0.7 * len(earlier)
        ooh, stay, onward = place not in seen[user], place == previous, moves[previous]
        rows.append((user, place, time // HOUR % 24, ooh, fast, stay, len(onward), place in onward))
        seen[user].add(place)
        slot.append((time, place))
        onward.add(place)
        last[user] = place
    return pd.DataFrame(rows, columns=["user", "place", "hour", "ooh", "fast", "stay", "onward", "retrieved"])


def last_fifth(visits):
    return visits.iloc[int(0.8 * len(visits)) :]


def drawn(city, kind):
    return [shape(feature["geometry"]) for feature in city.backdrop if feature["properties"]["kind"] == kind]


def test_it_is_labelled_as_simulated_and_gets_no_tiles(city):
    assert city.info.synthetic
    assert "Simulated" in city.info.credit
    assert not city.info.has_street_map


@pytest.mark.slow
def test_a_fresh_process_makes_the_city_that_stored_runs_refer_to_without_heavy_libraries():
    script = (
        "import sys; from mobility.datasets.demo import demo_city; "
        "print(demo_city().fingerprint, *{'shapely', 'scipy', 'geopandas', 'matplotlib'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.split() == ["59f34de33b6b91b2e857"]


def test_every_place_has_its_own_name_and_stands_on_dry_land_in_its_district(city):
    places = city.places
    assert places["name"].is_unique
    assert (places[["name", "category"]] != "").all(axis=None)
    _sea, *inland_waters = drawn(city, "water")
    districts = {f["properties"].get("name"): shape(f["geometry"]) for f in city.backdrop}
    rounding = 1e-4
    points = shapely.points(places["x"], places["y"])
    assert shapely.dwithin(points, places["area"].map(districts).to_numpy(), rounding).all()
    assert not shapely.union_all(inland_waters).buffer(-rounding).intersects(points).any()


def test_the_backdrop_is_small_and_valid_and_its_districts_do_not_overlap(city):
    assert len(json.dumps(city.backdrop, separators=(",", ":"))) < 40_000
    assert {f["properties"]["kind"] for f in city.backdrop} == {"water", "land", "district", "park", "road"}
    assert all(shape(feature["geometry"]).is_valid for feature in city.backdrop)
    districts = drawn(city, "district")
    assert shapely.union_all(districts).area == pytest.approx(shapely.area(districts).sum())


def test_nobody_is_in_two_places_at_once(city):
    assert city.visit_frame().groupby("user")["time"].diff().min() >= 600


def test_people_have_lunch_near_their_work(city):
    trail = city.visit_frame().merge(city.places, left_on="place", right_on="id")
    before = trail.groupby("user").shift()
    lunch = (before["category"] == "Office") & trail["category"].isin(["Deli", "Noodle Bar"])
    offices, tables = before[lunch][["x", "y"]].to_numpy(), trail[lunch][["x", "y"]].to_numpy()
    walks, strangers_walks = (distance_km("earth", *offices.T, *ends.T) for ends in (tables, tables[::-1]))
    assert np.median(walks) < np.median(strangers_walks) / 2


def test_late_visits_are_of_every_kind(visits):
    late = last_fifth(visits)
    assert 0.15 < late["ooh"].mean() < 0.25
    assert 0.15 < late["fast"].mean() < 0.30
    assert 0.02 < late["stay"].mean() < 0.15


def test_peoples_last_visits_make_a_mixed_set_of_cases(city, visits):
    cases = last_fifth(visits[frequent_visits(city.user, city.place)]).groupby("user").tail(1)
    assert len(cases) >= 60
    assert cases["ooh"].sum() >= 8
    assert cases["fast"].sum() >= 8
    assert cases["stay"].any()
    assert cases["hour"].nunique() >= 12


def test_each_of_the_funnels_steps_has_something_to_remove(city, visits):
    late = last_fifth(visits)
    assert late["onward"].between(25, 80).mean() > 0.35
    assert 0.1 < late[late["ooh"]]["retrieved"].mean() < 0.5
    column, row = RegionGrid("earth", 6).squares(city.places["x"].to_numpy(), city.places["y"].to_numpy())
    used = city.places.assign(region=list(zip(column, row, strict=True))).iloc[city.place].groupby(city.user)
    assert used["category"].nunique().min() > 15
    assert (used["region"].nunique() > 5).mean() > 0.5
