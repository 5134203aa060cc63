"""What release one (commit a07368d) stored still opens whole, and what its manual taught still runs.

`workspace/` and `recorded/` were written by that release, through `make.py`, and never change. A later
release may add fields, but must give every recorded one the same value.
"""

import json
import runpy
import shlex
import shutil
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import mobility
from mobility.api import open_timeline
from mobility.explain.studies.store import collection_stores
from mobility.figures.exports import exported, imported
from mobility.llm import cache as replies
from mobility.llm.functions import Function, Text
from mobility.llm.messages import Message, Request
from tests.support.endpoint import endpoint, well_behaved
from tests.support.tracks import simulate

# Only the functions from here to HERE reach past the command line and the public API.


def stored_trace(run, dataset, user, time):
    return json.loads(run.case(open_timeline(dataset), user, time).trace.to_json())


def stored_collections():
    return [collection_store.collection() for collection_store in collection_stores()]


def collection_in(path):
    return imported(path.read_bytes(), path.name)


def collection_as(form, collection):
    return exported(collection, form, keep_user_id=True).decode()


def cached_reply(address):
    request = Request(
        (Message("system", "Describe the area."), Message("user", "Name: 渋谷")),
        (Function("describe", "Record the description.", (Text("sentence", required=True),)).offer(),),
    )
    return asdict(
        replies.find(replies.key_of(mobility.Model("scripted", address, temperature="server"), request))
    )


HERE = Path(__file__).parent
# Release one wrote zeros for these in an imported run, where a file of predictions does not say.
UNKNOWN_OF_A_FILE = ("efficiency", "mishaps", "gated", "tool_calls", "model_calls", "tokens", "seconds")
UNKNOWN_OF_A_FILE += ("cached_calls", "truncated_calls", "repaired", "asked_again", "fell_back")


def recorded(name):
    return json.loads((HERE / "recorded" / f"{name}.json").read_bytes())


RUNS = recorded("runs")


