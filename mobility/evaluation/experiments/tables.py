"""The tables of a results section. Each has a caption, and marks the differences that are more than noise."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from statistics import fmean

from mobility.core.table import Column, Entry
from mobility.evaluation.analysis.published import Quoted, quoted_for
from mobility.evaluation.analysis.tables import NO_LLM, STRATUM_MEANINGS, cases_sentence, caveats, decided_by
from mobility.evaluation.experiments.results import TITLES, CellResult, ExperimentResults, Row, is_tested
from mobility.evaluation.protocols import OWN_SPLIT_PROTOCOLS
from mobility.evaluation.runs.contribution import contribution_of
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.impairment import MOST_IMPAIRED
from mobility.evaluation.scoring.intervals import Estimate, Sample, beyond_noise, difference
from mobility.evaluation.scoring.metrics import DIAGNOSTIC_MEANINGS, efficiency_of
from mobility.evaluation.scoring.strata import LABELS

TABLE_NAMES = ("table", "ih-ooh", "fast-hard", "ablations", "sweeps", "backbones", "cost")
TIED, DIFFERS, NO_VERDICT = "†", "*", "‡"
_MARKS = (
    "The best of the rows that share a dataset's cases is bold, "
    f"and {TIED} marks those that cannot be told from it at 5%: paired, clustered by user, "
    "and with Holm's correction over every pair in the table."
)
_CHANGES = (
    f"Δ is the row minus the whole method, and {DIFFERS} marks one that is more than noise at 5%: paired, "
    "clustered by user, and with Holm's correction over the table."
)
_NO_VERDICT_MEANING = (
    f"{NO_VERDICT} has no verdict: it failed the audit, "
    f"or over {MOST_IMPAIRED:.0%} of its cases are impaired."
)
# The columns that can stand beside a metric: the format of each, and what the caption says of it.
_EXTRA_COLUMNS = {
    "Gain": ("+.3f", "Gain is Acc@1 minus the same agent's under rules."),
    "Won": (",.0f", "Won and lost count cases against them."),
    "Lost": (",.0f", ""),
    "Tokens": (",.0f", "Tokens are a case's mean."),
    "Cost": (",.2f", "Cost is for 1,000 cases, at the prices given."),
    "ms": (",.2f", "Time is a case's mean, on the machine that ran it and without fitting."),
}
Extras = dict[str, float | None]  # one run's values for some of those columns


@dataclass(frozen=True, kw_only=True)
class Result(Entry):
    """A number in a results table, with its interval and the runs that it comes from."""

    cell: CellResult
    estimate: Estimate


@dataclass(frozen=True, kw_only=True)
class ResultColumn(Column):
    """A column of numbers. Its `group` is the label of their dataset."""

    results: dict[str, Result]  # by the row's label. A row that was not run on this dataset has none
    stratum: str = "all"
    metric: str = ""  # empty in one of the extra columns
    is_change: bool = False  # from the whole method


@dataclass
class ResultTable:
    """One table of an experiment. `figures.experiments` lays it out and draws it."""

    name: str  # of its files
    title: str
    experiment: ExperimentResults
    rows: list[Row]
    columns: list[ResultColumn]
    legend: str  # what its marks and extra columns mean
    quoted: list[tuple[str, Quoted]] = field(default_factory=list)  # published figures, with their datasets

    @property
    def has_provenance_columns(self) -> bool:
        """Whether Decided by and Leak audit are columns. Otherwise the caption says the same."""
        return bool(self.experiment.record.experiment.get("provenance_columns", True))

    def decider(self, row: Row) -> str:
        return ", ".join(dict.fromkeys(decided_by(cell.runs[0].record) for cell in self._finished([row])))

    def audit(self, row: Row) -> str:
        return ", ".join(dict.fromkeys(cell.audit_in_words for cell in self._finished([row])))

    def results(self) -> list[Result]:
        return [result for column in self.columns for result in column.results.values()]

    @cached_property
    def caption(self) -> str:
        """What the table holds, and all that must be read beside its numbers."""
        cells = self._finished(self.rows)
        strata = list(dict.fromkeys(column.stratum for column in self.columns))
        metrics = dict.fromkeys(column.metric for column in self.columns)
        said = list(self._cases_in_words(cells, strata))
        said += [STRATUM_MEANINGS[name] for name in strata if name in STRATUM_MEANINGS]
        said += [DIAGNOSTIC_MEANINGS[name] for name in metrics if name in DIAGNOSTIC_MEANINGS]
        said.append(self.legend)
        said += caveats((cell.row.label, cell.runs[0].record) for cell in cells)
        if counts := sorted({len(cell.runs) for cell in cells} - {1}):
            repeats = " or ".join(map(str, counts))
            said.append(
                f"± is the standard deviation of {repeats} repeats, whose variance is part of each test."
            )
        if any(result.mark == NO_VERDICT for result in self.results()):
            said.append(_NO_VERDICT_MEANING)
        said += _warnings(cells)
        if any(result.place == "second" for result in self.results()):
            said.append("The second best is underlined.")
        if not self.has_provenance_columns:
            said += self._provenance_in_words()
        if self.name == "table" and self.experiment.record.experiment.get("published"):
            sources = dict.fromkeys(quoted.sentence for _, quoted in self.quoted)
            said += sources or ["No published figure is on these cases."]
            if sources:
                said.append("Quoted rows are never bold, and are tested against nothing.")
        return " ".join(said)

    def _finished(self, rows: Sequence[Row]) -> list[CellResult]:
        """The cells of these rows that have runs."""
        return [cell for row in rows for cell in _cells_of(self.experiment, row).values() if cell.runs]

    def _cases_in_words(self, cells: list[CellResult], strata: list[str]) -> Iterator[str]:
        """A sentence for each dataset's cases, and another for any rows that were run on other cases."""
        for name, dataset in self.experiment.record.datasets.items():
            labels = defaultdict(list)
            for cell in cells:
                if cell.dataset == name:
                    sizes = [f"{cell.size(each):,} {LABELS[each]}" for each in strata if each != "all"]
                    labels[cases_sentence(cell.runs[0].record, ", ".join(sizes))].append(cell.row.label)
            for number, cases in enumerate(sorted(labels, key=lambda cases: -len(labels[cases]))):
                if number == 0:
                    yield f"{name}{' (synthetic)' if dataset.synthetic else ''}: {cases}."
                else:
                    yield f"{name}, for {', '.join(labels[cases])}: {cases}."

    def _provenance_in_words(self) -> Iterator[str]:
        """The rows of each decider and of each audit's result, so that rules cannot pass for a model."""
        deciders, audits = defaultdict(list), defaultdict(list)
        for row in self.rows:
            if self.decider(row) not in ("", NO_LLM):
                deciders[f"Decided by {self.decider(row)}"].append(row.label)
            if self.audit(row):
                audits[f"Leak audit, {self.audit(row)}"].append(row.label)
        for what, labels in (deciders | audits).items():
            yield f"{what}: {'all rows' if len(labels) == len(self.rows) else ', '.join(labels)}."


