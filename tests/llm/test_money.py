"""Costs at the user's prices, and a budget in money."""

from dataclasses import replace

import pytest

from mobility import MobilityError, estimate_cost, evaluate, open_run
from mobility.llm import BudgetSpentError
from mobility.llm.prices import money
from tests.support.cities import random_city
from tests.support.endpoint import Http, completion, well_behaved

CITY = random_city(2)
PRICES = {"input_price": 2, "cached_price": 0.5, "output_price": 10}


def reporting(**usage):
    return lambda body: Http(200, completion(well_behaved(body), usage=usage))


@pytest.mark.slow
@pytest.mark.parametrize(
    "cached", [{"prompt_tokens_details": {"cached_tokens": 600}}, {"prompt_cache_hit_tokens": 600}]
)
def test_each_kind_of_token_has_its_price_and_prices_are_not_the_runs_identity(server, cached):
    server.script = reporting(prompt_tokens=1000, completion_tokens=50, **cached)

    def run(**prices):
        return evaluate(CITY, "llm-mob", model=server.model(**prices), limit=3)

    unpriced = run()
    assert (unpriced.summary()["tokens"], unpriced.summary()["cost"]) == (3150, None)
    priced, each = run(**PRICES), (400 * 2 + 600 * 0.5 + 50 * 10) / 1e6
    assert priced.id == unpriced.id and len(server.requests) == 3
    assert priced.cases["cost"].tolist() == pytest.approx([each] * 3)
    assert run().summary()["cost"] == pytest.approx(3 * each)
    assert "Cost in all, at your prices: 0.0048." in priced.cautions[0]
    priced.set_prices(1, 0)
    assert priced.summary()["cost"] == open_run(priced.id).summary()["cost"] == pytest.approx(0.003)


def test_uncounted_tokens_have_no_cost_and_still_spend_the_budget(server):
    server.script, model = reporting(), server.model(**PRICES)
    summary = evaluate(CITY, "llm-mob", model=model, limit=2).summary()
    assert (summary["cost"], summary["efficiency"]["cost"]) == (None, None) and model.meter.cost > 0


def test_the_estimate_has_a_cost_only_with_prices(server):
    flat = estimate_cost(CITY, "agentmob", model=server.model(input_price=3, output_price=3), limit=5)
    assert flat.cost == pytest.approx([3 * tokens / 1e6 for tokens in flat.tokens], rel=1e-3)
    assert "at your prices" in flat.sentence()
    assert estimate_cost(CITY, "agentmob", model=server.model(), limit=5).cost is None


@pytest.mark.slow
@pytest.mark.parametrize("output", [50, 3000])
def test_a_budget_in_money_stops_concurrent_workers_and_the_run_resumes(server, output):
    server.script = reporting(prompt_tokens=500, completion_tokens=output)
    each = (500 * 2 + output * 10) / 1e6
    model = server.model(money_budget=6.9 * each, budget=10**7, **PRICES)
    with pytest.raises(BudgetSpentError, match="in money"):
        evaluate(CITY, "llm-mob", model=model, limit=20, workers=8)
    assert 4 <= len(server.requests) <= 6 and model.meter.cost == pytest.approx(len(server.requests) * each)
    assert evaluate(CITY, "llm-mob", model=replace(model, money_budget=None), limit=20).finished
    assert len(server.requests) == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_price": 1}, "Give both"),
        ({"money_budget": 1}, "needs the input and output prices"),
        (PRICES | {"output_price": -1}, "output_price cannot be -1"),
        (PRICES | {"money_budget": float("nan")}, "money_budget cannot be nan"),
    ],
)
def test_prices_that_give_no_cost_are_refused(server, options, message):
    with pytest.raises(MobilityError, match=message):
        server.model(**options)


def test_a_small_amount_is_never_shown_as_nothing():
    assert list(map(money, (0, 0.000312, 0.05, 0.0999, 1234.5))) == [
        "0.00",
        "0.00031",
        "0.05",
        "0.10",
        "1,234.50",
    ]
