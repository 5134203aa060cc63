"""What a case costs, and what the papers published."""

from functools import partial

import streamlit as st

from mobility.evaluation.analysis import published
from mobility.evaluation.analysis.metrics import ERRORS
from mobility.evaluation.analysis.tables import efficiency_table, errors_table
from mobility.evaluation.runs.record import IMPORTED
from mobility.figures.result_charts import section, table
from mobility.history import Timeline
from mobility.ui.compare import links
from mobility.ui.compare.overview import share_cases, to_shared_cases
from mobility.ui.compare.parts import downloads, show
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
            table(costs, lambda row, _: to_shared_cases(shown, shown.runs[row])),
        ),
        section(
            "How the models behaved",
            "Totals. A step that fell back was decided by rules, not by the model.",
            table(errors, partial(_to_errors, shown)),
        ),
    )
    downloads(
        {"efficiency": costs, "errors": errors},
        shown.runs,
        f"On the {len(shown.shared):,} cases that all share.",
    )


def _to_errors(shown: Results, position: int, header: str) -> str:
    run, columns = shown.runs[position], {label: name for name, label in ERRORS.items()}
    if header == "Run" or run.record.method == IMPORTED:
        return to_shared_cases(shown, run)
    return links.to_cases(run, only=f"errors:{columns.get(header, 'fell_back')}")


def published_tab(_: Timeline) -> None:
    st.info(
        "These figures were published by others. None was measured here, and none is on the cases of any run "
        "of yours, so read them as context and not as a ranking. To compare fairly, score a method's own "
        "predictions with New run."
    )
    withdrawn = "Tool4POI was withdrawn in December 2025. The leak audit shows what its graph held."
    private = "AgentMob's code and its choice of users are not available to us."
    show(
        "published",
        section("Check-ins", withdrawn, table(published.CHECK_INS)),
        section("Cells and polygons", private, table(published.AREAS)),
        section(
            "Efficiency",
            "Its seconds are wall time divided among parallel workers.",
            table(published.EFFICIENCY),
        ),
    )
    downloads(
        {
            "published-check-ins": published.CHECK_INS,
            "published-areas": published.AREAS,
            "published-efficiency": published.EFFICIENCY,
        }
    )
