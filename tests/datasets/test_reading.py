"""An import shows how it read a table, and asks where it could read it in two ways."""

import json

import pytest

from mobility.evaluation.protocols import select
from mobility.history import Timeline
from tests.support.command import run, run_json
from tests.support.imports import SMALL, answers, aside, asked, lines, notes, read, visits, write

SPOTS = {8: ("Bäckerei Süd", 52.49, 13.42), 12: ("Sportpark", 52.54, 13.41), 19: ("Büro", 52.52, 13.37)}
DIARY = [
    (user, day, hour, *spot)
    for user in ("ann", "bo")
    for day in range(11, 16)
    for hour, spot in SPOTS.items()
]
FIRST = ("ann", "2024-03-11T08:00:00+01:00", "Bäckerei Süd")


def diary(folder, header, *forms, name="a.csv"):
    """The diary, with a column for each of the forms, after its user, place and position."""
    rows = [
        (
            user,
            *spot,
            *(it.format(user=user, day=day, hour=hour, utc=hour - 1, next=hour + 1) for it in forms),
        )
        for user, day, hour, *spot in DIARY
    ]
    return write(folder, name, lines(f"user,place,lat,lon,{header}", rows))


def test_the_reading_has_each_columns_role_and_what_the_first_rows_became(tmp_path):
    path = write(
        tmp_path,
        "a.csv",
        "user,time,place,lat,lon,note\nann,2024-03-05T08:00Z,Sportpark,52.5,13.4,x\n,never,,,,y",
    )
    (reading,) = read(path).readings
    assert reading.roles() == ["User", "Time", "Place id", "Latitude", "Longitude", ""]
    assert [row[2:] for row in reading.rows] == [
        ("ann", "Tue 5 Mar 2024 09:00", "Sportpark"),
        ("", "", "Set aside: the time cannot be read"),
    ]
    for shown in (repr(read(path)), run("import", path, "--name", "a").stdout):
        assert all(it in shown for it in ("Not used: 'note'", "2024-03-05T08:00Z", "Tue 5 Mar 2024 09:00"))
    assert run_json("import", path, "--name", "b")["readings"][0]["columns"]["note"] is None


def test_a_question_comes_with_the_first_rows(tmp_path):
    (reading,) = asked(write(tmp_path, "a.csv", SMALL.replace("time", "Wann"))).readings
    assert (reading.roles()[:3], reading.rows[0].cells[1]) == (["User", "", "Place id"], "2024-03-05 08:00")


@pytest.mark.parametrize(
    ("place", "label"),
    [
        ("Sportpark", "Sportpark"),
        ("渋谷", "渋谷"),
        ("Gate 12b", "Gate 12b"),
        ("v12", "Place v12"),
        ("Zoo\0", "Zoo\0"),
        ("4b5fa0c0f964", "Place #1"),
    ],
)
def test_a_place_whose_id_is_a_name_is_called_by_it(place, label, tmp_path):
    dataset = read(write(tmp_path, "a.csv", SMALL.replace("home", place))).dataset
    assert Timeline(dataset).whole().places.label(0) == label


