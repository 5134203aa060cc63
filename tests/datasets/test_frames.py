"""Frames, and the user's own readers, go in wherever files do."""

import io
import json
import re
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from streamlit.testing.v1 import AppTest

from mobility.datasets.readers.custom import readers_in
from mobility.datasets.store import load_dataset
from mobility.ui import methods
from mobility.ui.widgets import jobs
from tests.support.command import run_json
from tests.support.imports import SMALL, aside, read, refused, visits, write

ANN = [("ann", "2024-03-05T08:00:00-05:00", "home"), ("ann", "2024-03-05T09:00:00-05:00", "office")]
MANUAL = (Path(__file__).parents[2] / "docs" / "data.md").read_text("utf-8")
BEACON = re.search(r"## A reader of your own.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1]
LOG = "ann 1709643600 door 40.71 -74.0\nann never door 40.71 -74.0\n"


def small():
    return pd.read_csv(io.StringIO(SMALL), parse_dates=["time"])


def located(frame, crs):
    points = gpd.points_from_xy(frame["lon"], frame["lat"], crs=4326).to_crs(crs)
    return gpd.GeoDataFrame(frame.drop(columns=["lat", "lon"]), geometry=points)


@pytest.mark.slow
@pytest.mark.parametrize(
    "changed",
    [
        lambda frame: frame,
        lambda frame: frame.set_index(["user", "time"]),
        lambda frame: frame.set_index("time").rename_axis(None),
        lambda frame: frame.set_axis([7, 7]).astype({"user": "category", "time": "datetime64[ns]"}),
        lambda frame: frame.assign(time=frame["time"].dt.tz_localize("US/Eastern").dt.tz_convert("Japan")),
        lambda frame: frame.assign(time=frame["time"].dt.to_period("h")),
        lambda frame: frame.assign(time=[frame["time"][0], "2024-03-05 09:00"]),
        lambda frame: frame.assign(note=["a,b,c,d,e,f,g\nh", None], more=[[1], {"a": 2}]),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: [frame[:1], frame[1:]],
    ],
)
def test_a_frame_is_the_same_dataset_as_its_file(changed, tmp_path):
    imported = read(changed(small()))
    assert visits(imported) == ANN
    assert imported.dataset.fingerprint == read(write(tmp_path, "a.csv", SMALL)).dataset.fingerprint


@pytest.mark.parametrize("crs", [4326, 3857, 2263])
def test_a_geodataframe_in_any_crs_and_is_left_as_it_was(crs):
    frame = located(small(), crs).rename_geometry("where")
    frame = frame.assign(x=frame.geometry.x, y=frame.geometry.y)
    before, imported = frame.copy(), read(frame)
    assert visits(imported) == ANN
    assert np.allclose(imported.dataset.places[["x", "y"]], [[-74, 40.71], [-73.98, 40.75]])
    assert frame.equals(before)


def test_a_frame_meets_the_checks_that_a_file_does():
    assert "look swapped" in refused(small().rename(columns={"lat": "lon", "lon": "lat"}))
    assert "the DataFrame has no time column" in refused(small().rename(columns={"time": "Wann"}))
    assert "has no rows" in refused(small()[:0])
    assert "is empty" in refused(pd.DataFrame())
    assert "are not degrees" in refused(located(small(), 3857).set_crs(None, allow_override=True))
    assert "Give a path or a DataFrame" in refused([{"user": "ann"}])
    assert aside(read(small().assign(user=["ann", None]))) == {3: "no user"}
    assert read(small().assign(user=["007", "7"])).dataset.user_ids.tolist() == ["007", "7"]


def test_staypoints_as_trackintel_makes_them():
    times = pd.to_datetime(["2024-03-05 13:00", "2024-03-05 14:00", "2024-03-05 15:00"], utc=True)
    columns = {"user_id": 3, "started_at": times, "finished_at": times + pd.Timedelta("30min")}
    points = gpd.points_from_xy([-74, -73.98, -73.9], [40.71, 40.75, 40.8], crs=4326).to_crs(32618)
    stays = gpd.GeoDataFrame({**columns, "geom": points}, geometry="geom").rename_axis("id")
    assert len(read(stays).dataset.places) == 3
    imported = read(stays.assign(location_id=[0, 1, np.nan]))
    assert visits(imported) == [("3", ANN[0][1], "0"), ("3", ANN[1][1], "1")]
    assert aside(imported) == {4: "no place"}


@pytest.mark.slow
def test_places_and_polygons_as_frames():
    venues = located(small(), 3857).set_index("place").rename_axis("id").assign(name=["Home", "Work"])
    places = read(small()[["user", "time", "place"]], places=venues[["name", "geometry"]]).dataset.places
    assert places["name"].tolist() == ["Home", "Work"] and np.allclose(places["y"], [40.71, 40.75])

    boxes = [shapely.box(-74.1, 40.7, -73.9, 40.73), shapely.box(-74.1, 40.73, -73.9, 40.8)]
    wards = gpd.GeoDataFrame({"name": ["South", "North"]}, geometry=boxes, crs=4326).to_crs(2263)
    for given in (wards, wards.set_index("name"), wards.set_index("name").geometry):
        assert [place for *_, place in visits(read(small(), polygons=given))] == ["South", "North"]
    for given in (small(), venues):
        assert "geometry holds polygons" in refused(small(), polygons=given)


@pytest.mark.slow
def test_the_manuals_reader_from_a_file_a_package_or_a_cell(tmp_path, monkeypatch):
    file, log = write(tmp_path, "beacons.py", BEACON), write(tmp_path, "a.beacon", LOG)
    write(tmp_path, "beacons-1.dist-info/METADATA", "Name: beacons\nVersion: 1\n")
    write(tmp_path, "beacons-1.dist-info/entry_points.txt", "[mobility.readers]\ndoors = beacons:beacon\n")
    monkeypatch.syspath_prepend(tmp_path)
    exec(BEACON, cell := {})
    assert readers_in(str(file)) == [f"{file}:beacon"]
    for reader in (f"{file}:beacon", "beacons:beacon", "doors", cell["beacon"]):
        imported = read(log, reader=reader)
        assert visits(imported) == [("ann", "2024-03-05T08:00:00-05:00", "door")]
        assert aside(imported) == {3: "the time cannot be read"}
    assert run_json("import", log, "--name", "doors", "--reader", f"{file}:beacon")["rows_kept"] == 1
    assert "Those installed are doors." in refused(log, reader="windows")


def test_files_that_a_reader_gives_no_user_are_told_apart_by_their_paths(tmp_path):
    paths = [write(tmp_path, f"{user}/log.x", "") for user in ("bob", "eve")]
    imported = read(paths, reader=lambda path: small().drop(columns="user"))
    assert imported.dataset.user_ids.tolist() == ["bob", "eve"]


def test_a_readers_faults_are_its_own(tmp_path):
    file = write(tmp_path, "mine.py", "def bad(path):\n    return 1 / 0\n\n\nlimit = 3\n")
    assert 'mine.py", line 2, in bad' in refused(file, reader=f"{file}:bad")
    assert "mine.py:limit is no reader" in refused(file, reader=f"{file}:limit")
    assert "returned list for mine.py" in refused(file, reader=lambda path: [])


def test_the_data_page_offers_the_readers_of_a_plugin(tmp_path, monkeypatch):
    file, log = write(tmp_path, "mine.py", BEACON), write(tmp_path, "a.beacon", LOG)
    monkeypatch.setenv(methods.PLUGINS_VARIABLE, json.dumps([str(file)]))
    page = AppTest.from_string("from mobility.ui.data.wizard import show_wizard\nshow_wizard()")
    page.run(timeout=60).text_input[0].set_value(str(log)).run(timeout=60)
    assert page.selectbox[0].options == ["mine.py:beacon"]
    page.selectbox[0].set_value(f"{file}:beacon").run(timeout=60)
    assert page.session_state.draft.job.wait(60) and not page.run(timeout=60).error
    next(button for button in page.button if button.label == "Import").click().run(timeout=60)
    assert all(job.wait(60) for job in jobs().of_kind("import"))
    assert load_dataset("a").place_ids.tolist() == ["door"]
