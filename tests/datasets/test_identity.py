"""Never the wrong person or place."""

import pandas as pd
import pytest

from tests.support.imports import answers, aside, asked, lines, notes, read, visits, write

HOMES = [(45.4, 9.1), (45.5, 9.3), (45.6, 9.2)]


def at(hour, minute=0):
    return f"2022-03-01T{hour:02}:{minute:02}:00Z"


def table(tmp_path, header, rows, name="a.csv"):
    return write(tmp_path, name, lines(header, rows))


@pytest.mark.slow
@pytest.mark.parametrize("header", ["tracker", "track_id", "source"])
@pytest.mark.parametrize("apart", [0, 3])
def test_people_under_any_header_are_not_merged(header, apart, tmp_path):
    rows = [(user, at(hour, user * apart), *home) for user, home in enumerate(HOMES) for hour in (8, 9, 10)]
    path = table(tmp_path, f"{header},time,lat,lon", rows)
    several, *_, one = answers(asked(path))
    assert [len(read(path, grid=500, **it).dataset.user_ids) for it in (several, one)] == [3, 1]


def test_a_user_column_that_merges_people_is_asked_about(tmp_path):
    rows = [
        ("x", user, at(8, 3 * turn + user), *home) for user, home in enumerate(HOMES) for turn in range(4)
    ]
    question = asked(table(tmp_path, "subject,unit,time,lat,lon", rows), grid=500)
    assert "line 2 and a.csv, line 6" in question.doubt
    assert answers(question) == [{"columns": {"user": "unit"}}, {"columns": {"user": "subject"}}]


@pytest.mark.parametrize(
    "rows",
    [
        [(at(8, minute), 45 + minute * 0.13, 9) for minute in range(40)],  # a flight
        [(at(8, minute), *HOMES[minute == 20]) for minute in range(40)],  # one bad fix
        [(f"2022-03-0{day}", *home) for day in range(1, 5) for home in HOMES],  # dates with no hour
    ],
)
def test_one_person_who_only_seems_to_jump(rows, tmp_path):
    assert read(table(tmp_path, "time,lat,lon", rows)).report.rows_kept == len(rows)


@pytest.mark.parametrize(("days", "users"), [((1, 1, 1), ["007", "7", "Jörg"]), ((1, 2, 3), ["me"])])
def test_sheets_that_overlap_in_time_are_people(days, users, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, day in zip(("007", "7", "Jörg"), days, strict=True):
            rows = {"time": [f"2022-03-0{day} 08:00", f"2022-03-0{day} 18:00"], "lat": 45.4, "lon": 9.1}
            pd.DataFrame(rows).to_excel(book, sheet_name=name, index=False)
    assert read(tmp_path / "a.xlsx").dataset.user_ids.tolist() == users


def test_every_user_who_ends_with_no_visit_is_counted(tmp_path):
    rows = [("still", at(8, minute), *HOMES[0]) for minute in (0, 6, 12)]
    rows += [("sparse", at(hour), *HOMES[1]) for hour in (8, 10)] + [("untimed", "never", *HOMES[1])]
    report = read(table(tmp_path, "user,time,lat,lon", rows), stays=True).report
    assert "2 of 3 users have no visit: the time cannot be read (untimed); no stay of 10" in report.sentence()


def test_a_stay_on_the_date_line(tmp_path):
    rows = [(at(8, minute), -16.8, 179.9998 * (-1) ** minute) for minute in range(15)]
    assert len(read(table(tmp_path, "time,lat,lon", rows), stays=True).dataset) == 1


def test_places_numbered_within_each_user(tmp_path):
    rows = [
        (user, at(hour), hour % 2, lat + hour % 2 / 50, lon)
        for user, (lat, lon) in zip("ab", HOMES, strict=False)
        for hour in range(8, 12)
    ]
    path = table(tmp_path, "user,time,cluster,lat,lon", rows)
    found = [read(path, **it).dataset.place_ids.tolist() for it in answers(asked(path))]
    assert found[:2] == [["a/0", "b/0", "a/1", "b/1"], ["0", "0 (2)", "1", "1 (2)"]]
    assert [len(places) for places in found[2:]] == [4, 2]


@pytest.mark.parametrize("label", ["-1", "-1.0", "NULL", "noise"])
def test_a_label_for_no_place_is_no_place(label, tmp_path):
    rows = [("a", at(8 + row), place, 45 + row / 50, 9) for row, place in enumerate([0, label, label, 1])]
    imported = read(table(tmp_path, "user,time,cluster,lat,lon", rows))
    assert (imported.dataset.place_ids.tolist(), list(aside(imported))) == (["0", "1"], [3, 4])


@pytest.mark.parametrize(
    ("written", "ids"), [(["5", "5.0", "007", "7"], ["5", "007", "7"]), (["1.0", "1.1", "1"],) * 2]
)
def test_ids_that_pandas_made_floats(written, ids, tmp_path):
    rows = [("a", at(8 + row), place, *HOMES[0]) for row, place in enumerate(written)]
    assert read(table(tmp_path, "user,time,place,lat,lon", rows)).dataset.place_ids.tolist() == ids


@pytest.mark.parametrize("wrong", [(9.1, 45.4), (45.9, 9.1)])
def test_one_wrong_first_row_does_not_move_a_place(wrong, tmp_path):
    rows = [("a", at(8 + row), "café", *(HOMES[0] if row else wrong)) for row in range(5)]
    imported = read(table(tmp_path, "user,time,place,lat,lon", rows))
    assert (imported.dataset.places["y"].tolist(), list(aside(imported))) == ([45.4], [2])


def test_an_empty_place_column_leaves_fixes(tmp_path):
    rows = [(at(8, row * 20), at(9), "", *home) for row, home in enumerate(HOMES)]
    imported = read(table(tmp_path, "Start Time,End Time,PlaceId,lat,lon", rows))
    assert (len(visits(imported)), imported.dataset.info.kind) == (3, "cells")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("lat,N/S,lon,E/W", "34.6,S,58.4,W", {}),
        ("lat,lon,lat_ref,lon_ref", "34.6,58.4,south,west", {}),
        ("lat,lon", "−34.6,‐58.4", {}),
        ("latitudeE7,longitudeE7", "-346000000,-584000000", {}),
        ("coordinates", '"[-58.4, -34.6]"', {}),
        ("coordinates", '"-34.6, -58.4"', {}),
        ("geom", "POINT(-34.6 -58.4)", {"point_order": "lat-lon"}),
    ],
)
def test_spellings_of_a_position(header, cells, options, tmp_path):
    path = table(tmp_path, f"user,time,place,{header}", [("a", at(8), "p", cells)])
    assert read(path, **options).dataset.places[["y", "x"]].values.tolist() == [[-34.6, -58.4]]
    if options:
        assert answers(asked(path, tz="America/Argentina/Buenos_Aires"))[0] == options


