"""Two runs, paired case by case."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Ints
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.wording import counted
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate, clusters_of, paired
from mobility.evaluation.scoring.metrics import METRICS, mean, score
from mobility.evaluation.scoring.strata import members, with_difficulty

if TYPE_CHECKING:
    from mobility.evaluation.runs.run import Run

_IF_THEY_DIFFER = {
    "frozen": "One run has frozen statistics, and the other does not.",
    "history": "One run saw only its cases' own sessions, and the other more.",
    "hide_time": "The tasks differ: the target time was hidden from one run, and not from the other.",
    "training_end": "The runs' training splits end at different times.",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Two runs, paired case by case. Every difference is first minus second.

    Attributes:
        first, second: The runs.
        cases: How many cases they share.
        clustered_by: What the intervals take as independent: "user" or "day".
        differences: By stratum and metric: `n`, the `value`, and the `low` and `high` of a 95% interval.
        wins: By stratum: how many cases only the first, and only the second, got right.
        beyond_noise: By stratum and metric: whether the difference is more than noise.
        impaired: By stratum: each run's share of cases that are not the method's own work.
        withheld: For each stratum with no verdict: the cause and the remedy.
        notes: What must be read beside the figures.
    """

    first: "Run"
    second: "Run"
    cases: int
    clustered_by: str
    differences: dict[str, dict[str, Estimate]]
    wins: dict[str, tuple[int, int]]
    beyond_noise: dict[str, dict[str, bool]]
    impaired: dict[str, tuple[float | None, float | None]]
    withheld: dict[str, str]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Comparison: {self.sentence()}>"

    @property
    def won(self) -> pd.DataFrame:
        """The cases whose top answer only the first run got right.

        The columns are `row`, `user`, `time`, the places `truth`, `first` and `second` by id and by name, and
        the rank that each run gave the truth.
        """
        return self._disputed.query("first_rank == 1").reset_index(drop=True)

    @property
    def lost(self) -> pd.DataFrame:
        """The cases whose top answer only the second run got right, with the columns of `won`."""
        return self._disputed.query("second_rank == 1").reset_index(drop=True)

    @cached_property
    def _disputed(self) -> pd.DataFrame:
        ours, theirs = on_shared_cases([self.first.cases, self.second.cases])
        table = ours[["row", "user", "time", "truth"]].assign(first=ours["top"], second=theirs["top"])
        names = self.first.places()["name"]
        table = table.assign(
            **{f"{side}_name": table[side].map(names) for side in ("truth", "first", "second")},
            first_rank=ours["rank"],
            second_rank=theirs["rank"],
        )
        return table[(ours["rank"] == 1) != (theirs["rank"] == 1)]

    def sentence(self, metric: str = "acc@1", stratum: str = "all") -> str:
        """Who leads on a `metric` in a `stratum`, and whether the lead is more than noise."""
        n, delta, low, high = self.differences[stratum][metric]
        name = METRICS[metric].removesuffix(" (km)").replace("Distance", "distance")
        if stratum in self.withheld:
            return self.withheld[stratum]
        if delta is None:
            short = min(self.first, self.second, key=lambda run: run.record.depth)
            if self.differences[stratum]["acc@1"].n and metric != "distance_km":
                places = counted(short.record.depth, "place")
                return f"No verdict: {short.label} gives {places} a case, so its {name} is unknown."
            return f"The runs share no case with a {name} here."
        if delta == 0:
            return f"The runs tie on {name}, over {counted(n, 'case')}."
        scale, unit, digits = (1, "km", 2) if metric == "distance_km" else (100, "points", 1)
        leader, other = self.first, self.second
        if (delta > 0) == (metric == "distance_km"):
            leader, other = other, leader
        names = (leader.id, other.id) if leader.label == other.label else (leader.label, other.label)
        lead = f"{names[0]} leads {names[1]} on {name} by {abs(delta) * scale:.{digits}f} {unit}"
        if low is None or high is None:
            return f"{lead}, but {counted(n, 'case')} cannot tell that from noise."
        if delta < 0:  # the interval is of the leader's lead
            low, high = -high, -low
        bounds = _interval_in_words(low * scale, high * scale, digits)
        judgement = "is more than noise" if self.beyond_noise[stratum][metric] else "could be noise"
        return f"{lead} ({bounds}; {counted(n, 'case')}). That {judgement}."

    def summary(self) -> dict[str, Any]:
        """The comparison as one JSON value."""
        differences: dict[str, Any] = {stratum: {} for stratum in self.differences}
        for stratum, row in self.differences.items():
            for metric, (n, delta, low, high) in row.items():
                noise = {"beyond_noise": self.beyond_noise[stratum][metric]}
                differences[stratum][metric] = {"delta": delta, "low": low, "high": high, "n": n, **noise}
        return {
            "first": self.first.id,
            "second": self.second.id,
            "cases": self.cases,
            "differences": differences,
            "wins": {stratum: wins for stratum, (wins, _) in self.wins.items()},
            "losses": {stratum: losses for stratum, (_, losses) in self.wins.items()},
            "impaired": dict(zip(("first", "second"), self.impaired["all"], strict=True)),
            "no_verdict": self.withheld,
            "clustered_by": self.clustered_by,
            "sentence": self.sentence(),
            "notes": self.notes,
        }


