"""What a case costs, and how the models behaved."""

from functools import partial

from mobility.evaluation.analysis.tables import efficiency_table, errors_table
from mobility.evaluation.runs.record import IMPORTED
from mobility.evaluation.scoring.metrics import ERRORS
from mobility.figures.result_charts import note, section
from mobility.figures.tables import as_html
from mobility.ui.compare import links
from mobility.ui.compare.output import downloads, show
from mobility.ui.compare.overview import share_cases, to_shared_cases
from mobility.ui.compare.results import Results, TabContext


def efficiency_tab(context: TabContext) -> None:
    shown = context.shown
    if not share_cases(shown):
        return
    tables = {shown.labels[run_id]: cases for run_id, cases in shown.tables.items()}
    costs, errors = shown.kept("costs", lambda: (efficiency_table(tables), errors_table(tables)))
    show(
        "efficiency",
        section(
            "The cost of a case",
            "Time is one case's own, however many ran at once. Cached replies count too.",
            as_html(costs, lambda row, _: to_shared_cases(shown, shown.runs[row])),
        ),
        section(
            "How the models behaved",
            "Totals. A step that fell back was decided by rules, not by the model.",
            as_html(errors, partial(_to_errors, shown)),
        )
        if any(any(row[1:]) for row in errors.rows)
        else note("No model was called, and every case has an answer."),
    )
    downloads(
        {"efficiency": costs, "errors": errors},
        shown.runs,
        f"On the {len(shown.shared):,} cases that all share.",
    )


def _to_errors(shown: Results, position: int, at: int) -> str:
    run, kinds = shown.runs[position], [*ERRORS, "fell_back"]  # in the order of the table's counts
    if at == 0 or run.record.method == IMPORTED:
        return to_shared_cases(shown, run)
    return links.to_cases(run, only=f"errors:{kinds[at - 1]}")
