"""Downloads, against a loopback server. The publishers' addresses are replaced in every test."""

import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest
from typer.testing import CliRunner

from mobility import __version__
from mobility.cli import build
from mobility.core.errors import CancelledError, MobilityError
from mobility.datasets import tile_consent
from mobility.datasets.fetching import fetch_dataset
from mobility.datasets.importing import import_dataset
from mobility.datasets.publishers import PUBLISHED
from mobility.datasets.store import dataset_names
from mobility.ui.widgets import jobs
from tests.support.imports import write

ROW = "{}\t{}\tc\tBar\t40.7\t-74.0\t-240\tTue Apr 03 18:00:09 +0000 2012\n".format


@pytest.fixture(autouse=True)
def publish(tmp_path, monkeypatch):
    """`publish(source, *contents)` serves a source's files, with checksums where the real ones have them."""
    folder = tmp_path / "served"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for source, entry in PUBLISHED.items():
        local = (
            replace(it, url=f"http://127.0.0.1:{server.server_port}/{it.file}") for it in entry.downloads
        )
        monkeypatch.setitem(PUBLISHED, source, replace(entry, downloads=tuple(local)))

    def serve(source, *contents):
        downloads = []
        for download, content in zip(PUBLISHED[source].downloads, contents, strict=True):
            write(folder, download.file, content)
            downloads.append(
                replace(download, checksum=download.checksum and hashlib.sha256(content).hexdigest())
            )
        PUBLISHED[source] = replace(PUBLISHED[source], downloads=tuple(downloads))
        return folder / download.file

    yield serve
    server.shutdown()
    server.server_close()


@pytest.fixture
def foursquare(publish):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("d/dataset_TSMC2014_NYC.txt", ROW(1, "often") * 10 + ROW(1, "once"))
        packed.writestr("d/dataset_TSMC2014_TKY.txt", ROW(2, "other") * 12)
    return publish("nyc", archive.getvalue())


def test_fetch_shows_the_terms_applies_the_filter_and_downloads_once(foursquare):
    done = CliRunner().invoke(build(), ["fetch", "nyc"])
    assert "10 visits, 1 user and 1 place" in done.stdout
    assert "asks for a citation" in done.stderr
    foursquare.unlink()
    assert len(fetch_dataset("nyc", "raw", min_visits=0).dataset) == 11


@pytest.mark.slow
def test_only_what_was_fetched_starts_with_street_tiles_and_a_no_stands(foursquare):
    by_hand = import_dataset(foursquare, "by-hand", member="TKY").dataset
    fetched = fetch_dataset("nyc").dataset
    assert tile_consent.allows(fetched.fingerprint) and not tile_consent.allows(by_hand.fingerprint)
    tile_consent.answer([fetched.fingerprint], False)
    assert not tile_consent.allows(fetch_dataset("nyc", replace=True).dataset.fingerprint)


def test_yjmob_is_fetched_with_its_categories_and_its_100_most_active_users(publish):
    rows = "".join(f"{user},0,{slot},1,1\n" for user in range(103) for slot in range(1 + (user > 2)))
    pois = gzip.compress(b"x,y,POIcategory,POI_count\n1,1,2,5\n")
    publish("yjmob", gzip.compress(f"uid,d,t,x,y\n{rows}".encode()), pois, b"Food\nShopping\n")
    reports = []
    dataset = fetch_dataset("yjmob", progress=lambda *report: reports.append(report)).dataset
    assert set(dataset.user_ids) == {str(user) for user in range(3, 103)}
    assert dataset.places["category"].tolist() == ["Shopping"]
    assert ("Downloading cell_POIcat.csv.gz", len(pois), len(pois)) in reports


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda path: path.unlink(), "answered 404"), (lambda path: path.write_bytes(b"x"), "checksum")],
)
def test_a_failed_download_says_where_to_get_the_file_and_how_to_import_it(spoil, cause, foursquare, home):
    spoil(foursquare)
    with pytest.raises(MobilityError, match=cause) as error:
        fetch_dataset("nyc")
    assert PUBLISHED["nyc"].downloads[0].url in str(error.value)
    assert "mobility import dataset_tsmc2014.zip --name nyc --member NYC --min-visits 10" in str(error.value)
    assert dataset_names() == ["demo"]
    assert not list((home / "downloads").iterdir())


