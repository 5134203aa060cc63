"""One visit to each feature of the dashboard, timed in Chromium: `python -m benchmarks.journey [DATASET...]`.

A step is timed from its click until its result is on the page. The server has just started, so the times
include whatever code and data each feature loads when it is first used.
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from benchmarks.operations import CASES, written
from benchmarks.workspace import DATASETS, scratch_workspace
from tests.support.browser import PATIENCE_MS, choose, chromium, dashboard, new_tab, settle
from tests.support.pages import button, enter

Timing = tuple[str, float]  # what, seconds


def timed(page: Page, action: Callable[[], None], result: Locator) -> float:
    settle(page)
    start = time.perf_counter()
    action()
    result.first.wait_for()
    return time.perf_counter() - start


def importing(page: Page, address: str, file: Path, name: str) -> Iterator[Timing]:
    page.goto(f"{address}/data?tiles=off")
    page.get_by_role("tab", name="Import").click()
    path = page.get_by_label("Or a file, folder or archive on this computer")
    path.fill(str(file))
    preview, ready = button(page, "Preview"), button(page, "Import")
    seconds = timed(page, lambda: path.press("Enter"), ready.or_(preview))
    if preview.is_visible():  # a large file is read only when asked for
        seconds = timed(page, preview.click, ready)
    yield "Data: read a file and show its preview", seconds
    enter(page, "Name", name)
    yield "Data: store it", timed(page, ready.click, button(page, "Open in Explore"))


def comparing(page: Page, address: str, name: str) -> Iterator[Timing]:
    page.goto(f"{address}/compare?dataset={name}&new=1")
    choose(page, "Cases", "chronological")
    enter(page, "Limit", str(CASES))
    results = page.locator(".chart").first.locator(".label").nth(5)  # the last of the six bars
    yield (
        f"Compare: both agents and four baselines, on {CASES:,} cases",
        timed(page, button(page, "Start").click, results),
    )
    question = page.get_by_role("radio", name="Why does it miss?")
    yield "Compare: where it fails", timed(page, question.click, page.get_by_text("Ranked too low"))
    tab = page.get_by_role("tab", name="Cases")
    yield "Compare: list the cases", timed(page, tab.click, page.locator(".listing tbody tr"))


def exploring(page: Page, address: str, name: str) -> Iterator[Timing]:
    page.goto(f"{address}/?dataset={name}&method=tool4poi&tab=fork&step=2&tiles=off")
    expect(page.get_by_role("combobox", name="At step 2")).to_have_value(
        "Skip this step", timeout=PATIENCE_MS
    )
    everywhere = button(page, "Try it everywhere")
    yield "Explore: fork a step", timed(page, button(page, "Fork").click, everywhere)
    choose(page, "Protocol", "chronological")
    enter(page, "Validation cases", str(CASES))
    gain = page.get_by_text("the change won")
    yield f"Explore: try it on {CASES:,} cases", timed(page, everywhere.click, gain)
    tab = page.get_by_role("tab", name="This user")
    yield "Explore: this user's week", timed(page, tab.click, page.get_by_text("visits right"))


def main(datasets: list[str]) -> None:
    times: dict[str, list[str]] = {}
    with scratch_workspace() as files, chromium() as browser:
        for name in datasets:
            with dashboard() as address:
                page = new_tab(browser, painted=True)
                for part in (
                    importing(page, address, files[name], name),
                    comparing(page, address, name),
                    exploring(page, address, name),
                ):
                    for what, seconds in part:
                        times.setdefault(what, []).append(written(seconds))
                        print(what, name, written(seconds), file=sys.stderr)
    print(f"| | {' | '.join(DATASETS[name] for name in datasets)} |\n|---{'|---' * len(datasets)}|")
    for what, row in times.items():
        print(f"| {what} | {' | '.join(row)} |")


if __name__ == "__main__":
    main(sys.argv[1:] or ["nyc", "tenfold"])
