"""However a run with a model stops, it says why, keeps what was paid for, and can go on."""

import _thread
import signal
import threading
import time
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from mobility.api import evaluate, open_timeline
from mobility.core.errors import CancelledError
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import run_plan
from mobility.llm import BudgetSpentError, EndpointError
from mobility.llm import describing as descriptions
from mobility.llm.budget import Meter
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from tests.support.cities import random_city
from tests.support.command import refusal, run_json
from tests.support.endpoint import Http, completion, endpoint, error, in_order, says, well_behaved

TOWN = random_city(2)
BROKEN = {
    "turtles": says("I like turtles"),
    "teapot": error(418, "I like teapots"),
    "tea break": error(503, "I like tea breaks"),
}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("mobility.llm.sending.FIRST_BACKOFF", 0)
    with endpoint() as running:
        yield running


def run_on(model, method="llm-mob", limit=30, **options):
    return evaluate(TOWN, configure(method, model=model), protocol="chronological", limit=limit, **options)


def stored():
    return stored_runs()[0][0]


def billing(server, tokens):
    """Each reply is billed `tokens(reply)` beside its prompt. Returns the bill."""
    bill = []

    def script(body):
        reply = well_behaved(body)
        usage = {"prompt_tokens": len(str(body)) // 4, "completion_tokens": tokens(reply)}
        bill.append(sum(usage.values()))
        return Http(200, completion(reply, usage=usage))

    server.script, server.delay = script, 0.02
    return bill


def after(seconds):
    return lambda body: (time.sleep(seconds), well_behaved(body))[1]


# The budget.


@pytest.mark.slow
@pytest.mark.parametrize("budget", [20_000, 60_000, 150_000])
@pytest.mark.parametrize("long_one", ["answer", ""], ids=["the last reply", "every reply"])
def test_long_replies_do_not_pass_the_budget(server, budget, long_one):
    bill = billing(server, lambda reply: 7000 if long_one in str(reply) else 20)
    with pytest.raises(BudgetSpentError):
        run_on(server.model(budget=budget), "agentmove")
    assert 0.6 * budget < sum(bill) < 1.1 * budget


@pytest.mark.slow
def test_each_try_with_a_small_budget_stores_cases_and_nothing_is_paid_for_twice(server):
    server.delay, answered = 0.02, [0]
    for _ in range(3):
        with pytest.raises(BudgetSpentError):
            run_on(server.model(budget=12_000), "tool4poi")
        answered.append(stored().answered)
    assert answered == sorted(set(answered))
    server.delay = 0
    assert run_on(server.model(), "tool4poi", limit=30).finished
    assert len(server.requests) <= stored().outcomes["model_calls"].sum()


def test_a_small_budget_is_spent_on_the_earliest_cases(server):
    with pytest.raises(BudgetSpentError):
        run_on(server.model(budget=5000))
    plan = Plan.of(TOWN, protocol="chronological", limit=30)
    rows, answered = plan.in_time_order(plan.selection.rows.tolist()), set(stored().outcomes["row"])
    assert len(answered) > 1 and answered == set(rows[: len(answered)])


def test_an_older_case_that_never_asks_does_not_hold_the_budget_for_ever(monkeypatch):
    monkeypatch.setattr("mobility.llm.budget.TURN_SECONDS", 0.1)
    meter = Meter(budget=1000)
    _, younger = meter.begin_case(), meter.begin_case()
    with meter.reserving(younger, prompt=100, wanted=16_384, raise_if_stopped=lambda: None) as limit:
        assert limit == 900


@pytest.mark.parametrize("budget", [None, 1_000_000])
def test_an_ample_budget_holds_no_worker_back(server, budget):
    all_here = threading.Barrier(8, timeout=20)
    server.script = in_order(*[lambda body: (all_here.wait(), well_behaved(body))[1]] * 8)
    assert run_on(server.model(budget=budget), limit=8).to_retry == 0 and not all_here.broken


def test_a_changed_copy_of_a_model_spends_the_same_budget(server):
    model = server.model(budget=4000)
    with pytest.raises(BudgetSpentError):
        run_on(model)
    asked = len(server.requests)
    with pytest.raises(BudgetSpentError):
        run_on(replace(model, timeout=60), fresh=True)
    assert len(server.requests) == asked


def test_descriptions_keep_to_the_budget_and_store_all_that_was_paid_for(server):
    waiting = [descriptions.PlaceFacts(f"Area {n}", "", "", "") for n in range(20)]
    bill = billing(server, lambda reply: 3000)
    with pytest.raises(BudgetSpentError):
        descriptions.write(server.model(budget=10_000), waiting)
    assert sum(bill) < 11_000 and len(descriptions.written._read()) == len(bill) > 1


# Requests in flight.


@pytest.mark.slow
def test_a_slow_reply_outlasts_a_stop_and_its_case_is_stored(server):
    server.script = in_order(after(2.5), then=error(401, "Bad key"))
    with pytest.raises(EndpointError):
        run_on(server.model(), workers=2)
    assert stored().answered == 1


@pytest.mark.slow
def test_a_budget_stop_stores_every_case_that_was_paid_for_however_slow(server):
    server.script = in_order(after(2.5))
    with pytest.raises(BudgetSpentError):
        run_on(server.model(budget=4000))
    assert (stored().outcomes["cached_calls"] == 0).sum() == len(server.requests) > 0


@pytest.fixture
def ctrl_c_heard():
    """A shell starts a background job with Ctrl+C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_waits_for_replies_in_flight_and_sends_nothing_more(server, ctrl_c_heard):
    stopping = threading.Event()

    def interrupt(body):
        _thread.interrupt_main()
        stopping.wait(60)
        return well_behaved(body)

    def notice(label, done, total):
        if "Stopping once the replies in flight are in" in label:
            stopping.set()

    server.script = in_order(*[well_behaved] * 5, interrupt)  # a case is three requests
    with pytest.raises(KeyboardInterrupt):
        run_on(server.model(), "agentmove", workers=1, progress=notice)
    assert stopping.is_set() and (stored().answered, len(server.requests)) == (2, 6)


def test_a_cancel_returns_at_once_sends_nothing_more_and_keeps_the_late_replies(server):
    def cancel(label, done, total):
        if len(server.requests) == 2:
            raise CancelledError("Cancelled.")

    released = threading.Event()
    server.script = lambda body: (released.wait(20), well_behaved(body))[1]
    with pytest.raises(CancelledError):
        run_on(server.model(), "agentmove", limit=2, progress=cancel)
    released.set()
    time.sleep(0.5)
    assert len(server.requests) == 2
    assert run_on(server.model(), "agentmove", limit=2).finished and len(server.requests) == 2 * 3


# A model that is not answering.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "limit", "fault"),
    [
        *(("llm-mob", limit, fault) for limit in (3, 40) for fault in BROKEN),
        *((method, 40, "turtles") for method in ("tool4poi", "agentmob")),
    ],
)
def test_a_model_that_is_not_answering_stops_the_run_until_it_is_mended(server, method, limit, fault):
    server.script = lambda body: BROKEN[fault]
    for _ in range(2):
        with pytest.raises(EndpointError, match=f"I like {fault}"):
            run_on(server.model(), method, limit, workers=4)
        assert not stored().finished
    server.script = well_behaved
    cases = run_on(server.model(), method, limit).outcomes
    assert len(cases) == limit and not cases[["failed", "fell_back", "asked_again"]].any(axis=None)


def test_nine_in_a_row_go_on_and_ten_stop(server):
    server.script = in_order(well_behaved, *[BROKEN["teapot"]] * 9, well_behaved, *[BROKEN["teapot"]] * 10)
    with pytest.raises(EndpointError, match="10 cases in a row"):
        run_on(server.model(), workers=1)
    assert (len(server.requests), stored().done, stored().to_retry) == (21, 11, 9)


def test_quick_failures_among_slow_answers_are_not_in_a_row(server):
    turn = count()
    server.script = lambda body: BROKEN["teapot"] if next(turn) % 3 == 0 else after(0.5)(body)
    assert run_on(server.model(), limit=36, workers=36).finished


def test_cases_that_need_no_model_neither_count_nor_break_the_row(server):
    whole = Plan.of(open_timeline("demo"), protocol="chronological", limit=60)
    routine = run_plan(whole, configure("agentmob")).outcomes["gated"].to_numpy()
    rows = np.sort(np.r_[whole.selection.rows[routine], whole.selection.rows[~routine][::3]])
    assert "0" * 10 not in "".join(str(int(row in whole.selection.rows[routine])) for row in rows)
    plan = replace(whole, selection=replace(whole.selection, rows=rows))
    server.script = lambda body: BROKEN["teapot"]
    with pytest.raises(EndpointError, match="10 cases in a row"):
        run_plan(plan, configure("agentmob", model=server.model()), workers=1)
    assert len(server.requests) == 10


def test_cases_with_no_history_are_not_the_models_fault(server):
    plan = Plan.of(TOWN)
    first_visit = replace(plan, selection=replace(plan.selection, rows=np.array([0])))
    run = run_plan(first_visit, configure("llm-mob", model=server.model()))
    assert run.finished and run.outcomes["failed"].all()


def test_unusable_replies_that_were_cached_earlier_are_asked_for_again(server):
    server.script, config = lambda body: BROKEN["turtles"], configure("llm-mob", model=server.model())
    plan = Plan.of(TOWN, limit=3)
    for query, _ in (case_at(TOWN, row) for row in plan.selection.rows.tolist()):
        Predictor(RunContext(config, query.time), TOWN).trace(query)
    server.script = well_behaved
    assert not run_plan(plan, config).outcomes["fell_back"].any()


def test_a_budget_spent_on_nothing_usable_blames_the_model(server):
    server.script = lambda body: BROKEN["turtles"]
    with pytest.raises(EndpointError, match="I like turtles"):
        run_on(server.model(budget=8000))
    server.script = well_behaved
    assert not run_on(server.model()).outcomes["fell_back"].any()


def test_descriptions_stop_too(server):
    server.script = lambda body: BROKEN["teapot"]
    waiting = [descriptions.PlaceFacts(f"Area {n}", "", "", "") for n in range(40)]
    with pytest.raises(EndpointError, match="I like teapots"):
        descriptions.write(server.model(), waiting, workers=1)
    assert len(server.requests) == 10


def test_the_command_exits_with_the_cause_and_then_resumes(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    command = ("evaluate", "demo", "--method", "llm-mob", "--model", "scripted", "--limit", 4)
    server.script = lambda body: BROKEN["turtles"]
    assert "I like turtles" in refusal(*command)
    server.script = well_behaved
    assert run_json(*command)["mishaps"]["fell_back"] == 0
