import io
import re
import threading
from urllib.parse import urlencode, urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from mobility.datasets.importing import import_dataset
from mobility.figures import palette
from tests.support.browser import choose, dashboard, settle, tab_in
from tests.support.diaries import diary
from tests.support.endpoint import endpoint, error, well_behaved
from tests.support.pages import button, enter, in_window, map_layers, parameters, use_model
from tests.support.tiles import colour_of, tile_server

CASE = "dataset=demo&user=u32&time=2025-05-12T17:19"
MISSED = "dataset=demo&user=u16&time=2025-05-10T11:44"


def steps(page):
    return page.locator(".steps > li")


def counts(page):
    return [
        int(re.findall(r"[\d,]+", text)[-1].replace(",", ""))
        for text in page.locator(".steps .count").all_inner_texts()
    ]


def painted(page, *colours):
    """Where the map has pixels of these colours, once it has any and has stopped changing."""
    page.mouse.move(0, 0)
    before = None
    for _ in range(100):
        picture = Image.open(io.BytesIO(page.get_by_test_id("stDeckGlJsonChart").first.screenshot())).convert(
            "RGB"
        )
        pixels = np.array(picture, int)
        found = np.any([np.abs(pixels - palette.rgba(each)[:3]).max(axis=2) < 4 for each in colours], axis=0)
        if found.any() and np.array_equal(found, before):
            return found
        before = found
        page.wait_for_timeout(200)
    raise AssertionError(f"the map never painted {colours}")


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def test_a_model_s_run_is_watched_cancelled_refused_forked_and_kept(page):
    turns, reached = threading.Semaphore(0), threading.Event()

    def slow(body):
        reached.set()
        turns.acquire(timeout=120)
        return well_behaved(body)

    with endpoint(lambda _: error(401, "Bad key")) as server, dashboard(server.env) as address:
        page.goto(f"{address}/?{MISSED}&tab=prompt")
        use_model(page)
        expect(page.get_by_text("Press Run to ask scripted")).to_be_visible()
        expect(page.get_by_text("Nothing has been sent")).to_be_visible()
        assert not server.requests
        button(page, "Run").click()
        in_window(page, page.get_by_role("alert").filter(has_text="key"))
        expect(page.get_by_text("scripted was asked. No reply came.")).to_be_visible()
        expect(page.get_by_text("Nothing has been sent")).to_have_count(0)

        server.script = slow
        server.requests.clear()
        button(page, "Run").dblclick()
        in_window(page, button(page, "Cancel"))
        expect(button(page, "Run")).to_be_disabled()
        assert reached.wait(120)
        button(page, "Cancel").click()
        expect(page.get_by_role("alert")).to_contain_text("Stopped before the model answered")
        assert len(server.requests) == 1
        turns.release()  # the request that was abandoned

        server.requests.clear()
        button(page, "Run").click()
        for shown in (1, 2):
            turns.release()
            expect(steps(page)).to_have_count(shown)
        page.get_by_text("Show truth").click()
        expect(page).to_have_url(re.compile("truth=0"))
        page.reload()
        expect(steps(page)).to_have_count(2)
        turns.release(10)
        expect(page.locator(".verdict")).to_contain_text("Answer:")
        expect(page.locator(".verdict")).not_to_contain_text("Truth")
        left = counts(page)
        assert left == sorted(left, reverse=True) and left[0] > left[-1]
        assert len(server.requests) == steps(page).filter(has=page.locator(".chip.model")).count()

        use_model(page)
        button(page, "scripted").click()
        page.locator("summary").filter(has_text="Options").click()
        enter(page, "Timeout, in seconds", "30")
        page.keyboard.press("Escape")
        expect(steps(page).last).to_contain_text("model")
        asked, sent = urlencode(parameters(page)), len(server.requests)

        page.get_by_role("tab", name="Fork").click()
        button(page, "Fork").click()
        expect(
            page.get_by_text(re.compile("Fork 1: no Rerank at step ., then scripted, from Model run 1"))
        ).to_be_visible()
        page.get_by_role("tab", name="Side by side").click()
        expect(page.locator(".st-key-side-0-title")).to_contain_text("Fork 1")
        expect(page.locator(".st-key-side-1-title")).to_contain_text("Original")
        forked = urlencode(parameters(page))
        assert len(server.requests) == sent

    with dashboard() as address:
        page.goto(f"{address}/?{asked}")
        expect(page.get_by_text("Decided by scripted")).to_be_visible()
        page.goto(f"{address}/?{forked}")
        expect(page.locator(".st-key-side-0-title")).to_contain_text("Fork 1")
        expect(steps(page).filter(has_text="Rerank")).to_have_count(0)
        page.goto(f"{address}/?{MISSED}&trace=0123456789ab")
        expect(page.get_by_role("alert")).to_contain_text("is not in this workspace")
        expect(steps(page)).to_have_count(0)
    assert not page.outside_requests


