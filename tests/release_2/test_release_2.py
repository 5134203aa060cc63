"""What release two (commit f192043) stored still opens whole, and no reply that it cached is paid for again.

`workspace/` and `recorded.json` were written by that release, through `make.py`, and never change.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

import mobility
from mobility.api import open_timeline
from mobility.evaluation.experiments.results import ExperimentResults, stored_experiments
from mobility.explain.saved_traces import TraceStore
from mobility.explain.studies.store import collection_stores
from mobility.figures.exports import exported
from mobility.history.case import Query
from mobility.llm import EndpointError
from mobility.methods.registry import METHODS
from mobility.tracing.steps import steps_of
from tests.release_1.test_release_1 import lost, without
from tests.support.command import run_json

HERE = Path(__file__).parent
THEN = json.loads((HERE / "recorded.json").read_bytes())
SAMPLE = {"protocol": "chronological", "limit": 8}


@pytest.fixture(autouse=True)
def workspace(home):
    return shutil.copytree(HERE / "workspace", home)


def outline(trace):
    return [
        [step.title, step.before, step.after, hashlib.sha256(repr(step.candidates).encode()).hexdigest()[:12]]
        for step in steps_of(trace)
    ]


def test_datasets_and_runs_are_listed():
    assert not lost(THEN["datasets"], run_json("datasets"))
    assert not lost(THEN["listed"], run_json("runs"))


@pytest.mark.parametrize("name", THEN["runs"])
def test_a_run_has_the_same_figures_answers_and_steps(name):
    then, timeline = THEN["runs"][name], open_timeline("city")
    run = mobility.open_run(then["summary"]["run"])
    # No run stores its intervals, or the sentences about it.
    metrics = {
        stratum: {key: value for key, value in row.items() if not key.endswith(("_low", "_high"))}
        for stratum, row in then["summary"]["metrics"].items()
    }
    summary = without(then["summary"], "model_adds") | {"metrics": metrics}
    assert not lost(summary, json.loads(json.dumps(run.summary())))
    assert not lost(then["cases"], json.loads(run.cases.to_json(orient="records", date_format="iso")))
    assert list(run.predictions()) == then["predictions"]
    assert [outline(run.case(timeline, c.user, c.time).trace) for c in run.outcomes.itertuples()] == then[
        "steps"
    ]
    assert not lost(then["chats"], list(run.chats()) if run.record.model else [])


def test_the_abridged_lists_are_among_those_that_open_whole():
    assert (
        sum(
            after > 1000 and title != "Preferences"
            for steps in THEN["runs"]["abridged"]["steps"]
            for title, _, after, _ in steps
        )
        > 4
    )


def test_an_audits_result_is_kept():
    assert [mobility.open_run(name).record.audit for name in ("leaky", "markov", "abridged")] == [
        "failed",
        "passed",
        "not audited",
    ]


def test_the_experiment_has_the_same_figures():
    [record], problems = stored_experiments()[0].values(), stored_experiments()[1]
    table = ExperimentResults(record).table.query("stratum == 'all'")[["label", "metric", "n", "value"]]
    assert not problems and not lost(THEN["experiment"], json.loads(table.to_json(orient="records")))


def test_the_saved_fork_and_the_case_study_open():
    fork = THEN["fork"]
    store = TraceStore.of(open_timeline("city").dataset.fingerprint, Query(fork["user"], fork["time"]))
    version, trace = store.open("0123456789ab")
    assert (version.change, outline(trace)) == ("no Rerank", fork["steps"])
    assert version.context(METHODS["tool4poi"]).config.without == {"rerank"}

    [stored] = collection_stores()
    [case] = json.loads(exported(stored.collection(), "json", keep_user_id=True))["cases"]
    assert not lost(without(THEN["studies"], "about", "verdict"), case["summary"])


@pytest.mark.slow
def test_no_cached_reply_is_paid_for_again(tmp_path):
    """Nothing listens at that address any more, so only the cache can answer."""
    model = mobility.Model("scripted", THEN["endpoint"])
    (tmp_path / "mine.py").write_text(THEN["plug-in"])
    again = mobility.evaluate("city", f"{tmp_path}/mine.py:Terse", model=model, **SAMPLE)
    assert list(again.predictions()) == THEN["runs"]["plug-in with a model"]["predictions"]

    with pytest.raises(EndpointError):
        mobility.evaluate("city", "llm-mob", model=model, workers=1, **SAMPLE)
    resumed = mobility.open_run("llm-mob · scripted")
    assert list(resumed.predictions()) == THEN["runs"]["unfinished"]["predictions"]
