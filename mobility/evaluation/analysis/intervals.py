"""95% intervals for means over cases. One person's cases are alike, so whole people are resampled."""

from collections.abc import Iterable
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats, Ints
from mobility.core.clock import DAY
from mobility.evaluation.analysis.metrics import METRICS, Metrics, metrics_of, scores
from mobility.evaluation.analysis.strata import members

RESAMPLES = 2000
FEWEST_USERS = 5  # with fewer, days are resampled
MOST_CLUSTERS = 2000  # more are merged at random, which keeps them independent and the cost bounded
_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)


class Estimate(NamedTuple):
    """The value is None with no cases, and the bounds are None with under two clusters."""

    n: int
    value: float | None = None
    low: float | None = None
    high: float | None = None


def clusters_of(cases: pd.DataFrame) -> tuple[Ints, str]:
    """Each case's cluster, and what a cluster is."""
    users, distinct = pd.factorize(cases["user"])
    if len(distinct) >= FEWEST_USERS:
        return users % MOST_CLUSTERS, "user"
    return pd.factorize(cases["time"] // DAY)[0] % MOST_CLUSTERS, "day"


def bootstrap(clusters: Ints, columns: Iterable[Floats]) -> list[Estimate]:
    """The mean of each column, which skips missing values, with its interval."""
    size = int(clusters.max(initial=0)) + 1
    sums, counts = zip(*(cluster_totals(clusters, each, size) for each in columns), strict=True)
    return _resampled(np.array(sums), np.array(counts))


def _resampled(sums: Floats, counts: Ints) -> list[Estimate]:
    """Each argument has a row for each mean, and a column for each cluster."""
    from scipy.special import stdtrit

    draws = _draws(sums.shape[1])
    with np.errstate(invalid="ignore"):
        means = (sums @ draws) / (counts.astype(float) @ draws)

    found = []
    for total, count, resampled in zip(sums.sum(axis=1), counts, means, strict=True):
        n, groups = int(count.sum()), int(np.count_nonzero(count))
        estimate = Estimate(n, float(total / n) if n else None)
        if groups > 1:
            # Plain percentiles are too narrow with few clusters. This is Hesterberg's expanded interval.
            tail = _NORMAL.cdf(np.sqrt(groups / (groups - 1)) * stdtrit(groups - 1, 0.025))
            low, high = np.quantile(resampled[~np.isnan(resampled)], [tail, 1 - tail]).tolist()
            estimate = estimate._replace(low=low, high=high)
        found.append(estimate)
    return found


def cluster_totals(clusters: Ints, values: Floats, size: int = 0) -> tuple[Floats, Ints]:
    """Each cluster's sum and count of the values that are not missing."""
    unknown = np.isnan(values)
    known = ~unknown if unknown.any() else slice(None)
    sums = np.bincount(clusters[known], values[known], size).astype(float)
    return sums, np.bincount(clusters[known], minlength=size)


@lru_cache(maxsize=2)
def _draws(size: int) -> Floats:
    """How often each cluster is drawn in each resample. It is seeded, so an interval never wobbles."""
    rng, draws = np.random.default_rng(0), np.empty((RESAMPLES, size))
    for resample in draws:
        resample[:] = np.bincount(rng.integers(size, size=size), minlength=size)
    return draws.T


def by_stratum(cases: pd.DataFrame, values: dict[str, Floats]) -> dict[str, dict[str, Estimate]]:
    # A case's kind is the set of strata that it is in. Totals by kind take one pass, however many strata.
    strata, clusters = members(cases), clusters_of(cases)[0]
    kind, kinds = pd.factorize(sum(among << bit for bit, among in enumerate(strata.values())))
    holds = kinds >> np.arange(len(strata))[:, None] & 1
    size = int(clusters.max(initial=0)) + 1
    cells = kind * size + clusters
    totals = zip(*(cluster_totals(cells, each, len(kinds) * size) for each in values.values()), strict=True)
    sums, counts = (holds @ np.reshape(each, (len(values), len(kinds), size)) for each in totals)
    found = iter(_resampled(*(each.swapaxes(0, 1).reshape(-1, size) for each in (sums, counts))))
    return {stratum: {name: next(found) for name in values} for stratum in strata}


def estimates_of(cases: pd.DataFrame) -> dict[str, dict[str, Estimate]]:
    """Every metric in every stratum."""
    return {
        stratum: {name: share_bounds(row[name]) if name.startswith("acc") else row[name] for name in METRICS}
        for stratum, row in by_stratum(cases, scores(cases)).items()
    }


def metrics_with_intervals(cases: pd.DataFrame) -> Metrics:
    found = metrics_of(cases)
    for stratum, row in estimates_of(cases).items():
        for name, estimate in row.items():
            found[stratum] |= {f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return found


def share_bounds(estimate: Estimate) -> Estimate:
    """Never narrower than Wilson's interval: a bootstrap would call 3 of 3 a certainty."""
    n, share, low, high = estimate
    if share is None:
        return estimate
    centre = (share * n + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * (share * (1 - share) * n + _Z**2 / 4) ** 0.5 / (n + _Z**2)
    low, high = share if low is None else low, share if high is None else high
    return Estimate(n, share, max(min(low, centre - reach), 0.0), min(max(high, centre + reach), 1.0))