@pytest.mark.parametrize(
    ("header", "forms", "right"),
    [
        ("Timestamp,Date of visit,Time of visit", ["2024-03-{day} 22:08", "2024-03-{day}", "{hour}:00"], 1),
        ("Date,Time (local),Time (UTC)", ["2024-03-{day}", "{hour}:00", "{utc}:00"], 0),
        ("Date,Heure", ["2024-03-{day}", "{hour}h00"], 0),
        ("Date,Heure", ["2024-03-{day}", "{hour}"], 0),
        ("date,time", ["2024-03-{day} 12:00:00", "{hour}:00"], 1),
        ("created_at,Besuch", ["2024-04-{day} {hour}:30", "{day}.03.2024 {hour}:00"], 1),
    ],
)
def test_columns_that_give_different_times_are_asked_about(header, forms, right, tmp_path):
    path = diary(tmp_path, header, *forms)
    assert visits(read(path, **answers(asked(path))[right]))[0] == FIRST


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "forms"),
    [
        (
            "local_time,UTC_time",
            ["2024-03-{day} {hour:02}:00:00+00:00", "2024-03-{day} {utc:02}:00:00+00:00"],
        ),
        ("check_in_time,check_out_time", ["2024-03-{day} {hour}:00", "2024-03-{day} {next}:00"]),
        ("time,opened", ["2024-03-{day} {hour}:00", "2001-01-{hour} 12:00"]),
        ("start_date,start_time,end_time", ["2024-03-{day}", "{hour}:00", "{next}:00"]),
        ("local_time", ["2024-03-{day}T{hour:02}:00:00Z"]),
        ("timestamp,date,hour", ["2024-03-{day} {hour}:00", "{day}/03/2024", "{hour}"]),
        ("date,time", ["2024-03-{day}", "{hour:02}:00-{next:02}:00"]),
        ("time", ["2024-03-{day} {hour:02}:00-{next:02}:00"]),
        ("date,time", ["2024-03-{day}", "{hour}:00 – {next}:30"]),
        ("time", ["2024-03-{day} {hour:02}:00+01:00"]),
    ],
)
def test_columns_that_give_one_time_are_not(header, forms, tmp_path):
    assert visits(read(diary(tmp_path, header, *forms)))[0] == FIRST


def test_a_negative_offset_is_no_range(tmp_path):
    path = write(tmp_path, "a.csv", SMALL.replace(":00,", ":00-05:00,"))
    assert visits(imported := read(path))[0][1] == "2024-03-05T08:00:00-05:00" and "range" not in notes(
        imported
    )


def test_a_name_that_goes_with_the_visitor_is_not_the_places(tmp_path):
    imported = read(diary(tmp_path, "time,Name", "2024-03-{day} {hour}:00", "Ms {user}"))
    assert set(imported.dataset.places["name"]) == {""}


def test_two_columns_that_group_people_differently_are_asked_about(tmp_path):
    path = diary(tmp_path, "time,device_id", "2024-03-{day} {hour}:00", "{user}{day}")
    assert answers(asked(path)) == [{"columns": {"user": it}} for it in ("user", "device_id")]
    assert len(read(diary(tmp_path, "time,username", "2024-03-{day} {hour}:00", "Ms {user}")).dataset) == 30


def test_a_user_with_one_row_each_is_a_rows_id(tmp_path):
    rows = [
        (at, user, f"2024-03-{day} {hour}:00", *spot) for at, (user, day, hour, *spot) in enumerate(DIARY)
    ]
    path = write(tmp_path, "a.csv", lines("uid,Wer,time,place,lat,lon", rows))
    assert visits(read(path, **answers(asked(path))[0]))[0] == FIRST


@pytest.mark.parametrize(("spoilt", "asks"), [(10, False), (12, True), (89, True)])
def test_over_a_tenth_of_unreadable_rows_is_asked_about(spoilt, asks, tmp_path):
    rows = [("ann", "soon" if at < spoilt else f"2024-03-05 08:{at // 2:02}", at % 3) for at in range(100)]
    path = write(tmp_path, "a.csv", lines("user,time,place", rows))
    options = answers(asked(path))[0] if asks else {}
    assert len(read(path, **options).dataset) == 100 - spoilt


def test_an_option_takes_effect_or_is_said_to_have_none(tmp_path):
    path = diary(tmp_path, "time", "2024-03-{day}T{hour:02}:00:00Z")
    assert visits(read(path, times="local"))[0] == FIRST
    needless = {"times": "utc", "epoch": "2001-01-01", "date_order": "day-first", "user_from": "file"}
    assert set(read(path, **needless).report.needless_options) == set(needless)
    assert "--epoch had no effect" in run("import", path, "--name", "a", "--epoch", "2001-01-01").stdout


def test_a_named_date_is_used_beside_a_timestamp(tmp_path):
    path = diary(tmp_path, "time,Tag", "2030-01-{day} {hour}:00", "2024-03-{day}")
    assert visits(read(path, columns={"date": "Tag"}))[0] == FIRST


