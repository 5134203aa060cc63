"""Accuracy, reciprocal rank and distance, for each case, each stratum and each stage of a method."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats
from mobility.core.table import Table
from mobility.core.wording import counted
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
CALIBRATION_ERROR = "calibration_error"
CALIBRATION_BINS = 10
DIAGNOSTICS = {
    "retrieved": "Retrieved",
    "new_places@10": "New places@10",
    CALIBRATION_ERROR: "Calibration error",
}
DIAGNOSTIC_MEANINGS = {
    "retrieved": "Retrieved: the truth is among the candidates, or in the ranking of a method that has none. "
    "Cases that failed or took a fast path are left out.",
    "new_places@10": "New places@10: a truth that is new to the user is among the 10 new places offered.",
    CALIBRATION_ERROR: "Calibration error: the gap between the top answer's probability and its accuracy, "
    f"over {CALIBRATION_BINS} bins of equal width. Sampling noise adds to it, so it is not tested.",
}
_PREFIX = "rank_"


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
    worth = {"acc": np.ones(cut), "mrr": 1 / ranks, "ndcg": 1 / np.log2(ranks + 1)}[kind]
    worth_by_rank = np.append(0, worth)  # rank 0 is a miss
    values = worth_by_rank[np.where(rank <= cut, rank, 0).astype(np.int64, copy=False)]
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
    """Every metric in every stratum, with no intervals."""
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


def asked_the_model(cases: pd.DataFrame) -> Bools:
    """Which cases called the model or tried to. A request that failed or did not fit leaves no call."""
    tried = (cases["fell_back"] > 0) | (cases["verdict"] == "model_failed")
    return ((cases["model_calls"] > 0) | tried).to_numpy()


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
    """Counts of what went wrong on the way to the answers. None where a count is unknown."""
    counts = {name: cases[name] for name in ERRORS}
    counts["cases_with_fallback"] = cases["fell_back"].clip(upper=1)
    return {name: None if each.isna().any() else int(each.sum()) for name, each in counts.items()}


def diagnostic(cases: pd.DataFrame, name: str) -> Floats:
    """One of the `DIAGNOSTICS` for each case, missing where it is unknown. Their mean is the metric."""
    return {"retrieved": _retrieved, "new_places@10": new_place_hits, CALIBRATION_ERROR: _gaps}[name](cases)


def _retrieved(cases: pd.DataFrame) -> Floats:
    # Whether a fast path answered is missing for a file, which does not say what its method considered.
    unknown = cases["failed"] | cases["gated"].ne(False)
    lacking = cases["verdict"].isin(("never_retrieved", "unseen_place", "unlisted"))
    lacking |= (cases["verdict"] == "not_shown") & cases["decided_rank"].isna()  # no agent chose candidates
    return np.where(unknown, np.nan, ~lacking)


def _gaps(cases: pd.DataFrame) -> Floats:
    """Probability minus correctness, signed so that each bin's total is positive.

    The sign depends on which cases are in the table, so a part of the result means nothing.
    """
    confidence = cases["confidence"].to_numpy(float)
    gaps = confidence - (cases["rank"] == 1).to_numpy()
    bins = np.minimum(np.nan_to_num(confidence) * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
    return gaps * np.sign(np.bincount(bins, np.nan_to_num(gaps)))[bins]


class Stage(NamedTuple):
    """One stage, over all the cases. The first stage has no answer before it, so it fixes and spoils none."""

    name: str
    ranks: Floats  # of the truth after it, and 0 where it is absent
    fixed: Bools  # right at rank 1 after it, and wrong before
    spoiled: Bools

    def summary(self) -> dict[str, Any]:
        right = float((self.ranks == 1).mean())
        counts = {"fixed": int(self.fixed.sum()), "spoiled": int(self.spoiled.sum())}
        return {"stage": self.name, "acc@1": right, **counts}

    def sentence(self) -> str:
        fixed, spoiled = counted(int(self.fixed.sum()), "answer"), int(self.spoiled.sum())
        return f"The stage {self.name} fixed {fixed} and spoiled {spoiled:,}."


def stages_of(cases: pd.DataFrame) -> list[Stage]:
    """A run's stages, in order. A case that skips one keeps its earlier rank, or else its final one."""
    given = cases[[name for name in cases if name.startswith(_PREFIX)]]
    has_this_or_a_later_stage = given.bfill(axis=1).notna()
    ranks = given.ffill(axis=1).bfill(axis=1).where(has_this_or_a_later_stage)
    stages: list[Stage] = []
    for column in ranks:
        after = ranks[column].fillna(cases["rank"]).to_numpy()
        before = stages[-1].ranks if stages else after
        fixed, spoiled = (after == 1) & (before != 1), (before == 1) & (after != 1)
        stages.append(Stage(column.removeprefix(_PREFIX), after, fixed, spoiled))
    return stages


def stages_table(cases: pd.DataFrame) -> Table:
    first, *later = (tuple(stage.summary().values()) for stage in stages_of(cases))
    return Table(("Stage", "Acc@1", "Fixed", "Spoiled"), [(*first[:2], None, None), *later])


def changed_by(cases: pd.DataFrame, name: str) -> Bools | None:
    """The cases that an id such as "spoiled:critic" or "fixed:critic" means. None if it is no such id."""
    how, _, stage = name.partition(":")
    found = next((each for each in stages_of(cases) if each.name == stage), None)
    return getattr(found, how) if found and how in ("fixed", "spoiled") else None
