"""Stages, ablations, difficulty, the case browser, and tables."""

import re

import numpy as np
import pytest

from mobility.api import evaluate, open_timeline
from mobility.core.progress import silent
from mobility.evaluation.analysis.browsing import MISSED, CaseSearch, cases_csv
from mobility.evaluation.analysis.stages import by_stage, habit_sweep, losses_of, survival
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.difficulty import difficulty_of, grade_difficulty, stored_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.runner import run_plan
from mobility.evaluation.runs.suites import (
    ablated_parts,
    ablations,
    ablations_of,
    baselines_of,
    with_baselines,
)
from mobility.figures.result_charts import sankey
from mobility.history.settings import Settings
from mobility.methods.options import configure
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.tracing.steps import steps_of
from tests.support.cities import city, random_city


@pytest.fixture
def demo_plan():
    return Plan.of(open_timeline("demo"), protocol="chronological", limit=250)


@pytest.mark.slow
def test_survival_agrees_with_the_traces_and_verdicts_add_up(demo_plan):
    run = run_plan(demo_plan, configure("tool4poi"))
    cases, traces = run.outcomes, run.file.traces(run.outcomes["row"])
    alive = dict(survival(cases, run.funnel))
    for position, (row, truth) in enumerate(zip(cases["row"], cases["truth"], strict=True)):
        for step in steps_of(traces[row]):
            assert step.title not in alive or alive[step.title][position] == step.holds(truth)
    assert alive["findPotential"].sum() > alive["Kept for ranking"].sum() == (cases["rank"] > 0).sum()
    assert sum(run.summary()["verdicts"].values()) == 250
    assert sum(map(int, re.findall(r" · (\d+)</text>", sankey(cases, "{}={}".format)))) == 250


@pytest.mark.slow
@pytest.mark.parametrize(("method", "last_stage"), [("tool4poi", "rerank"), ("agentmob", "calibration")])
def test_the_stage_before_the_last_equals_its_ablation(demo_plan, method, last_stage):
    whole, ablated = (
        run_plan(demo_plan, configure(method, without=frozenset(out))) for out in ((), [last_stage])
    )
    *_, before, last = by_stage(whole.outcomes, "mrr")
    assert before.score.value == pytest.approx(ablated.metrics["all"]["mrr"])
    assert last.score.value == pytest.approx(whole.metrics["all"]["mrr"])
    assert last.gain.value == pytest.approx(last.score.value - before.score.value)


@pytest.mark.slow
def test_the_sweep_foretells_a_run_at_another_threshold(demo_plan):
    gate = next(
        g for g in habit_sweep(run_plan(demo_plan, configure("markov")).outcomes, 3) if g.threshold == 0.5
    )
    cases = run_plan(demo_plan, configure("agentmob", settings=Settings(fast_share=0.5))).outcomes
    assert gate.coverage == cases["gated"].mean() > cases["fast"].mean()
    assert gate.accuracy == (cases["rank"][cases["gated"]] == 1).mean()


@pytest.mark.slow
def test_every_ablation_changes_some_answer_under_rules():
    plan, config = Plan.of(open_timeline("demo"), protocol="chronological", limit=120), configure("agentmob")
    whole = run_plan(plan, config)
    with_baselines(plan, ablations(config, ablated_parts(whole.record, config.method)), None, silent)
    stored = stored_runs()[0]
    found = ablations_of(whole, stored)
    assert len(found) == 7
    assert list(found.pop("profiler").predictions()) == list(whole.predictions())  # only a model reads it
    assert [run.record.method for run in baselines_of(whole, stored)] == list(SIMPLE_BASELINES)
    for part in found.keys() - {"calibration"}:
        assert list(found[part].predictions()) != list(whole.predictions()), part
        assert not any(
            step.title == part
            for step in steps_of(found[part].file.traces(plan.selection.rows[:1]).popitem()[1])
        )


def test_difficulty():
    mondays = ", ".join(f"Mon+{week} 08:00 home, Mon+{week} 09:00 office" for week in range(3))
    assert difficulty_of(city(ann=mondays).case("ann", "Mon+3 09:00")) == (False, False, False)
    # By the clock she is at the office, but from the gym she has always gone to the pool.
    swims = ", ".join(f"{day}+2 19:00 gym, {day}+2 20:00 pool" for day in ("Tue", "Wed", "Thu", "Fri"))
    torn = city(ann=f"{mondays}, {swims}, Tue+3 08:00 gym").case("ann", "Tue+3 09:30")
    weak, _, conflict = difficulty_of(torn)
    assert (weak, conflict) == (True, True)


def test_difficulty_is_graded_once_for_any_run_on_the_cases(town):
    plan = Plan.of(town, limit=40)
    run = run_plan(plan, configure("markov"))
    assert stored_difficulty(run.record) is None
    grade_difficulty(plan)
    grade_difficulty(plan, progress=lambda *_: pytest.fail("graded twice"))
    grades = stored_difficulty(run.record)
    assert grades["row"].equals(run.outcomes["row"])
    assert 0 < grades["close"].sum() < 40


def test_each_filter_of_the_case_browser(tmp_path):
    town = random_city(2)
    ours, theirs = (
        evaluate(town, configure("scorer")).outcomes,
        evaluate(town, configure("last-place"), limit=90).outcomes,
    )
    other_top = ours["row"].map(theirs.set_index("row")["top"])
    expected = [
        (CaseSearch("ooh"), ~ours["ih"]),
        (CaseSearch(loss=MISSED, user="u1"), (ours["rank"] != 1) & (ours["user"] == "u1")),
        (CaseSearch(loss="ranked_low"), losses_of(ours) == "ranked_low"),
        (CaseSearch(least_km=15), ours["km"] >= 15),
        (CaseSearch(confidence=(0.3, 1)), ours["confidence"] >= 0.3),
        (CaseSearch(other=theirs), other_top.notna() & (other_top != ours["top"])),
        (CaseSearch(other=theirs, disagreement="losses"), (other_top == ours["truth"]) & (ours["rank"] != 1)),
        (CaseSearch(rows=np.array([ours["row"][3]])), ours.index == 3),
    ]
    for search, mask in expected:
        assert 0 < mask.sum() < len(ours)
        assert search.among(ours).equals(ours[mask])

    (tmp_path / "found.csv").write_bytes(cases_csv(ours, town))
    assert Plan.of(town, cases=tmp_path / "found.csv").selection.rows.tolist() == ours["row"].tolist()