def _warnings(cells: list[CellResult]) -> list[str]:
    """Sentences on the impaired cases, on a dataset's own split, and on any doubts about a run."""
    said = []
    impaired = [
        f"{cell.row.label} on {cell.dataset} {cell.impaired():.1%}" for cell in cells if cell.impaired()
    ]
    if impaired:
        shares = "; ".join(impaired)
        said.append(f"Impaired cases, which failed, fell back to rules or had a prompt cut: {shares}.")
    for cell in cells:
        if cell.runs[0].record.protocol in OWN_SPLIT_PROTOCOLS:
            said += cell.runs[0].record.notes
    for cell in cells:
        said += [f"{cell.row.label}: {doubt}" for run in cell.runs for doubt in run.doubts]
    return list(dict.fromkeys(said))


def tables_of(experiment: ExperimentResults) -> list[ResultTable]:
    """Every table for which the experiment has rows, with the main one first."""
    methods, lead = _rows(experiment, "method"), experiment.record.metrics[0]
    with_a_model = [
        row
        for row in methods
        if any(cell.runs and cell.runs[0].record.model for cell in _cells_of(experiment, row).values())
    ]
    # Hardly any method puts a new place first, so the table with OOH also looks further down.
    by_history = _ranked(experiment, methods, ["ih", "ooh"], list(dict.fromkeys((lead, "acc@10"))))
    by_habit = _ranked(experiment, methods, ["fast", "hard"], [lead])
    cost_of = _spending if with_a_model else _time
    tables = [
        main_table(experiment),
        ResultTable(
            name="ih-ooh",
            title="In history against out of history",
            experiment=experiment,
            rows=methods,
            columns=by_history,
            legend=_MARKS,
        ),
        ResultTable(
            name="fast-hard",
            title="Fast against hard cases",
            experiment=experiment,
            rows=methods,
            columns=by_habit,
            legend=_MARKS,
        ),
        _changes_table("ablations", "Ablations", experiment, "ablation"),
        _changes_table("sweeps", "Sweeps", experiment, "sweep"),
        _table_with_extras("backbones", "Backbones", experiment, with_a_model, _against_rules),
        _table_with_extras("cost", "Accuracy against cost", experiment, methods, cost_of),
    ]
    return [table for table in tables if table.rows]


