"""Take the guides' pictures from the dashboard: `python -m docs.tools.pictures`. It needs Chromium."""

import io
import os
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from PIL import Image
from playwright.sync_api import Page

import mobility
from benchmarks.stopwatch import load, watched_tab
from tests.support.browser import chromium, dashboard, settle
from tests.support.endpoint import endpoint
from tests.support.pages import button, enter

GUIDES = Path(__file__).parents[1] / "guides"


def save_files_of(guide: str) -> None:
    """Write the files that a guide shows, each of which opens with its name in a comment."""
    text = (GUIDES / f"{guide}.md").read_text("utf-8")
    for block, name in re.findall(r"^```\w+\n(# (\w+\.\w+)\n.*?)^```", text, re.DOTALL | re.MULTILINE):
        Path(name).write_text(block, "utf-8")


def photograph(page: Page, guide: str, height: int) -> None:
    shot = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 1280, "height": height})))
    shot.convert("RGB").quantize(128).save(GUIDES / f"{guide}.png", optimize=True)


def try_a_fix(page: Page, address: str, case: dict[str, str]) -> None:
    """Follow the agent guide in Explore, from a case that `within` lost to the gain of a wider radius."""
    page.goto(f"{address}/?{urlencode(case)}&dataset=demo&tab=fork")
    page.get_by_role("button", name="Choose a model").click()
    enter(page, "Model name", "scripted")
    page.keyboard.press("Escape")
    choice = page.get_by_role("combobox", name="At step")
    choice.scroll_into_view_if_needed()  # scrolling would close its list
    settle(page)
    choice.click()
    page.get_by_role("option", name="Call within").click()
    enter(page, "km", "20")
    button(page, "Fork").click()
    button(page, "Try it everywhere").click()
    button(page, "Both runs in Compare").scroll_into_view_if_needed()
    settle(page)


def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["MOBILITY_HOME"] = str(Path(folder, "workspace"))
        save_files_of("port-a-method")
        save_files_of("results-table")
        ported = mobility.evaluate(
            "demo", "moves.py:Moves", protocol="chronological", parameters={"habit": 2}
        )
        ported.rename("moves")
        for baseline in ("last-place", "most-frequent", "weekday-hour", "markov"):
            mobility.evaluate("demo", baseline, cases=ported)
        mobility.experiment("paper.toml", "results")
        save_files_of("build-an-agent")
        plugin = ("--plugin", "agent.py")
        with endpoint() as server, dashboard(server.env, options=plugin) as address, chromium() as browser:
            page = watched_tab(browser)
            load(page, f"{address}/?dataset=demo&method=tool4poi&user=u32&time=2025-05-09T21:17")
            photograph(page, "debug-a-decision", 720)
            load(page, f"{address}/compare?dataset=demo&runs={ported.id}", needs_map=False)
            photograph(page, "port-a-method", 560)
            page.goto(Path("results/report.html").resolve().as_uri())
            photograph(page, "results-table", 460)
            nearby = mobility.evaluate("demo", "agent.py:Nearby", model=server.model(), split="validation")
            lost = nearby.cases.query("verdict == 'filtered'").iloc[0]
            try_a_fix(page, address, {"run": nearby.id, "user": lost.user, "time": lost.time.isoformat()})
            photograph(page, "build-an-agent", 720)


if __name__ == "__main__":
    main()
