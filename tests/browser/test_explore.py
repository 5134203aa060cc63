import io
import re
import threading
from urllib.parse import parse_qs, urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import mobility
from mobility.figures import palette
from tests.support.browser import choose, new_tab, settle
from tests.support.endpoint import endpoint, well_behaved

CASE = "dataset=demo&user=u32&time=2025-05-12T17:19"


def steps(page):
    return page.locator(".steps > li")


def counts(page):
    return [
        int(re.findall(r"[\d,]+", text)[-1].replace(",", ""))
        for text in page.locator(".steps .count").all_inner_texts()
    ]


def parameter(page, name):
    return parse_qs(urlsplit(page.url).query)[name][0]


def painted(page, colour):
    """Where the map has pixels of a colour, once it has any and has stopped changing."""
    page.mouse.move(0, 0)
    before = None
    for _ in range(100):
        picture = Image.open(io.BytesIO(page.get_by_test_id("stDeckGlJsonChart").first.screenshot())).convert(
            "RGB"
        )
        found = np.abs(np.array(picture, int) - palette.rgba(colour)[:3]).max(axis=2) < 4
        if found.any() and np.array_equal(found, before):
            return found
        before = found
        page.wait_for_timeout(200)
    raise AssertionError(f"the map never painted {colour}")


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def use_model(page, key=None):
    page.get_by_role("button", name="Rules", exact=True).click()
    page.get_by_role("radio", name="Model").click()
    for label, value in (("Model name", "scripted"), ("Key", key)):
        if value:
            page.get_by_label(label, exact=True).fill(value)
            page.keyboard.press("Enter")
            settle(page)
    page.keyboard.press("Escape")


def test_steps_arrive_one_by_one_from_a_slow_model_and_survive_clicks_and_a_reload(serve, page):
    turns = threading.Semaphore(0)

    def slow(body):
        turns.acquire(timeout=120)
        return well_behaved(body)

    with endpoint(slow) as server:
        page.goto(serve(**server.env))
        choose(page, "User", "u16")
        choose(page, "Time", "Sat 10 May 2025 11:44")
        use_model(page)
        expect(page.get_by_text("Press Run to ask scripted")).to_be_visible()
        assert not server.requests

        page.get_by_role("button", name="Run", exact=True).click()
        for shown in (1, 2):
            turns.release()
            expect(steps(page)).to_have_count(shown)
        page.get_by_text("Show truth").click()
        page.reload()
        expect(steps(page)).to_have_count(2)
        turns.release(10)
        expect(page.get_by_role("status").filter(has_text="Answer:")).to_be_visible()

    left = counts(page)
    assert left == sorted(left, reverse=True)
    assert left[0] > left[1] > left[-1]
    expect(steps(page).last).to_contain_text("model")
    assert len(server.requests) == steps(page).filter(has=page.locator(".chip.model")).count()
    assert painted(page, palette.ANSWER).any()
    assert not page.outside_requests


def test_a_deep_link_on_a_cold_server_then_stepping_back_with_the_camera_held(serve, page):
    page.goto(f"{serve()}/?{CASE}&method=tool4poi&step=8")
    expect(page.locator(".current .title")).to_have_text("Rerank")
    settle(page)
    assert page.get_by_role("button", name="Play").bounding_box()["y"] < 860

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
    assert parameter(page, "step") == "7"

    rows, columns = np.nonzero(painted(page, palette.ANSWER))
    page.locator("canvas").first.click(position={"x": columns.mean(), "y": rows.mean()}, force=True)
    expect(page.locator("tr.picked")).to_contain_text(re.compile(r"^1\D"))


def test_rules_are_played_back_and_every_tab_draws(serve, page):
    page.goto(f"{serve()}/?{CASE}&method=agentmob")
    expect(steps(page)).to_have_count(1)
    choose(page, "Method", "tool4poi · paper")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(steps(page)).to_have_count(2)
    expect(page.get_by_text("Right: the top answer")).to_have_count(0)
    page.locator(".st-key-Last-step button:visible").click()
    expect(page.get_by_text("Right: the top answer")).to_be_visible()

    for tab, sign in {
        "Ranking": "Km from last",
        "Why not this place?": "Evidence before the target time",
        "Side by side": "They part at step 1",
        "This user's week": "visits right",
        "Prompt and reply": "No model was called",
        "JSON": "The history allowed",
    }.items():
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_text(sign)).to_be_visible()
        settle(page)

    page.get_by_role("button", name="Random case").click()
    page.get_by_role("menuitem", name="OOH").click()
    expect(page.locator(".verdict")).to_contain_text("OOH")
    page.get_by_role("button", name="Options").click()
    page.get_by_role("textbox", name="Any moment").fill("2025-05-01 03:33")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_contain_text("there is no truth")


def test_a_stored_run_is_shown_without_a_model_and_a_bad_link_says_why(serve, page):
    with endpoint() as server:
        run = mobility.evaluate("demo", "tool4poi", model=server.model(), limit=1)
        case, asked = run.cases.iloc[0], len(server.requests)
        address = serve(**server.env)
        page.goto(f"{address}/?dataset=demo&run={run.id}&user={case.user}&time={case.time:%Y-%m-%dT%H:%M:%S}")
        expect(page.get_by_text("The decision stored in the run")).to_be_visible()
        expect(steps(page).last).to_contain_text("model")
        assert len(server.requests) == asked

    page.goto(f"{address}/?dataset=demo&user=nobody")
    expect(page.get_by_role("alert")).to_contain_text("has no user 'nobody'")
    page.get_by_role("button", name="Open another case").click()
    expect(steps(page).first).to_be_visible()


def test_tabs_share_neither_case_nor_key(serve, browser):
    with endpoint() as server:
        address = serve(**server.env)
        keyed, other = new_tab(browser), new_tab(browser)
        keyed.goto(f"{address}/?{CASE}")
        use_model(keyed, key="sk-only-in-one-tab")
        other.goto(f"{address}/?dataset=demo&user=u07")
        expect(other.get_by_text("Decided by rules")).to_be_visible()
        use_model(other)
        for tab, sends_key in ((other, False), (keyed, True)):
            server.headers.clear()
            tab.get_by_role("button", name="Run", exact=True).click()
            expect(tab.get_by_role("status").filter(has_text="Answer:")).to_be_visible()
            assert {"sk-only" in str(headers) for headers in server.headers} == {sends_key}
    assert (parameter(keyed, "user"), parameter(other, "user")) == ("u32", "u07")