def test_an_error_page_without_a_checksum_is_not_kept(publish):
    publish("ca", b"<html>Try again</html>")
    with pytest.raises(MobilityError, match="mobility import loc-gowalla"):
        fetch_dataset("ca")
    publish("ca", gzip.compress(b"1\t2010-07-24T13:45:06Z\t37.7749\t-122.4194\t10\n" * 10))
    assert len(fetch_dataset("ca").dataset) == 10


def test_a_city_of_massive_steps(publish):
    assert sum(source.startswith("steps-") for source in PUBLISHED) == 15
    publish("steps-sao-paulo", *[b"<html>Sign in</html>"] * 3)
    with pytest.raises(MobilityError, match="mobility import sao_paulo_checkins"):
        fetch_dataset("steps-sao-paulo")
    header = b"trail_id,user_id,venue_id,latitude,longitude,venue_city,timestamp\n"
    row = b"2018_%d,9,%d,-23.5,-46.6,Town,2018-01-0%d 07:00:00\n"
    publish("steps-sao-paulo", *(header + row % (day, day, day) for day in (1, 2, 3)))
    dataset = fetch_dataset("steps-sao-paulo").dataset
    assert (dataset.split.tolist(), dataset.info.timezone) == ([0, 1, 2], "America/Sao_Paulo")
    assert "Apache-2.0" in dataset.info.credit


def test_getnexts_split_is_checked_by_the_id_of_its_git_blob(publish):
    header = "user_id,POI_id,POI_catid_code,latitude,longitude,UTC_time,trajectory_id,"
    header += "norm_in_day_time,norm_day_shift"
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("NYC/graph_X.csv", "node_name/poi_id,checkin_cnt\nv,3")
        for day, part in enumerate(["train", "val", "test"], 1):
            packed.writestr(
                f"NYC/NYC_{part}.csv", f"{header}\n1,v,0,40.7,-74,2012-05-0{day} 12:00:00+00:00,1_{day},0,0"
            )
    content, real = archive.getvalue(), PUBLISHED["getnext-nyc"]
    publish("getnext-nyc", content)
    PUBLISHED["getnext-nyc"] = real
    with pytest.raises(MobilityError, match="checksum"):
        fetch_dataset("getnext-nyc")
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    PUBLISHED["getnext-nyc"] = replace(real, downloads=(replace(real.downloads[0], checksum=f"git:{blob}"),))
    dataset = fetch_dataset("getnext-nyc").dataset
    assert (dataset.split.tolist(), dataset.sessions.of_visit.tolist()) == ([0, 1, 2], [0, 1, 2])


def test_a_cancelled_download_leaves_no_part(foursquare, home):
    def cancel(*report):
        raise CancelledError("Cancelled.")

    with pytest.raises(CancelledError):
        fetch_dataset("nyc", progress=cancel)
    assert not list((home / "downloads").iterdir())


@pytest.mark.slow
def test_the_button_fetches_and_a_failure_is_shown(foursquare):
    page = AppTest.from_file(Path(__file__).parents[2] / "pages/data.py", default_timeout=60)
    for source in ("tky", "nyc"):
        page.query_params["tab"] = "download"
        page.run()
        next(button for button in page.button if button.label == f"Download as {source}").click().run()
        assert all(job.wait(60) for job in jobs().of_kind("import"))
    assert dataset_names() == ["demo", "nyc"]
    assert "mobility import dataset_tsmc2014.zip --name tky" in page.run().text[0].value


def test_a_source_that_may_not_be_downloaded_says_where_it_is():
    with pytest.raises(MobilityError, match="DPLink"):
        fetch_dataset("shanghai")


@pytest.mark.parametrize("source", ["nyc", "ca"])
def test_the_users_file_of_the_same_name_is_left_alone(source, foursquare, home):
    path = write(home / "downloads", PUBLISHED[source].downloads[0].file, "my own cut")
    with pytest.raises(MobilityError, match="not the publisher's file"):
        fetch_dataset(source)
    assert path.read_text() == "my own cut"


def test_the_publisher_is_told_which_program_asks(foursquare, monkeypatch):
    agents = []
    monkeypatch.setattr(
        SimpleHTTPRequestHandler, "log_request", lambda self, *_: agents.append(self.headers["User-Agent"])
    )
    fetch_dataset("nyc")
    assert agents == [f"mobility-lab/{__version__}"]
