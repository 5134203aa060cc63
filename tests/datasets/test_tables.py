"""Own tables: what is set aside, what is ambiguous, and what is refused."""

import gzip

import openpyxl
import pytest

from mobility.api import evaluate
from mobility.datasets.importing import import_dataset
from mobility.datasets.parsing import files
from mobility.datasets.readers import base
from mobility.datasets.report import set_aside_file, stored_report
from tests.support.imports import SMALL, aside, notes, read, refused, visits, write

UNTIDY = """My diary
user,time,place,lat,lon,name
ann,2024-03-05 08:00,home,40.71,-74.0,"Flat 2
Elm Street"

=ann,soon,home,40.71,-74.0,
=1+1,2024-03-05 10:00,bar,,,
ann,2024-03-05 11:00,home
,2024-03-05 12:00,home,40.71,-74.0,
ann,2024-03-05 13:00,,40.71,-74.0,
ann,2024-03-05 14:00,gym,0,0,
ann,1970-01-01 00:00,home,40.71,-74.0,
ann,2024-03-05 15:00,inn,40.7,-74.0,Bed, Breakfast
ann,2024-02-30 15:00,home,40.71,-74.0,
"""


def with_times(tmp_path, *times, users="a"):
    lines = (f"{users[row % len(users)]},{time},home,40.71,-74.0\n" for row, time in enumerate(times))
    return write(tmp_path, "a.csv", "user,time,place,lat,lon\n" + "".join(lines))


def times(imported):
    return [time for _, time, _ in visits(imported)]


def test_every_row_is_kept_or_set_aside_with_its_line_and_reason(tmp_path):
    imported = import_dataset(write(tmp_path, "diary.csv", UNTIDY), "diary")
    assert times(imported) == [f"2024-03-05T{hour:02}:00:00-05:00" for hour in (8, 10, 11, 14)]
    assert aside(imported) == {
        6: "the time cannot be read",
        9: "no user",
        10: "no place",
        12: "the time is outside the years 1971 to 2100",
        13: "more cells than the header has",
        14: "the time cannot be read",
    }
    assert stored_report("diary").sentence().startswith("Read 10 rows as a table; kept 4 and set aside 6.")
    listing = set_aside_file("diary").read_text(encoding="utf-8-sig")
    assert "diary.csv,6,the time cannot be read,\"'=ann," in listing


def test_a_place_keeps_its_first_category_and_position_in_time(tmp_path):
    text = "user,time,place,category,lat,lon\na,2024-03-06 08:00,p,Bar,40.8,-74\n"
    text += "a,2024-03-05 08:00,p,Café,40.7,-74"
    imported = read(write(tmp_path, "a.csv", text))
    assert imported.dataset.places[["category", "y"]].values.tolist() == [["Café", 40.7]]


def test_day_or_month_first_is_asked_and_not_guessed(tmp_path):
    path = with_times(tmp_path, "03/03/2024 08:00", "03/04/2024 08:00")
    assert all(part in refused(path) for part in ("'03/04/2024 08:00'", "line 3", "date_order="))
    assert times(read(path, date_order="day-first"))[1].startswith("2024-04-03")
    assert times(read(path, date_order="month-first"))[1].startswith("2024-03-04")


@pytest.mark.parametrize(
    "dates", [("13/04/2024 08:00", "04/13/2024 08:00"), ("24-03-15 08:00", "24-03-16 08:00")]
)
def test_dates_that_prove_no_single_order_are_refused(dates, tmp_path):
    assert "date_order=" in refused(with_times(tmp_path, *dates))


def test_the_repeated_hour_is_settled_user_by_user(tmp_path):
    night = [f"2024-11-03 {clock}" for clock in ("00:30", "01:30", "01:30", "02:30", "00:10", "01:50")]
    imported = read(with_times(tmp_path, *night, users="aaaabb"))
    assert [time[11:] for user, time, _ in visits(imported) if user == "a"][1:3] == [
        "01:30:00-04:00",
        "01:30:00-05:00",
    ]
    assert ("b", "2024-11-03T01:50:00-04:00", "home") in visits(imported)
    assert "first pass: 1" in notes(imported)


def test_a_time_that_the_spring_change_skips_moves_forward(tmp_path):
    assert times(read(with_times(tmp_path, "2024-03-10 02:30"))) == ["2024-03-10T03:30:00-04:00"]


def test_a_given_zone_is_used_for_times_without_an_offset_only(tmp_path):
    path = with_times(tmp_path, "2024-03-05 08:00", "2024-03-05T08:00Z")
    assert times(read(path, tz="Asia/Kolkata")) == ["2024-03-05T08:00:00+05:30", "2024-03-05T13:30:00+05:30"]


