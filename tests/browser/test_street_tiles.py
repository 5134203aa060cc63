"""No map tells the tile server where private data lies before the user agrees."""

import json

import pytest
from playwright.sync_api import expect

from mobility.api import open_finder, open_timeline
from mobility.core.errors import MobilityError
from mobility.core.progress import silent
from mobility.datasets import store, tile_consent
from mobility.datasets.importing import import_dataset
from mobility.evaluation.runs.runner import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import new_collection
from mobility.figures.exports import exported, imported
from mobility.methods.options import configure
from tests.support.browser import choose, settle
from tests.support.imports import write
from tests.support.pages import button
from tests.support.scenes import scene_of


def diary(folder, north=0.0):
    rows = [
        f"{user},2024-01-{day:02} {8 + 3 * n:02}:00,p{n},{40.7 + north + n / 50},{-74 + n * n / 200}"
        for user in ("ann", "bob")
        for day in range(1, 15)
        for n in range(4)
    ]
    return write(folder, f"diary-{north}.csv", "\n".join(["user,time,place,lat,lon", *rows]))


def cases_of(name):
    timeline = open_finder(name).timeline
    return tuple(Study(scene_of(timeline, "tool4poi", user, "Fri 18:00"), user) for user in ("ann", "bob"))


def asks(page, maps=1):
    expect(page.get_by_test_id("stDeckGlJsonChart").locator("canvas").first).to_be_visible()
    settle(page)
    assert page.outside_requests == []
    expect(page.get_by_role("button", name="Show streets")).to_have_count(maps)


def fetches_tiles(page):
    return page.expect_request(lambda request: "cartocdn.com" in request.url)


def test_no_map_makes_a_request_before_the_click_and_one_click_serves_them_all(page, serve, tmp_path):
    import_dataset(file := diary(tmp_path), "mine")
    import_dataset(diary(tmp_path, north=0.1), "other")
    with_baselines(Plan.of(open_timeline("mine")), [configure("tool4poi")], None, silent)
    new_collection(Collection("Talk", cases_of("mine")))
    address = serve()
    for path in ("compare?view=Cases&map=1&", "studies?", "studies?present=1&", "data?"):
        page.goto(f"{address}/{path}dataset=mine&tiles=on")
        asks(page)
    page.get_by_role("tab", name="Import").click()
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_text("The first visits")).to_be_visible()
    asks(page)
    page.goto(f"{address}/?dataset=mine&tiles=on")
    for tab, maps in (("Side by side", 3), ("This user's week", 2)):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_test_id("stDeckGlJsonChart")).to_have_count(maps)
        asks(page, maps)

    with fetches_tiles(page):
        button(page, "Show streets").click()
    expect(page.get_by_role("button", name="Hide streets")).to_have_count(2)
    choose(page, "Dataset", "other")
    expect(button(page, "Show streets")).to_be_visible()
    page.outside_requests.clear()

    store.rename_dataset("mine", "renamed")
    store.rename_dataset("other", "mine")
    for path in ("data?dataset=mine", "data?dataset=renamed&tiles=off"):
        page.goto(f"{address}/{path}")
        asks(page)
    with fetches_tiles(page):
        page.goto(f"{address}/studies?present=1")
    button(page, "Hide streets").click()
    expect(button(page, "Show streets")).to_be_visible()
    page.outside_requests.clear()
    page.goto(f"{address}/data?dataset=renamed")
    asks(page)


def test_imported_cases_ask_once_for_each_source_whatever_they_call_it(page, serve, tmp_path):
    import_dataset(diary(tmp_path, north=0.1), "mine")
    theirs = cases_of("mine")
    import_dataset(diary(tmp_path, north=0.2), "mine", replace=True)
    sent = exported(Collection("From afar", (cases_of("mine")[0], *theirs)), "json")
    new_collection(imported(sent, "sent.json"))
    local = import_dataset(diary(tmp_path), "mine", replace=True).dataset
    tile_consent.answer([local.fingerprint], True)

    page.goto(f"{serve()}/studies")
    page.locator(".st-key-case-list").get_by_role("button", name="2.").click()
    asks(page)
    with fetches_tiles(page):
        button(page, "Show streets").click()
    for case, words in (("3.", "Hide streets"), ("1.", "Show streets")):
        page.locator(".st-key-case-list").get_by_role("button", name=case).click()
        settle(page)
        expect(button(page, words)).to_be_visible()


@pytest.mark.parametrize("content", ["{", json.dumps({"version": 2, "answers": {"abc": True}})])
def test_answers_that_cannot_be_read_allow_nothing_and_are_left_alone(home, content):
    file = write(home, "street-maps.json", content)
    assert not tile_consent.allows("abc")
    with pytest.raises(MobilityError, match=r"street-maps\.json"):
        tile_consent.answer(["abc"], True)
    assert file.read_text() == content
