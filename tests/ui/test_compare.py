"""Compare, with no browser."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

import mobility
from mobility.core.errors import CancelledError
from mobility.datasets.store import delete_dataset, rename_dataset, save_dataset
from mobility.evaluation.analysis.published import Quoted
from mobility.evaluation.runs.catalogue import delete_run, stored_runs
from mobility.ui.compare.page import OTHER_TABS, QUESTIONS, RESULT_TABS
from mobility.ui.compare.results import labels_of, started
from mobility.ui.methods import PLUGINS_VARIABLE
from tests.support.cities import random_city
from tests.support.endpoint import calls, endpoint, in_order
from tests.support.scripts import Page

PLUGIN = """
def latest(case, skip=(0,)):
    return case.own.place[::-1][skip[0]:]
"""


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """`offer(FILE)` does what `mobility app --plugin FILE` does."""
    return lambda file: monkeypatch.setenv(PLUGINS_VARIABLE, json.dumps([str(file)]))


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["acc@1", "mrr", "distance_km"])
def test_every_tab_stands_under_one_question_and_opens_from_its_link(town, metric):
    for method in ("tool4poi", "agentmob"):
        mobility.evaluate(town, method, limit=30)
    page = Page("compare", dataset=town, metric=metric)
    assert sorted(view for views in QUESTIONS.values() for view in views) == sorted(RESULT_TABS | OTHER_TABS)
    for question, views in QUESTIONS.items():
        for view in views:
            assert not page.go(view=view).errors, view
            assert page.widget("segmented_control", "Question").value == question
            assert tuple(tab.label for tab in page.app.tabs) == views
    assert page.set("segmented_control", "Question", "Why does it miss?").address["view"] == "Where it fails"


def test_it_opens_on_the_dataset_of_the_latest_run(town):
    run = mobility.evaluate(town, "tool4poi", limit=5)
    address = Page("compare").address
    assert (address["dataset"], address["runs"]) == (town, run.id)


def test_like_runs_are_told_apart_by_what_differs(town):
    run = mobility.evaluate(town, "markov", limit=5)

    def labels(**changes):
        record = replace(run.record, **changes)
        other = SimpleNamespace(id="other", label=run.label, record=record)
        return labels_of([run, other])["other"].replace(started(record), "THEN")

    assert labels_of([run]) == {run.id: "markov"}
    assert labels(code="older", created=0) == "markov (code as of THEN)"
    assert labels(code="older", version="0.1.0") == "markov (version 0.1.0)"
    assert labels(size=9, case_set="others") == "markov (9 cases)"


@pytest.mark.slow
def test_each_bar_of_where_it_fails_opens_the_cases_that_it_counts():
    found = mobility.failures(run := mobility.evaluate("demo", "markov", protocol="chronological", limit=700))
    page, kind = Page("compare", runs=run.id, view="Where it fails"), found.kinds[-1]
    assert f"{kind.cases} cases, {kind.value.value:.1%} right" in page.follow(kind.label).text
    page.go(view="Where it fails").follow("Said stay, but moved")
    assert f"{len(found.cases('said_stay'))} cases, 0.0% right" in page.text


def test_ablations_and_an_audit_are_started_from_their_tabs(town):
    run = mobility.evaluate(town, "tool4poi", limit=10)
    page = Page("compare", dataset=town, runs=run.id, view="Ablations").click("Run 2 ablations")
    assert "Without rerank" in page.text
    page.go(view="Leak audit", audited="markov").click("Run the audit")
    assert "Passed: no step of markov changed" in page.text
    assert "Passed" not in page.go(audited="last-place").text


@pytest.mark.slow
def test_a_file_is_scored_on_a_protocol(town):
    markov = mobility.evaluate(town, "markov")
    right = markov.outcomes["rank"] == 1
    lines = [json.dumps(line) for line, hit in zip(markov.predictions(), right, strict=True) if hit]
    page = Page("compare", dataset=town, new=1)
    page.app.segmented_control[0].set_value("Score a predictions file")
    page.run().upload("theirs.jsonl", "\n".join(lines).encode()).click("Score")
    assert f"theirs.jsonl · imported{1 - right.mean():.1%} impaired{right.mean():.1%}" in page.text


@pytest.mark.slow
def test_a_plug_in_runs_with_its_parameters_and_its_latest_edit(town, offer, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    offer(plugin)
    page = Page("compare", dataset=town, new=1).set("text_input", "skip", "1")
    plugin.write_text(PLUGIN.replace("skip[0]:", "skip[0] + 1 :"))
    expected = mobility.evaluate(town, lambda case: case.own.place[::-1][2:]).metrics["all"]["acc@1"]
    assert f"mine.py:latest · skip [1] · yours{expected:.1%}" in page.click("Start").text


@pytest.mark.slow
def test_a_stopped_plug_in_resumes_with_its_parameters_only_where_it_is_offered(offer, tmp_path, monkeypatch):
    def stop_part_way(label, done, total):
        if done:
            raise CancelledError("Cancelled.")

    (plugin := tmp_path / "stopped.py").write_text(PLUGIN)
    with pytest.raises(CancelledError):
        mobility.evaluate("demo", f"{plugin}:latest", parameters={"skip": (2,)}, progress=stop_part_way)
    monkeypatch.chdir(tmp_path)
    page = Page("compare")
    assert "Unfinished" in page.text
    assert len(stored_runs()[0]) == 1  # nothing starts unasked beside a stopped run

    page.go(view="Runs").set("text_input", "Name", "mine")
    assert "Resume" not in [each.label for each in page.app.button]
    offer(plugin)
    page.run().click("Resume")
    assert [run.finished for run in stored_runs()[0] if run.name == "mine"] == [True]


def test_an_experiment_opens_as_its_table_and_a_number_leads_to_its_cases(town):
    methods = ["markov", {"method": "tool4poi", "label": "<i>Mine</i>"}]
    [_, cell] = mobility.experiment(
        {"limit": 30, "datasets": [town], "methods": methods, "audit": False}
    ).cells
    page = Page("compare", dataset=town, view="Experiments", table="fast-hard")
    assert "<i>Mine</i>" in page.text and "Hard Acc@1" in page.text
    page.follow("<i>Mine</i>", 1)
    assert page.address.items() >= {"view": "Cases", "run": cell.runs[0].id, "stratum": "hard"}.items()


def test_an_experiment_opens_with_its_quoted_rows(town, monkeypatch):
    quoted = Quoted("Theirs", 0.337, "their paper", "last-visit", "all")
    monkeypatch.setattr("mobility.evaluation.experiments.tables.quoted_for", lambda records: [quoted])
    keys = {"limit": 5, "datasets": [town], "methods": ["markov"], "audit": False, "published": True}
    mobility.experiment(keys)
    assert "Theirs (quoted)its paper–0.337" in Page("compare", dataset=town, view="Experiments").text


@pytest.mark.slow
def test_an_unsupported_claim_is_counted_priced_and_leads_to_its_case(town):
    reasons = ["P1 leads, and stay_move shows 9473 visits.", "P1 leads.", "P1 leads."]
    script = in_order(*(calls(("answer", {"ranking": ["P1"], "reason": each})) for each in reasons))
    with endpoint(script) as server:
        run = mobility.evaluate(
            town, "agentmob", model=server.model(), without="fast-path", limit=3, workers=1
        )
    page = Page("compare", dataset=town, runs=run.id, view="What the model adds")
    assert "asked in 3 of 3 cases, and overruled the rules in 0" in page.text
    assert "in 1 (33.3%) claimed what it had not been sent" in page.text
    for label in ("Input", "Output"):
        page.widget("number_input", label).set_value(10000)
    assert f"{mobility.model_contribution(run).tokens / 100:,.2f}" in page.click("Save").text

    page.follow("An unsupported claim")
    assert "1 case," in page.text
    explore = Page("explore", **page.link("<tbody>"))
    assert "unsupported claim" in explore.text


def test_the_run_that_is_deleted_is_the_one_that_was_shown(town):
    first, second, third = (mobility.evaluate(town, "markov", limit=limit) for limit in (3, 4, 5))
    page = Page("compare", dataset=town, view="Runs", stored=first.id)
    page.set("text_input", "Name", "*mine*").click("Delete")
    assert "Delete the run “*mine*”?" in page.text
    third.rename("*mine*")
    page.click("Delete it")
    assert {run.id for run in stored_runs()[0]} == {second.id, third.id}

    page.go(stored=second.id).click("Delete")
    delete_run(second.id)
    assert "deleted or replaced elsewhere" in page.run().text
    assert "Delete it" not in [each.label for each in page.app.button]


def test_runs_and_the_question_before_deleting_one_follow_a_renamed_dataset(town):
    run = mobility.evaluate(town, "markov", limit=3)
    rename_dataset(town, "moved")
    save_dataset(random_city(1).dataset)  # other data takes the name
    page = Page("compare", dataset=town, view="Runs", stored=run.id)
    assert "markovmoved" in page.text
    assert "3 cases of moved" in page.click("Delete").text
    delete_dataset("moved")
    assert "markovrandom (earlier data)" in Page("compare", dataset=town, view="Runs").text