@pytest.mark.parametrize(
    ("lat", "lon", "zone"),
    [(35.68, 139.76, "Asia/Tokyo"), (40.71, -74.0, "America/New_York"), (52.5, 13.4, "Europe/Berlin")],
)
def test_swapped_coordinates_are_named_with_the_option_that_mends_them(lat, lon, zone, tmp_path):
    path = write(tmp_path, "a.csv", f"user,time,place,lat,lon\na,2024-03-05 08:00,p,{lon},{lat}")
    assert "columns={'lat': 'lon', 'lon': 'lat'}" in refused(path)
    assert read(path, columns={"lat": "lon", "lon": "lat"}).dataset.info.timezone == zone


def test_points_that_really_are_at_sea_can_be_confirmed(tmp_path):
    path = write(tmp_path, "a.csv", "user,time,place,lat,lon\na,2024-03-05 08:00,ship,13.4,52.5")
    assert read(path, columns={"lat": "lat", "lon": "lon"}).dataset.places["y"].tolist() == [13.4]


def test_an_unknown_column_that_may_be_the_user_is_asked_about(tmp_path):
    path = with_times(tmp_path, *(f"2024-03-05 0{hour}:00" for hour in range(4)), users="ab")
    path.write_bytes(path.read_bytes().replace(b"user", b"Wer"))
    assert "columns={'user': 'Wer'}" in refused(path)
    assert read(path, columns={"user": "Wer"}).dataset.user_ids.tolist() == ["a", "b"]
    assert read(path, columns={"user": "none"}).dataset.user_ids.tolist() == ["me"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", SMALL.replace("time", "Wann"), {}, "columns={'time': 'HEADER'}"),
        ("a.csv", SMALL.replace("lat,lon", "a,b"), {}, "columns={'lat': 'HEADER'"),
        ("a.csv", SMALL.split("\n", 1)[1], {}, "has no header"),
        ("a.csv", SMALL.split("\n", 1)[0], {}, "no rows of data"),
        ("a.csv", SMALL.replace("lon", "lat"), {}, "could be the latitude: '4', '5'"),
        ("a.csv", SMALL.replace("2024-03-05", "never"), {}, "the time cannot be read, as in a.csv, line 2"),
        ("a.csv", SMALL.replace("40.7", "4500000."), {}, "are not degrees"),
        ("a.csv", SMALL.replace("-7", "7°3'"), {}, "Write decimal degrees"),
        ("a.csv", SMALL.replace("home", '"home'), {}, "line 2 opens a quotation mark"),
        ("a.csv", SMALL.replace("home", "渋谷、駅").encode("shift_jis"), {}, "encoding="),
        (
            "a.csv",
            (SMALL + "ann,2024-03-06 08:00,Кафе Москва,40,-74\n" * 20).encode("cp1251"),
            {},
            "encoding=",
        ),
        ("a.csv", "", {}, "is empty"),
        ("a.csv.gz", gzip.compress(SMALL.encode())[:-20], {}, "Check that it is complete"),
        ("a.zip", SMALL, {}, "Could not read"),
        ("a.xlsx", SMALL, {}, "not a readable workbook"),
        ("a.parquet", SMALL, {}, "not a readable Parquet"),
        ("a.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d\x8f", {}, "Found nothing to import"),
        ("a.csv", SMALL, {"columns": {"time": "Wann"}}, "no column 'Wann'"),
        ("a.csv", SMALL, {"columns": {"colour": "user"}}, "no role 'colour'"),
        ("a.csv", SMALL, {"tz": "Mars/Olympus"}, "not a time zone"),
        ("a.csv", SMALL, {"encoding": "utf-16"}, "is not text in utf-16"),
        ("a.csv", SMALL, {"grid": 0}, "grid= should be greater"),
        ("a.csv", SMALL, {"slot": 7}, "divide a day"),
        ("a.csv", SMALL, {"slot": 60, "stays": True}, "exclude each other"),
        ("a.csv", SMALL, {"min_visits": 10}, "Lower min_visits="),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 30 else "",
)
def test_a_refusal_names_its_cause(name, content, options, message, tmp_path):
    assert message in refused(write(tmp_path, name, content), **options)


def test_another_encoding_can_be_named(tmp_path):
    path = write(tmp_path, "a.csv", SMALL.replace("home", "渋谷、駅").encode("shift_jis"))
    assert read(path, encoding="shift_jis").dataset.place_ids[0] == "渋谷、駅"


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2**20)
    path = write(tmp_path, "a.csv.gz", gzip.compress(SMALL.encode() + b"\n" * 2**25, 1))
    assert "the limit for one file" in refused(path)


def test_a_workbook_with_a_stray_cell_far_away_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "time", "stray"
    book.save(tmp_path / "a.xlsx")
    assert "reaches to XFD1048576" in refused(tmp_path / "a.xlsx")


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(base, "MAX_ROWS", 1)
    assert "the limit for a dataset" in refused(write(tmp_path, "a.csv", SMALL))


