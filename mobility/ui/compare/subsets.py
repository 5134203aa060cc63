"""Cases that a chart leads to, by a name that the address can hold. Each is found anew in the run on show."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools
from mobility.core.errors import MobilityError
from mobility.evaluation.analysis.contribution import by_grounding
from mobility.evaluation.analysis.failures import described_cases
from mobility.evaluation.analysis.stages import by_stage, confidence_sweep, habit_sweep, survival
from mobility.evaluation.analysis.weak_spots import conditions_of, kind_named
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.metrics import ERRORS
from mobility.figures.result_map import ErrorMap


class Subset(NamedTuple):
    words: str
    rows: "pd.Series[int]"


def subset(
    name: str, runs: Sequence[Run], shared: pd.DataFrame, error_map: Callable[[], ErrorMap]
) -> Subset | None:
    """Of the first run, which may be set against a second. None if it has no such cases."""
    run, (sort, _, which) = runs[0], name.partition(":")
    cases = run.outcomes
    match sort:
        case "shared":
            return Subset("Cases that all the runs share", shared["row"])
        case "kind":
            described = described_cases(runs)
            try:
                words, holds = kind_named(which, conditions_of(described, run.record.timezone))
            except MobilityError:
                return None
            return Subset(words + ", less the kinds above it" * ("/" in which), described["row"][holds])
        case "square" if which.isdecimal() and len(which) < 9:
            return Subset("In one square of the map", pd.Series(error_map().rows_in(int(which))))
    if found := _SORTS.get(sort, lambda _: {})(run).get(which):
        return Subset(found[0], cases["row"][found[1]])
    return None


Named = dict[str, tuple[str, Bools]]


def _errors(run: Run) -> Named:
    return {name: (label, (run.outcomes[name] > 0).to_numpy()) for name, label in ERRORS.items()}


def _reasons(run: Run) -> Named:
    grounded, unsupported = by_grounding(run.outcomes)
    return {
        "grounded": ("Reasons with no unsupported claim", grounded),
        "unsupported": ("A reason with an unsupported claim", unsupported),
    }


def _stages(run: Run) -> Named:
    found, before = Named(), None
    for stage in by_stage(run.outcomes):
        right = stage.ranks == 1
        found[stage.name] = f"Right at the stage {stage.name!r}", right
        if before is not None and (right != before).any():
            found[stage.name] = f"Rescued or spoiled at the stage {stage.name!r}", right != before
        before = right
    return found


def _lost(run: Run) -> Named:
    steps = survival(run.outcomes, run.funnel)
    befores = (np.ones(run.done, bool), *(alive for _, alive in steps))
    return {
        name: (f"Lost at {name!r}", was & ~alive) for (name, alive), was in zip(steps, befores, strict=False)
    }


def _habit(run: Run) -> Named:
    return {
        str(gate.threshold): (f"Share at this weekday and hour: {gate.threshold:.0%} or more", gate.covered)
        for gate in habit_sweep(run.outcomes, run.record.settings.fast_days)
    }


def _confidence(run: Run) -> Named:
    return {
        str(gate.threshold): (f"Confidence: {gate.threshold:.0%} or more", gate.covered)
        for gate in confidence_sweep(run.outcomes)
    }


_SORTS: dict[str, Callable[[Run], Named]] = {
    "errors": _errors,
    "reasons": _reasons,
    "stage": _stages,
    "lost": _lost,
    "habit": _habit,
    "confidence": _confidence,
}
