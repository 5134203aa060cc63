"""A model's run against the same agent's under rules."""

import json

import pytest

from mobility import MobilityError, ask_for_ranking, evaluate, model_contribution
from mobility.evaluation.runs.catalogue import delete_run, stored_runs
from tests.support.cities import random_city
from tests.support.endpoint import calls, endpoint, offered, says

CITY = random_city(2)
CASES = {"protocol": "chronological", "limit": 30}


def picking(position):
    """Answers at once, with this one of the places on offer first."""

    def script(body):
        schema = offered(body).get("answer") or body["response_format"]["json_schema"]["schema"]
        handles = schema["properties"]["ranking"]["items"]["enum"]
        answer = {"ranking": [*dict.fromkeys((handles[position], *handles))][:5]}
        return calls(("answer", answer)) if offered(body) else says(json.dumps(answer))

    return script


@pytest.mark.slow
def test_an_agent_is_paired_with_its_own_rules():
    options = {"without": ["calibration"], "frozen": True, **CASES}
    with endpoint(picking(0)) as agreeing, endpoint(picking(1)) as contrary:
        same = evaluate(CITY, "agentmob", model=agreeing.model(), **options)
        run = evaluate(CITY, "agentmob", model=contrary.model(input_price=1, output_price=1), **options)
    rules = evaluate(CITY, "agentmob", **options)
    assert len(stored_runs()[0]) == 3
    asked = int((~rules.outcomes["gated"]).sum())
    ours, theirs = run.outcomes["rank"] == 1, rules.outcomes["rank"] == 1
    counts = {"asked": asked, "fell_back": 0, "reasons": 0, "unsupported_reasons": 0}
    assert same.summary()["controller"] == counts | {"overruled": 0, "wins": 0, "losses": 0}
    paired = {"overruled": asked, "wins": (ours & ~theirs).sum(), "losses": (theirs & ~ours).sum()}
    assert run.summary()["controller"] == counts | paired and paired["losses"] > 0
    assert run.summary()["model_adds"]["acc@1"]["delta"] == pytest.approx(ours.mean() - theirs.mean())
    json.dumps(run.summary(), allow_nan=False)

    delete_run(rules.id)
    assert model_contribution(run.id).wins is None and "is missing" in model_contribution(run).sentence()
    with pytest.raises(MobilityError, match="had no model"):
        model_contribution(evaluate(CITY, "markov", **CASES))


def poor_alone(case, model=None):
    if model is None:
        return [case.history.all_places[-1]]
    return ask_for_ranking(model, "llm-direct", case, lambda text, rows: text.visits(case.recent, rows), 20)


@pytest.mark.slow
def test_a_users_agent_is_paired_and_each_net_win_has_its_price():
    with endpoint(picking(0)) as server:
        run = evaluate(CITY, poor_alone, model=server.model(input_price=2, output_price=2), **CASES)
    added = model_contribution(run)
    net = (run.outcomes["rank"] == 1).sum() - (
        evaluate(CITY, poor_alone, **CASES).outcomes["rank"] == 1
    ).sum()
    assert added.wins - added.losses == net > 0 and added.gain.low <= net / 30 <= added.gain.high
    assert added.tokens_per_net_win == pytest.approx(run.outcomes["tokens"].sum() / net)
    assert added.cost_per_net_win == pytest.approx(2 * added.tokens_per_net_win / 1e6)
    assert f"won {added.wins} and lost {added.losses}" in added.sentence()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "json"])  # the first may turn into the second, by who replies first
def test_an_impaired_run_has_counts_and_no_verdict(mode):
    def often_useless(body):
        case = body["messages"][1]["content"].partition("\nReply with one JSON")[0]
        return says("Hm.") if len(case) % 3 == 0 else picking(0)(body)

    with endpoint(often_useless) as server:
        added = model_contribution(evaluate(CITY, poor_alone, model=server.model(mode=mode), **CASES))
    assert added.fell_back > 3 and added.wins > added.losses
    assert added.tokens_per_net_win is None and not added.beyond_noise
    assert "No verdict" in added.sentence() and "points" not in added.sentence()


@pytest.mark.slow
def test_a_method_with_no_rules_that_work_keeps_its_paid_run():
    def careless(case, model=None):
        return poor_alone(case, model) if model.name else []

    with endpoint() as server:
        for method in (careless, "llm-mob"):
            counts = evaluate(CITY, method, model=server.model(), limit=2).summary()["controller"]
            assert (counts["asked"], counts["overruled"], counts["wins"]) == (2, None, None)
