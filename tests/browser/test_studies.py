import shutil
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from mobility.api import evaluate
from mobility.datasets.importing import import_dataset
from mobility.methods.options import configure
from tests.support.browser import settle
from tests.support.pages import button, download, open_offline

SIGNS_OF_THE_TRUTH = ("★", "Truth:", "Missed:", "Right:", "IH:", "OOH:", "lost here")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def shown_text(page):
    return " ".join(page.locator(".ml").all_inner_texts())


def test_a_truth_lost_to_a_filter_in_new_york_is_forked_saved_presented_and_exported(
    real_data, serve, page, browser, home, tmp_path
):
    import_dataset(real_data / "nyc" / "checkins.csv.gz", "nyc")
    evaluate("nyc", configure("tool4poi"), limit=150, workers=1)
    address = serve()

    page.goto(f"{address}/studies?dataset=nyc&tiles=off")
    page.get_by_role("tab", name="Suggestions").click()
    card = page.locator("[class*=st-key-card-Truth-lost]")
    expect(card).to_contain_text("of 150 cases")
    button(card, "Open in Explore").click()
    expect(page.get_by_text("The decision stored in the run")).to_be_visible()
    expect(page.locator(".verdict")).to_contain_text("removed the truth")
    user = parse_qs(urlsplit(page.url).query)["user"][0]
    truth = page.locator(".verdict .place").last.inner_text()

    blamed = page.locator(".steps > li").filter(has_text="lost here")
    tool, step = blamed.locator(".title").inner_text(), int(blamed.locator(".ordinal").inner_text())
    assert tool.startswith("filterBy")
    blamed.locator(".head").click()
    expect(page.locator(".current .title")).to_have_text(tool)
    expect(page.locator(".current")).to_contain_text("The truth was number")
    expect(page.locator(".current")).to_contain_text(f"is lost here: {truth}")
    page.get_by_role("tab", name="Fork").click()
    expect(page.get_by_role("combobox", name=f"At step {step}")).to_have_value("Skip this step")
    button(page, "Fork").click()
    expect(page.locator(".steps .title").filter(has_text=tool)).to_have_count(0)
    settle(page)
    expect(page.locator(".current .title")).to_have_text("Rerank")
    expect(page.locator(".current")).to_contain_text("The truth is number")
    titles = page.locator(".steps .title").all_inner_texts()

    button(page, "Save").click()
    page.get_by_label("Title").fill(f"User {user} without the filter")
    page.get_by_label("Notes").fill("The filter was to blame.")
    button(page, "Save case").click()
    expect(page.get_by_text("Saved in My cases")).to_be_visible()

    for gone in ("runs", "datasets"):
        shutil.rmtree(home / gone)
    page.goto(f"{address}/studies?tiles=off")
    button(page, "Present").click()
    expect(page.get_by_text(f"Step 1 of {len(titles)}")).to_be_visible()
    expect(page.get_by_role("heading")).to_have_text("User A without the filter")
    press(page, *["ArrowRight"] * (step - 1), "t")
    expect(page.locator(".current")).to_contain_text("The truth is number")
    expect(page.locator(".verdict")).to_contain_text(f"Truth: {truth}")
    press(page, "Escape")
    button(page, "Exit").click()

    button(page, "Export").click()
    file = download(page, "HTML", tmp_path)
    assert f"User {user} " not in file.read_text(encoding="utf-8")
    offline = open_offline(browser, file)
    for position, title in enumerate(titles, 1):
        expect(offline.locator(".current .title")).to_have_text(title)
        expect(offline.locator(".map .top")).to_have_count(0 if position == 1 else 5)
        assert not [sign for sign in SIGNS_OF_THE_TRUTH if sign in shown_text(offline)]
        expect(offline.locator(".map .truth")).to_have_count(0)
        offline.keyboard.press("ArrowRight")
    expect(offline.locator(".map .truth")).to_be_visible()  # it comes after the last step
    offline.keyboard.press("t")
    expect(offline.locator(".map .truth")).to_have_count(0)
    offline.keyboard.press("t")
    expect(offline.locator(".map .truth")).to_be_visible()
    expect(offline.locator(".verdict")).to_contain_text(f"Truth: {truth}")
    expect(offline.get_by_text("The filter was to blame.")).to_be_visible()
    assert offline.incidents == page.outside_requests == []
