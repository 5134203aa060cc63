"""95% intervals for means and for paired differences, and the one test of whether a difference is noise.

One person's cases are alike, so everything here counts whole people (clusters) as the independent units.
A difference is more than noise exactly when its interval leaves out zero.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY
from mobility.evaluation.scoring.metrics import METRICS, Metrics, metrics_of, scores
from mobility.evaluation.scoring.strata import members

LEVEL = 0.05
FEWEST_USERS = 5  # with fewer, the clusters are days
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


class Estimate(NamedTuple):
    """A mean over `n` cases. The value is None with no cases, and the bounds with under two clusters."""

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and self.low * self.high > 0


class Sample(NamedTuple):
    """One method's score on each case, in each of its repeats."""

    rows: Ints
    clusters: Ints
    scores: Floats  # a row for each repeat; missing where a case has no such score

    def on(self, among: Bools) -> "Sample":
        return Sample(self.rows[among], self.clusters[among], self.scores[:, among])

    @property
    def by_case(self) -> Floats:
        """Each case's mean over the repeats."""
        return self.scores[0] if len(self.scores) == 1 else pd.DataFrame(self.scores).mean().to_numpy()

    @property
    def sd(self) -> float | None:
        """The standard deviation of the repeats' means."""
        if len(self.scores) < 2 or np.isnan(self.scores).all(axis=1).any():
            return None
        return float(np.nanmean(self.scores, axis=1).std(ddof=1))


class Variance(NamedTuple):
    """One source of a mean's variance: the choice of clusters, or the chance in a method's repeats."""

    size: float
    freedom: int


@dataclass(frozen=True)
class Mean:
    """A mean over `n` cases, with all that its interval needs."""

    n: int
    value: float
    totals: Floats  # the sum of each cluster's values
    variances: tuple[Variance, ...]

    def estimate(self, level: float = LEVEL) -> Estimate:
        if len(self.totals) < 2:
            return Estimate(self.n, self.value if self.n else None)
        return Estimate(self.n, self.value, *self._bounds(level))

    def _bounds(self, level: float) -> tuple[float, float]:
        """Student's interval, in Cochran and Cox's form: each source's t quantile, weighted by its variance.

        Welch's form is narrower, and finds too much when a variance rests on two or three repeats.
        """
        from scipy.special import stdtrit

        variance = sum(each.size for each in self.variances)
        weighted = sum(each.size * stdtrit(each.freedom, 1 - level / 2) for each in self.variances)
        reach = float(weighted / math.sqrt(variance)) if variance else 0.0
        return self.value - reach, self.value + reach


@dataclass(frozen=True)
class Difference(Mean):
    """A mean of paired differences. Student's interval is too narrow when few cases differ."""

    one_case: float  # about the most that one case's difference can be
    limit: float  # which the true difference cannot pass, either way

    def _bounds(self, level: float) -> tuple[float, float]:
        """Student's interval, widened to hold the sign test's and to allow for cases not yet seen."""
        low, high = super()._bounds(level)
        # A kind of case that is rarer than this share is quite likely to be missing from n cases.
        unseen = self.one_case * (1 - (level / 2) ** (1 / self.n))
        # A small count understates its own variance, so the true difference may lie well beyond it.
        outward = math.hypot(high - self.value, unseen)
        below = outward if self.value <= 0 else unseen
        above = outward if self.value >= 0 else unseen
        fewest, most = self._sign_test_bounds(level)
        low, high = min(low, fewest, self.value - below), max(high, most, self.value + above)
        return max(low, -self.limit), min(high, self.limit)

    def _sign_test_bounds(self, level: float) -> tuple[float, float]:
        """Clopper and Pearson's exact interval for the share of wins among the clusters that differ.

        With one case a cluster this is McNemar's exact test. Clusters of unequal weight count as the number
        of equal ones that would vary as much.
        """
        from scipy.special import betaincinv

        weight = float(np.abs(self.totals).sum())
        if not weight:
            return 0.0, 0.0
        typical = float((self.totals**2).sum()) / weight
        wins = float(self.totals[self.totals > 0].sum()) / typical
        losses = float(-self.totals[self.totals < 0].sum()) / typical
        fewest = float(betaincinv(wins, losses + 1, level / 2)) if wins else 0.0
        most = float(betaincinv(wins + 1, losses, 1 - level / 2)) if losses else 1.0
        return (2 * fewest - 1) * weight / self.n, (2 * most - 1) * weight / self.n


