"""By simulation: equal methods are told apart at most 5% of the time, and unequal ones usually are."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest

from mobility.evaluation.scoring.intervals import (
    Mean,
    Sample,
    Variance,
    beyond_noise,
    difference,
    mean_of,
    paired,
)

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
    return np.mean([any(beyond_noise(gaps)) for gaps in trials])


@pytest.mark.slow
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
        found += beyond_noise([replace(gap, variances=gap.variances[:1])])
    assert np.mean(found) > 0.1


def test_a_real_lead_is_usually_found():
    assert share_told_apart((3, 1), lead=0.1, users=200, drift=0.01) > 0.9


def test_holm_steps_down():
    def at(z):
        return Mean(1000, z, np.ones(1000), (Variance(1.0, 10**6),))

    assert beyond_noise([at(2.0), at(3.0), at(2.3)]) == [True] * 3  # p = 0.046, 0.003, 0.021
    assert beyond_noise([at(2.0), at(3.0), at(2.1)]) == [False, True, False]


def test_repeats_give_a_mean_and_a_standard_deviation():
    sample = Sample(np.arange(4), np.arange(4), np.array([[1.0, 0, 0, 0], [1, 1, 1, 0]]))
    assert (mean_of(sample).value, sample.sd) == (0.5, pytest.approx(0.5 / 2**0.5))


def one_case_a_user(wins, losses, cases=200):
    first, second = np.zeros((2, cases))
    first[:wins], second[wins : wins + losses] = 1, 1
    return paired(np.arange(cases), first, second)


@pytest.mark.parametrize(
    ("wins", "losses"), [(7, 1), (5, 0), (6, 0), (8, 1), (12, 4), (13, 4), (40, 24), (40, 23)]
)
def test_with_one_case_a_user_the_verdict_is_the_exact_tests(wins, losses):
    assert one_case_a_user(wins, losses).excludes_zero == (binomtest(wins, wins + losses).pvalue <= 0.05)


def test_no_difference_at_all_is_no_certainty():
    assert one_case_a_user(0, 0, cases=50) == pytest.approx((50, 0, -0.071, 0.071), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("differing", "cases_a_user"), [(4, 1), (8, 1), (15, 1), (8, 12), (30, 12)])
def test_the_error_rate_holds_when_few_cases_differ(differing, cases_a_user):
    """Equal methods. Where they differ on a user, all of that user's cases lean the same way."""
    rng, users, wrong = np.random.default_rng(differing), 200, 0
    clusters = np.repeat(np.arange(users), rng.integers(1, cases_a_user + 1, users))
    for _ in range(2000):
        leaning = (rng.choice([-1, 1], users) * (rng.random(users) < differing / users))[clusters]
        wrong += paired(clusters, (leaning > 0) * 1.0, (leaning < 0) * 1.0).excludes_zero
    assert wrong / 2000 <= 0.05


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (4, 0), (6, 2), (12, 3)])
def test_the_interval_covers_a_small_true_difference(wins, losses):
    rng, cases = np.random.default_rng(wins), 300
    drawn = rng.multinomial(cases, np.array([wins, losses, cases - wins - losses]) / cases, 1000)
    found = [one_case_a_user(won, lost, cases) for won, lost, _ in drawn]
    assert np.mean([each.low <= (wins - losses) / cases <= each.high for each in found]) >= 0.94
