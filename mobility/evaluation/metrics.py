"""Accuracy, reciprocal rank and distance, for each case and for each stratum."""

from typing import Any

import numpy as np
import pandas as pd

from mobility.arrays import Floats
from mobility.case import RANKING_LENGTH
from mobility.evaluation.strata import members

METRICS = {
    "acc@1": "Acc@1",
    "acc@5": "Acc@5",
    "acc@10": "Acc@10",
    "mrr": "MRR",
    "mrr@5": "MRR@5",
    "distance_km": "Distance (km)",
}
MISHAPS = {
    "failed": "No answer",
    "model_calls": "Model calls",
    "cached_calls": "Cached",
    "truncated_calls": "Truncated",
    "repaired": "Repaired",
    "asked_again": "Asked again",
    "fell_back": "Fell back",
}
Metrics = dict[str, dict[str, Any]]  # by stratum: "n", then each metric, which is None with no cases


def scores(cases: pd.DataFrame) -> dict[str, Floats]:
    """Each metric's value for each case. A failed case scores 0, and has no distance."""
    rank = cases["rank"].to_numpy(float)
    rank = np.where(rank > 0, rank, np.inf)
    return {
        **{f"acc@{cut}": (rank <= cut).astype(float) for cut in (1, 5, 10)},
        "mrr": (rank <= RANKING_LENGTH) / rank,
        "mrr@5": (rank <= 5) / rank,
        "distance_km": cases["km"].to_numpy(float),
    }


def mean(values: "Floats | pd.Series[Any]") -> float | None:
    """The mean of the values that are not missing, if there are any."""
    known = np.asarray(values, float)
    known = known[~np.isnan(known)]
    return float(known.mean()) if len(known) else None


def metrics_of(cases: pd.DataFrame) -> Metrics:
    scored = scores(cases)
    return {
        stratum: {"n": int(among.sum()), **{name: mean(values[among]) for name, values in scored.items()}}
        for stratum, among in members(cases).items()
    }


def new_place_recall(cases: pd.DataFrame) -> float | None:
    """How often an OOH truth is among the 10 new places, for methods that offer them."""
    if cases["new_rank"].isna().all():
        return None
    return mean(cases["new_rank"][~cases["ih"]].between(1, 10))


def efficiency_of(cases: pd.DataFrame) -> dict[str, float | None]:
    """Costs for the average case. Tokens are unknown if the endpoint left any call uncounted."""
    return {
        "fast_path": mean(cases["gated"]),
        "answered_without_a_model": mean((cases["model_calls"] == 0) & ~cases["failed"]),
        "tool_calls": mean(cases["tool_calls"]),
        "model_calls": mean(cases["model_calls"]),
        "tokens": None if cases["tokens"].isna().any() else mean(cases["tokens"]),
        "seconds": mean(cases["seconds"]),
    }


def mishaps_of(cases: pd.DataFrame) -> dict[str, int]:
    """What went wrong on the way to the answers, so that rules cannot pass for a model."""
    totals = {name: int(cases[name].sum()) for name in MISHAPS}
    return totals | {"cases_with_fallback": int((cases["fell_back"] > 0).sum())}