def clusters_of(cases: pd.DataFrame) -> tuple[Ints, str]:
    """Each case's cluster, and what a cluster is: "user" or "day"."""
    users, distinct = pd.factorize(cases["user"])
    if len(distinct) >= FEWEST_USERS:
        return users, "user"
    return pd.factorize(cases["time"] // DAY)[0], "day"


def mean_of(sample: Sample) -> Mean:
    """A sample's mean, whose interval also allows for the spread of its repeats."""
    return _mean(sample.clusters, sample.by_case, repeated=[sample])


def difference(first: Sample, second: Sample) -> Difference:
    """First minus second, on the cases that they share."""
    if not np.array_equal(first.rows, second.rows):
        first = first.on(np.isin(first.rows, second.rows))
        second = second.on(np.isin(second.rows, first.rows))
    ours, theirs = first.by_case, second.by_case
    gap = _mean(first.clusters, ours - theirs, repeated=[first, second])
    # Accuracies and reciprocal ranks differ by 1 at most. A distance has no limit, so its mean stands in.
    one_case = max(1.0, float(np.nanmean(np.maximum(ours, theirs)))) if gap.n else 1.0
    limit = math.inf if (np.maximum(ours, theirs) > 1).any() else 1.0
    return Difference(gap.n, gap.value, gap.totals, gap.variances, one_case=one_case, limit=limit)


def beyond_noise(differences: Sequence[Mean]) -> list[bool]:
    """Which of several differences are more than noise, by Holm's procedure.

    If none differs in truth, the chance of finding any is at most 5%.
    """
    undecided = {at for at, each in enumerate(differences) if each.n}
    found: set[int] = set()
    while undecided:
        level = LEVEL / len(undecided)
        clear = {at for at in undecided if differences[at].estimate(level).excludes_zero}
        if not clear:
            break
        found |= clear
        undecided -= clear
    return [at in found for at in range(len(differences))]


def estimates(clusters: Ints, columns: Iterable[Floats]) -> list[Estimate]:
    """The mean of each column, which skips missing values, with its interval."""
    return [_mean(clusters, values).estimate() for values in columns]


def paired(clusters: Ints, first: Floats, second: Floats) -> Estimate:
    """The mean of one score minus another, on the same cases, with its interval."""
    rows = np.arange(len(clusters))
    return difference(Sample(rows, clusters, first[None]), Sample(rows, clusters, second[None])).estimate()


def by_stratum(cases: pd.DataFrame, values: dict[str, Floats]) -> dict[str, dict[str, Estimate]]:
    """The mean of each of `values` in each stratum."""
    clusters, found = clusters_of(cases)[0], {}
    for stratum, among in members(cases).items():
        means = estimates(clusters[among], [column[among] for column in values.values()])
        found[stratum] = dict(zip(values, means, strict=True))
    return found


def estimates_of(cases: pd.DataFrame) -> dict[str, dict[str, Estimate]]:
    """Every metric in every stratum."""
    return {
        stratum: {name: within_range(name, row[name]) for name in METRICS}
        for stratum, row in by_stratum(cases, scores(cases)).items()
    }


def metrics_with_intervals(cases: pd.DataFrame) -> Metrics:
    """`metrics_of`, with each metric's bounds beside it as NAME_low and NAME_high."""
    found = metrics_of(cases)
    for stratum, row in estimates_of(cases).items():
        for name, estimate in row.items():
            found[stratum] |= {f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return found


def within_range(metric: str, estimate: Estimate) -> Estimate:
    """The estimate with bounds that suit its metric: every one but distance lies between 0 and 1."""
    if not metric.startswith(("mrr", "ndcg", "distance")):
        return share_bounds(estimate)
    if estimate.low is None or estimate.high is None:
        return estimate
    high = estimate.high if metric.startswith("distance") else min(estimate.high, 1.0)
    return estimate._replace(low=max(estimate.low, 0.0), high=high)


def share_bounds(estimate: Estimate) -> Estimate:
    """A share's interval, widened to at least Wilson's. Student's would call 3 of 3 a certainty."""
    n, share, low, high = estimate
    if share is None:
        return estimate
    centre = (share * n + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * (share * (1 - share) * n + _Z**2 / 4) ** 0.5 / (n + _Z**2)
    if low is None or high is None:
        low = high = share
    return Estimate(n, share, max(min(low, centre - reach), 0.0), min(max(high, centre + reach), 1.0))


def _mean(clusters: Ints, values: Floats, repeated: Sequence[Sample] = ()) -> Mean:
    known = ~np.isnan(values)
    counts = np.bincount(clusters[known])
    totals = np.bincount(clusters[known], values[known])[counts > 0].astype(float)
    counts = counts[counts > 0]
    n, groups = int(counts.sum()), len(counts)
    value = float(totals.sum() / max(n, 1))
    if groups < 2:
        return Mean(n, value, totals, ())
    # The jackknife over clusters. The usual sandwich finds too much among a few users of unequal weight.
    shifts = (totals - value * counts) / (n - counts)
    variances = [Variance(float((shifts**2).sum()) * (groups - 1) / groups, groups - 1)]
    for sample in repeated:
        if sd := sample.sd:
            variances.append(Variance(sd**2 / len(sample.scores), len(sample.scores) - 1))
    return Mean(n, value, totals, tuple(variances))
