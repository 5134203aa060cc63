"""Saving, presenting and exporting a scripted model's case, on a laptop's screen."""

import re

from playwright.sync_api import expect

from mobility.api import predict
from mobility.datasets.importing import import_dataset
from mobility.datasets.store import rename_dataset
from mobility.explain.studies.model import Study
from mobility.explain.studies.store import collection_stores
from tests.support.browser import settle, wait_until
from tests.support.endpoint import endpoint
from tests.support.imports import write
from tests.support.pages import button, download, in_window, map_layers, open_offline, parameters, use_model
from tests.support.tiles import tile_server

NOON = "2024-01-14T12:00"


def diary(folder, north=0.0):
    """Two people with one routine, which user 113 breaks on the last day by going far away."""
    rows = [
        f"{user},2024-01-{day:02} {8 + n + day % 3:02}:{user % 60:02},p{n},K{n % 2},"
        f"{40.7 + north + n / 90},{-74 + n * n / 900}"
        for user in (113, 58)
        for day in range(1, 14)
        for n in range(7)
    ]
    rows += [
        f"58,2024-01-13 23:00,far,K0,{41.1 + north},-73.5",
        f"113,2024-01-14 12:00,far,K0,{41.1 + north},-73.5",
    ]
    return write(folder, f"diary-{north}.csv", "\n".join(["user,time,place,category,lat,lon", *rows]))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def concealed(page):
    expect(page.locator(".verdict")).not_to_contain_text("Truth")
    assert not page.locator(".notes").count() + page.get_by_text("★").count()


def test_a_models_case_is_saved_presented_exported_and_opened_again(serve, page, browser, tmp_path):
    import_dataset(diary(tmp_path), "diary")
    with endpoint() as model, tile_server() as tiles:
        address = serve(**model.env, **tiles.env)
        page.goto(f"{address}/?dataset=diary&method=agentmob&user=113&time={NOON}&fast_days=5")
        use_model(page)
        button(page, "Run").click()
        expect(page.get_by_text("Decided by scripted")).to_be_visible()
        expect(page.locator(".verdict")).to_contain_text("Answer")  # so that every step has arrived
        settle(page)
        titles, asked = page.locator(".steps .title").all_inner_texts(), len(model.requests)

        button(page, "Save").click()
        expect(page.locator(".written")).to_be_visible()  # the menu has its full height
        in_window(page, button(page, "Save case"))
        settle(page)
        at_first = button(page, "Save case").bounding_box()
        page.get_by_label("Notes").fill("113 went far, unlike 58.\n" + "A long story. " * 80)
        page.keyboard.press("Escape")
        expect(page.get_by_label("Notes")).to_be_hidden()
        button(page, "Save").click()
        expect(page.locator(".written")).to_contain_text("113 went far")
        settle(page)
        assert button(page, "Save case").bounding_box() == at_first
        page.get_by_label("Or start a new one").fill("Talk")
        page.keyboard.press("Tab")
        page.get_by_label("Title").fill("Where does 113 go?")
        button(page, "Save case").dblclick()
        expect(page.get_by_text("Saved in Talk").first).to_be_visible()
        settle(page)
        [talk] = collection_stores()
        [saved] = talk.entries()
        assert (saved.title, saved.notes[:12]) == ("Where does 113 go?", "113 went far")

        talk.add(Study(predict("diary", "58", NOON, "agentmob").scene, "And 58?"))
        talk.add(Study(predict("diary", "113", "2024-01-14T11:59", "markov").scene, "113 again"))
        rename_dataset("diary", "renamed")
        import_dataset(diary(tmp_path, north=0.1), "diary")
        page.get_by_role("link", name="Case studies").click()
        button(page, "Present").click()
        button(page, "Yes to the 5 left").click()
        button(page, "Start").click()
        expect(page.get_by_role("heading")).to_have_text("Where does A go?")
        expect(page.locator(".verdict")).not_to_contain_text("Answer")
        press(page, " ", "PageDown", "ArrowRight", "PageUp")
        expect(page.locator(".current .ordinal")).to_have_text("3")
        page.get_by_test_id("stDeckGlJsonChart").click(position={"x": 30, "y": 300})
        press(page, *[" "] * (len(titles) - 3))
        expect(page.locator(".verdict")).to_contain_text("Answer")
        concealed(page)
        assert "★" not in map_layers(page)
        button(page, "Show streets").click()
        expect(button(page, "Hide streets")).to_be_visible()
        press(page, " ")
        expect(page.locator(".notes")).to_contain_text("A went far, unlike B.")
        in_window(page, ".verdict", ".notes", ".current .head", ".legend", button(page, "Contents"))
        expect(button(page, "Hide streets")).to_be_visible()  # Space did not press it
        press(page, "ArrowLeft")
        concealed(page)

        press(page, "ArrowDown")
        expect(page.locator("header .soft")).to_contain_text("User B")
        press(page, "t")
        expect(page.locator(".verdict")).to_contain_text("no truth")
        for _ in range(2):
            page.go_back()
            settle(page)
        expect(page.get_by_role("heading")).to_have_text("Where does A go?")
        concealed(page)
        press(page, "t")
        expect(page).to_have_url(re.compile("truth=1"))
        page.reload()
        expect(page.locator(".notes")).to_be_visible()
        press(page, "Escape", "Escape")
        expect(button(page, "3. A again")).to_be_visible()
        expect(page.locator(".verdict")).to_have_count(0)
        assert not page.get_by_text("113").count()
        button(page, "Exit").click()

        button(page, "Export").click()
        expect(page.locator(".written")).to_contain_text("A went far, unlike B.")
        offline = open_offline(browser, download(page, "HTML", tmp_path))
        assert tiles.asked == []
        page.get_by_text("Street tiles in a figure").click()
        wait_until(page, lambda: tiles.asked, "the server to take the click")
        settle(page)
        figure = download(page, "SVG", tmp_path).read_text(encoding="utf-8")
        assert all(part in figure for part in ("<image", "© Loopback maps", "with scripted", "User A"))
        page.keyboard.press("Escape")

        expect(offline.locator(".verdict")).not_to_contain_text("Answer")
        for _ in titles[1:]:
            offline.keyboard.press("PageDown")
        concealed(offline)
        offline.keyboard.press(" ")
        expect(offline.locator(".notes")).to_contain_text("A went far, unlike B.")
        in_window(offline, ".verdict", ".notes", ".current .head", ".map .truth")
        button(offline, "Back ←").click()
        concealed(offline)
        assert offline.incidents == []

        button(page, "Open in Explore").click()
        expect(page.get_by_text("Case study 1: Where does 113 go?").first).to_be_visible()
        expect(page.locator(".steps .title")).to_have_text(titles)
        expect(page.get_by_text("Decided by scripted")).to_be_visible()
        assert parameters(page).items() >= {"dataset": "renamed", "user": "113", "fast_days": "5"}.items()
        assert len(model.requests) == asked
