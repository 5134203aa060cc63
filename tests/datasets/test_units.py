"""Numbers that pass for what they are not: plane units, other epochs, and a coordinate of zero."""

import numpy as np
import pandas as pd
import pytest

from tests.support.imports import answers, aside, asked, lines, read, refused, write

START = pd.Timestamp("2022-03-01T08:00Z")
PLANE = [{"units": "km"}, {"units": "m"}]


def commuters(x, y, step, every="4h"):
    """Two people, each among three places that lie `step` apart."""
    rows = [
        (user, time, f"{user}{at}", x + at * step, y + user * step)
        for user in range(2)
        for time in pd.date_range(START, START + pd.Timedelta(days=4), freq=every)
        if (at := time.hour // 4 - 2) in range(3)
    ]
    return pd.DataFrame(rows, columns=["user", "time", "place", "x", "y"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x", "y", "step"), [(20, 10, 3), (-4, -2, 3), (0, 0, 0.3), (10, -25, 2), (20, 120, 3), (300, 200, 3)]
)
def test_kilometres_are_asked_about_and_read_on_a_plane(x, y, step):
    rows = commuters(x, y, step)
    assert PLANE[0] in answers(asked(rows))
    in_metres = rows.assign(x=rows["x"] * 1000, y=rows["y"] * 1000)
    for dataset in (read(rows, units="km").dataset, read(in_metres, units="m").dataset):
        assert (dataset.info.surface, dataset.info.timezone, len(dataset)) == ("plane", "UTC", len(rows))
        places = dataset.places.set_index("id").loc[rows["place"], ["x", "y"]]
        assert np.allclose(places, rows[["x", "y"]])


@pytest.mark.slow
def test_fixes_on_a_plane_fall_in_cells_on_both_sides_of_its_origin():
    rows = commuters(-3.1, -0.6, 3, every="5min").drop(columns="place")
    assert PLANE[0] in answers(asked(rows))
    places = read(rows, units="km").dataset.places
    assert sorted(zip(places["x"], places["y"], strict=True)) == [
        (x, y) for x in (-3.25, -0.25, 2.75) for y in (-0.75, 2.25)
    ]
    assert "Leave out stays=" in refused(rows, units="km", stays=True)


def test_kilometres_in_a_file_of_places():
    rows = commuters(20, 10, 3)
    visits, places = rows[["user", "time", "place"]], rows[["place", "x", "y"]].drop_duplicates()
    assert answers(asked(visits, places=places)) == [*PLANE, {"units": "degrees"}]
    assert read(visits, places=places, units="km").dataset.places["x"].max() == 26
    assert read(visits, places=places, units="degrees").dataset.info.surface == "earth"


def test_a_projection_is_not_offered_a_plane():
    assert not [it for it in answers(asked(commuters(583_000, 4_507_000, 900))) if "units" in it]


@pytest.mark.parametrize(("x", "y"), [(-0.03, 51.48), (32.55, 0), (139.7, 35.6)])
def test_x_and_y_that_are_degrees_on_greenwich_or_the_equator(x, y):
    rows = commuters(x, y, 0.03)
    for given in (rows, rows.drop(columns="place")):
        imported = read(given)
        assert (imported.dataset.info.surface, imported.report.rows_kept) == ("earth", len(rows))


def test_a_long_drive_in_degrees_is_no_doubt():
    minutes = np.arange(0, 3 * 1440, 10)
    rows = pd.DataFrame({"time": START + pd.to_timedelta(minutes, "min"), "x": minutes / 90, "y": 48.2})
    assert read(rows).report.rows_kept == len(rows)


def counted(times):
    return pd.DataFrame({"user": "a", "time": times, "place": "p", "lat": 45.4, "lon": 9.1})


@pytest.mark.parametrize("per_second", [1.0, 10**9])
def test_times_counted_from_apples_epoch(per_second):
    true = [int(START.timestamp()) + hour * 3600 for hour in range(3)]
    rows = counted([(time - 978_307_200) * per_second for time in true])
    question = asked(rows)
    assert "fall in 1991" in question.doubt
    right, unix = (read(rows, **options).dataset.time.tolist() for options in answers(question)[::2])
    assert (right, unix) == (true, [time - 978_307_200 for time in true])


def test_times_counted_from_1904_are_not_put_in_the_future():
    rows = counted([int(START.timestamp()) + 2_082_844_800])
    assert {"epoch": None} in answers(asked(rows))
    assert read(rows, epoch="1904-01-01").dataset.time.tolist() == [START.timestamp()]
    assert "is a date such as" in refused(rows, epoch="apple")


@pytest.mark.parametrize("time", ["1991-03-01T08:00Z", "19910301", 33298.5, 1_000_000_000])
def test_old_dates_are_no_doubt(time):
    assert read(counted([time])).report.rows_kept == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wrong", "at"),
    [
        ((0, 2.35), [0]),
        ((48.85, 0), [7]),
        ((48.85, 0), [5, 6, 7, 29]),
        ((0, 2.35), range(1, 30, 3)),
        ((-48.85, 2.35), [7]),
    ],
)
@pytest.mark.parametrize("header", ["time,lat,lon", "time,y,x"])
def test_a_fix_far_off_its_track_is_set_aside(wrong, at, header, tmp_path):
    rows = [(START + pd.Timedelta(hours=n), *(wrong if n in at else (48.85, 2.35))) for n in range(30)]
    path = write(tmp_path, "a.csv", lines(header, rows))
    imported = read(path)
    assert aside(imported) == {row + 2: "far off the rest of its user's track" for row in at}
    assert len(imported.dataset.places) == 1
    if len(at) == 1:
        assert len(read(path, keep_strays=True).dataset.places) == 2


@pytest.mark.parametrize(("lon", "lines_aside"), [(-0.12, [7]), (-0.0004, [])])
def test_near_greenwich_a_zero_is_a_stray_only_if_it_is_out_of_reach(lon, lines_aside, tmp_path):
    rows = [(START + pd.Timedelta(seconds=5 * n), 51.48, lon * (n != 5)) for n in range(10)]
    assert list(aside(read(write(tmp_path, "a.csv", lines("time,lat,lon", rows))))) == lines_aside
