"""The results side by side: by stratum, by cost, and beside what the papers published."""

from functools import partial

import plotly.graph_objects as go
import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis import published
from mobility.evaluation.analysis.metrics import ERRORS, METRICS, new_place_recall
from mobility.evaluation.analysis.strata import DIFFICULTIES, LABELS, members
from mobility.evaluation.analysis.tables import (
    Table,
    efficiency_table,
    errors_table,
    filters_table,
    runs_table,
)
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import IMPORTED
from mobility.figures.result_charts import Line, bar_panels
from mobility.figures.text import markdown
from mobility.methods.registry import METHODS
from mobility.ui.compare import evaluations
from mobility.ui.compare.parts import chart, heading, lead_to_cases, remembered, table
from mobility.ui.compare.results import Results, TabContext

_VIEWS = {
    ("ih", "ooh"): ("In history against out of history", "Had the user been to the true place before?"),
    ("fast", "hard"): ("Fast path against hard cases", "Is there one usual place at this weekday and hour?"),
    ("stay", "move"): ("Stay against move", "Is the true place the user's previous place?"),
    DIFFICULTIES: ("What makes a case hard", "AgentMob's difficulty strata. A hard case can be in several."),
}


def overview_tab(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    if not _share_cases(shown):
        return
    st.caption(markdown(_scope(context)))
    for notes in dict.fromkeys(run.record.notes for run in shown.chosen if run.record.notes):
        st.info(markdown(" ".join(notes)))
    for run in shown.chosen:
        for caution in shown.kept(("cautions", run.id), partial(getattr, run, "cautions")):
            st.info(markdown(f"{shown.labels[run.id]}. {caution}"))
    if any(run.to_retry or not run.finished for run in shown.chosen):
        st.caption("To resume a run, choose it on the Runs tab.")

    columns = [*st.columns(2, gap="large"), *st.columns(2, gap="large")]
    for column, (strata, words) in zip(columns, _VIEWS.items(), strict=True):
        with column:
            heading(*words)
            if strata[0] in shown.estimates[shown.runs[0].id]:
                _panels(shown, strata, metric)
            else:
                _offer_grading(context)
            if "ooh" in strata:
                _new_places(shown)

    strata_shown = list(shown.estimates[shown.runs[0].id])
    with st.container(horizontal=True, vertical_alignment="bottom"):
        heading("Every metric", "Low and high bound a 95% interval. Click a cell for its cases.")
        options = {"format_func": LABELS.__getitem__, "width": 220, **remembered("table-stratum")}
        stratum = st.selectbox("Cases", strata_shown, label_visibility="collapsed", **options)
    among = members(shown.shared)[stratum]
    rows = {
        shown.labels[run_id]: (shown.tables[run_id][among], estimates[stratum])
        for run_id, estimates in shown.estimates.items()
    }
    table(runs_table(rows, metric), "results", lambda row, _: _lead(shown, row, stratum))
    _protocols(shown)


def _share_cases(shown: Results) -> bool:
    if shown.shared.empty:
        st.info("These runs share no case. Choose runs with the same protocol, or start one with New run.")
    elif any(run.done > len(shown.shared) for run in shown.chosen):
        st.info(
            f"These runs have different cases. They are shown on the {len(shown.shared):,} that they share."
        )
    return not shown.shared.empty


def _scope(context: TabContext) -> str:
    shown = context.shown
    records = [run.record for run in shown.chosen]
    methods = [(METHODS[record.method], record.model) for record in records if record.method in METHODS]
    ours = dict.fromkeys(method.name for method, _ in methods if method.origin == "ours")
    users = shown.kept("users", shown.shared["user"].nunique)
    said = (
        f"{METRICS[context.metric]} with 95% intervals, on {counted(len(shown.shared), 'case')} of "
        f"{counted(users, 'user')} ({', '.join(dict.fromkeys(record.protocol for record in records))}).",
        context.timeline.dataset.info.synthetic and "The data is synthetic.",
        any(method.model == "optional" and not model for method, model in methods)
        and "An agent with no model named runs on rules.",
        ours and f"Ours, and fitted on the training split: {', '.join(ours)}.",
        "Baselines are grey. Click a bar for its cases.",
    )
    return " ".join(sentence for sentence in said if sentence)


def _panels(shown: Results, strata: tuple[str, ...], metric: str) -> None:
    def draw() -> go.Figure:
        counts = shown.estimates[shown.runs[0].id]
        names = [LABELS[name].split()[0] for name in strata]
        titles = [
            f"<b>{name}</b>  n = {counts[s]['acc@1'].n:,}" for name, s in zip(names, strata, strict=True)
        ]
        lines = [
            Line(
                shown.labels[run.id], shown.colour(run), [shown.estimates[run.id][s][metric] for s in strata]
            )
            for run in shown.runs
        ]
        return bar_panels(titles, lines, metric)

    alt = f"{METRICS[metric]} of each run on {' and '.join(LABELS[name] for name in strata)} cases"
    figure = shown.kept((strata, metric), draw)
    chart(figure, f"bars-{strata[0]}", lambda line, panel: _lead(shown, line, strata[panel]), alt)


def _new_places(shown: Results) -> None:
    recalls = {shown.labels[run.id]: new_place_recall(shown.tables[run.id]) for run in shown.chosen}
    if found := [f"{label} {recall:.1%}" for label, recall in recalls.items() if recall is not None]:
        st.caption(markdown(f"OOH truths among the 10 new places offered: {', '.join(found)}."))


def _lead(shown: Results, position: int, stratum: str = "all") -> None:
    run = shown.runs[position]
    only = ("Cases that all the runs share", shown.shared) if run.done > len(shown.shared) else None
    lead_to_cases(run, stratum, only)


def _offer_grading(context: TabContext) -> None:
    st.caption("Finding them takes about as long as one run of AgentMob on rules.")
    if st.button("Grade these cases", disabled=evaluations.is_busy()):
        plan = Plan.like(context.shown.chosen[0], context.timeline)
        evaluations.start("Difficulty", partial(grade_difficulty, plan))
        st.rerun()


def _protocols(shown: Results) -> None:
    panel = st.expander("How the cases were chosen", key="protocols", on_change="rerun")
    for record in {run.record.case_set: run.record for run in shown.chosen if panel.open}.values():
        with panel:
            heading(
                record.protocol, "A protocol's filters choose the cases. They never touch a case's history."
            )
            table(filters_table(record), f"filters-{record.case_set[:6]}")
            if record.problems:
                problems = sorted((each.line, each.reason, each.detail) for each in record.problems)
                table(
                    Table(("Line", "What became of it", "Detail"), problems), f"lines-{record.case_set[:6]}"
                )


def efficiency_tab(context: TabContext) -> None:
    shown = context.shown
    if not _share_cases(shown):
        return
    tables = {shown.labels[run_id]: cases for run_id, cases in shown.tables.items()}
    heading(
        "The cost of a case", "Time is one case's own, however many ran at once. Cached replies count too."
    )
    table(
        shown.kept("costs", partial(efficiency_table, tables)), "efficiency", lambda row, _: _lead(shown, row)
    )
    heading("How the models behaved", "Totals. A step that fell back was decided by rules, not by the model.")
    table(shown.kept("mishaps", partial(errors_table, tables)), "mishaps", partial(_lead_to_errors, shown))


def _lead_to_errors(shown: Results, position: int, header: str) -> None:
    run, columns = shown.runs[position], {label: name for name, label in ERRORS.items()}
    cases = shown.tables[run.id]
    if header == "Run" or run.record.method == IMPORTED:
        _lead(shown, position)
    else:
        lead_to_cases(run, only=(header, cases[cases[columns.get(header, "fell_back")] > 0]))


def published_tab() -> None:
    st.info(
        "These figures were published by others. None was measured here, and none is on the cases of any run "
        "of yours, so read them as context and not as a ranking. To compare fairly, score a method's own "
        "predictions with New run."
    )
    heading("Check-ins", "Tool4POI was withdrawn in December 2025. The leak audit shows what its graph held.")
    table(published.CHECK_INS, "published-check-ins")
    heading("Cells and polygons", "AgentMob's code and its choice of users are not available to us.")
    table(published.AREAS, "published-areas")
    heading("Efficiency", "Its seconds are wall time divided among parallel workers.")
    table(published.EFFICIENCY, "published-efficiency")