def main_table(experiment: ExperimentResults) -> ResultTable:
    """Methods by datasets and metrics, with the papers' own figures if the file asks for them."""
    rows = _rows(experiment, "method")
    columns = _ranked(experiment, rows, ["all"], experiment.record.metrics)
    table = ResultTable(
        name="table", title="Main results", experiment=experiment, rows=rows, columns=columns, legend=_MARKS
    )
    if experiment.record.experiment.get("published"):
        for dataset in experiment.record.datasets:
            cells = [cell for cell in experiment.cells if cell.dataset == dataset and cell.runs]
            table.quoted += [(dataset, each) for each in quoted_for(cell.runs[0].record for cell in cells)]
    return table


def _rows(experiment: ExperimentResults, *kinds: str) -> list[Row]:
    """The experiment's rows of these kinds, gathered by their groups."""
    rows = list(dict.fromkeys(cell.row for cell in experiment.cells))
    groups = [row.group for row in rows]
    return sorted((row for row in rows if row.kind in kinds), key=lambda row: groups.index(row.group))


def _cells_of(experiment: ExperimentResults, row: Row) -> dict[str, CellResult]:
    """A row's cells, by dataset."""
    return {cell.dataset: cell for cell in experiment.cells if cell.row.label == row.label}


def _result(cell: CellResult, estimate: Estimate, mark: str = "", sd: float | None = None) -> Result:
    if cell.error:
        return Result(cell.error_in_brief, hint=cell.error, cell=cell, estimate=estimate)
    hint = "" if estimate.low is None else f"95% interval {estimate.low:.3f} to {estimate.high:.3f}"
    return Result(estimate.value, mark=mark, sd=sd, hint=hint, cell=cell, estimate=estimate)


def _metric_columns(
    experiment: ExperimentResults, rows: list[Row], strata: Sequence[str], metrics: Sequence[str]
) -> list[ResultColumn]:
    """A column for each dataset, stratum and metric. A dataset that has none of the rows is left out."""
    columns = []
    for dataset, stratum, metric in product(experiment.record.datasets, strata, metrics):
        results = {}
        for row in rows:
            if cell := _cells_of(experiment, row).get(dataset):
                mark = "" if cell.has_verdict(stratum) else NO_VERDICT
                estimate = cell.estimate(stratum, metric)
                results[row.label] = _result(cell, estimate, mark, cell.sd(stratum, metric))
        title = TITLES[metric] if stratum == "all" else f"{LABELS[stratum]} {TITLES[metric]}"
        if results:
            columns.append(
                ResultColumn(title, ".3f", dataset, results=results, stratum=stratum, metric=metric)
            )
    return columns


def _ranked(
    experiment: ExperimentResults, rows: list[Row], strata: Sequence[str], metrics: Sequence[str]
) -> list[ResultColumn]:
    """`_metric_columns`, with each column's best marked, and those that cannot be told from it."""
    columns = _metric_columns(experiment, rows, strata, metrics)
    rivals = [_rivals(column) for column in columns]

    # The best is chosen by the data, so every pair in the table is tested, and not only those with the best.
    gaps = {}
    for at, samples in enumerate(rivals):
        for one, other in combinations(samples, 2):
            gaps[at, frozenset((one, other))] = difference(samples[one], samples[other])
    is_real = beyond_noise(list(gaps.values()))
    ties = {pair for pair, real in zip(gaps, is_real, strict=True) if gaps[pair].n and not real}

    underlines = experiment.record.experiment.get("underline_second")
    for at, column in enumerate(columns):
        sign, results = -1 if column.metric == "distance_km" else 1, column.results
        # Rounded, since a mean of repeats can miss an exact tie in its last digit.
        values = {label: round(sign * (results[label].estimate.value or 0), 12) for label in rivals[at]}
        if len(set(values.values())) < 2:
            continue
        *_, second, best = sorted(values.values())
        leaders = [label for label in values if values[label] == best]
        for label, value in values.items():
            if value == best:
                results[label] = replace(results[label], place="best")
                continue
            if underlines and value == second:
                results[label] = replace(results[label], place="second")
            if any((at, frozenset((label, leader))) in ties for leader in leaders):
                results[label] = replace(results[label], mark=TIED)
    return columns


