"""Record the README's animation from the dashboard: `python -m docs.tools.animation`. It needs Chromium.

It steps through the case that **Watch a recorded model** opens.
"""

import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import Page, expect

from benchmarks.stopwatch import load, watched_tab
from tests.support.browser import chromium, dashboard, settle

OUTPUT = Path(__file__).parents[2] / "assets" / "explore.gif"
KEPT = {"x": 0, "y": 122, "width": 1280, "height": 486}  # who decided, the map, its legend and the steps
CAPTION_HEIGHT = 44
CAPTIONS = {
    1: "Where does this person go on Saturday night? The star is the truth, which the model never sees.",
    2: "The model calls a tool, and says why. The candidates shrink.",
    3: "Each step shows what it removed, and where it left the truth.",
    6: "The model ranks what is left. This recorded case, on a simulated city, is one that it got right.",
}
SECONDS_A_FRAME = 3.5


def photograph(page: Page, caption: str) -> Image.Image:
    shot = Image.open(io.BytesIO(page.screenshot(clip=KEPT)))
    frame = Image.new("RGB", (shot.width, shot.height + CAPTION_HEIGHT), "#123c6e")
    frame.paste(shot, (0, CAPTION_HEIGHT))
    font = ImageFont.load_default(22)
    ImageDraw.Draw(frame).text((24, CAPTION_HEIGHT / 2), caption, "white", font, anchor="lm")
    return frame


def frames(page: Page, address: str) -> Iterator[Image.Image]:
    load(page, address)
    page.get_by_role("button", name="Watch a recorded model").click()
    page.wait_for_url("**run=**")
    settle(page)
    case = re.sub(r"&(step|tab)=\w+", "", page.url)
    for step, caption in CAPTIONS.items():
        load(page, f"{case}&step={step}")
        yield photograph(page, caption)
    expect(page.get_by_text(f"Step {step} of {step}")).to_be_visible()
    expect(page.get_by_text("Right: the top answer").first).to_be_visible()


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
        images = list(frames(watched_tab(browser), address))
    first, *rest = in_one_palette(images)
    first.save(OUTPUT, save_all=True, append_images=rest, duration=1000 * SECONDS_A_FRAME, loop=0)
    print(f"{OUTPUT}: {len(images)} frames, {OUTPUT.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
