"""The tables of a results section. Each says what it holds, and marks what can be told from noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from mobility.evaluation.analysis.published import Quoted, quoted_for
from mobility.evaluation.analysis.tables import NO_LLM, STRATUM_MEANINGS, cases_sentence, caveats, decided_by
from mobility.evaluation.experiments.record import Row
from mobility.evaluation.experiments.results import TITLES, CellResult, ExperimentResults, is_tested
from mobility.evaluation.experiments.side_columns import AGAINST_RULES, SPENDING, TIME, SideColumns
from mobility.evaluation.protocols import OWN_SPLIT_PROTOCOLS
from mobility.evaluation.scoring.impairment import MOST_IMPAIRED
from mobility.evaluation.scoring.intervals import Estimate, Mean, Sample, beyond_noise, difference
from mobility.evaluation.scoring.metrics import DIAGNOSTIC_MEANINGS
from mobility.evaluation.scoring.strata import LABELS

TABLE_NAMES = ("table", "ih-ooh", "fast-hard", "ablations", "sweeps", "backbones", "cost")
TIED, DIFFERS, NO_VERDICT = "†", "*", "‡"
_UNKNOWN = Estimate(0)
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


@dataclass(frozen=True)
class TableEntry:
    """One number in a table. Without a `cell`, the row was not run on this dataset."""

    estimate: Estimate = _UNKNOWN
    sd: float | None = None
    best: bool = False
    second: bool = False
    mark: str = ""
    cell: CellResult | None = None


@dataclass(frozen=True)
class ResultColumn:
    dataset: str
    title: str
    stratum: str = "all"
    metric: str = ""  # empty where it holds no metric
    form: str = ".3f"
    is_change: bool = False  # from the whole method


@dataclass(frozen=True)
class TableLine:
    row: Row
    label: str
    decider: str
    audit: str
    entries: list[TableEntry]


@dataclass(frozen=True)
class ResultTable:
    name: str  # of its files
    title: str
    caption: str
    columns: list[ResultColumn]
    lines: list[TableLine]
    provenance_columns: bool = True  # without them, the caption says who decided and how the audit went
    quoted: tuple[tuple[str, Quoted], ...] = ()  # published figures, each with the dataset that it is on


def tables_of(results: ExperimentResults) -> list[ResultTable]:
    """Those for which the experiment has rows."""
    return [table for table in _Tables(results).every() if table.lines]


def main_table(results: ExperimentResults) -> ResultTable:
    return _Tables(results).main()


class _Tables:
    def __init__(self, results: ExperimentResults) -> None:
        self._record, self._metrics = results.record, results.record.metrics
        self._cells = {(cell.dataset, cell.row.label): cell for cell in results.cells}
        rows = list(dict.fromkeys(cell.row for cell in results.cells))
        groups = list(dict.fromkeys(row.group for row in rows))
        self._rows = sorted(rows, key=lambda row: groups.index(row.group))
        self._underlines = self._record.experiment.get("underline_second", False)
        self._provenance_columns = self._record.experiment.get("provenance_columns", True)
        self._methods = [row for row in self._rows if row.kind == "method"]

    def main(self) -> ResultTable:
        table = self._ranked("table", "Main results", self._methods, ["all"], self._metrics)
        if not self._record.experiment.get("published"):
            return table
        quoted: list[tuple[str, Quoted]] = []
        for name in self._record.datasets:
            cells = [cell for cell in self._cells.values() if cell.dataset == name and cell.runs]
            quoted += [(name, it) for it in quoted_for(cell.runs[0].record for cell in cells)]
        said = dict.fromkeys(it.sentence for _, it in quoted) or ["No published figure is on these cases."]
        return replace(table, caption=" ".join([table.caption, *said]), quoted=tuple(quoted))

    def every(self) -> Iterator[ResultTable]:
        methods, lead = self._methods, self._metrics[0]
        yield self.main()
        # Hardly any method puts a new place first, so these two look further down as well.
        deep = tuple(dict.fromkeys((lead, "acc@10")))
        yield self._ranked("ih-ooh", "In history against out of history", methods, ["ih", "ooh"], deep)
        yield self._ranked("fast-hard", "Fast against hard cases", methods, ["fast", "hard"], [lead])
        yield self._changes("ablations", "Ablations", "ablation")
        yield self._changes("sweeps", "Sweeps", "sweep")
        asked = [
            row for row in methods if any(cell.runs and cell.runs[0].record.model for cell in self._of(row))
        ]
        yield self._beside("backbones", "Backbones", asked, AGAINST_RULES)
        yield self._beside("cost", "Accuracy against cost", methods, SPENDING if asked else TIME)

    def _of(self, row: Row) -> list[CellResult]:
        return [cell for (_, label), cell in self._cells.items() if label == row.label]

    def _datasets(self, rows: Sequence[Row]) -> list[str]:
        return [
            name for name in self._record.datasets if any((name, row.label) in self._cells for row in rows)
        ]

    def _entry(self, row: Row, column: ResultColumn) -> TableEntry:
        if not (cell := self._cells.get((column.dataset, row.label))):
            return TableEntry()
        where = column.stratum, column.metric
        mark = "" if cell.has_verdict(column.stratum) or cell.error else NO_VERDICT
        return TableEntry(cell.estimate(*where), cell.sd(*where), mark=mark, cell=cell)

    def _ranked(
        self, name: str, title: str, rows: list[Row], strata: Sequence[str], metrics: Sequence[str]
    ) -> ResultTable:
        columns = [
            ResultColumn(dataset, f"{LABELS[stratum]} {TITLES[metric]}".removeprefix("All "), stratum, metric)
            for dataset in self._datasets(rows)
            for stratum in strata
            for metric in metrics
        ]
        by_column = [[self._entry(row, column) for row in rows] for column in columns]
        by_column = _with_best(columns, by_column, self._underlines)
        return self._table(name, title, columns, rows, list(map(list, zip(*by_column, strict=True))), _MARKS)

    def _changes(self, name: str, title: str, kind: str) -> ResultTable:
        varied = {row.whole for row in self._rows if row.kind == kind}
        rows = [row for row in self._rows if row.whole in varied and row.kind in ("method", kind)]
        columns = [
            column
            for dataset in self._datasets(rows)
            for metric in self._metrics[:2]
            for column in (
                ResultColumn(dataset, TITLES[metric], "all", metric),
                ResultColumn(dataset, "Δ", "all", metric, "+.3f", is_change=True),
            )
        ]
        grid = [[self._entry(row, column) for column in columns] for row in rows]
        gaps: dict[tuple[int, int], Mean] = {}
        for r, row in enumerate(rows):
            for c, column in list(enumerate(columns))[1::2]:
                entry, whole = grid[r][c], self._entry(Row(row.whole, row.whole), column)
                grid[r][c] = TableEntry()
                if row.kind == kind and entry.cell and whole.cell and entry.estimate.n and whole.estimate.n:
                    gap = difference(
                        *(cell.sample("all", column.metric) for cell in (entry.cell, whole.cell))
                    )
                    tested, mark = is_tested(column.metric), entry.mark or whole.mark
                    change = gap.estimate() if tested else Estimate(gap.n, gap.value if gap.n else None)
                    grid[r][c] = TableEntry(change, mark=mark, cell=entry.cell)
                    if tested and not mark:
                        gaps[r, c] = gap
        for (r, c), apart in zip(gaps, beyond_noise(list(gaps.values())), strict=True):
            grid[r][c] = replace(grid[r][c], mark=DIFFERS if apart else "")
        return self._table(name, title, columns, rows, grid, _CHANGES)

    def _beside(self, name: str, title: str, rows: list[Row], side: SideColumns) -> ResultTable:
        """The leading metric, and each of the side columns that any row has a value for."""
        ranked = self._ranked(name, title, rows, ["all"], self._metrics[:1])
        by_column: dict[ResultColumn, list[TableEntry]] = {}
        meanings = []
        for at, column in enumerate(ranked.columns):
            by_column[column] = entries = [line.entries[at] for line in ranked.lines]
            means = [side.means(entry.cell.runs if entry.cell else ()) for entry in entries]
            for heading, *values in zip(side.headings, *means, strict=True):
                if any(value is not None for value in values):
                    meanings.append(heading.meaning)
                    by_column[ResultColumn(column.dataset, heading.title, form=heading.form)] = [
                        TableEntry(Estimate(1, value), cell=entry.cell)
                        for entry, value in zip(entries, values, strict=True)
                    ]
        grid = list(map(list, zip(*by_column.values(), strict=True)))
        notes = " ".join((*filter(None, dict.fromkeys(meanings)), _MARKS))
        return self._table(name, title, list(by_column), rows, grid, notes)

    def _table(
        self,
        name: str,
        title: str,
        columns: list[ResultColumn],
        rows: list[Row],
        grid: list[list[TableEntry]],
        notes: str,
    ) -> ResultTable:
        lines = []
        for row, entries in zip(rows, grid, strict=True):
            cells = [cell for cell in self._of(row) if cell.runs]
            deciders = dict.fromkeys(decided_by(cell.runs[0].record) for cell in cells)
            audits = dict.fromkeys(cell.audit_in_words for cell in cells)
            label = {
                "method": row.label,
                "ablation": f"without {row.varied}",
                "sweep": f"{row.varied} {row.value}",
            }
            lines.append(TableLine(row, label[row.kind], ", ".join(deciders), ", ".join(audits), entries))
        cells = [cell for row in rows for cell in self._of(row)]
        strata = list(dict.fromkeys(column.stratum for column in columns))
        metrics = dict.fromkeys(column.metric for column in columns)
        meanings = *map(STRATUM_MEANINGS.get, strata), *map(DIAGNOSTIC_MEANINGS.get, metrics)
        said = [*self._scope(cells, strata), *filter(None, meanings), notes]
        said += caveats((cell.row.label, cell.runs[0].record) for cell in cells if cell.runs)
        if counts := sorted({len(cell.runs) for cell in cells} - {0, 1}):
            repeats = " or ".join(map(str, counts))
            said.append(
                f"± is the standard deviation of {repeats} repeats, whose variance is part of each test."
            )
        if any(entry.mark == NO_VERDICT for entries in grid for entry in entries):
            said.append(_NO_VERDICT_MEANING)
        if shares := [f"{c.row.label} on {c.dataset} {share:.1%}" for c in cells if (share := c.impaired())]:
            said.append(
                f"Impaired cases, which failed, fell back to rules or had a prompt cut: {'; '.join(shares)}."
            )
        records = [cell.runs[0].record for cell in cells if cell.runs]
        said += dict.fromkeys(
            note for it in records if it.protocol in OWN_SPLIT_PROTOCOLS for note in it.notes
        )
        doubts = ((cell.row.label, doubt) for cell in cells for run in cell.runs for doubt in run.doubts)
        said += [f"{label}: {doubt}" for label, doubt in dict.fromkeys(doubts)]
        if any(entry.second for entries in grid for entry in entries):
            said.append("The second best is underlined.")
        if not self._provenance_columns:
            said += _provenance_in_words(lines)
        return ResultTable(name, title, " ".join(said), columns, lines, self._provenance_columns)

    def _scope(self, cells: list[CellResult], strata: list[str]) -> Iterator[str]:
        for label, dataset in self._record.datasets.items():
            groups: dict[str, list[str]] = {}
            for cell in (cell for cell in cells if cell.dataset == label and cell.runs):
                sizes = ", ".join(f"{cell.size(each):,} {LABELS[each]}" for each in strata if each != "all")
                groups.setdefault(cases_sentence(cell.runs[0].record, sizes), []).append(cell.row.label)
            for number, (words, labels) in enumerate(
                sorted(groups.items(), key=lambda group: -len(group[1]))
            ):
                synthetic = " (synthetic)" if dataset.synthetic else ""
                who = f", for {', '.join(labels)}" if number else synthetic
                yield f"{label}{who}: {words}."


def _provenance_in_words(lines: list[TableLine]) -> list[str]:
    """The rows of each decider and of each audit's result, so that rules cannot pass for a model."""
    labels: dict[str, list[str]] = {}
    for line in lines:
        if line.decider and line.decider != NO_LLM:
            labels.setdefault(f"Decided by {line.decider}", []).append(line.row.label)
    for line in lines:
        if line.audit:
            labels.setdefault(f"Leak audit, {line.audit}", []).append(line.row.label)
    return [
        f"{what}: {'all rows' if len(rows) == len(lines) else ', '.join(rows)}."
        for what, rows in labels.items()
    ]