def test_a_deep_link_on_a_cold_server_then_stepping_back_with_the_camera_held(serve, painted_page):
    page = painted_page
    page.goto(f"{serve()}/?{CASE}&method=tool4poi&step=8")
    expect(page.locator(".current .title")).to_have_text("Rerank")
    settle(page)
    in_window(page, "canvas", ".legend", ".verdict", ".steps", ".st-key-player")
    assert page.locator(".st-key-controls").bounding_box()["height"] < 70

    sea = palette.GROUND["light"]["water"]
    at_first = painted(page, sea)
    page.mouse.move(200, 300)
    page.mouse.down()
    page.mouse.move(330, 360, steps=4)
    page.wait_for_timeout(500)
    page.mouse.up()
    moved, top_answer = painted(page, sea), painted(page, palette.ANSWER)
    page.locator(".st-key-Previous-step button:visible").click()
    expect(page.locator(".current .title")).to_have_text("Cut to 20")
    settle(page)
    assert overlap(at_first, moved) < 0.8 < 0.97 < overlap(moved, painted(page, sea))
    assert not np.array_equal(top_answer, painted(page, palette.ANSWER))
    assert parameters(page)["step"] == "7"

    rows, columns = np.nonzero(painted(page, palette.ANSWER))
    page.locator("canvas").first.click(position={"x": columns.mean(), "y": rows.mean()}, force=True)
    expect(page.locator("tr.picked")).to_contain_text(re.compile(r"^1\D"))


def test_rules_are_played_back_and_each_action_is_one_step_of_the_history(serve, page):
    page.goto(f"{serve()}/?{CASE}&method=agentmob")
    expect(steps(page)).to_have_count(1)
    choose(page, "Method", "tool4poi · paper")
    # A slow machine could miss a step that is briefly on screen. tests/ui checks what playback hides.
    with page.expect_event("framenavigated", lambda frame: parameters(frame).get("step") == "2"):
        page.get_by_role("button", name="Run", exact=True).click()
    page.locator(".st-key-Last-step button:visible").click(force=True)  # playback may have got there first
    expect(page).to_have_url(re.compile("step=8"))
    expect(page.get_by_text("Right: the top answer")).to_be_visible()

    page.get_by_role("tab", name="Ranking").click()
    expect(page.get_by_text("Km from last")).to_be_in_viewport()

    page.get_by_role("tab", name="Funnel and ranks").click()
    expect(page).to_have_url(re.compile("tab=funnel"))  # the tab makes an entry of its own
    entries = page.evaluate("history.length")
    button(page, "Find").click()
    page.get_by_role("menuitem", name="removed by a filter").click()
    expect(page.locator(".verdict")).to_contain_text("removed the truth")
    # The case is a random one, and its truth had no rank if every place was still a candidate.
    lost = re.compile(r"lost here.*The truth (was number .*, and )?is lost here: .*region")
    expect(page.locator(".current")).to_contain_text(lost)
    assert page.evaluate("history.length") == entries + 1
    chosen = page.get_by_role("combobox", name="Time").input_value()
    page.get_by_role("combobox", name="Time").click()
    in_window(page, page.get_by_role("option", name=chosen, exact=True))
    page.keyboard.press("Escape")
    page.go_back()
    expect(page.get_by_text("Right: the top answer")).to_be_visible()
    page.locator(".steps .head").filter(has_text="filterByRegions").click()
    region = page.locator(".current").filter(has_text="filterByRegions").locator(".arguments .chip").first
    expect(region).to_be_visible()
    settle(page)
    assert f'"t": "{region.inner_text()}"' in map_layers(page)


def test_tabs_share_neither_case_nor_key(serve, page):
    with endpoint() as server:
        address = serve(**server.env)
        keyed, other = page, tab_in(page.context)
        keyed.goto(f"{address}/?{CASE}")
        use_model(keyed, key="sk-only-in-one-tab")
        other.goto(f"{address}/?dataset=demo&user=u07")
        expect(other.get_by_text("Decided by rules")).to_be_visible()
        use_model(other)
        for tab, sends_key in ((other, False), (keyed, True)):
            server.headers.clear()
            tab.get_by_role("button", name="Run", exact=True).click()
            expect(tab.get_by_text("Decided by scripted")).to_be_visible()
            assert {"sk-only" in str(headers) for headers in server.headers} == {sends_key}
    assert (parameters(keyed)["user"], parameters(other)["user"]) == ("u32", "u07")


def test_a_case_is_drawn_over_street_tiles_once_they_are_asked_for(serve, painted_page, tmp_path):
    page = painted_page
    import_dataset(diary(tmp_path), "mine")
    with tile_server() as tiles:
        # The browser's requests for CARTO's style are answered here, with one that names the loopback server.
        source = {"type": "raster", "tiles": ["https://tiles.invalid/{z}/{x}/{y}.png"], "tileSize": 256}
        style = {
            "version": 8,
            "sources": {"t": source},
            "layers": [{"id": "t", "type": "raster", "source": "t"}],
        }
        local = tiles.env["MOBILITY_TILE_URL"].partition("/{z}")[0]
        page.route("**/style.json*", lambda route: route.fulfill(json=style))
        page.route(
            "https://tiles.invalid/**",
            lambda route: route.fulfill(response=route.fetch(url=local + urlsplit(route.request.url).path)),
        )
        page.goto(f"{serve()}/?dataset=mine")
        expect(steps(page).first).to_be_visible()
        assert not tiles.asked
        with page.expect_response("https://tiles.invalid/**"):
            button(page, "Show streets").click()
        colours = {"#{:02x}{:02x}{:02x}".format(*colour_of(x, y)) for x in range(4) for y in range(4)}
        assert painted(page, *colours).mean() > 0.5
        assert painted(page, palette.ANSWER).any()
        in_window(page, ".legend", ".st-key-player")
        page.unroute_all(behavior="ignoreErrors")
