"""Compare, in a laptop's window."""

import json
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import mobility
from mobility.api import evaluate, open_timeline
from mobility.core.errors import CancelledError
from mobility.core.progress import silent
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.methods.options import configure
from mobility.ui.methods import PLUGINS_VARIABLE
from mobility.ui.widgets import jobs
from tests.support.browser import choose, settle, tab_in
from tests.support.endpoint import Http, endpoint, error, well_behaved
from tests.support.pages import button, download

HOSTILE = "<img src=x onerror=alert(1)> ![x](http://127.0.0.1:9/x) $a_b$ 渋谷"
PLUGIN = """
def latest(case, skip=(0,)):
    return case.own.place[::-1][skip[0]:]
"""


def address(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def open_tab(page, name, words):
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
    plan = Plan.of(open_timeline("demo"), "chronological", limit=400)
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
    drawn = overall.locator("i").bounding_box()["width"] / overall.locator(".scale").bounding_box()["width"]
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

    open_tab(page, "Where it fails", "Where it loses most")
    found = mobility.failures(agent)
    bar(page, found.kinds[-1].label).click()
    lists(page, found.kinds[-1].cases)
    page.go_back()
    bar(page, "Said stay, but moved").click()
    lists(page, len(found.cases("said_stay")))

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

    open_tab(page, "Ablations", "Each part left out")
    button(page, "Run 2 ablations").click()
    expect(bar(page, "Without rerank")).to_be_visible()
    open_tab(page, "Efficiency", "The cost of a case")
    open_tab(page, "Published", "published by others")

    open_tab(page, "Leak audit", "Can a method see the future?")
    choose(page, "Method", "markov")
    button(page, "Run the audit").click()
    expect(page.get_by_text("Passed: no step of markov changed")).to_be_visible()
    choose(page, "Method", "last-place")
    expect(page.get_by_text("Passed")).to_have_count(0)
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
        assert asked.wait(30)
        button(watcher, "Cancel").click()
        assert hung_up.wait(30)
        watcher.close()
        expect(button(page, "Resume")).to_be_visible()
        assert len(server.requests) == refused + 1

        server.script = well_behaved
        button(page, "Resume").click()
        open_tab(page, "Overview", "In history against out of history")
        finished = {run.record.method: run.finished for run in stored_runs()[0] if run.record.model}
        assert finished == {"tool4poi": True, "agentmob": True}
        expect(page.locator(".chart").first.locator(".label")).to_have_count(6)  # with the four baselines
    assert not page.outside_requests


def test_a_file_is_scored_on_a_protocol_and_a_plug_in_runs_on_its_cases(page, serve, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    markov = evaluate("demo", "markov")
    right = markov.outcomes["rank"] == 1
    picked = [line for line, hit in zip(markov.predictions(), right, strict=True) if hit]
    (file := tmp_path / "theirs.jsonl").write_text("\n".join(map(json.dumps, picked)))
    page.goto(serve("--plugin", plugin) + "/compare?new=1")
    page.get_by_text("Score a predictions file").click()
    page.locator("input[type=file]").set_input_files(file)
    button(page, "Score").click()
    expect(bar(page, "theirs.jsonl · imported")).to_have_text(f"{right.mean():.1%}")

    button(page, "New run").click()
    choose(page, "Cases", "Those of theirs.jsonl")
    enter(page, "skip", "1")
    settle(page)
    plugin.write_text(PLUGIN.replace("skip[0]:", "skip[0] + 1 :"))
    button(page, "Start").click()
    expected = evaluate("demo", lambda case: case.own.place[::-1][2:]).metrics["all"]["acc@1"]
    expect(bar(page, "mine.py:latest · skip [1] · yours")).to_have_text(f"{expected:.1%}")


def test_a_stopped_plug_in_resumes_with_its_parameters_only_where_it_is_offered(tmp_path, monkeypatch):
    def stop_part_way(label, done, total):
        if done:
            raise CancelledError("Cancelled.")

    (plugin := tmp_path / "stopped.py").write_text(PLUGIN)
    with pytest.raises(CancelledError):
        evaluate("demo", f"{plugin}:latest", parameters={"skip": (2,)}, progress=stop_part_way)
    monkeypatch.chdir(tmp_path)
    app = AppTest.from_string(
        "from mobility.ui.compare.page import compare_page; compare_page()", default_timeout=120
    )
    assert "Unfinished" in app.run().info[0].value
    assert len(stored_runs()[0]) == 1  # nothing starts unasked beside a stopped run

    app.query_params["view"] = "Runs"
    app.run().text_input[0].set_value("mine").run()
    assert "resume" not in [each.key for each in app.button]
    monkeypatch.setenv(PLUGINS_VARIABLE, json.dumps([str(plugin)]))
    monkeypatch.setattr("mobility.ui.methods._loaded", {})
    app.run().button(key="resume").click().run()
    jobs().of_kind("evaluation")[-1].wait()
    assert not app.run().exception
    assert [run.finished for run in stored_runs()[0] if run.name == "mine"] == [True]


def test_an_experiment_opens_as_its_table_and_leads_to_a_case(page, serve, tmp_path):
    methods = ["markov", {"method": "tool4poi", "label": HOSTILE}]
    keys = {"title": "A paper", "limit": 30, "datasets": ["demo"], "methods": methods, "audit": False}
    [_, cell] = mobility.experiment(keys).cells
    page.goto(f"{serve()}/compare?dataset=demo&view=Experiments")
    expect(page.locator("table.experiment")).to_contain_text(HOSTILE)
    saved = download(page, "Save the chosen runs as an experiment", tmp_path)
    assert mobility.experiment(saved).cells[0].runs[0].id == cell.runs[0].id

    choose(page, "Table", "Fast against hard cases")
    expect(page.locator("table.experiment")).to_contain_text("Hard Acc@1")
    page.locator("table.experiment td[data-link]").last.click()
    page.wait_for_url("**view=Cases**")
    assert address(page).items() >= {"run": cell.runs[0].id, "stratum": "hard"}.items()
    page.locator("[data-link^='page=explore']").first.click()
    expect(page.locator(".verdict")).to_contain_text("Truth")
