import threading
from dataclasses import replace

import pytest

from mobility.api import evaluate
from mobility.core.errors import MobilityError
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import estimate_cost
from mobility.llm import BudgetSpentError, EndpointError
from mobility.llm.variants import Prompts
from mobility.methods.options import configure
from tests.support.command import run_json
from tests.support.endpoint import endpoint, error, in_order, offered, says, well_behaved

CASES = 12


@pytest.fixture
def server():
    with endpoint() as running:
        yield running


def run_on(town, model, method="llm-mob", **options):
    return evaluate(town, configure(method, model=model), limit=CASES, **options)


def test_cases_run_at_once(town, server):
    all_here = threading.Barrier(4, timeout=30)

    def when_four_are_waiting(body):
        all_here.wait()
        return well_behaved(body)

    server.script = in_order(*[when_four_are_waiting] * 4)
    assert run_on(town, server.model(), workers=4).summary()["mishaps"]["failed"] == 0
    assert not all_here.broken


def test_a_repeat_is_free_and_a_fresh_run_asks_again(town, server):
    first = run_on(town, server.model())
    asked = len(server.requests)
    assert run_on(town, server.model()).id == first.id
    assert len(server.requests) == asked

    fresh = run_on(town, server.model(fresh=True))
    assert (fresh.label, len(server.requests)) == ("llm-mob · scripted · repeat 1", asked + CASES)
    assert run_on(town, server.model()).id == first.id


def test_a_fatal_fault_stops_the_run_at_once_and_resumably(town, server, home):
    key = "sk-very-secret-0123456789"
    server.script = in_order(*[well_behaved] * 3, then=error(401, f"Incorrect API key {key}"))
    with pytest.raises(EndpointError):
        run_on(town, server.model(key=key), workers=1)
    assert (stored_runs()[0][0].answered, len(server.requests)) == (3, 4)

    server.script = in_order(error(400, f"Nonsense from {key}"))
    run = run_on(town, server.model(key=key))
    assert run.finished
    assert not any(key.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert not any(key.encode() in trace.to_json() for trace in run.file.traces(run.outcomes["row"]).values())


def test_a_passing_fault_counts_as_a_miss_and_is_retried_on_resume(town, server, monkeypatch):
    monkeypatch.setattr("mobility.llm.sending.FIRST_BACKOFF", 0)
    server.script = in_order(well_behaved, *[error(500, "Overloaded")] * 4)
    run = run_on(town, server.model(), workers=1)
    assert (run.metrics["all"]["n"], run.to_retry, run.summary()["verdicts"]["model_failed"]) == (CASES, 1, 1)
    asked = len(server.requests)
    assert run_on(town, server.model()).to_retry == 0
    assert len(server.requests) == asked + 1


def test_rules_cannot_pass_for_a_model(town, server):
    server.script = lambda body: (
        well_behaved(body) if "finish" in offered(body) else says("I would rather not.")
    )
    run = run_on(town, server.model(mode="tools"), "tool4poi")
    assert run.summary()["mishaps"]["cases_with_fallback"] == CASES
    assert f"in {CASES} of the cases" in run.cautions[0]


def test_the_estimate_sends_nothing_and_the_budget_stops_cleanly(town, server):
    plan, config = Plan.of(town, limit=CASES), configure("llm-mob", model=server.model())
    cost = estimate_cost(plan, config)
    assert (cost.calls, server.requests) == ((CASES, CASES), [])

    with pytest.raises(BudgetSpentError):
        run_on(town, server.model(budget=cost.tokens[0] // 2), workers=1)
    [stopped], _ = stored_runs()
    assert 0 < stopped.answered < CASES
    assert estimate_cost(plan, config).cases == CASES - stopped.answered
    assert run_on(town, server.model()).id == stopped.id
    assert len(server.requests) <= CASES


def test_a_prompt_variant_is_recorded_and_is_another_run(town, server):
    usual, terse = (
        run_on(town, replace(server.model(), prompts=each)) for each in (Prompts(), Prompts("terse"))
    )
    assert usual.id != terse.id
    assert (terse.record.provenance["variant"], terse.label) == (
        "terse",
        "llm-mob · scripted · prompts terse",
    )


def test_a_key_is_never_sent_to_a_cluster(town, server):
    with pytest.raises(MobilityError, match="Leave out the scheduler"):
        run_on(town, server.model(), scheduler="tcp://127.0.0.1:9")


def test_the_command_passes_the_models_options(town, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    options = ("--model", "scripted", "--mode", "json", "--limit", 3, "--workers", 2)
    result = run_json("evaluate", "random", "--method", "agentmob", *options)
    assert result["provenance"]["mode"] == "json"
    assert result["mishaps"]["model_calls"] == len(server.requests) > 0
    assert result["efficiency"]["tokens"] > 0
