"""Simulated people, written in a random layout, zone and spelling, give their true visits or a question.

A question counts only if one of its own answers then leads to the true visits.
"""

import random

import pandas as pd
import pytest

from mobility.datasets.questions import ANY_HEADER, Question, answered
from tests.support.imports import read, write

CITIES = {
    "Asia/Tokyo": (35.68, 139.7),
    "America/New_York": (40.75, -73.95),
    "America/Los_Angeles": (34.05, -118.3),
    "Australia/Sydney": (-33.85, 151.1),
    "America/Sao_Paulo": (-23.55, -46.65),
    "Asia/Kolkata": (28.6, 77.2),
    "Europe/Berlin": (52.5, 13.4),
    "Asia/Manila": (14.6, 121.0),
}
HEADERS = {
    "user": ["user", "User ID", "uid", "tracker", "Wer", "track_id"],
    "place": ["place", "venue_id", "PoiId", "cluster", "Ort"],
    "time": ["time", "Timestamp", "datetime", "Wann"],
    "date": ["date", "Datum"],
    "lat": ["lat", "Latitude", "Y", "Breite"],
    "lon": ["lon", "Longitude", "X", "Länge"],
    "point": ["geom", "Punkt"],
}
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%Y/%m/%d"]
CLOCKS = ["%H:%M", "%H:%M:%S", "%I:%M %p"]


def people(rng, zone):
    """Three people, each with a home, an office and a haunt of their own, far from the others'."""
    start = pd.Timestamp(rng.choice(["2024-03-04", "2023-10-25", "2022-07-01"]))
    rows = []
    for user in range(3):
        for day in range(rng.randint(9, 12)):
            for kind, hour in enumerate((8, 12, 19)):
                time = start + pd.Timedelta(days=day, hours=hour, minutes=rng.randrange(3) + 30 * (day % 2))
                lat, lon = CITIES[zone][0] + user * 0.08, CITIES[zone][1] + kind * 0.02
                rows.append(
                    (f"0{user}", time.tz_localize(zone), 3 * user + kind, round(lat, 4), round(lon, 4))
                )
    return pd.DataFrame(rows, columns=["user", "time", "place", "lat", "lon"])


def spell_times(rng, time):
    date, clock = rng.choice(DATES), rng.choice(CLOCKS)
    # Within three hours of UTC, no rhythm can tell the readings apart. The report then says which was taken.
    unmarked = ["UTC"] * (abs(time[0].utcoffset()) > pd.Timedelta(hours=3)) + [time.dt.tz]
    shown = time.dt.tz_convert(rng.choice(unmarked))
    numbers = (time.dt.hour + time.dt.minute / 100).round(2).astype(str)
    return rng.choice(
        [
            {"time": time.map(pd.Timestamp.isoformat)},
            {"time": time.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%SZ")},
            {"time": time.map(lambda at: int(at.timestamp())) * rng.choice([1, 1000])},
            {"time": time.dt.strftime(f"{date} {clock} {'%Z' if time[0].tzname().isalpha() else '%z'}")},
            {"time": shown.dt.strftime(f"{date} {clock}")},
            {"date": shown.dt.strftime(date), "time": shown.dt.strftime(clock)},
            {"date": time.dt.strftime(date), "time": numbers},
        ]
    )


def spell_positions(rng, lat, lon):
    letters = {"N/S": (lat < 0).map({True: "S", False: "N"}), "E/W": (lon < 0).map({True: "W", False: "E"})}
    return rng.choice(
        [
            {"lat": lat, "lon": lon},
            {"lon": lon.astype(str).str.replace("-", "−"), "lat": lat.astype(str).str.replace(".", ",")},
            {"lat": lat.abs(), "N/S": letters["N/S"], "lon": lon.abs(), "E/W": letters["E/W"]},
            {"point": "POINT (" + lon.astype(str) + " " + lat.astype(str) + ")"},
        ]
    )


def written(rng, truth, folder):
    """The file, and the header that each field truly has."""
    place = truth["place"] % rng.choice([3, 9])  # numbered within each user, or across them
    groups = [
        {"user": truth["user"]},
        {"place": place.map(lambda number: rng.choice([f"{number}", f"{number}.0"]))},
        spell_times(rng, truth["time"]),
        spell_positions(rng, truth["lat"], truth["lon"]),
    ]
    rng.shuffle(groups)
    frame = pd.DataFrame({field: cells for group in groups for field, cells in group.items()})
    frame = frame.sample(frac=1, random_state=0) if rng.random() < 0.5 else frame
    headed = rng.random() < 0.85
    titles = [rng.choice(HEADERS.get(it, [it])) if headed else str(at) for at, it in enumerate(frame, 1)]
    text = frame.to_csv(index=False, header=headed and titles, sep=rng.choice(",;\t|"), lineterminator="\n")
    text = rng.choice(["", "Visits by user, date and place\n\n"]) * headed + text
    content = text.replace("\n", rng.choice(["\n", "\r\n"])).encode(
        rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    )
    named = {field: title for field, title in zip(frame, titles, strict=True) if field in HEADERS}
    return write(folder, "a.csv", content), named


def is_true(dataset, truth):
    places = dataset.places.iloc[dataset.place]
    found = zip(dataset.user_ids[dataset.user], dataset.time, places["y"], places["x"], strict=True)
    times = truth["time"].map(pd.Timestamp.timestamp)
    return sorted(found) == sorted(zip(truth["user"], times, truth["lat"], truth["lon"], strict=True))


def leads_to_truth(path, options, named, truth, depth=0):
    try:
        dataset = read(path, **options).dataset
    except Question as question:
        for answer in question.answers if depth < 6 else ():
            columns = answer.options.get("columns", {})
            if ANY_HEADER in columns.values():
                answer = answer._replace(options={"columns": named})
            elif any(named.get(field) != title for field, title in columns.items()):
                continue
            if leads_to_truth(path, answered(options, answer), named, truth, depth + 1):
                return True
        return False
    return is_true(dataset, truth) and dataset.info.timezone == str(truth["time"].dt.tz)


@pytest.mark.slow
@pytest.mark.parametrize("batch", range(4))
def test_the_true_visits_or_a_question_that_leads_to_them(batch, tmp_path):
    for seed in range(batch * 25, batch * 25 + 25):
        rng = random.Random(seed)
        truth = people(rng, rng.choice(list(CITIES)))
        path, named = written(rng, truth, tmp_path)
        assert leads_to_truth(path, {}, named, truth), f"seed {seed}"
