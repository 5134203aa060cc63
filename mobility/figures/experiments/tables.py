"""A results table as a `Table`: laid out for reading, or with a row for each number."""

from mobility.core.table import Column, Entry, Table, Value
from mobility.evaluation.analysis.published import QUOTED
from mobility.evaluation.experiments.tables import ResultTable
from mobility.figures.markup import Html, asset, tag
from mobility.figures.tables import as_latex

_NOT_RUN = Entry(None, hint="Not run on this dataset")
_NOT_PUBLISHED = Entry(None, hint="Not published for these cases")
_MOST_COLUMNS_IN_A_NARROW_TABLE = 2
_CSV_HEADERS = (
    *("label", "dataset", "column", "stratum", "value", "low", "high", "sd", "best", "mark", "impaired"),
    *("decided by", "leak audit", "about"),
)


def laid_out(table: ResultTable) -> Table:
    """A row for each method and each quoted figure, and a group of columns for each dataset."""
    provenance = [
        Column(title, shown="always" if table.has_provenance_columns else "never", names_the_row=True)
        for title in ("Decided by", "Leak audit")
    ]
    rows, groups = [], [row.group for row in table.rows]
    for row in table.rows:
        label = Entry(row.short_label, indented=row.kind != "method")
        results = [column.results.get(row.label, _NOT_RUN) for column in table.columns]
        rows.append([label, Entry(table.decider(row)), Entry(table.audit(row)), *results])

    quoted_heading = "Quoted from their papers" if any(groups) or not table.has_provenance_columns else ""
    for quoted in dict.fromkeys(quoted for _, quoted in table.quoted):
        entries = [Entry(quoted.label), Entry("its paper"), Entry(None)]
        for column in table.columns:
            fits = (column.group, quoted) in table.quoted and column.metric == "acc@1"
            entries.append(Entry(quoted.acc_at_1, hint=quoted.sentence) if fits else _NOT_PUBLISHED)
        rows.append(entries)
        groups.append(quoted_heading)
    return Table(["Method", *provenance, *table.columns], rows, f"{table.title}. {table.caption}", groups)


def table_styles() -> Html:
    return tag("style", "", asset("experiments/tables.css"))


def latex_file(table: ResultTable) -> bytes:
    wide = len(table.columns) > _MOST_COLUMNS_IN_A_NARROW_TABLE
    return as_latex(laid_out(table), table.name, two_columns=wide)


def csv_file(table: ResultTable) -> bytes:
    """A row for each number. The first also has the caption."""
    rows: list[list[Value]] = []
    for row in table.rows:
        for column in table.columns:
            if result := column.results.get(row.label):
                cell = result.cell
                where = [row.label, column.group, column.title, column.stratum]
                marks: list[Value] = [result.place == "best", cell.error_in_brief or result.mark]
                about = [cell.impaired(column.stratum), table.decider(row), cell.audit]
                rows.append([*where, *result.estimate[1:], result.sd, *marks, *about])
                rows[-1].append(table.caption if len(rows) == 1 else "")
    for dataset, quoted in table.quoted:
        figure: list[Value] = [quoted.label, dataset, "Acc@1", "all", quoted.acc_at_1]
        rows.append([*figure, None, None, None, False, QUOTED, None, "its paper", None, quoted.sentence])
    return Table(_CSV_HEADERS, rows).csv()
