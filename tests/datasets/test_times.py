"""Never the wrong hour: how times are read, what is asked, and stray dates."""

import numpy as np
import pandas as pd
import pytest

from mobility.datasets.filters import stray_days
from mobility.evaluation.protocols import select
from mobility.history import Timeline
from tests.support.imports import answers, aside, asked, lines, notes, read, visits, write

ROUTINE = {8: ("desk", 35.68, 139.76), 12: ("café", 35.66, 139.7), 19: ("home", 35.62, 139.72)}


def commuters(written, users=3, days=10):
    """`written` spells an instant, given in Tokyo's time."""
    return [
        (f"u{user}", written(day + pd.Timedelta(hours=hour)), *place)
        for user in range(users)
        for day in pd.date_range("2024-04-01", periods=days, tz="Asia/Tokyo")
        for hour, place in ROUTINE.items()
    ]


def table(tmp_path, rows, time="time"):
    return write(tmp_path, "a.csv", lines(f"user,{time},place,lat,lon", rows))


def local(at):
    return at.tz_localize(None)


def utc(at):
    return at.tz_convert(None)


@pytest.mark.parametrize(
    ("header", "written", "right"),
    [
        ("time", utc, "utc"),
        ("utc_time", local, "local"),
        ("time", lambda at: int(local(at).timestamp()), "local"),
    ],
)
def test_a_rhythm_that_fits_the_other_reading_is_asked_about(header, written, right, tmp_path):
    path = table(tmp_path, commuters(written), header)
    assert answers(asked(path))[0] == {"times": right}
    assert visits(read(path, times=right))[0][1] == "2024-04-01T08:00:00+09:00"


@pytest.mark.parametrize(
    ("header", "written", "said"),
    [("time", local, "local to Asia/Tokyo"), ("UTCTime", utc, "UTC"), ("UTCTimeOffset", local, "local to")],
)
def test_the_report_says_how_times_were_read(header, written, said, tmp_path):
    imported = read(table(tmp_path, commuters(written), header))
    assert f"were read as {said}" in notes(imported)
    assert visits(imported)[0][1] == "2024-04-01T08:00:00+09:00"


@pytest.mark.parametrize("seed", range(10))
def test_people_who_move_round_the_clock_raise_no_question(seed, tmp_path):
    rng = np.random.default_rng(seed)
    rows = commuters(lambda at: local(at).normalize() + pd.Timedelta(hours=int(rng.integers(24))))
    assert len(read(table(tmp_path, rows)).dataset) == 90


@pytest.mark.parametrize("date", ["2004-08-16", "2043-11-16"])
def test_a_stray_date_is_set_aside_and_one_that_is_kept_moves_no_split(date, tmp_path):
    clean = Timeline(read(table(tmp_path, commuters(local))).dataset)
    path = table(tmp_path, [("u0", f"{date} 08:00", *ROUTINE[8]), *commuters(local)])
    assert read(path).dataset.fingerprint == clean.dataset.fingerprint
    assert list(aside(read(path))) == [2]
    kept, usual = select(Timeline(read(path, keep_strays=True).dataset), "chronological"), select(clean)
    assert kept.training_end == usual.training_end
    assert len(kept.rows) == len(usual.rows) + (date > "2024") == 18 + (date > "2024")


@pytest.mark.parametrize(
    "days",
    [
        [*range(300)] * 9 + [*range(1800, 1840)],  # a second, smaller wave of a study
        [0, *range(400, 3000, 20)],  # sparse over years
        [0, 800],
    ],
)
def test_real_gaps_hold_no_strays(days):
    assert not stray_days(np.array(days)).any()


@pytest.mark.parametrize(
    ("clocks", "options", "shown"),
    [
        (["22:10:7", "9:5"], {}, ["09:05:00", "22:10:07"]),
        (["9.30", "22.05"], {}, ["09:30:00", "22:05:00"]),
        (["9.3", "22.05"], {"clock": "hours.minutes"}, ["09:30:00", "22:05:00"]),
        (["9.3", "22"], {"clock": "decimal"}, ["09:18:00", "22:00:00"]),
        (["9.5", "22.75"], {}, ["09:30:00", "22:45:00"]),
        (["0.375", "0.5"], {}, ["09:00:00", "12:00:00"]),
    ],
)
def test_a_time_of_day_in_a_column_of_its_own(clocks, options, shown, tmp_path):
    path = table(tmp_path, [("a", "2024/4/1", clock, *ROUTINE[8]) for clock in clocks], "date,time")
    assert [time[11:19] for _, time, _ in visits(read(path, **options))] == shown
    if options:
        assert answers(asked(path)) == [{"clock": "hours.minutes"}, {"clock": "decimal"}]


