"""With the time hidden, nothing that a method is given, or was fitted on, depends on when the target is."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mobility
from mobility.core.clock import HOUR
from mobility.datasets.model import Dataset
from mobility.evaluation.audit import first_change
from mobility.evaluation.outcomes import case_at
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.history.splits import row_split
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from mobility.methods.registry import METHODS
from mobility.tracing.events import ModelCalled
from tests.evaluation.test_no_future import ON_RULES, as_stays
from tests.support.cities import random_city
from tests.support.command import run as command
from tests.support.endpoint import endpoint, well_behaved


def with_target_delayed(dataset, row, seconds):
    """The target comes later, and so does all that its user did from then on."""
    visits = dataset.visit_frame()
    moved = (dataset.user == dataset.user[row]) & (dataset.known > dataset.time[row])
    visits.loc[moved, ["time", "known"]] += seconds
    return Dataset.from_frames(dataset.info, visits, dataset.places)


def changes_with_the_time(dataset, row, configs, hide_time=True):
    real, other = Timeline(dataset), Timeline(with_target_delayed(dataset, row, 53 * HOUR))
    query, end = case_at(real, row)[0], row_split(real)
    later = replace(query, time=query.time + 53 * HOUR)
    for config in configs:
        context = RunContext(config, end, hide_time=hide_time)
        first, second = Predictor(context, real).trace(query), Predictor(context, other).trace(later)
        assert first.ranking
        yield first, first_change(first, second)


@pytest.mark.parametrize("stays", [False, True])
def test_moving_the_target_changes_no_step(stays):
    dataset = random_city(2).dataset
    dataset = as_stays(dataset, np.random.default_rng(0)) if stays else dataset
    for row in (400, 715, 850):  # the second moves from the training split to after it
        assert not any(step for _, step in changes_with_the_time(dataset, row, ON_RULES))
    assert all(step for _, step in changes_with_the_time(dataset, 850, ON_RULES, hide_time=False))


def test_moving_the_target_changes_no_prompt():
    def script(body):
        reply = well_behaved(body)
        for number, call in enumerate(reply.get("tool_calls", ())):
            call["id"] = f"call_{len(body['messages'])}_{number}"
        return reply

    with endpoint(script) as server:
        configs = [
            configure(method.name, without={"fast-path"} & set(method.parts), model=server.model())
            for method in METHODS.values()
            if method.model != "never"
        ]
        for trace, step in changes_with_the_time(random_city(1).dataset, 850, configs):
            assert step is None
            assert "time is not given" in repr(trace.all(ModelCalled))


def test_visits_that_share_a_time_and_stays_that_are_known_late():
    dataset = random_city(0).dataset
    times = [(100, 0), (200, 0), (200, 0), (300, 450), (400, 0), (500, 0)]
    visits = pd.DataFrame(times, columns=["time", "known"]).assign(user="u", place=dataset.place_ids[0])
    timeline = Timeline(Dataset.from_frames(dataset.info, visits, dataset.places))
    context = RunContext(configure("last-place"), 0, hide_time=True)
    asked = {time: context.asked(timeline, Query("u", time)).time for time, _ in times}
    assert asked == {100: 100, 200: 101, 300: 201, 400: 201, 500: 450}
    training = timeline.before(501, time_hidden=True)
    assert training.asked_at.tolist() == [asked[time] for time in training.everyone.time]
    assert timeline.before(501).asked_at.tolist() == training.everyone.time.tolist()


class Witness:
    def fit(self, training):
        self.hidden, self.end = training.time_hidden, int(training.everyone.time.max())
        for case, _ in mobility.past_cases(training, 20):
            assert not self.hidden or case.query.time == case.own.time[-1] + 1

    def rank(self, case):
        assert self.hidden == case.time_hidden
        assert not self.hidden or case.query.time == case.own.time[-1] + 1
        assert max(self.end, case.history.everyone.time.max()) < case.query.time
        return [case.last_place]


@pytest.mark.slow
def test_each_task_has_its_own_fit_and_run_and_the_same_strata(town):
    given, hidden = (mobility.evaluate(town, Witness, hide_time=hide) for hide in (False, True))
    assert given.id != hidden.id
    assert hidden.answered == given.answered == given.record.size
    same = ["row", "time", "ih", "fast", "stay"]
    assert hidden.outcomes[same].equals(given.outcomes[same])
    assert (given.record.time_told, hidden.record.time_told) == ("time given", "time hidden")
    assert hidden.label.endswith("time hidden")
    hidden.rename("Mine")
    assert hidden.label == "Mine · time hidden"
    assert any("tasks differ" in note for note in mobility.compare(given, "Mine").notes)


@pytest.mark.slow
def test_the_audit_catches_a_method_that_reads_the_hidden_time(town):
    def peeks(case):
        timeline = case.history._timeline
        times = timeline.visits.time[timeline.rows_of(case.query.user)]
        return [int(times[times >= case.query.time][:1].sum()) // HOUR % len(case.places)]

    assert not mobility.audit(town, peeks, hide_time=True, limit=8).passed
    assert mobility.audit(town, Witness, hide_time=True, limit=8).passed


def test_the_commands(town, tmp_path):
    query = case_at(town, 850)[0]
    case = ("random", "--user", query.user, "--at", town.clock.iso(query.time), "--method", "markov")
    assert "markov, time hidden" in command("predict", *case, "--hide-time").stdout
    command("export", *case, "--hide-time", "-o", str(tmp_path / "case.html"))
    assert "target time was hidden" in (tmp_path / "case.html").read_text("utf-8")
    table = command("evaluate", "random", "--method", "markov", "--hide-time").stdout
    assert "last-place · time hidden" in table
