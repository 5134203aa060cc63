"""AgentMob's difficulty strata. They cost as much as a run, so a set of cases is graded only once."""

import io
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mobility.core import workspace
from mobility.core.errors import CaseError
from mobility.core.progress import Progress, silent
from mobility.datasets.model import Dataset
from mobility.evaluation.analysis.strata import DIFFICULTIES
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.batches import Batch, on_cores
from mobility.evaluation.runs.record import Record, code_hash
from mobility.evaluation.runs.runner import Plan
from mobility.history import Timeline
from mobility.history.case import Case
from mobility.history.habits import regularity
from mobility.methods.agents.agentmob.statistics import weigh
from mobility.methods.agents.all_tools import EVIDENCE_TOOLS

WEAK_DAYS = 2
WEAK_SHARE = 0.5
CLOSE_RATIO = 0.8
HABIT_TOOL, MOVE_TOOL = "mobility_context", "historical_behavior"


def difficulty_of(case: Case) -> tuple[bool, bool, bool]:
    """Weak regularity, close scores and conflicting evidence. A fast case is none of these."""
    habit = regularity(case)
    if habit.is_strong(case.settings):
        return False, False, False
    weighing = weigh(case, {tool.name: tool for tool in EVIDENCE_TOOLS})
    second, best = np.sort(np.append(weighing.composite, 0))[-2:]
    supports = (weighing.findings[name].support for name in (HABIT_TOOL, MOVE_TOOL))
    favoured = {int(support.argmax()) for support in supports if support is not None and support.any()}
    weak = habit.days < WEAK_DAYS or habit.share < WEAK_SHARE
    return weak, bool(second >= CLOSE_RATIO * best), len(favoured) > 1


@dataclass(frozen=True)
class _Grading:
    dataset: Dataset

    def prepare(self, progress: Progress, timeline: Timeline | None = None) -> Batch[tuple[int, ...]]:
        data = timeline or Timeline(self.dataset)

        def grade(row: int) -> tuple[int, ...]:
            query = case_at(data, row)[0]
            try:
                return row, *difficulty_of(Case(query, data.before(query.time)))
            except CaseError:
                return row, True, False, False

        return lambda rows: list(map(grade, rows))


def stored_difficulty(record: Record) -> pd.DataFrame | None:
    """For a run's cases: the column `row`, and one for each stratum. None until they have been graded."""
    try:
        table = pd.DataFrame(np.load(_path(record)), columns=["row", *DIFFICULTIES])
    except (OSError, ValueError, EOFError):
        return None  # it is only a cache, so a damaged one is made again
    return table.astype(dict.fromkeys(DIFFICULTIES, bool))


def grade_difficulty(plan: Plan, progress: Progress = silent) -> None:
    if stored_difficulty(record := plan.record("")) is not None:
        return
    task, graded = _Grading(plan.timeline.dataset), []
    with closing(
        on_cores(task, task.prepare(progress, plan.timeline), plan.selection.rows.tolist())
    ) as batches:
        for batch in batches:
            graded += batch
            progress("Grading the cases' difficulty", len(graded), record.size)
    written = io.BytesIO()
    np.save(written, np.array(sorted(graded), np.int64))
    workspace.folder("cache", "difficulty")
    workspace.write_whole(_path(record), written.getvalue())


def _path(record: Record) -> Path:
    name = f"{record.fingerprint}-{record.case_set}-{code_hash()}.npy"
    return workspace.home() / "cache" / "difficulty" / name
