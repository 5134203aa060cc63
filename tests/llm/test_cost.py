"""The cache, the estimate, the budget and the size of prompts."""

import json
import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from threading import Barrier

import pytest

from mobility.api import evaluate
from mobility.core.errors import MobilityError
from mobility.history.case import Query
from mobility.llm import BudgetSpentError, estimate
from mobility.llm.messages import count_tokens
from mobility.methods.options import configure
from mobility.tracing.events import ModelCalled
from tests.llm.helpers import MODEL_METHODS, late_queries, mends, run, tokens
from tests.support.cities import at, city, random_city
from tests.support.endpoint import endpoint, error, well_behaved

CITY = random_city(2)


@pytest.mark.parametrize("method", MODEL_METHODS)
def test_a_repeated_case_makes_no_request_unless_it_is_fresh(server, method):
    first, paid = run(method, server.model()), len(server.requests)
    again = run(method, server.model(key="another-key"))
    assert len(server.requests) == paid and again.ranking == first.ranking
    assert all(call.cached for call in again.all(ModelCalled))
    run(method, server.model(fresh=True))
    assert len(server.requests) == 2 * paid


def test_a_reply_is_not_reused_for_another_endpoint_or_model(server):
    run("llm-mob", server.model())
    run("llm-mob", server.model("other"))
    with endpoint() as second:
        run("llm-mob", second.model())
    assert (len(server.requests), len(second.requests)) == (2, 1)


def test_workers_with_the_same_request_pay_once(server):
    server.delay = 0.05
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(run, "llm-mob"), [server.model()] * 4))
    assert len(server.requests) == 1


def test_cases_run_concurrently(server):
    together = Barrier(4, timeout=30)
    server.script = lambda body: (together.wait(), well_behaved(body))[1]
    assert evaluate(CITY, configure("llm-mob", model=server.model()), limit=4, workers=4).to_retry == 0


def test_a_damaged_or_newer_cache_is_named_and_left_alone(server, home):
    home.mkdir()
    with closing(sqlite3.connect(home / "replies.sqlite")) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(MobilityError, match="newer Mobility Lab"):
        run("llm-mob", server.model())
    (home / "replies.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(MobilityError, match="If the file is damaged, delete it"):
        run("llm-mob", server.model())
    assert server.requests == []


@pytest.mark.slow
@pytest.mark.parametrize("method", MODEL_METHODS)
def test_the_estimate_sends_nothing_and_is_near_the_real_cost(server, method):
    def sample(model):
        return [run(method, model, CITY, query).events for query in late_queries(CITY, 3)]

    expected = estimate(server.model(), sample, cases=30)
    assert server.requests == []
    spent = 10 * sum(tokens(run(method, server.model(), CITY, query)) for query in late_queries(CITY, 3))
    assert 0.9 < expected.tokens[1] / spent < 2.7  # the server counts four characters to a token
    assert expected.calls[0] <= 10 * len(server.requests) <= 1.2 * expected.calls[1]
    assert estimate(server.model(), sample, cases=30).sentence().startswith("No calls")


@pytest.mark.parametrize("mode", ["auto", "json"])
def test_a_rehearsal_writes_exactly_what_is_then_sent(server, mode):
    dry_run = run("agentmob", server.model(mode=mode).with_run_state(dry_run="together")).first(ModelCalled)
    real = run("agentmob", server.model(mode=mode)).all(ModelCalled)
    assert dry_run.prompt == real[0].prompt
    assert [json.loads(call.prompt) | {"max_tokens": 16_384} for call in real] == server.requests


def test_the_budget_stops_concurrent_workers_and_the_run_resumes_without_paying_twice(server):
    model = server.model(budget=4000)
    with pytest.raises(BudgetSpentError, match="4,000 tokens"):
        evaluate(CITY, configure("llm-mob", model=model), limit=20, workers=8)
    assert 0 < len(server.requests) < 20 and model.meter.spent <= 4000
    assert evaluate(CITY, configure("llm-mob", model=replace(model, budget=None)), limit=20).finished
    assert len(server.requests) == 20


@pytest.mark.slow
@pytest.mark.parametrize("context", [4096, 2048])
@pytest.mark.parametrize("method", MODEL_METHODS)
def test_prompts_fit_the_context_however_long_the_history_and_the_names(server, method, context):
    story = ",".join(f"Mon+{n} 08:00 hub, Mon+{n} 09:00 v{n}" for n in range(80))
    names = {f"v{n}": {"name": f"Venue {n} of the " * 50, "category": f"Kind {n} " * 50} for n in range(80)}
    wordy = city(names, ann=f"{story}, Tue+80 08:00 hub")
    server.script = lambda body: (
        error(400, "context length") if count_tokens(json.dumps(body)) > context else well_behaved(body)
    )
    trace = run(method, server.model(context=context), wordy, Query("ann", at("Tue+80 12:00")))
    assert trace.ranking and (context < 4096 or mends(trace) == [])


def test_a_model_can_be_copied_and_used_as_a_key(server):
    model = server.model(budget=10)
    assert {model: 1}[pickle.loads(pickle.dumps(model))] == 1
