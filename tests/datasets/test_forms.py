"""A table as people really save it gives the same dataset as a clean one."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import geopandas as gpd
import pandas as pd
import pytest

from tests.support.imports import read, write

ZONE = ZoneInfo("America/New_York")
PLACES = [
    ("007", "Café “Été”", "Café", 40.7128, -74.006),
    ("7", "Joe's Bar, Grill; €5", "Bar", 40.7306, -73.9866),
    ("NA", "Zürich Haus", "Office", 40.758, -73.9855),
]
# They cross the autumn change of clocks, and two of them fall in each pass of the repeated hour.
INSTANTS = sorted(
    [datetime(2024, 10, 28, 12, 15, tzinfo=UTC) + timedelta(hours=19 * step) for step in range(12)]
    + [datetime(2024, 11, 3, *clock, tzinfo=UTC) for clock in ((5, 10), (5, 40), (6, 5), (6, 50))]
)
CLEAN = pd.DataFrame(
    [
        (("01", "1")[row % 2], at.astimezone(ZONE).isoformat(), *PLACES[row % 3])
        for row, at in enumerate(INSTANTS)
    ],
    columns=["user", "time", "place", "name", "category", "lat", "lon"],
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
NAIVE = [at.astimezone(ZONE).replace(tzinfo=None) for at in INSTANTS]


def csv(frame=CLEAN, **style):
    return frame.to_csv(index=False, lineterminator="\n", **style)


def local(pattern):
    return csv(CLEAN.assign(time=[at.astimezone(ZONE).strftime(pattern) for at in INSTANTS]))


def utc(pattern, header="time"):
    return csv(CLEAN.assign(time=[at.strftime(pattern) for at in INSTANTS]).rename(columns={"time": header}))


def epoch(per_second):
    return csv(CLEAN.assign(time=[int(at.timestamp()) * per_second for at in INSTANTS]))


def headed(*header):
    return csv(header=header)


def binary(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def zipped(buffer, packing=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer, "w", packing) as archive:
        archive.writestr("export/visits.csv", TEXT)
        archive.writestr("export/README.txt", "The time of each visit, by user.")
        archive.writestr("__MACOSX/export/._visits.csv", b"\0\5\x16")


def workbook(buffer):
    with pd.ExcelWriter(buffer) as book:
        pd.DataFrame({"About": ["Exported in May"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.assign(time=NAIVE).to_excel(book, sheet_name="Visits", index=False, startrow=2, startcol=1)


def apart(clock, **more):
    dates, clocks = ([at.strftime(pattern) for at in NAIVE] for pattern in ("%Y-%m-%d", clock))
    return csv(CLEAN.assign(date=dates, time=clocks, **more))


def in_one_cell(points):
    return csv(CLEAN.drop(columns=["lat", "lon"]).assign(geom=points))


def pairs(pattern):
    return [pattern.format(lat=lat, lon=lon) for lat, lon in zip(CLEAN.lat, CLEAN.lon, strict=True)]


def merged_cells(buffer):
    """pandas merges the cells of an index that repeat."""
    CLEAN.sort_values("user").set_index(["user", "time"]).to_excel(buffer)


GEO = gpd.GeoDataFrame(CLEAN.drop(columns=["lat", "lon"]), geometry=gpd.points_from_xy(CLEAN.lon, CLEAN.lat))
TRACKINTEL = {"user": "user_id", "time": "started_at", "place": "location_id", "geometry": "geom"}
FORMS = {
    "semicolons and decimal commas.csv": csv(sep=";", decimal=","),
    "quoted decimal commas.csv": csv(decimal=","),
    "separator hint.csv": "sep=;\n" + csv(sep=";"),
    "tabs.tsv": csv(sep="\t"),
    "pipes.dat": csv(sep="|"),
    "bom.csv": TEXT.encode("utf-8-sig"),
    "windows-1252.csv": TEXT.encode("cp1252"),
    "utf-16.txt": csv(sep="\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian.csv": ("\ufeff" + TEXT).encode("utf-16-be"),
    "old mac line ends.csv": TEXT.replace("\n", "\r"),
    "title.csv": "Visits by user, time and place\nExported,2024-12-01\n\n" + TEXT,
    "empty rows.csv": TEXT.replace("\n", "\n\n,,,,,,\n \n"),
    "trailing commas.csv": TEXT.replace("\n", ",\n").replace(",\n", "\n", 1),
    "header case.csv": headed(
        " USER ID", "Time Stamp", "Place-Id", "Place Name", "CATEGORY", "Lat (°)", "Long "
    ),
    "unsorted.csv": csv(CLEAN.sample(frac=1, random_state=1)),
    "local iso.csv": local("%Y-%m-%d %H:%M:%S"),
    "local iso, newest first.csv": csv(CLEAN.assign(time=NAIVE)[::-1]),
    "us.csv": local("%m/%d/%Y %I:%M %p"),
    "us short year.csv": local("%m/%d/%y %H:%M"),
    "day first.csv": local("%d/%m/%Y %H:%M"),
    "dotted.csv": local("%d.%m.%Y %H:%M:%S"),
    "month names.csv": local("%A, %B %d, %Y at %I:%M %p"),
    "mail dates.csv": local("%a, %d %b %Y %H:%M:%S %z"),
    "zone names.csv": local("%Y/%m/%d %H:%M %Z"),
    "compact.csv": utc("%Y%m%dT%H%M%SZ"),
    "zulu.csv": utc("%Y-%m-%dT%H:%M:%S.250Z"),
    "named utc.csv": utc("%Y-%m-%d %H:%M", "Time (UTC)"),
    "utc beside local.csv": csv(
        CLEAN.assign(time=NAIVE, utc_time=[at.replace(tzinfo=None) for at in INSTANTS])
    ),
    "offset column.csv": csv(
        CLEAN.assign(time=NAIVE, utc_offset=[text[-6:] for text in CLEAN.time]).sample(frac=1, random_state=2)
    ),
    "offsets counted westwards.csv": csv(
        CLEAN.assign(time=NAIVE, timezoneOffset=[int(text[-4]) * 60 for text in CLEAN.time])
    ),
    "another time in utc.csv": csv(CLEAN.assign(created_at_utc="2025-01-01 00:00")),
    "date and time apart.csv": csv(
        CLEAN.assign(date=[at.date() for at in NAIVE], time=[at.time() for at in NAIVE])
    ),
    "clocks with the date of Access.csv": apart("1899-12-30 %H:%M:%S"),
    "clocks with the day of typing.csv": apart("2024-12-01 %H:%M"),
    "clocks as durations.csv": apart("0 days %H:%M:%S"),
    "clocks with no colon.csv": apart("%H%M"),
    "a logger's clocks.csv": apart("%H%M%S"),
    "am and pm apart.csv": apart("%I:%M", half=[at.strftime("%p") for at in NAIVE]),
    "a column for each part.csv": csv(
        CLEAN.drop(columns="time").assign(
            **{it: [getattr(at, it) for at in NAIVE] for it in ("year", "month", "day", "hour", "minute")}
        )
    ),
    "korean dates.csv": local("%Y. %m. %d. %H:%M"),
    "offsets in milliseconds.csv": csv(
        CLEAN.assign(time=NAIVE, utc_offset=[int(text[-4]) * -3_600_000 for text in CLEAN.time])
    ),
    "another zone's abbreviation apart.csv": csv(
        CLEAN.assign(time=[f"{at + timedelta(hours=9):%Y-%m-%d %H:%M}" for at in INSTANTS], timezone="JST")
    ),
    "points from PostGIS.csv": in_one_cell(GEO.geometry.to_wkb(hex=True)),
    "points from R.csv": in_one_cell(pairs("c({lon}, {lat})")),
    "points as GeoJSON.csv": in_one_cell(pairs('{{"type": "Point", "coordinates": [{lon}, {lat}]}}')),
    "points with decimal commas.csv": in_one_cell([it.replace(".", ",") for it in pairs("{lat}, {lon}")]),
    "R's write.table.txt": CLEAN.to_csv(sep=" ", index_label=False, lineterminator="\n"),
    "columns lined up.txt": CLEAN.to_csv(sep="|", index=False, quoting=2).replace("|", "   "),
    "spellings that look the same.csv": TEXT[:400]
    + TEXT[400:].replace("é,", "e\u0301,").replace(",Bar,", ",Bar\u200b,").replace(",NA,", ",NA\0,"),
    "merged cells.xlsx": binary(merged_cells),
    "epoch seconds.csv": epoch(1),
    "epoch milliseconds.csv": epoch(10**3),
    "epoch nanoseconds.csv": epoch(10**9),
    "spreadsheet days.csv": csv(
        CLEAN.assign(time=[(at - datetime(1899, 12, 30)) / timedelta(1) for at in NAIVE])
    ),
    "compass points.csv": csv(
        CLEAN.assign(lat=CLEAN.lat.map("{}° N".format), lon=(-CLEAN.lon).map("{} W".format))
    ),
    "scikit-mobility.csv": headed("uid", "datetime", "cluster", "name", "category", "lat", "lng"),
    "trackintel.csv": GEO.to_wkt().rename(columns=TRACKINTEL).rename_axis("id").to_csv(),
    "gzip.csv.gz": gzip.compress(TEXT.encode()),
    "bzip2.tsv.bz2": bz2.compress(csv(sep="\t").encode()),
    "xz.csv.xz": lzma.compress(TEXT.encode()),
    "archive.zip": binary(zipped),
    "bzip2.zip": binary(lambda buffer: zipped(buffer, zipfile.ZIP_BZIP2)),
    "lzma.zip": binary(lambda buffer: zipped(buffer, zipfile.ZIP_LZMA)),
    "workbook.xlsx": binary(workbook),
    "zoned.parquet": binary(CLEAN.assign(time=pd.to_datetime(INSTANTS).tz_convert(ZONE)).to_parquet),
    "local.parquet": binary(CLEAN.assign(time=NAIVE).astype({"category": "category"}).to_parquet),
    "geo.parquet": binary(GEO.to_parquet),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(write(tmp_path_factory.mktemp("clean"), "clean.csv", TEXT)).dataset


def test_the_clean_file_is_read_as_written(clean):
    assert clean.info.timezone == "America/New_York"
    assert clean.time.tolist() == [int(at.timestamp()) for at in INSTANTS]
    assert clean.user_ids.tolist() == ["01", "1"]
    assert list(clean.places[["id", "name", "category", "y", "x"]].itertuples(index=False)) == PLACES


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_a_form_gives_the_clean_dataset(name, clean, tmp_path):
    imported = read(write(tmp_path, name, FORMS[name]))
    pd.testing.assert_frame_equal(imported.dataset.visit_frame(), clean.visit_frame())
    assert imported.dataset.fingerprint == clean.fingerprint
    assert imported.report.set_aside == ()


def test_unusual_headers_are_named_with_column(clean, tmp_path):
    text = utc("%Y-%m-%d %H:%M").split("\n", 1)[1]
    path = write(tmp_path, "a.csv", "Wer,Wann,Ort,Titel,Art,Breite,Länge\n" + text)
    fields = ("user", "utc", "place", "name", "category", "lat", "lon")
    columns = dict(zip(fields, ("wer", "Wann", "Ort", "Titel", "Art", "Breite", "LÄNGE"), strict=True))
    assert read(path, columns=columns).dataset.fingerprint == clean.fingerprint


def test_places_may_be_described_in_a_file_of_their_own(clean, tmp_path):
    visits = write(tmp_path, "visits.csv", csv(CLEAN[["user", "time", "place"]]))
    places = pd.DataFrame(PLACES, columns=["id", "name", "category", "lat", "lon"])
    assert (
        read(visits, places=write(tmp_path, "places.csv", csv(places))).dataset.fingerprint
        == clean.fingerprint
    )


def test_several_files_make_one_dataset(clean, tmp_path):
    parts = [write(tmp_path, "a.csv", csv(CLEAN[9:])), write(tmp_path, "b.tsv", csv(CLEAN[:9], sep="\t"))]
    assert read(parts).dataset.fingerprint == clean.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_long_file_with_one_late_accent_keeps_it(encoding, tmp_path):
    rows = "ann,2024-03-05 08:00,home,Home,40.71,-74.0\n" * 9000 + "ann,2024-03-06 08:00,c,Café,40.7,-74.0\n"
    path = write(tmp_path, "a.csv", ("user,time,place,category,lat,lon\n" + rows).encode(encoding))
    assert read(path).dataset.places["category"].tolist() == ["Home", "Café"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "</script><img src=x onerror=alert(1)>",
        "@@=((é",
        "=1+1",
        "$a_b$ & 50%",
        "渋谷",
        "Ладе",
        "é",
        "two\nlines",
    ],
)
def test_odd_text_stays_as_written(name, tmp_path):
    imported = read(write(tmp_path, "a.csv", csv(CLEAN.assign(name=name, user=name))))
    assert set(imported.dataset.places["name"]) == set(imported.dataset.user_ids) == {name}
