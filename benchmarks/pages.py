"""The dashboard's speed in Chromium, beside a bare page's.

`python -m benchmarks.pages DATASET...` gives Explore's ratios alone, on datasets of the current workspace.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from playwright.sync_api import Browser, Locator, Page

import mobility
from benchmarks.stopwatch import bare_page, click, load, median_click, watched_tab
from benchmarks.workspace import DATASETS
from mobility.methods.registry import SIMPLE_BASELINES
from tests.support.browser import chromium, dashboard

COLD_STARTS = 3
ROUNDS = 9
Timing = tuple[str, str, float]  # what, on which dataset, seconds


def time_pages() -> Iterator[Timing]:
    with chromium() as browser:
        yield "Bare page: cold start", "", _cold_start(browser, bare_page)
        yield "Explore: cold start", "demo", _cold_start(browser, dashboard)
        page = watched_tab(browser)
        with bare_page() as address:
            load(page, address)
            yield "Bare page: step", "", median_click(page.get_by_role("button", name="Next"))
        with dashboard() as address:
            for dataset in DATASETS:
                yield from _explore(page, address, dataset)
                yield "Data: open", dataset, load(page, f"{address}/data?dataset={dataset}")
                yield (
                    "Case studies: open",
                    dataset,
                    load(page, f"{address}/studies?dataset={dataset}", needs_map=False),
                )
            yield from _compare(page, address)


def _cold_start(browser: Browser, server: Callable[[], AbstractContextManager[str]]) -> float:
    seconds = []
    for _ in range(COLD_STARTS):
        page, start = watched_tab(browser), time.time()
        with server() as address:
            seconds.append(load(page, address, since=start))
        page.context.close()
    return statistics.median(seconds)


def _explore(page: Page, address: str, dataset: str) -> Iterator[Timing]:
    def button(key: str) -> Locator:
        return page.locator(f".st-key-{key} button:visible")

    yield "Explore: open", dataset, load(page, f"{address}/?dataset={dataset}&tiles=off&step=1")
    # Between all places and findPotential's, which is the step that changes the map most.
    yield "Explore: step", dataset, median_click(button("Next-step"), button("Previous-step"))
    back_and_forth = (button("Earlier-visit"),) * 5 + (button("Later-visit"),) * 4
    yield "Explore: change case", dataset, median_click(*back_and_forth)


def _compare(page: Page, address: str) -> Iterator[Timing]:
    run, *_ = [mobility.evaluate("city_a", method) for method in ("agentmob", *SIMPLE_BASELINES)]
    yield (
        "Compare: open",
        "city_a",
        load(page, f"{address}/compare?dataset=city_a&runs={run.id}", needs_map=False),
    )
    tabs = {name: page.get_by_role("tab", name=name) for name in ("Cases", "Stages", "Overview")}
    rounds = [{name: click(tab, needs_map=False) for name, tab in tabs.items()} for _ in range(5)]
    for name in tabs:
        yield f"Compare: {name} tab", "city_a", statistics.median(each[name] for each in rounds)


def explore_ratios(datasets: list[str]) -> Iterator[Timing]:
    """Explore and the bare page take turns, so that whatever else the machine does falls on both."""
    with chromium() as browser, bare_page() as bare_address, dashboard() as address:
        bare, page = watched_tab(browser), watched_tab(browser)
        load(bare, bare_address)
        for dataset in datasets:
            link = f"{address}/?dataset={dataset}&tiles=off&step=1"
            load(page, link)
            opens = (load(page, link) / load(bare, bare_address) for _ in range(COLD_STARTS))
            yield "Explore: open", dataset, statistics.median(opens)
            moves = {"step": ("Next-step", "Previous-step"), "change case": ("Earlier-visit", "Later-visit")}
            for what, keys in moves.items():
                buttons = (page.locator(f".st-key-{keys[n % 2]} button:visible") for n in range(ROUNDS))
                ratios = (click(each) / click(bare.get_by_role("button", name="Next")) for each in buttons)
                yield f"Explore: {what}", dataset, statistics.median(ratios)


if __name__ == "__main__":
    for measure, name, ratio in explore_ratios(sys.argv[1:] or ["demo"]):
        print(f"{measure}, {name}: {ratio:.2f} times the bare page", flush=True)
