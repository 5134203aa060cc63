"""The difference between two stored runs, or between a model's run and its rules', by id or name."""

import pandas as pd

from mobility.core.arrays import Ints
from mobility.evaluation.runs.catalogue import open_pair, open_run
from mobility.evaluation.runs.comparison import Comparison, comparison_of
from mobility.evaluation.runs.contribution import Contribution, contribution_of
from mobility.evaluation.runs.run import Run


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
