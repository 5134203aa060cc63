"""The workspace's runs, by id or name: listing, opening, comparing and deleting them."""

import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.evaluation.runs.comparison import Comparison, comparison_of
from mobility.evaluation.runs.contribution import Contribution, contribution_of
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import RunFile, run_files


def stored_runs() -> tuple[list[Run], dict[str, str]]:
    """The runs, newest first, and what is wrong with each one that cannot be read."""
    runs, unreadable = [], {}
    for file in run_files():
        try:
            runs.append(Run(file))
        except MobilityError as error:
            unreadable[file.id] = str(error)
    return sorted(runs, key=lambda run: -run.record.created), unreadable


def open_run(reference: str) -> Run:
    """A stored run.

    Args:
        reference: Its id, or the name that `mobility runs` lists.
    """
    return _only(reference, _meant_by(reference))


def open_pair(first: Run | str, second: Run | str) -> tuple[Run, Run]:
    """Two runs. Where a name fits several, the one that is on the other's cases is meant."""
    ours, theirs = _meant_by(first), _meant_by(second)
    pairs = [(a, b) for a in ours for b in theirs if a.record.cases == b.record.cases]
    return pairs[0] if len(pairs) == 1 else (_only(first, ours), _only(second, theirs))


def delete_run(reference: str) -> None:
    """Delete a run by its id or name. A damaged one can be deleted by its id."""
    (_file_with_id(reference) or open_run(reference).file).delete()


def _file_with_id(reference: str) -> RunFile | None:
    return next((file for file in run_files() if file.id == reference), None)


def _meant_by(reference: Run | str) -> list[Run]:
    """The runs that a reference can mean. An id comes before a name, and a name before a description."""
    if isinstance(reference, Run):
        return [reference]
    if file := _file_with_id(reference):
        return [Run(file)]
    listed = [run for run in stored_runs()[0] if reference in (run.label, run.name or None)]
    if not listed:
        raise MobilityError(f"There is no run {reference[:80]!r}. `mobility runs` lists them.")
    return [run for run in listed if run.name] or listed


def _only(reference: Run | str, runs: list[Run]) -> Run:
    if len(runs) > 1:
        choices = "; ".join(
            f"{run.id} ({run.record.dataset}, {run.record.protocol}, {counted(run.record.size, 'case')})"
            for run in runs
        )
        raise MobilityError(f"Several runs are named {reference!r}. Use one of their ids: {choices}.")
    return runs[0]


def compare(
    first: Run | str, second: Run | str, difficulty: pd.DataFrame | None = None, rows: Ints | None = None
) -> Comparison:
    """Pair two runs on the cases that they share.

    Args:
        first, second: Each is a run, or its id or name.
        difficulty: A table of the cases' difficulties, which adds its strata.
        rows: Pair only these cases, named by the column `row` of `Run.cases`.
    """
    return comparison_of(*open_pair(first, second), difficulty, rows)


def model_contribution(run: Run | str) -> Contribution:
    """What the model added in a run, against the same agent under rules, and whether its reasons hold.

    Args:
        run: A run with a model, or its id or name.
    """
    return contribution_of(run if isinstance(run, Run) else open_run(run))
