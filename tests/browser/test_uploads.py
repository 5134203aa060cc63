"""No upload outlives its reading in the temporary folder."""

import os
import signal
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browser import free_port, serving, settle
from tests.support.imports import SMALL, write
from tests.support.pages import button

# The real dashboard. With STALL set, a preview never ends, as if its file were huge.
SERVER = """
import os, threading
from mobility.datasets import importing
if os.environ["STALL"]:
    def stall(paths, name, keywords, progress):
        progress("Stalled", 0, None)
        threading.Event().wait()
    importing.prepare_import = stall
from mobility.cli import main
main()
"""


@pytest.fixture
def temporary(tmp_path):
    (folder := tmp_path / "temporary").mkdir()
    return folder


@contextmanager
def server(temporary, stall=""):
    """Yields its process, which has an `address`."""
    port = free_port()
    command = [sys.executable, "-c", SERVER, "app", "--port", str(port), "--no-browser"]
    with serving(command, port, {"TMPDIR": str(temporary), "STALL": stall}) as process:
        process.address = f"http://127.0.0.1:{port}"
        yield process


def upload(page, process, file):
    page.goto(f"{process.address}/data")
    page.get_by_role("tab", name="Import").click()
    page.locator("input[type=file]").set_input_files(file)


def test_nothing_is_kept_once_a_file_has_been_read(page, temporary, tmp_path):
    with server(temporary) as process:
        upload(page, process, write(tmp_path, "track.csv", SMALL))
        expect(page.get_by_text("Columns of track.csv")).to_be_visible()
        assert not any(temporary.iterdir())  # so neither removing it nor closing the tab can leave it

        page.reload()
        page.locator("summary").filter(has_text="Places").click()
        page.get_by_role("spinbutton", name="Cell size (m)").fill("500")
        page.keyboard.press("Enter")
        expect(page.get_by_text("cells of a fixed grid")).to_be_visible()
        settle(page)
        button(page, "Import").click()
        expect(page.get_by_text("Imported track")).to_be_visible()
        expect(page.get_by_text("Cells", exact=True)).to_be_visible()
        assert not any(temporary.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_server_stopped_while_it_reads_leaves_nothing(page, temporary, tmp_path, stop):
    with server(temporary, stall="yes") as process:
        upload(page, process, write(tmp_path, "track.csv", SMALL))
        expect(button(page, "Cancel")).to_be_visible()
        expect(page.get_by_text("Stalled")).to_be_visible()  # so the upload has been written
        assert list(temporary.rglob("track.csv"))
        os.kill(process.pid, stop)
        process.wait(60)
    assert not any(temporary.iterdir())


def test_a_start_clears_what_a_killed_server_left_and_nothing_else(page, temporary, tmp_path):
    (mine := temporary / "mobility-upload-mine").mkdir()
    write(mine, "notes.txt", "mine")
    with server(temporary, stall="yes") as process:
        upload(page, process, write(tmp_path, "track.csv", SMALL))
        expect(button(page, "Cancel")).to_be_visible()
        expect(page.get_by_text("Stalled")).to_be_visible()  # so the upload has been written
        with server(temporary) as other:
            page.request.get(other.address)
        assert list(temporary.rglob("track.csv"))  # its server is alive
    assert list(temporary.rglob("track.csv"))
    with server(temporary) as process:
        page.request.get(process.address)
        assert sorted(temporary.rglob("*")) == [mine, mine / "notes.txt"]
