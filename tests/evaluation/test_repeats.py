"""The same command gives the same run, whatever repeats have been made since."""

import pytest

from mobility.api import evaluate
from mobility.evaluation.runs.catalogue import delete_run, stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import estimate_cost, run_plan
from mobility.llm import EndpointError
from mobility.methods.options import configure
from tests.support.endpoint import (
    Http,
    calls,
    completion,
    endpoint,
    error,
    filled,
    in_order,
    offered,
    well_behaved,
)

CASES = 6


@pytest.fixture
def server():
    with endpoint() as running:
        yield running


@pytest.fixture
def run_on(town, server):
    def run(method="llm-mob", **options):
        config = configure(method, model=server.model())
        return evaluate(town, config, limit=CASES, workers=1, **options)

    return run


def contrary(body):
    answer = filled(offered(body)["answer"])
    return calls(("answer", answer | {"ranking": answer["ranking"][::-1]}))


def tops(run):
    return run.outcomes["top"].tolist()


def cut_short(server, run_on, replies, *arguments, **options):
    server.script = in_order(*[well_behaved] * replies, error(401, "Bad key"))
    with pytest.raises(EndpointError):
        run_on(*arguments, **options)
    return stored_runs()[0][0]


def test_the_plain_command_means_the_original_and_fresh_the_next(town):
    runs = [evaluate(town, configure("markov"), limit=3, fresh=fresh) for fresh in (False, True, False, True)]
    assert [run.record.attempt for run in runs] == [0, 1, 0, 2]


def test_a_repeat_leaves_the_originals_replies_in_the_cache(server, run_on):
    original = run_on()
    server.script = contrary
    assert tops(run_on(fresh=True)) != tops(original)
    delete_run(original.id)
    assert (tops(run_on()), len(server.requests)) == (tops(original), 2 * CASES)


def test_an_unfinished_original_borrows_nothing_from_a_repeat(server, run_on):
    cut_short(server, run_on, 2)
    assert run_on(fresh=True).record.attempt == 1
    original = run_on()
    assert (original.record.attempt, original.outcomes["cached_calls"].sum()) == (0, 0)


def test_fresh_resumes_a_repeat_from_its_own_replies(town, server, run_on):
    original = run_on("agentmove")
    repeat = cut_short(server, run_on, 4, "agentmove", fresh=True)
    assert run_on("agentmove").id == original.id
    cost = estimate_cost(Plan.of(town, limit=CASES), configure("agentmove", model=server.model(fresh=True)))
    resumed = run_on("agentmove", fresh=True)
    assert (resumed.id, resumed.outcomes["cached_calls"].sum()) == (repeat.id, 1)
    assert cost.calls[1] == 3 * CASES - 4


def test_a_stored_repeat_can_be_resumed_by_itself(town, server, run_on):
    run_on()
    repeat = cut_short(server, run_on, 2, fresh=True)
    resumed = run_plan(Plan.like(repeat, town), configure("llm-mob", model=server.model()))
    assert (resumed.id, resumed.finished, resumed.outcomes["cached_calls"].sum()) == (repeat.id, True, 0)


def test_a_first_run_that_is_fresh_is_the_original_and_shares_its_replies(server, run_on):
    first = run_on(fresh=True)
    assert run_on().id == first.id
    delete_run(first.id)
    assert run_on().outcomes["cached_calls"].all()
    delete_run(first.id)
    assert not run_on(fresh=True).outcomes["cached_calls"].any()


def test_a_repeat_replaces_a_reply_whose_prompt_was_cut(server, run_on):
    usage = {"prompt_tokens": 30, "completion_tokens": 9}
    server.script = lambda body: Http(200, completion(well_behaved(body), usage=usage))
    original = run_on()
    assert original.outcomes["truncated_calls"].all()
    server.script = well_behaved
    run_on(fresh=True)
    delete_run(original.id)
    cases = run_on().outcomes
    assert cases["cached_calls"].all() and not cases["truncated_calls"].any()
