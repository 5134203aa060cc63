"""Why cases were missed: where the truth was lost, and what kind of mistake the top answer was."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools
from mobility.evaluation.analysis.stages import losses_of
from mobility.tracing.verdicts import LABELS

RARE_VISITS = 2
NEAR_TIE = 0.8
MISSED = "missed"  # any verdict but "right"


class Part(NamedTuple):
    label: str
    meaning: str
    needs: str  # the column without which it is unknown


# A miss has the first of these that fits, wherever its truth was lost.
PARTS = {
    "said_stay": Part("Said stay, but moved", "The answer was the previous place.", "last_place"),
    "said_move": Part("Said move, but stayed", "The truth was the previous place.", "stay"),
    "rare_place": Part(
        "A rarely visited place", "The user had been there twice at most, or never.", "truth_visits"
    ),
    "near_tie": Part(
        "A near tie", f"The truth had {NEAR_TIE:.0%} of the answer's score or more.", "closeness"
    ),
    "other_low": Part("Another kind of miss", "None of the above is known to fit.", "rank"),
}


def mistakes_of(cases: pd.DataFrame) -> "pd.Series[str]":
    """Each miss's key in `PARTS`. A case that is right has none."""
    fits = (
        cases["top"] == cases["last_place"],
        cases["stay"],
        cases["truth_visits"] <= RARE_VISITS,
        cases["closeness"] >= NEAR_TIE,
    )
    *named, other = PARTS
    found = np.select([fit & ~cases["failed"] for fit in fits], named, other)
    return pd.Series(found, cases.index).where(cases["rank"] != 1, "")


def with_cause(cases: pd.DataFrame, name: str) -> Bools:
    """The cases of a loss, of one of `PARTS`, or of `MISSED`."""
    if name == MISSED:
        return (cases["rank"] != 1).to_numpy()
    return ((mistakes_of(cases) if name in PARTS else losses_of(cases)) == name).to_numpy()


def cause_counts(cases: pd.DataFrame) -> dict[str, int | None]:
    """The cases of each loss and of each of `PARTS`. One that the run cannot tell has None."""
    counts: dict[str, int | None] = losses_of(cases).value_counts().drop("right", errors="ignore").to_dict()
    mistakes = mistakes_of(cases).value_counts()
    for name, part in PARTS.items():
        counts[name] = int(mistakes.get(name, 0)) if cases[part.needs].notna().any() else None
    return counts


def loss_label(loss: str) -> str:
    labels = {MISSED: "Any miss", **{str(kind): label for kind, label in LABELS.items()}}
    return PARTS[loss].label if loss in PARTS else labels.get(loss, f"Removed by {loss}")
