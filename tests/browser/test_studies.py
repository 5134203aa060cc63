import json
import shutil
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from mobility.api import evaluate
from mobility.datasets.importing import import_dataset
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.store import collection_stores
from mobility.figures.exports import exported
from mobility.methods.options import configure
from tests.support.browser import settle
from tests.support.pages import button, download, map_layers, open_offline
from tests.support.scenes import gym_scene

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


def test_the_demo_is_presented_by_keyboard_with_each_truth_held_back(serve, page):
    page.goto(f"{serve()}/studies")
    expect(page.get_by_text("How common:")).to_be_visible()
    button(page, "Present").click()
    expect(page.get_by_text("Case 1 of 6")).to_be_visible()
    expect(page.get_by_role("link", name="Compare")).to_be_hidden()
    press(page, "t", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight")
    expect(page.get_by_role("heading")).to_have_text("What do the filters keep?")
    expect(page.locator(".current .ordinal")).to_have_text("3")
    assert page.locator(".legend").bounding_box()["y"] < button(page, "Contents").bounding_box()["y"]

    def signs():
        return [sign for sign in (*SIGNS_OF_THE_TRUTH, "How common") if sign in shown_text(page)]

    assert not signs()
    assert "★" not in map_layers(page)
    press(page, "n")
    expect(page.locator(".funnel")).to_be_visible()
    assert not signs()
    press(page, "t")
    expect(page.locator(".funnel")).to_contain_text("★")
    expect(page.locator("table")).to_contain_text("★")
    assert "★" in map_layers(page)
    assert {"Truth:", "Missed:", "How common"} <= set(signs())
    assert page.outside_requests == []


def test_a_collection_is_imported_arranged_and_exported_again(serve, page, browser, tmp_path):
    studies = (
        Study(gym_scene(), "First"),
        Study(gym_scene(plan="agentmob"), "Second"),
        Study(gym_scene(), "Third"),
    )
    sent = tmp_path / "sent.json"
    sent.write_bytes(content := exported(Collection("From afar", studies), "json"))
    (tmp_path / "cut.json").write_bytes(content[:900])
    page.goto(f"{serve()}/studies")
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "cut.json")
    expect(page.get_by_test_id("stAlert")).to_contain_text("cut.json is damaged")
    settle(page)  # the uploader is replaced by an empty one
    page.locator("input[type=file]").set_input_files(sent)
    expect(page.get_by_role("heading")).to_have_text("First")

    button(page, "Remove").click()
    button(page, "Remove it").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Second")
    button(page, "Down").click()
    expect(button(page, "2. Second")).to_be_visible()
    button(page, "Edit").click()
    page.get_by_label("Title").fill("Last")
    button(page, "Save changes").click()
    expect(button(page, "2. Last")).to_be_visible()

    button(page, "Export collection").click()
    returned = json.loads(download(page, "JSON", tmp_path).read_bytes())
    assert [case["title"] for case in returned["cases"]] == ["Third", "Last"]
    offline = open_offline(browser, download(page, "HTML", tmp_path))
    offline.keyboard.press("ArrowDown")
    expect(offline.get_by_role("heading")).to_have_text("Last")
    before = offline.locator(".scale").inner_text()
    offline.locator(".map").hover()
    offline.mouse.wheel(0, -900)
    expect(offline.locator(".scale")).not_to_have_text(before)
    assert offline.incidents == []

    page.keyboard.press("Escape")
    button(page, "Manage").click()
    button(page, "Delete collection").click()
    button(page, "Delete it").click()
    expect(button(page, "Make a copy")).to_be_visible()
    assert collection_stores() == []

    page.get_by_role("tab", name="Suggestions").click()
    button(page, "Evaluate both agents").click()
    button(page.locator("[class*=st-key-card-Truth-lost]"), "Save").click()
    button(page, "Save case").click()
    expect(page.get_by_text("Saved in My cases")).to_be_visible()
    assert "of 1,000 cases" in collection_stores()[0].entries()[0].notes
