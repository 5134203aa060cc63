"""Which of many methods can be told apart: paired, clustered by user, with repeats, and corrected by Holm."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.evaluation.analysis.comparison import FEWEST_DIFFERING
from mobility.evaluation.analysis.intervals import Estimate, cluster_totals

LEVEL = 0.05


class Sample(NamedTuple):
    """One method's score on each case, in each of its repeats."""

    rows: Ints
    clusters: Ints
    scores: Floats  # a row for each repeat; missing where a case has no such score

    def on(self, among: Bools) -> "Sample":
        return Sample(self.rows[among], self.clusters[among], self.scores[:, among])

    @property
    def by_case(self) -> Floats:
        return self.scores[0] if len(self.scores) == 1 else pd.DataFrame(self.scores).mean().to_numpy()

    @property
    def sd(self) -> float | None:
        """Between the repeats' means."""
        if len(self.scores) < 2 or np.isnan(self.scores).all(axis=1).any():
            return None
        return float(np.nanmean(self.scores, axis=1).std(ddof=1))


class Mean(NamedTuple):
    """A mean, with each source of its variance: the choice of users, and each side's repeats."""

    n: int
    value: float
    variances: tuple[float, float, float]
    freedoms: tuple[int, int, int]
    differing: int  # the clusters with a value other than zero

    def estimate(self) -> Estimate:
        if not self.n or not self.freedoms[0]:
            return Estimate(self.n, self.value if self.n else None)
        reach = float(_reach(np.array([self.variances]), np.array([self.freedoms]), np.array([LEVEL]))[0])
        return Estimate(self.n, self.value, self.value - reach, self.value + reach)


def mean_of(sample: Sample) -> Mean:
    return _mean(sample.clusters, sample.by_case, sample, None)


def difference(first: Sample, second: Sample) -> Mean:
    """First minus second, on the cases that they share."""
    if not np.array_equal(first.rows, second.rows):
        first, second = (
            first.on(np.isin(first.rows, second.rows)),
            second.on(np.isin(second.rows, first.rows)),
        )
    return _mean(first.clusters, first.by_case - second.by_case, first, second)


def told_apart(differences: Sequence[Mean]) -> list[bool]:
    """Holm's procedure: if none differs in truth, the chance of finding any is at most 5%."""
    testable = [at for at, each in enumerate(differences) if each.n]
    p = _p_values([differences[at] for at in testable])
    found = [False] * len(differences)
    for done, at in enumerate(np.argsort(p, kind="stable").tolist()):
        if p[at] > LEVEL / (len(p) - done):
            break
        found[testable[at]] = True
    return found


def _mean(clusters: Ints, values: Floats, first: Sample, second: Sample | None) -> Mean:
    sums, counts = cluster_totals(clusters, values)
    n, groups = int(counts.sum()), int(np.count_nonzero(counts))
    value = float(sums.sum() / max(n, 1))
    # The jackknife over clusters. The usual sandwich finds too much among a few users of unequal weight.
    between = (
        (((sums - value * counts) / np.maximum(n - counts, 1)) ** 2).sum() * (groups - 1) / max(groups, 1)
    )
    repeats = [(side.sd or 0, len(side.scores)) if side else (0, 1) for side in (first, second)]
    (a, a_free), (b, b_free) = ((sd**2 / count, max(count - 1, 1)) for sd, count in repeats)
    differing = len(np.unique(clusters[np.abs(values) > 0]))
    return Mean(n, value, (float(between), a, b), (max(groups - 1, 0), a_free, b_free), differing)


def _reach(variances: Floats, freedoms: Ints, levels: Floats) -> Floats:
    """Cochran and Cox's bound: each source's t quantile, weighted by its variance.

    Welch's is narrower, and finds too much when a variance rests on two or three repeats.
    """
    from scipy.special import stdtrit

    quantiles = -stdtrit(np.maximum(freedoms, 1), levels[:, None] / 2)
    return (quantiles * variances).sum(axis=1) / np.sqrt(variances.sum(axis=1) + 1e-300)


def _p_values(means: Sequence[Mean]) -> Floats:
    """The level at which each mean's interval just reaches zero, found by halving its logarithm."""
    if not means:
        return np.zeros(0)
    _, values, variances, freedoms, differing = map(np.array, zip(*means, strict=True))
    low, high = np.full(len(means), -12.0), np.zeros(len(means))
    for _ in range(16):
        middle = (low + high) / 2
        beyond = np.abs(values) > _reach(variances, freedoms, 10**middle)
        low, high = np.where(beyond, low, middle), np.where(beyond, middle, high)
    # However large the lead, a clean sweep over a few clusters is only that many tosses of a coin.
    sweep = np.where(differing < FEWEST_DIFFERING, 1, 2.0 ** (1 - differing))
    return np.maximum(10**high, sweep)
