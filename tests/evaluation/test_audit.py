import numpy as np
import pytest

from mobility.api import audit
from mobility.evaluation.audit import with_future_shuffled
from mobility.history import Timeline
from mobility.methods.options import configure
from mobility.tracing.events import Answered, Ranked
from tests.support.cities import random_city
from tests.support.endpoint import endpoint
from tests.support.imports import read, write


def test_shuffling_keeps_the_past_and_a_valid_dataset():
    dataset = random_city(0).dataset
    time = int(dataset.time[500])
    other, past = (
        with_future_shuffled(dataset, time, np.random.default_rng(0)),
        dataset.time.searchsorted(time),
    )
    assert other.digest(past) == dataset.digest(past)
    assert other.digest(past + 3) != dataset.digest(past + 3)
    assert other.from_frames(other.info, other.visit_frame(), other.places).fingerprint == other.fingerprint


@pytest.mark.slow
def test_the_audit_names_the_step_that_leaks(town):
    def peeks(case):
        yield Ranked(
            "retrieval", tuple(case.history._timeline.whole().recent(case.query.user, 3).place.tolist())
        )
        yield Answered((case.last_place,))

    report = audit(town, peeks, limit=8)
    assert not report.passed
    assert {change.step for change in report.changes} == {"retrieval"}


def test_a_diary_of_two_places_can_pass(tmp_path):
    days = (f"ann,2024-03-{day:02} " for day in range(1, 21))
    rows = [day + visit for day in days for visit in ("08:00,home,40.7,-74", "10:00,office,40.8,-74")]
    diary = read(write(tmp_path, "a.csv", "\n".join(["user,time,place,lat,lon", *rows]))).dataset
    assert audit(Timeline(diary), configure("markov")).passed


@pytest.mark.slow
def test_a_models_whims_are_no_leak(town):
    with endpoint() as server:
        report = audit(town, configure("llm-direct", model=server.model(fresh=True)), limit=4, frozen=True)
    assert (report.passed, report.in_training, len(server.requests)) == (True, 1, 4)


@pytest.mark.slow
def test_on_new_york_the_audit_passes_and_catches_its_control(nyc):
    report = audit(nyc, configure("tool4poi"), limit=4)
    control = report.control
    assert report.passed
    assert (control.ooh, control.leaky.holds_truth_ooh, control.honest.holds_truth_ooh) == (262, 259, 10)
    assert control.leaky.metrics["all"]["acc@1"] > control.honest.metrics["all"]["acc@1"] + 0.1
