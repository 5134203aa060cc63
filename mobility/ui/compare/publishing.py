"""The tabs for a paper: stored experiments, the leak audit, and the figures that others published."""

from dataclasses import replace
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mobility import api
from mobility.core.jobs import Job
from mobility.core.table import Column, Table
from mobility.datasets.store import current_name, dataset_names
from mobility.evaluation.analysis import published
from mobility.evaluation.analysis.tables import control_table
from mobility.evaluation.audit import AUDITED_CASES, Audit, stored_audit
from mobility.evaluation.experiments.results import ExperimentRecord, ExperimentResults, stored_experiments
from mobility.evaluation.experiments.schema import experiment_file
from mobility.evaluation.experiments.tables import ResultColumn, ResultTable, tables_of
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.store import run_files
from mobility.figures import result_charts as charts
from mobility.figures.experiments.tables import csv_file, laid_out, latex_file, table_styles
from mobility.figures.markup import tag
from mobility.figures.tables import as_html
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.history.splits import own_split_end
from mobility.ui import address, links, methods
from mobility.ui.compare.launch import configured, typed_parameters
from mobility.ui.compare.results import current_runs, download, downloads, labels_of, show
from mobility.ui.model_picker import cancelled_with, model_picker
from mobility.ui.widgets import job_progress, jobs, show_error

KIND = "audit"  # of its background jobs


def experiments_tab(timeline: Timeline) -> None:
    records, problems = stored_experiments()
    for problem in problems:
        show_error(problem)
    row = st.container(horizontal=True, vertical_alignment="bottom")
    if records:
        _experiment(records, row)
    else:
        st.info(
            "An experiment is a paper's results section from one file. Save the runs chosen above as one, "
            "then run `mobility experiment FILE.toml -o results`. Its tables will appear here."
        )
    here = {run.id: run for run in current_runs()[0] if run.is_on(timeline)}
    if runs := [here[run_id] for run_id in address.get_list(links.RUNS) or () if run_id in here]:
        with row:
            written = partial(experiment_file, timeline.dataset.info.name, runs, labels_of(runs))
            download("Save the chosen runs as an experiment", written, "experiment.toml")


def _experiment(records: dict[str, ExperimentRecord], row: DeltaGenerator) -> None:
    """Show one table of one experiment, with the controls that choose and download it in `row`."""
    with row:
        titles = {key: record.title for key, record in records.items()}
        record = records[address.select("Experiment", "experiment", titles, clears=["table"], width=380)]
        tables = _tables(record.to_json(), tuple(file.id for file in run_files()), record)
        titles = {name: table.title for name, table in tables.items()}
        table = tables[address.select("Table", "table", titles, width=260)]
        download("CSV", partial(csv_file, table), f"{table.name}.csv")
        download("LaTeX", partial(latex_file, table), f"{table.name}.tex")
    names = {label: current_name(data.fingerprint, data.name) for label, data in record.datasets.items()}
    datasets = dataset_names()

    def leads_to(position: int, column: Column) -> str | None:
        if position >= len(table.rows) or not isinstance(column, ResultColumn):
            return None  # a quoted figure, or a label
        result, dataset = column.results.get(table.rows[position].label), names[column.group]
        if not (result and result.cell.runs and dataset in datasets):
            return None
        run = result.cell.runs[0]
        cases = links.to_cases(run, stratum=None if column.stratum == "all" else column.stratum)
        return f"{cases}&{links.link(dataset=dataset, runs=run.id)}"

    printed = tag(
        "div", "", as_html(laid_out(table), leads_to, classes="experiment"), style="overflow-x:auto"
    )
    caption = tag("p", "soft", f"{table.caption} Click a number for its run and cases.")
    show("experiment-table", table_styles(), printed, caption)
    for (dataset, label), why in table.experiment.failed.items():
        st.warning(markdown(f"{label} on {dataset} has no figures. {why}"))


@st.cache_resource(max_entries=4, show_spinner="Working out the tables")
def _tables(
    written: bytes, stored_runs: tuple[str, ...], _record: ExperimentRecord
) -> dict[str, ResultTable]:
    """An experiment's tables by name. The first two arguments are only the cache's key."""
    return {table.name: table for table in tables_of(ExperimentResults(_record))}


