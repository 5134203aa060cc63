"""An experiment's figures, worked out from the runs that its record names."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools
from mobility.core.errors import MobilityError
from mobility.evaluation.experiments.record import CellRecord, ExperimentRecord
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import run_files
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate, Sample, clusters_of, mean_of, within_range
from mobility.evaluation.scoring.metrics import (
    CALIBRATION_ERROR,
    DIAGNOSTICS,
    METRICS,
    diagnostic,
    mean,
    scores,
)
from mobility.evaluation.scoring.strata import DIFFICULTIES, LABELS, members

COLUMNS = ("dataset", "label", "stratum", "metric", "n", "value", "low", "high", "sd")
STRATA = tuple(name for name in LABELS if name not in DIFFICULTIES)
TITLES = METRICS | DIAGNOSTICS  # of every metric that an experiment gives
_DELETED = "Its run has been deleted. Run the experiment again to bring it back."


def is_tested(metric: str) -> bool:
    """Whether it has intervals and marks, which only a mean of the cases' own scores can."""
    return metric != CALIBRATION_ERROR


class CellResult:
    """A cell's repeats, opened. With an `error` it has none, and `mishap` says why in brief."""

    def __init__(self, record: CellRecord) -> None:
        self.dataset, self.row = record.dataset, record.row
        self.audit, self.error = record.audit, record.error
        stored = {file.id for file in run_files()}
        self.mishap = "failed" if stored.issuperset(record.runs) else "run deleted"
        try:
            self.runs: list[Run] = [open_run(run) for run in record.runs]
        except MobilityError as error:
            self.runs, self.error = [], str(error) if self.mishap == "failed" else _DELETED
        if unfinished := [run for run in self.runs if not run.finished]:
            self.runs, self.error = [], f"The run {unfinished[0].id} is unfinished."
        if self.runs and self.runs[0].record.audit != "not audited":  # it may have been audited since
            self.audit = self.runs[0].record.audit

    @property
    def audit_in_words(self) -> str:
        """The audit's result, with whatever it could not check."""
        return replace(self.runs[0].record, audit=self.audit).audit_in_words if self.runs else self.audit

    @cached_property
    def _members(self) -> dict[str, Bools]:
        return members(self.runs[0].outcomes)

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        cases = self.runs[0].outcomes
        each = [
            scores(run.outcomes) | {name: diagnostic(run.outcomes, name) for name in DIAGNOSTICS}
            for run in self.runs
        ]
        rows, clusters = cases["row"].to_numpy(), clusters_of(cases)[0]
        return {name: Sample(rows, clusters, np.array([found[name] for found in each])) for name in TITLES}

    @cached_property
    def _impaired(self) -> Bools:
        return np.array([impairment.impaired(run.outcomes) for run in self.runs])

    def sample(self, stratum: str, metric: str) -> Sample:
        found = self._samples[metric].on(among := self._members[stratum])
        if metric == CALIBRATION_ERROR:  # a stratum has bins of its own
            tables = (run.outcomes.loc[among, ["confidence", "rank"]] for run in self.runs)
            return found._replace(scores=np.array([diagnostic(cases, metric) for cases in tables]))
        return found

    def estimate(self, stratum: str, metric: str) -> Estimate:
        """One run has the interval that `evaluate` gives it. Repeats add the variance between them."""
        if not self.runs:
            return Estimate(0)
        found = mean_of(self.sample(stratum, metric)).estimate()
        return within_range(metric, found) if is_tested(metric) else Estimate(found.n, found.value)

    def sd(self, stratum: str, metric: str) -> float | None:
        return self.sample(stratum, metric).sd if len(self.runs) > 1 else None

    def size(self, stratum: str) -> int:
        return int(self._members[stratum].sum()) if self.runs else 0

    def impaired(self, stratum: str = "all") -> float | None:
        return mean(self._impaired[:, self._members[stratum]]) if self.runs else None

    def has_verdict(self, stratum: str) -> bool:
        shares = (self.impaired(each) or 0 for each in ("all", stratum))
        return bool(self.runs) and max(shares) <= impairment.MOST_IMPAIRED and self.audit != "failed"


class ExperimentResults:
    """What an experiment found.

    Attributes:
        record: The versions, seeds, fingerprints and runs that are needed to run it again.
        cells: Each method on each dataset, with its `runs` or its `error`.
    """

    def __init__(self, record: ExperimentRecord) -> None:
        self.record, self.cells = record, list(map(CellResult, record.cells))

    def __repr__(self) -> str:
        return (
            f"<ExperimentResults {self.record.title!r}: {len(self.cells)} cells, {len(self.failed)} failed>"
        )

    @property
    def failed(self) -> dict[tuple[str, str], str]:
        """Why each cell that has no figures has none, by dataset and label."""
        return {(cell.dataset, cell.row.label): cell.error for cell in self.cells if cell.error}

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every figure, as in `results.csv`. The metric "impaired" is the share of such cases."""
        rows: list[tuple[Any, ...]] = []
        for cell in self.cells:
            for stratum in STRATA:
                where = cell.dataset, cell.row.label, stratum
                rows += [
                    (*where, name, *cell.estimate(stratum, name), cell.sd(stratum, name)) for name in TITLES
                ]
                rows.append(
                    (*where, "impaired", cell.size(stratum), cell.impaired(stratum), None, None, None)
                )
        return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[5:], float))
