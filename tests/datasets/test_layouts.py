"""More of the field's layouts, written small."""

import json
import shutil

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from tests.support.imports import answers, asked, lines, read, refused, visits, write

ROWS = [
    (user, f"2022-03-01T{8 + at:02}:00:00Z", 45.4 + at / 50, 9.1, at) for user in (7, 8) for at in range(3)
]
HEADER = "user,time,lat,lon,place"
FRAME = pd.DataFrame(ROWS, columns=HEADER.split(","))
POINTS = gpd.GeoDataFrame(
    FRAME[["user", "time", "place"]], geometry=gpd.points_from_xy(FRAME.lon, FRAME.lat, crs=4326)
)
EXPECTED = [(user, f"2022-03-01T{9 + at:02}:00:00+01:00", str(at)) for at in range(3) for user in "78"]


def is_clean(imported):
    assert imported.dataset.places["y"].round(5).tolist() == [45.4, 45.42, 45.44]
    return visits(imported) == EXPECTED


@pytest.mark.parametrize(
    "title",
    [
        "Check-ins by participant, date, time, place;;;;",
        "Study;;;;\nSubject;Wave 1;Date;15/04/2024;\n;;;;",
        "",
    ],
)
def test_a_title_is_not_taken_for_an_unfamiliar_header(title, tmp_path):
    text = lines("Wer,Wann,Breite,Länge,Ort", ROWS).replace(",", ";").replace(".", ",")
    path = write(tmp_path, "a.csv", f"{title}\n{text}")
    assert "'Wer', 'Wann'" in asked(path).doubt
    columns = dict(zip(HEADER.split(","), ("Wer", "Wann", "Breite", "Länge", "Ort"), strict=True))
    assert is_clean(read(path, columns=columns))
    assert is_clean(read(path, columns=columns, header_row=title.count("\n") + 2))


def test_files_with_no_header_go_by_position(tmp_path):
    for user in (7, 8):
        write(tmp_path, f"taxis/{user}.txt", lines("", [row for row in ROWS if row[0] == user]))
    assert "The first row is '7', '2022" in asked(tmp_path / "taxis").doubt
    columns = {field: at for at, field in enumerate(HEADER.split(","), 1)}
    assert is_clean(read(tmp_path / "taxis", columns=columns))
    assert is_clean(read(tmp_path / "taxis", columns=columns, header_row=0))


def test_snaps_layout_is_not_always_gowalla(tmp_path):
    imported = read(write(tmp_path, "checkins.txt", lines("", ROWS).replace(",", "\t")))
    assert is_clean(imported) and not imported.dataset.info.credit


def test_libcitys_atomic_files(tmp_path):
    dyna = [(at, "trajectory", time, user, place) for at, (user, time, _, _, place) in enumerate(ROWS)]
    geo = [(place, "Point", f'"[{lon},{lat}]"', "Bar") for _, _, lat, lon, place in ROWS[:3]]
    write(tmp_path, "a.dyna", lines("dyna_id,type,time,entity_id,location", dyna))
    write(tmp_path, "a.geo", lines("geo_id,type,coordinates,venue_category_name", geo))
    write(tmp_path, "a.usr", "usr_id\n7\n8")
    write(tmp_path, "config.json", "{}")
    for given in (tmp_path, list(tmp_path.iterdir()), tmp_path / "a.dyna"):
        assert is_clean(imported := read(given))
        assert set(imported.dataset.places["category"]) == {"Bar"}


