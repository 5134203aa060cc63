"""Which visits a case's fit learns from."""

import pytest

import mobility
from mobility.evaluation.outcomes import case_at
from mobility.history.splits import row_split
from tests.support.cities import random_city


def cases_file(town, rows, folder):
    cases = (case_at(town, row) for row in rows)
    lines = (f"{query.user},{town.clock.iso(query.time)},{town.dataset.place_ids[at]}" for query, at in cases)
    (folder / "cases.csv").write_text("\n".join(("user,time,place", *lines)), "utf-8")
    return folder / "cases.csv"


class Telling:
    """Its confidence tells how many visits it was fitted on."""

    def fit(self, training):
        self.visits, self.end = len(training), int(training.everyone.time.max())

    def rank(self, case):
        assert self.end < case.query.time
        return {case.last_place: self.visits / 1000}


@pytest.fixture
def fitted_on(tmp_path):
    town = random_city(0)

    def run(rows, **options):
        found = mobility.evaluate(town, Telling, cases=cases_file(town, rows, tmp_path), **options)
        return (found.outcomes["confidence"] * 1000).round().tolist()

    return run, lambda row: town.rows_before(town.visits.time[row]), town.rows_before(row_split(town))


@pytest.mark.slow
def test_one_early_case_does_not_hold_the_later_ones_to_its_fit(fitted_on):
    run, before, split = fitted_on
    expected = [before(50), before(50), 256, 512, split, split]  # and any visits at the same second
    assert run([50, 100, 300, 600, 800, 899]) == pytest.approx(expected, abs=5)


@pytest.mark.slow
def test_otherwise_training_ends_before_the_earliest_case(fitted_on):
    run, before, _ = fitted_on
    assert run([450, 600, 899]) == [before(450)] * 3
    assert run([50, 899], frozen=True) == [before(50)] * 2
