import re
from pathlib import Path

from playwright.sync_api import expect

from mobility.datasets.importing import import_dataset
from mobility.datasets.store import dataset_names
from tests.support.browser import choose, settle
from tests.support.imports import SMALL, write

HOSTILE = "![x](http://127.0.0.1:9/x) <img src=x onerror=alert(1)>"
DAY = {8: "home;40,71;-74,0", 10: "office;40,75;-73,98", 19: "@@=((;40,73;-73,99"}
ROWS = [f"ann;0{date}/03/2024 {hour}:00;{place}" for date in range(4, 9) for hour, place in DAY.items()]
EXPORT = "\n".join([f"Person;{HOSTILE};Place;Lat;Lng", *ROWS, "ann;never;home;40,71;-74,0"])


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_an_upload_goes_through_the_wizard_to_a_prediction(page, serve, tmp_path):
    page.goto(serve() + "/data?tiles=off")
    page.get_by_role("tab", name="Import").click()
    page.locator("input[type=file]").set_input_files(write(tmp_path, "My diary.csv", EXPORT.encode("utf-16")))
    expect(page.get_by_test_id("stAlert")).to_contain_text("no time column")
    expect(page.get_by_test_id("stAlert").locator("img, a")).to_have_count(0)
    choose(page, "Time", "onerror")
    expect(page.get_by_test_id("stAlert")).to_contain_text("may start with the day or the month")
    button(page, "The day is first").click()
    expect(page.get_by_text("15 visits, 1 user and 3 places")).to_be_visible()
    expect(page.get_by_placeholder("America/New_York")).to_be_visible()

    page.reload()
    expect(page.get_by_test_id("stDeckGlJsonChart").locator("canvas").first).to_be_visible()
    with page.expect_download() as download:
        page.get_by_text("Download the rows set aside").click()
    assert "My diary.csv,17,the time cannot be read" in Path(download.value.path()).read_text("utf-8")
    assert dataset_names() == ["demo"]

    page.get_by_role("tab", name="Datasets").click()
    expect(page.get_by_text("Modal visits")).to_be_visible()
    page.get_by_role("tab", name="Import").click()
    second = write(tmp_path, "more.csv", EXPORT.replace("ann", "bo"))
    page.locator("input[type=file]").first.set_input_files(second)
    expect(page.get_by_text("30 visits, 2 users and 3 places")).to_be_visible()
    button(page, "Remove").last.click()
    expect(page.get_by_text("15 visits, 1 user and 3 places")).to_be_visible()
    settle(page)

    button(page, "Import").click()
    button(page, "Open in Explore").click()
    expect(page.get_by_text(re.compile(r"^(Right|Missed)\b")).first).to_be_visible()
    settle(page)
    assert "dataset=my-diary" in page.url and "user=ann" in page.url
    assert page.outside_requests == []


def test_rename_and_delete_ask_first_and_a_damaged_dataset_can_be_deleted(page, serve, home, tmp_path):
    import_dataset(write(tmp_path, "a.csv", SMALL), "broken")
    next(home.rglob("visits.parquet")).write_bytes(b"")
    import_dataset(tmp_path / "a.csv", "mine")
    page.goto(serve() + "/data?dataset=mine")
    expect(page.get_by_test_id("stMetric").filter(has_text="OOH")).to_contain_text("100.0%")
    expect(page.get_by_title("Tue 08:00, 1 visit")).to_be_visible()
    button(page, "Rename").click()
    page.get_by_label("New name").fill("ours")
    button(page, "Rename it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert dataset_names() == ["demo", "broken", "ours"]

    choose(page, "Dataset", "broken")
    expect(page.get_by_test_id("stAlert")).to_contain_text("is damaged")
    button(page, "Delete").click()
    expect(button(page, "Delete it")).to_be_visible()
    assert "broken" in dataset_names()
    button(page, "Delete it").click()
    expect(page.get_by_text("Simulated by Mobility Lab")).to_be_visible()
    assert dataset_names() == ["demo", "ours"]
