"""Accuracy, reciprocal rank and distance, for each case and for each stratum."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats
from mobility.evaluation.scoring.strata import members
from mobility.history.case import RANKING_LENGTH

METRICS = {
    "acc@1": "Acc@1",
    "acc@5": "Acc@5",
    "acc@10": "Acc@10",
    "mrr": "MRR",
    "mrr@5": "MRR@5",
    "ndcg@5": "NDCG@5",
    "ndcg@10": "NDCG@10",
    "distance_km": "Distance (km)",
}
ERRORS = {
    "failed": "No answer",
    "model_calls": "Model calls",
    "cached_calls": "Cached",
    "truncated_calls": "Truncated",
    "repaired": "Repaired",
    "asked_again": "Asked again",
    "fell_back": "Fell back",
}
Metrics = dict[str, dict[str, Any]]  # by stratum: "n", then each metric, which is None with no cases


def depth_of(lengths: Sequence[int]) -> int:
    """The rank at which a file's answers were cut: its longest length, if most of them stop there."""
    given = [length for length in lengths if length]
    longest = max(given, default=RANKING_LENGTH)
    return min(longest, RANKING_LENGTH) if 2 * given.count(longest) > len(given) else RANKING_LENGTH


def score(cases: pd.DataFrame, metric: str) -> Floats:
    """A metric's value for each case. A failed case scores 0, and has no distance.

    A metric that looks deeper than the column `depth` is unknown, and not a miss.
    """
    if metric == "distance_km":
        return cases["km"].to_numpy(float)
    kind, _, written = metric.partition("@")
    cut, rank = int(written or RANKING_LENGTH), cases["rank"].to_numpy()
    ranks = np.arange(1, cut + 1)
    worth = np.concatenate([[0], {"acc": ranks > 0, "mrr": 1 / ranks, "ndcg": 1 / np.log2(ranks + 1)}[kind]])
    values = worth[np.where(rank <= cut, rank, 0).astype(np.int64, copy=False)]
    return np.where(cases["depth"].to_numpy() >= cut, values, np.nan) if "depth" in cases else values


def scores(cases: pd.DataFrame) -> dict[str, Floats]:
    return {metric: score(cases, metric) for metric in METRICS}


def mean(values: "Floats | Bools | pd.Series[Any]") -> float | None:
    """The mean of the values that are not missing, if there are any."""
    known = np.asarray(values, float)
    known = known[~np.isnan(known)]
    return float(known.mean()) if len(known) else None


def total(values: "pd.Series[Any]") -> float | None:
    """The sum, unless any part of it is unknown."""
    return None if values.isna().any() else float(values.sum())


def metrics_of(cases: pd.DataFrame) -> Metrics:
    scored = scores(cases)
    return {
        stratum: {"n": int(among.sum()), **{name: mean(values[among]) for name, values in scored.items()}}
        for stratum, among in members(cases).items()
    }


def new_place_hits(cases: pd.DataFrame) -> Floats:
    """Whether each OOH truth is among the 10 new places, for methods that offer them."""
    unknown = cases["ih"] | cases["new_rank"].isna().all()
    return np.where(unknown, np.nan, cases["new_rank"].between(1, 10))


def new_place_recall(cases: pd.DataFrame) -> float | None:
    return mean(new_place_hits(cases))


def efficiency_of(cases: pd.DataFrame) -> dict[str, float | None]:
    """Costs for the average case. Tokens are unknown if the endpoint left any call uncounted."""
    unaided = ((cases["model_calls"] == 0) & ~cases["failed"]).where(cases["model_calls"].notna())
    return {
        "fast_path": mean(cases["gated"]),
        "answered_without_a_model": mean(unaided),
        "tool_calls": mean(cases["tool_calls"]),
        "model_calls": mean(cases["model_calls"]),
        "tokens": None if cases["tokens"].isna().any() else mean(cases["tokens"]),
        "cost": None if cases["cost"].isna().any() else mean(cases["cost"]),
        "seconds": mean(cases["seconds"]),
    }


def errors_of(cases: pd.DataFrame) -> dict[str, int | None]:
    """What went wrong on the way to the answers, so that rules cannot pass for a model."""
    counts = {name: cases[name] for name in ERRORS} | {
        "cases_with_fallback": cases["fell_back"].clip(upper=1)
    }
    return {name: None if each.isna().any() else int(each.sum()) for name, each in counts.items()}
