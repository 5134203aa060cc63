"""The dashboard's speed in Chromium, beside a bare page's: `python -m benchmarks.pages [DATASET...]`.

The two take turns, so that whatever else the machine does falls on both.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from playwright.sync_api import Browser, Page

import mobility
from benchmarks.stopwatch import CLICKS, bare_page, click, load, watched_tab
from benchmarks.workspace import DATASETS, scratch_workspace
from mobility.methods.registry import SIMPLE_BASELINES
from tests.support.browser import chromium, dashboard

OPENINGS = 3
Action = Callable[[], float]  # returns the seconds that it took


class Medians(NamedTuple):
    ours: float
    bare: float


def time_pages(datasets: Sequence[str]) -> Iterator[tuple[str, str, Medians]]:
    """What, on which dataset, and its seconds. The datasets must be in the workspace."""
    with chromium() as browser:
        starts = [partial(_cold_start, browser, dashboard)] * OPENINGS
        yield "Explore: cold start", "demo", _in_turns(starts, partial(_cold_start, browser, bare_page))
        with bare_page() as bare_address, dashboard() as address:
            bare, page = watched_tab(browser), watched_tab(browser)
            bare_open = partial(load, bare, bare_address)
            bare_click = partial(click, bare.get_by_role("button", name="Next"))
            bare_open()
            for dataset in datasets:
                for what, link, has_map, clicks in _pages(page, dataset):
                    opening = partial(load, page, address + link, needs_map=has_map)
                    opening()  # the server loads the page's code and data once
                    yield f"{what}: open", dataset, _in_turns([opening] * OPENINGS, bare_open)
                    for name, actions in clicks.items():
                        yield f"{what}: {name}", dataset, _in_turns(actions, bare_click)


def _pages(page: Page, dataset: str) -> Iterator[tuple[str, str, bool, dict[str, list[Action]]]]:
    """Each page's name and link, whether it has a map, and the clicks to time on it."""

    def button(key: str) -> Action:
        return partial(click, page.locator(f".st-key-{key} button"))

    def tab(name: str) -> Action:
        """A tab under "Why does it miss?", opened from another."""

        def opened() -> float:
            if not page.get_by_role("tab", name=name).count():
                click(page.get_by_role("radio", name="Why does it miss?"), needs_map=False)
            other = page.get_by_role("tab", name="Cases" if name == "Stages" else "Stages")
            if other.get_attribute("aria-selected") != "true":  # a click that changes nothing never ends
                click(other, needs_map=False)
            return click(page.get_by_role("tab", name=name), needs_map=False)

        return opened

    # Between all places and findPotential's, which is the step that changes the map most.
    steps = [button("Previous-step" if turn % 2 else "Next-step") for turn in range(CLICKS)]
    moves = {"step": steps, "change case": [button("Earlier-visit")] * CLICKS}
    yield "Explore", f"/?dataset={dataset}&tiles=off&step=1", True, moves
    if dataset == "city_a":
        run, *_ = [mobility.evaluate(dataset, method) for method in ("agentmob", *SIMPLE_BASELINES)]
        tabs = {f"{name} tab": [tab(name)] * OPENINGS for name in ("Stages", "Cases")}
        yield "Compare", f"/compare?dataset={dataset}&runs={run.id}", False, tabs
        yield "Data", f"/data?dataset={dataset}", True, {}
    if dataset == "demo":
        yield "Case studies", "/studies", True, {}


def _in_turns(actions: Iterable[Action], bare: Action) -> Medians:
    return Medians(*map(statistics.median, zip(*[(action(), bare()) for action in actions], strict=True)))


def _cold_start(browser: Browser, server: Callable[[], AbstractContextManager[str]]) -> float:
    page, start = watched_tab(browser), time.time()
    with page.context, server() as address:
        return load(page, address, since=start)


def main(datasets: Sequence[str]) -> None:
    with scratch_workspace() as files:
        for name in files.keys() & datasets:
            mobility.import_dataset(files[name], name)
        print("| Work | Dataset | Seconds | The bare page | Times the bare page |\n|---|---|---|---|---|")
        for what, name, (ours, bare) in time_pages(datasets):
            print(f"| {what} | {DATASETS[name]} | {ours:.2f} | {bare:.2f} | {ours / bare:.1f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(DATASETS))
