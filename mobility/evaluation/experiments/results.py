"""An experiment's stored record, and the figures that are worked out from the runs that it names."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mobility.core import workspace
from mobility.core.arrays import Bools
from mobility.core.errors import MobilityError
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.record import AuditResult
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

FORMAT = 1
COLUMNS = ("dataset", "label", "stratum", "metric", "n", "value", "low", "high", "sd")
STRATA = tuple(name for name in LABELS if name not in DIFFICULTIES)
TITLES = METRICS | DIAGNOSTICS  # of every metric that an experiment gives
_DELETED = "Its run has been deleted. Run the experiment again to bring it back."


@dataclass(frozen=True)
class Row:
    """A row of the tables: a method, or one of its ablations or swept values."""

    label: str
    whole: str  # the label of the method of which this is an ablation or a swept value
    kind: Literal["method", "ablation", "sweep"] = "method"
    varied: str = ""  # the part or the setting
    value: str = ""
    group: str = ""  # the heading that it stands under

    @property
    def short_label(self) -> str:
        """Its label in a table, where it stands under its whole method."""
        if self.kind == "method":
            return self.label
        return f"without {self.varied}" if self.kind == "ablation" else f"{self.varied} {self.value}"


@dataclass(frozen=True)
class CellRecord:
    """What became of one row on one dataset."""

    dataset: str
    row: Row
    runs: tuple[str, ...] = ()  # one for each repeat
    audit: AuditResult = "not audited"
    error: str = ""


@dataclass(frozen=True)
class DatasetRecord:
    name: str
    fingerprint: str
    synthetic: bool
    credit: str


@dataclass(frozen=True)
class ExperimentRecord:
    """What was run, and which runs it gave. It is stored, so a field may be added only with a default."""

    version: int
    title: str
    metrics: tuple[str, ...]
    datasets: dict[str, DatasetRecord]  # by label
    cells: tuple[CellRecord, ...]
    experiment: dict[str, Any]  # as the file gave it, less any credential
    runs: dict[str, dict[str, Any]]  # by id: what decided its answers
    versions: dict[str, str]

    @property
    def id(self) -> str:
        """A hash of the title and the keys, so running a file again replaces its record."""
        return hashlib.sha256(repr((self.title, self.experiment)).encode()).hexdigest()[:12]

    def to_json(self) -> bytes:
        return TypeAdapter(ExperimentRecord).dump_json(self, indent=1) + b"\n"

    def store(self) -> None:
        workspace.write_whole(workspace.folder("experiments") / f"{self.id}.json", self.to_json())


def stored_experiments() -> tuple[dict[str, ExperimentRecord], list[str]]:
    """The workspace's records by id, newest first, and what is wrong with each that cannot be read."""
    found, problems = {}, []
    paths = (workspace.home() / "experiments").glob("?" * 12 + ".json")
    for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
        try:
            content = path.read_bytes()
            version = TypeAdapter(dict[str, Any]).validate_json(content)["version"]
            workspace.require_version(f"The experiment {path.stem}", version, FORMAT)
            found[path.stem] = TypeAdapter(ExperimentRecord).validate_json(content)
        except MobilityError as error:
            problems.append(str(error))
        except (OSError, ValueError, KeyError, TypeError):
            problems.append(
                f"The experiment {path.stem} is damaged. Run its file again, which reuses its runs."
            )
    return found, problems


def is_tested(metric: str) -> bool:
    """Whether a metric has intervals and marks. Only a mean of the cases' own scores can."""
    return metric != CALIBRATION_ERROR


def _finished_runs(ids: tuple[str, ...]) -> list[Run]:
    if not {file.id for file in run_files()}.issuperset(ids):
        raise MobilityError(_DELETED)
    runs = [open_run(each) for each in ids]
    for run in runs:
        if not run.finished:
            raise MobilityError(f"The run {run.id} is unfinished.")
    return runs


class CellResult:
    """The runs of one row on one dataset, one for each repeat. With an `error` it has none."""

    def __init__(self, record: CellRecord) -> None:
        self.dataset, self.row = record.dataset, record.row
        self.audit, self.error = record.audit, record.error
        self.runs: list[Run] = []
        try:
            self.runs = _finished_runs(record.runs)
        except MobilityError as error:
            self.error = str(error)
        if self.runs and self.runs[0].record.audit != "not audited":  # it may have been audited since
            self.audit = self.runs[0].record.audit

    @property
    def error_in_brief(self) -> str:
        """What a table shows in place of a number. It is empty if there is no error."""
        if not self.error:
            return ""
        return "run deleted" if self.error == _DELETED else "failed"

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
        """Each case's score in each repeat."""
        among = self._members[stratum]
        found = self._samples[metric].on(among)
        if metric == CALIBRATION_ERROR:  # a stratum has bins of its own
            tables = (run.outcomes.loc[among, ["confidence", "rank"]] for run in self.runs)
            return found._replace(scores=np.array([diagnostic(cases, metric) for cases in tables]))
        return found

    def estimate(self, stratum: str, metric: str) -> Estimate:
        """A metric with its interval: the one that `evaluate` gives, widened by any repeats' variance."""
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
        """Whether it can be ranked: it has not failed the audit, and few of its cases are impaired."""
        share = max(self.impaired() or 0, self.impaired(stratum) or 0)
        return share <= impairment.MOST_IMPAIRED and self.audit != "failed"


class ExperimentResults:
    """What an experiment found.

    Attributes:
        record: The versions, seeds, fingerprints and runs that are needed to run it again.
        cells: Each method on each dataset, with its `runs` or its `error`.
    """

    def __init__(self, record: ExperimentRecord) -> None:
        self.record, self.cells = record, list(map(CellResult, record.cells))

    def __repr__(self) -> str:
        counts = f"{len(self.cells)} cells, {len(self.failed)} failed"
        return f"<ExperimentResults {self.record.title!r}: {counts}>"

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
                for name in TITLES:
                    rows.append((*where, name, *cell.estimate(stratum, name), cell.sd(stratum, name)))
                rows.append((*where, "impaired", *Estimate(cell.size(stratum), cell.impaired(stratum)), None))
        return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[5:], float))