def hourly(*users):
    return [(user, f"2024-03-05 {8 + at:02}:00", "home", 40.71, -74.0) for at, user in enumerate(users)]


def table_of(folder, rows, name="a.csv"):
    return write(folder, name, lines("user,time,place,lat,lon", rows))


@pytest.mark.parametrize(
    ("written", "users", "said"),
    [
        (["Ann Lee", "Ann\xa0Lee", "Ann  Lee"], ["Ann Lee"], "counts once"),
        (["Zoe\u0308", "Zoë"], ["Zoe\u0308"], "counts once"),
        (["Ann", "ann"], ["Ann", "ann"], "'Ann' is not 'ann'"),
        (["007", "7"], ["007", "7"], "'007' is not '7'"),
        (["1", "NA"], ["1", "NA"], "'NA' was read as one user"),
    ],
)
def test_ids_that_look_the_same_are_one_and_those_that_look_alike_are_noted(written, users, said, tmp_path):
    imported = read(table_of(tmp_path, hourly(*written)))
    assert imported.dataset.user_ids.tolist() == users and said in notes(imported)


def test_ids_and_times_that_a_spreadsheet_rounded_are_set_aside(tmp_path):
    rows = [*hourly("ann", "3.59E+14", "1e+05"), ("ann", "1.70965E+12", "home", 40.71, -74.0)]
    rounded = "a spreadsheet rounded its id or time to six digits"
    assert aside(read(table_of(tmp_path, rows))) == {3: rounded, 5: rounded}


def test_exports_that_overlap_count_each_visit_once_and_a_files_own_repeats_stay(tmp_path):
    rows = hourly(*["ann"] * 4)
    imported = read([table_of(tmp_path, [rows[0], *rows[:3]]), table_of(tmp_path, rows[2:], "b.csv")])
    assert [time[11:13] for _, time, _ in visits(imported)] == ["08", "08", "09", "10", "11"]
    assert aside(imported) == {2: "an earlier file has the same row"}


@pytest.mark.parametrize(
    ("title", "cell", "options"),
    [
        ("location", '"40.71, -74.0"', {"columns": {"point": "location"}}),
        ("place,coordinates", "home,40 42 36 N 74 0 0 W", {"columns": {"point": "none"}}),
    ],
)
def test_a_point_that_was_not_read_is_asked_about(title, cell, options, tmp_path):
    path = write(tmp_path, "a.csv", f"user,time,{title}\nann,2024-03-05 08:00,{cell}")
    assert options in answers(asked(path))
    assert len(read(path, **options).dataset) == 1


def test_a_fix_at_minus_one_is_no_fix(tmp_path):
    path = write(tmp_path, "a.csv", "time,lat,lon\n2024-03-05 08:00,40.71,-74\n2024-03-05 09:00,-1,-1")
    assert aside(read(path)) == {3: "no usable coordinates"}
