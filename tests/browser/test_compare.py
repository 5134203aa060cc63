import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from mobility.api import evaluate, open_timeline
from mobility.core.errors import CancelledError
from mobility.core.progress import silent
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import stored_runs
from mobility.evaluation.runs.suites import with_baselines
from mobility.methods.options import configure
from mobility.ui.resources import jobs
from tests.support.browser import choose, settle
from tests.support.endpoint import endpoint, well_behaved

HOSTILE = "<img src=x onerror=alert(1)> ![x](http://127.0.0.1:9/x) $a_b$ 渋谷"


def click_mark(page, mark):
    """Plotly lays a sheet over its marks, and needs to see the pointer arrive."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def test_a_run_survives_a_reload_and_its_ooh_bar_leads_to_a_case_in_explore(page, serve):
    reloaded = threading.Event()

    def after_the_reload(body):
        reloaded.wait(120)
        return well_behaved(body)

    with endpoint(after_the_reload) as server:
        page.goto(f"{serve(**server.env)}/compare")
        page.get_by_role("button", name="New run").click()
        page.get_by_role("button", name="Rules").click()
        page.get_by_text("Model", exact=True).click()
        page.get_by_label("Model name").fill("scripted")
        page.get_by_label("Model name").press("Enter")
        expect(page.get_by_text("tokens, before any reasoning")).to_be_visible()
        page.keyboard.press("Escape")
        page.get_by_label("Limit", exact=True).fill("25")
        page.get_by_label("Limit", exact=True).press("Enter")
        expect(page.get_by_text("25 cases, protocol last-visit")).to_be_visible()
        assert not server.requests
        page.get_by_role("button", name="Start").click()

        expect(page.get_by_text("0 of 25")).to_be_visible()
        page.reload()
        expect(page.get_by_text("0 of 25")).to_be_visible()
        reloaded.set()
        expect(page.get_by_text("In history against out of history")).to_be_visible()
        settle(page)
        asked = len(server.requests)

        chart = page.locator(".js-plotly-plot").first
        expect(chart.locator(".ytick")).to_have_count(6)  # both agents and the four baselines
        click_mark(page, chart.locator(".subplot.x2y .trace.bars").first.locator(".point").first)
        run = next(run for run in stored_runs()[0] if run.record.method == "tool4poi")
        ooh = run.cases[~run.cases["ih"]]
        expect(page.get_by_text(f"{len(ooh)} cases", exact=True)).to_be_visible()
        settle(page)

        first_case = {"x": 150, "y": 50}
        page.get_by_test_id("stDataFrame").hover(position=first_case)
        page.get_by_test_id("stDataFrame").click(position=first_case, delay=80)
        page.wait_for_url(lambda url: "compare" not in url and "run=" in url)
        opened = parse_qs(urlsplit(page.url).query)
        assert (opened["run"], opened["user"]) == ([run.id], [ooh["user"].iloc[0]])
        expect(page.get_by_text("Missed:").first).to_be_visible()
        assert len(server.requests) == asked

        page.get_by_role("link", name="Compare").click()
        expect(page.get_by_text(f"{len(ooh)} cases", exact=True)).to_be_visible()
    assert not page.outside_requests


def test_every_tab_draws_and_a_hostile_name_stays_text(page, serve):
    with_baselines(Plan.of(open_timeline("demo")), [configure("tool4poi")], None, silent)
    stored_runs()[0][-1].rename(HOSTILE)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{serve()}/compare")
    expect(page.locator(".ytick").first).to_contain_text("<img src=x")

    def open_tab(name, words):
        page.get_by_role("tab", name=name).click()
        expect(page.get_by_text(words).first).to_be_visible()
        settle(page)

    open_tab("Paired", "First minus second")
    expect(page.get_by_test_id("stAlert")).to_contain_text("$a_b$ 渋谷")
    open_tab("Stages", "How often the truth survives")
    open_tab("Ablations", "Each part left out")
    page.get_by_role("button", name="Run 2 ablations").click()
    expect(page.locator(".ytick").get_by_text("Without rerank")).to_be_visible()

    open_tab("Cases", "70 cases")
    click_mark(page, page.locator(".js-plotly-plot .trace.bars").nth(2).locator(".point").first)
    expect(page.get_by_text("100.0% right")).to_be_visible()
    choose(page, "Stratum", "OOH")
    expect(page.get_by_text("No case passes these filters")).to_be_visible()

    open_tab("Efficiency", "The cost of a case")
    open_tab("Published", "published by others")
    open_tab("Leak audit", "Can a method see the future?")
    page.get_by_role("button", name="Run the audit").click()
    expect(page.get_by_text("Passed: no step of tool4poi changed")).to_be_visible()

    open_tab("Runs", "Mobility Lab 0")
    before = len(stored_runs()[0])
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete it").click()
    settle(page)
    assert len(stored_runs()[0]) == before - 1
    assert not [url for url in requests if url.endswith("/x")]


def test_a_stopped_run_is_resumed_and_named_on_the_runs_tab():
    def stop_part_way(label, done, total):
        if done:
            raise CancelledError("Cancelled.")

    with pytest.raises(CancelledError):
        evaluate("demo", configure("tool4poi"), progress=stop_part_way)
    app = AppTest.from_string(
        "from mobility.ui.compare import compare_page; compare_page()", default_timeout=120
    )
    assert "Unfinished" in app.run().info[0].value
    assert len(stored_runs()[0]) == 1  # nothing starts unasked beside a stopped run

    app.query_params["view"] = "Runs"
    app.run().text_input[0].set_value("mine").run()
    app.button(key="resume").click().run()
    jobs().of_kind("evaluation")[-1].wait()
    assert not app.run().exception
    assert [run.finished for run in stored_runs()[0] if run.name == "mine"] == [True]
