"""Finding cases in a run."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.table import Column, Table
from mobility.evaluation.analysis.causes import loss_label, with_cause
from mobility.evaluation.analysis.stages import losses_of
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.strata import members
from mobility.history import Timeline
from mobility.tracing.verdicts import LABELS

DISAGREEMENTS = {
    "differs": "Another top answer",
    "wins": "Only this run is right",
    "losses": "Only the other is right",
    "any": "All that both have",
}


@dataclass(frozen=True)
class CaseSearch:
    stratum: str = "all"
    loss: str | None = None  # a verdict's kind, the name of a filter, one of PARTS, or MISSED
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
        return places.label(place) if 0 <= place < len(places) else "" if place < 0 else "An unknown place"

    def numbers(column: "pd.Series[float]") -> list[float | None]:
        return [None if np.isnan(value) else value for value in column.tolist()]

    columns = {
        "User": cases["user"].tolist(),
        "Time": list(map(clock.label, cases["time"].tolist())),
        "Verdict": list(map(cache(loss_label), losses_of(cases).tolist())),
        "Truth": list(map(name, cases["truth"].tolist())),
        "Answer": list(map(name, cases["top"].tolist())),
        "Rank": [rank or None for rank in cases["rank"].tolist()],
        "km": numbers(cases["km"]),
    }
    if cases["confidence"].notna().any():
        columns["Confidence"] = numbers(cases["confidence"])
    if (lost := impairment.impaired(cases)).any():
        columns[impairment.HEADER] = np.where(lost, "yes", "no").tolist()
    headings = [Column(title, ".2f" if title == "km" else "") for title in columns]
    return Table(headings, list(zip(*columns.values(), strict=True)))


def cases_csv(cases: pd.DataFrame, timeline: Timeline) -> bytes:
    """`cases_table` after the columns of a cases file, so that it can choose a run's cases."""
    table, ids = cases_table(cases, timeline), timeline.dataset.place_ids
    listed = zip(cases["time"].tolist(), cases["truth"].tolist(), table.rows, strict=True)
    rows = [(row[0], timeline.clock.iso(time), ids[truth], *row[2:]) for time, truth, row in listed]
    return Table(("user", "time", "place", *table.headers[2:]), rows).csv()
