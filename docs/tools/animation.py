"""Record the README's animation from the dashboard: `python -m docs.tools.animation`. It needs Chromium.

A case on the simulated city plays up to the filter that loses the true place. A fork skips that filter, and
plays on to the right answer.
"""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import Page, expect

from benchmarks.stopwatch import click, load, watched_tab
from tests.support.browser import chromium, dashboard, settle

OUTPUT = Path(__file__).parents[2] / "assets" / "explore.gif"
CASE = "dataset=demo&method=tool4poi&user=u32&time=2025-05-09T21:17"
KEPT = {"x": 0, "y": 122, "width": 1280, "height": 486}  # who decided, the map, its legend and the steps
CAPTION_HEIGHT = 44
# Each step's caption, and its seconds.
MISS = (
    ("Where does this person go on Friday at 21:17? The star is the true place.", 2.5),
    ("The agent's first tool finds it among the candidates...", 2),
    ("...and its second throws it away. That step is marked as the one at fault.", 3.5),
)
FORK = "Fork the case there, skip that tool, and run on."
HIT = "Now the answer is right."

Frame = tuple[Image.Image, float]


def photograph(page: Page, caption: str) -> Image.Image:
    shot = Image.open(io.BytesIO(page.screenshot(clip=KEPT)))
    frame = Image.new("RGB", (shot.width, shot.height + CAPTION_HEIGHT), "#123c6e")
    frame.paste(shot, (0, CAPTION_HEIGHT))
    font = ImageFont.load_default(22)
    ImageDraw.Draw(frame).text((24, CAPTION_HEIGHT / 2), caption, "white", font, anchor="lm")
    return frame


def frames(page: Page, address: str) -> Iterator[Frame]:
    forward = page.locator(".st-key-Next-step button:visible")
    load(page, f"{address}/?{CASE}&step=1")
    for step, (caption, seconds) in enumerate(MISS):
        if step:
            click(forward)
        yield photograph(page, caption), seconds
    expect(page.get_by_text("Missed").first).to_be_visible()

    page.get_by_role("tab", name="Fork").click()
    page.get_by_role("button", name="Fork", exact=True).click()
    page.wait_for_url("**trace=**")
    settle(page)
    load(page, re.sub(r"&step=\d+", "", page.url) + f"&step={len(MISS)}")
    while forward.is_enabled():
        yield photograph(page, FORK), 1.2
        click(forward, needs_map=False)  # some steps leave the map as it is
    expect(page.get_by_text("Right: the top answer").first).to_be_visible()
    yield photograph(page, HIT), 3.5


def in_one_palette(images: Sequence[Image.Image]) -> list[Image.Image]:
    """They are reduced together and not dithered, so that nothing flickers and text stays sharp."""
    width, height = images[0].size
    boxes = [(0, row * height, width, (row + 1) * height) for row in range(len(images))]
    strip = Image.new("RGB", boxes[-1][2:])
    for image, box in zip(images, boxes, strict=True):
        strip.paste(image, box)
    reduced = strip.quantize(255, Image.Quantize.MEDIANCUT, kmeans=20000)
    return [reduced.crop(box) for box in boxes]


def main() -> None:
    with TemporaryDirectory() as home, dashboard({"MOBILITY_HOME": home}) as address, chromium() as browser:
        images, seconds = zip(*frames(watched_tab(browser), address), strict=True)
    first, *rest = in_one_palette(images)
    first.save(OUTPUT, save_all=True, append_images=rest, duration=[1000 * each for each in seconds], loop=0)
    print(f"{OUTPUT}: {len(images)} frames, {OUTPUT.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
