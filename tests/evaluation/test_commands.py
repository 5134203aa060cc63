import json

import pytest
from typer.testing import CliRunner

from mobility.cli import build
from mobility.core.errors import MobilityError
from tests.support.command import refusal, run_json


def invoke(*arguments):
    return CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)


@pytest.mark.slow
def test_evaluate_name_export_compare_and_delete(town, tmp_path):
    out = tmp_path / "out.jsonl"
    ours = run_json("evaluate", "random", "--method", "tool4poi", "--limit", 40, "--predictions", out)
    assert list(ours["metrics"]) == ["all", "ih", "ooh", "fast", "hard", "stay", "move"]
    assert {"n", "acc@1", "acc@5", "acc@10", "mrr", "mrr@5", "distance_km"} < ours["metrics"]["all"].keys()

    theirs = as_json("evaluate", "random", "--from", out, "--name", "my model")
    assert theirs["metrics"] == ours["metrics"]
    markov = as_json("evaluate", "random", "--method", "markov", "--limit", 40)
    paired = as_json("compare", "my model", markov["run"])
    gap = paired["differences"]["all"]["mrr"]
    assert paired["cases"] == 40
    assert gap["delta"] == pytest.approx(ours["metrics"]["all"]["mrr"] - markov["metrics"]["all"]["mrr"])
    assert gap["low"] < gap["delta"] < gap["high"]
    assert "noise" in invoke("compare", "my model", markov["run"], "--metric", "mrr").stdout

    invoke("runs", "my model", "--delete")
    assert [run["run"] for run in as_json("runs")] == [markov["run"], ours["run"]]


@pytest.mark.slow
def test_the_table_shows_the_filters_and_the_baselines(town):
    printed = invoke("evaluate", "random", "--method", "agentmob", "--limit", 10).stdout
    assert all(words in printed for words in ("Rows dropped", "A seeded sample of 10", "OOH", "last-place"))


@pytest.mark.slow
def test_audit(town):
    report = as_json("audit", "random", "--method", "markov", "--limit", 4)
    assert (report["passed"], report["control"]["caught"]) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate random", "Say what to evaluate"),
        ("evaluate random --method markov --protocol best", "no protocol named 'best'"),
        ("evaluate random --method markov --limit 0", "--limit should be 1 or more"),
        ("evaluate random --method markov --workers 0", "--workers should be 1 or more"),
        ("evaluate random --method markov --cases missing.csv", "no file or folder at missing.csv"),
        ("evaluate random --method markov --cases a.csv --protocol last-visit", "Give only one"),
        ("evaluate random --method markov --predictions no/such/folder.jsonl", "folder that exists"),
        ("evaluate random --from a.jsonl --predictions a.jsonl", "would overwrite"),
        ("evaluate random --from a.jsonl --frozen", "Leave out the method and its options"),
        ("compare a b", "There is no run 'a'"),
        ("runs --delete", "Say which run"),
        ("audit random --method llm-mob", "needs a model"),
    ],
)
def test_a_mistake_gets_one_message(town, arguments, message):
    with pytest.raises(MobilityError, match=message):
        invoke(*arguments.split())


def test_an_unreachable_endpoint_stops_the_command(town):
    assert "127.0.0.1:9" in refusal("evaluate", "random", "--method", "llm-mob", "--model", "any")