def _with_best(
    columns: list[ResultColumn], by_column: list[list[TableEntry]], with_second: bool
) -> list[list[TableEntry]]:
    """The same entries, with each column's best and those that cannot be told from it marked."""
    rivals = list(map(_rivals, columns, by_column))
    # The best is chosen by the data, so every pair in the table is tested, and not only those with the best.
    gaps = {}
    for number, samples in enumerate(rivals):
        for one, other in combinations(samples, 2):
            gaps[number, one, other] = difference(samples[one], samples[other])
    ties: list[set[frozenset[int]]] = [set() for _ in columns]
    for (number, one, other), apart in zip(gaps, beyond_noise(list(gaps.values())), strict=True):
        if gaps[number, one, other].n and not apart:
            ties[number].add(frozenset((one, other)))

    marked = []
    for column, entries, samples, tied in zip(columns, by_column, rivals, ties, strict=True):
        sign = -1 if column.metric == "distance_km" else 1
        # Rounded, since a mean of repeats can miss an exact tie in its last digit.
        values = {row: round(sign * (entries[row].estimate.value or 0), 12) for row in samples}
        marked.append(_marked(entries, values, tied, with_second))
    return marked


def _rivals(column: ResultColumn, entries: list[TableEntry]) -> dict[int, Sample]:
    """The rows that can be a column's best, each with its scores."""
    samples = {}
    for row, entry in enumerate(entries):
        if entry.cell and entry.estimate.value is not None and not entry.mark and is_tested(column.metric):
            samples[row] = entry.cell.sample(column.stratum, column.metric)
    return _on_the_usual_cases(samples)


def _marked(
    entries: list[TableEntry], values: dict[int, float], tied: set[frozenset[int]], with_second: bool
) -> list[TableEntry]:
    """One column with its marks. `values` are its rivals', where more is better."""
    if len(set(values.values())) < 2:
        return entries
    *_, second, best = sorted(values.values())
    leaders = [row for row, value in values.items() if value == best]
    marked = list(entries)
    for row, value in values.items():
        if value == best:
            marked[row] = replace(entries[row], best=True)
        else:
            near = any(frozenset((row, leader)) in tied for leader in leaders)
            marked[row] = replace(
                entries[row], second=with_second and value == second, mark=TIED if near else ""
            )
    return marked


def _on_the_usual_cases(samples: dict[int, Sample]) -> dict[int, Sample]:
    """The largest group of rows that have the very same cases. Figures on other cases are no rivals."""
    groups: dict[bytes, dict[int, Sample]] = {}
    for at, sample in samples.items():
        groups.setdefault(sample.rows.tobytes(), {})[at] = sample
    return max(groups.values(), key=len, default={})