def lost(then, now, path=""):
    """Each recorded value that is now absent or different. What was blank then may be anything now."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [each for key in then for each in lost(then[key], now.get(key), f"{path}/{key}")]
    if isinstance(then, list) and isinstance(now, list | tuple) and len(then) == len(now):
        return [each for at in range(len(then)) for each in lost(then[at], now[at], f"{path}/{at}")]
    same = then is None or now == (pytest.approx(then) if isinstance(then, float) else then)
    return [] if same else [f"{path} was {then!r:.200}, and is {now!r:.200}"]


def without(record, *fields):
    return {field: value for field, value in record.items() if field not in fields}


@pytest.fixture(autouse=True)
def workspace(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(HERE / "workspace", home)


@pytest.fixture
def server(monkeypatch):
    with endpoint() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command in this process, which saves a second of imports each time. Returns what it printed."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mobility", *arguments])
        with pytest.raises(SystemExit) as ended:
            runpy.run_module("mobility", run_name="__main__")
        printed = capsys.readouterr()
        assert not ended.value.code, f"{shlex.join(arguments)}: {printed.err}"
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_the_comparison_allows_new_fields_and_nothing_else():
    then = {"a": [1, {"b": 0.5}], "c": None}
    assert not lost(then, {"a": [1, {"b": 0.5, "new": 1}], "c": 2})
    for now in ({}, {"a": [1]}, {"a": [1, {}]}, {"a": [1, {"b": 0.51}]}, {"a": [1, {"b": 0.5}, 2]}):
        assert lost(then, now)


def test_datasets_and_runs_are_listed(command):
    assert not lost(recorded("datasets"), command("datasets", "--json"))
    assert not lost(recorded("listed"), command("runs", "--json"))


@pytest.mark.parametrize("dataset", ["town", "cells", "wards", "demo"])
def test_a_dataset_gives_the_same_answers_and_pairs_with_its_old_runs(dataset):
    then = RUNS[f"markov on {dataset}"]
    run = mobility.evaluate(dataset, "markov", protocol="chronological", limit=12)
    assert not lost(then["summary"]["metrics"], run.metrics)
    assert mobility.compare(run, mobility.open_run(then["summary"]["run"])).summary()["cases"] == 12


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_the_same_figures_cases_answers_and_traces(name, command):
    then, unknown = RUNS[name], UNKNOWN_OF_A_FILE if name == "imported" else ()
    for reference in (name, then["summary"]["run"]):  # the second opening finds what the first one left
        assert not lost(without(then["summary"], *unknown), command("runs", reference, "--json"))
    assert name in command("runs", name)

    run = mobility.open_run(name)
    cases = json.loads(run.cases.to_json(orient="records", date_format="iso"))
    for case in cases:  # release one wrote the rank of a miss as 0
        case.update({column: value or 0 for column, value in case.items() if "rank" in column})
    assert not lost([without(case, *unknown) for case in then["cases"]], cases)

    command("runs", name, "--predictions", "answers.jsonl")
    lines = Path("answers.jsonl").read_text("utf-8").splitlines()
    assert not lost([without(line, "place") for line in then["predictions"]], list(map(json.loads, lines)))

    asked = [(case["user"], int(pd.Timestamp(case["time"]).timestamp())) for case in then["cases"]]
    traces = [stored_trace(run, then["summary"]["dataset"], *case) for case in asked]
    assert not lost(then["traces"], traces[: len(then["traces"])])


@pytest.mark.parametrize("then", recorded("comparisons"), ids=lambda then: then["first"])
def test_a_comparison_has_the_same_differences(then, command):
    now = command("compare", then["first"], then["second"], "--json")
    for row in then["differences"].values():  # no run stores these, and release one's were too narrow
        row.update({metric: without(gap, "low", "high", "beyond_noise") for metric, gap in row.items()})
    assert not lost(without(then, "sentence", "notes"), now)


def test_case_studies_stored_or_exported_come_back_without_their_datasets(workspace):
    shutil.rmtree(workspace / "datasets")
    then = without(recorded("studies"), "version")
    for case in then["cases"]:  # these sentences are written afresh at each export
        case["summary"] = without(case["summary"], "about", "verdict")
    [stored] = stored_collections()
    for collection in (stored, collection_in(HERE / "recorded" / "studies.json")):
        assert not lost(then, json.loads(collection_as("json", collection)))
        assert "Ask about the tools." in collection_as("html", collection)
        assert "渋谷" in collection_as("svg", collection)


@pytest.mark.parametrize(("method", "purpose"), [("agentmob", "agentmob"), ("tool4poi", "rerank")])
def test_a_prompt_variant_reaches_the_model(method, purpose, command, server):
    case = RUNS["model"]["predictions"][0]
    asked = ("town", "--user", case["user"], "--at", case["time"], "--method", method)
    hard = ("--without", "fast-path") if method == "agentmob" else ()
    command("predict", *asked, *hard, "--model", "scripted", "--prompts", "brief")
    assert recorded("variant")[purpose] in json.dumps(server.requests, ensure_ascii=False)


def test_written_descriptions_are_still_used(command):
    assert not lost(recorded("descriptions"), command("describe", "cells", "--limit", "5", "--json"))


def test_a_cached_reply_is_found_by_the_same_request():
    then = recorded("reply")
    assert not lost(then["reply"], cached_reply(then["endpoint"]))


def test_a_new_fit_leaves_the_old_one_and_its_run_alone(workspace):
    """Its key did not cover the scorer's code, so no later release can tell whether it still applies."""
    old, file = mobility.open_run("scorer"), recorded("fit")["file"]
    new = mobility.evaluate(old.record.dataset, "scorer", cases=old)
    assert new.id != old.id
    assert new.summary()["hand_set"] == 0
    assert (workspace / file).read_bytes() == (HERE / "workspace" / file).read_bytes()
    assert not lost(RUNS["scorer"]["summary"]["metrics"], mobility.open_run(old.id).metrics)


@pytest.mark.slow
def test_the_documented_commands_run(command, server):
    # Since 0.2.0 a case holds more evidence, so the manual's budget covers only a model that calls its
    # tools in one turn, as it is told to. The changelog has the upgrade step for the others.
    server.script = partial(well_behaved, together=True)
    fixes, stays = simulate(days=3)
    stays.assign(place=stays.groupby(["lon", "lat"]).ngroup()).to_csv("visits.csv", index=False)
    Path("tracks").mkdir()
    fixes.to_csv("tracks/fixes.csv", index=False)
    for line in (HERE / "commands.txt").read_text("utf-8").splitlines():
        if arguments := shlex.split(line, comments=True)[1:]:
            assert command(*arguments), line
    assert Path("case.pdf").read_bytes().startswith(b"%PDF")
    assert mobility.open_run("agent").metrics["all"]["n"] == 1000
    assert {request["model"] for request in server.requests} == {"qwen3:8b", "gpt-4.1-mini"}


def test_the_notebook_example_runs(capsys):
    names = runpy.run_path(str(HERE / "notebook.txt"))
    assert names["prediction"].scene.steps[0].title in capsys.readouterr().out
    assert len(names["agent"].cases) == len(names["baseline"].cases) > 0
    assert Path("case.html").exists()
