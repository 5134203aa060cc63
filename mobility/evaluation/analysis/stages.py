"""Inside a run: where the truth is lost, what each stage adds, and what another fast path would do."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats
from mobility.evaluation.scoring.intervals import Estimate, clusters_of, estimates, paired, within_range
from mobility.evaluation.scoring.metrics import Stage, score, stages_of

THRESHOLDS = tuple(np.arange(0.1, 1.01, 0.05).round(2).tolist())


def losses_of(cases: pd.DataFrame) -> "pd.Series[str]":
    """Where each case lost its truth: its verdict, or the name of the filter that removed it."""
    losses = cases["verdict"].where(cases["verdict_tool"] == "", cases["verdict_tool"])
    # Only a file's cases have a depth. It has no retrieval, though releases before 0.3 blamed that.
    return losses.replace("never_retrieved", "unlisted") if "depth" in cases else losses


def survival(cases: pd.DataFrame, funnel: Mapping[str, str | None]) -> list[tuple[str, Bools]]:
    """For each step of a funnel, the cases whose truth is still a candidate after it.

    `funnel` has each tool's role. A model may call filters in any order, so a truth counts against the one
    that removed it.
    """
    lost = losses_of(cases)
    retrievers = " and ".join(name for name, role in funnel.items() if role == "retrieve")
    filters = (*(name for name, role in funnel.items() if role == "filter"), *cases["verdict_tool"].unique())
    steps = {
        "Among known places": ("unseen_place", "no_history", "model_failed", "no_answer"),
        retrievers or "Candidates": ("never_retrieved",),
        **{name: (name,) for name in filters if name},
        "Kept for ranking": ("cut",),
    }
    gone = np.logical_or.accumulate([lost.isin(causes).to_numpy() for causes in steps.values()])
    return list(zip(steps, ~gone, strict=True))


class StageResult(NamedTuple):
    """A metric as it stood after one stage."""

    name: str
    score: Estimate
    gain: Estimate | None  # over the stage before, on the same cases
    stage: Stage


def by_stage(cases: pd.DataFrame, metric: str = "acc@1") -> list[StageResult]:
    """A rank metric at each stage that the run has."""
    stages, clusters = [], clusters_of(cases)[0]
    before: Floats | None = None
    for stage in stages_of(cases):
        values = score(cases.assign(rank=stage.ranks), metric)
        own = within_range(metric, estimates(clusters, [values])[0])
        gain = None if before is None else paired(clusters, values, before)
        stages.append(StageResult(stage_label(stage), own, gain, stage))
        before = values
    return stages


def stage_label(stage: Stage) -> str:
    return stage.name[:1].upper() + stage.name[1:]


class Gate(NamedTuple):
    """The cases that a threshold would settle at once, and how often it would be right."""

    threshold: float
    covered: Bools
    coverage: float
    accuracy: float


def habit_sweep(cases: pd.DataFrame, days: int) -> list[Gate]:
    """AgentMob's fast path at each share of visits, given the earlier days that it needs."""
    return _sweep(cases["habit_share"].where(cases["habit_days"] >= days), cases["habit_right"])


def confidence_sweep(cases: pd.DataFrame) -> list[Gate]:
    """A gate on the probability of the run's own top answer."""
    return _sweep(cases["confidence"], cases["rank"] == 1)


def _sweep(strength: "pd.Series[float]", right: "pd.Series[bool]") -> list[Gate]:
    gates = []
    for threshold in THRESHOLDS:
        covered = (strength >= threshold).to_numpy()
        if covered.any():
            gates.append(Gate(threshold, covered, float(covered.mean()), float(right[covered].mean())))
    return gates
