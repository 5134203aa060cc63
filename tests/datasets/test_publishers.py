"""The publishers' layouts, written small; and the real files where there are some."""

import gzip
import json
import shutil

import pytest
import shapely

from mobility.datasets.importing import prepare_import
from mobility.datasets.parsing import files
from tests.support.imports import aside, notes, read, refused, visits, write
from tests.support.tracks import PREAMBLE

FOURSQUARE = "{}\t4b5\t4bf\tCafé\t{}\t-480\tTue Apr 03 18:00:09 +0000 2012\r\n"
GOWALLA = """1\t2010-07-24T13:45:06Z\t37.7749\t-122.4194\t10
1\t2010-07-25T13:45:06Z\t36.1147\t-115.1728\t11
2\t2010-07-25T14:45:06Z\t33.4484\t-112.074\t12
2\t2010-07-25T15:45:06Z\t32.5149\t-117.0382\t13
2\t2010-07-25T16:45:06Z\t45.5152\t-122.6784\t14
"""
SPOTS = """id,created_at,lng,lat,spot_categories
10,2008-12-06T16:28:53Z,-122.4194,37.7749,"[{'url': '/categories/1', 'name': 'Coffee Shop'}]"
11,2008-12-06T16:28:53Z,-115.1728,36.1147,"[{'url': '/categories/2'; 'name': ""Men's Apparel""}]"
"""
YJMOB = "uid,d,t,x,y\n5,0,0,1,1\n6,1,17,11,200\n6,1,18,11,200\n5,2,0,999,999\n5,2,1,999,999\n7,3,48,1,1\n"


def packed(folder, kind="zip"):
    return shutil.make_archive(folder, kind, folder)


def test_foursquare_archive_holds_two_cities_and_one_is_chosen(tmp_path):
    for city, position in (("NYC", "40.7\t-74.0"), ("TKY", "35.6\t139.7")):
        write(tmp_path, f"a/dataset_TSMC2014_{city}.txt", FOURSQUARE.format(city, position).encode("latin-1"))
    write(tmp_path, "a/dataset_TSMC2014_readme.txt", "Check-ins in two cities.")
    archive = packed(tmp_path / "a")
    assert "member=" in refused(archive)
    tokyo = read(archive, member="tky")
    assert visits(tokyo) == [("TKY", "2012-04-04T03:00:09+09:00", "4b5")]
    assert tokyo.dataset.places["category"].tolist() == ["Café"]
    assert prepare_import(archive, "nyc", {}).dataset.info.timezone == "America/New_York"


@pytest.mark.parametrize(
    "header",
    ["", "userId,venueId,venueCategoryId,venueCategory,latitude,longitude,timezoneOffset,utcTimestamp\n"],
)
def test_foursquare_copies_with_commas_read_like_the_original(header, tmp_path):
    row = FOURSQUARE.format(1, "40.7\t-74.0")
    copy, original = (
        write(tmp_path, "a.csv", header + row.replace("\t", ",").replace("\r", ",")),
        write(tmp_path, "a.txt", row),
    )
    assert read(copy).dataset.fingerprint == read(original).dataset.fingerprint


def test_gowalla_is_cut_to_california_and_nevada_and_joined_to_its_spots(tmp_path):
    path, spots = (
        write(tmp_path, "loc-gowalla.txt.gz", gzip.compress(GOWALLA.encode())),
        write(tmp_path, "s.csv", SPOTS),
    )
    alone = read(path)
    assert [(it.reason, it.rows) for it in alone.report.set_aside] == [("outside California and Nevada", 3)]
    assert "gowalla_spots_subset1.csv" in notes(alone)
    for imported in (read(path, places=spots), read([spots, path])):
        assert imported.dataset.places["category"].tolist() == ["Coffee Shop", "Men's Apparel"]


def test_a_prepared_copy_of_gowalla_has_its_times_in_utc(tmp_path):
    text = "user_id,POI_id,POI_catname,latitude,longitude,checkin_time\n"
    text += "1,10,[{'url': '/categories/1'; 'name': 'Coffee Shop'}],37.7749,-122.4194,2010-07-24 13:45:06"
    imported = read(write(tmp_path, "ca.csv", text))
    assert visits(imported) == [("1", "2010-07-24T06:45:06-07:00", "10")]
    assert imported.dataset.places["category"].tolist() == ["Coffee Shop"]


