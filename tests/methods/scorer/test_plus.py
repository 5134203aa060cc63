import numpy as np
import pytest

from mobility.evaluation.audit import with_future_shuffled
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.methods.agents.agentmob import statistics
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from mobility.tracing.events import Answered, Gated, Scored, ToolCalled
from tests.methods.scorer.towns import TRAINING_END, case_at, large_city, later_rows

METHODS = ("scorer", "tool4poi-plus", "agentmob-plus")


def run(town, query: Query, method, *without, frozen_at=None):
    context = RunContext(configure(method, without=without), TRAINING_END, frozen=frozen_at is not None)
    return Predictor(context, town).trace(query)


def test_under_rules_both_agents_give_the_scorers_answer():
    town = large_city()
    for row in later_rows(town)[::60]:
        alone, *agents = (run(town, case_at(town, row).query, name).first(Answered) for name in METHODS)
        assert len(alone.ranking) == len(alone.probabilities) == 20
        assert len(alone.new_places) == 10
        assert agents == [alone, alone]


def test_find_potential_returns_the_scorers_retrieval_and_no_filter_follows():
    town = large_city()
    trace = run(town, case_at(town, -1).query, "tool4poi-plus")
    found, finished = trace.all(ToolCalled)
    assert (found.tool, finished.tool) == ("findPotential", "finish")
    assert found.candidates == trace.first(Scored).places


def test_without_find_potential_the_papers_filters_narrow_the_city():
    town = large_city()
    trace = run(town, case_at(town, 900).query, "tool4poi-plus", "findPotential")
    first = trace.first(ToolCalled)
    assert first.tool == "filterByCategories"
    assert first.candidates_after < first.candidates_before


def test_the_gate_opens_at_its_threshold(monkeypatch):
    town = large_city()
    query = case_at(town, 900).query
    confidence = run(town, query, "scorer").first(Scored).probabilities[0]
    for threshold, fires in ((confidence, True), (confidence + 1e-6, False)):
        monkeypatch.setattr(statistics, "CONFIDENT", threshold)
        trace = run(town, query, "agentmob-plus")
        assert trace.first(Gated).fired is fires
        assert len(trace.all(ToolCalled)) == (0 if fires else 4)


def test_the_evidence_tools_together_arrive_at_the_scorers_order():
    town = large_city()
    trace = run(town, case_at(town, -1).query, "agentmob-plus", "fast-path")
    calls = trace.all(ToolCalled)
    assert calls[0].candidates != calls[-1].candidates
    assert calls[-1].candidates[:5] == trace.ranking[:5]


@pytest.mark.slow
@pytest.mark.parametrize("row", [300, 1100, 1450])
def test_nothing_after_the_target_time_changes_any_event(row, monkeypatch, tmp_path):
    town = large_city()
    query = case_at(town, row).query
    other = Timeline(with_future_shuffled(town.dataset, query.time, np.random.default_rng(row)))
    traces = []
    for name, data in (("real", town), ("shuffled", other)):
        monkeypatch.setenv("MOBILITY_HOME", str(tmp_path / name))  # so that each makes its own fit
        traces.append([run(data, query, m, frozen_at=at) for m in METHODS for at in (None, TRAINING_END)])
    assert traces[0] == traces[1]
    assert traces[0][0].first(Scored).fitted is (row > 1024)
