"""Hostile place names, and the same text from a model, followed through every page and export."""

import csv
from urllib.parse import quote
from xml.etree import ElementTree

from playwright.sync_api import expect

from mobility.api import evaluate
from mobility.datasets.store import save_dataset
from mobility.methods.options import configure
from tests.support.browser import settle
from tests.support.endpoint import endpoint
from tests.support.imports import write
from tests.support.pages import button, download, map_layers, open_offline, watch
from tests.support.scenes import HOSTILE, HOSTILE_REASON, hostile_model, hostile_town

CASE = "dataset=hostile&user=ann&time=2024-01-07T13:00"
TITLE = " ".join(HOSTILE)
PASTED = "x --flag -- -> <- <-> >= <= ~= http://127.0.0.1:9/x www.a.test a@b.test :smile: :material/add:"


def shows(within, *texts):
    for text in texts or HOSTILE:
        expect(within.get_by_text(text).first).to_be_attached()
    expect(within.locator("img[src=x], img[src$='/x'], a[href$='/x'], .katex")).to_have_count(0)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)
    return page.get_by_role("tabpanel").filter(visible=True).first


def map_is_sound(page):
    chart = page.get_by_test_id("stDeckGlJsonChart").first
    expect(chart.locator("canvas").first).to_be_visible()
    assert '"@@=((' not in map_layers(page)
    assert "@@=((" in map_layers(page)


def stored_run(server):
    save_dataset(hostile_town(days=6).dataset)
    config = configure("agentmob", model=server.model(HOSTILE[0]))
    return evaluate("hostile", config, protocol="chronological", workers=1)


def test_in_explore_case_studies_and_exports(serve, page, browser, tmp_path):
    with endpoint(hostile_model) as server:
        run = stored_run(server)
    watch(page).goto(f"{serve()}/?{CASE}&run={run.id}")
    page.locator(".steps .head").filter(has_text="Controller").click()
    shows(page.locator(".current"), HOSTILE_REASON)
    map_is_sound(page)
    shows(open_tab(page, "Ranking"))
    shows(open_tab(page, "Prompt and reply"), *HOSTILE[:5])
    for name in ("Why not this place?", "Fork", "Side by side", "This user's week", "JSON"):
        open_tab(page, name)
        shows(page, HOSTILE_REASON)

    button(page, "Save").click()
    page.get_by_label("Title").fill(TITLE)
    page.get_by_label("Notes").fill(f"Notes {TITLE}")
    page.get_by_label("Or start a new one").fill(HOSTILE[1])
    button(page, "Save case").click()
    shows(page, f"Saved in {HOSTILE[1]}")

    page.get_by_role("link", name="Case studies").click()
    shows(page.locator(".st-key-case-list"), TITLE)
    shows(page, f"Notes {TITLE}")
    shows(page.locator("table"))
    button(page, "Export").click()
    drawn = "".join(ElementTree.parse(download(page, "SVG", tmp_path)).getroot().itertext())
    assert sum(text in drawn for text in HOSTILE) >= 5  # the top five
    offline = open_offline(browser, download(page, "HTML", tmp_path))
    offline.locator(".steps .head").filter(has_text="Controller").click()
    offline.keyboard.press("t")
    shows(offline.locator("table"))
    shows(offline, HOSTILE_REASON, f"Notes {TITLE}")
    expect(offline).to_have_title(TITLE)

    page.keyboard.press("Escape")
    open_tab(page, "Suggestions")
    shows(page, "Rescued by the controller")
    button(page, "Present").click()
    page.locator(".steps .head").filter(has_text="Controller").click()
    shows(page.locator(".current"), HOSTILE_REASON)
    shows(page.get_by_role("heading"), TITLE)
    map_is_sound(page)
    assert page.incidents == offline.incidents == page.outside_requests == []


def test_in_compare_its_tables_and_data(serve, page, tmp_path):
    with endpoint(hostile_model) as server:
        run = stored_run(server)
    run.rename(f"{HOSTILE[3]} {HOSTILE[4]} {HOSTILE[5]} {HOSTILE[0]}")
    address = serve()
    watch(page).goto(f"{address}/compare?dataset=hostile&more=1")
    expect(page.locator(".chart .label").get_by_text("markov").first).to_be_attached()
    settle(page)
    shows(page, run.name)
    latex = download(page, "LaTeX", tmp_path).read_text(encoding="utf-8")
    assert r"=1+1 \$a\_b\$ \& 50\% 渋谷" in latex
    assert "<img" not in latex

    page.get_by_role("radio", name="Why does it miss?").click()
    shows(open_tab(page, "Cases").locator(".listing"))
    button(page, "More").click()
    with download(page, "These cases as CSV", tmp_path).open(encoding="utf-8-sig", newline="") as file:
        truths = {row["Truth"] for row in csv.DictReader(file)}
    assert truths == {f"'{text}" if text[0] in "=@" else text for text in HOSTILE}

    page.goto(f"{address}/data?dataset=hostile&tiles=off")
    expect(page.get_by_test_id("stDeckGlJsonChart").locator("canvas").first).to_be_visible()
    open_tab(page, "Import")
    rows = (f"ann,2024-01-01 0{n}:00,{HOSTILE[n]},{HOSTILE[n + 3]},40.7{n},-74" for n in range(3))
    table = write(tmp_path, "a.csv", "\n".join(["user,time,place,category,lat,lon", *rows]))
    page.locator("input[type=file]").set_input_files(table)
    expect(page.get_by_text("3 visits, 1 user and 3 places")).to_be_visible()
    shows(page.get_by_test_id("stDataFrame").filter(visible=True))

    page.goto(f"{address}/?dataset=hostile&method={quote(PASTED)}")
    alert = page.get_by_role("alert").first
    alert.select_text()
    assert PASTED in page.evaluate("getSelection().toString()")
    expect(alert.locator("a")).to_have_count(0)
    assert page.incidents == page.outside_requests == []
