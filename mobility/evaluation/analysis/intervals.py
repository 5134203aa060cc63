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
    from scipy.special import stdtrit

    if not len(clusters):
        return [Estimate(0) for _ in columns]
    size = int(clusters.max()) + 1
    sums, counts = map(
        np.array, zip(*(cluster_totals(clusters, each, size) for each in columns), strict=True)
    )
    draws = _draws(size)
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
    known = ~np.isnan(values)
    sums = np.bincount(clusters[known], values[known], size).astype(float)
    return sums, np.bincount(clusters[known], minlength=size)


@lru_cache(maxsize=2)
def _draws(size: int) -> Floats:
    """How often each cluster is drawn in each resample. It is seeded, so an interval never wobbles."""
    drawn = np.random.default_rng(0).integers(size, size=(RESAMPLES, size)) * RESAMPLES
    places = (drawn + np.arange(RESAMPLES)[:, None]).ravel()
    return np.bincount(places, minlength=size * RESAMPLES).reshape(size, RESAMPLES).astype(float)


def by_stratum(cases: pd.DataFrame, values: dict[str, Floats]) -> dict[str, dict[str, Estimate]]:
    strata = members(cases)
    columns = (np.where(among, column, np.nan) for among in strata.values() for column in values.values())
    found = iter(bootstrap(clusters_of(cases)[0], columns))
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
