"""Take the guides' pictures from the dashboard: `python -m docs.tools.pictures`. It needs Chromium."""

import io
import os
import re
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page

import mobility
from benchmarks.stopwatch import load, watched_tab
from tests.support.browser import chromium, dashboard

GUIDES = Path(__file__).parents[1] / "guides"


def save_files_of(guide: str) -> None:
    """Write the files that a guide shows, each of which opens with its name in a comment."""
    text = (GUIDES / f"{guide}.md").read_text("utf-8")
    for block, name in re.findall(r"^```\w+\n(# (\w+\.\w+)\n.*?)^```", text, re.DOTALL | re.MULTILINE):
        Path(name).write_text(block, "utf-8")


def photograph(page: Page, guide: str, height: int) -> None:
    shot = Image.open(io.BytesIO(page.screenshot(clip={"x": 0, "y": 0, "width": 1280, "height": height})))
    shot.convert("RGB").quantize(128).save(GUIDES / f"{guide}.png", optimize=True)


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
        with dashboard() as address, chromium() as browser:
            page = watched_tab(browser)
            load(page, f"{address}/?dataset=demo&method=tool4poi&user=u32&time=2025-05-09T21:17")
            photograph(page, "debug-a-decision", 720)
            load(page, f"{address}/compare?dataset=demo&runs={ported.id}", needs_map=False)
            photograph(page, "port-a-method", 560)
            page.goto(Path("results/report.html").resolve().as_uri())
            photograph(page, "results-table", 460)


if __name__ == "__main__":
    main()
