"""The pages' scripts, with no browser."""

from dataclasses import replace
from types import SimpleNamespace

from streamlit.testing.v1 import AppTest

import mobility
from mobility.api import open_finder, open_timeline
from mobility.core.progress import silent
from mobility.datasets.store import save_dataset
from mobility.evaluation.analysis.metrics import METRICS
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.suites import with_baselines
from mobility.methods.options import configure
from mobility.ui.compare.page import RESULT_TABS
from mobility.ui.compare.results import labels_of, started
from tests.support.cities import random_city


def page(name, **parameters):
    app = AppTest.from_string(
        f"from mobility.ui.{name}.page import {name}_page; {name}_page()", default_timeout=120
    )
    app.query_params.update(parameters)
    return app


def town():
    dataset = random_city(0, users=4, places=20, visits=300).dataset
    save_dataset(dataset)
    return dataset.info.name


def test_every_tab_of_compare_draws_every_metric():
    name = town()
    agents = [configure(method) for method in ("tool4poi", "agentmob")]
    with_baselines(Plan.of(open_timeline(name), limit=30), agents, None, silent)
    app = page("compare", dataset=name)
    for metric in METRICS:
        for view in RESULT_TABS:
            app.query_params.update(view=view, metric=metric)
            assert not app.run().exception and not app.error, (view, metric)


def test_like_runs_are_told_apart_by_what_differs():
    run = mobility.evaluate(town(), "markov", limit=5)

    def labels(**changes):
        record = replace(run.record, **changes)
        other = SimpleNamespace(id="other", label=run.label, record=record)
        return labels_of([run, other])["other"].replace(started(record), "THEN")

    assert labels_of([run]) == {run.id: "markov"}
    assert labels(code="older", created=0) == "markov (code as of THEN)"
    assert labels(code="older", version="0.1.0") == "markov (version 0.1.0)"
    assert labels(size=9, case_set="others") == "markov (9 cases)"


def test_time_lists_only_the_visits_round_a_busy_users_case(monkeypatch):
    monkeypatch.setattr("mobility.ui.explore.header.VISITS_A_BLOCK", 5)
    finder = open_finder(name := town())
    user = finder.users[0]
    targets = [finder.at_row(row) for row in finder.case_rows(user)]
    app = page("explore", dataset=name, user=user, time=finder.clock.iso(targets[12].query.time)).run()
    expected = [
        f"{finder.clock.label(each.query.time)} · {'IH' if 'ih' in finder.strata(each) else 'OOH'}"
        for each in targets[5:20]
    ]
    assert [label.partition(" (")[0] for label in app.selectbox(key="time").options] == expected
    assert app.selectbox(key="time").index == 7