def _rivals(column: ResultColumn) -> dict[str, Sample]:
    """The scores of the rows that can be a column's best: the largest group that has the very same cases."""
    by_cases: dict[bytes, dict[str, Sample]] = defaultdict(dict)
    for label, result in column.results.items():
        if is_tested(column.metric) and result.estimate.value is not None and not result.mark:
            sample = result.cell.sample(column.stratum, column.metric)
            by_cases[sample.rows.tobytes()][label] = sample
    return max(by_cases.values(), key=len, default={})


def _changes_table(name: str, title: str, experiment: ExperimentResults, kind: str) -> ResultTable:
    """The ablations or the swept values, each with its change from the whole method."""
    varied = _rows(experiment, kind)
    rows = [row for row in _rows(experiment, "method", kind) if row.whole in {each.whole for each in varied}]
    columns, tested = [], []
    for scores in _metric_columns(experiment, rows, ["all"], experiment.record.metrics[:2]):
        changes: dict[str, Result] = {}
        for row in varied:
            part, whole = scores.results.get(row.label), scores.results.get(row.whole)
            if not (part and whole and part.estimate.n and whole.estimate.n):
                continue
            gap = difference(part.cell.sample("all", scores.metric), whole.cell.sample("all", scores.metric))
            change, mark = gap.estimate(), part.mark or whole.mark
            if not is_tested(scores.metric):
                change = Estimate(change.n, change.value)
            elif not mark:
                tested.append((changes, row.label, gap))
            changes[row.label] = _result(part.cell, change, mark)
        columns += [scores, replace(scores, title="Δ", form="+.3f", results=changes, is_change=True)]

    is_real = beyond_noise([gap for _, _, gap in tested])
    for (changes, label, _), real in zip(tested, is_real, strict=True):
        if real:
            changes[label] = replace(changes[label], mark=DIFFERS)
    return ResultTable(name, title, experiment, rows, columns, legend=_CHANGES)


def _table_with_extras(
    name: str, title: str, experiment: ExperimentResults, rows: list[Row], extras_of: Callable[[Run], Extras]
) -> ResultTable:
    """The first metric, and beside it each extra column that any row has a value for."""
    columns, meanings = [], []
    for scores in _ranked(experiment, rows, ["all"], experiment.record.metrics[:1]):
        columns.append(scores)
        cells = {label: result.cell for label, result in scores.results.items()}
        extras = {label: [extras_of(run) for run in cell.runs] for label, cell in cells.items()}
        for heading, (form, meaning) in _EXTRA_COLUMNS.items():
            means = {label: _mean([each.get(heading) for each in extras[label]]) for label in cells}
            if any(mean is not None for mean in means.values()):
                results = {label: _result(cells[label], Estimate(1, means[label])) for label in cells}
                columns.append(ResultColumn(heading, form, scores.group, results=results))
                meanings.append(meaning)
    legend = " ".join([*filter(None, dict.fromkeys(meanings)), _MARKS])
    return ResultTable(name, title, experiment, rows, columns, legend)


def _mean(repeats: list[float | None]) -> float | None:
    """The mean over the repeats, unless it is unknown for any of them."""
    known = [value for value in repeats if value is not None]
    return fmean(known) if known and known == repeats else None


def _against_rules(run: Run) -> Extras:
    if not run.record.model:
        return {}
    added = contribution_of(run)
    return {"Gain": added.gain.value, "Won": added.wins, "Lost": added.losses}


def _spending(run: Run) -> Extras:
    costs = efficiency_of(run.outcomes)
    return {"Tokens": costs["tokens"], "Cost": costs["cost"] * 1000 if costs["cost"] else None}


def _time(run: Run) -> Extras:
    seconds = efficiency_of(run.outcomes)["seconds"]
    return {"ms": seconds and seconds * 1000}
