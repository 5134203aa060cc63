"""No map tells the tile server where private data lies before the user agrees."""

from playwright.sync_api import expect

from mobility.api import open_timeline
from mobility.core.progress import silent
from mobility.datasets import store
from mobility.datasets.importing import import_dataset
from mobility.evaluation.runs.runner import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.explain.studies.model import Collection
from mobility.explain.studies.store import new_collection
from mobility.methods.options import configure
from tests.support.browser import choose, settle
from tests.support.diaries import cases_of, diary
from tests.support.pages import button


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
    expect(page.get_by_text("Columns of")).to_be_visible()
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