def audit_tab(timeline: Timeline) -> None:
    about = (
        f"The audit reruns {AUDITED_CASES} cases, some from inside the training split, after giving every "
        "later visit another user, place and time. No step of an honest method can change."
    )
    show("audit", charts.section("Can a method see the future?", about))
    first, second, third, fourth = st.columns([3, 2, 2, 4.5], vertical_alignment="bottom")
    with first:
        name = address.select("Method", "audited", {each: methods.label(each) for each in methods.offered()})
    with second:
        model = model_picker(methods.named(name), "audit-model")
    with fourth, st.container(horizontal=True):
        frozen = address.toggle("Frozen statistics", "frozen")
        hide_time = address.toggle("Hide the target time", "hide")
        has_sessions = own_split_end(timeline) and timeline.dataset.sessions
        in_session = has_sessions and address.toggle("Session history", "session")
    running = [job for job in jobs().of_kind(KIND) if job.running]
    blocked = bool(running) or (methods.named(name).model == "required" and not model)
    if clicked := third.button("Run the audit", type="primary", disabled=blocked, width="stretch"):
        methods.reload()
    config = configured(name, typed_parameters([methods.named(name)], "audit"), model)
    # A report stands only beside the very data, code and choices that it is about.
    plan = Plan.of(timeline, frozen=frozen, hide_time=hide_time, history="session" if in_session else "all")
    request = plan.new_record(config)

    def work(job: Job[Audit]) -> Audit:
        return api.audit(plan, replace(config, model=cancelled_with(job, config.model)), progress=job.report)

    if clicked:
        jobs().start(KIND, f"Audit of {name}", work, request.id)
        st.rerun()
    if model:
        st.caption(f"It calls the model on {AUDITED_CASES} cases. Their reruns are answered from the cache.")
    for job in running:
        job_progress(job)
    last = jobs().latest(KIND, request.id)
    if last and last.error and not last.cancelled:
        show_error(last.error)
    elif not running and (report := stored_audit(request)):
        _report(report)


def _report(report: Audit) -> None:
    if not report.passed:
        st.error(markdown(report.sentence))
    elif report.outside_files or report.in_process:
        st.warning(markdown(report.sentence))
    else:
        st.success(markdown(report.sentence))
    tables, sections = {}, []
    if rows := [(change.user, change.time, change.step) for change in report.changes]:
        tables["audit-changes"] = changes = Table(("User", "Time", "First step to change"), rows)
        sections.append(as_html(changes))
    about = (
        "Tool4POI on rules, with its transition graph built honestly, and built from all the data as its "
        "authors' was. The audit must catch the second. That graph is used nowhere else."
    )
    if report.control:
        tables["audit-control"] = control = control_table(report.control)
        sections.append(charts.section("The control: a leak on purpose", about, as_html(control)))
    show("audit-report", sections)
    downloads(tables, about=f"{report.dataset}. {report.sentence} {about}")


def published_tab(_: Timeline) -> None:
    st.info(
        "These figures were published by others, and none was measured here. Only the first table's cases "
        "can be made here: a run on them shows those rows in its Overview. Read the others as context."
    )
    getnext = "Fetch getnext-nyc, and evaluate with the same protocol, history and target time."
    withdrawn = "Tool4POI was withdrawn in December 2025. The leak audit shows what its graph held."
    private = "AgentMob's code and its choice of users are not available to us."
    parallel = "The paper's seconds are wall time divided among parallel workers."
    tables, sections = {}, []
    for name, title, about, table in (
        ("getnext", "New York, as GETNext split it", getnext, published.GETNEXT_SPLIT),
        ("check-ins", "Check-ins", withdrawn, published.CHECK_INS),
        ("areas", "Cells and polygons", private, published.AREAS),
        ("efficiency", "Efficiency", parallel, published.EFFICIENCY),
    ):
        tables[f"published-{name}"] = table
        sections.append(charts.section(title, about, as_html(table)))
    show("published", sections)
    downloads(tables, about="Figures that others have published. None was measured here.")
