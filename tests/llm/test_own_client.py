"""Whole runs of a method that has its own client."""

import pytest

import mobility
from mobility.llm import BudgetSpentError
from mobility.llm.batch import MixedModelsError
from tests.support.cities import random_city
from tests.support.command import refusal, run_json
from tests.support.endpoint import Http, completion, endpoint, says, well_behaved

CITY = random_city(2)
MINE = """
from openai import OpenAI

client = OpenAI()
if WARM:
    client.chat.completions.create(model="warm-up", messages=[{"role": "user", "content": "Hello"}])


def at_the_top(case):
    messages = [{"role": "user", "content": f"Where next? {case.query}"}]
    return [int(client.chat.completions.create(model="mine", messages=messages).choices[0].message.content)]
"""


def served_by(name):
    usage = {"prompt_tokens": 90, "completion_tokens": 10}
    return lambda body: Http(200, completion(says("1"), model=name, usage=usage))


def mine(tmp_path, warm=False):
    (tmp_path / "mine.py").write_text(f"WARM = {warm}\n{MINE}")
    return f"{tmp_path / 'mine.py'}:at_the_top"


@pytest.mark.slow
def test_with_no_model_chosen_calls_are_estimated_budgeted_counted_exported_and_replayed(server, tmp_path):
    server.script = served_by("big")
    command = ("evaluate", "demo", "--method", mine(tmp_path), "--limit", 8, "--workers", 1)
    estimate = run_json(*command, "--estimate")
    assert server.requests == [] and estimate["calls"] == [8, 8] and "own client" in estimate["unforeseen"]
    assert "budget of 500 tokens" in refusal(*command, "--budget", 500) and len(server.requests) <= 5
    summary = run_json(*command)
    assert (summary["tokens"], summary["efficiency"]["model_calls"], summary["served"]) == (800, 1, ["big"])
    assert len(list(mobility.open_run(summary["run"]).chats())) == len(server.requests) == 8


@pytest.mark.slow
def test_a_call_at_import_is_paid_for_once_and_counted_apart(server, tmp_path):
    server.script = served_by("big")
    done = mobility.evaluate(CITY, mine(tmp_path, warm=True), model=server.model(), limit=4, workers=2)
    assert done.summary()["tokens"] == 500 and "it made 1 more call, of 100 tokens" in " ".join(done.cautions)
    assert sum(body["model"] == "warm-up" for body in server.requests) == 1


@pytest.mark.slow
def test_no_estimate_sends_a_call_that_is_made_at_import(server, tmp_path):
    server.script, method = served_by("big"), mine(tmp_path, warm=True)
    (tmp_path / "all.toml").write_text('datasets = ["demo"]\nmethods = ["mine.py:at_the_top"]')
    for command in (
        ("evaluate", "demo", "--method", method),
        ("try", "demo", "--method", method, "--model", "big", "--reword", '{"next": "now"}'),
        ("experiment", tmp_path / "all.toml", "-o", tmp_path / "tables"),
    ):
        assert "asks a model while it is loaded" in refusal(*command, "--estimate")
    with pytest.raises(mobility.MobilityError, match="asks a model while it is loaded"):
        mobility.estimate_cost(CITY, method, model=server.model())
    assert server.requests == []
    assert run_json("evaluate", "demo", "--method", method, "--model", "big", "--limit", 2)["tokens"] == 300


@pytest.mark.slow
def test_in_an_experiment_a_call_at_import_goes_to_the_methods_own_endpoint(server, tmp_path):
    with endpoint(served_by("big")) as chosen:
        keys = {"datasets": ["demo"], "limit": 2, "audit": False, "models": {"m": {"endpoint": chosen.url}}}
        mobility.experiment(keys | {"methods": [{"method": mine(tmp_path, warm=True), "model": "m"}]})
    assert server.requests == [] and chosen.requests[0]["model"] == "warm-up"


def asking(case, model):
    messages = [{"role": "user", "content": f"Where next? {case.query}"}]
    return [
        int(model.client().chat.completions.create(model="m", messages=messages).choices[0].message.content)
    ]


def test_a_budget_stops_a_method_that_swallows_every_error(server):
    def stubborn(case, model):
        try:
            return asking(case, model)
        except Exception:  # noqa: BLE001
            return [case.last_place]

    server.script = served_by("big")
    with pytest.raises(BudgetSpentError):
        mobility.evaluate(CITY, stubborn, model=server.model(budget=500), limit=9, in_process=True)


def test_a_method_that_is_never_seen_to_call_its_model_has_unknown_calls_and_cost(server):
    model = server.model(input_price=1, output_price=1)
    done = mobility.evaluate(CITY, lambda case, model: [0], model=model, limit=3, in_process=True)
    summary = done.summary()
    assert {summary["tokens"], summary["cost"], *map(summary["efficiency"].get, ("model_calls", "cost"))} == {
        None
    }
    assert summary["efficiency"]["answered_without_a_model"] is None and "never seen" in " ".join(
        done.cautions
    )


def test_a_resumed_run_knows_who_answered_before_and_a_mix_is_labelled(server):
    server.script = served_by("weak")
    with pytest.raises(BudgetSpentError):
        mobility.evaluate(CITY, asking, model=server.model(budget=400), limit=6, in_process=True)
    server.script = served_by("strong")
    with pytest.raises(MixedModelsError):
        mobility.evaluate(CITY, asking, model=server.model(), limit=6, in_process=True)
    mixed = mobility.evaluate(CITY, asking, model=server.model(accept_mix=True), limit=6, in_process=True)
    assert mixed.served == ["strong", "weak"] and "mixed models" in mixed.label and mixed.doubts


@pytest.mark.slow
def test_an_experiments_audit_pays_for_nothing_even_where_cases_fell_back(server):
    server.script = lambda body: (
        says("Hm.") if "Sat" in str(body["messages"][1])[-40:] else well_behaved(body)
    )
    entry = {"method": "llm-mob", "model": "scripted"}
    done = mobility.evaluate("demo", "llm-mob", model="scripted", limit=12)
    asked = len(server.requests)
    mobility.experiment({"limit": 12, "datasets": ["demo"], "methods": [entry]})
    assert done.outcomes["fell_back"].any() and len(server.requests) == asked
    assert mobility.open_run(done.id).record.audit == "passed"
