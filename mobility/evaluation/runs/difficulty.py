"""AgentMob's difficulty strata. They cost as much as a run, so a set of cases is graded only once."""

import io
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mobility.core import workspace
from mobility.core.errors import CaseError
from mobility.core.progress import Progress, silent
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.parallel import on_cores
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.evaluation.scoring.strata import DIFFICULTIES
from mobility.history import Timeline
from mobility.history.case import Case
from mobility.methods.registry import DIFFICULTY_VERSION, difficulty_of


def _graded(timeline: Timeline, rows: list[int]) -> list[tuple[int, ...]]:
    """Each row, and whether it is in each stratum."""
    graded: list[tuple[int, ...]] = []
    for row in rows:
        query = case_at(timeline, row)[0]
        try:
            graded.append((row, *difficulty_of(Case(query, timeline.before(query.time)))))
        except CaseError:  # with no history, the user's regularity is weak
            graded.append((row, True, False, False))
    return graded


def stored_difficulty(record: Record) -> pd.DataFrame | None:
    """For a run's cases: the column `row`, and one for each stratum. None until they have been graded."""
    try:
        table = pd.DataFrame(np.load(_path(record)), columns=["row", *DIFFICULTIES])
    except (OSError, ValueError, EOFError):
        return None  # it is only a cache, so a damaged one is made again
    return table.astype(dict.fromkeys(DIFFICULTIES, bool))


def grade_difficulty(plan: Plan, progress: Progress = silent) -> None:
    """Work out and store the strata of a plan's cases, unless that has been done."""
    record = plan.bare_record("")
    if stored_difficulty(record) is not None:
        return
    graded: list[tuple[int, ...]] = []
    with closing(on_cores(partial(_graded, plan.timeline), plan.selection.rows.tolist())) as batches:
        for batch in batches:
            graded += batch or ()
            progress("Grading the cases' difficulty", len(graded), record.size)
    written = io.BytesIO()
    np.save(written, np.array(sorted(graded), np.int64))
    workspace.folder("cache", "difficulty")
    workspace.write_whole(_path(record), written.getvalue())


def _path(record: Record) -> Path:
    name = f"{record.fingerprint}-{record.case_set}-{DIFFICULTY_VERSION}.npy"
    return workspace.home() / "cache" / "difficulty" / name