def on_shared_cases(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Each table cut to the cases that all have. They are in order of row, so they then line up."""
    rows = tables[0]["row"].to_numpy()
    for table in tables[1:]:
        if not np.array_equal(rows, others := table["row"].to_numpy()):
            rows = rows[np.isin(rows, others)]
    return [t if len(t) == len(rows) else t[t["row"].isin(rows)].reset_index(drop=True) for t in tables]


def paired_cases(a: "Run", b: "Run", tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The two runs' `tables`, cut to the cases that they share."""
    if a.record.fingerprint != b.record.fingerprint:
        raise MobilityError(
            f"{a.id} and {b.id} were made on different data ({a.record.dataset!r} and {b.record.dataset!r}, "
            "as they were then), so their cases cannot be paired. Evaluate both on one dataset."
        )
    ours, theirs = on_shared_cases(tables)
    if ours.empty:
        raise MobilityError(
            f"{a.id} and {b.id} share no case. "
            f"Evaluate both with the same {option('protocol')} or {option('cases')}."
        )
    return [ours, theirs]


def comparison_of(
    a: "Run", b: "Run", difficulty: pd.DataFrame | None = None, rows: Ints | None = None
) -> Comparison:
    """The first run minus the second, on the cases that they share, or on those `rows` of them."""
    ours, theirs = paired_cases(a, b, [a.outcomes, b.outcomes])
    if rows is not None:
        ours, theirs, _ = on_shared_cases([ours, theirs, pd.DataFrame({"row": rows})])
    ours = with_difficulty(ours, difficulty)

    sides = [(a, ours), (b, theirs)]
    clusters, unit = clusters_of(ours)
    scored = {name: (score(ours, name), score(theirs, name)) for name in METRICS}
    gained = np.subtract(*scored["acc@1"])
    ours_impaired, theirs_impaired = impairment.impaired(ours), impairment.impaired(theirs)
    differences, wins, beyond_noise, impaired = {}, {}, {}, {}
    withheld: dict[str, str] = {}
    for stratum, among in members(ours).items():
        impaired[stratum] = mean(ours_impaired[among]), mean(theirs_impaired[among])
        # With no verdict on all the cases, there is none on any part of them.
        if why := withheld.get("all") or _why_no_verdict(sides, among, impaired[stratum]):
            withheld[stratum] = why
        wins[stratum] = int((gained[among] > 0).sum()), int((gained[among] < 0).sum())
        differences[stratum] = {
            name: paired(clusters[among], one[among], other[among]) for name, (one, other) in scored.items()
        }
        beyond_noise[stratum] = {
            name: not why and gap.excludes_zero for name, gap in differences[stratum].items()
        }

    notes = _notes(a, b, len(ours), unit)
    if "all" not in withheld:
        for run, cases in sides:
            if sentence := run.impairment(cases).sentence:
                notes.append(f"{run.label}: {sentence}")
    return Comparison(
        first=a,
        second=b,
        cases=len(ours),
        clustered_by=unit,
        differences=differences,
        wins=wins,
        beyond_noise=beyond_noise,
        impaired=impaired,
        withheld=withheld,
        notes=tuple(notes),
    )


def gain_in_words(comparison: Comparison) -> str:
    """The first run's gain in Acc@1, as a sentence. It is empty for a tie, or with no interval."""
    _, gain, low, high = comparison.differences["all"]["acc@1"]
    if not gain or low is None or high is None:
        return ""
    judgement = "is more than noise" if comparison.beyond_noise["all"]["acc@1"] else "could be noise"
    bounds = _interval_in_words(100 * low, 100 * high, digits=1)
    return f"That is {100 * gain:+.1f} points of Acc@1 ({bounds}), which {judgement}."


def _interval_in_words(low: float, high: float, digits: int) -> str:
    return f"95% interval {low + 0:.{digits}f} to {high + 0:.{digits}f}"  # adding 0 turns -0.0 into 0.0


def _why_no_verdict(
    sides: list[tuple["Run", pd.DataFrame]], among: Bools, impaired: tuple[float | None, ...]
) -> str:
    """Why neither run may be said to lead on some of their cases. It is empty if one may."""
    for run, _ in sides:
        if run.record.audit == "failed":
            return f"No verdict on {run.label}. It failed the leak audit."
    causes = []
    for (run, cases), share in zip(sides, impaired, strict=True):
        if share and share > impairment.MOST_IMPAIRED:
            causes.append(f"No verdict on {run.label}. {run.impairment(cases[among]).sentence}")
    return " ".join(causes)


def _notes(a: "Run", b: "Run", shared: int, unit: str) -> list[str]:
    notes = []
    if shared < max(a.done, b.done):
        notes.append(
            f"The runs have {a.done:,} and {b.done:,} cases, and are compared on the {shared:,} "
            "that they share."
        )
    if not (a.finished and b.finished):
        notes.append("A run is unfinished, so only its earlier cases count.")
    for field, note in _IF_THEY_DIFFER.items():
        if getattr(a.record, field) != getattr(b.record, field):
            notes.append(note)
    if unit == "day":
        notes.append("There are too few users, so the intervals take days as independent.")
    return notes + [f"{run.label}: {doubt}" for run in (a, b) for doubt in run.doubts]