def test_yjmob_cells_lie_on_a_plane_with_their_points_of_interest(tmp_path):
    pois = write(tmp_path, "cell_POIcat.csv", "x,y,POIcategory,POI_count\n11,200,1,2\n11,200,2,5\n9,9,1,1\n")
    write(tmp_path, "POI_datacategories.csv", "Food\nCafé\n".encode("utf-8-sig"))
    imported = read(write(tmp_path, "city.csv", YJMOB), places=pois)
    assert visits(imported)[:2] == [
        ("5", "2000-01-02T00:00:00+00:00", "1_1"),
        ("6", "2000-01-03T08:30:00+00:00", "11_200"),
    ]
    cell = imported.dataset.places.iloc[1]
    assert (cell.x, cell.y, cell.category, json.loads(cell.pois)) == (
        5.25,
        99.75,
        "Café",
        [["Café", 5], ["Food", 2]],
    )
    assert shapely.from_wkb(cell["shape"]).bounds == (5, 99.5, 5.5, 100)
    assert sorted(aside(imported)) == [5, 6, 7]
    assert imported.readings[0].roles() == ["User", "Day", "Half-hour", "Grid column", "Grid row"]
    assert read(tmp_path).dataset.fingerprint == imported.dataset.fingerprint
    assert "anonymous grid" in refused(tmp_path, grid=250)


def test_yjmob_is_streamed_and_masked_rows_make_nobody_active(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 16)
    path = write(tmp_path, "city.csv", YJMOB)
    assert sorted(aside(read(path))) == [5, 6, 7]
    most_active = read(path, top_users=1)
    assert most_active.dataset.user_ids.tolist() == ["6"]
    assert (most_active.report.rows_read, most_active.report.rows_kept) == (6, 2)


def test_shanghai_records_become_cells_in_local_hours(tmp_path):
    records = "7\t|8,31,121.4701_31.2301||9,121.4702_31.2302|33,31,121.5_31.3|oops\n"
    write(tmp_path, "data/isp", records)
    write(tmp_path, "data/weibo", records.replace("7", "8", 1))
    write(tmp_path, "data/poi.txt", "31.2301 121.4701 老 饭店 餐饮 中餐 本帮菜\n".encode("gbk"))
    imported = read(packed(tmp_path / "data", "gztar"))
    users, times, cells = zip(*visits(imported), strict=True)
    assert set(users) == {"7"}
    assert times == ("2016-04-19T08:00:00+08:00", "2016-04-19T09:00:00+08:00", "2016-04-20T09:00:00+08:00")
    assert cells[0] == cells[1] != cells[2]
    assert imported.dataset.places["category"].tolist() == ["餐饮", ""]
    assert "oops" in imported.set_aside["row"][0]


def test_geolife_times_are_gmt_and_faults_keep_their_file_and_line(tmp_path):
    fix = "39.98,116.31,0,492,39744.12,{},02:53:04\n".format
    tracks = {"000/Trajectory/a": fix("2008-10-23"), "001/Trajectory/a": fix("2008-10-23")}
    tracks["001/Trajectory/b"] = (
        fix("2008-10-24") + fix("2000-01-01") + fix("2008-10-24").replace("39.98", "400.1")
    )
    for name, track in tracks.items():
        write(tmp_path, f"g/Data/{name}.plt", (PREAMBLE + track).replace("\n", "\r\n"))
    write(tmp_path, "g/Data/001/labels.txt", "Start Time\tEnd Time\tTransportation Mode\n")
    imported = read(packed(tmp_path / "g"))
    assert [(user, time[:16]) for user, time, _ in visits(imported)] == [
        ("000", "2008-10-23T10:00"),
        ("001", "2008-10-23T10:00"),
        ("001", "2008-10-24T10:00"),
    ]
    assert aside(imported) == {8: "dated before GeoLife began", 9: "no usable coordinates"}
    assert set(imported.set_aside["file"]) == {"g.zip/Data/001/Trajectory/b.plt"}
    assert "several users share, fix for fix: 1" in notes(imported)


def test_files_of_two_layouts_are_not_mixed(tmp_path):
    assert "Import them apart" in refused(
        [write(tmp_path, "a.csv", YJMOB), write(tmp_path, "b.txt", GOWALLA)]
    )


def counts(dataset):
    return len(dataset), len(dataset.user_ids), len(dataset.places), dataset.info.timezone


def test_new_york(real_data):
    assert counts(read(real_data / "nyc/checkins.csv.gz").dataset) == (
        147_938,
        1_083,
        5_135,
        "America/New_York",
    )


def test_city_a(real_data):
    city = read(real_data / "yjmob/city_a.csv.gz", places=real_data / "yjmob/city_a_poi.csv.gz").dataset
    assert counts(city) == (126_975, 200, 11_227, "UTC")
    assert "Transit Station" in set(city.places["category"])


def test_tokyo_and_its_municipalities(real_data):
    path = real_data / "tokyo/tsmc2014_sample.txt.gz"
    tokyo = read(path).dataset
    assert counts(tokyo) == (48_768, 1_606, 16_717, "Asia/Tokyo")
    assert "Café" in set(tokyo.places["category"])
    wards = read(path, polygons=real_data / "tokyo/municipalities.geojson")
    assert {"渋谷区", "新宿区"} <= set(wards.dataset.places["name"])
    assert len(wards.dataset) + len(wards.set_aside) == 48_768