def test_the_filters_are_applied_in_one_pass_and_shown(tmp_path):
    stories = {"ann": "ppqq", "bob": "pr", "cy": "qqq"}
    lines = [
        f"{user},2024-03-05 0{hour}:00,{place},40.7,-74"
        for user, story in stories.items()
        for hour, place in enumerate(story)
    ]
    path = write(tmp_path, "a.csv", "\n".join(["user,time,place,lat,lon", *lines]))
    filtered = read(path, min_visits=3)
    assert sorted(aside(filtered)) == [6, 7]  # p stays, although without bob it has only two visits
    assert "3 visits or more" in notes(filtered)
    assert set(read(path, top_users=2).dataset.user_ids) == {"ann", "cy"}


def test_one_person_for_a_few_days_without_categories_gets_cases(tmp_path):
    day = {8: "home,40.71,-74.0", 10: "office,40.75,-73.98", 19: "home,40.71,-74.0"}
    lines = [f"2024-03-0{date} {hour}:00,{place}" for date in range(4, 8) for hour, place in day.items()]
    imported = import_dataset(write(tmp_path, "a.csv", "\n".join(["time,place,lat,lon", *lines])), "mine")
    assert "no categories" in notes(imported) and "one person" in notes(imported)
    assert evaluate("mine", "tool4poi").metrics["all"]["n"] == 3


@pytest.mark.parametrize(("encoding", "name"), [("cp1250", "Łódź"), ("cp1252", "Café")])
def test_the_report_says_when_windows_1252_was_assumed(encoding, name, tmp_path):
    text = SMALL.replace("home", name)
    legacy = write(tmp_path, "a.csv", text.encode(encoding))
    assert "a.csv was taken to be Windows-1252" in notes(read(legacy))
    assert "encoding=" in notes(read(legacy))
    assert "encoding=" not in notes(read(legacy, encoding=encoding))
    assert "encoding=" not in notes(read(write(tmp_path, "b.csv", text)))
    assert "encoding=" not in notes(read(write(tmp_path, "c.csv", SMALL)))


def walk(folder, header, values):
    rows = (f"2024-03-05 0{at}:00,{40.7 + at % 2 / 10},-74,{value}" for at, value in enumerate(values))
    return write(folder, "a.csv", "\n".join([f"time,lat,lon,{header}", *rows]))


def test_an_extra_column_is_asked_about_only_if_it_could_hold_places(tmp_path):
    signal = read(walk(tmp_path, "user,rssi", ["a,-60", "a,-60", "a,-70", "a,-70"]))
    assert len(signal.dataset) == 4
    assert "Not used: 'rssi'" in repr(signal)
    assert "columns={'place': 'Ort'}" in refused(walk(tmp_path, "user,Ort", ["a,Bar", "a,Zoo"] * 2))


@pytest.mark.parametrize(
    ("header", "values"), [("rating", "1212"), ("horizontal_accuracy", "5599"), ("Puls", ["6.5", "7.5"] * 2)]
)
def test_a_measurement_is_not_taken_for_a_user(header, values, tmp_path):
    assert read(walk(tmp_path, header, values)).dataset.user_ids.tolist() == ["me"]


@pytest.mark.parametrize(
    ("header", "cells", "shown"),
    [
        ("time,timezone", "2024-07-05 13:30,UTC", "08:30"),
        ("time,timezone", "2024-07-05 15:30,GMT+2", "08:30"),
        ("time,Time zone", "2024-07-05 09:30,America/New_York", "08:30"),
        ("time,tz", "2024-07-05 08:30,America/Chicago", "08:30"),
        ("time,tz", "2024-07-05T13:30Z,Asia/Tokyo", "08:30"),
        ("time,tz", "2024-07-05 08:30,Central Time", "08:30"),
        ("time", "2024-07-05 08:30 CST", "08:30"),
        ("date,hour", "2024-07-05,8", "08:00"),
        ("date,hour", "2024-07-05,08:30", "08:30"),
        ("date,hour,minute", "2024-07-05,8,5", "08:05"),
        ("date,hour", "2024-07-05 08:30,8", "08:30"),
        ("date,time", "2024-07-05,1 PM", "13:00"),
    ],
)
def test_a_time_takes_its_zone_and_hour_from_the_columns_beside_it(header, cells, shown, tmp_path):
    path = write(tmp_path, "a.csv", f"user,place,lat,lon,{header}\nann,home,41.9,-87.7,{cells}")
    assert visits(read(path)) == [("ann", f"2024-07-05T{shown}:00-05:00", "home")]


def test_a_note_says_where_cells_get_their_categories(tmp_path):
    path = walk(tmp_path, "user,category", ["a,Bar", "b,Zoo"])
    told = notes(read(path, slot=1440))
    assert "If you have points of interest, give places=" in told


def test_a_column_of_phone_models_is_not_taken_for_the_users(tmp_path):
    rows = [f"{n % 3},iPhone,2024-03-05 {8 + n:02}:00,home,40.71,-74.0" for n in range(12)]
    file = write(tmp_path, "visits.csv", "\n".join(["id,device,time,place,lat,lon", *rows]))
    assert "columns={'user'" in refused(file)
