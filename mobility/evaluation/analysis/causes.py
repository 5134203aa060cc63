"""Why cases were missed: each verdict, with "ranked too low" split into causes that suggest a fix."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.evaluation.analysis.stages import losses_of
from mobility.tracing.verdicts import LABELS

RARE_VISITS = 2
NEAR_TIE = 0.8
MISSED = "missed"  # any verdict but "right"
RANKED_LOW = "ranked_low"


class Part(NamedTuple):
    label: str
    meaning: str
    needs: str  # the column without which it is unknown


# A case that is ranked too low has the first of these that fits.
PARTS = {
    "said_stay": Part("Said stay, but moved", "The answer was the previous place.", "last_place"),
    "said_move": Part("Said move, but stayed", "The truth was the previous place.", "stay"),
    "rare_place": Part(
        "A rarely visited place", "The user had been there twice at most, or never.", "truth_visits"
    ),
    "near_tie": Part(
        "A near tie", f"The truth had {NEAR_TIE:.0%} of the answer's score or more.", "closeness"
    ),
    "other_low": Part("Low for another reason", "None of the above is known to fit.", "rank"),
}


def causes_of(cases: pd.DataFrame) -> "pd.Series[str]":
    """Each case's loss, or its part of "ranked too low"."""
    fits = (
        cases["top"] == cases["last_place"],
        cases["stay"],
        cases["truth_visits"] <= RARE_VISITS,
        cases["closeness"] >= NEAR_TIE,
    )
    *named, other = PARTS
    return losses_of(cases).mask(cases["verdict"] == RANKED_LOW, np.select(fits, named, other))


def cause_counts(cases: pd.DataFrame) -> dict[str, int | None]:
    """The cases of each loss and of each part. A part that the run cannot tell has None."""
    parts = causes_of(cases).value_counts()
    return {
        **{loss: int(count) for loss, count in losses_of(cases).value_counts().items() if loss != "right"},
        **{
            name: int(parts.get(name, 0)) if cases[part.needs].notna().any() else None
            for name, part in PARTS.items()
            if (cases["verdict"] == RANKED_LOW).any()
        },
    }


def loss_label(loss: str) -> str:
    labels = {MISSED: "Any miss", **{str(kind): label for kind, label in LABELS.items()}}
    return PARTS[loss].label if loss in PARTS else labels.get(loss, f"Removed by {loss}")
