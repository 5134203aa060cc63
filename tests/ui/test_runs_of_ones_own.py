"""A user's file in the dashboard: its runs, its audit and its saved experiment."""

import json

import pytest

import mobility
from mobility.api import open_timeline
from mobility.evaluation.experiments.schema import experiment_file
from mobility.evaluation.runs.catalogue import delete_run
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import reserve
from mobility.evaluation.runs.suites import with_baselines
from mobility.methods.options import configure
from mobility.ui import methods
from tests.support.endpoint import endpoint
from tests.support.scripts import Page

MINE = """
from pathlib import Path

def listed(case):
    return [int(Path(__file__).with_name("place.txt").read_text())]

def peeks(case):
    visits = case.history._timeline.visits
    return visits.place[(visits.time == case.query.time) & (visits.user == case.own.user[0])]
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (path := tmp_path / "code" / "mine.py").parent.mkdir()
    path.write_text(MINE)
    path.with_name("place.txt").write_text("3")
    monkeypatch.setenv(methods.PLUGINS_VARIABLE, json.dumps([str(path)]))
    return path


@pytest.mark.slow
def test_run_in_explore_reads_a_changed_file_again(plugin):
    places = open_timeline("demo").whole().places
    page = Page("explore", dataset="demo", method="mine.py:listed")
    assert f"Answer: {places.label(3)}" in page.text and "may hold the future: place.txt" in page.text
    plugin.with_name("place.txt").write_text("4")
    assert f"Answer: {places.label(4)}" in page.click("Run").go(step=None, play=None).text


@pytest.mark.slow
def test_a_run_that_failed_the_audit_never_leads_and_a_restart_remembers(plugin):
    run = mobility.evaluate("demo", f"{plugin}:peeks")
    assert "mine.py:peeks · yours leads" in Page("compare", dataset="demo", runs=run.id).text
    mobility.audit("demo", f"{plugin}:peeks", limit=4)
    page = Page("compare", dataset="demo", runs=run.id)
    assert "peeks · yours leads" not in page.text and "failed the audit" in page.text
    assert (
        "cases changed when the future was shuffled"
        in page.go(view="Leak audit", audited="mine.py:peeks").text
    )


def test_a_models_run_that_new_run_reserved_pairs_with_its_rules():
    with endpoint() as server:
        plan, config = (
            Plan.of(open_timeline("demo"), limit=4),
            configure("tool4poi", model=server.model()),
        )
        file = reserve(plan, config)
        with_baselines(plan, [config], None, lambda *_: None)
    assert mobility.model_contribution(file.id).comparison.second.label == "tool4poi"


@pytest.mark.slow
def test_a_saved_experiment_gives_the_same_runs_from_another_folder(plugin, tmp_path):
    lonely = mobility.evaluate("demo", "markov", protocol="chronological", limit=30)
    lonely.file.update(notes=("A note about the protocol.",))
    runs = [mobility.open_run(lonely.id), mobility.evaluate("demo", f"{plugin}:listed", cases=lonely, seed=2)]
    (saved := tmp_path / "saved.toml").write_bytes(
        experiment_file("demo", runs, {r.id: r.label for r in runs})
    )
    assert "run =" not in saved.read_text()
    saved.write_text("audit = false\n" + saved.read_text())
    assert [cell.runs[0].id for cell in mobility.experiment(saved).cells] == [run.id for run in runs]

    delete_run(runs[1].id)
    page = Page("compare", dataset="demo", view="Experiments")
    assert "run deleted" in page.text and "failed." not in page.text
