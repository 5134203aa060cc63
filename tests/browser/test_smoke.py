"""Every page draws. `.ci/run` repeats this on the oldest libraries that `pyproject.toml` allows."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import settle

WORKSPACE = Path(__file__).parents[1] / "release_1" / "workspace"
DRAWN = {
    "": "stDeckGlJsonChart",
    "compare?dataset=town": "stBidiComponentIsolated",
    "studies": "stDeckGlJsonChart",
    "data": "stDeckGlJsonChart",
    "?tab=week": "stPlotlyChart",
}


def test_every_page_draws_on_the_first_release_s_workspace(home, serve, page):
    shutil.copytree(WORKSPACE, home)
    address = serve()
    for path, element in DRAWN.items():
        page.goto(f"{address}/{path}")
        expect(page.locator(f'[data-testid="{element}"]:visible').first).to_be_visible()
        settle(page)
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