@pytest.mark.parametrize(
    ("header", "cells", "unit"),
    [("time", "1921", "minutes"), ("time", "32.0167", "hours"), ("day,time", "1,481", "minutes")],
)
def test_numbers_that_count_from_a_date(header, cells, unit, tmp_path):
    path = write(tmp_path, "a.csv", f"user,place,{header}\nann,home,{cells}")
    assert {"time_unit": unit} in answers(asked(path, epoch="2020-01-06"))
    assert visits(read(path, epoch="2020-01-06", time_unit=unit))[0][1].startswith("2020-01-07T08:01")


def test_repeats_are_counted_and_can_be_dropped(tmp_path):
    path = write(tmp_path, "a.csv", SMALL + SMALL.split("\n", 1)[1])
    assert "2 rows repeat another's user, time and place" in notes(read(path))
    assert (len(read(path).dataset), list(aside(read(path, drop_repeats=True)))) == (4, [4, 5])


@pytest.mark.parametrize("as_folder", [False, True])
@pytest.mark.parametrize(
    ("header", "row"),
    [("uid,d,t,x,y", "{user},1,{at},{at},5"), ("user,time,lat,lon", "{user},1709643600,{at}0.5,9")],
)
def test_files_that_are_different_datasets_are_asked_about(header, row, as_folder, tmp_path):
    paths = [
        write(
            tmp_path,
            f"city_{at}.csv",
            "\n".join([header, *(row.format(user=at + it, at=at) for it in (0, 10))]),
        )
        for at in (4, 5)
    ]
    given = tmp_path if as_folder else paths
    assert [len(read(given, **it).dataset) for it in answers(asked(given))] == [2, 2, 4]


@pytest.mark.parametrize("as_lines", [True, False])
def test_json_records_with_a_file_of_places(as_lines, tmp_path):
    def saved(name, records):
        return write(
            tmp_path, name, "\n".join(map(json.dumps, records)) if as_lines else json.dumps(records, indent=1)
        )

    records = [{"user_id": "007", "shop": 7, "date": f"2024-03-0{day}T08:00:00+01:00"} for day in (1, 2)]
    shops = saved("shops.json", [{"shop": 7, "latitude": 52.5, "longitude": 13.4, "categories": "Café"}])
    imported = read(saved("visits.json", [*records, 5]), places=shops, columns={"place": "shop"})
    assert visits(imported)[0] == ("007", "2024-03-01T08:00:00+01:00", "7")
    assert (imported.dataset.places["category"].tolist(), list(aside(imported))) == (["Café"], [3])


def test_a_file_of_places_among_the_visits_is_pointed_to_its_option(tmp_path):
    stops = write(tmp_path, "stops.csv", "user,time,place\nann,2024-03-01T08:00Z,gym")
    venues = write(tmp_path, "venues.csv", "place,latitude,longitude\ngym,52.5,13.4")
    untimed = write(tmp_path, "untimed.csv", "user,place,latitude,longitude\nann,gym,52.5,13.4")
    assert {"places": None} in answers(asked([stops, venues]))
    assert {"places": None} not in answers(asked(untimed))


def test_a_split_comes_from_the_files_names_or_from_a_column(tmp_path):
    parts = {11: "train", 12: "train", 13: "val", 14: "test", 15: "test"}
    rows = [(user, f"2024-03-{day} {hour}:00", spot[0], day, parts[day]) for user, day, hour, *spot in DIARY]
    tagged = write(tmp_path, "tagged.csv", lines("user,time,place,trajectory_id,SplitTag", rows))
    for part in set(parts.values()):
        own = [row[:-1] for row in rows if row[-1] == part]
        write(tmp_path, f"test/city_{part}.csv", lines("user,time,place,trajectory_id", own))
    for given in (tagged, tmp_path / "test"):
        timeline = Timeline(read(given).dataset)
        assert [len(select(timeline, it).rows) for it in (None, "llm4poi")] == [12, 4]
        assert read(given, columns={"split": "none"}).dataset.split is None
