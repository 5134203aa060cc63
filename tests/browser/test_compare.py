"""Compare, in a laptop's window."""

import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect

import mobility
from mobility.api import open_timeline
from mobility.core.progress import silent
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.methods.options import configure
from mobility.ui.compare.page import QUESTIONS
from tests.support.browser import PATIENCE_MS, choose, settle, tab_in
from tests.support.endpoint import Http, endpoint, error, well_behaved
from tests.support.pages import button

HOSTILE = "<img src=x onerror=alert(1)> ![x](http://127.0.0.1:9/x) $a_b$ 渋谷"


def address(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def open_tab(page, name, words):
    question = next(question for question, views in QUESTIONS.items() if name in views)
    page.get_by_role("radio", name=question).click()
    settle(page)
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_text(words).first).to_be_visible()
    settle(page)


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def bar(section, label, panel=0):
    row = section.locator(".chart .label").filter(has_text=label).first
    return row.locator(":scope ~ .cell").nth(panel)


def section(page, title):
    return page.locator(".results section").filter(has_text=title).first


def lists(page, count):
    expect(page.locator(".results > p > b")).to_have_text(f"{count:,} case{'' if count == 1 else 's'}")
    settle(page)


def test_it_opens_on_the_answer_and_every_view_is_in_the_address(page, serve):
    plan = Plan.of(open_timeline("demo"), protocol="chronological", limit=400)
    with_baselines(plan, [configure("tool4poi"), configure("agentmob")], None, silent)
    runs = {run.record.method: run for run in stored_runs()[0]}
    agent, other = runs["tool4poi"], runs["agentmob"]
    agent.rename(HOSTILE)
    cases, requests = agent.outcomes, []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{serve()}/compare")

    best = max(run.metrics["all"]["acc@1"] for run in runs.values())
    expect(page.locator(".results h2")).to_contain_text(f"{best:.1%} Acc@1")
    settle(page)
    for title in ("In history against out of history", "Fast against hard"):
        expect(section(page, title).locator(".ticks").first).to_be_in_viewport(ratio=1)
    overall = bar(page, "<img src=x")
    drawn = (
        overall.locator("i").first.bounding_box()["width"] / overall.locator(".scale").bounding_box()["width"]
    )
    assert drawn == pytest.approx(agent.metrics["all"]["acc@1"], abs=0.01)  # the track is 0 to 100%

    bar(section(page, "In history"), "<img src=x", 1).click()
    lists(page, (~cases["ih"]).sum())
    before = page.url
    page.locator(".listing th").first.click()
    settle(page)
    assert page.url == before
    page.locator(".listing tbody tr").first.click()
    page.wait_for_url(lambda url: "compare" not in url and "run=" in url)
    expect(page.get_by_text("Missed:").first).to_be_visible()
    assert (address(page)["run"], address(page)["user"]) == (agent.id, cases["user"][~cases["ih"]].iloc[0])
    page.go_back()
    lists(page, (~cases["ih"]).sum())

    open_tab(page, "Where it fails", "Why it misses")
    page.locator(".chart .label").get_by_text("Never retrieved").click()
    lists(page, (cases["verdict"] == "never_retrieved").sum())

    open_tab(page, "Stages", "How often the truth survives")
    bar(section(page, "How often the truth survives"), "findPotential").click()
    lists(page, lost := (cases["verdict"] == "never_retrieved").sum())
    page.reload()
    lists(page, lost)
    choose(page, "Run", "agentmob")  # the filter was the other run's
    lists(page, 400)
    expect(page.get_by_text("Lost at")).to_have_count(0)

    open_tab(page, "Paired", "First minus second")
    choose(page, "First", "agentmob")
    choose(page, "Second", "markov")
    choose(page, "Metric", "MRR@5")
    page.reload()
    expect(page.locator(".verdict")).to_have_text(mobility.compare(other, runs["markov"]).sentence("mrr@5"))
    page.get_by_test_id("stMultiSelect").locator("input").press("Backspace")
    expect(page.locator(".verdict")).to_contain_text("$a_b$ 渋谷")
    expect(page.locator(".verdict")).not_to_contain_text("agentmob")
    page.keyboard.press("Escape")

    assert not [url for url in requests if url.endswith("/x")] and not page.outside_requests


def test_a_model_s_launch_is_refused_cancelled_and_resumed_whole(page, serve):
    asked, hung_up = threading.Event(), threading.Event()

    def never_ending():
        asked.set()
        try:
            while not hung_up.wait(0.05):
                yield b" "
        finally:
            hung_up.set()

    with endpoint(lambda body: error(401, "That key is not one of ours")) as server:
        page.goto(f"{serve(**server.env)}/compare?new=1")
        button(page, "Rules").click()
        page.get_by_text("Model", exact=True).click()
        enter(page, "Model name", "scripted")
        expect(page.get_by_text("tokens, before any reasoning")).to_be_visible()
        page.keyboard.press("Escape")
        enter(page, "Limit", "6")
        expect(page.get_by_text("6 cases, protocol last-visit")).to_be_visible()
        settle(page)
        assert not server.requests
        button(page, "Start").dblclick()
        expect(page.get_by_test_id("stAlertContentError")).to_contain_text("That key is not one of ours")
        expect(page.get_by_test_id("stAlertContentError")).to_be_in_viewport()
        expect(page.get_by_text("agentmob · scripted, 0 of 6 cases")).to_be_visible()

        server.script = lambda body: error(500, "The GPU fell over")
        button(page, "Resume…").click()
        button(page, "Resume").click()
        expect(page.get_by_test_id("stAlertContentError")).to_contain_text("The GPU fell over")

        server.script, refused = lambda body: Http(200, never_ending()), len(server.requests)
        enter(page, "Cases at once", "1")
        settle(page)
        button(page, "Resume").click()
        expect(page.get_by_text(": tool4poi · scripted · 0 of 6")).to_be_in_viewport()
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
        watcher = tab_in(page.context)  # as after a reload, it knows only the address
        watcher.goto(page.url)
        assert asked.wait(PATIENCE_MS / 1000)
        button(watcher, "Cancel").click()
        assert hung_up.wait(PATIENCE_MS / 1000)
        watcher.close()
        expect(button(page, "Resume")).to_be_visible()
        assert len(server.requests) == refused + 1

        resumed = threading.Event()

        def answer(body):
            resumed.set()
            return well_behaved(body)

        server.script = answer
        button(page, "Resume").click()
        assert resumed.wait(PATIENCE_MS / 1000)  # a click on a tab before this would interrupt the press
        settle(page)
        open_tab(page, "Overview", "In history against out of history")
        expect(page.locator(".chart").first.locator(".label")).to_have_count(6)  # with the four baselines
        finished = {run.record.method: run.finished for run in stored_runs()[0] if run.record.model}
        assert finished == {"tool4poi": True, "agentmob": True}
    assert not page.outside_requests