def test_recboles_atomic_files(tmp_path):
    inter = [(user, place, 60, int(pd.Timestamp(time).timestamp())) for user, time, _, _, place in ROWS]
    item = [(place, "Bar", lat, lon) for _, _, lat, lon, place in ROWS[:3]]
    for name, header, rows in (
        ("a.inter", "user_id:token,venue_id:token,timezone_offset:float,timestamp:float", inter),
        ("a.item", "venue_id:token,venue_category_name:token_seq,latitude:float,longitude:float", item),
    ):
        write(tmp_path, name, lines(header, rows).replace(",", "\t"))
    assert is_clean(read(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("crs", [4326, 32632])
@pytest.mark.parametrize("name", ["a.geojson", "a.json", "a.gpkg", "a.parquet"])
def test_points_in_their_declared_system(name, crs, tmp_path):
    points = POINTS.to_crs(crs).assign(x=1, y=2)
    (points.to_parquet if name == "a.parquet" else points.to_file)(tmp_path / name)
    assert is_clean(read(tmp_path / name)) and is_clean(read(tmp_path))


def e7(lat, lon):
    return {"latitudeE7": round(lat * 1e7), "longitudeE7": round(lon * 1e7) % 2**32}


GOOGLE = {
    "locations": lambda time, lat, lon, place: {"timestamp": time, **e7(lat, lon)},
    "timelineObjects": lambda time, lat, lon, place: {
        "placeVisit": {
            "location": {"placeId": f"p{place}", **e7(lat, lon)},
            "duration": {"startTimestampMs": str(pd.Timestamp(time).value // 10**6)},
        }
    },
    "semanticSegments": lambda time, lat, lon, place: {
        "startTime": time,
        "visit": {"topCandidate": {"placeId": f"p{place}", "placeLocation": {"latLng": f"{lat}°, {lon}°"}}},
    },
    "": lambda time, lat, lon, place: {
        "startTime": time,
        "visit": {"topCandidate": {"placeID": f"p{place}", "placeLocation": f"geo:{lat},{lon}"}},
    },
}


def google(key, rows=ROWS[:3]):
    entries = [GOOGLE[key](time, lat, -73.6, place) for _, time, lat, _, place in rows]
    return json.dumps({key: entries} if key else entries, indent=1)


@pytest.mark.parametrize("key", GOOGLE)
def test_googles_exports(key, tmp_path):
    imported = read(write(tmp_path, "a.json", google(key)))
    assert [time for _, time, _ in visits(imported)] == [f"2022-03-01T0{hour}:00:00-05:00" for hour in "345"]
    assert imported.dataset.places["x"].tolist() == pytest.approx([-73.6] * 3, abs=0.01)


@pytest.mark.slow
def test_a_takeout_is_one_person_and_counts_no_day_twice(tmp_path):
    write(tmp_path, "t/Records.json", google("locations"))
    write(tmp_path, "t/archive_browser.html", "<html></html>")
    write(tmp_path, "t/Semantic/2021/a.json", google("timelineObjects", ROWS[:1]))
    write(tmp_path, "t/Semantic/2022/b.json", google("timelineObjects", ROWS[1:3]))
    archive = shutil.make_archive(tmp_path / "t", "zip", tmp_path / "t")
    assert [(user, place) for user, _, place in visits(read(archive))] == [("me", f"p{n}") for n in range(3)]
    assert read(archive).report.rows_read == 6
    assert read(archive, member="Records").dataset.info.kind == "cells"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"likes": [{"user": 1, "time": 2}]}', "is JSON, with the keys likes"),
        ("a.txt", "[[1, 2], [3, 4]]", "is JSON"),
        ("a.csv", "<!DOCTYPE html>\n<html>Sign in, user, time</html>", "is a web page"),
        ("a.xls", "<html><table></table></html>", "is a web page"),
        ("a.json", '{"semanticSegments": [', "not valid JSON"),
        ("a.json", '{"semanticSegments": [3]}', "not laid out as Google's"),
        ("a.gpkg", "<OGRVRTDataSource/>", "no GeoPackage"),
        ("a.geojson", gpd.GeoSeries([shapely.box(0, 0, 1, 1)]).to_json(), "holds polygons, and no visits"),
    ],
    ids=range(8),
)
def test_what_holds_no_visits_is_called_what_it_is(name, content, message, tmp_path):
    assert message in refused(write(tmp_path, name, content))


@pytest.mark.slow
def test_shanghai_as_dplink_ships_it(tmp_path):
    data = tmp_path / "DPLink/data"
    write(tmp_path, "inner/isp", "7\t8,31,121.4701_31.2301|9,32,31.3_121.5\n")
    write(data, "weibo", "7\t10,121.4701_31.2301\n")
    write(data, "baseLoc", "31_31.2301_121.4701\n")
    write(data, "README.md", "The data")
    write(data, "poi_info.json", json.dumps({"31": [31, 121.4701, 31.2301, [0, 4, 1], [9, 9, 9]]}))
    shutil.make_archive(data / "isp", "zip", tmp_path / "inner")
    for given in (data, list(data.iterdir()), shutil.make_archive(tmp_path / "all", "zip", data.parent)):
        imported = read(given)
        assert imported.dataset.places["pois"].tolist() == ['[["POI type 2", 4], ["POI type 3", 1]]', ""]
        assert len(imported.dataset) == 2
    assert len(read(data, member="weibo").dataset) == 1


@pytest.mark.slow
def test_massive_steps_is_in_utc_and_its_split_is_read_if_it_is_all_there(tmp_path):
    header = "trail_id,user_id,venue_id,latitude,longitude,venue_city,venue_city_latitude,timestamp"
    rows = [
        (f"{year}_1", 1, 7, 35.6, 139.7, "Tokyo", 35.7, f"{year}-01-01 00:00:01")
        for year in (2013, 2017, 2018)
    ]
    write(tmp_path, "tokyo_checkins.csv", lines(header, rows))
    for row, part in zip(rows, ("test", "train", "validation"), strict=True):
        assert read(tmp_path).dataset.split is None
        write(tmp_path, f"tokyo_checkins_{part}.csv", lines(header, [row]))
        assert [time[11:16] for _, time, _ in visits(read(tmp_path))] == ["09:00"] * 3
    assert read(tmp_path).dataset.split.tolist() == [2, 0, 1]


def test_areas_name_places_and_are_drawn(tmp_path):
    boxes = [shapely.box(9, 45.39, 9.2, 45.41), shapely.box(9, 45.41, 9.2, 45.43)]
    areas = gpd.GeoDataFrame({"name": ["South", "North"]}, geometry=boxes, crs=4326).to_crs(3857)
    imported = read(FRAME, areas=areas)
    assert is_clean(imported) and imported.dataset.places["area"].tolist() == ["South", "North", ""]
    assert {feature["properties"]["name"] for feature in imported.dataset.backdrop} == {"South", "North"}
    assert "No place lies in any" in refused(FRAME.assign(lon=10), areas=areas)


def test_a_places_name_is_its_id_where_it_has_no_other(tmp_path):
    path = write(
        tmp_path, "a.csv", lines("user,time,lat,lon,Titel,PoiCategoryName", [(*row, "Bar") for row in ROWS])
    )
    assert answers(asked(path))[0] == {"columns": {"place": "Titel"}}
    assert is_clean(imported := read(path, columns={"name": "Titel"}))
    assert set(imported.dataset.places["category"]) == {"Bar"}
