"""GPS fixes and check-ins as cells, polygons, slots and stays."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from mobility.api import evaluate
from mobility.core.geography import distance_km
from mobility.datasets.gps import StayRule, find_stays
from mobility.datasets.importing import import_dataset
from mobility.datasets.tessellation import EarthGrid
from mobility.history import Timeline
from tests.support.imports import aside, notes, read, refused, visits, write
from tests.support.tracks import simulate, write_geolife

HOME, OFFICE, FIELD = "28.60,77.20", "28.65,77.25", "28.90,77.90"
DISTRICTS = gpd.GeoDataFrame(
    {"code": ["D001", "D002", "D003"], "label": ["渋谷", "Old Town", "Old Town"]},
    geometry=[
        shapely.box(77.1, 28.5, 77.3, 28.7),
        shapely.box(77.24, 28.64, 77.26, 28.66),
        shapely.box(78, 28, 79, 29),
    ],
    crs=4326,
)


def track(tmp_path, *fixes):
    lines = (f"2024-03-05 {clock},{position}" for clock, position in fixes)
    return write(tmp_path, "track.csv", "\n".join(["time,lat,lon", *lines]))


def table(tmp_path, fixes):
    return write(tmp_path, "fixes.csv", fixes.to_csv(index=False))


def polygons(tmp_path, frame=DISTRICTS, name="a.geojson"):
    if name.endswith(".zip"):
        (tmp_path / "shp/inner").mkdir(parents=True)
        frame.to_file(tmp_path / "shp/inner/a.shp")
        return shutil.make_archive(tmp_path / "a", "zip", tmp_path / "shp")
    frame.to_file(tmp_path / name)
    return tmp_path / name


def test_a_slot_is_a_local_hour_with_data_and_is_known_once_it_ends(tmp_path):
    path = track(
        tmp_path,
        ("08:05", OFFICE),
        ("08:20", HOME),
        ("08:40", HOME),
        ("08:55", OFFICE),
        ("08:56", HOME),
        ("13:10", OFFICE),
    )
    imported = read(path, polygons=polygons(tmp_path))
    assert visits(imported) == [
        ("me", "2024-03-05T08:00:00+05:30", "渋谷"),
        ("me", "2024-03-05T13:00:00+05:30", "Old Town"),
    ]
    assert (imported.dataset.known - imported.dataset.time).tolist() == [3600, 3600]
    assert len(read(path, slot=30).dataset) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.geojson", 3857), ("a.gpkg", 32643), ("a.zip", 32643)]
)
def test_polygons_come_in_any_format_and_system(name, crs, tmp_path):
    path = track(tmp_path, ("08:00", HOME), ("09:00", FIELD), ("10:00", OFFICE), ("11:00", "28.5,78.5"))
    imported = read(path, polygons=polygons(tmp_path, DISTRICTS.to_crs(crs), name))
    assert imported.dataset.places["name"].tolist() == ["渋谷", "Old Town", "Old Town (2)"]
    assert aside(imported) == {3: "outside every polygon"}
    assert imported.report.outside == [[77.9, 28.9]]


def test_polygons_that_cannot_serve_are_refused(tmp_path):
    path, unlabelled = (
        track(tmp_path, ("08:00", FIELD)),
        DISTRICTS.to_crs(32643).set_crs(4326, allow_override=True),
    )
    assert "polygons cover the data" in refused(path, polygons=polygons(tmp_path))
    assert "polygon_name= one of: 'code', 'label'" in refused(
        path, polygons=polygons(tmp_path), polygon_name="x"
    )
    assert "are not degrees" in refused(path, polygons=polygons(tmp_path, unlabelled))
    assert "holds no polygons" in refused(
        path, polygons=polygons(tmp_path, DISTRICTS.set_geometry(DISTRICTS.boundary))
    )
    assert "Could not read" in refused(path, polygons=write(tmp_path, "b.geojson", "{"))


def test_mapped_check_ins_stay_one_visit_each_and_take_points_of_interest(tmp_path):
    text = f"user,time,place,lat,lon\na,2024-03-05 08:10,p,{HOME}\na,2024-03-05 08:20,q,{HOME}"
    pois = write(tmp_path, "pois.csv", f"lat,lon,category\n{HOME},Bar\n{HOME},Gym\n{HOME},Gym\n{FIELD},Farm")
    imported = read(write(tmp_path, "a.csv", text), grid=500, places=pois)
    assert [time[11:16] for _, time, _ in visits(imported)] == ["08:10", "08:20"]
    assert imported.dataset.places[["category", "pois"]].values.tolist() == [
        ["Gym", '[["Gym", 2], ["Bar", 1]]']
    ]


@pytest.mark.parametrize(
    ("lon", "lat"), [(-74, 40.7), (139.7, 35.7), (151.2, -33.9), (18.9, 69.6), (179.99, 0.01)]
)
def test_a_cell_is_square_and_holds_its_point(lon, lat):
    grid = EarthGrid(500)
    cell = shapely.from_wkb(grid.describe(grid.locate(np.array([lon]), np.array([lat])))["shape"][0])
    west, south, east, north = cell.bounds
    assert cell.intersects(shapely.Point(lon, lat))
    assert distance_km(
        "earth", west, south, np.array([east, west]), np.array([south, north])
    ) == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize(("every", "noise"), [(15, 12), (60, 30), (300, 12)])
def test_the_true_stays_are_recovered(every, noise):
    fixes, truth = simulate(every=every, noise_metres=noise)
    columns = (fixes[name].to_numpy() for name in ("time", "lon", "lat"))
    found = find_stays(pd.factorize(fixes["user"])[0], *columns, StayRule())
    assert len(found) == len(truth) == 120
    assert np.abs(found["time"].to_numpy() - truth["time"]).max() <= every + 60
    assert (
        distance_km("earth", found["x"].to_numpy(), found["y"].to_numpy(), truth["lon"], truth["lat"]).max()
        < 0.1
    )


def test_a_gap_is_no_stay_and_a_stray_fix_splits_none(tmp_path):
    assert "Nobody stays" in refused(track(tmp_path, ("08:00", HOME), ("12:00", HOME)), stays=True)
    fixes = [(f"08:{minute:02}", FIELD if minute == 20 else HOME) for minute in range(0, 60, 5)]
    imported = read(track(tmp_path, *fixes), stays=True)
    assert [time[11:16] for _, time, _ in visits(imported)] == ["08:00"]
    assert imported.dataset.known[0] - imported.dataset.time[0] == 601


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"stays": True}, {"stays": True, "grid": 50}])
@pytest.mark.parametrize("seed", range(3))
def test_no_later_fix_shapes_what_is_known_at_a_time(options, seed, tmp_path):
    fixes, truth = simulate(seed, days=3, every=120)
    whole = read(table(tmp_path, fixes), **options).dataset
    rng = np.random.default_rng(seed)
    for cut in truth["time"].sort_values()[8:].sample(4, random_state=seed) + rng.integers(1500, size=4):
        moved = fixes.assign(lon=fixes["lon"] - (fixes["time"] >= cut) * rng.uniform(0, 0.05, len(fixes)))
        other = read(
            table(tmp_path, moved[(moved["time"] < cut) | (rng.random(len(moved)) < 0.5)]), **options
        ).dataset
        rows = Timeline(whole).rows_before(cut)
        assert rows == Timeline(other).rows_before(cut) > 0
        assert whole.digest(rows) == other.digest(rows)


def gpx(fixes, extra=""):
    stamps = np.datetime_as_string(fixes["time"].to_numpy().astype("datetime64[s]"), timezone="UTC")
    points = (
        f'<trkpt lat="{lat}" lon="{lon}"><ele>4</ele><time>{stamp}</time></trkpt>\n'
        for lat, lon, stamp in zip(fixes["lat"], fixes["lon"], stamps, strict=True)
    )
    opening = '<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2020-01-01T00:00:00Z</time></metadata>'
    return f'<?xml version="1.0"?>\n{opening}\n{extra}<trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'


@pytest.mark.slow
def test_gpx_geolife_and_trackintel_files_give_the_clean_dataset(tmp_path):
    fixes, _ = simulate(days=2, every=300)
    clean = read(table(tmp_path, fixes), stays=True).dataset.fingerprint
    for user, own in fixes.groupby("user"):
        write(tmp_path, f"by-file/{user}.gpx", gpx(own))
        write(tmp_path, f"by-folder/{user}/track.gpx", gpx(own))
    names = {"user": "user_id", "time": "tracked_at", "lat": "latitude", "lon": "longitude"}
    trackintel = table(tmp_path, fixes.rename(columns=names).assign(elevation=fixes.index % 5))
    for path in (
        tmp_path / "by-file",
        tmp_path / "by-folder",
        write_geolife(fixes, tmp_path / "g"),
        trackintel,
    ):
        assert read(path, stays=True).dataset.fingerprint == clean


def test_gpx_tracks_that_follow_each_other_are_one_person(tmp_path):
    fixes, _ = simulate(users=1, days=2, every=300)
    write(tmp_path, "t/a.gpx", gpx(fixes[:50], '<wpt lat="1" lon="2"><name>Hut</name></wpt>\n'))
    write(tmp_path, "t/b.gpx", gpx(fixes[50:]))
    imported = read(tmp_path / "t")
    assert imported.dataset.user_ids.tolist() == ["me"] and "user_from=" in notes(imported)
    assert aside(imported) == {3: "a waypoint or route point, and not a fix"}
    assert read(tmp_path / "t", user_from="file").dataset.user_ids.tolist() == ["a", "b"]
    assert "not valid GPX" in refused(write(tmp_path, "c.gpx", "<gpx><trk>"))


def accuracy(name, method, **options):
    return evaluate(name, method, **options).metrics["all"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["tool4poi", "agentmob"])
def test_both_agents_run_on_simulated_stays(method, tmp_path):
    import_dataset(table(tmp_path, simulate(days=15, every=300)[0]), "gps", stays=True)
    measured = accuracy("gps", method)
    assert measured["n"] == 3 * 3 * 4
    assert measured["acc@5"] > 0.7


@pytest.mark.parametrize("method", ["tool4poi", "agentmob"])
def test_both_agents_run_on_new_yorks_neighbourhoods(method, real_data):
    import_dataset(
        real_data / "nyc/checkins.csv.gz", "areas", polygons=real_data / "nyc/neighbourhoods.geojson"
    )
    measured = accuracy("areas", method, limit=200)
    assert measured["n"] == 200
    assert measured["acc@5"] > 0.5
