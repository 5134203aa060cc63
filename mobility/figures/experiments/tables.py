"""An experiment's results as a `Table`: laid out for reading, or with a row for each number."""

from typing import Literal

from mobility.core.table import Column, Entry, Table
from mobility.evaluation.analysis.published import QUOTED
from mobility.evaluation.experiments.tables import ResultTable, TableEntry
from mobility.figures.tables import as_latex

_ABOUT = ("Decided by", "Leak audit")
_MOST_COLUMNS_IN_A_NARROW_TABLE = 2
_CSV_HEADERS = (
    *("label", "dataset", "column", "stratum", "value", "low", "high", "sd", "best", "mark", "impaired"),
    *("decided by", "leak audit", "about"),
)


def laid_out(table: ResultTable) -> Table:
    """A row for each method, and a group of columns for each dataset."""
    shown: Literal["always", "never"] = "always" if table.provenance_columns else "never"
    columns = [Column("Method"), *(Column(title, shown=shown, names_the_row=True) for title in _ABOUT)]
    columns += [Column(each.title, each.form, group=each.dataset) for each in table.columns]
    rows = []
    for line in table.lines:
        label = Entry(line.label, indented=line.row.kind != "method")
        rows.append([label, Entry(line.decider), Entry(line.audit), *map(_entry, line.entries)])
    groups = [line.row.group for line in table.lines]
    quoted_heading = "Quoted from their papers" if any(groups) or not table.provenance_columns else ""
    for quoted in dict.fromkeys(it for _, it in table.quoted):
        figures = (
            Entry(quoted.acc_at_1, hint=quoted.sentence)
            if (column.dataset, quoted) in table.quoted and column.metric == "acc@1"
            else Entry(None, hint="Not published for these cases")
            for column in table.columns
        )
        rows.append([Entry(quoted.label), Entry("its paper"), Entry(None), *figures])
        groups.append(quoted_heading)
    return Table(columns, rows, f"{table.title}. {table.caption}", groups)


def _entry(found: TableEntry) -> Entry:
    if not found.cell:
        return Entry(None, hint="Not run on this dataset")
    if found.cell.error:
        return Entry(found.cell.mishap, hint=found.cell.error)
    _, value, low, high = found.estimate
    hint = "" if low is None or high is None else f"95% interval {low:.3f} to {high:.3f}"
    return Entry(
        value, "best" if found.best else "second" if found.second else "", found.mark, found.sd, hint
    )


def latex_file(table: ResultTable) -> bytes:
    wide = len(table.columns) > _MOST_COLUMNS_IN_A_NARROW_TABLE
    return as_latex(laid_out(table), table.name, two_columns=wide)


def csv_file(table: ResultTable) -> bytes:
    """A row for each number. The first also has the caption."""
    rows: list[list[str | float | None]] = []
    for line in table.lines:
        for column, entry in zip(table.columns, line.entries, strict=True):
            if cell := entry.cell:
                where = [line.row.label, column.dataset, column.title, column.stratum]
                figures = [
                    *entry.estimate[1:],
                    entry.sd,
                    entry.best,
                    cell.mishap if cell.error else entry.mark,
                ]
                about = [cell.impaired(column.stratum), line.decider, cell.audit]
                rows.append([*where, *figures, *about, "" if rows else table.caption])
    for dataset, quoted in table.quoted:
        figure: list[str | float] = [quoted.label, dataset, "Acc@1", "all", quoted.acc_at_1]
        rows.append([*figure, None, None, None, False, QUOTED, None, "its paper", None, quoted.sentence])
    return Table(_CSV_HEADERS, rows).csv()
