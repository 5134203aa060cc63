"""By simulation: equal methods are told apart at most 5% of the time, and unequal ones usually are."""

from itertools import combinations

import numpy as np
import pytest

from mobility.evaluation.analysis.significance import Mean, Sample, difference, mean_of, told_apart

TRIALS = 400


def samples(rng, repeats, users=60, cases=8, lead=0.0, drift=0.0):
    """Each method suits some users more than others. `drift` moves a whole run, as a server's mood can."""
    clusters = np.repeat(np.arange(users), rng.integers(1, 2 * cases, users))
    ease = rng.uniform(0.15, 0.45, users)
    for at, count in enumerate(repeats):
        chance = (ease + rng.uniform(-0.1, 0.1, users))[clusters] + lead * (at == 0)
        shifts = rng.normal(0, drift * (count > 1), (count, 1))
        yield Sample(
            np.arange(len(clusters)), clusters, (rng.random((count, len(clusters))) < chance + shifts) * 1.0
        )


def share_told_apart(repeats, **options):
    rng = np.random.default_rng(0)
    trials = (
        [difference(a, b) for a, b in combinations(samples(rng, repeats, **options), 2)]
        for _ in range(TRIALS)
    )
    return np.mean([any(told_apart(gaps)) for gaps in trials])


@pytest.mark.parametrize(
    ("repeats", "options"),
    [
        ((1, 1, 1, 1, 1), {}),
        ((1, 1), {"users": 8}),
        ((4, 4), {"drift": 0.02}),
        ((3, 1), {"drift": 0.03, "users": 300}),
        ((2, 3, 1), {"drift": 0.02, "users": 300}),
    ],
)
def test_equal_methods_are_seldom_told_apart(repeats, options):
    assert share_told_apart(repeats, **options) <= 0.05


def test_ignoring_the_repeats_variance_would_not_be_safe():
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        gap = difference(*samples(rng, (3, 1), users=300, drift=0.03))
        found += told_apart([gap._replace(variances=(gap.variances[0], 0, 0))])
    assert np.mean(found) > 0.1


def test_a_real_lead_is_usually_found():
    assert share_told_apart((3, 1), lead=0.1, users=200, drift=0.01) > 0.9


def test_holm_steps_down():
    def at(z):
        return Mean(1000, z, (1.0, 0, 0), (10**6, 1, 1), 1000)

    assert told_apart([at(2.0), at(3.0), at(2.3)]) == [True] * 3  # p = 0.046, 0.003, 0.021
    assert told_apart([at(2.0), at(3.0), at(2.1)]) == [False, True, False]


def test_repeats_give_a_mean_and_a_standard_deviation():
    sample = Sample(np.arange(4), np.arange(4), np.array([[1.0, 0, 0, 0], [1, 1, 1, 0]]))
    assert (mean_of(sample).value, sample.sd) == (0.5, pytest.approx(0.5 / 2**0.5))
