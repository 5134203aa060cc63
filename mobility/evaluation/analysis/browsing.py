"""Why a run's cases were missed, and finding cases by that or by anything else that is known of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Ints
from mobility.core.table import Column, Table
from mobility.evaluation.analysis.stages import losses_of
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.strata import members
from mobility.history import Timeline
from mobility.tracing.verdicts import LABELS

RARE_VISITS = 2
NEAR_TIE = 0.8
MISSED = "missed"  # any verdict but "right"
DISAGREEMENTS = {
    "differs": "Another top answer",
    "wins": "Only this run is right",
    "losses": "Only the other is right",
    "any": "All that both have",
}


class Mistake(NamedTuple):
    label: str
    meaning: str
    needs: str  # the column without which it is unknown


# A miss has the first of these that fits, wherever its truth was lost.
MISTAKES = {
    "said_stay": Mistake("Said stay, but moved", "The answer was the previous place.", "last_place"),
    "said_move": Mistake("Said move, but stayed", "The truth was the previous place.", "stay"),
    "rare_place": Mistake(
        "A rarely visited place", "The user had been there twice at most, or never.", "truth_visits"
    ),
    "near_tie": Mistake(
        "A near tie", f"The truth had {NEAR_TIE:.0%} of the answer's score or more.", "closeness"
    ),
    "other_low": Mistake("Another kind of miss", "None of the above is known to fit.", "rank"),
}
_LABELS: dict[str, str] = {
    MISSED: "Any miss",
    **{str(verdict): label for verdict, label in LABELS.items()},
    **{name: mistake.label for name, mistake in MISTAKES.items()},
}


def mistakes_of(cases: pd.DataFrame) -> "pd.Series[str]":
    """Each miss's key in `MISTAKES`. A case that is right has none."""
    fits = {
        "said_stay": cases["top"] == cases["last_place"],
        "said_move": cases["stay"],
        "rare_place": cases["truth_visits"] <= RARE_VISITS,
        "near_tie": cases["closeness"] >= NEAR_TIE,
    }
    found = np.select([fit & ~cases["failed"] for fit in fits.values()], list(fits), "other_low")
    return pd.Series(found, cases.index).where(cases["rank"] != 1, "")


def with_cause(cases: pd.DataFrame, name: str) -> Bools:
    """Which cases have this cause: a loss, one of `MISTAKES`, or `MISSED`."""
    if name == MISSED:
        return (cases["rank"] != 1).to_numpy()
    return ((mistakes_of(cases) if name in MISTAKES else losses_of(cases)) == name).to_numpy()


def loss_label(loss: str) -> str:
    """The words for a verdict, for one of `MISTAKES`, for `MISSED`, or for the name of a filter."""
    return _LABELS.get(loss, f"Removed by {loss}")


@dataclass(frozen=True)
class CaseSearch:
    """The case browser's filters. A case must pass them all."""

    stratum: str = "all"
    loss: str | None = None  # a verdict's kind, the name of a filter, one of MISTAKES, or MISSED
    user: str | None = None
    least_km: float = 0
    confidence: tuple[float, float] = (0, 1)
    other: pd.DataFrame | None = None  # another run's cases
    disagreement: str = "differs"
    rows: Ints | None = None

    def among(self, cases: pd.DataFrame) -> pd.DataFrame:
        kept = members(cases)[self.stratum].copy()
        if self.loss:
            kept &= with_cause(cases, self.loss)
        if self.user:
            kept &= (cases["user"] == self.user).to_numpy()
        if self.least_km:
            kept &= cases["km"].to_numpy() >= self.least_km
        if self.confidence != (0, 1):
            kept &= cases["confidence"].between(*self.confidence).to_numpy()
        if self.rows is not None:
            kept &= np.isin(cases["row"].to_numpy(), self.rows)
        if self.other is not None:
            theirs = self.other.set_index("row")["top"].reindex(cases["row"]).to_numpy(float)
            ours, truth = cases["top"].to_numpy(), cases["truth"].to_numpy()
            kept &= ~np.isnan(theirs) & ((theirs != ours) | (self.disagreement == "any"))
            if self.disagreement in ("wins", "losses"):
                kept &= (ours if self.disagreement == "wins" else theirs) == truth
        return cases[kept]


def in_step_order(losses: "pd.Series[str]") -> list[str]:
    """The distinct losses: "right" first, then from the earliest step to the latest."""
    kinds: list[str] = list(LABELS)
    return sorted(
        losses.unique(), key=lambda loss: (kinds.index(loss if loss in kinds else "filtered"), loss)
    )


def cases_table(cases: pd.DataFrame, timeline: Timeline) -> Table:
    """Cases as people read them: places by name, and local times."""
    places, clock = timeline.whole().places, timeline.clock

    def name(place: int) -> str:
        if place < 0:
            return ""
        return places.label(place) if place < len(places) else "An unknown place"

    def numbers(column: "pd.Series[float]") -> list[float | None]:
        return [None if np.isnan(value) else value for value in column.tolist()]

    columns = {
        "User": cases["user"].tolist(),
        "Time": list(map(clock.label, cases["time"].tolist())),
        "Verdict": list(map(loss_label, losses_of(cases).tolist())),
        "Truth": list(map(name, cases["truth"].tolist())),
        "Answer": list(map(name, cases["top"].tolist())),
        "Rank": [rank or None for rank in cases["rank"].tolist()],
        "km": numbers(cases["km"]),
    }
    if cases["confidence"].notna().any():
        columns["Confidence"] = numbers(cases["confidence"])
    impaired = impairment.impaired(cases)
    if impaired.any():
        columns[impairment.HEADER] = np.where(impaired, "yes", "no").tolist()
    headings = [Column(title, ".2f" if title == "km" else "") for title in columns]
    return Table(headings, list(zip(*columns.values(), strict=True)))


def cases_csv(cases: pd.DataFrame, timeline: Timeline) -> bytes:
    """Cases as CSV. It starts with the columns of a cases file, so it can choose a run's cases."""
    table, ids = cases_table(cases, timeline), timeline.dataset.place_ids
    listed = zip(cases["time"].tolist(), cases["truth"].tolist(), table.rows, strict=True)
    rows = [(row[0], timeline.clock.iso(time), ids[truth], *row[2:]) for time, truth, row in listed]
    return Table(("user", "time", "place", *table.headers[2:]), rows).csv()