@pytest.mark.parametrize("options", [{}, {"columns": {"time": "Date"}}])
def test_dates_beside_unnamed_clocks_are_not_put_at_midnight(options, tmp_path):
    path = table(tmp_path, [("a", "01.04.2024", "08:15", "08:45", *ROUTINE[8])], "Date,Came,Left")
    came, left, midnight = answers(asked(path, **options))
    assert [visits(read(path, **it))[0][1][11:16] for it in (came, left, midnight)] == [
        "08:15",
        "08:45",
        "00:00",
    ]


def test_the_zone_is_that_of_most_rows_in_any_order(tmp_path):
    places = [ROUTINE[8], *[("bar", 40.7, -74)] * 9]
    rows = [(user, 1_709_643_600 + turn, *place) for turn in range(499) for user, place in enumerate(places)]
    assert read(table(tmp_path, rows)).dataset.info.timezone == "America/New_York"


def test_a_repeated_hour_keeps_the_zone_of_its_own_row(tmp_path):
    path = table(tmp_path, [("a", "2024-10-27 02:30", "Europe/Berlin", "bar", 40.7, -74)], "time,timezone")
    assert visits(read(path))[0][1] == "2024-10-26T20:30:00-04:00"


@pytest.mark.parametrize(
    ("name", "position", "offset"),
    [("PST", (14.6, 121), "+08:00"), ("PST", (34, -118.2), "-08:00"), ("EST", (-27.5, 153), "+10:00")],
)
def test_an_abbreviation_is_the_local_one_first(name, position, offset, tmp_path):
    path = table(tmp_path, [("a", f"2024-01-05 08:00 {name}", "bar", *position)])
    assert visits(read(path))[0][1] == f"2024-01-05T08:00:00{offset}"


def test_gpx_with_leading_space_the_year_zero_and_no_time(tmp_path):
    stamps = ["<time>2022-03-01T08:00:00Z</time>", "<time>0000-03-01T09:00:00Z</time>", ""]
    points = "\n".join(f'<trkpt lat="45.4" lon="9.1">{stamp}</trkpt>' for stamp in stamps)
    imported = read(write(tmp_path, "a.gpx", f'\n   <?xml version="1.0"?><gpx>\n{points}</gpx>'))
    assert (len(imported.dataset), list(aside(imported))) == (1, [4, 5])


def on_dates(tmp_path, dates):
    return write(
        tmp_path, "a.csv", lines("user,time,place", (("ann", f"{it} 09:00", "home") for it in dates))
    )


@pytest.mark.slow
@pytest.mark.parametrize("mark", "-/.")
def test_a_short_year_that_comes_first_is_asked_about(mark, tmp_path):
    path = on_dates(tmp_path, [mark.join(["24", "03", day]) for day in ("01", "02", "15")])
    assert answers(asked(path)) == [{"date_order": "year-first"}, {"date_order": "day-first"}]
    assert visits(read(path, date_order="year-first"))[-1][1].startswith("2024-03-15")
    path = on_dates(tmp_path, [mark.join([day, "03", "24"]) for day in ("01", "02", "15")])
    assert visits(read(path))[-1][1].startswith("2024-03-15")


def test_dates_that_a_spreadsheet_half_converted_are_asked_about(tmp_path):
    assert (
        "mixes up day and month"
        in asked(on_dates(tmp_path, ["2024-11-03", "2024-12-03", "13/03/2024"])).doubt
    )
    path = on_dates(tmp_path, ["2024-03-11", "2024-03-12", "13/03/2024"])
    assert [time[:10] for _, time, _ in visits(read(path, **answers(asked(path))[0]))][1:] == [
        "2024-03-12",
        "2024-03-13",
    ]


def test_minutes_since_midnight_are_not_taken_for_a_clock(tmp_path):
    rows = (("ann", "2024-03-05", minutes, "home") for minutes in range(480, 1200, 15))
    path = write(tmp_path, "a.csv", lines("user,date,time,place", rows))
    assert visits(read(path, **answers(asked(path))[0]))[1][1] == "2024-03-05T08:15:00+00:00"


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "Asia/Kolkata", "Australia/Sydney"])
def test_offsets_alone_give_the_best_known_zone_of_their_clock(zone, tmp_path):
    rows = (("ann", pd.Timestamp(f"2024-0{month}-05 09:00", tz=zone).isoformat(), "home") for month in (1, 7))
    assert read(write(tmp_path, "a.csv", lines("user,time,place", rows))).dataset.info.timezone == zone
