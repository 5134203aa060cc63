"""A figure says what it rests on, and what is not known is blank."""

import json
from itertools import count

import pytest

import mobility
from mobility.core.errors import MobilityError
from mobility.evaluation.analysis.tables import differences_table, efficiency_table, strata_table
from mobility.tracing.events import Failed, Started
from mobility.tracing.trace import Trace
from mobility.tracing.verdicts import verdict
from tests.evaluation.test_commands import as_json, invoke
from tests.support.endpoint import Http, completion, endpoint, error, says, well_behaved

CASES = 40


def sometimes(reply, of_every, requests_a_case=1):
    """Gives `reply` to one case of every few, when cases come one at a time."""
    numbers = count()
    cycle = of_every - 1 + requests_a_case
    return lambda body: reply(body) if next(numbers) % cycle < requests_a_case else well_behaved(body)


def run_with(script, **options):
    with endpoint(script) as server:
        return mobility.evaluate(
            "random", "llm-direct", model=server.model(**options), limit=CASES, workers=1
        )


def cut(body):
    return Http(200, completion(well_behaved(body), usage={"prompt_tokens": 9, "completion_tokens": 9}))


@pytest.mark.parametrize(
    ("script", "kind", "words"),
    [
        (sometimes(lambda _: says("I like turtles"), 2, 2), "fell_back", ("I like turtles", "more capable")),
        (sometimes(lambda _: error(400, "Overheated"), 2), "failed", ("Overheated", "evaluating again")),
        (sometimes(cut, 2), "prompt_cut", ("cut the prompt", "Raise its context")),
    ],
)
def test_past_a_tenth_there_is_no_verdict_but_a_cause_and_a_remedy(town, script, kind, words):
    run, rules = run_with(script), mobility.evaluate("random", "markov", limit=CASES)
    lost = CASES // 2
    share = lost / CASES
    assert (run.summary()["impaired"][kind], run.summary()["impaired"]["share"]) == (lost, share)

    for paired in (mobility.compare(run, rules), mobility.compare(rules, run)):
        assert all(word in paired.sentence() for word in ("No verdict", f"{share:.1%}", *words))
        assert "leads" not in paired.sentence("mrr", "ih")
        assert not any(any(row.values()) for row in paired.beyond_noise.values())
    assert differences_table(paired, "acc@1").rows[0][-3:] == ("no verdict", 0, share)
    assert strata_table(run.outcomes).rows[0][-1] == share
    assert f"{share:.1%}" in invoke("runs", run.id).stdout

    listed = next(row for row in as_json("runs") if row["run"] == run.id)
    assert (listed["answered"], listed["impaired"]) == (CASES / 2 if kind == "failed" else CASES, share)


def test_a_tenth_or_less_keeps_its_verdict_and_is_still_reported(town):
    run = run_with(sometimes(lambda _: error(400, "Overheated"), 10))
    paired = mobility.compare(run, mobility.evaluate("random", "markov", limit=CASES))
    assert "No verdict" not in paired.sentence()
    assert "4 failed (10.0%)" in paired.notes[-1]


def test_a_run_says_when_the_client_changed_how_it_asks(town):
    run = run_with(
        lambda body: error(400, "tools are not supported") if "tools" in body else well_behaved(body)
    )
    [(how, cases)] = run.summary()["adapted"].items()
    assert ("schema" in how, cases) == (True, CASES)
    assert any(how in caution for caution in run.cautions)


def test_a_miss_has_no_rank(town):
    run = mobility.evaluate("random", "tool4poi")
    cases = run.cases
    assert cases["rank"].isna().any()
    assert (cases["rank"] <= 5).mean() == run.metrics["all"]["acc@5"]
    assert (cases["rank_rerank"] <= 5).mean() == run.metrics["all"]["acc@5"]


@pytest.mark.parametrize(("depth", "known"), [(1, {"acc@1"}), (5, {"acc@1", "acc@5", "mrr@5", "ndcg@5"})])
def test_what_a_predictions_file_does_not_say_is_blank(town, tmp_path, depth, known):
    ours = mobility.evaluate("random", "markov")
    lines = (line | {"ranking": line["ranking"][:depth]} for line in ours.predictions())
    (tmp_path / "short.jsonl").write_text("\n".join(map(json.dumps, lines)))
    theirs = mobility.evaluate_predictions("random", tmp_path / "short.jsonl")

    kept = {"n", *(name + end for name in (*known, "distance_km") for end in ("", "_low", "_high"))}
    assert theirs.metrics["all"] == {k: v if k in kept else None for k, v in ours.metrics["all"].items()}
    paired = mobility.compare(ours, theirs)
    assert "Acc@10 is unknown" in paired.sentence("acc@10")
    assert paired.summary()["differences"]["all"]["mrr"]["delta"] is None
    assert efficiency_table({"file": theirs.outcomes}).rows == [("file", *[None] * 7, 0)]
    assert theirs.summary()["mishaps"]["model_calls"] is None


@pytest.mark.parametrize(
    ("model", "by_model", "kind"),
    [(None, True, "no_answer"), ("m", False, "no_answer"), ("m", True, "model_failed")],
)
def test_only_a_model_that_failed_is_blamed(model, by_model, kind):
    trace = Trace((Started("mine", model, "ann", 9, 0, 1, 9, 2, 3), Failed("No.", by_model=by_model)))
    assert verdict(trace, 0).kind == kind


def test_a_name_moves_to_the_latest_run_on_the_same_cases(town):
    asked = (("markov", 9), ("markov", 10), ("last-place", 10))
    runs = [mobility.evaluate("random", method, limit=limit) for method, limit in asked]
    for run in runs:
        run.rename("mine")
    assert [mobility.open_run(run.id).name for run in runs] == ["mine", "mine (earlier)", "mine"]


def test_runs_are_found_by_the_names_that_are_listed(town):
    for method, limit in (("markov", 10), ("markov", 20), ("tool4poi", 20)):
        mobility.evaluate("random", method, limit=limit)
    assert as_json("compare", "tool4poi", "markov")["cases"] == 20
    assert mobility.open_run("tool4poi").done == 20
    with pytest.raises(MobilityError, match=r"Several runs are named 'markov'.*20 cases.*10 cases"):
        invoke("runs", "markov", "--delete")
