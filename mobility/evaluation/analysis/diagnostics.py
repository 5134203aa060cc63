"""Metrics that only some methods have, since they need candidates, a list of new places or probabilities."""

import numpy as np
import pandas as pd

from mobility.core.arrays import Floats
from mobility.evaluation.scoring.metrics import new_place_hits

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


def diagnostic(cases: pd.DataFrame, name: str) -> Floats:
    """A value for each case, missing where it is unknown. Their mean is the metric."""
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
